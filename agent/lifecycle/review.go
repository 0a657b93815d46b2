package lifecycle

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/render"
)

// A render can depend on facts outside git: a chart's newest version, a Secret,
// the cluster's APIs. A review asks whether they still hold.

// askForAnswers has a unit reviewed with fresh answers. Only a single sync, or one
// that was asked for, must have them before it reports.
func (m *Machine) askForAnswers(u *rollout.Unit) {
	if m.isSingleSync || u.Asked.Retry != rollout.NotAsked {
		m.awaitAnswers(u)
		return
	}
	u.Asked.At = m.Now
	if u.HasFacts() {
		m.do(Review{u.Name})
	}
}

// awaitAnswers has a unit reviewed with fresh answers, and synced after that.
func (m *Machine) awaitAnswers(u *rollout.Unit) {
	u.Asked.At = m.Now
	if u.HasFacts() {
		u.Asked.Answers = rollout.Open
		m.do(Review{u.Name})
	}
}

// Reviewed is the end of a review.
type Reviewed struct {
	Unit string
	// Digest is that of the inputs, and Asked the unit's Asked.At, when it began.
	Digest string
	Asked  time.Time
	// Outdated is set if a fact no longer holds.
	Outdated bool
	// Contents are those of the inputs' files, if the unit lacks them.
	Contents render.Contents
	Err      error
}

func (e Reviewed) happen(m *Machine) {
	u := m.Unit(e.Unit)
	if u == nil {
		return
	}
	failure := ""
	if e.Err != nil {
		failure = "its last render stays, because its inputs cannot be checked: " + e.Err.Error()
	}
	if failure != u.Diary.ReviewFailure {
		u.Diary.ReviewFailure = failure
		m.do(Report{u.Name})
	}
	if e.Contents != nil && e.Digest == u.Newest.Inputs.Render.Digest && m.Promoter.LacksContent(u) {
		m.Promoter.Describe(u, u.Newest, e.Contents, u.Spec.Unit)
		m.touch(u)
	}
	isOutdated := e.Outdated && e.Digest == u.Newest.Inputs.Render.Digest
	// A pin stays as it is, and without a snapshot there is nothing to render. The next brings another review.
	isPinned := m.IsAtBranchPin(u) && u.Newest.IsDone()
	if isOutdated && !isPinned && u.HasSnapshot() {
		m.offer(u, u.Source.Latest, true)
	}
	switch {
	case u.Asked.Answers == rollout.NotAsked:
	case u.Asked.At.Equal(e.Asked):
		u.Asked.Answers = rollout.NotAsked
		m.touch(u)
		m.demand(u)
	default:
		m.do(Review{u.Name}) // Someone has asked again meanwhile.
	}
}
