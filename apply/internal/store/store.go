package store

import (
	"crypto/rand"
	"maps"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/object"
)

// Store is one unit's store. Changes are made in memory and reach the cluster
// with Save. It is safe for concurrent use.
type Store struct {
	// Damage says why the saved store could not be read, so that this one began empty.
	Damage string
	// Refused is set if the saved store has a later format. Save then fails with it.
	Refused error

	mu      sync.Mutex
	meta    Meta
	entries table
	// recent holds the objects whose entry may differ from the shards.
	recent map[object.ID]struct{}
	// changes counts all changes; due is the last one that must be saved soon.
	changes, due int

	saving sync.Mutex
	saved  saved
}

// New returns an empty store for a unit that has none.
func New(secrets corev1client.SecretInterface, agent, unit string) *Store {
	return &Store{
		entries: newTable(),
		recent:  map[object.ID]struct{}{},
		saved:   saved{secrets: secrets, agent: agent, unit: unit, writer: rand.Text(), parts: map[string]bool{}},
	}
}

// Meta returns the unit's own state.
func (s *Store) Meta() Meta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta
}

// UpdateMeta changes the unit's own state.
func (s *Store) UpdateMeta(change func(*Meta)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.meta
	if change(&s.meta); !reflect.DeepEqual(before, s.meta) {
		s.changes++
		s.due = s.changes
	}
}

// Get returns an object's entry.
func (s *Store) Get(id object.ID) (Entry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries.all[id]
	return e, e.Newest() != nil
}

// Len returns the number of entries.
func (s *Store) Len() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, count := range s.entries.kinds {
		n += count
	}
	return n
}

// Kinds counts the entries by the kind of their newest version.
func (s *Store) Kinds() map[schema.GroupVersionKind]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.entries.kinds)
}

// Entries returns a copy of all entries.
func (s *Store) Entries() map[object.ID]Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := maps.Clone(s.entries.all)
	maps.DeleteFunc(entries, func(_ object.ID, e Entry) bool { return e.Newest() == nil })
	return entries
}

// Each visits all entries, in no order. visit must not keep its argument, or use the store.
func (s *Store) Each(visit func(*Entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var e Entry
	for _, e = range s.entries.all {
		if e.Newest() != nil {
			visit(&e)
		}
	}
}

// Select returns the entries that match, in the order of their IDs.
func (s *Store) Select(match func(Entry) bool) []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return matching(s.entries.allEntries(), func(e Entry) bool { return e.Newest() != nil && match(e) })
}

// SelectEventful is Select for a match that holds only for hooks, or for entries that
// are pending, leaving, paused or provisional. It does not walk the others.
func (s *Store) SelectEventful(match func(Entry) bool) []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return matching(s.entries.eventfulEntries(), func(e Entry) bool { return e.Newest() != nil && match(e) })
}

// MarkHealthy gives every entry the version that it has in a render that is healthy now.
func (s *Store) MarkHealthy() {
	healthy := func(e Entry) *Version {
		if e.Removal != nil || e.Applied != nil && e.Applied.Hook {
			return nil
		}
		return e.Applied
	}
	s.mu.Lock()
	behind := matching(s.entries.allEntries(), func(e Entry) bool { return e.Healthy != healthy(e) })
	s.mu.Unlock()
	for _, e := range behind {
		s.Update(e.ID, func(e *Entry) { e.Healthy = healthy(*e) })
	}
}

// Healthy returns the entries of the last healthy render, also of objects that are gone.
func (s *Store) Healthy() []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return matching(s.entries.allEntries(), func(e Entry) bool { return e.Healthy != nil })
}

// Update changes an object's entry, which starts out blank if there is none.
// An entry that is left without a version is removed.
func (s *Store) Update(id object.ID, change func(*Entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, existed := s.entries.all[id]
	before.ID = id
	after := before
	change(&after)
	switch {
	case after.isBlank() && !existed, reflect.DeepEqual(before, after):
		return
	case after.isBlank():
		s.entries.remove(id)
	default:
		after.ID = id
		s.entries.set(after)
	}
	s.recent[id] = struct{}{}
	s.changes++
	// These follow controllers' edits, and a stale one costs only a dry run.
	before.Fingerprint, before.Content, before.Replicas = after.Fingerprint, after.Content, after.Replicas
	if !reflect.DeepEqual(before, after) {
		s.due = s.changes
	}
}

// Delete removes an object's entry, but for what a rollback needs.
func (s *Store) Delete(id object.ID) {
	s.Update(id, func(e *Entry) { *e = Entry{ID: id, Healthy: e.Healthy} })
}

// Expedite makes the next Save include changes that could otherwise wait.
func (s *Store) Expedite() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = s.changes
}
