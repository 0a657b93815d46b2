// Package observed holds the observed state: what the watches and the replies have shown of
// each live object, reduced so that no body is kept. It is lost with the process.
package observed

import (
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// Object is what this process knows of a live object, beyond its entry in the inventory.
type Object struct {
	State
	Conclusion
	Diagnosis Diagnosis
	// Doubted forces the next repair to compare, whatever the fingerprint says.
	Doubted bool
	// Waiters are the units to sync when the object's health changes.
	Waiters []string
}

// Conclusion is what the last write or repair of an object has found.
type Conclusion struct {
	// Tolerated is the content hash of a state that differs from the manifest and was left as it is.
	Tolerated string
	// Drift is that difference, if it was reported.
	Drift *object.Drift
	// Note is a sentence for the unit's status, and Failed is set if that is about a repair that failed.
	Note   string
	Failed bool
	// Unchecked is set when the object was paused, and so not compared.
	Unchecked bool
	// Deferred is set when a sync must try again once the object changes.
	Deferred bool
}

// IsSuspect reports whether the object is to be compared with its entry.
func (s Object) IsSuspect(e inventory.Entry) bool {
	return !e.Newest().Hook && (s.Doubted || s.MayDiffer(e))
}

// MayDiffer reports whether the object has changed since it was last compared.
func (s Object) MayDiffer(e inventory.Entry) bool {
	switch {
	case s.Version == "":
		return false
	case s.Tolerated != "":
		return s.Print.Content != s.Tolerated
	default:
		changed := s.Gone || s.Print.Fingerprint != e.Fingerprint
		changedUnseen := e.Content != "" && s.Print.Content != e.Content
		return changed || changedUnseen || s.HasForeignDigest(e)
	}
}

// HasForeignDigest reports whether the object is marked with a manifest that its
// entry does not know. The fingerprint is blind to the agent's own writes.
func (s State) HasForeignDigest(e inventory.Entry) bool { return s.Digest != "" && !e.Knows(s.Digest) }

// Set has the Objects of one unit. The zero value is empty, and safe for concurrent use.
type Set struct {
	mu      sync.Mutex
	objects map[object.ID]*Object
}

// Get returns the zero value for an object of which nothing is known.
func (s *Set) Get(id object.ID) Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.objects[id]; known != nil {
		return *known
	}
	return Object{}
}

// Update changes what is known of an object. change must not use the Set.
func (s *Set) Update(id object.ID, change func(*Object)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects == nil {
		s.objects = map[object.ID]*Object{}
	}
	if s.objects[id] == nil {
		s.objects[id] = &Object{}
	}
	change(s.objects[id])
}

// Delete forgets an object.
func (s *Set) Delete(id object.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, id)
}

// See takes in an observation's State, and returns the State before. Replies and watch events
// overtake each other, so one that is older than what is known is stale, and changes nothing.
func (s *Set) See(observation object.Observation, now State) (before State, isStale bool) {
	s.Update(observation.ID, func(known *Object) {
		before = known.State
		isStale = kube.IsOlder(now.Version, before.Version) && !observation.Rewound
		if isStale {
			return
		}
		// A list that lacks the object does not say how it went.
		if observation.Object == nil && before.Gone {
			now.Fate, now.Ending = before.Fate, before.Ending
		}
		known.Diagnosis = known.Diagnosis.after(before, now, time.Now())
		known.State = now
	})
	return before, isStale
}
