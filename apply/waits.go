package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/object"
)

// Some deletions are agreed and must still wait their turn. These waits end by
// themselves, so consent has no part in them.

// remnant is a removed object that is still in the cluster.
type remnant struct {
	since                  string
	terminating, finalized bool
}

func (s *survey) noteRemaining(o *operation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remaining[o.entry.ID] = remnant{
		since:       o.entry.Removal.Since,
		terminating: o.live.GetDeletionTimestamp() != nil,
		finalized:   len(o.live.GetFinalizers()) > 0,
	}
}

// noteStaying is for an object that is moving to another unit.
func (s *survey) noteStaying(e store.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remaining[e.ID] = remnant{since: e.Removal.Since}
}

func (s *survey) noteGone(id object.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.remaining, id)
}

// firstRemaining returns the first removed object that is still there and matches.
func (s *survey) firstRemaining(match func(object.ID, remnant) bool) (object.ID, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	matching := maps.Clone(s.remaining)
	maps.DeleteFunc(matching, func(id object.ID, r remnant) bool { return !match(id, r) })
	if len(matching) == 0 {
		return object.ID{}, false
	}
	return slices.MinFunc(slices.Collect(maps.Keys(matching)), object.ID.Compare), true
}

// awaited completes "it is kept until …", or returns "".
func (g *guards) awaited() string {
	if other, ok := g.needsOperator(); ok {
		return fmt.Sprintf("%s is gone, whose finalizer may need it", other)
	}
	if other, ok := g.containsRemnant(); ok {
		return fmt.Sprintf("%s is deleted", other)
	}
	if workload, ok := g.usedByPods(); ok {
		return fmt.Sprintf("%s has finished rolling out, since its old pods use it", workload)
	}
	return ""
}

// needsOperator keeps what may be part of an operator while a custom resource
// that left with the same commit still has a finalizer to be cleared.
func (g *guards) needsOperator() (object.ID, bool) {
	id := g.entry.ID
	if kind := id.GroupKind(); !isWorkload(id) && id.Group != rbacGroup && kind != kindServiceAccount && kind != kindCRD {
		return object.ID{}, false
	}
	return g.survey.firstRemaining(func(other object.ID, r remnant) bool {
		return isCustom(other) && r.finalized && r.since == g.entry.Removal.Since
	})
}

// containsRemnant keeps a Namespace or CRD from deleting what its own guards keep.
func (g *guards) containsRemnant() (object.ID, bool) {
	var contains func(object.ID) bool
	switch g.entry.ID.GroupKind() {
	case kindNamespace:
		contains = func(other object.ID) bool { return other.Namespace == g.entry.ID.Name }
	case kindCRD:
		kind, _ := definition(g.live)
		contains = func(other object.ID) bool { return other.GroupKind() == kind }
	default:
		return object.ID{}, false
	}
	return g.survey.firstRemaining(func(other object.ID, r remnant) bool { return contains(other) && !r.terminating })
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
		_, terminating := s.firstRemaining(func(id object.ID, r remnant) bool { return id == e.ID && r.terminating })
		if sight.gone || terminating {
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
