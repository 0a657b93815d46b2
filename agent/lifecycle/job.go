package lifecycle

import (
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Phase says how far a Job has got.
type Phase int

// The phases.
const (
	// Unread means that git has not said what there is to do.
	Unread Phase = iota
	// Stored means that the book has the render, so that none is needed.
	Stored
	Rendering
	// Unavailable means that the render failed for a cause that may pass, and
	// Retrying that this has been reported and it is to be tried again.
	Unavailable
	Retrying
	// Broken means that it is bound to fail again.
	Broken
	// Refused is for a pin that names nothing.
	Refused
	Ready
	Applied
)

// Job is one commit for a unit to render and apply. A newer commit is another Job.
type Job struct {
	Phase Phase
	// Inputs are those of the render, once that has been tried.
	Inputs units.Inputs
	// Render is set from Ready on, and Err in the phases of failure.
	Render *desired.Render
	Err    error

	snapshot sources.Snapshot
	spec     units.Spec
	// place is where git had it, in a cluster with a fleet. proof is what an earlier commit is to be rendered from.
	place proof.Place
	proof proof.Proof
	// past is set for a commit that a pin goes back to.
	past bool
	// isEarly is set if it was rendered while the unit waited for others.
	isEarly bool
	// rerun is the request to run the hooks again that it serves.
	rerun string
	// commit is what was rendered, if that was one.
	commit files.Commit
	// written are the objects that its syncs have written so far.
	written []object.ID
}

// IsOpen reports whether git has something that is still to be applied.
func (j *Job) IsOpen() bool { return j.Phase != Unread && !j.isDone() }

func (j *Job) isDone() bool { return j.Phase == Stored || j.Phase == Applied }

func (j *Job) needsRender() bool { return j != nil && (j.Phase == Rendering || j.Phase == Retrying) }

func (j *Job) intent() desired.Intent {
	switch j.Phase {
	case Ready, Applied:
		return desired.Of(j.Render)
	case Stored, Refused:
		return desired.Intent{Knowledge: desired.AsApplied}
	case Unavailable, Retrying, Broken:
		return desired.Intent{Knowledge: desired.Broken}
	default:
		return desired.Intent{Knowledge: desired.Rendering}
	}
}

// offer gives a unit the newest snapshot of its source.
func (m *Machine) offer(u *Unit, snapshot sources.Snapshot, changed bool) {
	if u.Change.Phase == Unread {
		// Its inputs may have been dropped since they were compared, and its hooks be due after a pin.
		owesHooks := u.Meta().Past && m.Branch.Pin == ""
		changed = changed || owesHooks || u.rerun() != u.Meta().Rerun || u.Change.Inputs.Settings == ""
	}
	if !u.HasSnapshot() && !changed {
		m.askForAnswers(u)
	}
	u.Source.Latest = snapshot
	switch {
	case changed:
		if u.Listing != Remembered {
			u.Diary.Notice = ""
		}
		m.begin(u)
	case u.Change.Phase == Unread:
		// Whatever the record says of a later attempt, git has the applied render.
		u.Change.Phase, u.Attempted = Stored, u.Meta().Revision
		u.dropResult()
		m.touch(u)
		m.do(Report{u.Name})
	case u.HasOwnFeed():
		m.touch(u)
	}
	u.Listing = Listed
}

// begin has a unit render its newest snapshot, in place of whatever it was doing.
func (m *Machine) begin(u *Unit) {
	m.assign(u, &Job{Phase: Rendering, snapshot: u.Source.Latest, spec: u.Spec, past: m.isAtBranchPin(u), rerun: u.rerun()})
}

func (m *Machine) assign(u *Unit, j *Job) {
	j.place = m.newestPlace(u)
	m.replaceChange(u, j)
	u.Attempted, u.Began = j.snapshot.Revision, m.now
	u.dropResult()
	m.demand(u)
	m.do(Report{u.Name})
}

// dropResult is for news from git, which leaves what became of a pin as it is.
func (u *Unit) dropResult() {
	if u.Pin.Job == nil {
		u.Result = Result{}
	}
}

func (m *Machine) replaceChange(u *Unit, j *Job) {
	// The render of an earlier commit goes first, and does not depend on the change.
	if u.Work.IsRunning() && u.earlierToRender() == nil {
		m.do(CancelRender{u.Name})
	}
	u.Change = j
	m.touch(u)
}

// unread forgets what git has, until the unit's next snapshot. That is not
// rendered if it has the inputs that are applied.
func (m *Machine) unread(u *Unit) {
	next := &Job{Phase: Unread}
	if !u.Change.IsOpen() {
		next.Inputs = u.Change.Inputs
	}
	m.replaceChange(u, next)
	u.Source.Latest = sources.Snapshot{}
}

// reopen is for a unit whose book will no longer stand for what git has.
func (m *Machine) reopen(u *Unit) {
	if j := u.Promotion.Interim; j != nil && j.isDone() {
		u.Promotion.Interim = nil
	}
	switch {
	case u.Change.Phase == Applied:
		u.Change.Phase = Ready
		m.demand(u)
	case u.Change.IsOpen():
	case u.HasSnapshot():
		m.begin(u)
	default:
		m.replaceChange(u, &Job{Phase: Unread})
	}
}
