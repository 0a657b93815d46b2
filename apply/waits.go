package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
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

// awaited completes "it is kept until …", or returns "".
func (g *guards) awaited(ctx context.Context) string {
	if other, ok := g.mayFinalize(ctx); ok {
		return fmt.Sprintf("%s is gone, whose finalizer may need it (%s: allow ends the wait)", other, object.AnnotationPrune)
	}
	if other, ok := g.containsRemnant(); ok {
		return fmt.Sprintf("%s is deleted", other)
	}
	if workload, ok := g.usedByPods(); ok {
		return fmt.Sprintf("%s has finished rolling out, since its old pods use it", workload)
	}
	return ""
}

// mayFinalize keeps what may be part of an operator while a removed custom
// resource has a finalizer to be cleared: all that left with the same commit,
// and a later workload whose ServiceAccount can write to that resource.
func (g *guards) mayFinalize(ctx context.Context) (object.ID, bool) {
	id, since := g.entry.ID, g.entry.Removal.Since
	if kind := id.GroupKind(); !isWorkload(id) && id.Group != rbacGroup && kind != kindServiceAccount && kind != kindCRD || g.version.Hook {
		return object.ID{}, false
	}
	if live, _ := policy.Of(g.live); live.Prune == policy.PruneAllow {
		return object.ID{}, false
	}
	for _, e := range g.survey.finalizing() {
		if e.Removal == nil || e.Removal.Since == since || isWorkload(id) && g.canWrite(ctx, e) || !isWorkload(id) && g.keepsWorkloadOf(since) {
			return e.ID, true
		}
	}
	return object.ID{}, false
}

// finalizing returns the family's custom resources that git has dropped and
// that still have a finalizer, or have not been seen.
func (s *survey) finalizing() []store.Entry {
	found, _ := s.unfinalized.get(struct{}{}, func() (found []store.Entry, _ error) {
		members := s.unit.family()
		for _, u := range members {
			for _, e := range u.store.Select(func(e store.Entry) bool { return isCustom(e.ID) && e.Applied != nil }) {
				sight := u.sightOf(e.ID)
				if !sight.gone && (sight.finalized || sight.version == "") && u.drops(e) && members.receiver(u, e.ID) == nil {
					found = append(found, e)
				}
			}
		}
		return found, nil
	})
	return found
}

func (g *guards) canWrite(ctx context.Context, e store.Entry) bool {
	a := g.unit.applier
	resource, err := a.kinds.Cached().Closest(e.Kind())
	if err != nil {
		return false
	}
	account, _, _ := unstructured.NestedString(podTemplate(g.live), "spec", "serviceAccountName")
	review, err := a.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + g.entry.ID.Namespace + ":" + cmp.Or(account, "default"),
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "update", Group: e.ID.Group, Resource: resource.Resource, Namespace: e.ID.Namespace, Name: e.ID.Name,
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed
}

func (g *guards) keepsWorkloadOf(commit string) bool {
	return slices.ContainsFunc(g.unit.store.SelectEventful(isLeaving), func(e store.Entry) bool {
		return isWorkload(e.ID) && e.Removal.Since == commit && g.survey.remnantOf(e.ID) == remnantWaiting
	})
}

// containsRemnant keeps a Namespace or CRD from deleting what its own guards keep.
func (g *guards) containsRemnant() (object.ID, bool) {
	if !isContainer(g.entry.ID) {
		return object.ID{}, false
	}
	defined, _ := definition(g.live)
	for _, e := range g.unit.store.SelectEventful(isLeaving) {
		inside := e.ID.GroupKind() == defined || g.entry.ID.GroupKind() == kindNamespace && e.ID.Namespace == g.entry.ID.Name
		if inside && g.survey.remnantOf(e.ID) != remnantTerminating {
			return e.ID, true
		}
	}
	return object.ID{}, false
}

// usedByPods keeps configuration while pods of an outgoing template may restart.
func (g *guards) usedByPods() (object.ID, bool) {
	if !isConfig(g.entry.ID) {
		return object.ID{}, false
	}
	users, _ := g.survey.users.get(struct{}{}, func() (map[object.ID]object.ID, error) {
		users := map[object.ID]object.ID{}
		for _, u := range g.unit.family() {
			u.addOutgoingUsers(users, g.survey)
		}
		return users, nil
	})
	workload, ok := users[g.entry.ID]
	return workload, ok
}

// addOutgoingUsers maps configuration to a workload whose outgoing pods use it.
func (u *Unit) addOutgoingUsers(users map[object.ID]object.ID, s *survey) {
	for _, e := range u.store.Select(func(e store.Entry) bool {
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
			used = slices.Concat(used, configUsed(podTemplate(parse(e.Applied.Manifest)), e.ID.Namespace))
		}
		for _, config := range used {
			users[config] = e.ID
		}
	}
}
