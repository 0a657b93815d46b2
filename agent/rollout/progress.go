package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// IsIdle reports whether the poll that units wait for, and all syncs that it called for, have ended.
func (s *State) IsIdle() bool {
	return s.Branch.Phase == Following && len(s.Asking) == 0 && !slices.ContainsFunc(s.Units(), (*Unit).IsBusy)
}

// IsSettled reports whether no unit's sync or record is outstanding. Until then, the
// agent's record must not say that it is done: whoever waits will look at those next.
func (s *State) IsSettled() bool {
	return s.IsIdle() && !slices.ContainsFunc(s.Units(), func(u *Unit) bool {
		awaitsRenders := u.Result.Wait.Reason == record.ReasonSiblings && s.Branch.IsCurrent() && !u.HasOwnFeed()
		return u.Work == Unreported || awaitsRenders && !s.IsSuspended(u)
	})
}

// HasReached reports whether the agent's followed commit is applied, and whether it is healthy too.
// Pinned and suspended units do not count, but a repository with only such units reaches nothing.
// A unit of another source counts from a commit that changes its settings until it has been healthy with them.
func (s *State) HasReached() (isApplied, isHealthy bool) {
	counted, aside := 0, 0
	isHealthy = true
	for _, u := range s.Units() {
		switch {
		case u.HasSource() && !s.Branch.Reconfigured[u.Name]:
		case s.IsSuspended(u) || u.Pinned != nil:
			aside++
		case s.isBehind(u):
			return false, false
		default:
			counted++
			isHealthy = isHealthy && isProvenAndHealthy(u)
		}
	}
	isApplied = counted > 0 || aside == 0
	return isApplied, isApplied && isHealthy
}

func (s *State) isBehind(u *Unit) bool {
	isAtRest := u.Work == Idle && !u.AwaitsAnswers()
	// If its source cannot be read, the newest render is still that of the earlier settings.
	hasOldSettings := u.HasOwnFeed() && u.Newest.Inputs.Settings != u.Digest
	return !u.Newest.IsDone() || !isAtRest || s.IsRolledBack(u) || len(u.Faults) > 0 || hasOldSettings
}

func isProvenAndHealthy(u *Unit) bool {
	return (u.Meta().IsProven() || u.Listing == Removed) && u.Health.Health.State == object.Healthy
}

// NoteReconfigured takes in that a unit has got other settings. That is none of the agent's
// commits' doing if they come from a team's repository.
func (s *State) NoteReconfigured(u *Unit) {
	parent := s.Parent(u)
	if u.HasSource() && (parent == nil || !parent.HasSource() || s.Branch.Reconfigured[parent.Name]) {
		s.Branch.Reconfigured[u.Name] = true
	}
}

// ForgetProvedSettings leaves to their own sources the units that have been healthy with their settings.
func (s *State) ForgetProvedSettings() {
	maps.DeleteFunc(s.Branch.Reconfigured, func(name string, _ bool) bool {
		u := s.Unit(name)
		return u == nil || !u.HasSource() || !s.isBehind(u) && isProvenAndHealthy(u)
	})
}

// IsHopefulWithChildren is IsHopeful for a unit or any child that it waits for.
func (s *State) IsHopefulWithChildren(u *Unit, now time.Time) bool {
	return s.IsHopeful(u, now) || slices.ContainsFunc(s.AwaitedChildren(u), func(child *Unit) bool { return s.IsHopefulWithChildren(child, now) })
}

// IsHopeful reports whether a render has begun and still has time to become healthy.
func (s *State) IsHopeful(u *Unit, now time.Time) bool {
	meta := u.Meta()
	isUnderWay := meta.Began != 0 && !meta.IsProven()
	isStopped := u.Result.Failure != "" || s.IsSuspended(u)
	return isUnderWay && !isStopped && now.Before(u.Deadline())
}
