package lifecycle

import (
	"cmp"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
)

// Taken says that a worker is free for a unit. It is answered by at most one task.
type Taken struct {
	Unit string
	// Observed is set if all watches have listed, and the unit has just been looked at.
	Observed bool
}

func (e Taken) happen(m *Machine) {
	u := m.Unit(e.Unit)
	if u == nil || m.awaitsBranch(u) {
		return
	}
	if m.awaitsRenderAbove(u) {
		m.park(u)
		return
	}
	m.noteOutdated(u)
	m.retryOnRequest(u)
	m.renderAgainIfEarly(u)
	if u.Pin.Job != nil && u.Pin.Job.Phase == Refused {
		u.Pin.Job = m.pinJob(u, u.Pin.Request)
	}
	if !m.vetPin(u) {
		u.Work = u.Work.demanded()
		return
	}
	if e.Observed && u.Change.Phase != Rendering && m.IsOverdue(u.Name, m.now) {
		m.rollBack(u)
	}
	u.Promotion.unrenderedSibling = m.unrenderedSibling(u)
	m.touch(u)
	m.aim()
	u.Work = Running
	if j := m.nextRender(u); j != nil {
		j.isEarly = u.Spec.IsDeclared() && m.dependencyGate(u).Reason != ""
		m.do(m.renderTask(u, j))
		return
	}
	m.do(m.syncTask(u))
}

// awaitsBranch reports whether nobody knows yet what git has for a unit. The poll ends that.
func (m *Machine) awaitsBranch(u *Unit) bool {
	followsBranch := !u.HasOwnFeed() && u.Pin.Job == nil
	return m.Branch.Phase == Starting || m.Branch.Phase == Switching && followsBranch
}

// retryOnRequest tries again what was rolled back, if someone asks.
func (m *Machine) retryOnRequest(u *Unit) {
	isAsked := u.Asked.Retry == Open && !u.awaitsAnswers() && !m.IsSuspended(u)
	if isAsked && u.Meta().Rejected != nil && u.HasSnapshot() {
		summary := "asked for " + prose.Revision(u.Source.Latest.Revision) + " again, which was rolled back"
		m.noteAct(u.Name, &u.Board, record.Act{Verb: record.Retry, Summary: summary, By: u.Asked.By})
		u.book.Reject(nil, "")
		m.begin(u)
	}
}

// NeedsRender reports whether a unit's next task is, as things stand, a Render.
func (m *Machine) NeedsRender(u *Unit) bool { return m.nextRender(u) != nil }

// nextRender returns the job to render before the next sync, if any. Git's newest is
// rendered whatever holds it, since siblings must know what moves here. But a way
// back does not wait for that.
func (m *Machine) nextRender(u *Unit) *Job {
	goesBack := u.Rollback.Returning || u.Pin.Job != nil && u.Pin.Turning
	switch {
	case u.earlierToRender() != nil:
		return u.earlierToRender()
	case goesBack && !m.IsSuspended(u), !u.Change.needsRender():
		return nil
	default:
		return u.Change
	}
}

// earlierToRender returns the job of another commit than git's newest, if that needs a render.
func (u *Unit) earlierToRender() *Job {
	for _, j := range []*Job{u.Pin.Job, u.Return, u.Promotion.Interim} {
		if j.needsRender() {
			return j
		}
	}
	return nil
}

func (m *Machine) renderTask(u *Unit, j *Job) Render {
	task := Render{Unit: u.Name, Job: j, Spec: j.spec, Home: m.home(), Snapshot: j.snapshot, Since: u.AnswersSince(m.now), Rerun: j.rerun}
	if u.Store == Lost {
		task.Recorded = u.Release()
	}
	switch j {
	case u.Pin.Job, u.Return:
		task.Spec, task.Pin, task.Proof = u.Spec, j.snapshot.Revision, j.proof
	case u.Promotion.Interim:
		task.Spec, task.Proof, task.Floor = u.Spec, j.proof, u.passedVersions()
		for _, above := range m.declarers(u) {
			task.Declarers = append(task.Declarers, above.Name)
		}
		if meta := u.Meta(); meta.IsGitsWord() && meta.Rejected == nil {
			task.Applied = decodeInputs(meta.Inputs)
			if !versionsOf(task.Applied).Agree(j.proof.Versions) {
				task.Applied = units.Inputs{}
			}
		}
	}
	if j.Phase == Retrying {
		task.Since = m.now // What was fetched may be the cause.
	}
	return task
}

func (m *Machine) syncTask(u *Unit) Sync {
	c := m.choose(u)
	task := Sync{Spec: u.Spec, IsSuspended: m.IsSuspended(u), choice: c, change: u.Change, pin: u.Pin.Job, request: u.Board.Handled}
	task.Order = plan.Order{
		Unit: u.Name, Turn: m.desired.Unit(u.Name).Turn, Render: c.Render, Current: c.Current,
		Approval: u.Asked.Approval, NoHooks: u.Store == Lost, NoWait: !u.InForce().Waits(),
	}
	if !u.awaitsAnswers() {
		task.request, task.Order.Restore = u.Board.Taken, u.Asked.Retry == Open
	}
	if task.Order.Restore {
		u.Asked.Retry = BeingServed
	}
	if c.Wait.Unit != "" {
		m.awaitUnit(u, c.Wait.Unit)
	}
	if task.IsSuspended {
		return task
	}
	task.Retire = u.Listing == Removed && u.Change.Phase != Unread && m.parentGate(u).Reason == ""
	u.syncing = cmp.Or(c.Render, u.syncing)
	if c.job != nil && !c.Render.Past {
		task.Committed = c.job.snapshot.Time
		m.notePlace(u, c.job)
		u.book.Reject(nil, "")
		m.touch(u)
	}
	return task
}

// Rendered is the end of a Render.
type Rendered struct {
	Task Render
	// Settings are those that were rendered.
	Settings config.Unit
	// Revision is the source's, if the task had a place to render.
	Revision string
	// IsAsApplied is set if the task's applied inputs hold, so that nothing was rendered.
	IsAsApplied bool
	Result      units.Rendered
	Err         error
	// Cancelled is set if CancelRender has ended it.
	Cancelled bool
}

func (e Rendered) happen(m *Machine) {
	u, j := m.Unit(e.Task.Unit), e.Task.Job
	u.Work = Idle
	m.demand(u)
	isWanted := slices.Contains([]*Job{u.Change, u.Pin.Job, u.Return, u.Promotion.Interim}, j)
	if !isWanted || e.Cancelled {
		return
	}
	m.touch(u)
	j.Phase, j.Err = Unavailable, e.Err
	if e.Err == nil {
		j.Phase, j.commit = Ready, e.Result.Commit
		j.Render = &desired.Render{
			Revision: cmp.Or(e.Revision, j.snapshot.Revision), Manifests: e.Result.Manifests, Declarations: e.Result.Declarations, Namespace: e.Settings.Namespace, Past: j.past,
			Release: e.Result.Release, Rerun: j.rerun, Mask: e.Result.Secrets.MaskText, Locate: e.Result.Locate,
		}
	}
	switch {
	case j == u.Change:
		m.noteRender(u, e)
	case j == u.Promotion.Interim:
		m.noteInterim(u, e)
	case j == u.Pin.Job && e.Err != nil && u.hasPinApplied():
		j.Phase, j.Err = Stored, nil
	}
}

func (m *Machine) noteRender(u *Unit, e Rendered) {
	j := u.Change
	read := units.Inputs{Render: e.Result.Inputs, Settings: j.spec.Digest()}
	switch {
	case e.Err == nil:
		j.Inputs, j.Render.Inputs = read, read.Encode()
		u.Diary.Skipped, u.Diary.Notices = e.Result.Skipped, e.Result.Notices
		u.Diary.Fetched, u.Diary.ReviewFailure = fetchedBy(e.Result.Inputs), ""
	case read.Render.Digest != "":
		j.Phase, j.Inputs = Broken, read
	case !errors.Is(e.Err, render.ErrUnreachable):
		m.do(Poll{u.Spec.Feed()}) // The cache may need to be fetched again.
	}
	// A fact may have changed since it was read.
	if u.hasFacts() {
		m.do(Review{u.Name})
	}
}

func fetchedBy(inputs render.Inputs) (all []record.Fetched) {
	for _, fact := range inputs.Facts {
		if remote := fact.Remote; remote.URL != "" {
			all = append(all, record.Fetched{URL: address.Redact(remote.URL), Chart: remote.Chart, Version: fact.Version, Digest: fact.Value})
		}
	}
	return all
}
