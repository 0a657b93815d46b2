package plan

import (
	"slices"
	"strings"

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
	case ranAll && p.WaitFor(Awaited, Withheld, TooEarly).For == Nothing:
		return Complete
	default:
		return LeftOff
	}
}

// DeleteHooks returns the render's hooks that run when its unit is removed.
func (p Plan) DeleteHooks() (hooks []inventory.DeleteHook) {
	for _, c := range p.HookManifests {
		if options := c.Version.Options(); len(options.Phases(policy.Removal)) > 0 {
			hooks = append(hooks, inventory.DeleteHook{ID: c.ID, Version: c.Version})
		}
	}
	return hooks
}

// IsShared reports whether an entry is of a chart's crds folder. Of an earlier chart, only its files can tell.
func IsShared(inv *inventory.View, e inventory.Entry) bool {
	file := e.Newest().Source
	if inv.Meta().Release.Shares(file) {
		return true
	}
	if e.ID.GroupKind() != kinds.CRD || !strings.Contains(file, "/crds/") {
		return false
	}
	isFetched := strings.Contains(file, "://") && !strings.Contains(file, "/templates/")
	return isFetched || slices.ContainsFunc(inv.ChartSources(), func(source string) bool { return release.IsInCRDs(source, file) })
}

// IsLeaving reports whether an entry is none of the ordinary objects of the render.
func (p Plan) IsLeaving(id object.ID) bool {
	_, found := slices.BinarySearchFunc(p.Leaving, id, object.ID.Compare)
	return found
}

// MayPrune reports whether a sync that has finished goes on to its removals.
// Without a render, only the inventory can say that every step of the last one ran.
func (o Order) MayPrune(meta inventory.Meta) bool {
	isWhole := meta.Whole && !meta.Outdated
	return o.Current && (o.Render != nil || isWhole)
}

// IsApplied reports whether an ending leaves every object of the render applied.
func (p Plan) IsApplied(ending Ending) bool {
	return ending == Complete && p.WaitFor(TenantHolds).For == Nothing
}

// Finished returns a unit's state after a sync of a render that has an ending other than LeftOff.
// The render's inputs must be saved together with its removals, because a render with known
// inputs is not looked at again.
func (p Plan) Finished(m inventory.Meta, order Order, ending Ending) inventory.Meta {
	render := order.Render
	m.Whole, m.LeftOut, m.Inputs = ending == Complete, p.countLeftOut(), nil
	if !m.Whole {
		return m
	}
	if p.IsApplied(ending) && m.Revision != render.Revision {
		m.Revision, m.SizeBefore = render.Revision, m.Size
	}
	m.Size, m.Outdated, m.Recalled = len(p.Declared), false, render.IsRecalled()
	if m.LeftOut == 0 && (order.Current || len(p.Leaving) == 0) {
		m.Inputs, m.Past = render.Inputs, render.Past
	}
	if order.Current && !render.IsRecalled() {
		m.Outside, m.Replaced = render.Outside, ""
	}
	if !render.IsRecalled() {
		m.Shared = nil
	}
	for _, c := range p.Shared {
		m.Shared = append(slices.Clip(m.Shared), c.ID)
	}
	if render.Release != nil {
		installed := *render.Release
		installed.IsInstalled = true
		m.Release = &installed
	}
	return m
}
