package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// Cluster reads and changes objects of any kind. To it, a kind that is not served has no objects.
type Cluster struct {
	*kube.Client
	Kinds *kube.Kinds
	// Since is the oldest discovery that proves a kind not to be served.
	Since time.Time
	// Namespaces are looked at one by one, if the user may not list across all.
	Namespaces []string
}

// api returns nil for a kind that is not served.
func (c Cluster) api(ctx context.Context, kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	resource, err := c.Kinds.Find(ctx, kind, c.Since)
	if err != nil {
		if errors.Is(err, kube.ErrUnserved) {
			return nil, nil
		}
		return nil, kube.Explain(err)
	}
	if !resource.Namespaced {
		namespace = ""
	}
	return c.For(resource, object.ID{Namespace: namespace}), nil
}

// List takes an empty namespace for all.
func (c Cluster) List(ctx context.Context, kind schema.GroupKind, namespace string, options metav1.ListOptions) (all []*Object, err error) {
	api, err := c.api(ctx, kind.WithVersion(""), namespace)
	if api == nil {
		return nil, err
	}
	list, err := api.List(ctx, options)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case apierrors.IsForbidden(err) && namespace == "" && len(c.Namespaces) > 0:
		return c.listEach(ctx, kind, options)
	case err != nil:
		return nil, kube.Explain(err)
	}
	for i := range list.Items {
		all = append(all, &list.Items[i])
	}
	return all, nil
}

func (c Cluster) listEach(ctx context.Context, kind schema.GroupKind, options metav1.ListOptions) (all []*Object, err error) {
	for _, namespace := range c.Namespaces {
		found, err := c.List(ctx, kind, namespace, options)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Get returns nil if there is no such object.
func (c Cluster) Get(ctx context.Context, id object.ID) (*Object, error) {
	api, err := c.api(ctx, id.GroupKind().WithVersion(""), id.Namespace)
	if api == nil {
		return nil, err
	}
	obj, err := api.Get(ctx, id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, kube.Explain(err)
}

// Create returns an error for a kind that is not served.
func (c Cluster) Create(ctx context.Context, obj *Object, manager string) error {
	api, err := c.api(ctx, obj.GroupVersionKind(), obj.GetNamespace())
	if api == nil && err == nil {
		err = fmt.Errorf("%w %s as %s", kube.ErrUnserved, obj.GetKind(), obj.GetAPIVersion())
	}
	if err == nil {
		_, err = api.Create(ctx, obj, metav1.CreateOptions{FieldManager: manager})
	}
	return kube.Explain(err)
}

// Change writes what change does to a copy, status and all, and returns the result. It fails if the object has changed since it was read.
func (c Cluster) Change(ctx context.Context, obj *Object, manager string, change func(*Object)) (*Object, error) {
	wanted := obj.DeepCopy()
	change(wanted)
	var err error
	if !equality.Semantic.DeepEqual(withoutStatus(obj), withoutStatus(wanted)) {
		obj, err = c.patch(ctx, obj, wanted, manager)
	}
	if err != nil || equality.Semantic.DeepEqual(obj.Object["status"], wanted.Object["status"]) {
		return obj, err
	}
	next := obj.DeepCopy()
	next.Object["status"] = wanted.Object["status"]
	reply, err := c.patch(ctx, obj, next, manager, "status")
	if apierrors.IsNotFound(err) {
		return c.patch(ctx, obj, next, manager) // Its kind has no such subresource.
	}
	return reply, err
}

func withoutStatus(obj *Object) map[string]any {
	rest := maps.Clone(obj.Object)
	delete(rest, "status")
	return rest
}

func (c Cluster) patch(ctx context.Context, before, after *Object, manager string, subresource ...string) (*Object, error) {
	api, err := c.api(ctx, before.GroupVersionKind(), before.GetNamespace())
	if api == nil {
		return before, err
	}
	// A patch that has the resource version holds only for that.
	unversioned := before.DeepCopy()
	unversioned.SetResourceVersion("")
	from, _ := json.Marshal(unversioned) // It came from JSON.
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return nil, err
	}
	reply, err := api.Patch(ctx, before.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager}, subresource...)
	return reply, kube.Explain(err)
}

// Edit is Change for the object as it is now. It returns nil if there is none.
func (c Cluster) Edit(ctx context.Context, id object.ID, manager string, change func(*Object)) (obj *Object, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if obj, err = c.Get(ctx, id); obj != nil {
			obj, err = c.Change(ctx, obj, manager, change)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot change %s: %w", id, err)
	}
	return obj, nil
}

// Hold makes Manager an owner of what set does to a blank object, so that no other owner's apply removes that.
func (c Cluster) Hold(ctx context.Context, obj *Object, set func(*Object)) error {
	api, err := c.api(ctx, obj.GroupVersionKind(), obj.GetNamespace())
	if api != nil {
		held := Blank(obj)
		held.SetUID(obj.GetUID())
		set(held)
		_, err = api.Apply(ctx, obj.GetName(), held, metav1.ApplyOptions{FieldManager: Manager, Force: true})
	}
	if err != nil {
		return fmt.Errorf("cannot change %s: %w", IDOf(obj), kube.Explain(err))
	}
	return nil
}

// Remove deletes an object so that no finalizer of a tool's runs, and nothing that it owns goes with it.
func (c Cluster) Remove(ctx context.Context, id object.ID) error {
	obj, err := c.Edit(ctx, id, Manager, func(obj *Object) {
		if !controllerutil.ContainsFinalizer(obj, metav1.FinalizerOrphanDependents) {
			obj.SetFinalizers(nil)
		}
	})
	if obj == nil {
		return err
	}
	return c.Delete(ctx, obj, metav1.DeletePropagationOrphan)
}

// Delete deletes that very object.
func (c Cluster) Delete(ctx context.Context, obj *Object, propagation metav1.DeletionPropagation) error {
	api, err := c.api(ctx, obj.GroupVersionKind(), obj.GetNamespace())
	if api != nil {
		err = api.Delete(ctx, obj.GetName(), metav1.DeleteOptions{PropagationPolicy: &propagation, Preconditions: metav1.NewUIDPreconditions(string(obj.GetUID()))})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot delete %s: %w", IDOf(obj), kube.Explain(err))
	}
	return nil
}

// Settings lists some resources in a namespace, and returns what keep makes of their objects. It needs no discovery.
func (c Cluster) Settings(ctx context.Context, namespace string, keep func(desired.Declaration) []desired.Declaration, resources ...schema.GroupVersionResource) (all []desired.Declaration, err error) {
	for _, resource := range resources {
		list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, obj := range list.Items {
			encoded, _ := obj.MarshalJSON() // It came from JSON.
			all = append(all, keep(desired.Declaration{ID: IDOf(&obj), At: object.Position{File: "the cluster"}, JSON: encoded})...)
		}
	}
	return all, nil
}
