package apply

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/holdfast-gitops/holdfast/apply/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/below/kinds"
	"github.com/holdfast-gitops/holdfast/internal/below/manifest"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/decide/ledger"
	"github.com/holdfast-gitops/holdfast/object"
)

const replicasPointer = "/spec/replicas"

var replicasField = fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "replicas"))

// yield changes body so that it leaves alone the fields that are others' to set.
func (o *operation) yield(ctx context.Context, body *unstructured.Unstructured) error {
	if err := o.yieldReplicas(ctx, body); err != nil {
		return err
	}
	if !kinds.IsCustom(o.entry.ID) {
		o.owners.DropNullsOverParts(body.Object)
	}
	o.yieldRepeats(body)
	o.owners.Host(body.Object, o.guests)
	ignored := o.ignored()
	o.yields = o.yields || len(ignored) > 0 || len(o.guests) > 0
	o.owners.Yield(body.Object, ignored)
	return nil
}

// noteGuests finds the keys that controllers have added to atomic maps. It comes before
// any claim or write, after which the server no longer says whose they are.
func (o *operation) noteGuests() {
	o.guests = nil
	if o.live == nil {
		return
	}
	var known fields.Guests
	if !o.isAdopting() {
		_ = kjson.Unmarshal(o.entry.Guests, &known) // Most entries have none.
	}
	o.guests = o.owners.Guests(known, o.applied(), o.manifest.Object)
	o.keepGuests()
}

func (o *operation) keepGuests() {
	var encoded json.RawMessage
	if len(o.guests) > 0 {
		encoded, _ = json.Marshal(o.guests) // It came from JSON.
	}
	if !bytes.Equal(encoded, o.entry.Guests) {
		o.update(func(e *ledger.Entry) { e.Guests = encoded })
		o.unit.applier.signals.Status(o.unit.name)
	}
}

// yieldRepeats leaves out a list in which an earlier tool has put an item twice, while it
// means what the manifest says. An apply would make the two one, and so restart the pods.
func (o *operation) yieldRepeats(body *unstructured.Unstructured) {
	repeats := manifest.Repeats(o.entry.ID, o.live)
	if len(repeats) == 0 || o.rollsOut() {
		return
	}
	meant := o.meantLive()
	for _, item := range repeats {
		list := item[:len(item)-1]
		if !o.owners.OwnsPartOf(list) && fields.Includes(fields.At(meant, list), fields.At(body.Object, list)) {
			fields.Remove(body.Object, list)
			o.yields = true
		}
	}
}

// ignored returns the fields that the manifest sets only at creation.
func (o *operation) ignored() []fields.Pointer {
	pointers := fields.Pointers(slices.Concat(o.wishes.Ignore, placeholders(o.entry.ID.GroupKind(), o.manifest))...)
	if o.live == nil {
		return pointers
	}
	for _, rule := range o.rules {
		pointers = append(pointers, o.owners.PointersOf(rule.Managers)...)
		for _, path := range rule.Find(o.live.Object) {
			pointers = append(pointers, path)
		}
	}
	return pointers
}

// placeholders returns the fields that a manifest leaves for the cluster to
// fill in. No rule about empty values in general would do: a NetworkPolicy's
// empty ingress list must stay empty.
func placeholders(kind schema.GroupKind, obj *unstructured.Unstructured) []string {
	var pointers []string
	ifBlank := func(parent map[string]any, pointer string, path ...string) {
		value, declared, _ := unstructured.NestedFieldNoCopy(parent, path...)
		// "Cg==", a newline, is the customary stand-in for a CA bundle.
		if declared && (value == nil || value == "" || value == "Cg==") {
			pointers = append(pointers, pointer)
		}
	}
	switch {
	case kind == kinds.ClusterRole && obj.Object["aggregationRule"] != nil:
		pointers = append(pointers, "/rules")
	case kind == kinds.Claim:
		ifBlank(obj.Object, "/spec/volumeName", "spec", "volumeName")
	case kind == kinds.APIService:
		ifBlank(obj.Object, "/spec/caBundle", "spec", "caBundle")
	case kind == kinds.CRD:
		ifBlank(obj.Object, "/spec/conversion/webhook/clientConfig/caBundle", "spec", "conversion", "webhook", "clientConfig", "caBundle")
	case kind.Group == kinds.AdmissionGroup:
		webhooks, _ := obj.Object["webhooks"].([]any)
		for i, item := range webhooks {
			webhook, _ := item.(map[string]any)
			ifBlank(webhook, fmt.Sprintf("/webhooks/%d/clientConfig/caBundle", i), "clientConfig", "caBundle")
		}
	}
	return pointers
}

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
	return !o.isAdopting() && o.wishes.Apply != policy.ApplyMerge && o.entry.Replicas != nil &&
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
		// The best evidence left: a controller has used the scale subresource.
		return o.owners.ByHand().Intersection(replicasField).Empty() &&
			slices.ContainsFunc(o.live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "scale" }), nil
	}
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.Items, func(autoscaler autoscalingv2.HorizontalPodAutoscaler) bool {
		target := autoscaler.Spec.ScaleTargetRef
		group := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).Group
		return target.Kind == id.Kind && target.Name == id.Name && (group == id.Group || target.APIVersion == "")
	}), nil
}

// doubtTarget has the replicas of a deleted autoscaler's target checked, since
// they are git's again.
func (a *Applier) doubtTarget(autoscaler *unstructured.Unstructured) {
	ref, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
	group := schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]).Group
	target := object.ID{Group: group, Kind: ref["kind"], Namespace: autoscaler.GetNamespace(), Name: ref["name"]}
	a.Doubt(target)
	a.signals.Repair(target)
}

// meantLive returns the live object with its repeated items merged, as a manifest's are.
func (o *operation) meantLive() map[string]any {
	meant := o.live.DeepCopy()
	_ = manifest.DropRepeats(o.entry.ID, meant) // What it cannot merge differs from any manifest.
	return meant.Object
}
