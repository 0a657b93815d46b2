// Package checks judges a new render by the answers that Prometheus gives to its unit's queries. It does no I/O.
package checks

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Trial is how a render stands with its unit's checks, from when its objects are healthy.
type Trial struct {
	// Render is the fingerprint of the render on trial.
	Render string
	// IsOn is set while the checks are being asked.
	IsOn bool
	// Verdict is the last that they came to.
	Verdict object.Health
	// Fault is set while a check has an invalid query, which is an error of the settings and says nothing of the render.
	Fault string
	// Credit is for how long the unit's timeout has not run, until it last went on.
	Credit time.Duration

	// since has, for each check that holds, when it began to.
	since map[string]time.Time
	// stopped is since when the unit's timeout has not run.
	stopped time.Time
}

// Switch begins, continues or ends the asking. The unit's timeout does not run meanwhile, unless a check fails.
func (t *Trial) Switch(isOn bool, now time.Time) {
	if isOn && !t.IsOn {
		t.since, t.Verdict = nil, object.Health{State: object.Progressing, Reason: "its checks have not been asked yet"}
	}
	if t.IsOn = isOn; !isOn {
		t.Fault = ""
	}
	switch stops := isOn && t.Verdict.State != object.Degraded; {
	case stops && !t.StopsTimeout():
		t.stopped = now
	case !stops && t.StopsTimeout():
		t.Credit, t.stopped = t.Credit+now.Sub(t.stopped), time.Time{}
	}
}

// StopsTimeout reports whether the unit's timeout is not running now.
func (t *Trial) StopsTimeout() bool { return !t.stopped.IsZero() }

// Passed returns the fingerprint of the render if it has passed, or "".
func (t *Trial) Passed() string {
	if t.Verdict.State != object.Healthy {
		return ""
	}
	return t.Render
}

// Take takes in one answer for each check. The worst gives the verdict.
func (t *Trial) Take(checks []config.Check, answers []Answer, now time.Time) {
	since, worst := map[string]time.Time{}, object.Health{State: object.Healthy}
	t.Fault = ""
	for i, check := range checks {
		verdict := judgeAnswer(check, answers[i])
		if errors.Is(answers[i].Err, ErrQuery) {
			t.Fault = cmp.Or(t.Fault, verdict.Reason)
		}
		if verdict.State == object.Healthy {
			since[check.Name] = cmp.Or(t.since[check.Name], now)
			verdict = judgeHolding(check, now.Sub(since[check.Name]))
		}
		if verdict.State.WorseThan(worst.State) {
			worst = verdict
		}
	}
	t.since, t.Verdict = since, worst
}

// Interval returns the time between two askings of the checks.
func Interval(checks []config.Check) time.Duration {
	interval := maxProbeInterval
	for _, check := range checks {
		interval = min(interval, max(time.Duration(check.For)/20, minProbeInterval))
	}
	return interval
}

// A check is asked twenty times in its time, within these bounds.
const (
	minProbeInterval = time.Second
	maxProbeInterval = 15 * time.Second
)

// ErrQuery is wrapped by an Answer's error if asking again cannot help.
var ErrQuery = errors.New("its query is invalid")

// Answer has the value of each series that a query returned, or why there is none.
type Answer struct {
	Values []float64
	Err    error
}

// judgeAnswer calls nothing Degraded but a value that is out of bounds.
func judgeAnswer(check config.Check, answer Answer) object.Health {
	if answer.Err != nil {
		return object.Health{State: object.Progressing, Reason: fmt.Sprintf("check %s cannot be asked: %v", check.Name, answer.Err)}
	}
	numbers := slices.DeleteFunc(slices.Clone(answer.Values), math.IsNaN)
	switch {
	case len(numbers) == 0:
		return object.Health{State: object.Progressing, Reason: fmt.Sprintf("check %s has no data", check.Name)}
	case check.Max != nil && slices.Max(numbers) > *check.Max:
		return object.Health{State: object.Degraded, Reason: fmt.Sprintf("check %s is %.4g, above %g", check.Name, slices.Max(numbers), *check.Max)}
	case check.Min != nil && slices.Min(numbers) < *check.Min:
		return object.Health{State: object.Degraded, Reason: fmt.Sprintf("check %s is %.4g, below %g", check.Name, slices.Min(numbers), *check.Min)}
	case len(numbers) < len(answer.Values):
		return object.Health{State: object.Progressing, Reason: fmt.Sprintf("check %s has no number for %d of its %d series", check.Name, len(answer.Values)-len(numbers), len(answer.Values))}
	default:
		return object.Health{State: object.Healthy}
	}
}

func judgeHolding(check config.Check, held time.Duration) object.Health {
	if held >= time.Duration(check.For) {
		return object.Health{State: object.Healthy}
	}
	return object.Health{State: object.Progressing, Reason: fmt.Sprintf("check %s has held for %s of %s", check.Name, prose.Elapsed(held), prose.Span(time.Duration(check.For)))}
}
