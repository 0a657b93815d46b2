package rollout

import (
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// IsIdle reports whether the poll that units wait for, and all syncs that it called for, have ended.
func (s *State) IsIdle() bool {
	return s.Branch.Phase == Following && !slices.ContainsFunc(s.Units(), (*Unit).IsBusy)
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
// Pinned, suspended and other-source units do not count, but a repository with only such units reaches nothing.
func (s *State) HasReached() (isApplied, isHealthy bool) {
	counted, aside := 0, 0
	isHealthy = true
	for _, u := range s.Units() {
		switch {
		case u.Spec.Source != nil:
		case s.IsSuspended(u) || u.Pinned != nil:
			aside++
		case s.isBehind(u):
			return false, false
		default:
			counted++
			isProven := u.Meta().IsProven() || u.Listing == Removed
			isHealthy = isHealthy && isProven && u.Health.Health.State == object.Healthy
		}
	}
	isApplied = counted > 0 || aside == 0
	return isApplied, isApplied && isHealthy
}

func (s *State) isBehind(u *Unit) bool {
	isAtRest := u.Work == Idle && !u.AwaitsAnswers()
	return !u.Newest.IsDone() || !isAtRest || s.IsRolledBack(u) || len(u.Faults) > 0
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
