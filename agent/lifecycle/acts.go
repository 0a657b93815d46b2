package lifecycle

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

// noteActs puts what is new among a record's requests into its history.
func (m *Machine) noteActs(name string, b *Board) {
	before := b.Noted
	b.Noted = b.Requests.Notable()
	if b.Noted == before {
		return
	}
	for _, act := range b.Noted.ActsSince(before, record.Read(m.records.Get(name))) {
		m.noteAct(name, b, act)
	}
}

func (m *Machine) noteAct(name string, b *Board, act record.Act) {
	act.Time = m.now.UTC().Format(time.RFC3339)
	act.By = prose.Line(act.By, 200)
	b.Acts = record.Append(b.Acts, act)
	m.announce(name, string(act.Verb), act.String())
	m.do(Report{name})
}

// recallActs picks up from a record, and notes what was asked for while no agent ran.
func (m *Machine) recallActs(name string, b *Board, before record.Record) {
	b.Acts, b.Noted = before.Acts, before.Noted
	// An earlier release has noted nothing, and its requests may be of any age.
	if before.State != "" && before.Reason == "" {
		b.Noted = b.Requests.Notable()
	}
	m.noteActs(name, b)
}

// authorship returns the subject and the author of a commit that a unit has met.
func (u *Unit) authorship(revision string) (subject, author string) {
	snapshots := []sources.Snapshot{u.Source.Latest}
	for _, j := range []*Job{u.Change, u.Promotion.Interim} {
		if j != nil {
			snapshots = append(snapshots, j.snapshot)
		}
	}
	for _, snapshot := range snapshots {
		if commit, ok := snapshot.Tree.(files.Commit); ok && snapshot.Revision == revision {
			return commit.Authorship()
		}
	}
	for _, j := range []*Job{u.Pin.Job, u.Return, u.Promotion.Interim} {
		if j != nil && j.commit != nil && j.Render.Revision == revision {
			return j.commit.Authorship()
		}
	}
	for _, past := range u.Diary.History {
		if past.Revision == revision && past.Subject != "" {
			return past.Subject, past.Author
		}
	}
	return "", ""
}
