package write

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// release removes the agent's marks and ownership from the live object. A
// protected one is also kept from going with its owner or its namespace.
func (o *operation) release(ctx context.Context, protected, withOwner bool) (err error) {
	managers := o.client.Managers
	if _, theirs := managers.OtherAgent(o.live); theirs {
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
	// Git's option may never have been written, and is about to be forgotten.
	// One that counts only as its owner goes must also hold against the next to be pruned.
	live, _ := policy.Of(o.live) // The words that do parse still count.
	isNever := max(o.options.PruneIf(withOwner), live.PruneIf(withOwner)) == policy.PruneNever
	if protected && isNever && live.Prune != policy.PruneNever {
		patch.Annotations[object.AnnotationPrune] = new("never")
	}
	if len(patch.Annotations) == 0 && patch.OwnerReferences == nil {
		return nil
	}
	return o.patchMetadata(ctx, patch)
}

// keptOwners returns the live object's owner references, but for those to
// objects that are being removed too.
func (o *operation) keptOwners() []metav1.OwnerReference {
	return slices.DeleteFunc(o.live.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		id := object.ID{Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Name: ref.Name}
		return slices.ContainsFunc([]string{o.entry.ID.Namespace, ""}, func(namespace string) bool {
			id.Namespace = namespace
			e, ok := o.asked.Owner.Entry(id)
			return ok && e.UID == ref.UID && e.Removal != nil
		})
	})
}
