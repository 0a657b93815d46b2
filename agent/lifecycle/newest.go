package lifecycle

import (
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/sources"
)

// offer gives a unit the newest snapshot of its source.
func (m *Machine) offer(u *rollout.Unit, snapshot sources.Snapshot, changed bool) {
	if u.Newest.Phase == rollout.Unread {
		// Its inputs may have been dropped since they were compared, and its hooks be due after a pin.
		owesHooks := u.Meta().Past && m.Branch.Pin == ""
		changed = changed || owesHooks || u.Rerun() != u.Meta().Rerun || u.Newest.Inputs.Settings == ""
	}
	if !u.HasSnapshot() && !changed {
		m.askForAnswers(u)
	}
	u.Source.Latest = snapshot
	switch {
	case changed:
		if u.Listing != rollout.Remembered {
			u.Diary.Notice = ""
		}
		m.begin(u)
	case u.Newest.Phase == rollout.Unread:
		// Whatever the record says of a later attempt, git has the applied render.
		u.Newest.Phase, u.Attempted = rollout.Stored, u.Meta().Revision
		dropResult(u)
		m.touch(u)
		m.do(Report{u.Name})
	case u.HasOwnFeed():
		m.touch(u)
	}
	u.Listing = rollout.Listed
}

// begin has a unit render its newest snapshot, in place of whatever it was doing.
func (m *Machine) begin(u *rollout.Unit) {
	m.assign(u, &rollout.Candidate{Phase: rollout.Rendering, Snapshot: u.Source.Latest, Spec: u.Spec, Past: m.IsAtBranchPin(u), Rerun: u.Rerun()})
}

func (m *Machine) assign(u *rollout.Unit, c *rollout.Candidate) {
	c.Revisions = m.Promoter.NewestRevisions(u)
	u.NoteChange(c.Snapshot.Revision)
	m.replaceChange(u, c)
	u.Attempted, u.Began = c.Snapshot.Revision, m.Now
	dropResult(u)
	m.demand(u)
	m.do(Report{u.Name})
}

// dropResult is for news from git, which leaves what became of a pin as it is.
func dropResult(u *rollout.Unit) {
	if u.Pinned == nil {
		u.Result = rollout.Result{}
	}
}

func (m *Machine) replaceChange(u *rollout.Unit, c *rollout.Candidate) {
	// The render of an earlier commit goes first, and does not depend on the change.
	if u.Work.IsRunning() && earlierToRender(u) == nil {
		m.do(CancelRender{u.Name})
	}
	u.Newest = c
	m.touch(u)
}

// unread forgets what git has, until the unit's next snapshot. That is not
// rendered if it has the inputs that are applied.
func (m *Machine) unread(u *rollout.Unit) {
	next := &rollout.Candidate{Phase: rollout.Unread}
	if !u.Newest.IsOpen() {
		next.Inputs = u.Newest.Inputs
	}
	m.replaceChange(u, next)
	u.Source.Latest = sources.Snapshot{}
}

// reopen is for a unit whose inventory will no longer stand for what git has.
func (m *Machine) reopen(u *rollout.Unit) {
	if c := u.Proved; c != nil && c.IsDone() {
		u.Proved = nil
	}
	switch {
	case u.Newest.Phase == rollout.Applied:
		u.Newest.Phase = rollout.Ready
		m.demand(u)
	case u.Newest.IsOpen():
	case u.HasSnapshot():
		m.begin(u)
	default:
		m.replaceChange(u, &rollout.Candidate{Phase: rollout.Unread})
	}
}
