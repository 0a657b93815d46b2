package write

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
)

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
	o.resetRules(body)
	return nil
}

// resetRules is for a ClusterRole that begins or ceases to be aggregated. Nobody else would take its earlier rights away.
func (o *operation) resetRules(body *unstructured.Unstructured) {
	if o.entry.ID.GroupKind() != kinds.ClusterRole || o.entry.Applied == nil {
		return
	}
	if isAggregated(o.applied()) != isAggregated(o.manifest.Object) {
		rules, _ := o.manifest.DeepCopy().Object["rules"].([]any)
		body.Object["rules"] = append([]any{}, rules...)
	}
}

func isAggregated(role map[string]any) bool { return role["aggregationRule"] != nil }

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
		o.update(func(e *inventory.Entry) { e.Guests = encoded })
		o.asked.Owner.Changed()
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
	pointers := fields.Pointers(slices.Concat(o.options.Ignore, placeholders(o.entry.ID.GroupKind(), o.manifest))...)
	if o.live == nil {
		return pointers
	}
	for _, rule := range o.rules {
		isOverridden := func(p fields.Pointer) bool { return o.gitOverrides(rule, p) }
		pointers = append(pointers, slices.DeleteFunc(o.owners.PointersOf(rule.Managers), isOverridden)...)
	}
	// The rules with queries all come from one declaration, and so agree on this.
	for _, path := range o.queried {
		if !o.gitOverrides(o.rules[0], path) {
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
	case kind == kinds.ClusterRole && isAggregated(obj.Object):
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

// meantLive returns the live object with its repeated items merged, as a manifest's are.
func (o *operation) meantLive() map[string]any {
	meant := o.live.DeepCopy()
	_ = manifest.DropRepeats(o.entry.ID, meant) // What it cannot merge differs from any manifest.
	return meant.Object
}
