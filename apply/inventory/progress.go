package inventory

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// BeganAt returns when the latest render began to be applied, or zero.
func (m Meta) BeganAt() time.Time {
	if m.Began == 0 {
		return time.Time{}
	}
	return time.UnixMilli(m.Began)
}

// HasBegun reports whether a render has the same objects as the latest one.
func (m Meta) HasBegun(render *desired.Render) bool { return m.Render == render.Fingerprint() }

// IsGitsWord reports whether the latest render was applied whole as git's newest.
func (m Meta) IsGitsWord() bool { return m.Inputs != nil && !m.Past }

// IsProven reports whether the latest render is whole, and has been healthy.
func (m Meta) IsProven() bool { return m.Whole && m.Render == m.HealthyRender }

// CanReturn reports whether there is a last healthy render, and the latest is another.
func (m Meta) CanReturn() bool { return m.HealthyRender != "" && m.Render != m.HealthyRender }

// HasFailedHook reports whether a hook of the latest render has failed.
func (m Meta) HasFailedHook() bool {
	return m.Hooks.hasFailedFor(m.Render) || !m.Whole && m.ChartHooks.hasFailedFor(m.Release.Key())
}

func (h *Hooks) hasFailedFor(render string) bool {
	return h != nil && h.Render == render && len(h.Failed) > 0
}

// HasBegunInstall reports whether all that exists of the release is from an install by this unit: one
// that has not finished, or one that it has uninstalled.
func (m Meta) HasBegunInstall(r *release.Release) bool {
	if m.Release == nil {
		return m.Revision == "" && m.Hooks != nil && m.Hooks.Occasion == policy.Install
	}
	isTakeover := m.ChartHooks != nil && m.ChartHooks.Occasion != policy.Install
	return m.Release.Is(r.Name, r.Namespace) && !isTakeover
}

// LeavesToHooks reports whether a hook is at work that may be meant to delete the object or scale it down.
func (m Meta) LeavesToHooks(e Entry) bool {
	return m.DeleteRun != nil || m.Clearing && m.Release.Declares(e.Newest().Source)
}

// Generation grows with each render that the store has saved the beginning of.
// A store whose generation is below one that was seen is an older copy.
func (b *Inventory) Generation() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.savedBegan
}

// Begin notes that the unit is leaving its applied render. That is saved before
// the first write.
func (b *Inventory) Begin(render *desired.Render, now time.Time) {
	b.UpdateMeta(func(m *Meta) {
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
		// A removed unit is still that release, and a render from the book does not say which revision it was.
		if len(render.Manifests) > 0 && !render.IsRecalled() || render.Release != nil {
			m.Release = render.Release
		}
	})
}

// Declare puts a render's declarations in force, once the objects that they may need have been written.
func (b *Inventory) Declare(render *desired.Render) {
	b.UpdateMeta(func(m *Meta) { m.Declarations = render.Declarations })
}

// Reject notes why the render with these inputs is rolled back. Nil inputs end that.
func (b *Inventory) Reject(inputs json.RawMessage, reason string) {
	b.UpdateMeta(func(m *Meta) {
		m.Rejected = nil
		if inputs != nil {
			m.Rejected = &Rejected{Inputs: inputs, Reason: reason}
		}
	})
}

// MarkOutdated notes that the cluster is ahead of the Inventory.
func (b *Inventory) MarkOutdated() {
	b.UpdateMeta(func(m *Meta) { m.Outdated, m.Inputs = true, nil })
}

// LastHealthy returns the last healthy render, or nil if there has been none.
func (b *Inventory) LastHealthy() *desired.Render {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.meta.HealthyRender == "" {
		return nil
	}
	render := &desired.Render{Revision: b.meta.HealthyRevision, Past: true, Digest: b.meta.HealthyRender, Declarations: b.meta.HealthyDeclarations}
	for _, e := range matching(b.entries.allEntries(), func(e Entry) bool { return e.Healthy != nil }) {
		render.Manifests = append(render.Manifests, object.Manifest{
			ID: e.ID, Position: object.Position{File: e.Healthy.Source}, JSON: e.Healthy.Manifest, Sensitive: e.Healthy.Sensitive,
		})
	}
	return render
}

// NoteHealthy makes the latest render the last healthy one. The caller has seen
// that all objects are healthy, and keeps any sync from running.
func (b *Inventory) NoteHealthy(unit *desired.Unit) {
	m, target := b.Meta(), unit.Target
	// A removed unit that comes back must still have something to go back to.
	if !m.Whole || m.Outdated || unit.Removed {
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
	b.markHealthy()
	b.UpdateMeta(func(m *Meta) {
		m.HealthyRender, m.HealthyRevision = m.Render, revision
		m.HealthyDeleteHooks, m.HealthyDeclarations = m.DeleteHooks, m.Declarations
	})
}

// Declares reports where one of the unit's intents declares an object, if it is known to.
func (b *Inventory) Declares(intent desired.Intent, id object.ID) (object.Position, bool) {
	switch intent.Knowledge {
	case desired.Rendered:
		return intent.Render.Declares(id)
	case desired.AsApplied:
		if e, ok := b.Get(id); ok && e.Removal == nil {
			return object.Position{File: e.Newest().Source}, true
		}
	}
	return object.Position{}, false
}

// HasUnconfirmed reports whether repair has adopted an object that git has not been seen to declare since.
func (b *Inventory) HasUnconfirmed() bool {
	return len(b.SelectEventful(func(e Entry) bool { return e.Provisional && e.Removal == nil })) > 0
}

// ChartSources returns the folders or URLs of the charts that the unit's objects come from.
// It also finds those that were applied before releases were kept.
func (b *Inventory) ChartSources() (sources []string) {
	if r := b.Meta().Release; r != nil {
		sources = append(sources, r.Source)
	}
	b.Each(func(e *Entry) {
		if source, isTemplate := release.SourceOf(e.Newest().Source); isTemplate && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	})
	return sources
}

// EndRelease notes that the unit's chart is uninstalled, so that it is installed anew if the unit comes back.
func (b *Inventory) EndRelease() {
	sources := b.ChartSources()
	// An uninstall leaves these. Anything else that stays may be the database that an install hook would set up again.
	isRemnant := func(e Entry) bool { return e.Newest().Hook || kinds.IsContainer(e.ID) || e.HoldsCredential() }
	if len(sources) == 0 || len(b.Select(isRemnant)) < b.Len() {
		return
	}
	b.UpdateMeta(func(m *Meta) {
		ended := *cmp.Or(m.Release, &release.Release{Source: sources[0]})
		ended.Revision = 0
		m.Release, m.ChartHooks = &ended, nil
	})
}
