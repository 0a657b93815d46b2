package apply

import (
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

func isLeaving(e store.Entry) bool { return e.Removal != nil }

// markLeaving notes the removals that the render calls for, and no others: a
// declared object keeps none, even if it could not be written.
func (s *syncer) markLeaving(p plan) {
	render := s.request.Render
	for id, e := range s.unit.store.Entries() {
		_, undeclared := slices.BinarySearchFunc(p.leaving, id, object.ID.Compare)
		switch leaves := undeclared && !s.keepsHook(p, e); {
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
	for _, e := range u.store.Select(isLeaving) {
		switch {
		case p.family.receiver(u, e.ID) != nil:
			u.updateRemoval(e.ID, func(r *store.Removal) { r.Final, r.Approved = false, false })
		case e.Removal.Final:
		case e.Newest().Hook:
			u.updateRemoval(e.ID, func(r *store.Removal) { r.Final = true })
		case p.family.otherThatIs(u, Rendering) == nil:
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
	if u.intent.Load().Knowledge != Removed {
		if len(u.store.Select(func(e store.Entry) bool { return e.Removal == nil && !e.Newest().Hook })) == 0 {
			return "the unit renders nothing"
		}
		if why := over(p.deletions(u), u.sizeBefore(commit)); why != "" {
			return why
		}
	}
	// Only siblings' deletions count, so that a tenant cannot hold the platform's.
	var deletions, size int
	for _, member := range p.family {
		deletions += p.deletions(member)
	}
	for _, other := range u.applier.Units() {
		size += other.sizeBefore(commit)
	}
	return over(deletions, size)
}

// sizeBefore leaves out what a commit adds, which does not excuse what it removes.
func (u *Unit) sizeBefore(commit string) int {
	if m := u.store.Meta(); m.Revision != commit {
		return m.Size
	}
	return u.store.Meta().SizeBefore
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
