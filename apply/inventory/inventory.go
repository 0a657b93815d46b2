package inventory

import (
	"reflect"

	"github.com/holdfast-gitops/holdfast/object"
)

// Inventory is all that one unit has applied. It lives in memory, and the unit's store
// saves it. It is safe for concurrent use.
type Inventory struct {
	View

	// touched holds the objects whose entry has changed since the last Snapshot.
	touched map[object.ID]Touch
	// stirred is what TakeStirred returns next. It is nil until that is first called.
	stirred map[object.ID]bool
	// changes counts all changes; due is the last one that must be saved soon.
	changes, due int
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
	return &Inventory{View: View{name: unit, entries: newTable()}, touched: map[object.ID]Touch{}}
}

// Load replaces all content with what a store holds.
func (inv *Inventory) Load(meta Meta, entries map[object.ID]Entry) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.meta, inv.savedBegan, inv.entries = meta, meta.Began, newTable()
	for _, e := range entries {
		inv.entries.set(e)
	}
	clear(inv.touched)
	inv.stirred = nil
}

// Reset is for a unit whose store has been destroyed. It keeps what the lifecycle
// would only write again, since that change would have the store saved anew.
func (inv *Inventory) Reset() {
	meta := inv.Meta()
	inv.Load(Meta{Settings: meta.Settings, Requests: meta.Requests}, nil)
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
func (inv *Inventory) Snapshot(read func(Snapshot)) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	read(Snapshot{Changes: inv.changes, Meta: inv.meta, Entries: inv.entries.all, Touched: inv.touched})
	inv.touched = map[object.ID]Touch{}
}

// Due returns how many changes a save must include by now.
func (inv *Inventory) Due() int {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.due
}

// NoteSaved takes in the state that the store has written.
func (inv *Inventory) NoteSaved(meta Meta) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.savedBegan = meta.Began
}

// UpdateMeta changes the unit's own state.
func (inv *Inventory) UpdateMeta(change func(*Meta)) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	before := inv.meta
	if change(&inv.meta); !reflect.DeepEqual(before, inv.meta) {
		inv.changes++
		inv.due = inv.changes
	}
}

// markHealthy gives every entry the version that it has in a render that is healthy now.
func (inv *Inventory) markHealthy() {
	healthy := func(e Entry) *Version {
		if e.Removal != nil || e.Applied != nil && e.Applied.Hook {
			return nil
		}
		return e.Applied
	}
	inv.mu.Lock()
	behind := matching(inv.entries.allEntries(), func(e Entry) bool { return e.Healthy != healthy(e) || e.Reprieved && !e.IsLeaving() })
	inv.mu.Unlock()
	for _, e := range behind {
		inv.Update(e.ID, func(e *Entry) { e.Healthy, e.Reprieved = healthy(*e), e.Reprieved && e.IsLeaving() })
	}
}

// Update changes an object's entry, which starts out blank if there is none.
// An entry that is left without a version is removed.
func (inv *Inventory) Update(id object.ID, change func(*Entry)) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	before, existed := inv.entries.all[id]
	before.ID = id
	after := before
	change(&after)
	switch {
	case after.IsBlank() && !existed, reflect.DeepEqual(before, after):
		return
	case after.IsBlank():
		inv.entries.remove(id)
	default:
		after.ID = id
		inv.entries.set(after)
	}
	inv.touched[id] = max(inv.touched[id], TouchOf(before, after))
	inv.stir(id)
	inv.changes++
	// These follow controllers' edits, and a stale one costs only a dry run.
	before.Fingerprint, before.Content, before.Replicas = after.Fingerprint, after.Content, after.Replicas
	if !reflect.DeepEqual(before, after) {
		inv.due = inv.changes
	}
}

// Delete removes an object's entry, but for what a rollback needs.
func (inv *Inventory) Delete(id object.ID) {
	inv.Update(id, func(e *Entry) { *e = Entry{ID: id, Healthy: e.Healthy} })
}

// Expedite makes the next Save include changes that could otherwise wait.
func (inv *Inventory) Expedite() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.due = inv.changes
}

// UpdateRemoval changes an object's removal, which starts out blank if there is none.
func (inv *Inventory) UpdateRemoval(id object.ID, change func(*Removal)) {
	inv.Update(id, func(e *Entry) {
		var removal Removal
		if e.Removal != nil {
			removal = *e.Removal
		}
		change(&removal)
		e.Removal = &removal
	})
}
