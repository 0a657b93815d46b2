package apply

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/object"
)

// Status is how a unit's objects stand now.
type Status struct {
	// Kinds counts the objects of each kind.
	Kinds map[string]int
	// Namespaces are those of the objects, sorted.
	Namespaces []string
	// Health is the worst object's, with that object named in the reason.
	Health object.Health
	// Awaits says who has to act next on that object.
	Awaits health.Awaited
	// HasPaused is set if an object is left to a person.
	HasPaused bool
	// Held lists the deletions that wait for consent, and Token stands for
	// exactly those.
	Held  []plan.Remark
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
		u.inventory.NoteHealthy(u.Desired())
	}
	return status
}

func (u *Unit) summarize() Status {
	status := Status{Kinds: map[string]int{}}
	var held, notable []inventory.Entry
	worst, worstEntry := observed.Healthy, inventory.Entry{}
	var ailing []object.ID
	proof, namespaces := u.proof(), sets.New[string]()
	u.inventory.Each(func(e *inventory.Entry) {
		namespaces.Insert(e.ID.Namespace)
		seen := u.Observed(e.ID)
		if h := u.healthOf(seen, *e, proof); h.State != object.Healthy {
			if len(seen.Waiters) > 0 {
				ailing = append(ailing, e.ID)
			}
			if !e.Newest().Hook && cmp.Or(observed.CompareHealth(h, worst), worstEntry.ID.Compare(e.ID)) > 0 {
				worst, worstEntry = h, *e
			}
		}
		if e.IsHeld() || e.Pause != "" || seen.Note != "" || seen.Drift != nil {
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
	if worst.State == object.Healthy && u.isAwaiting() {
		status.Health = u.awaitedHealth()
	}
	for kind, n := range u.inventory.Kinds() {
		status.Kinds[kind.GroupKind().String()] += n
	}
	slices.SortFunc(notable, func(a, b inventory.Entry) int { return a.ID.Compare(b.ID) })
	for _, e := range notable {
		if status.note(e, u.Observed(e.ID)); e.IsHeld() {
			held = append(held, e)
		}
	}
	status.Token = prune.Token(held)
	slices.SortStableFunc(status.Drift, func(a, b object.Drift) int { return a.Time.Compare(b.Time) })
	return status
}

func (s *Status) note(e inventory.Entry, seen observed.Object) {
	if e.IsHeld() {
		s.Held = append(s.Held, plan.Remark{ID: e.ID, Why: e.Removal.Hold})
	}
	if e.Pause != "" {
		s.HasPaused = true
		s.Notes = append(s.Notes, fmt.Sprintf("%s is paused %s", e.ID, e.Pause))
	}
	if seen.Note != "" {
		s.Notes = append(s.Notes, seen.Note)
	}
	if seen.Failed {
		s.RepairFailure = seen.Note
	}
	if seen.Drift != nil {
		s.Drift = append(s.Drift, *seen.Drift)
	}
}

// IsSettled reports whether a Sync without a render would have nothing to do, even with Restore.
func (u *Unit) IsSettled() bool {
	m := u.inventory.Meta()
	settled := m.Whole && !m.Outdated && m.Rejected == nil && u.saved.Refused == nil && !u.isAwaiting()
	u.inventory.Each(func(e *inventory.Entry) {
		if settled = settled && e.Pending == nil && e.Removal == nil && e.Pause == "" && !e.Provisional; settled && !e.Applied.Hook {
			seen := u.Observed(e.ID)
			settled = !seen.Gone && seen.UID == e.UID
		}
	})
	return settled
}
