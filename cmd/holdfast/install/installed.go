package install

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// Installed is what a cluster has of earlier installs.
type Installed struct {
	Settings
	Found bool
	// ManagedBy is the unit that applies the agent's Deployment from git, if any.
	ManagedBy string
	// Foreign is set if the Deployment did not come from an install.
	Foreign bool
	// Release is the Helm release that has the Deployment, if any.
	Release string
	// granted are the namespaces in which any install may have given rights.
	granted []string
	// Credentials are the data of the Secret that an earlier install made for the repository, if that is in use.
	Credentials map[string][]byte
}

// The receipt is a ConfigMap that is written first and outlives the Deployment.
// Without it, an install after an uninstall would forget the path and the
// confinement, and one that failed half-way would leave rights that nothing finds.
func (i Installer) receipt() string { return i.Agent + "-install" }

// Installed reads the settings of the last install.
func (i Installer) Installed(ctx context.Context) (Installed, error) {
	found := Installed{Settings: Settings{Name: i.Agent, Namespace: i.Namespace, Flags: map[string]string{}}}
	receipt, err := i.CoreV1().ConfigMaps(i.Namespace).Get(ctx, i.receipt(), metav1.GetOptions{})
	if err == nil {
		found.Found, found.granted = json.Unmarshal([]byte(receipt.Data["settings"]), &found.Settings) == nil, strings.Fields(receipt.Data["granted"])
	} else if !apierrors.IsNotFound(err) {
		return found, kube.Explain(err)
	}
	live, err := i.AppsV1().Deployments(i.Namespace).Get(ctx, i.Agent, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return found, nil
	} else if err != nil {
		return found, kube.Explain(err)
	}
	found.Found, found.ManagedBy = found.Found || live.Labels[labelName] == "holdfast", live.Labels[object.LabelUnit]
	found.Flags, found.Components, found.Page = map[string]string{}, nil, nil
	found.Release = live.Annotations["meta.helm.sh/release-name"]
	found.Foreign = json.Unmarshal([]byte(live.Annotations[AnnotationSettings]), &found.Settings) != nil
	// What has been set on the Deployment since counts too.
	for _, container := range live.Spec.Template.Spec.Containers {
		if container.Name == "agent" {
			found.Image = container.Image
			found.readFlags(container.Env)
		}
	}
	found.granted = append(found.granted, found.confinedTo()...)
	return found, nil
}

func (s *Settings) readFlags(env []corev1.EnvVar) {
	for _, flag := range Flags {
		if i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == Variable(flag) }); i >= 0 && env[i].Value != "" {
			s.Flags[flag] = strings.ReplaceAll(env[i].Value, "$$", "$")
		}
	}
}

func (i Installer) writeReceipt(ctx context.Context, s Settings, before Installed) error {
	granted := slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.granted, s.confinedTo()))))
	_, err := i.CoreV1().ConfigMaps(i.Namespace).Apply(ctx, corev1apply.ConfigMap(i.receipt(), i.Namespace).WithLabels(i.labels()).
		WithData(map[string]string{"settings": encode(s), "granted": strings.Join(granted, " ")}), forced)
	return i.report("ConfigMap "+i.Namespace+"/"+i.receipt(), err)
}

// parts returns every object that an install may have made, but for its receipt and Secrets.
func (found Installed) parts() ([]*unstructured.Unstructured, error) {
	s := found.Settings
	s.Components, s.Flags = Components, nil
	all, err := s.Manifests()
	if err != nil || len(found.granted) == 0 {
		return all, err
	}
	s.Components, s.Flags = nil, map[string]string{"watch-namespaces": strings.Join(found.granted, ",")}
	confined, err := s.Manifests()
	return append(all, confined...), err
}

// Credentials returns those for Installed.
func (i Installer) Credentials(ctx context.Context, before Installed) (map[string][]byte, error) {
	name := i.Agent + "-git"
	if before.Flags["secret"] != name {
		return nil, nil
	}
	data, _, err := i.Data(ctx, "Secret", i.Namespace, name)
	return data, err
}
