package lifecycle

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

// noteActs puts what is new among a record's requests into its history.
func (m *Machine) noteActs(name string, b *rollout.Requests) {
	before := b.Noted
	b.Noted = b.InForce.Notable()
	if b.Noted == before {
		return
	}
	for _, act := range b.Noted.ActsSince(before, record.Read(m.records.Get(name))) {
		m.noteAct(name, b, act)
	}
}

func (m *Machine) noteAct(name string, b *rollout.Requests, act record.Act) {
	act.Time = m.Now.UTC().Format(time.RFC3339)
	act.By = prose.Line(act.By, 200)
	b.AuditTrail = record.Append(b.AuditTrail, act)
	m.announce(name, string(act.Verb), act.String())
	m.do(Report{name})
}

// recallActs picks up from a record, and notes what was asked for while no agent ran.
func (m *Machine) recallActs(name string, b *rollout.Requests, before record.Record) {
	b.AuditTrail, b.Noted = before.Acts, before.Noted
	m.noteActs(name, b)
}

// authorship returns the subject and the author of a commit that a unit has met.
func authorship(u *rollout.Unit, revision string) (subject, author string) {
	snapshots := []sources.Snapshot{u.Source.Latest}
	for _, c := range []*rollout.Candidate{u.Newest, u.Proved} {
		if c != nil {
			snapshots = append(snapshots, c.Snapshot)
		}
	}
	for _, snapshot := range snapshots {
		if commit, ok := snapshot.Tree.(files.Commit); ok && snapshot.Revision == revision {
			return commit.Authorship()
		}
	}
	for _, c := range []*rollout.Candidate{u.Pinned, u.BeforePin, u.Proved} {
		if c != nil && c.Commit != nil && c.Render.Revision == revision {
			return c.Commit.Authorship()
		}
	}
	for _, past := range u.Diary.History {
		if past.Revision == revision && past.Subject != "" {
			return past.Subject, past.Author
		}
	}
	return "", ""
}
