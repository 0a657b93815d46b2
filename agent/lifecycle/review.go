package lifecycle

import (
	"cmp"
	"time"
)

// A render can depend on facts outside git: a chart's newest version, a Secret,
// the cluster's APIs. A review asks whether they still hold.

const defaultReviewInterval = 10 * time.Minute

// ReviewInterval is the time between a unit's reviews.
func (u *Unit) ReviewInterval() time.Duration {
	if u.Spec.Helm != nil && u.Spec.Helm.Interval != 0 {
		return time.Duration(u.Spec.Helm.Interval)
	}
	return cmp.Or(time.Duration(u.Spec.Derived.ReviewInterval), defaultReviewInterval)
}

// AnswersSince is the oldest answer that will do. Unless someone has asked for a
// newer one, units share their requests.
func (u *Unit) AnswersSince(now time.Time) time.Time {
	if since := now.Add(-u.ReviewInterval() / 2); since.After(u.Asked.At) {
		return since
	}
	return u.Asked.At
}

func (u *Unit) hasFacts() bool { return len(u.Change.Inputs.Render.Facts) > 0 }

// askForAnswers has a unit reviewed with fresh answers. Only a single sync, or one
// that was asked for, must have them before it reports.
func (m *Machine) askForAnswers(u *Unit) {
	if m.isSingleSync || u.Asked.Retry != NotAsked {
		m.awaitAnswers(u)
		return
	}
	u.Asked.At = m.now
	if u.hasFacts() {
		m.do(Review{u.Name})
	}
}

// awaitAnswers has a unit reviewed with fresh answers, and synced after that.
func (m *Machine) awaitAnswers(u *Unit) {
	u.Asked.At = m.now
	if u.hasFacts() {
		u.Asked.Answers = Open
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
	isOutdated := e.Outdated && e.Digest == u.Change.Inputs.Render.Digest
	// A pin stays as it is, and without a snapshot there is nothing to render. The next brings another review.
	isPinned := m.isAtBranchPin(u) && u.Change.isDone()
	if isOutdated && !isPinned && u.HasSnapshot() {
		m.offer(u, u.Source.Latest, true)
	}
	switch {
	case u.Asked.Answers == NotAsked:
	case u.Asked.At.Equal(e.Asked):
		u.Asked.Answers = NotAsked
		m.demand(u)
	default:
		m.do(Review{u.Name}) // Someone has asked again meanwhile.
	}
}
