package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/cluster"
	"github.com/holdfast-gitops/holdfast/internal/control"
	"github.com/holdfast-gitops/holdfast/object"
)

const labelInstance = "app.kubernetes.io/instance"

var forced = metav1.ApplyOptions{FieldManager: "holdfast-install", Force: true}

// Installer acts with the user's rights.
type Installer struct {
	*control.Client
	// Say reports progress.
	Say func(format string, args ...any)
}

// Installed is what a cluster has.
type Installed struct {
	Settings
	Found bool
	// ManagedBy is the unit that applies the agent's Deployment from git, if any.
	ManagedBy string
	// Foreign is set if the Deployment did not come from an install.
	Foreign bool
}

// Installed reads the settings of the last install.
func (i Installer) Installed(ctx context.Context) (Installed, error) {
	found := Installed{Settings: Settings{Name: i.Agent, Namespace: i.Namespace, Flags: map[string]string{}}}
	live, err := i.AppsV1().Deployments(i.Namespace).Get(ctx, i.Agent, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return found, nil
	} else if err != nil {
		return found, cluster.Explain(err)
	}
	found.Found, found.ManagedBy = true, live.Labels[object.LabelUnit]
	found.Foreign = json.Unmarshal([]byte(live.Annotations[AnnotationSettings]), &found.Settings) != nil
	// What has been set on the Deployment since counts too.
	for _, container := range live.Spec.Template.Spec.Containers {
		if container.Name == "agent" {
			found.Image = container.Image
			found.readFlags(container.Env)
		}
	}
	return found, nil
}

// Apply installs the agent, or upgrades it from before. Secrets are keyed by name.
func (i Installer) Apply(ctx context.Context, s Settings, before Installed, secrets map[string]map[string][]byte, suspended bool) error {
	objects, err := s.Manifests()
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if _, err := i.Kinds.Find(ctx, obj.GroupVersionKind(), time.Time{}); err != nil {
			return cluster.Explain(err)
		}
	}
	if err := i.ensureNamespace(ctx, objects[0]); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		if err := i.applySecret(ctx, name, secrets[name]); err != nil {
			return err
		}
	}
	if suspended {
		if err := i.suspend(ctx); err != nil {
			return err
		}
	}
	for _, obj := range objects {
		if err := i.apply(ctx, obj); err != nil {
			return err
		}
	}
	return i.dropLeftovers(ctx, before, objects)
}

// ensureNamespace leaves one that exists as it is: others may live there, whom
// the restricted Pod Security level would lock out.
func (i Installer) ensureNamespace(ctx context.Context, first *unstructured.Unstructured) error {
	_, err := i.CoreV1().Namespaces().Get(ctx, i.Namespace, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: i.Namespace}}
	if first.GetKind() == "Namespace" {
		namespace.Labels = first.GetLabels()
	}
	_, err = i.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: forced.FieldManager})
	return i.report("Namespace "+i.Namespace, err)
}

func (i Installer) applySecret(ctx context.Context, name string, data map[string][]byte) error {
	secret := corev1apply.Secret(name, i.Namespace).WithLabels(map[string]string{labelInstance: i.Agent}).WithData(data)
	_, err := i.CoreV1().Secrets(i.Namespace).Apply(ctx, secret, forced)
	return i.report("Secret "+i.Namespace+"/"+name, err)
}

func (i Installer) suspend(ctx context.Context) error {
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: i.Agent, Labels: map[string]string{object.LabelRecord: i.Agent}}}
	if _, err := i.CoreV1().ConfigMaps(i.Namespace).Create(ctx, record, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return cluster.Explain(err)
	}
	return i.Ask(ctx, "", control.Annotations{object.AnnotationSuspend: "true"})
}

func (i Installer) apply(ctx context.Context, obj *unstructured.Unstructured) error {
	resource, err := i.Kinds.Cached().Find(obj.GroupVersionKind())
	if err != nil || obj.GetKind() == "Namespace" {
		return err
	}
	id := resource.ID(obj.GetNamespace(), obj.GetName())
	_, err = i.For(resource, id).Apply(ctx, id.Name, obj, forced)
	return i.report(id.String(), err)
}

func (i Installer) report(what string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot apply %s: %w", what, cluster.Explain(err))
	}
	i.Say("applied %s", what)
	return nil
}

// dropLeftovers deletes what the last install made and this one does not, such
// as the cluster-wide binding of an agent that is now confined.
func (i Installer) dropLeftovers(ctx context.Context, before Installed, kept []*unstructured.Unstructured) error {
	if !before.Found {
		return nil
	}
	objects, err := before.Manifests()
	for _, obj := range objects {
		if !slices.ContainsFunc(kept, func(k *unstructured.Unstructured) bool {
			return k.GetKind() == obj.GetKind() && k.GetNamespace() == obj.GetNamespace() && k.GetName() == obj.GetName()
		}) {
			err = errors.Join(err, i.delete(ctx, obj))
		}
	}
	return err
}

// delete spares the namespace, and whatever lacks the installation's label.
func (i Installer) delete(ctx context.Context, obj *unstructured.Unstructured) error {
	resource, err := i.Kinds.Find(ctx, obj.GroupVersionKind(), time.Time{})
	if errors.Is(err, cluster.ErrUnserved) || obj.GetKind() == "Namespace" {
		return nil
	} else if err != nil {
		return cluster.Explain(err)
	}
	id := resource.ID(obj.GetNamespace(), obj.GetName())
	live, err := i.Get(ctx, resource, id)
	if err == nil && live != nil && live.GetLabels()[labelInstance] == i.Agent {
		if err = i.For(resource, id).Delete(ctx, id.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(live.GetUID())}}); err == nil {
			i.Say("deleted %s", id)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot delete %s: %w", id, cluster.Explain(err))
	}
	return nil
}
