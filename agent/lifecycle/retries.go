package lifecycle

import (
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
)

// With the setting retries, a failed hook runs again, and a rollout that would be rolled back gets its timeout again.

// The pause before a hook runs again doubles each time.
const (
	minHookRetry = time.Second
	maxHookRetry = 5 * time.Minute
)

// planRetry returns how soon the unit's failed hooks are due again, or zero.
func (m *Machine) planRetry(u *rollout.Unit) time.Duration {
	if !u.Meta().HasFailedHook() || !u.HasRetriesLeft() {
		u.RetryAt = time.Time{}
		return 0
	}
	if u.RetryAt.IsZero() {
		u.RetryAt = m.Now.Add(min(minHookRetry<<min(u.Meta().Retries(), 20), maxHookRetry))
	}
	return max(u.RetryAt.Sub(m.Now), minRetry)
}

// takeRetry reports whether a sync of the render is to run the failed hooks again, and counts that.
func (m *Machine) takeRetry(u *rollout.Unit, render *desired.Render) bool {
	if u.RetryAt.IsZero() || m.Now.Before(u.RetryAt) {
		return false
	}
	u.RetryAt = time.Time{}
	if render == nil || !u.Meta().HasBegun(render) || !u.Meta().HasFailedHook() {
		return false
	}
	m.countRetry(u, "a hook has failed")
	return true
}

// giveUp is for a unit whose timeout has passed.
func (m *Machine) giveUp(u *rollout.Unit) {
	switch {
	case !u.HasRetriesLeft():
		m.rollBack(u)
	case u.Meta().HasFailedHook() && !u.RetryAt.IsZero():
		u.Health.Resumed = m.Now // That retry counts when it begins.
	default:
		m.countRetry(u, "it is not healthy in time")
	}
}

func (m *Machine) countRetry(u *rollout.Unit, why string) {
	retried := inventory.Retried{Render: u.Meta().Render, Count: u.Meta().Retries() + 1}
	m.Amend(u, func(meta *inventory.Meta) { meta.Retried = retried })
	u.Health.Resumed = m.Now
	m.warn(u.Name, "Retrying", fmt.Sprintf("%s, and is tried again (retry %d)", why, retried.Count))
}
