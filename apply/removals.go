package apply

import (
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

func isLeaving(e store.Entry) bool { return e.Removal != nil }

// markLeaving notes the removals that the render calls for, and no others: a
// declared object keeps none, even if it could not be written.
func (s *syncer) markLeaving(p plan) {
	render := s.request.Render
	undeclared := func(e store.Entry) bool {
		_, found := slices.BinarySearchFunc(p.leaving, e.ID, object.ID.Compare)
		return found
	}
	for _, e := range s.unit.store.Select(func(e store.Entry) bool { return e.Removal != nil || undeclared(e) }) {
		switch id, leaves := e.ID, undeclared(e) && !s.keepsHook(p, e); {
		case leaves && e.Removal == nil:
			s.unit.updateRemoval(id, func(r *store.Removal) { r.Since = render.Revision })
		case !leaves && e.Removal != nil:
			s.unit.store.Update(id, func(e *store.Entry) { e.Removal = nil })
		}
	}
}

func (u *Unit) updateRemoval(id object.ID, change func(*store.Removal)) {
	u.store.Update(id, func(e *store.Entry) {
		var removal store.Removal
		if e.Removal != nil {
			removal = *e.Removal
		}
		change(&removal)
		e.Removal = &removal
	})
}

// settleRemovals decides which removals are deletions and not moves, and whether
// they are too many. It needs every sibling's render.
func (p *pruner) settleRemovals() {
	u := p.unit
	var bulk *string
	for _, e := range u.store.SelectEventful(isLeaving) {
		switch {
		case p.family.receiver(u, e.ID) != nil && !e.Newest().Hook:
			u.updateRemoval(e.ID, func(r *store.Removal) { r.Final, r.Approved = false, false })
		case e.Removal.Final:
		case p.isSpentHook(e):
			u.updateRemoval(e.ID, func(r *store.Removal) { r.Final = true })
		case !p.awaitsRenders():
			if bulk == nil {
				bulk = new(p.bulk(e.Removal.Since))
			}
			u.updateRemoval(e.ID, func(r *store.Removal) {
				if r.Final = p.doubt == ""; r.Bulk == "" {
					r.Bulk = *bulk
				}
			})
		}
	}
}

// awaitsRenders reports whether it is too early to tell moves, or to count deletions.
func (p *pruner) awaitsRenders() bool {
	return p.family.otherThatIs(p.unit, Rendering) != nil || p.peers.otherThatIs(p.unit, Rendering) != nil
}

// isSpentHook reports whether an entry is a hook's that its own unit has done
// with, and not one that may be moving with a renamed unit.
func (p *pruner) isSpentHook(e store.Entry) bool {
	return e.Newest().Hook && !p.unit.isRemoved()
}

// successor returns a unit that declares an object of a removed unit, and cannot
// be handed it. A tenant does not count against one of the platform's units.
func (p *pruner) successor(id object.ID) *Unit {
	u := p.unit
	if !u.isRemoved() {
		return nil
	}
	return family(u.applier.Units()).other(u, func(other *Unit) bool {
		_, declares := other.declares(id)
		return declares && (u.Settings().Source != "" || other.Settings().Source == "")
	})
}

// bulk says why the new deletions are too many to be trusted, if they are. Those
// that are already held as too many count towards the limit.
func (p *pruner) bulk(commit string) string {
	u := p.unit
	over := func(deletions, size int) string {
		if size = max(size, deletions); !p.settings.PruneLimit.exceeded(deletions, size) {
			return ""
		}
		return fmt.Sprintf("%d of %d objects would go, which is over pruneLimit", deletions, size)
	}
	if !u.isRemoved() {
		if len(u.store.Select(func(e store.Entry) bool { return e.Removal == nil && !e.Newest().Hook })) == 0 {
			return "the unit renders nothing"
		}
		if why := over(p.deletions(u), u.sizeBefore(commit)); why != "" {
			return why
		}
	}
	// A repository answers for its own deletions, so a tenant can neither hold the
	// platform's nor excuse them by its size.
	var deletions, size int
	for _, other := range p.peers {
		deletions, size = deletions+p.deletions(other), size+other.sizeBefore(commit)
	}
	return over(deletions, size)
}

// peers returns the units whose objects the same repository's commits delete.
func (u *Unit) peers() family {
	repository := func(u *Unit) string {
		if u.isRemoved() {
			return ""
		}
		return u.Settings().Source
	}
	return slices.DeleteFunc(u.applier.Units(), func(other *Unit) bool { return repository(other) != repository(u) })
}

// sizeBefore leaves out what a commit adds, which does not excuse what it removes.
func (u *Unit) sizeBefore(commit string) int {
	m := u.store.Meta()
	if m.Revision == commit {
		m.Size = m.SizeBefore
	}
	if m.Size > 0 {
		return m.Size
	}
	// No earlier render was applied whole.
	return len(u.store.Select(func(e store.Entry) bool { return e.Applied != nil && e.Applied.Revision != commit }))
}

// deletions counts what a unit deletes without consent, also if it has not got that far.
func (p *pruner) deletions(u *Unit) (n int) {
	for id, e := range u.store.Entries() {
		if r := e.Removal; !u.drops(e) || r != nil && r.Final && (r.Bulk == "" || r.Approved) {
			continue
		}
		wishes, _ := policy.Of(parse(e.Newest().Manifest))
		if wishes.Prune != policy.PruneNever && wishes.Prune != policy.PruneAllow && !e.Preexisting && !e.Newest().Hook &&
			!u.Settings().KeepRemoved && p.family.receiver(u, id) == nil {
			n++
		}
	}
	return n
}
