package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// A failed sync is tried again for ever. How soon depends on what could mend it.
const (
	minRetry = 250 * time.Millisecond
	// A missing kind costs only a discovery request to look for.
	maxRetryUnserved = 5 * time.Second
	maxRetry         = 30 * time.Second
	maxRetryInvalid  = 5 * time.Minute
)

// Result is what became of a unit's last sync.
type Result struct {
	Wait Wait
	// Fault says why it failed, Failure is that in one sentence, and Problems are all of them.
	Fault    record.Reason
	Failure  string
	Problems []string
	// Attempts counts the failures in a row.
	Attempts int
	// retryLimit is the longest wait before the next attempt, or zero if only a commit can help.
	retryLimit time.Duration
}

// Synced is the end of a Sync.
type Synced struct {
	Task    Sync
	Outcome plan.Outcome
	Err     error
	// Status is the unit's afterwards, and Retired is set if its store has been destroyed.
	Status  apply.Status
	Retired bool
}

func (e Synced) happen(m *Machine) {
	u, order := m.Unit(e.Task.Order.Unit), e.Task.Order
	u.Work = u.Work.ended()
	m.concludeApproval(u, order.Approval, e.Outcome.Approval)
	for _, mishap := range e.Outcome.Mishaps {
		m.warn("", "HookFailed", "unit "+u.Name+": "+mishap.String())
	}
	if e.Retired && u.Listing == Removed {
		m.retire(u, e.Outcome)
		return
	}
	m.observe(u, e.Status)
	m.announceChanges(u, e)
	u.noteBegun(order.Render, e.Outcome)
	isSuspended := m.IsSuspended(u)
	isCut := isSuspended || e.Outcome.Interrupted
	if u.Asked.Retry == BeingServed {
		u.Asked.Retry = NotAsked
		if isCut {
			u.Asked.Retry = Open
		}
	}
	isOvertaken := e.Task.change != u.Change || e.Task.pin != u.Pin.Job
	switch {
	case isSuspended:
		u.Board.Handled = e.Task.request
		m.retryRenders(u)
	case isCut || isOvertaken:
		m.demand(u)
	default:
		u.Board.Handled = e.Task.request
		m.conclude(u, e)
	}
}

func (u *Unit) noteBegun(render *desired.Render, outcome plan.Outcome) {
	if render == nil || render.Past || !u.Meta().HasBegun(render) {
		return
	}
	u.begun = render
	if outcome.Applied {
		u.begun = nil
	}
}

func (m *Machine) retire(u *Unit, outcome plan.Outcome) {
	m.announce("", "UnitRemoved", strings.TrimSuffix("unit "+u.Name+" is removed: "+changes(outcome), ": "))
	m.Branch.LastRemoval = m.Branch.Attempted
	m.noteRemoval(u.Name)
	i, _ := m.find(u.Name)
	m.units = slices.Concat(m.units[:i], m.units[i+1:])
	m.desired = m.desired.Without(u.Name)
	m.do(Drop{u.Name})
	m.kin.isStale, m.kin.hasMoved = m.kin.isStale || u.Spec.IsDeclared(), true
	if parent := m.Parent(u); parent != nil {
		parent.Family.Children = slices.DeleteFunc(slices.Clone(parent.Family.Children), func(name string) bool { return name == u.Name })
		m.touch(parent)
		m.demand(parent)
	}
	m.releaseWaiters(u.Name)
	m.do(Report{u.Name})
	m.do(Report{""})
}

// conclude takes in a sync that has run for the unit's present target.
func (m *Machine) conclude(u *Unit, e Synced) {
	order, j := e.Task.Order, e.Task.choice.job
	u.Pin.Turning, u.Rollback.Returning = false, false
	next := resultOf(u, e)
	// Without git, a sync from the store cannot show that an earlier failure has passed.
	isBlind := order.Render == nil && !order.Current && !u.Change.IsOpen()
	if next.Failure != "" && next.Failure != u.Result.Failure {
		m.announceFailure(u, j, next.Failure)
	}
	if next.Failure != "" || !isBlind {
		u.Result = next
	} else {
		u.awaitGit()
	}
	m.notePause(u)
	if j != nil {
		u.Diary.SkippedHooks = prose.Texts(e.Outcome.Skipped)
	}
	if j != nil && e.hasApplied() && u.Meta().Inputs != nil {
		j.Phase, u.Store = Applied, Sound
	}
	if order.Render != nil && u.Meta().Whole {
		m.releaseDropped(u)
	}
	m.retryRenders(u)
	if again := m.nextAttempt(u, e, next); again > 0 {
		m.do(Queue{Unit: u.Name, After: again})
	}
	// After an earlier commit, the record must say what the newest waits for.
	hasNewer := j != nil && j != u.Change && j.isDone()
	if u.Change.Phase == Rendering || hasNewer {
		m.demand(u)
	}
}

// awaitGit keeps the last result, which no retry can change until git is read.
func (u *Unit) awaitGit() {
	u.Result.retryLimit = 0
	isUnfinished := u.Change.Inputs.Settings == "" && u.Pin.Job == nil
	if isUnfinished && u.Store != Outdated {
		u.Result.Wait = cmp.Or(u.Result.Wait, Wait{Reason: record.ReasonUnfinished})
	}
}

func (e Synced) hasApplied() bool { return e.Outcome.Applied && e.Err == nil }

// retryRenders has what was unavailable rendered again, also while nothing else calls for a sync.
func (m *Machine) retryRenders(u *Unit) {
	for _, j := range []*Job{u.Change, u.Pin.Job, u.Return, u.Promotion.Interim} {
		if j != nil && j.Phase == Unavailable {
			j.Phase = Retrying
			m.do(Queue{Unit: u.Name, After: maxRetry})
		}
	}
}

// nextAttempt returns when a unit needs a sync that no event will ask for, or zero.
func (m *Machine) nextAttempt(u *Unit, e Synced, result Result) time.Duration {
	again := e.Outcome.Again
	if result.Attempts > 0 {
		again = soonest(again, min(minRetry<<min(result.Attempts-1, 20), result.retryLimit))
	}
	if wait := e.Task.choice.Wait; wait.Reason == record.ReasonWindow || wait.Reason == record.ReasonFrozen {
		again = soonest(again, clockCheck)
		if !wait.Opens.IsZero() {
			again = soonest(again, max(wait.Opens.Sub(m.now), time.Millisecond))
		}
	}
	if m.mayRollBack(u) {
		again = soonest(again, max(u.Deadline().Sub(m.now), minRetry))
	}
	if next := m.choose(u).Render; next != nil && next != e.Task.Order.Render {
		again = soonest(again, minRetry)
	}
	return again
}

func resultOf(u *Unit, e Synced) Result {
	c, problems := e.Task.choice, e.Outcome.Problems
	r := Result{Wait: waitOf(c, e.Outcome), Problems: prose.Texts(problems)}
	switch {
	case c.Err != nil:
		r.Fault, r.Failure = c.Fault, c.Err.Error()
	case e.Err != nil:
		r.Fault, r.Failure = record.ReasonApplyFailed, e.Err.Error()
	case len(problems) > 0:
		r.Fault, r.Failure = record.ReasonApplyFailed, summarize(r.Problems)
	default:
		return r
	}
	r.Attempts, r.retryLimit = u.Result.Attempts+1, retryLimit(u, e)
	return r
}

var waitReasons = map[plan.Awaitable]record.Reason{
	plan.Health: record.ReasonHealth, plan.Hook: record.ReasonHook, plan.Handover: record.ReasonHandover, plan.OwnersRender: record.ReasonSiblings,
	plan.OtherTool: record.ReasonOtherTool,
}

func waitOf(c Choice, outcome plan.Outcome) Wait {
	switch wait := outcome.Wait; {
	case c.Wait.Reason != "":
		return c.Wait
	case wait.For != plan.Nothing:
		return Wait{Reason: waitReasons[wait.For], Unit: wait.Unit, Text: wait.Text, Advice: wait.Advice}
	case outcome.Undecided:
		return Wait{Reason: record.ReasonSiblings}
	default:
		return Wait{}
	}
}

func retryLimit(u *Unit, e Synced) time.Duration {
	problems := e.Outcome.Problems
	isUnserved := func(p plan.Problem) bool { return p.Unserved }
	mayPass := func(p plan.Problem) bool { return !p.Invalid }
	needsCommit := u.Pin.Job == nil && u.Return == nil && !slices.Contains([]Phase{Unavailable, Retrying}, u.Change.Phase)
	switch {
	case u.Store == OfLaterRelease:
		return 0
	case slices.ContainsFunc(problems, isUnserved):
		return maxRetryUnserved
	case e.Err != nil || slices.ContainsFunc(problems, mayPass):
		return maxRetry
	case len(problems) > 0:
		return maxRetryInvalid
	case needsCommit:
		return 0
	default:
		return maxRetry
	}
}
