package lifecycle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Health is how a unit's objects stand.
type Health struct {
	apply.Status
	// unwell is since when the unit has not been healthy.
	unwell time.Time
	// IsPaused is set while the unit waits for a person, and no timeout runs.
	IsPaused bool
	// resumed is when work on a render could last go on. Its timeout counts from then.
	resumed time.Time
	trial   trial
}

// Rollback is the way back from a render that was not healthy in time.
type Rollback struct {
	// Returning is set until one sync has gone back, which no newer commit overtakes.
	Returning bool
	render    *desired.Render
}

// Observed is a look at a unit's objects.
type Observed struct {
	Unit   string
	Status apply.Status
}

func (e Observed) happen(m *Machine) {
	u := m.Unit(e.Unit)
	if u == nil {
		return
	}
	// In the middle of a sync only some of its holds are known.
	if u.Work.IsRunning() {
		e.Status.Held, e.Status.Token = u.Health.Held, u.Health.Token
	}
	m.observe(u, e.Status)
}

func (m *Machine) observe(u *Unit, status apply.Status) {
	if status.Token != u.Health.Token && status.Token != "" {
		m.do(AnnounceHold{u.Name})
	}
	status = m.underTrial(u, status)
	u.Health.Status = status
	m.notePause(u)
	u.markHistory()
	if status.Health.State == object.Healthy {
		u.Health.unwell = time.Time{}
	} else if u.Health.unwell.IsZero() {
		u.Health.unwell = m.now
	}
	m.touch(u)
}

// notePause gives a unit its whole timeout again once a person has let it go on.
func (m *Machine) notePause(u *Unit) {
	// After a restart it stays as its record says, until the objects are seen.
	if u.Health.Awaits == health.Watch {
		return
	}
	wasPaused := u.Health.IsPaused
	// A pause excuses no hook that hangs, and no apply that fails.
	isStuck := u.Result.Wait.Reason == record.ReasonHook || u.Result.Fault == record.ReasonApplyFailed && !u.Meta().Whole
	u.Health.IsPaused = u.Health.Awaits == health.Person && !isStuck
	if wasPaused && !u.Health.IsPaused {
		u.Health.resumed, u.Health.unwell = m.now, time.Time{}
		if m.mayRollBack(u) {
			m.do(Queue{Unit: u.Name, After: time.Duration(u.InForce().Timeout)})
		}
	}
}

// Drifted is a change out-of-band to one of a unit's objects.
type Drifted struct {
	Unit  string
	Drift object.Drift
}

func (e Drifted) happen(m *Machine) {
	if u := m.Unit(e.Unit); u != nil {
		u.Diary.Drifts = record.Append(u.Diary.Drifts, e.Drift)
		m.do(Report{u.Name})
	}
}

// Deadline is when the unit becomes Degraded if it stays as it is, or zero.
func (u *Unit) Deadline() time.Time {
	since := u.Health.unwell
	if meta := u.Meta(); !meta.IsProven() && meta.Began != 0 {
		since = meta.BeganAt()
		if u.Health.resumed.After(since) {
			since = u.Health.resumed
		}
		if t := u.Health.trial; t.render == meta.Render {
			if !t.stopped.IsZero() {
				return time.Time{}
			}
			since = since.Add(t.credit)
		}
	}
	if since.IsZero() || u.InForce().Timeout == 0 || u.Health.IsPaused {
		return time.Time{}
	}
	return since.Add(time.Duration(u.InForce().Timeout))
}

// mayRollBack reports whether a unit goes back if its deadline passes.
func (m *Machine) mayRollBack(u *Unit) bool {
	isAside := u.Listing == Removed || m.PinOf(u) != "" || u.Health.IsPaused || !u.Health.trial.stopped.IsZero()
	if !u.InForce().Rollback || isAside {
		return false
	}
	meta := u.Meta()
	return meta.CanReturn() && meta.Rejected == nil && !meta.Outdated
}

// IsOverdue reports whether a unit goes back, unless a look finds it healthy after all.
func (m *Machine) IsOverdue(unit string, now time.Time) bool {
	u := m.Unit(unit)
	if u == nil || m.IsSuspended(u) {
		return false
	}
	return m.mayRollBack(u) && now.After(u.Deadline())
}

func (m *Machine) rollBack(u *Unit) {
	meta, j := u.Meta(), cmp.Or(u.Promotion.Interim, u.Change)
	if u.Change.Phase == Ready && meta.HasBegun(u.Change.Render) {
		j = u.Change
	}
	isUnderWay := j.Phase == Ready && meta.HasBegun(j.Render)
	// A newer commit is given its chance first, but not if it has already failed to begin.
	if m.follow(u).Render != nil && !isUnderWay && u.Result.Attempts == 0 {
		return
	}
	rejected := meta.Inputs
	if isUnderWay {
		rejected = j.Render.Inputs
	} else if rejected == nil {
		rejected = json.RawMessage("{}") // The commit has been overtaken.
	}
	cause := cmp.Or(u.Health.Health.Reason, u.Result.Failure, u.Result.Wait.Text, "its sync did not finish")
	why := fmt.Sprintf("went back to %s, because the unit was not healthy within %s: %s", prose.Revision(meta.HealthyRevision), time.Duration(u.InForce().Timeout), cause)
	if advice := u.Result.Wait.Advice; advice != "" {
		why += "; " + advice
	}
	u.book.Reject(rejected, why)
	u.Rollback.Returning, u.Began = true, m.now
	m.remember(u, u.attemptOf(j), record.RolledBack, why)
	m.warn(u.Name, "RolledBack", why)
	m.reopen(u)
}

// keepWayBack has the last healthy render at hand for as long as a newer one is rejected.
func (m *Machine) keepWayBack(u *Unit) {
	switch {
	case u.Meta().Rejected == nil:
		u.Rollback = Rollback{}
	case u.Rollback.render == nil && m.PinOf(u) == "":
		u.Rollback.render = u.book.LastHealthy()
	}
}
