package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

const labelName, labelInstance = "app.kubernetes.io/name", "app.kubernetes.io/instance"

var forced = metav1.ApplyOptions{FieldManager: "holdfast-install", Force: true}

// Installer acts with the user's rights.
type Installer struct {
	*control.Client
	// Say reports progress.
	Say func(format string, args ...any)
}

func (i Installer) labels() map[string]string {
	return map[string]string{labelName: "holdfast", labelInstance: i.Agent}
}

// Apply installs the agent, or upgrades it from before. Secrets are keyed by name.
func (i Installer) Apply(ctx context.Context, s Settings, before Installed, secrets map[string]map[string][]byte, suspended bool) error {
	objects, err := s.Manifests()
	if err != nil {
		return err
	}
	if err := i.check(ctx, s, objects); err != nil {
		return err
	}
	if err := i.ensureNamespace(ctx); err != nil {
		return err
	}
	if err := i.writeReceipt(ctx, s, before); err != nil {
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
	return errors.Join(i.dropFlags(ctx, s, before), i.dropLeftovers(ctx, before, objects))
}

// check comes before any write.
func (i Installer) check(ctx context.Context, s Settings, objects []*unstructured.Unstructured) error {
	for _, obj := range objects {
		if _, err := i.Kinds.Find(ctx, obj.GroupVersionKind(), time.Time{}); err != nil {
			return kube.Explain(err)
		}
	}
	for _, name := range s.confinedTo() {
		if _, err := i.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) && name != i.Namespace {
			return fmt.Errorf("--watch-namespaces: there is no namespace %s", name)
		}
	}
	return nil
}

// dropFlags removes those that someone else had set, which an apply leaves.
func (i Installer) dropFlags(ctx context.Context, s Settings, before Installed) error {
	var removals []map[string]string
	for flag := range before.Flags {
		if s.Flags[flag] == "" {
			removals = append(removals, map[string]string{"name": Variable(flag), "$patch": "delete"})
		}
	}
	if len(removals) == 0 {
		return nil
	}
	patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "agent", "env": %s}]}}}}`, encode(removals))
	_, err := i.AppsV1().Deployments(i.Namespace).Patch(ctx, i.Agent, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: forced.FieldManager})
	return kube.Explain(err)
}

// ensureNamespace leaves one that exists as it is: others may live there, whom
// the restricted Pod Security level would lock out.
func (i Installer) ensureNamespace(ctx context.Context) error {
	_, err := i.CoreV1().Namespaces().Get(ctx, i.Namespace, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: i.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	_, err = i.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: forced.FieldManager})
	return i.report("Namespace "+i.Namespace, err)
}

// applySecret replaces all keys, so that no old signer or token stays.
func (i Installer) applySecret(ctx context.Context, name string, data map[string][]byte) error {
	secrets := i.CoreV1().Secrets(i.Namespace)
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		secret.Data = data
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: forced.FieldManager})
	} else if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: i.labels()}, Data: data}
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: forced.FieldManager})
	}
	return i.report("Secret "+i.Namespace+"/"+name, err)
}

func (i Installer) suspend(ctx context.Context) error {
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: i.Agent, Labels: map[string]string{object.LabelRecord: i.Agent}}}
	if _, err := i.CoreV1().ConfigMaps(i.Namespace).Create(ctx, record, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return kube.Explain(err)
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
		return fmt.Errorf("cannot apply %s: %w", what, kube.Explain(err))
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
	objects, err := before.parts()
	for _, obj := range objects {
		if !slices.ContainsFunc(kept, func(k *unstructured.Unstructured) bool {
			return k.GetKind() == obj.GetKind() && k.GetNamespace() == obj.GetNamespace() && k.GetName() == obj.GetName()
		}) {
			err = errors.Join(err, i.delete(ctx, obj))
		}
	}
	return err
}

// delete spares the namespace, and whatever lacks the installation's labels.
func (i Installer) delete(ctx context.Context, obj *unstructured.Unstructured) error {
	resource, err := i.Kinds.Find(ctx, obj.GroupVersionKind(), time.Time{})
	if errors.Is(err, kube.ErrUnserved) || obj.GetKind() == "Namespace" {
		return nil
	} else if err != nil {
		return kube.Explain(err)
	}
	id := resource.ID(obj.GetNamespace(), obj.GetName())
	live, err := i.Get(ctx, resource, id)
	if apierrors.IsForbidden(err) && (!resource.Namespaced || kinds.IsCustomGroup(id.Group)) {
		i.Say("you may not see whether there is a %s, so any stays", id)
		return nil
	}
	if err == nil && live != nil && live.GetLabels()[labelInstance] == i.Agent && live.GetLabels()[labelName] == "holdfast" {
		if err = i.For(resource, id).Delete(ctx, id.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(live.GetUID())}}); err == nil {
			i.Say("deleted %s", id)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot delete %s: %w", id, kube.Explain(err))
	}
	return nil
}
