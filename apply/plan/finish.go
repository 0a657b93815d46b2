package plan

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Ending says how far the steps of a plan got. Only a sync that sees its last
// step through may say Complete.
type Ending int

// The values of Ending.
const (
	// LeftOff means that a step is still to run. Nothing is pruned.
	LeftOff Ending = iota
	// Failing means that an object or a hook has failed. Removals are held.
	Failing
	// Complete means that every step has run.
	Complete
)

// End returns the ending of a sync whose steps all ran or not, and met problems or not.
func (p Plan) End(ranAll bool, problems int) Ending {
	switch {
	case problems > 0:
		return Failing
	case ranAll && p.WaitFor(Awaited, TooEarly).For == Nothing:
		return Complete
	default:
		return LeftOff
	}
}

// Finish records an ending other than LeftOff, and reports whether the render is
// applied. Its inputs go into the book only together with the removals that it
// calls for, because a render with known inputs is not looked at again.
// keeps reports whether an entry that the plan has as leaving is a hook's that stays.
func (p Plan) Finish(book *inventory.Inventory, order Order, ending Ending, keeps func(inventory.Entry) bool) (applied bool) {
	if order.IsGitsWord() {
		p.confirm(book)
	}
	render := order.Render
	if render == nil {
		return ending == Complete
	}
	if order.Current {
		p.markLeaving(book, render, keeps)
	}
	leftOut := p.countLeftOut()
	applied = ending == Complete && p.WaitFor(TenantHolds).For == Nothing
	book.UpdateMeta(func(m *inventory.Meta) {
		m.Whole, m.LeftOut, m.Inputs = ending == Complete, leftOut, nil
		if !m.Whole {
			return
		}
		if applied && m.Revision != render.Revision {
			m.Revision, m.SizeBefore = render.Revision, m.Size
		}
		p.noteRelease(m, render)
		m.Size, m.Outdated, m.Recalled = len(p.Declared), false, render.IsRecalled()
		if leftOut == 0 && (order.Current || len(p.Leaving) == 0) {
			m.Inputs, m.Past = render.Inputs, render.Past
		}
	})
	return applied
}

// noteRelease is for a render that is whole.
func (p Plan) noteRelease(m *inventory.Meta, render *desired.Render) {
	if !render.IsRecalled() {
		m.Shared = nil
	}
	for _, c := range p.Shared {
		m.Shared = append(m.Shared, c.ID)
	}
	if render.Release != nil {
		installed := *render.Release
		installed.IsInstalled = true
		m.Release = &installed
	}
}

// DeleteHooks returns the render's hooks that run when its unit is removed.
func (p Plan) DeleteHooks() (hooks []inventory.DeleteHook) {
	for _, c := range p.HookManifests {
		if wishes := c.Version.Wishes(); len(wishes.Phases(policy.Removal)) > 0 {
			hooks = append(hooks, inventory.DeleteHook{ID: c.ID, Version: c.Version})
		}
	}
	return hooks
}

// isShared reports whether an entry is of a chart's crds folder. Of an earlier chart, only its files can tell.
func isShared(book *inventory.Inventory, e inventory.Entry) bool {
	file := e.Newest().Source
	if book.Meta().Release.Shares(file) {
		return true
	}
	if e.ID.GroupKind() != kinds.CRD || !strings.Contains(file, "/crds/") {
		return false
	}
	isFetched := strings.Contains(file, "://") && !strings.Contains(file, "/templates/")
	return isFetched || slices.ContainsFunc(book.ChartSources(), func(source string) bool { return release.IsInCRDs(source, file) })
}

func (p Plan) isLeaving(id object.ID) bool {
	_, found := slices.BinarySearchFunc(p.Leaving, id, object.ID.Compare)
	return found
}

// confirm makes proof of what repair adopted, now that git is known to declare it.
func (p Plan) confirm(book *inventory.Inventory) {
	for _, e := range book.SelectEventful(func(e inventory.Entry) bool { return e.Provisional }) {
		if !p.isLeaving(e.ID) {
			book.Update(e.ID, func(e *inventory.Entry) { e.Provisional = false })
		}
	}
}

// markLeaving notes the removals that the render calls for, and no others: a
// declared object keeps none, even if it could not be written.
func (p Plan) markLeaving(book *inventory.Inventory, render *desired.Render, keeps func(inventory.Entry) bool) {
	for _, e := range book.Select(func(e inventory.Entry) bool { return e.IsLeaving() || p.isLeaving(e.ID) }) {
		leaves := p.isLeaving(e.ID) && !keeps(e)
		switch {
		case leaves && !e.IsLeaving():
			shared := isShared(book, e)
			book.UpdateRemoval(e.ID, func(r *inventory.Removal) { r.Since, r.IsShared, r.Undoes = render.Revision, shared, render.Past })
		case !leaves && e.IsLeaving():
			book.Update(e.ID, (*inventory.Entry).Stay)
		}
	}
}

// MayPrune reports whether a sync that has finished goes on to its removals.
// Without a render, only the book can say that every step of the last one ran.
func (o Order) MayPrune(book *inventory.Inventory) bool {
	meta := book.Meta()
	isWhole := meta.Whole && !meta.Outdated
	return o.Current && (o.Render != nil || isWhole)
}
