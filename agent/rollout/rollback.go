package rollout

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/checks"
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply"
)

// Health is how a unit's objects stand.
type Health struct {
	apply.Status
	// Unwell is since when the unit has not been healthy.
	Unwell time.Time
	// IsPaused is set while the unit waits for a person, and no timeout runs.
	IsPaused bool
	// Resumed is when work on a render could last go on. Its timeout counts from then.
	Resumed time.Time
	Trial   checks.Trial
}

// Deadline is when the unit becomes Degraded if it stays as it is, or zero.
func (u *Unit) Deadline() time.Time {
	since := u.Health.Unwell
	if meta := u.Meta(); !meta.IsProven() && meta.Began != 0 {
		since = meta.BeganAt()
		if u.Health.Resumed.After(since) {
			since = u.Health.Resumed
		}
		if t := u.Health.Trial; t.Render == meta.Render {
			if t.StopsTimeout() {
				return time.Time{}
			}
			since = since.Add(t.Credit)
		}
	}
	if since.IsZero() || u.InForce().Timeout == 0 || u.Health.IsPaused {
		return time.Time{}
	}
	return since.Add(time.Duration(u.InForce().Timeout))
}

// HasRetriesLeft reports whether the latest render is tried again if it fails.
func (u *Unit) HasRetriesLeft() bool {
	meta := u.Meta()
	return u.InForce().RetriesAt(meta.HealthyRender != "").Allow(meta.Retries())
}

// MayRollBack reports whether a unit goes back if its deadline passes.
func (s *State) MayRollBack(u *Unit) bool {
	isAside := u.Listing == Removed || u.IsTools() || s.PinOf(u) != "" || u.Health.IsPaused || u.Health.Trial.StopsTimeout()
	if !u.InForce().Rollback || isAside || u.InForce().Retries == config.ForEver {
		return false
	}
	meta := u.Meta()
	return meta.CanReturn() && meta.Rejected == nil && !meta.Outdated
}

// IsOverdue reports whether a unit goes back, unless a look finds it healthy after all.
func (s *State) IsOverdue(unit string, now time.Time) bool {
	u := s.Unit(unit)
	if u == nil || s.IsSuspended(u) {
		return false
	}
	return s.MayRollBack(u) && now.After(u.Deadline())
}

// IsRolledBack reports whether a unit is held to its last healthy render, for want of a better one.
func (s *State) IsRolledBack(u *Unit) bool { return u.Meta().Rejected != nil && s.PinOf(u) == "" }
