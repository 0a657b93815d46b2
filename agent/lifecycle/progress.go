package lifecycle

import (
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// onceAttempts gives a failure that may pass by itself, such as a quota that
// its controller has not yet raised, a few seconds to do so.
const onceAttempts = 5

// Reported says that a unit's record shows its last sync, or could not be written.
type Reported struct{ Unit string }

func (e Reported) happen(m *Machine) {
	if u := m.Unit(e.Unit); u != nil && u.Work == Unreported {
		u.Work = Idle
	}
}

// IsSettled reports whether no unit's sync or record is outstanding. Until then, the
// agent's record must not say that it is done: whoever waits will look at those next.
func (m *Machine) IsSettled() bool {
	return m.IsIdle() && !slices.ContainsFunc(m.units, func(u *Unit) bool {
		awaitsRenders := u.Result.Wait.Reason == record.ReasonSiblings && m.Branch.isCurrent() && !u.HasOwnFeed()
		return u.Work == Unreported || awaitsRenders && !m.IsSuspended(u)
	})
}

// SummingUp moves the agent's own revisions and requests on, before its record is written.
type SummingUp struct{}

func (SummingUp) happen(m *Machine) {
	if m.IsSettled() {
		m.Board.Handled = m.Board.Taken
	}
	b := &m.Branch
	if b.Followed == "" || !b.isCurrent() || m.Board.Requests.Suspend {
		return
	}
	counted, ok := m.counted()
	if !ok || slices.ContainsFunc(counted, m.isBehind) {
		return
	}
	if b.Applied != b.Followed {
		b.Applied, b.Reached = b.Followed, record.Append(b.Reached, b.Followed)
	}
	isUnwell := func(u *Unit) bool {
		isProven := u.Meta().IsProven() || u.Listing == Removed
		return !isProven || u.Health.Health.State != object.Healthy
	}
	if b.Healthy != b.Applied && !slices.ContainsFunc(counted, isUnwell) {
		b.Healthy, b.Proved = b.Applied, record.Append(b.Proved, b.Applied)
	}
}

// counted returns the units that the agent's revisions wait for. Pinned, suspended and
// other-source units are none, and ok is false if the repository has only such as are set aside.
func (m *Machine) counted() (units []*Unit, ok bool) {
	aside := 0
	for _, u := range m.units {
		switch {
		case u.Spec.Source != nil:
		case m.IsSuspended(u) || u.Pin.Job != nil:
			aside++
		default:
			units = append(units, u)
		}
	}
	return units, len(units) > 0 || aside == 0
}

func (m *Machine) isBehind(u *Unit) bool {
	isAtRest := u.Work == Idle && !u.awaitsAnswers()
	return !u.Change.isDone() || !isAtRest || m.IsRolledBack(u) || len(u.Family.Faults) > 0
}

// IsRolledBack reports whether a unit is held to its last healthy render, for want of a better one.
func (m *Machine) IsRolledBack(u *Unit) bool { return u.Meta().Rejected != nil && m.PinOf(u) == "" }

// HasOutcome is false while anything may still be applied without a person or a window's help.
func (m *Machine) HasOutcome(now time.Time) bool {
	mayGoOn := func(u *Unit) bool { return m.mayGoOn(u, now) }
	return m.IsIdle() && m.Board.Answered == "" && !slices.ContainsFunc(m.units, mayGoOn)
}

func (m *Machine) mayGoOn(u *Unit, now time.Time) bool {
	r := u.Result
	mayPass := r.retryLimit != 0 && r.retryLimit != maxRetryInvalid
	if u.Work == Unreported || mayPass && r.Attempts < onceAttempts {
		return true
	}
	if r.Wait.Reason == record.ReasonPromotion && u.Promotion.isUnread() {
		return m.Branch.isCurrent()
	}
	waitsInVain := r.Wait.isForPeople() || r.Wait.Reason == record.ReasonOtherTool || m.IsSuspended(u) || !m.Branch.isCurrent()
	if r.Wait.Reason == "" || waitsInVain {
		return false
	}
	// It waits for its own wave or hook, or for another unit.
	if !u.Meta().Whole && m.isHopeful(u, now) {
		return true
	}
	return slices.ContainsFunc(u.Spec.DependsOn, func(name string) bool { return m.Unit(name) != nil && m.hasHopefulFamily(m.Unit(name), now) })
}

func (m *Machine) hasHopefulFamily(u *Unit, now time.Time) bool {
	return m.isHopeful(u, now) || slices.ContainsFunc(m.AwaitedChildren(u), func(child *Unit) bool { return m.hasHopefulFamily(child, now) })
}

// isHopeful reports whether a render has begun and still has time to become healthy.
func (m *Machine) isHopeful(u *Unit, now time.Time) bool {
	meta := u.Meta()
	isUnderWay := meta.Began != 0 && !meta.IsProven()
	isStopped := u.Result.Failure != "" || m.IsSuspended(u)
	return isUnderWay && !isStopped && now.Before(u.Deadline())
}
