package write

import (
	"context"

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

// findDifference is dryRun, unless a repair starts over for a write that left the fingerprint as it
// was. A hand edit wakes the object's controller too, whose writes of status then race the repair.
func (r *repair) findDifference(ctx context.Context) (changed []string, taken *fields.Set, err error) {
	fingerprint := r.client.Managers.Print(r.live, true).Fingerprint
	if r.known.version == r.version && r.known.fingerprint == fingerprint {
		return r.known.changed, r.known.taken, nil
	}
	changed, taken, err = r.dryRun(ctx)
	if err == nil && len(changed) > 0 {
		r.known = difference{version: r.version, fingerprint: fingerprint, changed: changed, taken: taken}
	}
	return changed, taken, err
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
