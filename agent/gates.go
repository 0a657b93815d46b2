package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/internal/below/schedule"
	"github.com/holdfast-gitops/holdfast/object"
)

// clockCheck bounds a wait for a window, since timers do not follow a clock that is set.
const clockCheck = time.Minute

// choose decides which render an attempt applies: a pinned one, the job's, the
// last healthy one, or none. It reports whether to sync at all.
func (a *agent) choose(ctx context.Context, t *attempt) bool {
	u := t.unit
	a.mu.Lock()
	suspended, pin, spec, overdue := u.suspended, u.pin, u.spec, u.mayRollBack() && time.Now().After(u.deadline())
	a.mu.Unlock()
	switch {
	case suspended:
		return false
	case pin != "":
		t.request.Render, t.unrendered = a.pinnedRender(ctx, u, pin)
		t.request.Current = t.request.Render != nil
		return true
	}
	// The health may have changed since it was last looked at.
	var health object.Health
	if overdue = overdue && a.detector.Listed(); overdue {
		health = u.objects.Status().Health
	}
	if t.now = time.Now(); t.head != nil {
		if windows, _, err := spec.Schedule(); err == nil {
			t.opens = schedule.Opens(windows, t.now)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.chooseUnpinned(t, overdue, health)
	return true
}

func (a *agent) chooseUnpinned(t *attempt, overdue bool, health object.Health) {
	u := t.unit
	// What an unreadable, broken or overtaken commit declares is unknown, so nothing may go.
	current := u.job == t.job && (u.feed == nil && a.sourceFailure == "" || u.feed != nil && u.feed.failure == "" && !u.stale)
	underWay := t.head != nil && u.objects.HasBegun(t.head)
	admitted := a.admit(t, underWay)
	// A newer commit is given its chance first, but not if it has already failed to begin.
	if overdue && (!admitted || underWay || u.attempts > 0) && u.mayRollBack() {
		if a.reject(t, health, underWay); admitted && !underWay {
			t.again = minRetry
		}
		admitted = false
	}
	switch progress := u.objects.Progress(); {
	case admitted:
		u.objects.Reject(nil, "")
		t.request.Render, t.request.Current = t.head, current
	case progress.Rejection != "":
		t.request.Render, _ = u.objects.LastHealthy() // There is one, or nothing was rejected.
		t.request.Current = true
	case t.closed && u.begun != nil && !progress.Whole && !progress.HookFailed && u.objects.HasBegun(u.begun):
		t.request.Render = u.begun
	default:
		t.request.Current = current && t.job == nil
	}
}

// admit reports whether the job's render may be applied now. One that has
// begun is finished, whatever window has closed since, unless it is to start over.
func (a *agent) admit(t *attempt, underWay bool) bool {
	u, progress := t.unit, t.unit.objects.Progress()
	// A rejected render may have proved itself since, under a pin.
	if t.head == nil || bytes.Equal(progress.RejectedInputs, t.head.Inputs) && (!underWay || !progress.Proven) {
		return false
	}
	if t.unrendered = u.blocked; u.blocked != nil || underWay && (!progress.HookFailed || !t.request.Restore) {
		return u.blocked == nil
	}
	if t.waiting, t.again = a.window(t); t.waiting != "" {
		t.closed = true
	} else {
		t.waiting = a.dependency(u)
	}
	return t.waiting == ""
}

// window says why the unit's windows hold its job, and when to look again.
func (a *agent) window(t *attempt) (waiting string, again time.Duration) {
	u, now, opens := t.unit, t.now, t.opens
	for _, commit := range []string{u.requests.OverrideWindow, a.requests.OverrideWindow} {
		if prose.IsRevision(commit, u.attempted) || prose.IsRevision(commit, u.latest.Revision) {
			return "", 0
		}
	}
	when := "its windows never open"
	switch _, _, invalid := u.spec.Schedule(); {
	case invalid != nil:
		when = "its windows are invalid"
	case opens.Equal(now):
		return "", 0
	case !opens.IsZero():
		when, again = "the window opens at "+opens.UTC().Format(time.RFC3339), opens.Sub(now)
	}
	return fmt.Sprintf("%s is held: %s; to apply it now, run: kubectl -n %s annotate configmap %s --overwrite %s=%s", prose.Revision(u.attempted), when,
		a.options.Namespace, record.Name(a.options.Name, u.name), object.AnnotationOverrideWindow, u.attempted), soonest(again, clockCheck)
}

// dependency says which unit must go first. For units that are removed together
// the order is reversed, so that custom resources go before their operator.
func (a *agent) dependency(u *unit) string {
	if u.removed {
		for _, other := range a.sortedUnits() {
			if other.removed && other.objects.Settings().Source == u.objects.Settings().Source && slices.Contains(other.spec.DependsOn, u.name) {
				return fmt.Sprintf("it is removed once unit %s, which depends on it, is gone", other.name)
			}
		}
		return ""
	}
	for _, name := range u.spec.DependsOn {
		if other := a.units[name]; other != nil && !other.isReady() && !other.hasGivenUpBefore(u) {
			other.ready = false
			return fmt.Sprintf("it depends on unit %s, which is not yet applied and healthy", name)
		}
	}
	return ""
}

// isReady reports whether the unit has no change under way, and has been healthy
// at its render. Its health now does not count: that would block a fix.
func (u *unit) isReady() bool {
	progress := u.objects.Progress()
	return progress.Proven && (u.pin != "" || u.job == nil && !u.stale && progress.Rejection == "")
}

// hasGivenUpBefore reports whether the unit was rolled back from another commit
// than the one that changed its dependant, so that it has no change under way.
func (u *unit) hasGivenUpBefore(dependant *unit) bool {
	progress := u.objects.Progress()
	return progress.Rejection != "" && progress.Proven && !u.isBusy() && u.attempted != dependant.attempted && u.began.Before(dependant.began)
}

func (a *agent) releaseDependants(u *unit) {
	was := u.ready
	if u.ready = u.isReady(); was || !u.ready {
		return
	}
	for _, other := range a.units {
		if other.job != nil && slices.Contains(other.spec.DependsOn, u.name) {
			a.demand(other)
		}
	}
}

// mayRollBack reports whether the unit goes back if its deadline passes.
func (u *unit) mayRollBack() bool {
	progress := u.objects.Progress()
	return u.spec.Rollback && u.pin == "" && !u.removed && progress.CanReturn && progress.Rejection == ""
}

func (a *agent) reject(t *attempt, health object.Health, underWay bool) {
	u, progress := t.unit, t.unit.objects.Progress()
	rejected := progress.Inputs
	if underWay {
		rejected = t.head.Inputs
	} else if rejected == nil {
		rejected = json.RawMessage("{}") // The commit has been overtaken.
	}
	why := fmt.Sprintf("went back to %s, because the unit was not healthy within %s: %s",
		prose.Revision(progress.HealthyRevision), time.Duration(u.spec.Timeout), cmp.Or(health.Reason, u.failure, u.waiting, "its sync did not finish"))
	u.objects.Reject(rejected, why)
	u.turning, u.began = true, time.Now()
	u.remember(u.attempted, record.RolledBack, why)
	a.announce(u.name, true, "RolledBack", why)
}
