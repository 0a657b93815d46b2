package write

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
)

// difference is what a dry run of a version has found in the object with a fingerprint.
type difference struct {
	version     *inventory.Version
	fingerprint string
	changed     []string
	taken       *fields.Set
}

// findDifference is dryRun, unless the difference is plain to see, or a repair starts over for a write that left
// the fingerprint as it was. A hand edit wakes the object's controller too, whose writes of status then race the repair.
func (r *repair) findDifference(ctx context.Context) (changed []string, taken *fields.Set, err error) {
	fingerprint := r.client.Managers.Print(r.live, true).Fingerprint
	if r.known.version == r.version && r.known.fingerprint == fingerprint {
		return r.known.changed, r.known.taken, nil
	}
	edited, err := r.editedByHand(ctx)
	if r.isEstimated = err == nil && !edited.Empty(); r.isEstimated {
		return fields.Paths(edited), edited, nil
	}
	changed, taken, err = r.dryRun(ctx)
	if err == nil && len(changed) > 0 {
		r.known = difference{version: r.version, fingerprint: fingerprint, changed: changed, taken: taken}
	}
	return changed, taken, err
}

// editedByHand returns the declared fields that a person has taken from the agent, and given another value. It is
// empty unless the repair is bound to write, whose reply then tells the whole difference.
func (r *repair) editedByHand(ctx context.Context) (*fields.Set, error) {
	edited, taken := &fields.Set{}, r.owners.ByHand().Difference(r.owners.Ours())
	if taken.Empty() || r.options.ReportDrift || r.isAdopting() || len(r.asked.Options.Predecessors) > 0 {
		return edited, nil
	}
	body, err := r.body(ctx)
	if err != nil {
		return edited, err
	}
	for path := range taken.Leaves().All() {
		// What the server has added as a default is no difference.
		if declared := fields.At(body.Object, path); declared != nil && !equality.Semantic.DeepDerivative(declared, fields.At(r.live.Object, path)) {
			edited.Insert(path.Copy())
		}
	}
	return edited, nil
}

// dryRun returns the declared fields that differ, and those that the agent no
// longer owns, to which the fingerprint is blind.
func (r *repair) dryRun(ctx context.Context) (changed []string, taken *fields.Set, err error) {
	reply, err := r.send(ctx, dryRun)
	if err != nil {
		return nil, &fields.Set{}, err
	}
	owners, err := r.client.Managers.Owners(reply)
	changed = r.diff(r.live, reply)
	// With no entry of ours, a field that git drops later could never be removed.
	if len(changed) == 0 && !r.client.Managers.Applied(r.live) {
		changed = []string{"metadata.managedFields"}
	}
	return changed, owners.Ours().Difference(r.owners.Ours()), err
}

// diff names the fields in which an apply's result differs from the live object.
func (o *operation) diff(live, applied *unstructured.Unstructured) []string {
	declared := o.manifest.DeepCopy()
	o.mark(declared)
	return fields.Diff(live, applied, declared)
}
