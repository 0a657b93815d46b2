package lifecycle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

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

func (m *Machine) observe(u *rollout.Unit, status apply.Status) {
	if status.Token != u.Health.Token && status.Token != "" {
		m.do(AnnounceHold{u.Name})
	}
	status = m.underTrial(u, status)
	u.Health.Status = status
	m.notePause(u)
	markHistory(u)
	if status.Health.State == object.Healthy {
		u.Health.Unwell = time.Time{}
	} else if u.Health.Unwell.IsZero() {
		u.Health.Unwell = m.Now
	}
	m.touch(u)
}

// notePause gives a unit its whole timeout again once a person has let it go on.
func (m *Machine) notePause(u *rollout.Unit) {
	// After a restart it stays as its record says, until the objects are seen.
	if u.Health.Awaits == health.Watch {
		return
	}
	wasPaused := u.Health.IsPaused
	// A pause excuses no hook that hangs, and no apply that fails.
	isStuck := u.Result.Wait.Reason == record.ReasonHook || u.Result.Fault == record.ReasonApplyFailed && !u.Meta().Whole
	u.Health.IsPaused = u.Health.Awaits == health.Person && !isStuck
	if wasPaused && !u.Health.IsPaused {
		u.Health.Resumed, u.Health.Unwell = m.Now, time.Time{}
		if m.MayRollBack(u) {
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

func (m *Machine) rollBack(u *rollout.Unit) {
	meta, c := u.Meta(), cmp.Or(u.Proved, u.Newest)
	if u.Newest.Phase == rollout.Ready && meta.HasBegun(u.Newest.Render) {
		c = u.Newest
	}
	isUnderWay := c.Phase == rollout.Ready && meta.HasBegun(c.Render)
	// A newer commit is given its chance first, but not if it has already failed to begin.
	if m.ChooseFromGit(u).Render != nil && !isUnderWay && u.Result.Attempts == 0 {
		return
	}
	rejected := meta.Inputs
	if isUnderWay {
		rejected = c.Render.Inputs
	} else if rejected == nil {
		rejected = json.RawMessage("{}") // The commit has been overtaken.
	}
	cause := cmp.Or(u.Health.Health.Reason, u.Result.Failure, u.Result.Wait.Text, "its sync did not finish")
	why := fmt.Sprintf("went back to %s, because the unit was not healthy within %s: %s", prose.Revision(meta.HealthyRevision), time.Duration(u.InForce().Timeout), cause)
	if advice := u.Result.Wait.Advice; advice != "" {
		why += "; " + advice
	}
	m.Amend(u, func(meta *inventory.Meta) {
		meta.Rejected = &inventory.Rejected{Inputs: rejected, Reason: why, Render: meta.Render}
	})
	u.IsReturning, u.Began = true, m.Now
	m.remember(u, attemptOf(u, c), record.RolledBack, why)
	m.warn(u.Name, "RolledBack", why)
	m.reopen(u)
}

// keepWayBack has the last healthy render at hand for as long as a newer one is rejected.
func (m *Machine) keepWayBack(u *rollout.Unit) {
	switch {
	case u.Meta().Rejected == nil, u.Listing == rollout.Removed && u.Newest.IsDone():
		u.LastHealthy, u.IsReturning = nil, false
	case u.LastHealthy == nil && m.PinOf(u) == "":
		u.LastHealthy = rollout.Rendered(u.Inventory.LastHealthy())
	}
}

// endRejection lets the render that was rolled back be tried again.
func (m *Machine) endRejection(u *rollout.Unit) {
	m.Amend(u, func(meta *inventory.Meta) { meta.Rejected = nil })
}
