package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Begin notes that the unit is leaving its applied render. That is saved before
// the first write.
func (inv *Inventory) Begin(render *desired.Render, now time.Time) {
	inv.UpdateMeta(func(m *Meta) {
		if !render.Past {
			m.Admitted = nil
		}
		if m.HasBegun(render) {
			return
		}
		// A new chart version or variable changes the render without a commit.
		if m.Revision == render.Revision {
			m.SizeBefore = m.Size
		}
		m.Render, m.Whole, m.LeftOut, m.Inputs = render.Fingerprint(), false, 0, nil
		m.SameAs = ""
		if m.Render == m.HealthyRender {
			m.SameAs = m.HealthyRevision
		}
		// This is also the generation, so it must grow even if the clock was set back.
		m.Began = max(now.UnixMilli(), m.Began+1)
		if !render.Past {
			m.Hooks = nil
		}
		m.Rerun, m.DeleteRun = cmp.Or(render.Rerun, m.Rerun), nil
		if old, next := m.Release, render.Release; old != nil && next != nil && old.IsInstalled && !render.Past && !old.Is(next.Name, next.Namespace) {
			m.Replaced = cmp.Or(m.Replaced, old.Namespace+"/"+old.Name)
		}
		// A removed unit is still that release, and a render from the inventory does not say which revision it was.
		if len(render.Manifests) > 0 && !render.IsRecalled() || render.Release != nil {
			m.Release = render.Release
		}
	})
}

// Declare puts a render's declarations in force, once the objects that they may need have been written.
func (inv *Inventory) Declare(render *desired.Render) {
	inv.UpdateMeta(func(m *Meta) {
		isDeclared := func(id object.ID) bool {
			return slices.ContainsFunc(render.Declarations, func(d desired.Declaration) bool { return d.ID == id })
		}
		m.Missed = slices.DeleteFunc(slices.Clone(m.Missed), func(missed Missed) bool { return isDeclared(missed.ID) })
		if absent := m.Outside.LostIn(render.Outside); absent != "" {
			for _, d := range m.Declarations {
				if !isDeclared(d.ID) {
					m.Missed = append(m.Missed, Missed{ID: d.ID, Absent: absent})
				}
			}
		}
		m.Declarations = render.Declarations
	})
}

// NoteHealthy makes the latest render the last healthy one. The caller has seen
// that all objects are healthy, and keeps any sync from running.
func (inv *Inventory) NoteHealthy(unit *desired.Unit) {
	m, target := inv.Meta(), unit.Target
	// A removed unit that comes back must still have something to go back to.
	if !m.Whole || m.Outdated || isOfRemoval(m, unit) {
		return
	}
	// Someone is going back from this render, and must not find it there.
	if target.Render != nil && target.Render.Past && !m.HasBegun(target.Render) {
		return
	}
	awaitsChecks := unit.HasChecks && unit.Checked != m.Render
	if awaitsChecks && m.HealthyRender != m.Render {
		return
	}
	revision := m.Revision
	if m.LeftOut > 0 {
		revision = m.HealthyRevision
	}
	if m.HealthyRender == m.Render && m.HealthyRevision == revision {
		return
	}
	inv.markHealthy()
	inv.UpdateMeta(func(m *Meta) {
		m.HealthyRender, m.HealthyRevision = m.Render, revision
		m.HealthyDeleteHooks, m.HealthyDeclarations = m.DeleteHooks, m.Declarations
	})
}

// isOfRemoval reports whether the latest render may be the empty one that a removed unit is given.
// A unit that comes back keeps that render until its next one begins, which a gate can delay.
func isOfRemoval(m Meta, unit *desired.Unit) bool {
	isEmpty := m.Size == 0 && len(m.Declarations) == 0
	isTarget := unit.Target.Render != nil && m.HasBegun(unit.Target.Render)
	isInGit := unit.Newest.Knowledge == desired.AsApplied
	return unit.Removed || isEmpty && !isTarget && !isInGit
}

// EndRelease notes that the unit's chart is uninstalled, so that it is installed anew if the unit comes back.
func (inv *Inventory) EndRelease() {
	sources := inv.ChartSources()
	// An uninstall leaves these. Anything else that stays may be the database that an install hook would set up again.
	isRemnant := func(e Entry) bool { return e.Newest().Hook || kinds.IsContainer(e.ID) || e.HoldsCredential() }
	if len(sources) == 0 || len(inv.Select(isRemnant)) < inv.Len() {
		return
	}
	inv.UpdateMeta(func(m *Meta) {
		ended := *cmp.Or(m.Release, &release.Release{Source: sources[0]})
		ended.Revision = 0
		m.Release, m.ChartHooks, m.Recorded = &ended, nil, nil
	})
}
