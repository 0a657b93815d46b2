package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// restartable are the kinds that kubectl rollout restart takes.
var restartable = []schema.GroupKind{{Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}}

// Workloads returns those of a unit's objects that can be restarted. It fails unless it sees them all.
func (c *Client) Workloads(ctx context.Context, v View, unit Status) (all []object.ID, err error) {
	for _, kind := range restartable {
		want := unit.Kinds[kind.String()]
		if want == 0 {
			continue
		}
		found, err := c.objects(ctx, kind, unit, slices.Concat(v.Agent.Settings.Namespaces, unit.Settings.Namespaces, unit.Namespaces))
		if err != nil && len(found) < want {
			return nil, fmt.Errorf("cannot list the unit's objects of the kind %s: %w", kind.Kind, kube.Explain(err))
		}
		for _, o := range found {
			all = append(all, o.ID)
		}
	}
	slices.SortFunc(all, object.ID.Compare)
	return all, nil
}

// Restart has a workload replace its pods, as kubectl rollout restart does.
func (c *Client) Restart(ctx context.Context, id object.ID) error { return c.restart(ctx, id, nil) }

func (c *Client) restart(ctx context.Context, id object.ID, dryRun []string) error {
	if !slices.Contains(restartable, id.GroupKind()) {
		return fmt.Errorf("%s cannot be restarted; name a Deployment, StatefulSet or DaemonSet", id)
	}
	resource, err := c.Kinds.Find(ctx, id.GroupKind().WithVersion(""), time.Time{})
	if err != nil {
		return kube.Explain(err)
	}
	api := c.Dynamic.Resource(resource.GroupVersionResource).Namespace(id.Namespace)
	live, err := api.Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", id, kube.Explain(err))
	}
	if isPaused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused"); isPaused {
		return fmt.Errorf("%s is paused, and so would replace no pod", id)
	}
	template := Annotations{"kubectl.kubernetes.io/restartedAt": time.Now().UTC().Format(time.RFC3339Nano)}.Patch()
	if _, err := api.Patch(ctx, id.Name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"template":%s}}`, template), metav1.PatchOptions{FieldManager: FieldManager, DryRun: dryRun}); err != nil {
		return fmt.Errorf("cannot restart %s: %w", id, kube.Explain(err))
	}
	return nil
}
