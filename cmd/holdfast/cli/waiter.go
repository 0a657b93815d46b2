package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// waiter follows the records, and prints each change.
type waiter struct {
	*control.Client
	out output
	// units are the globs of those to print.
	units []string
	// suspendedIsFine is for an install, which may have asked for that.
	suspendedIsFine bool
	// timeout bounds each wait, unless it is zero.
	timeout time.Duration
	shown   map[string]string
}

// verdict says what is still awaited, or nothing, or why waiting is in vain.
type verdict func(control.View) (awaited string, failure error)

func (w *waiter) until(ctx context.Context, judge verdict) error {
	if w.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = withTimeout(ctx, w.timeout)
		defer cancel()
	}
	var failure error
	awaited := "the records have not been read"
	var heartbeat control.Heartbeat
	err := w.Watch(ctx, control.Watcher{
		Named: w.units,
		See: func(v control.View) bool {
			w.progress(v)
			heartbeat = v.Heartbeat
			awaited, failure = judge(v)
			// A record that is about to change is no ground for giving up.
			if unanswered := v.Unanswered(); failure != nil && unanswered != "" {
				awaited, failure = unanswered, nil
			}
			return awaited == "" || failure != nil
		},
		Lost: func(err error) { awaited = err.Error() },
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return badState{errors.New(strings.TrimSuffix(fmt.Sprintf("%v: %s; %s", err, awaited, heartbeat.Why), "; "))}
	case failure != nil:
		return badState{failure}
	default:
		return err
	}
}

func (w *waiter) progress(v control.View) {
	first := w.shown == nil
	if first {
		w.shown = map[string]string{}
	}
	for _, u := range v.Units {
		at := u.AttemptedRevision
		if v.IsSetAside(u) {
			at = u.AppliedRevision
		}
		line := strings.TrimSuffix(fmt.Sprintf("%s: %s, %s at %s: %s", u.Name, u.State, u.Health, revision(at), u.Message), ": ")
		isFine := u.State == record.Synced && u.Health == object.Healthy
		if line != w.shown[u.Name] && config.Selects(w.units, u.Name) && (!first || !isFine) {
			w.out.say("%s", line)
		}
		w.shown[u.Name] = line
	}
}

func revision(full string) string { return cmp.Or(prose.Revision(full), "-") }

func (w *waiter) awaitRecord(ctx context.Context) error {
	return w.until(ctx, func(v control.View) (string, error) {
		if v.Agent.State == "" {
			return "the agent has written no status", nil
		}
		return "", nil
	})
}

// sync asks for one, and waits for its outcome.
func (w *waiter) sync(ctx context.Context, unit string, retries control.Retries) error {
	isHandled, err := w.RequestSync(ctx, unit, retries)
	if err != nil {
		return err
	}
	handled := false
	return w.until(ctx, func(v control.View) (string, error) {
		s, err := v.Unit(unit)
		handled = handled || isHandled(s)
		if err != nil || !handled {
			return "the agent has not finished the sync", err
		}
		followsAgent := unit == "" || s.Settings.Source == ""
		if followsAgent && v.Agent.SourceFailed {
			return "", errors.New(v.Agent.Message)
		}
		if followsAgent && v.IsPinnedBehind() {
			return "", fmt.Errorf("the agent is behind git, since it is pinned at %s", revision(v.Agent.Requests.Pin))
		}
		for _, u := range v.Units {
			if (unit == "" || unit == u.Name) && v.IsSetAside(u) && u.AppliedRevision != u.AttemptedRevision && !w.suspendedIsFine {
				return "", fmt.Errorf("unit %s is behind git: %s", u.Name, u.Message)
			}
		}
		if err := v.Blocker(s); err != nil {
			return "", err
		}
		awaited, failure := w.outcome(s)
		if awaited == "" && failure == nil && w.showDrift(v) > 0 && retries == control.WithForce {
			failure = fmt.Errorf("unit %s still differs from git", unit)
		}
		return awaited, failure
	})
}

// showDrift names the objects that stay unlike git, and counts them.
func (w *waiter) showDrift(v control.View) (count int) {
	for _, u := range v.Units {
		for _, drift := range u.Standing {
			if config.Selects(w.units, u.Name) {
				count++
				w.out.say("unit %s differs from git: %s", u.Name, drift)
			}
		}
	}
	return count
}

func (w *waiter) outcome(s control.Status) (string, error) {
	switch {
	case s.State == record.Suspended && w.suspendedIsFine:
		w.out.say("%s is suspended at %s; see what it would do with holdfast diff, then run holdfast resume", s.Name, revision(s.AttemptedRevision))
	case slices.Contains([]record.State{record.Failed, record.RolledBack, record.Suspended}, s.State):
		return "", fmt.Errorf("%s is %s: %s", s.Name, s.State, s.Message)
	case s.State == record.Synced || s.State == record.Held:
		w.out.say("%s", strings.TrimSuffix(fmt.Sprintf("%s is %s at %s: %s", s.Name, s.State, revision(s.AppliedRevision), s.Message), ": "))
	default:
		return cmp.Or(s.Message, string(s.State)), nil
	}
	return "", nil
}
