package simulation

import (
	"cmp"
	"errors"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
)

// script is what a kind of history has in git, and what it holds the agent to.
type script interface {
	poll()
	pollFeed(units.Feed)
	listen()
	contents(*rollout.Unit) render.Contents
	render(lifecycle.Render) lifecycle.Rendered
	// These are called after each event, and before each sync, write, deletion and record.
	noteLastHealthy()
	checkPromotion(plan.Order)
	checkWrite(*apply.Unit, write.Request)
	checkDeletion(unit, name string)
	checkWait(before record.Summary, now record.Record)
	checkNews(notify.Change)
	checkStatus(unit string, r record.Record)
}

var errGitDown = errors.New("git is down")

func (p *process) poll() {
	round, asked := p.engine.NextRound(), p.pinChanges
	p.mustAwait("", "poll")
	polled := lifecycle.Polled{Round: round, Head: p.head().revision, IsSettled: func(string) bool { return false }}
	wanted := cmp.Or(p.commits[round.Pin], p.head())
	switch {
	case p.gitDown && round.Pin != "" && round.Last.Revision != round.Pin:
		polled.FetchErr, polled.ReadErr = errGitDown, errGitDown
	case p.gitDown:
		polled.FetchErr = errGitDown
	case wanted.revision != round.Last.Revision:
		polled.Commit, polled.ReadErr = wanted.read(round.Last, p.engine.Known())
	}
	p.mustAwait("", "poll")
	if polled.Commit != nil && asked == p.pinChanges {
		p.trace("  follows %s", prose.Revision(wanted.revision))
		p.followed = wanted
	}
	p.step(polled)
	if polled.FetchErr == nil && p.engine.NeedsHistory(units.Feed{}, polled.Head) {
		p.mustAwait("", "poll")
		p.step(lifecycle.HistoryRead{Head: polled.Head, History: p.history(p.indexOf(polled.Head))})
	}
	if polled.FetchErr == nil && p.engine.Branch.Traced() != polled.Head {
		p.step(lifecycle.Traced{Head: polled.Head})
	}
}

func (p *process) render(task lifecycle.Render) lifecycle.Rendered {
	if task.Proof.Revisions != nil {
		return p.renderProved(task)
	}
	rendered := lifecycle.Rendered{Task: task, Settings: task.Spec.Unit}
	rendered.Result, rendered.Err = p.commits[task.Snapshot.Revision].folderOf(task.Unit).render()
	if task.NeedsContents {
		rendered.Contents = p.commits[task.Snapshot.Revision].folderOf(task.Unit).contents()
	}
	if task.Pin != "" && p.gitDown {
		rendered.Err = errGitDown
	}
	return rendered
}

func (p *process) pollFeed(feed units.Feed) {
	p.fail("no unit of this history has the source %s", feed.URL)
}
