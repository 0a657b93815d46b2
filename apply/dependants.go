package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

// The garbage collector deletes what a deleted object owns, past every guard.
// Nothing lists an object's dependants, so the survey starts from what must not
// be lost and walks up.

// dependants maps each direct or indirect owner of something precious to one such object.
type dependants map[types.UID]object.ID

// precious returns the owners of the objects that hold data, and that an
// object in the namespace, or else a cluster-scoped one, could own.
func (s *survey) precious(ctx context.Context, namespace string) (dependants, error) {
	return s.dependants.get(namespace, func() (dependants, error) {
		kinds := []schema.GroupKind{kindClaim}
		switch namespace {
		case "":
			kinds = append(kinds, kindVolume, kindNamespace, kindCRD)
		case s.unit.applier.options.Namespace:
			kinds = append(kinds, kindSecret) // The agent's credentials are among them.
		}
		owned := dependants{}
		for _, kind := range kinds {
			resource, err := s.unit.applier.kinds.Cached().Find(kind.WithVersion("v1"))
			if err != nil {
				return nil, err
			}
			items, err := s.list(ctx, resource, namespace)
			if err != nil {
				return nil, err
			}
			for _, i := range items {
				if kind != kindSecret || slices.Contains(s.unit.applier.credentialNames(), i.Name) {
					s.addOwners(ctx, owned, i.id, i.OwnerReferences)
				}
			}
		}
		return owned, nil
	})
}

// staying returns the owners of the family's objects that are not to be deleted.
func (s *survey) staying(ctx context.Context) dependants {
	owned, _ := s.managed.get(struct{}{}, func() (dependants, error) {
		owned := dependants{}
		for _, u := range s.unit.family() {
			for id, e := range u.store.Entries() {
				if refs := u.sightOf(id).owners; len(refs) > 0 && (e.Removal == nil || e.Preexisting || u.isMarkedNever(e)) {
					s.addOwners(ctx, owned, id, refs)
				}
			}
		}
		return owned, nil
	})
	return owned
}

// isMarkedNever looks in git and at the live object as last seen.
func (u *Unit) isMarkedNever(e store.Entry) bool {
	wishes, _ := policy.Of(parse(e.Newest().Manifest))
	return wishes.Prune == policy.PruneNever || u.sightOf(e.ID).never
}

func (s *survey) addOwners(ctx context.Context, owned dependants, dependant object.ID, refs []metav1.OwnerReference) {
	for _, ref := range refs {
		if _, seen := owned[ref.UID]; seen {
			continue
		}
		owned[ref.UID] = dependant
		// An owner that cannot be read ends the chain: it would hold every deletion.
		if owner, _ := s.owner(ctx, dependant.Namespace, ref); owner != nil {
			s.addOwners(ctx, owned, dependant, owner.OwnerReferences)
		}
	}
}

// keptOwners returns the live object's owner references, but for those to
// objects that the unit is removing.
func (o *operation) keptOwners() []metav1.OwnerReference {
	return slices.DeleteFunc(o.live.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		id := object.ID{Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Name: ref.Name}
		return slices.ContainsFunc([]string{o.entry.ID.Namespace, ""}, func(namespace string) bool {
			id.Namespace = namespace
			e, ok := o.unit.store.Get(id)
			return ok && e.UID == ref.UID && e.Removal != nil
		})
	})
}
