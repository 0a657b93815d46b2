package lifecycle

import (
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
)

// onceAttempts gives a failure that may pass by itself, such as a quota that
// its controller has not yet raised, a few seconds to do so.
const onceAttempts = 5

// Reported says that a unit's record shows its last sync, or could not be written.
type Reported struct{ Unit string }

func (e Reported) happen(m *Machine) {
	if u := m.Unit(e.Unit); u != nil && u.Work == rollout.Unreported {
		u.Work = rollout.Idle
	}
}

// SummingUp moves the agent's own revisions and requests on, before its record is written.
type SummingUp struct{}

func (SummingUp) happen(m *Machine) {
	if m.IsSettled() {
		m.Requests.Handled = m.Requests.Taken
	}
	b := &m.Branch
	if b.Followed == "" || !b.IsCurrent() || m.Requests.InForce.Suspend {
		return
	}
	m.ForgetProvedSettings()
	isApplied, isHealthy := m.HasReached()
	if isApplied && b.Applied != b.Followed {
		b.Applied, b.Reached = b.Followed, record.Append(b.Reached, b.Followed)
	}
	if isHealthy && b.Healthy != b.Applied {
		b.Healthy, b.Proved = b.Applied, record.Append(b.Proved, b.Applied)
	}
}

// HasOutcome is false while anything may still be applied without a person or a window's help.
func (m *Machine) HasOutcome(now time.Time) bool {
	mayGoOn := func(u *rollout.Unit) bool { return m.mayGoOn(u, now) }
	return m.IsIdle() && m.Requests.Answered == "" && !slices.ContainsFunc(m.Units(), mayGoOn)
}

func (m *Machine) mayGoOn(u *rollout.Unit, now time.Time) bool {
	r := u.Result
	mayPass := r.RetryLimit != 0 && r.RetryLimit != maxRetryInvalid
	if u.Work == rollout.Unreported || mayPass && r.Attempts < onceAttempts || !u.RetryAt.IsZero() && u.Meta().Retries() < onceAttempts {
		return true
	}
	if r.Wait.Reason == record.ReasonPromotion && m.Promoter.AwaitsReading(u) {
		return m.Branch.IsCurrent()
	}
	waitsInVain := r.Wait.IsForPeople() || r.Wait.Reason == record.ReasonOtherTool || m.IsSuspended(u) || !m.Branch.IsCurrent()
	if r.Wait.Reason == "" || waitsInVain {
		return false
	}
	// It waits for its own wave or hook, or for another unit.
	if !u.Meta().Whole && m.IsHopeful(u, now) {
		return true
	}
	return slices.ContainsFunc(u.Spec.DependsOn, func(name string) bool { return m.Unit(name) != nil && m.IsHopefulWithChildren(m.Unit(name), now) })
}
