package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/units"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

const nothingChanged = "no object changed"

func (m *Machine) announce(unit, reason, message string) {
	m.do(Announce{Unit: unit, Reason: reason, Message: message})
}

func (m *Machine) warn(unit, reason, message string) {
	m.do(Announce{Unit: unit, Warning: true, Reason: reason, Message: message})
}

// announceChanges says what a sync did to the cluster, if it is news.
func (m *Machine) announceChanges(u *rollout.Unit, e Synced) {
	if released := e.Outcome.Released; len(released) > 0 {
		m.warn(u.Name, "Released", "no longer managed, and not deleted: "+prose.List(prose.Texts(released), 5))
	}
	if displaced := e.Outcome.Displaced; len(displaced) > 0 {
		m.warn(u.Name, "FieldsRemoved", "in the way of a valid manifest, and removed: "+prose.List(prose.Texts(displaced), 5))
	}
	whole := e.Outcome
	c := e.Task.choice.Admitted
	if c != nil {
		// A render that waits for a wave or a hook takes several syncs.
		c.Written = append(c.Written, slices.DeleteFunc(slices.Clone(whole.Written), among(c.Written))...)
		whole.Written = c.Written
	}
	switch summary := changes(e.Outcome); {
	case c != nil && e.hasApplied() && u.Listing != rollout.Removed:
		revision := u.Meta().Revision
		summary = cmp.Or(changes(whole), nothingChanged)
		c.Written = nil
		if from := lastApplied(u); c == u.Pinned && from != "" && from != revision {
			summary = "pinned, from " + prose.Revision(from) + ": " + summary
		}
		// When all units are new, an Event for each would cost a request and tell nothing.
		if message := fmt.Sprintf("applied %s: %s", prose.Revision(revision), summary); m.Branch.Applied == "" && len(u.Diary.History) == 0 && len(m.Units()) > 1 {
			m.do(Log{Unit: u.Name, Reason: "Synced", Message: message})
		} else {
			m.announce(u.Name, "Synced", message)
		}
		m.remember(u, revision, record.Synced, summary)
	case summary != "":
		m.announce(u.Name, "Changed", summary)
	}
	if from, to := lastApplied(u), u.Meta().Revision; m.PinOf(u) == record.PinLastHealthy && e.hasApplied() && from != "" && from != to {
		m.remember(u, from, record.RolledBack, fmt.Sprintf("went back on request from %s to %s", prose.Revision(from), prose.Revision(to)))
	}
}

// lastApplied returns the commit of the history's newest sync, unless that has been rolled back.
func lastApplied(u *rollout.Unit) string {
	for _, past := range slices.Backward(u.Diary.History) {
		if past.State == record.Synced {
			return past.Revision
		} else if past.State == record.RolledBack {
			break
		}
	}
	return ""
}

// announceRemoval leaves word in the agent's history, since the unit's own goes with it.
func (m *Machine) announceRemoval(u *rollout.Unit, outcome plan.Outcome) {
	said := strings.TrimSuffix("unit "+u.Name+" is removed: "+changes(outcome), ": ")
	m.announce("", "UnitRemoved", said)
	revision := cmp.Or(u.Attempted, m.Branch.Attempted)
	removal := record.Sync{
		RemovedUnit: u.Name, Revision: revision, Time: m.Now.UTC().Format(time.RFC3339), State: record.Removed,
		Summary: prose.Line(said, 250) + "; to have it again, revert " + prose.Revision(revision),
	}
	snapshot, repo := m.Branch.Snapshot, ""
	if parent := m.Parent(u); parent != nil && parent.HasSource() {
		snapshot, repo = parent.Source.Latest, address.Redact(parent.Spec.Source.URL)
	}
	if commit, ok := snapshot.Tree.(files.Commit); ok && snapshot.Revision == revision {
		removal.Subject, removal.Author = commit.Authorship()
	}
	m.Branch.Removals = record.Append(m.Branch.Removals, removal)
	m.do(AnnounceRemoval{Entry: removal, Repo: repo, Declared: m.NotificationsOf(u, units.SourceIsRead)})
}

func among(ids []object.ID) func(object.ID) bool {
	set := sets.New(ids...)
	return set.Has
}

func changes(outcome plan.Outcome) string {
	var parts []string
	if len(outcome.Written) > 0 {
		parts = append(parts, "wrote "+prose.List(prose.Texts(outcome.Written), 3))
	}
	if len(outcome.Deleted) > 0 {
		parts = append(parts, "deleted "+prose.List(prose.Texts(outcome.Deleted), 10))
	}
	if len(outcome.Released) > 0 {
		parts = append(parts, "released "+prose.Count(len(outcome.Released), "object"))
	}
	return strings.Join(parts, "; ")
}

func (m *Machine) announceFailure(u *rollout.Unit, c *rollout.Candidate, failure string) {
	revision := attemptOf(u, c)
	m.remember(u, revision, record.Failed, failure)
	m.warn(u.Name, "SyncFailed", fmt.Sprintf("%s failed: %s", prose.Revision(revision), failure))
}

// attemptOf returns the commit that news of a candidate, which may be nil, is about.
func attemptOf(u *rollout.Unit, c *rollout.Candidate) string {
	if c != nil && c == u.Proved {
		return c.Snapshot.Revision
	}
	return u.Attempted
}

// remember adds to the unit's history, unless that would repeat its last entry.
func (m *Machine) remember(u *rollout.Unit, revision string, state record.State, summary string) {
	if n := len(u.Diary.History); n > 0 {
		last := u.Diary.History[n-1]
		isNews := state == record.Synced && summary != nothingChanged
		if last.Revision == revision && last.State == state && !isNews {
			return
		}
	}
	subject, author := authorship(u, revision)
	u.Diary.History = record.Append(u.Diary.History, record.Sync{
		Revision: revision, Time: m.Now.UTC().Format(time.RFC3339), State: state, Summary: prose.Line(summary, 300),
		Subject: subject, Author: author, Generation: u.Meta().Began, SameAs: u.Meta().SameAs,
	})
	markHistory(u)
}

// markHistory notes in the history that the applied render has been healthy.
func markHistory(u *rollout.Unit) {
	meta := u.Meta()
	for i, s := range u.Diary.History {
		isOfRender := s.State == record.Synced && s.Revision == meta.HealthyRevision && s.Generation == meta.Began
		if isOfRender && !s.Healthy && meta.IsProven() {
			u.Diary.History = slices.Clone(u.Diary.History) // A record may share it.
			u.Diary.History[i].Healthy = true
		}
	}
}

// summarize puts problems into one sentence.
func summarize(problems []string) string {
	if len(problems) == 1 {
		return problems[0]
	}
	first := make([]string, min(len(problems), 3))
	for i := range first {
		first[i] = prose.Line(problems[i], 300)
	}
	return fmt.Sprintf("%d objects failed: %s", len(problems), record.Abridge(first, len(problems)))
}
