package apply

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/object"
)

// Status is how a unit's objects stand now.
type Status struct {
	// Kinds counts the objects of each kind.
	Kinds map[string]int
	// Namespaces are those of the objects, sorted. It is for the agent, and is no part of the stable API.
	Namespaces []string
	// Health is the worst object's, with that object named in the reason.
	Health object.Health
	// Awaits says who has to act next on that object. It is for the agent, and is no part of the stable API.
	Awaits health.Awaited
	// HasPaused is set if an object is left to a person. It is for the agent, and is no part of the stable API.
	HasPaused bool
	// Held lists the deletions that wait for consent, and Token stands for
	// exactly those.
	Held  []Reason
	Token string
	// Notes are sentences about objects that are paused, kept, stuck or lost.
	Notes []string
	// RepairFailure is one of those notes, about a repair that fails.
	RepairFailure string
	// Drift lists the differences that were reported and still stand.
	Drift []object.Drift
}

// Status makes no request. If it finds the applied render healthy, that becomes
// the last healthy one.
func (u *Unit) Status() Status {
	if !u.syncing.TryLock() {
		return u.summarize()
	}
	defer u.syncing.Unlock()
	return u.status()
}

// status is Status for a caller that holds u.syncing.
func (u *Unit) status() Status {
	status := u.summarize()
	if status.Health.State == object.Healthy {
		u.store.NoteHealthy(u.desire())
	}
	return status
}

func (u *Unit) summarize() Status {
	status := Status{Kinds: map[string]int{}}
	var held, notable []inventory.Entry
	worst, worstEntry := healthy, inventory.Entry{}
	var ailing []object.ID
	proof, namespaces := u.proof(), sets.New[string]()
	u.store.Each(func(e *inventory.Entry) {
		namespaces.Insert(e.ID.Namespace)
		sight := u.sightOf(e.ID)
		if h := sight.healthOf(*e, proof); h.State != object.Healthy {
			if len(sight.waiters) > 0 {
				ailing = append(ailing, e.ID)
			}
			if !e.Newest().Hook && cmp.Or(compareHealth(h, worst), worstEntry.ID.Compare(e.ID)) > 0 {
				worst, worstEntry = h, *e
			}
		}
		if e.IsHeld() || e.Pause != "" || sight.note != "" || sight.drift != nil {
			notable = append(notable, *e)
		}
	})
	status.Namespaces = sets.List(namespaces.Delete(""))
	status.Health, status.Awaits = worst.Health, worst.Awaits
	if worst.State != object.Healthy {
		status.Health.Reason = worstEntry.ID.String() + ": " + u.quote(worstEntry, worst.Reason)
		ailing = append(ailing, worstEntry.ID)
	}
	u.ailing.Store(&ailing)
	for kind, n := range u.store.Kinds() {
		status.Kinds[kind.GroupKind().String()] += n
	}
	slices.SortFunc(notable, func(a, b inventory.Entry) int { return a.ID.Compare(b.ID) })
	for _, e := range notable {
		if status.note(e, u.sightOf(e.ID)); e.IsHeld() {
			held = append(held, e)
		}
	}
	status.Token = prune.Token(held)
	slices.SortStableFunc(status.Drift, func(a, b object.Drift) int { return a.Time.Compare(b.Time) })
	return status
}

func (s *Status) note(e inventory.Entry, sight sight) {
	if e.IsHeld() {
		s.Held = append(s.Held, Reason{ID: e.ID, Why: e.Removal.Hold})
	}
	if e.Pause != "" {
		s.HasPaused = true
		s.Notes = append(s.Notes, fmt.Sprintf("%s is paused %s", e.ID, e.Pause))
	}
	if sight.note != "" {
		s.Notes = append(s.Notes, sight.note)
	}
	if sight.failed {
		s.RepairFailure = sight.note
	}
	if sight.drift != nil {
		s.Drift = append(s.Drift, *sight.drift)
	}
}

// IsSettled reports whether a Sync without a render would have nothing to do, even with Restore.
func (u *Unit) IsSettled() bool {
	m := u.store.Meta()
	settled := m.Whole && !m.Outdated && m.Rejected == nil && u.store.Refused == nil
	u.store.Each(func(e *inventory.Entry) {
		if settled = settled && e.Pending == nil && e.Removal == nil && e.Pause == "" && !e.Provisional; settled && !e.Applied.Hook {
			sight := u.sightOf(e.ID)
			settled = !sight.gone && sight.uid == e.UID
		}
	})
	return settled
}
