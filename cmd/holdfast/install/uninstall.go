package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/object"
)

// suspendTimeout is how long a live agent gets to obey.
const suspendTimeout = 10 * time.Second

// Uninstall removes the agent and its rights, and nothing that it has applied.
// With purge, its records, store and Secrets go too.
func (i Installer) Uninstall(ctx context.Context, purge bool) error {
	before, err := i.Installed(ctx)
	if err != nil {
		return err
	}
	view, err := i.Load(ctx)
	if err != nil && (!before.Found || !errors.Is(err, control.ErrNoAgent)) {
		return err
	}
	// An agent that manages itself would repair what is deleted here.
	if before.ManagedBy != "" && err == nil && !view.Agent.Requests.Suspend {
		if err := i.halt(ctx); err != nil {
			return err
		}
		defer func() { _ = i.Ask(context.WithoutCancel(ctx), "", control.Annotations{object.AnnotationSuspend: ""}) }()
	}
	if err := i.deleteParts(ctx, before); err != nil || !purge {
		return err
	}
	return i.purge(ctx)
}

func (i Installer) halt(ctx context.Context) error {
	err := i.suspend(ctx)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, suspendTimeout)
		defer cancel()
		_ = i.Watch(ctx, control.Watcher{See: func(v control.View) bool { return v.Agent.State == record.Suspended }}) // It may not be running.
	}
	return err
}

func (i Installer) deleteParts(ctx context.Context, found Installed) error {
	objects, err := found.parts()
	if err != nil {
		return err
	}
	// The pods go first, and need their rights to finish their writes.
	at := slices.IndexFunc(objects, func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() == "Deployment" && obj.GetName() == i.Agent
	})
	if err := i.delete(ctx, objects[at]); err != nil {
		return err
	}
	if err := wait.PollUntilContextCancel(ctx, rolloutPoll, true, func(ctx context.Context) (bool, error) {
		pods, err := i.pods(ctx)
		return len(pods) == 0, err
	}); err != nil {
		return fmt.Errorf("the agent's pods have not ended: %w", err)
	}
	for _, obj := range slices.Delete(objects, at, at+1) {
		err = errors.Join(err, i.delete(ctx, obj))
	}
	if leaseErr := i.CoordinationV1().Leases(i.Namespace).Delete(ctx, i.Agent, metav1.DeleteOptions{}); !apierrors.IsNotFound(leaseErr) {
		err = errors.Join(err, leaseErr)
	}
	return err
}

func (i Installer) purge(ctx context.Context) error {
	secrets, none := i.CoreV1().Secrets(i.Namespace), metav1.DeleteOptions{}
	err := errors.Join(
		secrets.DeleteCollection(ctx, none, metav1.ListOptions{LabelSelector: store.Label + "=" + i.Agent, FieldSelector: "type=" + store.SecretType}),
		i.CoreV1().ConfigMaps(i.Namespace).DeleteCollection(ctx, none, metav1.ListOptions{LabelSelector: object.LabelRecord + "=" + i.Agent}))
	for suffix, kind := range map[string]string{"-git": "Secret", "-signers": "Secret", "-sops": "Secret", "-webhook": "Secret", "-install": "ConfigMap"} {
		made := &unstructured.Unstructured{}
		made.SetAPIVersion("v1")
		made.SetKind(kind)
		made.SetNamespace(i.Namespace)
		made.SetName(i.Agent + suffix)
		err = errors.Join(err, i.delete(ctx, made))
	}
	if err == nil {
		i.Say("deleted the records and the store")
	}
	return err
}
