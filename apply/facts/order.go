package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Some deletions are agreed and must still wait their turn.

// remnant is why a removed object is still in the cluster.
type remnant int

const (
	// remnantKept is any object that has not passed its guards in this pass: one
	// that is held, paused or moving, or could not be read.
	remnantKept remnant = iota
	remnantWaiting
	remnantTerminating
)

// NoteWaiting says that an object has passed its guards, and only waits for its turn.
func (s *Reader) NoteWaiting(id object.ID) { s.note(id, remnantWaiting) }

// NoteTerminating says that an object is being deleted.
func (s *Reader) NoteTerminating(id object.ID) { s.note(id, remnantTerminating) }

func (s *Reader) note(id object.ID, r remnant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remaining[id] = r
}

func (s *Reader) remnantOf(id object.ID) remnant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remaining[id]
}

// goesFirst completes "it is kept until …", or returns "".
func (i *Object) goesFirst(ctx context.Context) (string, error) {
	if i.reader.isDryRun() {
		return "", nil // It would wait for writes that a dry run does not make.
	}
	other, err := i.mayFinalize(ctx)
	if err != nil {
		return "", err
	}
	if other != nil {
		return fmt.Sprintf("%s is gone, whose finalizer may need it (%s: allow ends the wait)", other.ID, object.AnnotationPrune), nil
	}
	if other, ok := i.laterWave(); ok {
		return fmt.Sprintf("%s is gone, which is in a later wave (%s: allow ends the wait)", other, object.AnnotationPrune), nil
	}
	if other, ok := i.containsRemnant(); ok {
		return fmt.Sprintf("%s is deleted", other), nil
	}
	if workload, ok := i.usedByPods(); ok {
		return fmt.Sprintf("%s has finished rolling out, since its old pods use it", workload), nil
	}
	return "", nil
}

// mayFinalize keeps what an operator may need while a removed object has a
// finalizer of its to be cleared: all that left with the same commit, and a later workload
// whose ServiceAccount can write to that resource.
func (i *Object) mayFinalize(ctx context.Context) (*inventory.Entry, error) {
	id, since := i.entry.ID, i.entry.Removal.Since
	// Two Services that both have such a finalizer must not wait for each other.
	isFinalizedToo := kinds.IsBalanced(id) && i.reader.unit.Observed(id).NeedsController
	if !mayServeOperator(id) || isFinalizedToo || i.handle.Version().Hook || i.asked == policy.PruneAllow {
		return nil, nil
	}
	for _, e := range i.reader.finalizing() {
		var needed bool
		var err error
		switch {
		case e.Removal == nil || e.Removal.Since == since:
			needed = true
		case kinds.IsWorkload(id):
			needed, err = i.canWrite(ctx, e)
		default:
			needed = i.keepsWorkloadOf(since)
		}
		if needed || err != nil {
			return &e, err
		}
	}
	return nil, nil
}

// mayServeOperator leaves out volumes and other custom resources, since a finalizer
// often waits for those to go.
func mayServeOperator(id object.ID) bool {
	kind := id.GroupKind()
	isAccess := id.Group == kinds.RBACGroup || kind == kinds.ServiceAccount
	isNetwork := kind == kinds.Service || kind == kinds.NetworkPolicy
	isProgram := kinds.IsWorkload(id) || kind == kinds.CRD
	return isAccess || isNetwork || isProgram || kinds.IsConfig(id)
}

// finalizing returns the objects of the unit and its peers that git has dropped and that still
// have such a finalizer, and its custom resources that have not been seen.
func (s *Reader) finalizing() []inventory.Entry {
	found, _ := s.unfinalized.Get(struct{}{}, func() (found []inventory.Entry, _ error) {
		for _, u := range s.unit.WithPeers() {
			view := u.Guards()
			for _, e := range u.Inventory().Select(func(e inventory.Entry) bool {
				return (kinds.IsCustom(e.ID) || kinds.IsBalanced(e.ID)) && e.Applied != nil
			}) {
				if mayAwaitController(u, e) && view.Drops(e) {
					found = append(found, e)
				}
			}
		}
		return found, nil
	})
	return found
}

// mayAwaitController reports whether a custom resource, Ingress or Service may need its controller in order to go.
func mayAwaitController(u *apply.Unit, e inventory.Entry) bool {
	seen := u.Observed(e.ID)
	if seen.Gone {
		return false
	}
	if kinds.IsCustom(e.ID) {
		return seen.NeedsController || seen.Version == ""
	}
	// Load balancers are too common to wait for one that a pin or a gate keeps.
	isSetAside := u.Desired().IsHeldBack() || u.Desired().Suspended
	isKept := isSetAside && !e.IsLeaving()
	return seen.NeedsController && !isKept
}

func (i *Object) canWrite(ctx context.Context, e inventory.Entry) (bool, error) {
	resource, err := i.reader.Kinds.Cached().Closest(e.Kind())
	if err != nil {
		return false, i.reader.CheckGone(ctx, e.ID.GroupKind())
	}
	account, _, _ := unstructured.NestedString(manifest.PodTemplate(i.live), "spec", "serviceAccountName")
	review, err := i.reader.Agent.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + i.entry.ID.Namespace + ":" + cmp.Or(account, "default"),
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "update", Group: e.ID.Group, Resource: resource.Resource, Namespace: e.ID.Namespace, Name: e.ID.Name,
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func (i *Object) keepsWorkloadOf(commit string) bool {
	return slices.ContainsFunc(i.reader.unit.Inventory().SelectEventful(inventory.Entry.IsLeaving), func(e inventory.Entry) bool {
		return kinds.IsWorkload(e.ID) && e.Removal.Since == commit && i.reader.remnantOf(e.ID) == remnantWaiting
	})
}

// laterWave finds an object of a later wave that is being deleted, or is held. A volume does not
// count, since it goes only once the pods that mount it have.
func (i *Object) laterWave() (object.ID, bool) {
	if kinds.IsContainer(i.entry.ID) || i.entry.Newest().Hook || i.asked == policy.PruneAllow {
		return object.ID{}, false
	}
	later, _ := i.reader.laterWaves.Get(prune.WaveOf(i.entry), func() ([]inventory.Entry, error) {
		return i.reader.unit.Inventory().SelectEventful(func(e inventory.Entry) bool {
			isVolume := e.ID.GroupKind() == kinds.Claim || e.ID.GroupKind() == kinds.Volume
			isLater := e.IsLeaving() && !e.Newest().Hook && prune.WaveOf(e) > prune.WaveOf(i.entry)
			return isLater && !isVolume && (e.IsHeld() || i.reader.remnantOf(e.ID) == remnantTerminating)
		}), nil
	})
	if len(later) == 0 {
		return object.ID{}, false
	}
	return later[0].ID, true
}

// containsRemnant keeps a Namespace or CRD from deleting what its own guards keep.
func (i *Object) containsRemnant() (object.ID, bool) {
	if !kinds.IsContainer(i.entry.ID) {
		return object.ID{}, false
	}
	defined, _ := manifest.Definition(i.live)
	for _, e := range i.reader.unit.Inventory().SelectEventful(inventory.Entry.IsLeaving) {
		inside := e.ID.GroupKind() == defined || i.entry.ID.GroupKind() == kinds.Namespace && e.ID.Namespace == i.entry.ID.Name
		if inside && i.reader.remnantOf(e.ID) != remnantTerminating {
			return e.ID, true
		}
	}
	return object.ID{}, false
}

// usedByPods keeps configuration while pods of an outgoing template may restart.
func (i *Object) usedByPods() (object.ID, bool) {
	if !kinds.IsConfig(i.entry.ID) {
		return object.ID{}, false
	}
	users, _ := i.reader.users.Get(struct{}{}, func() (map[object.ID]object.ID, error) {
		users := map[object.ID]object.ID{}
		for _, u := range i.reader.unit.WithPeers() {
			addOutgoingUsers(u, users, i.reader)
		}
		return users, nil
	})
	workload, ok := users[i.entry.ID]
	return workload, ok
}

// addOutgoingUsers maps configuration to a workload whose outgoing pods use it.
func addOutgoingUsers(u *apply.Unit, users map[object.ID]object.ID, s *Reader) {
	for _, e := range u.Inventory().Select(func(e inventory.Entry) bool {
		return e.Applied != nil && (len(e.Used) > 0 || e.Pending != nil || e.Removal != nil)
	}) {
		seen := u.Observed(e.ID)
		if seen.Gone || s.remnantOf(e.ID) == remnantTerminating {
			continue
		}
		var used []object.ID
		if !seen.RolledOut {
			used = e.Used
		}
		if e.Pending != nil || e.Removal != nil {
			used = slices.Concat(used, manifest.ConfigUsed(manifest.PodTemplate(manifest.Parse(e.Applied.Manifest)), e.ID.Namespace))
		}
		for _, config := range used {
			users[config] = e.ID
		}
	}
}
