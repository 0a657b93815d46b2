package inventory

import (
	"maps"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/object"
)

// Inventory is one unit's part of the ledger. It lives in memory, and the unit's store
// saves it. It is safe for concurrent use.
type Inventory struct {
	name string

	mu      sync.Mutex
	meta    Meta
	entries table
	// touched holds the objects whose entry has changed since the last Snapshot.
	touched map[object.ID]Touch
	// stirred is what TakeStirred returns next. It is nil until that is first called.
	stirred map[object.ID]bool
	// changes counts all changes; due is the last one that must be saved soon.
	changes, due int
	// savedBegan is Meta.Began as the store has it.
	savedBegan int64
}

// Touch says how an entry has changed.
type Touch int

// The values of Touch.
const (
	Changed Touch = iota
	// SecretDropped means that no saved copy of the entry may remain.
	SecretDropped
)

// New returns an empty Inventory.
func New(unit string) *Inventory {
	return &Inventory{name: unit, entries: newTable(), touched: map[object.ID]Touch{}}
}

// Name returns the unit's name.
func (b *Inventory) Name() string { return b.name }

// Load replaces all content with what a store holds.
func (b *Inventory) Load(meta Meta, entries map[object.ID]Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.meta, b.savedBegan, b.entries = meta, meta.Began, newTable()
	for _, e := range entries {
		b.entries.set(e)
	}
	clear(b.touched)
	b.stirred = nil
}

// Snapshot is an Inventory at one moment.
type Snapshot struct {
	// Changes counts the changes that it includes.
	Changes int
	Meta    Meta
	// Entries is the Inventory's own map, and must be neither kept nor changed.
	Entries map[object.ID]Entry
	Touched map[object.ID]Touch
}

// Snapshot shows the content to read, which must not use the Inventory.
func (b *Inventory) Snapshot(read func(Snapshot)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	read(Snapshot{Changes: b.changes, Meta: b.meta, Entries: b.entries.all, Touched: b.touched})
	b.touched = map[object.ID]Touch{}
}

// Due returns how many changes a save must include by now.
func (b *Inventory) Due() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.due
}

// NoteSaved takes in the state that the store has written.
func (b *Inventory) NoteSaved(meta Meta) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.savedBegan = meta.Began
}

// Meta returns the unit's own state.
func (b *Inventory) Meta() Meta {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.meta
}

// UpdateMeta changes the unit's own state.
func (b *Inventory) UpdateMeta(change func(*Meta)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.meta
	if change(&b.meta); !reflect.DeepEqual(before, b.meta) {
		b.changes++
		b.due = b.changes
	}
}

// Get returns an object's entry.
func (b *Inventory) Get(id object.ID) (Entry, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries.all[id]
	return e, e.Newest() != nil
}

// Len returns the number of entries.
func (b *Inventory) Len() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, count := range b.entries.kinds {
		n += count
	}
	return n
}

// Kinds counts the entries by the kind of their newest version.
func (b *Inventory) Kinds() map[schema.GroupVersionKind]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.entries.kinds)
}

// Entries returns a copy of all entries.
func (b *Inventory) Entries() map[object.ID]Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	entries := maps.Clone(b.entries.all)
	maps.DeleteFunc(entries, func(_ object.ID, e Entry) bool { return e.Newest() == nil })
	return entries
}

// Each visits all entries, in no order. visit must not keep its argument, or use the Inventory.
func (b *Inventory) Each(visit func(*Entry)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var e Entry
	for _, e = range b.entries.all {
		if e.Newest() != nil {
			visit(&e)
		}
	}
}

// Select returns the entries that match, in the order of their IDs.
func (b *Inventory) Select(match func(Entry) bool) []Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return matching(b.entries.allEntries(), func(e Entry) bool { return e.Newest() != nil && match(e) })
}

// SelectEventful is Select for a match that holds only for hooks, or for entries that
// are pending, leaving, paused or provisional. It does not walk the others.
func (b *Inventory) SelectEventful(match func(Entry) bool) []Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return matching(b.entries.eventfulEntries(), func(e Entry) bool { return e.Newest() != nil && match(e) })
}

// markHealthy gives every entry the version that it has in a render that is healthy now.
func (b *Inventory) markHealthy() {
	healthy := func(e Entry) *Version {
		if e.Removal != nil || e.Applied != nil && e.Applied.Hook {
			return nil
		}
		return e.Applied
	}
	b.mu.Lock()
	behind := matching(b.entries.allEntries(), func(e Entry) bool { return e.Healthy != healthy(e) || e.Reprieved && !e.IsLeaving() })
	b.mu.Unlock()
	for _, e := range behind {
		b.Update(e.ID, func(e *Entry) { e.Healthy, e.Reprieved = healthy(*e), e.Reprieved && e.IsLeaving() })
	}
}

// Update changes an object's entry, which starts out blank if there is none.
// An entry that is left without a version is removed.
func (b *Inventory) Update(id object.ID, change func(*Entry)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before, existed := b.entries.all[id]
	before.ID = id
	after := before
	change(&after)
	switch {
	case after.IsBlank() && !existed, reflect.DeepEqual(before, after):
		return
	case after.IsBlank():
		b.entries.remove(id)
	default:
		after.ID = id
		b.entries.set(after)
	}
	b.touched[id] = max(b.touched[id], TouchOf(before, after))
	b.stir(id)
	b.changes++
	// These follow controllers' edits, and a stale one costs only a dry run.
	before.Fingerprint, before.Content, before.Replicas = after.Fingerprint, after.Content, after.Replicas
	if !reflect.DeepEqual(before, after) {
		b.due = b.changes
	}
}

// Delete removes an object's entry, but for what a rollback needs.
func (b *Inventory) Delete(id object.ID) {
	b.Update(id, func(e *Entry) { *e = Entry{ID: id, Healthy: e.Healthy} })
}

// Expedite makes the next Save include changes that could otherwise wait.
func (b *Inventory) Expedite() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.due = b.changes
}

// UpdateRemoval changes an object's removal, which starts out blank if there is none.
func (b *Inventory) UpdateRemoval(id object.ID, change func(*Removal)) {
	b.Update(id, func(e *Entry) {
		var removal Removal
		if e.Removal != nil {
			removal = *e.Removal
		}
		change(&removal)
		e.Removal = &removal
	})
}
