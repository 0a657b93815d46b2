package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// The garbage collector deletes what a deleted object owns, past every guard.
// Nothing lists an object's dependants, so the search starts from what must not
// be lost and walks up.

// dependants maps each direct or indirect owner of something precious to one such object.
type dependants map[types.UID]object.ID

// dependant names something that the garbage collector would delete with the object,
// and that holds data or is to stay.
func (i *Object) dependant(ctx context.Context) (string, error) {
	// Its controller may not have set the owner references yet.
	retention, _, _ := unstructured.NestedString(i.live.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	templates, _, _ := unstructured.NestedSlice(i.live.Object, "spec", "volumeClaimTemplates")
	if retention == "Delete" && len(templates) > 0 {
		return "its PersistentVolumeClaims, which are deleted with it", nil
	}
	id, uid := i.entry.ID, i.live.GetUID()
	staying, stayingErr := i.reader.staying(ctx, id.Namespace)
	precious, err := i.reader.precious(ctx, i.reader.Account, id.Namespace)
	// Whoever may only apply configuration must be able to delete it, so the agent looks instead.
	if apierrors.IsForbidden(err) && !kinds.IsWorkload(id) && !kinds.IsCustom(id) {
		precious, err = i.reader.precious(ctx, i.reader.Agent, id.Namespace)
	}
	for _, owned := range []dependants{staying, precious} {
		if dependant, owns := owned[uid]; owns {
			return dependant.String(), nil
		}
	}
	return "", cmp.Or(stayingErr, err)
}

// precious returns the owners of the objects that hold data, and that an
// object in the namespace, or else a cluster-scoped one, could own.
func (s *Reader) precious(ctx context.Context, client *kube.Client, namespace string) (dependants, error) {
	return s.dependants.Get(vantage{client, namespace}, func() (dependants, error) {
		wanted := []schema.GroupKind{kinds.Claim}
		switch namespace {
		case "":
			wanted = append(wanted, kinds.Volume, kinds.Namespace, kinds.CRD)
		case s.unit.Applier().Namespace():
			wanted = append(wanted, kinds.Secret) // The agent's credentials are among them.
		}
		owned := dependants{}
		for _, kind := range wanted {
			resource, err := s.Kinds.Cached().Find(kind.WithVersion("v1"))
			if err != nil {
				return owned, err
			}
			items, err := list(ctx, client, resource, namespace)
			for _, i := range items {
				if kind != kinds.Secret || slices.Contains(s.unit.Applier().Credentials(), i.Name) {
					err = cmp.Or(err, s.addOwners(ctx, owned, i.id, i.OwnerReferences))
				}
			}
			if err != nil {
				return owned, err
			}
		}
		return owned, nil
	})
}

// stayer is an object of the unit or a peer that is not to be deleted, and may have an owner.
type stayer struct {
	id     object.ID
	kind   schema.GroupVersionKind
	owners []metav1.OwnerReference
	// unseen is set if no watch has told of its owners.
	unseen bool
}

func stayersOf(u *apply.Unit) (all []stayer) {
	for _, member := range u.WithPeers() {
		member.Inventory().Each(func(e *inventory.Entry) {
			seen := member.Observed(e.ID)
			unseen := seen.Version == "" && e.UID != ""
			if !unseen && len(seen.Owners) == 0 {
				return
			}
			if !e.IsLeaving() || e.Preexisting || isMarkedNever(member, *e) {
				all = append(all, stayer{id: e.ID, kind: e.Kind(), owners: seen.Owners, unseen: unseen})
			}
		})
	}
	return all
}

// staying returns the owners of the stayers that an object in the namespace, or else
// a cluster-scoped one, could own. With an error there may be more.
func (s *Reader) staying(ctx context.Context, namespace string) (dependants, error) {
	return s.managed.Get(namespace, func() (owned dependants, fault error) {
		owned = dependants{}
		for _, one := range s.stayers {
			if namespace != "" && one.id.Namespace != namespace {
				continue
			}
			refs, err := s.ownersOf(ctx, one, namespace)
			fault = cmp.Or(fault, err, s.addOwners(ctx, owned, one.id, refs))
		}
		return owned, fault
	})
}

// ownersOf lists an object's kind, if its watch has not.
func (s *Reader) ownersOf(ctx context.Context, one stayer, namespace string) ([]metav1.OwnerReference, error) {
	if !one.unseen {
		return one.owners, nil
	}
	refs, err := s.unwatched.Get(listing{one.kind, namespace}, func() (map[object.ID][]metav1.OwnerReference, error) {
		resource, err := s.Kinds.Cached().Closest(one.kind)
		if err != nil {
			return nil, s.CheckGone(ctx, one.kind.GroupKind())
		}
		items, err := list(ctx, s.Agent, resource, namespace)
		refs := map[object.ID][]metav1.OwnerReference{}
		for _, i := range items {
			refs[i.id] = i.OwnerReferences
		}
		return refs, err
	})
	return refs[one.id], err
}

// isMarkedNever looks in git and at the live object as last seen.
func isMarkedNever(u *apply.Unit, e inventory.Entry) bool {
	seen := u.Observed(e.ID)
	live := policy.Policy{Prune: seen.Prune, WithUnit: seen.WithUnit}
	return max(pruneOption(u, e, live), pruneOption(u, e, e.Options())) == policy.PruneNever
}

// pruneOption returns what one of the unit's objects asks to happen if it is dropped now.
func pruneOption(u *apply.Unit, e inventory.Entry, options policy.Policy) policy.Prune {
	return options.PruneIf(u.Guards().MayGoWithAUnit(e))
}

// addOwners walks up from a dependant. With an error, a chain has broken off.
func (s *Reader) addOwners(ctx context.Context, owned dependants, dependant object.ID, refs []metav1.OwnerReference) (fault error) {
	for _, ref := range refs {
		if _, seen := owned[ref.UID]; seen {
			continue
		}
		owned[ref.UID] = dependant
		owner, err := s.owner(ctx, dependant.Namespace, ref)
		if err != nil {
			err = fmt.Errorf("an owner of %s cannot be read: %w", dependant, kube.Explain(err))
		} else if owner != nil {
			err = s.addOwners(ctx, owned, dependant, owner.OwnerReferences)
		}
		fault = cmp.Or(fault, err)
	}
	return fault
}
