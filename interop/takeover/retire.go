package takeover

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

// Retirement takes one tool out of the cluster.
type Retirement struct {
	Title string
	// Armed are its objects that no agent has taken. While there are any, it must not be run.
	Armed []object.ID
	// Spares says why most of the installation stays, if it does.
	Spares string
	// Workloads are stopped first and deleted last, since a later run finds the rest by their namespaces.
	Workloads []*live.Object
	// Objects are of its own kinds, and Parts are their CRDs, its accounts, roles and Services.
	Objects, Parts []*live.Object

	cluster live.Cluster
}

// partKinds leave out namespaces, Secrets, ConfigMaps and claims, which may have what units or people still need.
var partKinds = []schema.GroupKind{
	{Kind: "Service"}, {Kind: "ServiceAccount"}, {Kind: "ResourceQuota"}, {Group: "networking.k8s.io", Kind: "NetworkPolicy"},
	{Group: rbac, Kind: "RoleBinding"}, {Group: rbac, Kind: "Role"}, {Group: rbac, Kind: "ClusterRoleBinding"}, {Group: rbac, Kind: "ClusterRole"},
}

const rbac = "rbac.authorization.k8s.io"

// PlanRetirements returns one for each tool that has declared any of the units, and of which anything is left. It changes nothing.
func (t *Tools) PlanRetirements(ctx context.Context, declarations []object.ID) (all []*Retirement, err error) {
	for _, tool := range liveTools {
		near := sets.New[string]()
		for _, id := range declarations {
			if slices.Contains(tool.Kinds(), id.GroupKind()) {
				near.Insert(id.Namespace)
			}
		}
		if len(near) == 0 {
			continue
		}
		r := &Retirement{Title: tool.Describe().Title, cluster: t.cluster()}
		if err := r.plan(ctx, tool, sets.List(near)); err != nil {
			return nil, fmt.Errorf("cannot read what there is of %s: %w", r.Title, err)
		}
		if len(r.Workloads)+len(r.Objects)+len(r.Parts) > 0 {
			all = append(all, r)
		}
	}
	return all, nil
}

func (r *Retirement) plan(ctx context.Context, tool live.Tool, near []string) error {
	what, err := tool.Retirement(ctx, r.cluster)
	if err != nil {
		return err
	}
	controllers, err := tool.Controllers(ctx, r.cluster, near)
	if err != nil {
		return err
	}
	controllers, r.Spares = reallyOf(tool, controllers), what.Spares
	for _, kind := range what.Kinds {
		if err := r.addKind(ctx, kind); err != nil {
			return err
		}
	}
	others, err := r.owned(ctx, tool, controllers, live.Deployment, live.StatefulSet)
	others = slices.DeleteFunc(others, func(obj *live.Object) bool {
		return slices.ContainsFunc(slices.Concat(what.Reinstallers, controllers), func(c *live.Object) bool { return c.GetUID() == obj.GetUID() })
	})
	controllers = slices.DeleteFunc(controllers, func(obj *live.Object) bool {
		return slices.ContainsFunc(what.Reinstallers, func(other *live.Object) bool { return other.GetUID() == obj.GetUID() })
	})
	if r.Workloads = slices.Concat(what.Reinstallers, others, controllers); err != nil {
		return err
	}
	parts, err := r.owned(ctx, tool, controllers, partKinds...)
	r.Parts = append(r.Parts, parts...)
	return err
}

// reallyOf leaves out the workloads that only have a controller's name: a unit's, and one that lacks the labels which the others have.
func reallyOf(tool live.Tool, controllers []*live.Object) []*live.Object {
	isLabelled := func(obj *live.Object) bool { return tool.Describe().Owns(live.IDOf(obj), obj) }
	areLabelled := slices.ContainsFunc(controllers, isLabelled)
	return slices.DeleteFunc(controllers, func(obj *live.Object) bool {
		return obj.GetLabels()[object.LabelAgent] != "" || areLabelled && !isLabelled(obj)
	})
}

func (r *Retirement) addKind(ctx context.Context, kind schema.GroupKind) error {
	objects, err := r.cluster.List(ctx, kind, "", metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if id := live.IDOf(obj); declaresUnit(id) && obj.GetAnnotations()[object.AnnotationTakenBy] == "" && obj.GetDeletionTimestamp() == nil {
			r.Armed = append(r.Armed, id)
		}
	}
	r.Objects = append(r.Objects, objects...)
	resource, unserved := r.cluster.Kinds.Cached().Find(kind.WithVersion(""))
	if unserved != nil {
		return nil //nolint:nilerr // It has no CRD.
	}
	definition, err := r.cluster.Get(ctx, object.ID{Group: kinds.CRD.Group, Kind: kinds.CRD.Kind, Name: resource.GroupResource().String()})
	if definition != nil {
		r.Parts = append(r.Parts, definition)
	}
	return err
}

// owned returns the parts of the installation that lie beside its controllers, or in no namespace. What a unit applies is none.
func (r *Retirement) owned(ctx context.Context, tool live.Tool, controllers []*live.Object, of ...schema.GroupKind) (all []*live.Object, err error) {
	if r.Spares != "" || len(controllers) == 0 {
		return nil, nil
	}
	namespaces := sets.New("")
	for _, controller := range controllers {
		namespaces.Insert(controller.GetNamespace())
	}
	for _, kind := range of {
		found, err := r.cluster.List(ctx, kind, "", metav1.ListOptions{LabelSelector: "app.kubernetes.io/part-of=" + tool.Describe().Name + ",!" + object.LabelAgent})
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(found, func(obj *live.Object) bool {
			return !namespaces.Has(obj.GetNamespace()) || !tool.Describe().Owns(live.IDOf(obj), obj)
		})...)
	}
	return all, nil
}

const stopPoll = 200 * time.Millisecond

// Run deletes nothing while a controller could act on that.
func (r *Retirement) Run(ctx context.Context, say func(format string, args ...any)) error {
	for _, workload := range r.Workloads {
		say("stopping %s", live.IDOf(workload))
		if err := r.stop(ctx, live.IDOf(workload)); err != nil {
			return err
		}
	}
	for _, obj := range r.Objects {
		say("deleting %s; what it has applied stays", live.IDOf(obj))
		if err := r.cluster.Remove(ctx, live.IDOf(obj)); err != nil {
			return err
		}
	}
	for _, obj := range slices.Concat(r.Parts, r.Workloads) {
		say("deleting %s", live.IDOf(obj))
		if err := r.cluster.Delete(ctx, obj, metav1.DeletePropagationBackground); err != nil {
			return err
		}
	}
	return nil
}

func (r *Retirement) stop(ctx context.Context, id object.ID) error {
	err := wait.PollUntilContextCancel(ctx, stopPoll, true, func(ctx context.Context) (bool, error) {
		workload, err := r.cluster.Edit(ctx, id, live.Manager, func(obj *live.Object) { live.Set(obj, int64(0), "spec", "replicas") })
		return workload == nil || !live.IsRunning(workload), err
	})
	if err != nil {
		return fmt.Errorf("%s has not stopped: %w", id, err)
	}
	return nil
}
