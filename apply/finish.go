package apply

import (
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
)

// finish records how a sync has ended, and the removals that its render calls for.
func (s *syncer) finish(ending plan.Ending) {
	if s.order.IsGitsWord() {
		s.confirmAdoptions()
	}
	s.outcome.Applied = s.plan.IsApplied(ending)
	if s.order.Render == nil {
		return
	}
	if s.order.Current {
		s.markLeaving(ending)
	}
	s.unit.inventory.UpdateMeta(func(m *inventory.Meta) { *m = s.plan.Finished(*m, s.order, ending) })
	if ending == plan.Complete {
		s.unit.checked = ""
	}
}

// confirmAdoptions makes proof of what repair has adopted, now that git is known to declare it.
func (s *syncer) confirmAdoptions() {
	inv := s.unit.inventory
	for _, e := range inv.SelectEventful(func(e inventory.Entry) bool { return e.Provisional }) {
		if !s.plan.IsLeaving(e.ID) {
			inv.Update(e.ID, func(e *inventory.Entry) { e.Provisional = false })
		}
	}
}

// markLeaving notes the removals that the render calls for, and no others: a
// declared object keeps none, even if it could not be written.
func (s *syncer) markLeaving(ending plan.Ending) {
	inv, render := s.unit.inventory, s.order.Render
	meta := inv.Meta()
	absent := meta.Outside.LostIn(render.Outside)
	// The plan does not know of a hook that has begun and ended within this sync.
	mayLeave := func(e inventory.Entry) bool {
		return s.plan.IsLeaving(e.ID) || e.Newest().Hook && len(s.hooks.Named(e.ID)) > 0 && !render.DeclaresOrdinary(e.ID)
	}
	for _, e := range inv.Select(func(e inventory.Entry) bool { return e.IsLeaving() || mayLeave(e) }) {
		leaves := mayLeave(e) && !s.hooks.Keeps(e, ending)
		switch {
		case leaves && !e.IsLeaving():
			isShared := plan.IsShared(&inv.View, e)
			inv.UpdateRemoval(e.ID, func(r *inventory.Removal) {
				r.Since, r.IsShared, r.Undoes = render.Revision, isShared, render.Past
				r.Absent, r.Replaced = absent, meta.Replaced
			})
		case !leaves && e.IsLeaving():
			inv.Update(e.ID, (*inventory.Entry).Stay)
		}
	}
}
