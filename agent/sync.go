package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/address"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// A failed sync is tried again for ever. How soon depends on what could mend it.
const (
	minRetry = 250 * time.Millisecond
	// A missing kind costs only a discovery request to look for.
	maxRetryUnserved = 5 * time.Second
	maxRetry         = 30 * time.Second
	maxRetryInvalid  = 5 * time.Minute
)

// attempt is one run of a unit's sync.
type attempt struct {
	unit *unit
	// job is nil if the unit only has to finish what its store says.
	job     *job
	request apply.Request
	// taken is the sync request that this attempt answers.
	taken string

	// head is the job's render. The request has it unless a gate or a pin is in the way.
	head *apply.Render
	// unrendered is why there is no render to go on with, and err why the sync broke off.
	unrendered, err error
	// opens is the first moment from now on at which the unit's windows allow a change.
	now, opens time.Time
	// waiting says which gate holds the job, and closed that it is a window.
	waiting string
	closed  bool
	// again, if not zero, is when the choice of render must be made anew.
	again   time.Duration
	outcome apply.Outcome
}

// sync renders a unit's job if need be, applies what is due, and notes the outcome.
func (a *agent) sync(ctx context.Context, name string) (again time.Duration) {
	t := a.begin(name)
	if t == nil {
		return 0
	}
	// Also while suspended or waiting: siblings must know what moves here.
	if t.job != nil {
		t.head, t.unrendered = a.render(ctx, t.unit, t.job)
	}
	if a.choose(ctx, t) {
		began := time.Now()
		if t.outcome, t.err = t.unit.objects.Sync(ctx, t.request); t.request.Render != nil {
			observe(a.metrics.apply, began, t.failure() == "")
		}
	}
	if a.check(t.err); ctx.Err() != nil {
		return 0
	}
	changed := slices.Concat(t.outcome.Written, t.outcome.Deleted)
	for _, id := range changed {
		a.detector.Forget(id)
	}
	a.seeWrites(changed)
	if a.retire(ctx, t) {
		return 0
	}
	a.refresh(t.unit, true, func() { again = a.conclude(t) })
	a.records.Add(name)
	return again
}

func (a *agent) begin(name string) (t *attempt) {
	a.update(func() {
		u := a.units[name]
		// Before the first poll nobody knows whether the store is what git has.
		if u == nil || !a.polled {
			return
		}
		// Someone asks: try again what was rolled back.
		if u.restore && !u.stale && !u.inReview && !u.suspended && u.objects.Progress().Rejection != "" && u.latest.Tree != nil {
			u.objects.Reject(nil, "")
			a.assign(u, newJob(u.latest, u.spec.Unit))
		}
		t = &attempt{unit: u, job: u.job, taken: u.handled, request: apply.Request{Approval: u.approval, NoHooks: u.storeLost}}
		if u.due, u.running = false, true; !u.stale && !u.inReview {
			t.taken, t.request.Restore = u.taken, u.restore
			u.restore = u.restore && u.suspended
		}
	})
	return t
}

// render returns the job's render, and makes it only once.
func (a *agent) render(ctx context.Context, u *unit, j *job) (*apply.Render, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.mu.Lock()
	j.cancel = cancel
	since := u.answersSince()
	if u.attempts > 0 {
		since = time.Now() // What was fetched may be the cause.
	}
	a.mu.Unlock()
	if j.render != nil || j.broken != nil {
		return j.render, j.broken
	}
	result, err := a.renderTree(ctx, j.snapshot.Tree, j.spec, since, &u.memo)
	read := inputs{Render: result.Inputs, Settings: j.spec.Digest()}
	a.mu.Lock()
	defer a.mu.Unlock()
	// A fact may have changed since it was read.
	if len(result.Inputs.Facts) > 0 {
		defer a.reviews.Add(u.name)
	}
	switch {
	case u.job != j:
		return nil, errors.New("a newer commit has overtaken this one")
	case err == nil:
		j.render = &apply.Render{Revision: j.snapshot.Revision, Manifests: result.Manifests, Namespace: j.spec.Namespace, Inputs: read.encode()}
		u.inputs, u.skipped, u.notices, u.secrets = read, result.Skipped, result.Notices, result.Secrets
		u.fetched, u.reviewFailure = fetchedBy(result.Inputs), ""
		u.objects.Declare(j.render)
		return j.render, nil
	case result.Inputs.Digest != "":
		j.broken, u.inputs = err, read
	case errors.Is(err, render.ErrUnreachable):
	case u.feed != nil:
		poke(u.feed.polls) // The cache may need to be fetched again.
	default:
		a.pollNow()
	}
	u.objects.Know(apply.Broken)
	return nil, err
}

func fetchedBy(inputs render.Inputs) (all []record.Fetched) {
	for _, fact := range inputs.Facts {
		if remote := fact.Remote; remote.URL != "" {
			all = append(all, record.Fetched{URL: address.Redact(remote.URL), Chart: remote.Chart, Version: fact.Version, Digest: fact.Value})
		}
	}
	return all
}

// refresh reads a unit's status, and then calls also under the same lock.
func (a *agent) refresh(u *unit, concluding bool, also func()) {
	u.refreshing.Lock()
	defer u.refreshing.Unlock()
	status := u.objects.Status()
	a.update(func() {
		before := u.status
		// In the middle of a sync only some of its holds are known.
		if u.running && !concluding {
			status.Held, status.Token = before.Held, before.Token
		}
		u.status = status
		if status.Token != before.Token && status.Token != "" {
			a.announce(u.name, true, "PruneHeld", a.heldMessage(u))
		}
		if status.Health.State == object.Healthy {
			u.unwell = time.Time{}
		} else if u.unwell.IsZero() {
			u.unwell = time.Now()
		}
		also()
		a.releaseDependants(u)
	})
}

// conclude takes in an attempt, and returns when to make another.
func (a *agent) conclude(t *attempt) time.Duration {
	u := t.unit
	u.running, u.unwritten, u.handled = false, true, t.taken
	u.turning, u.undecided = u.turning && u.due, t.outcome.Undecided
	a.concludeApproval(t)
	a.announceChanges(t)
	if r := t.request.Render; r != nil && !r.Past && u.objects.HasBegun(r) {
		if u.begun = r; t.outcome.Applied {
			u.begun = nil
		}
	}
	if u.job != t.job || u.suspended {
		return 0 // Another sync is due, or will be on resuming.
	}
	for i, p := range t.outcome.Problems {
		t.outcome.Problems[i].Text = u.secrets.MaskText(p.Text)
	}
	// A unit that goes first may be about to make the Secret.
	if errors.Is(t.unrendered, render.ErrAbsent) && a.dependency(u) != "" {
		t.waiting, t.unrendered = a.dependency(u), nil
	}
	again, failure := t.soonest(), t.failure()
	// Without git, a sync from the store cannot show that an earlier failure has passed.
	if failure == "" && t.job == nil && t.request.Render == nil && !t.request.Current {
		return again
	}
	if failure != "" && failure != u.failure {
		a.announceFailure(u, failure)
	}
	u.failure, u.problems = failure, texts(t.outcome.Problems)
	u.waiting, u.closed = cmp.Or(t.waiting, t.outcome.Waiting), t.closed
	if t.outcome.Undecided && u.waiting == "" {
		u.waiting = "its removals wait until the other units are rendered, in case they have moved there"
	}
	if t.head != nil && t.request.Render == t.head {
		u.skippedHooks = texts(t.outcome.Skipped)
		if t.outcome.Applied && t.err == nil && u.objects.Progress().Inputs != nil {
			// Neither an old commit nor a second render of one says how quick the agent is.
			if at := t.job.snapshot.Time; at.After(a.started) && at.After(u.committed) {
				a.metrics.commitToApplied.Observe(max(time.Since(at), 0).Seconds())
				u.committed = at
			}
			u.job, u.storeLost = nil, false
		}
	}
	if failure == "" {
		u.attempts = 0
		return again
	}
	u.attempts++
	limit := t.retryLimit()
	u.final = limit == 0 || limit == maxRetryInvalid
	return soonest(again, min(minRetry<<min(u.attempts-1, 20), limit))
}

// soonest returns when the attempt, its outcome or a rollback asks for another.
func (t *attempt) soonest() time.Duration {
	var rollback time.Duration
	if u := t.unit; u.mayRollBack() {
		rollback = max(time.Until(u.deadline()), minRetry)
	}
	return soonest(t.again, t.outcome.Again, rollback)
}

// soonest returns the least positive delay, or zero.
func soonest(delays ...time.Duration) time.Duration {
	if delays = slices.DeleteFunc(delays, func(d time.Duration) bool { return d <= 0 }); len(delays) == 0 {
		return 0
	}
	return slices.Min(delays)
}

// failure is the one sentence for what went wrong, or "".
func (t *attempt) failure() string {
	switch problems := t.outcome.Problems; {
	case t.unrendered != nil:
		return t.unrendered.Error()
	case t.err != nil:
		return t.err.Error()
	case len(problems) == 0:
		return ""
	case len(problems) == 1:
		return problems[0].String()
	default:
		texts := make([]string, min(len(problems), 3))
		for i := range texts {
			texts[i] = prose.Line(problems[i].String(), 300)
		}
		return fmt.Sprintf("%d objects failed: %s", len(problems), joinSentences(texts, len(problems)))
	}
}

// retryLimit is the longest wait before the next attempt, or zero if only a new
// commit can help.
func (t *attempt) retryLimit() time.Duration {
	problems := t.outcome.Problems
	switch {
	case t.unit.objects.Refused() != nil, t.job != nil && t.unrendered != nil && errors.Is(t.unrendered, cmp.Or(t.job.broken, t.unit.blocked)) && len(problems) == 0 && t.err == nil:
		return 0
	case slices.ContainsFunc(problems, func(p apply.Problem) bool { return p.Unserved }):
		return maxRetryUnserved
	case len(problems) > 0 && !slices.ContainsFunc(problems, func(p apply.Problem) bool { return !p.Invalid }):
		return maxRetryInvalid
	default:
		return maxRetry
	}
}
