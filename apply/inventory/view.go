package inventory

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// View is one unit's Inventory, as far as it can be read. Whatever decides gets only a View,
// so that nothing but the sync and the repair can change what is known to be applied.
type View struct {
	name string

	mu      sync.Mutex
	meta    Meta
	entries table
	// savedBegan is Meta.Began as the store has it.
	savedBegan int64
}

// Name returns the unit's name.
func (inv *View) Name() string { return inv.name }

// Meta returns the unit's own state.
func (inv *View) Meta() Meta {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.meta
}

// Get returns an object's entry.
func (inv *View) Get(id object.ID) (Entry, bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	e := inv.entries.all[id]
	return e, e.Newest() != nil
}

// Len returns the number of entries.
func (inv *View) Len() (n int) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, count := range inv.entries.kinds {
		n += count
	}
	return n
}

// Kinds counts the entries by the kind of their newest version.
func (inv *View) Kinds() map[schema.GroupVersionKind]int {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return maps.Clone(inv.entries.kinds)
}

// Entries returns a copy of all entries.
func (inv *View) Entries() map[object.ID]Entry {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	entries := maps.Clone(inv.entries.all)
	maps.DeleteFunc(entries, func(_ object.ID, e Entry) bool { return e.Newest() == nil })
	return entries
}

// Each visits all entries, in no order. visit must not keep its argument, or use the Inventory.
func (inv *View) Each(visit func(*Entry)) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	var e Entry
	for _, e = range inv.entries.all {
		if e.Newest() != nil {
			visit(&e)
		}
	}
}

// Select returns the entries that match, in the order of their IDs.
func (inv *View) Select(match func(Entry) bool) []Entry {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return matching(inv.entries.allEntries(), func(e Entry) bool { return e.Newest() != nil && match(e) })
}

// SelectEventful is Select for a match that holds only for hooks, or for entries that
// are pending, leaving, paused or provisional. It does not walk the others.
func (inv *View) SelectEventful(match func(Entry) bool) []Entry {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return matching(inv.entries.eventfulEntries(), func(e Entry) bool { return e.Newest() != nil && match(e) })
}

// Generation grows with each render that the store has saved the beginning of.
// A store whose generation is below one that was seen is an older copy.
func (inv *View) Generation() int64 {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.savedBegan
}

// LastHealthy returns the last healthy render, or nil if there has been none.
func (inv *View) LastHealthy() *desired.Render {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.meta.HealthyRender == "" {
		return nil
	}
	render := &desired.Render{Revision: inv.meta.HealthyRevision, Past: true, Digest: inv.meta.HealthyRender, Declarations: inv.meta.HealthyDeclarations}
	for _, e := range matching(inv.entries.allEntries(), func(e Entry) bool { return e.Healthy != nil }) {
		render.Manifests = append(render.Manifests, object.Manifest{
			ID: e.ID, Position: object.Position{File: e.Healthy.Source}, JSON: e.Healthy.Manifest, Sensitive: e.Healthy.Sensitive,
		})
	}
	return render
}

// Declares reports where one of the unit's intents declares an object, if it is known to.
func (inv *View) Declares(intent desired.Intent, id object.ID) (object.Position, bool) {
	switch intent.Knowledge {
	case desired.Rendered:
		return intent.Render.Declares(id)
	case desired.AsApplied:
		if e, ok := inv.Get(id); ok && e.Removal == nil {
			return object.Position{File: e.Newest().Source}, true
		}
	}
	return object.Position{}, false
}

// HasUnconfirmed reports whether repair has adopted an object that git has not been seen to declare since.
func (inv *View) HasUnconfirmed() bool {
	return len(inv.SelectEventful(func(e Entry) bool { return e.Provisional && e.Removal == nil })) > 0
}

// ChartSources returns the folders or URLs of the charts that the unit's objects come from.
// It also finds those that were applied before releases were kept.
func (inv *View) ChartSources() (sources []string) {
	if r := inv.Meta().Release; r != nil {
		sources = append(sources, r.Source)
	}
	inv.Each(func(e *Entry) {
		if source, isTemplate := release.SourceOf(e.Newest().Source); isTemplate && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	})
	return sources
}
