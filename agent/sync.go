package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/apply"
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

// attempt is one run of a unit's sync.
type attempt struct {
	unit *unit
	// job is nil if the unit only has to finish what its store says.
	job     *job
	request apply.Request
	// taken is the sync request that this attempt answers.
	taken string

	// unrendered is why the job has no render, and err why the sync broke off.
	unrendered, err error
	outcome         apply.Outcome
}

// sync renders a unit's job if need be, applies it, and notes the outcome.
func (a *agent) sync(ctx context.Context, name string) (again time.Duration) {
	t := a.begin(name)
	if t == nil {
		return 0
	}
	if t.job != nil {
		t.request.Render, t.unrendered = a.render(ctx, t.unit, t.job)
	}
	a.mu.Lock()
	// What a broken or overtaken commit declares is unknown, so nothing may go.
	t.request.Current = a.sourceFailure == "" && t.unrendered == nil && t.unit.job == t.job
	a.mu.Unlock()
	t.outcome, t.err = t.unit.objects.Sync(ctx, t.request)
	if a.check(t.err); ctx.Err() != nil {
		return 0
	}
	for _, id := range slices.Concat(t.outcome.Written, t.outcome.Deleted) {
		a.detector.Forget(id)
	}
	a.refresh(t.unit, func() { again = a.conclude(t) })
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
		if u.due = false; u.suspended {
			u.handled = u.taken
			a.touch(name)
			return
		}
		t = &attempt{unit: u, job: u.job, taken: u.taken, request: apply.Request{Approval: u.approval, Restore: u.restore}}
		u.running, u.restore = true, false
	})
	return t
}

// render returns the job's render, and makes it only once.
func (a *agent) render(ctx context.Context, u *unit, j *job) (*apply.Render, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.mu.Lock()
	j.cancel = cancel
	a.mu.Unlock()
	if j.render != nil || j.broken != nil {
		return j.render, j.broken
	}
	result, err := a.renderer.Render(ctx, j.snapshot.Tree, renderUnit(j.spec))
	read := inputs{Render: result.Inputs, Settings: j.spec.Digest()}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err == nil:
		j.render = &apply.Render{Revision: j.snapshot.Revision, Manifests: result.Manifests, Namespace: j.spec.Namespace, Inputs: read.encode()}
	case result.Inputs.Digest != "":
		j.broken = err
	default:
		a.pollNow() // The cache may need to be fetched again.
		return nil, err
	}
	if u.job == j {
		u.inputs, u.skipped = read, result.Skipped
	}
	return j.render, err
}

// refresh reads a unit's status, and then calls also under the same lock.
func (a *agent) refresh(u *unit, also func()) {
	u.refreshing.Lock()
	defer u.refreshing.Unlock()
	status := u.objects.Status()
	a.update(func() {
		before := u.status
		u.status = status
		if status.Token != before.Token && status.Token != "" {
			a.announce(u.name, true, "PruneHeld", a.heldMessage(u))
		}
		also()
	})
}

// conclude takes in an attempt, and returns when to make another.
func (a *agent) conclude(t *attempt) time.Duration {
	u := t.unit
	u.running, u.unwritten, u.handled = false, true, t.taken
	a.concludeApproval(t)
	a.announceChanges(t)
	if u.job != t.job || u.suspended {
		return 0 // Another sync is due, or will be on resuming.
	}
	failure := t.failure()
	// Without git, a sync from the store cannot show that an earlier failure has passed.
	if failure == "" && t.job == nil && !t.request.Current {
		return t.outcome.Again
	}
	if failure != "" && failure != u.failure {
		a.announceFailure(u, failure)
	}
	u.failure, u.problems = failure, nil
	for _, p := range t.outcome.Problems {
		u.problems = append(u.problems, p.String())
	}
	if t.job != nil && t.job.render != nil && t.outcome.Applied && t.err == nil {
		if _, stored := u.objects.Applied(); stored != nil {
			u.job = nil
		}
	}
	if failure == "" {
		u.attempts = 0
		return t.outcome.Again
	}
	u.attempts++
	limit := t.retryLimit()
	u.final = limit == 0 || limit == maxRetryInvalid
	return min(minRetry<<min(u.attempts-1, 20), limit)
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
	case t.unit.objects.Refused() != nil, t.job != nil && t.job.broken != nil && len(problems) == 0 && t.err == nil:
		return 0
	case slices.ContainsFunc(problems, func(p apply.Problem) bool { return p.Unserved }):
		return maxRetryUnserved
	case len(problems) > 0 && !slices.ContainsFunc(problems, func(p apply.Problem) bool { return !p.Invalid }):
		return maxRetryInvalid
	default:
		return maxRetry
	}
}
