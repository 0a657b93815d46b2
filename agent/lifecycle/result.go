package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/timing"
)

// clockCheck bounds a wait for a window, since timers do not follow a clock that is set.
const clockCheck = time.Minute

// A failed sync is tried again for ever. How soon depends on what could mend it.
const (
	minRetry = 250 * time.Millisecond
	// A missing kind costs only a discovery request to look for.
	maxRetryUnserved = 5 * time.Second
	maxRetry         = 30 * time.Second
	maxRetryInvalid  = 5 * time.Minute
)

// Synced is the end of a Sync.
type Synced struct {
	Task    Sync
	Outcome plan.Outcome
	Err     error
	// Status is the unit's afterwards, and Retired is set if its store has been destroyed.
	Status  apply.Status
	Retired bool
	// Adoption is what the task has found out, if it was to examine a render.
	Adoption rollout.Adoption
}

func (e Synced) happen(m *Machine) {
	u, order := m.Unit(e.Task.Order.Unit), e.Task.Order
	u.Work = u.Work.Ended()
	m.concludeApproval(u, order.Approval, e.Outcome.Approval)
	for _, mishap := range e.Outcome.Mishaps {
		m.warn("", "HookFailed", "unit "+u.Name+": "+mishap.String())
	}
	if e.Retired && u.Listing == rollout.Removed {
		m.retire(u, e.Outcome)
		return
	}
	m.noteCustody(u, e)
	m.observe(u, e.Status)
	m.announceChanges(u, e)
	noteBegun(u, order.Render, e.Outcome)
	isSuspended := m.IsSuspended(u)
	isCut := isSuspended || e.Outcome.Interrupted || e.Adoption != rollout.Unexamined
	if u.Asked.Retry == rollout.BeingServed {
		u.Asked.Retry = rollout.NotAsked
		if isCut {
			u.Asked.Retry = rollout.Open
		}
		// A suspension refuses force, and does not put it off.
		u.Asked.IsForced = u.Asked.IsForced && isCut && !isSuspended
	}
	isOvertaken := e.Task.change != u.Newest || e.Task.pin != u.Pinned
	switch {
	case isSuspended:
		u.Requests.Handled = e.Task.request
		m.retryRenders(u)
	case isCut || isOvertaken:
		m.demand(u)
	default:
		u.Requests.Handled = e.Task.request
		m.conclude(u, e)
	}
}

func noteBegun(u *rollout.Unit, render *desired.Render, outcome plan.Outcome) {
	if render == nil || render.Past || !u.Meta().HasBegun(render) {
		return
	}
	u.InProgress = rollout.Rendered(render)
	if outcome.Applied {
		u.InProgress = nil
	}
}

func (m *Machine) retire(u *rollout.Unit, outcome plan.Outcome) {
	m.announceRemoval(u, outcome)
	m.Branch.LastRemoval = m.Branch.Attempted
	m.Promoter.Remove(u)
	m.Delete(u)
	delete(m.inputs.looked, u.Name)
	delete(m.footprints, u.Name)
	m.desired = m.desired.Without(u.Name)
	m.do(Drop{u.Name})
	m.hasMoved = true
	if parent := m.Parent(u); parent != nil {
		m.touch(parent)
		m.demand(parent)
	}
	m.releaseWaiters(u.Name)
	m.do(Report{u.Name})
	m.do(Report{""})
}

// conclude takes in a sync that has run for the unit's present target.
func (m *Machine) conclude(u *rollout.Unit, e Synced) {
	order, j := e.Task.Order, e.Task.choice.Admitted
	u.IsTurning, u.IsReturning = false, false
	next := resultOf(u, e)
	// Without git, a sync from the store cannot show that an earlier failure has passed.
	isBlind := !u.IsTools() && order.Render == nil && !order.Current && !u.Newest.IsOpen()
	if next.Failure != "" && next.Failure != u.Result.Failure {
		m.announceFailure(u, j, next.Failure)
	}
	if next.Failure != "" || !isBlind {
		u.Result = next
	} else {
		awaitGit(u)
	}
	m.notePause(u)
	if j != nil {
		u.Diary.SkippedHooks = prose.Texts(e.Outcome.Skipped)
	}
	if j != nil && e.hasApplied() && u.Meta().Inputs != nil {
		j.Phase, u.Store = rollout.Applied, rollout.Sound
	}
	if order.Render != nil && u.Meta().Whole {
		m.releaseDropped(u)
	}
	m.retryRenders(u)
	if again := m.nextAttempt(u, e, next); again > 0 {
		m.do(Queue{Unit: u.Name, After: again})
	}
	// After an earlier commit, the record must say what the newest waits for.
	hasNewer := j != nil && j != u.Newest && j.IsDone()
	if u.Newest.Phase == rollout.Rendering || hasNewer {
		m.demand(u)
	}
}

// awaitGit keeps the last result, which no retry can change until git is read.
func awaitGit(u *rollout.Unit) {
	u.Result.RetryLimit = 0
	isUnfinished := u.Newest.Inputs.Settings == "" && u.Pinned == nil
	if isUnfinished && u.Store != rollout.Outdated {
		u.Result.Wait = cmp.Or(u.Result.Wait, rollout.Wait{Reason: record.ReasonUnfinished})
	}
}

func (e Synced) hasApplied() bool { return e.Outcome.Applied && e.Err == nil }

// retryRenders has what was unavailable rendered again, also while nothing else calls for a sync.
func (m *Machine) retryRenders(u *rollout.Unit) {
	for _, j := range u.All() {
		if j.Phase == rollout.Unavailable {
			j.Phase = rollout.Retrying
			m.do(Queue{Unit: u.Name, After: maxRetry})
		}
	}
}

// nextAttempt returns when a unit needs a sync that no event will ask for, or zero.
func (m *Machine) nextAttempt(u *rollout.Unit, e Synced, result rollout.Result) time.Duration {
	again := e.Outcome.Again
	if e.Task.Order.Render != nil {
		again = timing.Sooner(again, m.planRetry(u))
	}
	if result.Attempts > 0 {
		again = timing.Sooner(again, min(minRetry<<min(result.Attempts-1, 20), result.RetryLimit))
	}
	if wait := e.Task.choice.Wait; wait.Reason == record.ReasonWindow || wait.Reason == record.ReasonFrozen {
		again = timing.Sooner(again, clockCheck)
		if !wait.Opens.IsZero() {
			again = timing.Sooner(again, max(wait.Opens.Sub(m.Now), time.Millisecond))
		}
	}
	if m.MayRollBack(u) {
		again = timing.Sooner(again, max(u.Deadline().Sub(m.Now), minRetry))
	}
	if next := m.Choose(u).Render; next != nil && next != e.Task.Order.Render && !u.IsTools() && e.Task.Examine == nil {
		again = timing.Sooner(again, minRetry)
	}
	return again
}

func resultOf(u *rollout.Unit, e Synced) rollout.Result {
	c, problems := e.Task.choice, e.Outcome.Problems
	r := rollout.Result{Wait: waitOf(c, e.Outcome), Problems: prose.Texts(problems)}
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
	r.Attempts, r.RetryLimit = u.Result.Attempts+1, retryLimit(u, e)
	return r
}

var waitReasons = map[plan.Awaitable]record.Reason{
	plan.Health: record.ReasonHealth, plan.Hook: record.ReasonHook, plan.Handover: record.ReasonHandover, plan.OwnersRender: record.ReasonSiblings,
	plan.Dependency: record.ReasonDependency,
}

func waitOf(c rollout.Choice, outcome plan.Outcome) rollout.Wait {
	switch wait := outcome.Wait; {
	case c.Wait.Reason != "":
		return c.Wait
	case wait.For != plan.Nothing:
		return rollout.Wait{Reason: waitReasons[wait.For], Unit: wait.Unit, Text: wait.Text, Advice: wait.Advice}
	case outcome.Undecided:
		return rollout.Wait{Reason: record.ReasonSiblings}
	default:
		return rollout.Wait{}
	}
}

func retryLimit(u *rollout.Unit, e Synced) time.Duration {
	problems := e.Outcome.Problems
	isUnserved := func(p plan.Problem) bool { return p.Unserved }
	mayPass := func(p plan.Problem) bool { return !p.Invalid }
	needsCommit := u.Pinned == nil && u.BeforePin == nil && !slices.Contains([]rollout.Phase{rollout.Unavailable, rollout.Retrying}, u.Newest.Phase)
	switch {
	case u.Store == rollout.OfLaterRelease:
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
