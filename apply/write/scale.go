package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
)

const replicasPointer = "/spec/replicas"

var replicasField = fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "replicas"))

func replicasOf(obj *unstructured.Unstructured) *int64 {
	if replicas, found, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas"); found {
		return &replicas
	}
	return nil
}

// yieldReplicas keeps a workload's scale where git does not set it or an
// autoscaler does. Left to server-side apply, it would fall to one.
func (o *operation) yieldReplicas(ctx context.Context, body *unstructured.Unstructured) error {
	live, wanted := replicasOf(o.live), replicasOf(body)
	declared, _, _ := unstructured.NestedFieldNoCopy(body.Object, "spec", "replicas")
	// A value of the wrong type goes to the server, to be refused.
	if live == nil || !o.resource.HasScale || declared != nil && wanted == nil {
		return nil
	}
	if body.Object["spec"] == nil {
		body.Object["spec"] = map[string]any{}
	}
	if wanted == nil && o.isScaledByHand() {
		wanted = o.entry.Replicas
	}
	if wanted != nil {
		autoscaled := false
		if *wanted != *live {
			var err error
			if autoscaled, err = o.isAutoscaled(ctx); err != nil {
				return fmt.Errorf("cannot tell whether an autoscaler sets its replicas: %w", err)
			}
		}
		if !autoscaled {
			return unstructured.SetNestedField(body.Object, *wanted, "spec", "replicas")
		}
	}
	o.yields = true
	o.owners.Yield(body.Object, fields.Pointers(replicasPointer))
	return nil
}

// isScaledByHand reports whether a person has changed the replicas since they
// were last accepted. A scale of a field that nobody owned records no manager.
func (o *operation) isScaledByHand() bool {
	return !o.isAdopting() && !o.keepsAdditions() && o.entry.Replicas != nil &&
		*o.entry.Replicas != *replicasOf(o.live) && o.owners.ByControllers().Intersection(replicasField).Empty()
}

// isAutoscaled asks the cluster, since the autoscaler need not be in git.
func (o *operation) isAutoscaled(ctx context.Context) (bool, error) {
	id := o.entry.ID
	if id.Namespace == "" {
		return false, nil
	}
	list, err := o.client.AutoscalingV2().HorizontalPodAutoscalers(id.Namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return o.seemsAutoscaled(), nil
	}
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.Items, func(autoscaler autoscalingv2.HorizontalPodAutoscaler) bool {
		target := autoscaler.Spec.ScaleTargetRef
		group := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).Group
		isItsTarget := target.Kind == id.Kind && target.Name == id.Name && (group == id.Group || target.APIVersion == "")
		return isItsTarget && (mayScaleToZero(autoscaler) || !o.isEmptiedUnproved())
	}), nil
}

// seemsAutoscaled goes by the best evidence that is left without the autoscalers.
func (o *operation) seemsAutoscaled() bool {
	if o.live == nil {
		applied := replicasOf(manifest.Parse(o.entry.Applied.Manifest))
		return applied != nil && *applied != *o.entry.Replicas
	}
	wasScaled := slices.ContainsFunc(o.live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "scale" })
	return wasScaled && o.owners.ByHand().Intersection(replicasField).Empty()
}

// mayScaleToZero allows for an operator, such as KEDA, that does that beside its own autoscaler.
func mayScaleToZero(autoscaler autoscalingv2.HorizontalPodAutoscaler) bool {
	least := autoscaler.Spec.MinReplicas
	return len(autoscaler.OwnerReferences) > 0 || least != nil && *least == 0
}

// isEmptiedUnproved reports whether a workload has been scaled to zero before its unit was ever healthy with its manifest.
// If that stood, it would pass for healthy.
func (o *operation) isEmptiedUnproved() bool {
	e := o.entry
	if o.live == nil || e.Applied == nil || e.Replicas == nil || o.isChange() {
		return false
	}
	wasHealthy := e.Healthy != nil && e.Healthy.Digest == o.version.Digest
	return !wasHealthy && *e.Replicas > 0 && *replicasOf(o.live) == 0
}

// noteScale keeps the scale that an update would have given a workload that is about to be replaced.
func (o *operation) noteScale(ctx context.Context) error {
	if !o.resource.HasScale || replicasOf(o.live) == nil {
		return nil
	}
	body, err := o.body(ctx)
	if err != nil {
		return err
	}
	o.keepsScale = true
	o.update(func(e *inventory.Entry) { e.Replicas = cmp.Or(replicasOf(body), replicasOf(o.live)) })
	return nil
}

// decideScale has a workload that is created again come back as large as it was, if others set its
// scale. A smaller one would lose pods, and a StatefulSet perhaps their claims.
func (o *operation) decideScale(ctx context.Context) error {
	wanted, last := replicasOf(o.manifest), o.entry.Replicas
	wasApplied := o.entry.Applied != nil && !o.version.Hook
	differs := wanted != nil && last != nil && *wanted != *last
	if o.keepsScale || !wasApplied || !differs {
		return nil
	}
	if isIgnored, err := o.ignoresScale(); isIgnored || err != nil {
		o.keepsScale = isIgnored
		return err
	}
	isAutoscaled, err := o.isAutoscaled(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether an autoscaler sets its replicas: %w", err)
	}
	o.keepsScale = isAutoscaled
	return nil
}

func (o *operation) ignoresScale() (bool, error) {
	pointers := fields.Pointers(o.options.Ignore...)
	queried, err := ignore.Find(o.asked.Options.Queries, o.rules, o.manifest.Object)
	for _, path := range queried {
		pointers = append(pointers, path)
	}
	return slices.ContainsFunc(pointers, func(p fields.Pointer) bool { return slices.Equal(p, fields.Pointers(replicasPointer)[0]) }), err
}
