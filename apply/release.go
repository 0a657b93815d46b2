package apply

import (
	"context"

	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// release removes the agent's marks and ownership from the live object. A
// protected one is also kept from going with its owner or its namespace.
func (o *operation) release(ctx context.Context, protected bool) (err error) {
	managers := o.unit.applier.managers
	if _, theirs := managers.OtherAgent(o.live); theirs || o.unit.applier.options.Preview {
		return nil
	}
	patch := metadataPatch{Labels: map[string]*string{}, Annotations: map[string]*string{}, ManagedFields: o.live.GetManagedFields()}
	if managers.Applied(o.live) {
		for _, key := range markLabels {
			patch.Labels[key] = nil
		}
		for _, key := range markAnnotations {
			patch.Annotations[key] = nil
		}
		if patch.ManagedFields, err = o.owners.Release(); err != nil {
			return err
		}
	}
	if kept := o.keptOwners(); protected && len(kept) < len(o.live.GetOwnerReferences()) {
		patch.OwnerReferences = &kept
	}
	// Git's wish may never have been written, and is about to be forgotten.
	// One that counts only as this unit goes must also hold against the next to be pruned.
	live, _ := policy.Of(o.live)
	isNever := max(o.unit.pruneWish(o.entry, o.wishes), o.unit.pruneWish(o.entry, live)) == policy.PruneNever
	if protected && isNever && live.Prune != policy.PruneNever {
		patch.Annotations[object.AnnotationPrune] = new("never")
	}
	if len(patch.Annotations) == 0 && patch.OwnerReferences == nil {
		return nil
	}
	return o.patchMetadata(ctx, patch)
}
