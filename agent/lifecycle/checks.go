package lifecycle

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// A check is asked twenty times in its time, within these bounds.
const (
	minProbeInterval = time.Second
	maxProbeInterval = 15 * time.Second
)

// trial is how a render stands with the unit's checks, from when its objects are healthy.
type trial struct {
	render string
	// isOn is set while the checks are being asked.
	isOn bool
	// since has, for each check that holds, when it began to.
	since map[string]time.Time
	// verdict is the last that they came to.
	verdict object.Health
	// stopped is since when the unit's timeout has not run, and credit is for how long it did not before.
	stopped time.Time
	credit  time.Duration
}

func (t *trial) stopClock(isStopped bool, now time.Time) {
	switch {
	case isStopped && t.stopped.IsZero():
		t.stopped = now
	case !isStopped && !t.stopped.IsZero():
		t.credit, t.stopped = t.credit+now.Sub(t.stopped), time.Time{}
	}
}

// checked returns the fingerprint of the render that has passed, if any.
func (t *trial) checked() string {
	if t.verdict.State != object.Healthy {
		return ""
	}
	return t.render
}

// underTrial returns the status of a unit's objects with what its checks add to that.
func (m *Machine) underTrial(u *Unit, status apply.Status) apply.Status {
	t, meta := &u.Health.trial, u.Meta()
	if t.render != meta.Render {
		*t = trial{render: meta.Render}
	}
	isRolledOut := meta.Whole && status.Health.State == object.Healthy
	isDue := isRolledOut && len(u.InForce().Checks) > 0 && !meta.IsProven() && u.Listing != Removed && t.checked() == ""
	if isDue && !t.isOn {
		t.since, t.verdict = nil, object.Health{State: object.Progressing, Reason: "its checks have not been asked yet"}
		m.do(Probe{u.Name})
	}
	wasStopped := !t.stopped.IsZero()
	t.isOn = isDue
	t.stopClock(isDue && t.verdict.State != object.Degraded, m.now)
	if wasStopped && t.stopped.IsZero() && m.mayRollBack(u) {
		m.do(Queue{Unit: u.Name, After: minRetry})
	}
	if isDue {
		status.Health, status.Awaits = t.verdict, health.Cluster
	}
	return status
}

// Question is what a unit's checks are to be asked now.
type Question struct {
	Unit       string
	Checks     []config.Check
	Prometheus config.Prometheus
	// Interval is the time until the next.
	Interval time.Duration

	render string
}

// QuestionFor returns false for a unit that has none.
func (m *Machine) QuestionFor(name string) (Question, bool) {
	u := m.Unit(name)
	if u == nil || !u.Health.trial.isOn {
		return Question{}, false
	}
	q := Question{Unit: name, Checks: u.InForce().Checks, Prometheus: m.Branch.prometheus, Interval: maxProbeInterval, render: u.Health.trial.render}
	for _, check := range q.Checks {
		q.Interval = min(q.Interval, max(time.Duration(check.For)/20, minProbeInterval))
	}
	return q, true
}

// Answer has the value of each series that a query returned, or why there is none.
type Answer struct {
	Values []float64
	Err    error
}

// Probed has an answer for each check of a question.
type Probed struct {
	Question Question
	Answers  []Answer
}

func (e Probed) happen(m *Machine) {
	u := m.Unit(e.Question.Unit)
	if u == nil || !u.Health.trial.isOn || u.Health.trial.render != e.Question.render {
		return
	}
	t := &u.Health.trial
	since, worst := map[string]time.Time{}, object.Health{State: object.Healthy}
	for i, check := range e.Question.Checks {
		verdict := judgeAnswer(check, e.Answers[i])
		if verdict.State == object.Healthy {
			since[check.Name] = cmp.Or(t.since[check.Name], m.now)
			verdict = judgeHolding(check, m.now.Sub(since[check.Name]))
		}
		if verdict.State.WorseThan(worst.State) {
			worst = verdict
		}
	}
	t.since, t.verdict = since, worst
	m.touch(u)
	m.do(Report{u.Name})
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
