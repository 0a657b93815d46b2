package lifecycle

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
)

// These events come from other clusters, or are about what this one tells them.

// Heard is the end of a reading of the reports.
type Heard struct {
	// Settings are those that it was made with.
	Settings config.Fleet
	Reading  fleet.Reading
}

func (e Heard) happen(m *Machine) {
	if e.Settings != m.Promoter.Settings {
		return
	}
	if failure := e.Reading.Failure; failure != "" && failure != m.Promoter.Heard.Failure {
		m.warn("", "FleetFailed", failure)
	}
	m.Promoter.Heard = e.Reading
	m.do(Report{""})
	m.reconsider()
}

// Pushed is the end of an attempt to push this cluster's report.
type Pushed struct{ Failure string }

func (e Pushed) happen(m *Machine) {
	if e.Failure != "" && e.Failure != m.Promoter.PushFailure {
		m.warn("", "FleetFailed", e.Failure)
	}
	m.Promoter.NotePush(e.Failure)
	m.do(Report{""})
}

// Sighted says whether the agent can see how its cluster stands. It comes before each report.
type Sighted struct{ IsInSight bool }

func (e Sighted) happen(m *Machine) { m.Promoter.NoteSight(e.IsInSight) }

// NeedsHistory reports whether a poll that has found this head is to be followed by HistoryRead.
func (m *Machine) NeedsHistory(feed units.Feed, head string) bool {
	return !m.Promoter.HasHistoryTo(feed, head) && slices.ContainsFunc(m.Units(), func(u *rollout.Unit) bool {
		if u.Spec.Gate() != nil || m.Promoter.IsRebuilding(u) {
			return slices.Contains(m.Promoter.FeedsOf(u), feed)
		}
		return u.Spec.Feed() == feed && u.Pinned != nil && m.needsMergedPins(u)
	})
}

// HistoryRead tells which revisions a feed's tracked ref contains.
type HistoryRead struct {
	Feed units.Feed
	Head string
	// History is newest first. It is empty for an artifact, and with an error.
	History []string
	Err     error
}

func (e HistoryRead) happen(m *Machine) {
	m.Promoter.NoteHistory(e.Feed, e.Head, e.History, e.Err)
	m.reconsider()
	for _, u := range m.Units() {
		if pinned := u.Pinned; pinned != nil && u.Spec.Feed() == e.Feed && (pinned.Phase == rollout.Refused || pinned.NeedsRender()) {
			m.demand(u)
		}
	}
}

// renderAgainForFleet is for a fleet that has just come. No unit knows the parts of its render yet.
func (m *Machine) renderAgainForFleet() {
	for _, u := range m.Units() {
		if m.touch(u); m.Promoter.IsOn() && u.Newest.IsOpen() && u.Newest.Content == nil && u.HasSnapshot() {
			m.begin(u)
		}
	}
}

// reconsider has every change that waits for other clusters judged again.
func (m *Machine) reconsider() {
	for _, u := range m.Units() {
		if u.Spec.Gate() != nil && u.Newest.IsOpen() || m.Promoter.IsRebuilding(u) {
			m.touch(u)
		}
		if m.Promoter.AwaitsPeer(u) && u.Health.Token != "" {
			m.do(Queue{Unit: u.Name})
		}
	}
}

// judge brings a unit's runs, its gate and its proved candidate up to date.
func (m *Machine) judge(u *rollout.Unit) {
	p := m.Promoter
	held := func() [2]bool { return [2]bool{p.Holds(u, u.Newest), u.Proved.IsReady() && p.Holds(u, u.Proved)} }
	wasHeld, awaited, proved := held(), p.Awaited(u), u.Proved
	p.NoteRun(u)
	needs := p.Judge(u)
	if p.LacksContent(u) {
		m.do(Review{u.Name})
	}
	if needs.Reports {
		m.do(Listen{})
	}
	for _, feed := range needs.Polls {
		m.do(Poll{feed})
	}
	if needs.Unit != "" {
		m.awaitUnit(u, needs.Unit)
	}
	if needs.Restoration != nil {
		m.restore(u, *needs.Restoration)
	}
	if u.Spec.Gate() == nil && !p.IsRebuilding(u) || u.Newest.IsDone() || u.Newest.Past {
		return
	}
	if u.Proved != proved && proved.NeedsRender() && u.Work.IsRunning() {
		m.do(CancelRender{u.Name})
	}
	if held() != wasHeld || u.Proved != proved {
		m.demand(u)
	}
	if p.Awaited(u) != awaited {
		m.do(Report{u.Name})
	}
}

// provedTask completes the render of a unit's proved candidate.
func (m *Machine) provedTask(u *rollout.Unit, task Render) Render {
	task.Spec, task.Proof, task.Floor = u.Spec, u.Proved.Proof, promotion.PassedVersions(u)
	for _, above := range m.Declarers(u) {
		task.Declarers = append(task.Declarers, above.Name)
	}
	meta := u.Meta()
	applied := units.DecodeInputs(meta.Inputs)
	if meta.IsGitsWord() && meta.Rejected == nil && promotion.VersionsOf(applied).Agree(task.Proof.Versions) {
		task.Applied = applied
	}
	return task
}

// noteProvedRender takes in the end of that.
func (m *Machine) noteProvedRender(u *rollout.Unit, e Rendered) {
	c := u.Proved
	c.Spec.Unit = e.Settings
	switch {
	case e.IsAsApplied:
		c.Phase, c.Inputs, c.Render = rollout.Stored, units.DecodeInputs(u.Meta().Inputs), nil
	case e.Err != nil && e.Result.Inputs.Digest != "":
		c.Phase = rollout.Broken
	case e.Err == nil:
		c.Inputs = units.Inputs{Render: e.Result.Inputs, Settings: e.Settings.Digest()}
		c.Render.Inputs = c.Inputs.Encode()
		if err := m.Promoter.CheckData(u, c.Inputs); err != nil {
			c.Phase, c.Render, c.Err = rollout.Broken, nil, err
		}
	}
}
