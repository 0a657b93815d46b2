package lifecycle

import (
	"github.com/holdfast-gitops/holdfast/agent/checks"
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/object"
)

// underTrial returns the status of a unit's objects with what its checks add to that.
func (m *Machine) underTrial(u *rollout.Unit, status apply.Status) apply.Status {
	t, meta := &u.Health.Trial, u.Meta()
	if t.Render != meta.Render {
		*t = checks.Trial{Render: meta.Render}
	}
	isRolledOut := meta.Whole && status.Health.State == object.Healthy
	isUnproven := len(u.InForce().Checks) > 0 && !meta.IsProven() && t.Passed() == ""
	isDue := isRolledOut && isUnproven && u.Listing != rollout.Removed
	if isDue && !t.IsOn {
		m.do(Probe{u.Name})
	}
	wasStopped := t.StopsTimeout()
	t.Switch(isDue, m.Now)
	if wasStopped && !t.StopsTimeout() && m.MayRollBack(u) {
		m.do(Queue{Unit: u.Name, After: minRetry})
	}
	if isDue {
		status.Health, status.Awaits = t.Verdict, health.Cluster
	}
	return status
}

// Question is what a unit's checks are to be asked now.
type Question struct {
	Unit       string
	Checks     []config.Check
	Prometheus config.Prometheus

	render string
}

// QuestionFor returns false for a unit that has none.
func (m *Machine) QuestionFor(name string) (Question, bool) {
	u := m.Unit(name)
	if u == nil || !u.Health.Trial.IsOn {
		return Question{}, false
	}
	return Question{Unit: name, Checks: u.InForce().Checks, Prometheus: m.Branch.Prometheus, render: u.Health.Trial.Render}, true
}

// Probed has an answer for each check of a question.
type Probed struct {
	Question Question
	Answers  []checks.Answer
}

func (e Probed) happen(m *Machine) {
	u := m.Unit(e.Question.Unit)
	if u == nil || !u.Health.Trial.IsOn || u.Health.Trial.Render != e.Question.render {
		return
	}
	u.Health.Trial.Take(e.Question.Checks, e.Answers, m.Now)
	m.touch(u)
	m.do(Report{u.Name})
}
