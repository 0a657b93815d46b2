package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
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

func (s *survey) note(id object.ID, r remnant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remaining[id] = r
}

func (s *survey) remnantOf(id object.ID) remnant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remaining[id]
}

// goesFirst completes "it is kept until …", or returns "".
func (i *inquiry) goesFirst(ctx context.Context) (string, error) {
	if i.unit.applier.options.Preview {
		return "", nil // It would wait for writes that a preview does not make.
	}
	other, err := i.mayFinalize(ctx)
	if err != nil {
		return "", err
	}
	if other != nil {
		return fmt.Sprintf("%s is gone, whose finalizer may need it (%s: allow ends the wait)", other.ID, object.AnnotationPrune), nil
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
func (i *inquiry) mayFinalize(ctx context.Context) (*inventory.Entry, error) {
	id, since := i.entry.ID, i.entry.Removal.Since
	// Two Services that both have such a finalizer must not wait for each other.
	isFinalizedToo := isBalanced(id) && i.unit.sightOf(id).finalized
	if !mayServeOperator(id) || isFinalizedToo || i.version.Hook || i.facts.Wish == policy.PruneAllow {
		return nil, nil
	}
	for _, e := range i.survey.finalizing() {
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

// isBalanced reports whether a controller in the cluster may make a load balancer for such an object.
func isBalanced(id object.ID) bool {
	return id.GroupKind() == kinds.Ingress || id.GroupKind() == kinds.Service
}

// needsController reports whether an object has a finalizer that the control plane does not clear by itself.
func needsController(s object.Sighting) bool {
	finalizers := s.Object.GetFinalizers()
	if kinds.IsCustom(s.ID) {
		return len(finalizers) > 0
	}
	return isBalanced(s.ID) && slices.ContainsFunc(finalizers, func(name string) bool {
		return name != cloudFinalizer && strings.Contains(name, "/")
	})
}

const cloudFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// finalizing returns the family's objects that git has dropped and that still
// have such a finalizer, and its custom resources that have not been seen.
func (s *survey) finalizing() []inventory.Entry {
	found, _ := s.unfinalized.get(struct{}{}, func() (found []inventory.Entry, _ error) {
		for _, u := range s.unit.family() {
			view := u.view()
			for _, e := range u.store.Select(func(e inventory.Entry) bool { return (kinds.IsCustom(e.ID) || isBalanced(e.ID)) && e.Applied != nil }) {
				if u.mayAwaitController(e) && view.Drops(e) {
					found = append(found, e)
				}
			}
		}
		return found, nil
	})
	return found
}

// mayAwaitController reports whether a custom resource, Ingress or Service may need its controller in order to go.
func (u *Unit) mayAwaitController(e inventory.Entry) bool {
	sight := u.sightOf(e.ID)
	if sight.gone {
		return false
	}
	if kinds.IsCustom(e.ID) {
		return sight.finalized || sight.version == ""
	}
	// Load balancers are too common to wait for one that a pin or a gate keeps.
	isSetAside := u.desire().IsHeldBack() || u.desire().Suspended
	isKept := isSetAside && !e.IsLeaving()
	return sight.finalized && !isKept
}

func (i *inquiry) canWrite(ctx context.Context, e inventory.Entry) (bool, error) {
	a := i.unit.applier
	resource, err := a.kinds.Cached().Closest(e.Kind())
	if err != nil {
		return false, i.survey.checkGone(ctx, e.ID.GroupKind())
	}
	account, _, _ := unstructured.NestedString(manifest.PodTemplate(i.live), "spec", "serviceAccountName")
	review, err := a.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + i.entry.ID.Namespace + ":" + cmp.Or(account, "default"),
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "update", Group: e.ID.Group, Resource: resource.Resource, Namespace: e.ID.Namespace, Name: e.ID.Name,
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func (i *inquiry) keepsWorkloadOf(commit string) bool {
	return slices.ContainsFunc(i.unit.store.SelectEventful(inventory.Entry.IsLeaving), func(e inventory.Entry) bool {
		return kinds.IsWorkload(e.ID) && e.Removal.Since == commit && i.survey.remnantOf(e.ID) == remnantWaiting
	})
}

// containsRemnant keeps a Namespace or CRD from deleting what its own guards keep.
func (i *inquiry) containsRemnant() (object.ID, bool) {
	if !kinds.IsContainer(i.entry.ID) {
		return object.ID{}, false
	}
	defined, _ := manifest.Definition(i.live)
	for _, e := range i.unit.store.SelectEventful(inventory.Entry.IsLeaving) {
		inside := e.ID.GroupKind() == defined || i.entry.ID.GroupKind() == kinds.Namespace && e.ID.Namespace == i.entry.ID.Name
		if inside && i.survey.remnantOf(e.ID) != remnantTerminating {
			return e.ID, true
		}
	}
	return object.ID{}, false
}

// usedByPods keeps configuration while pods of an outgoing template may restart.
func (i *inquiry) usedByPods() (object.ID, bool) {
	if !kinds.IsConfig(i.entry.ID) {
		return object.ID{}, false
	}
	users, _ := i.survey.users.get(struct{}{}, func() (map[object.ID]object.ID, error) {
		users := map[object.ID]object.ID{}
		for _, u := range i.unit.family() {
			u.addOutgoingUsers(users, i.survey)
		}
		return users, nil
	})
	workload, ok := users[i.entry.ID]
	return workload, ok
}

// addOutgoingUsers maps configuration to a workload whose outgoing pods use it.
func (u *Unit) addOutgoingUsers(users map[object.ID]object.ID, s *survey) {
	for _, e := range u.store.Select(func(e inventory.Entry) bool {
		return e.Applied != nil && (len(e.Used) > 0 || e.Pending != nil || e.Removal != nil)
	}) {
		sight := u.sightOf(e.ID)
		if sight.gone || s.remnantOf(e.ID) == remnantTerminating {
			continue
		}
		var used []object.ID
		if !sight.rolledOut {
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
