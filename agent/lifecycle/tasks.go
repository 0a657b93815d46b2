package lifecycle

import (
	"cmp"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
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
	if m.awaitsOthers(u) {
		m.park(u)
		return
	}
	m.noteOutdated(u)
	m.retryOnRequest(u)
	m.takeUpInherited(u)
	m.recordOnRequest(u)
	m.renderAgainIfEarly(u)
	if u.Pinned != nil && u.Pinned.Phase == rollout.Refused {
		u.Pinned = m.pinCandidate(u, u.Pin)
	}
	if !m.vetPin(u) {
		u.Work = u.Work.Demanded()
		return
	}
	if e.Observed && u.Newest.Phase != rollout.Rendering && m.IsOverdue(u.Name, m.Now) {
		m.giveUp(u)
	}
	m.Promoter.LookAtPeers(u)
	m.touch(u)
	m.aim()
	u.Work = rollout.Running
	if j := m.nextRender(u); j != nil {
		j.IsEarly = u.Spec.IsDeclared() && m.OrderWait(u).Reason != ""
		m.do(m.renderTask(u, j))
		return
	}
	m.do(m.syncTask(u))
}

// awaitsBranch reports whether nobody knows yet what git has for a unit. The poll ends that.
func (m *Machine) awaitsBranch(u *rollout.Unit) bool {
	followsBranch := !u.HasOwnFeed() && u.Pinned == nil
	return m.Branch.Phase == rollout.Starting || m.Branch.Phase == rollout.Switching && followsBranch
}

// retryOnRequest tries again what was rolled back, if someone asks.
func (m *Machine) retryOnRequest(u *rollout.Unit) {
	isAsked := u.Asked.Retry == rollout.Open && !u.AwaitsAnswers() && !m.IsSuspended(u)
	if !isAsked || u.Meta().Rejected == nil {
		return
	}
	switch {
	case u.Listing == rollout.Removed:
		// The render is that of the unit which it has been renamed to.
		m.endRejection(u)
		for _, other := range m.Units() {
			if other.Result.Wait.Unit == u.Name {
				m.demand(other)
			}
		}
	case u.HasSnapshot():
		summary := "asked for " + prose.Revision(u.Source.Latest.Revision) + " again, which was rolled back"
		m.noteAct(u.Name, &u.Requests, record.Act{Verb: record.Retry, Summary: summary, By: u.Asked.By})
		m.endRejection(u)
		m.begin(u)
	}
}

// takeUpInherited has a unit write its own form of a shared object, once that has been handed to it.
func (m *Machine) takeUpInherited(u *rollout.Unit) {
	isInherited := func(id object.ID) bool { return m.inventories.UnitOf(id) == u.Name }
	if u.Rules.SharesObjects && u.Newest.IsDone() && slices.ContainsFunc(u.Meta().Shared, isInherited) {
		m.reopen(u)
	}
}

// recordOnRequest renders a chart again whose revision an earlier release has kept out of Helm's records.
func (m *Machine) recordOnRequest(u *rollout.Unit) {
	isAsked := u.Asked.Retry == rollout.Open && u.Asked.IsForced
	if meta := u.Meta(); isAsked && meta.Release != nil && !meta.Release.HasNoRecord && len(meta.Recorded) == 0 && u.Newest.IsDone() && u.HasSnapshot() {
		m.begin(u)
	}
}

// NeedsRender reports whether a unit's next task is, as things stand, a Render.
func (m *Machine) NeedsRender(u *rollout.Unit) bool { return m.nextRender(u) != nil }

// nextRender returns the candidate to render before the next sync, if any. Git's newest is
// rendered whatever holds it, since other units must know what moves here. But a way
// back does not wait for that.
func (m *Machine) nextRender(u *rollout.Unit) *rollout.Candidate {
	goesBack := u.IsReturning || u.Pinned != nil && u.IsTurning
	switch {
	case earlierToRender(u) != nil:
		return earlierToRender(u)
	case goesBack && !m.IsSuspended(u), !u.Newest.NeedsRender():
		return nil
	default:
		return u.Newest
	}
}

// earlierToRender returns the candidate of another commit than git's newest, if that needs a render.
func earlierToRender(u *rollout.Unit) *rollout.Candidate {
	for _, j := range []*rollout.Candidate{u.Pinned, u.BeforePin, u.Proved} {
		if j.NeedsRender() {
			return j
		}
	}
	return nil
}

func (m *Machine) renderTask(u *rollout.Unit, j *rollout.Candidate) Render {
	task := Render{Unit: u.Name, Candidate: j, Spec: j.Spec, Home: m.Home(), Snapshot: j.Snapshot, Since: u.AnswersSince(m.Now), Rerun: j.Rerun, Inputs: m.InputsOf(u)}
	task.NeedsContents = m.Promoter.IsOn()
	if rejected := u.Meta().Rejected; rejected != nil {
		task.Rejected = units.DecodeInputs(rejected.Inputs)
	}
	if u.Store == rollout.Lost {
		task.Recorded = u.Release()
	}
	switch j {
	case u.Pinned, u.BeforePin:
		task.Spec, task.Pin, task.Proof = u.Spec, j.Snapshot.Revision, j.Proof
	case u.Proved:
		task = m.provedTask(u, task)
	}
	if j.Phase == rollout.Retrying {
		task.Since = m.Now // What was fetched may be the cause.
	}
	return task
}

func (m *Machine) syncTask(u *rollout.Unit) Sync {
	c := m.Choose(u)
	task := Sync{Spec: u.Spec, IsSuspended: m.IsSuspended(u), choice: c, change: u.Newest, pin: u.Pinned, request: u.Requests.Handled}
	task.Order = plan.Order{
		Unit: u.Name, Turn: m.desired.Unit(u.Name).Turn, Render: c.Render, Current: c.Current,
		Approval: u.Asked.Approval, NoHooks: u.Store == rollout.Lost, NoWait: !u.InForce().Waits(),
	}
	if !u.AwaitsAnswers() {
		task.request, task.Order.Restore = u.Requests.Taken, u.Asked.Retry == rollout.Open
	}
	if task.Order.Restore {
		u.Asked.Retry, task.Order.Force = rollout.BeingServed, u.Asked.IsForced
	}
	if c.Wait.Unit != "" {
		m.awaitUnit(u, c.Wait.Unit)
	}
	if task.IsSuspended || m.leavesToTool(u, &task) || examines(u, &task) {
		return task
	}
	task.Order.RetriesHooks = m.takeRetry(u, c.Render)
	if u.Listing == rollout.Removed {
		wait := m.ParentWait(u)
		task.Retire = u.Newest.Phase != rollout.Unread && wait.Reason == ""
		if wait.Unit != "" {
			m.awaitUnit(u, wait.Unit)
		}
	}
	m.Promoter.NoteSync(u, c)
	if c.Admitted != nil && !c.Render.Past {
		task.Committed = c.Admitted.Snapshot.Time
		// What a removed unit has taken back must not come again under its new name.
		if u.Listing != rollout.Removed {
			m.endRejection(u)
		}
		m.touch(u)
	}
	return task
}

// Rendered is the end of a Render.
type Rendered struct {
	Task Render
	// Settings are those that were rendered.
	Settings config.Unit
	// Revision is the source's, if the task had revisions to render.
	Revision string
	// IsAsApplied is set if the task's applied inputs hold, so that nothing was rendered.
	IsAsApplied bool
	// IsAsRejected is set if its rejected inputs are of an earlier translation, and hold.
	IsAsRejected bool
	Result       units.Rendered
	// Contents are those of the render's files, if the task needs them.
	Contents render.Contents
	// Outside is what it has found of the inputs that no unit declares.
	Outside desired.Outside
	Err     error
	// Cancelled is set if CancelRender has ended it.
	Cancelled bool
}

func (e Rendered) happen(m *Machine) {
	u, j := m.Unit(e.Task.Unit), e.Task.Candidate
	u.Work = rollout.Idle
	m.demand(u)
	isWanted := slices.Contains(u.All(), j)
	if !isWanted || e.Cancelled {
		return
	}
	m.touch(u)
	if e.Err == nil {
		// Without its inputs it is tried again, since other units may make room.
		if e.Err = m.reserve(u, e.Result); e.Err != nil {
			e.Result = units.Rendered{}
		}
	}
	j.Phase, j.Err = rollout.Unavailable, e.Err
	if e.Err == nil {
		j.Phase, j.Commit = rollout.Ready, e.Result.Commit
		j.Render = &desired.Render{
			Revision: cmp.Or(e.Revision, j.Snapshot.Revision), Manifests: e.Result.Manifests, Declarations: e.Result.Declarations, Namespace: e.Settings.Namespace, Past: j.Past,
			Release: e.Result.Release, Chart: e.Result.Chart, Rerun: j.Rerun, Mask: e.Result.Secrets.MaskText, Locate: e.Result.Locate,
			Outside: e.Outside, NeedsNamespaces: u.Spec.Origin.NeedsNamespaces,
		}
		for _, input := range e.Settings.DataSources() {
			if id := inputs.IDOf(input, m.namespace); m.inventories.UnitOf(id) != "" {
				j.Render.DeclaredInputs = append(j.Render.DeclaredInputs, id)
			}
		}
	}
	switch {
	case j == u.Newest:
		m.noteRender(u, e)
	case j == u.Proved:
		m.noteProvedRender(u, e)
	case j == u.Pinned && e.Err != nil && u.HasPinApplied():
		j.Phase, j.Err = rollout.Stored, nil
	}
	if j.Phase == rollout.Ready && !j.Past {
		m.Promoter.Describe(u, j, e.Contents, e.Settings)
	}
}

func (m *Machine) noteRender(u *rollout.Unit, e Rendered) {
	j := u.Newest
	read := units.Inputs{Render: e.Result.Inputs, Settings: j.Spec.Digest()}
	switch {
	case e.Err == nil:
		if j.Inputs, j.Render.Inputs = read, read.Encode(); e.IsAsRejected {
			m.rejectAgain(u, j.Render)
		}
		u.Diary.Skipped, u.Diary.Notices = e.Result.Skipped, e.Result.Notices
		u.Diary.Fetched, u.Diary.ReviewFailure = fetchedBy(e.Result.Inputs), ""
	case read.Render.Digest != "":
		j.Phase, j.Inputs = rollout.Broken, read
	case !errors.Is(e.Err, render.ErrUnreachable):
		m.do(Poll{u.Spec.Feed()}) // The cache may need to be fetched again.
	}
	// A fact may have changed since it was read.
	if u.HasFacts() {
		m.do(Review{u.Name})
	}
}

func fetchedBy(read render.Inputs) (all []record.Fetched) {
	for _, fact := range read.Facts {
		if remote := fact.Remote; remote.URL != "" {
			all = append(all, record.Fetched{URL: address.Redact(remote.URL), Chart: remote.Chart, Version: fact.Version, Digest: fact.Value})
		}
	}
	return all
}
