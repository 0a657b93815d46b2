package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

// Fleet is how the agent stands with other clusters.
type Fleet struct {
	Settings config.Fleet
	// URL is theirs without credentials, which the record keeps until git has been read.
	URL string
	// Heard is the last reading of the reports that gates name.
	Heard fleet.Reading
	// PushFailure says why this cluster's own report is not out, if so.
	PushFailure string

	// Seen are the latest commits that were followed, newest first, and Removed says when the latest units went.
	Seen    []string
	Removed map[string]time.Time
	// Stamped is the watch as of the last report, which is what a restart goes on from.
	Stamped proof.Watch

	watch     proof.Watch
	isInSight bool
	// followed is the place of the agent's repository alone, which most units share.
	followed proof.Place
	// lines are kept for the sources of units with a gate or with merged pins. lineFailures say why one is lacking.
	lines        proof.Lines
	lineFailures map[string]string
}

// IsOn reports whether the agent has a repository for reports.
func (f *Fleet) IsOn() bool { return f.Settings.URL != "" }

// followCommit comes before any unit hears of it.
func (m *Machine) followCommit(next units.Commit) {
	f := &m.Fleet
	if f.IsOn() {
		m.noteAllRuns()
	}
	if f.Settings != next.Fleet {
		f.Settings, f.Heard, f.PushFailure = next.Fleet, fleet.Reading{}, ""
		m.do(Listen{})
	}
	f.URL = address.Redact(next.Fleet.URL)
	f.followed = proof.Place{proof.Home: next.Revision}
	others := slices.DeleteFunc(slices.Clone(f.Seen), func(commit string) bool { return commit == next.Revision })
	f.Seen = append([]string{next.Revision}, others[:min(len(others), fleet.MaxSeen-1)]...)
	if m.Branch.Pin != "" {
		f.Seen = nil
	}
}

// Awaited returns the names and globs of all clusters that gates name.
func (m *Machine) Awaited() (globs []string) {
	for _, u := range m.units {
		if gate := u.Spec.Gate(); gate != nil {
			globs = append(globs, gate.Clusters...)
		}
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

// Heard is the end of a reading of the reports.
type Heard struct {
	// Settings are those that it was made with.
	Settings config.Fleet
	Reading  fleet.Reading
}

func (e Heard) happen(m *Machine) {
	f := &m.Fleet
	if e.Settings != f.Settings {
		return
	}
	before := f.Heard
	f.Heard = e.Reading
	if failure := e.Reading.Failure; failure != "" && failure != before.Failure {
		m.warn("", "FleetFailed", failure)
	}
	m.do(Report{""})
	m.reconsider()
}

// reconsider has every change that waits for other clusters judged again.
func (m *Machine) reconsider() {
	for _, u := range m.units {
		if u.Spec.Gate() != nil && u.Change.IsOpen() {
			m.touch(u)
		}
		if u.Promotion.unrenderedSibling != "" && u.Health.Token != "" {
			m.do(Queue{Unit: u.Name})
		}
	}
}

// Pushed is the end of an attempt to push this cluster's report.
type Pushed struct{ Failure string }

func (e Pushed) happen(m *Machine) {
	f := &m.Fleet
	if e.Failure != "" && e.Failure != f.PushFailure {
		m.warn("", "FleetFailed", e.Failure)
	}
	f.PushFailure, f.Stamped = e.Failure, f.watch
	m.do(Report{""})
}

// NeedsLine reports whether a poll of a feed is to be followed by Lined.
func (m *Machine) NeedsLine(feed units.Feed) bool {
	isOfFeed := func(u *Unit) bool { return u.Spec.Feed() == feed }
	return slices.ContainsFunc(m.units, func(u *Unit) bool {
		if u.Spec.Gate() != nil {
			return feed.IsOwn() || isOfFeed(u) || slices.ContainsFunc(m.declarers(u), isOfFeed)
		}
		return isOfFeed(u) && u.Pin.Job != nil && m.needsMergedPins(u)
	})
}

// HasLineTo reports whether a feed's line is known, and ends at a revision.
func (m *Machine) HasLineTo(feed units.Feed, revision string) bool {
	line := m.Fleet.lines[KeyOf(feed)]
	return len(line) > 0 && line[revision] == len(line) && m.Fleet.lineFailures[KeyOf(feed)] == ""
}

// maxArtifacts bounds the revisions that are remembered of a source without a history.
const maxArtifacts = 100

// Lined tells which revisions a feed's tracked ref contains.
type Lined struct {
	Feed units.Feed
	Head string
	// History is newest first. It is empty for an artifact, and with an error.
	History []string
	Err     error
}

func (e Lined) happen(m *Machine) {
	f, key := &m.Fleet, KeyOf(e.Feed)
	delete(f.lineFailures, key)
	switch {
	case e.Err != nil:
		f.lineFailures[key] = e.Err.Error()
	case len(e.History) > 0:
		f.lines[key] = proof.NewLine(e.History)
	default:
		// A registry does not say what a tag has been, so only what was seen there counts.
		line := f.lines[key]
		earlier := slices.SortedFunc(maps.Keys(line), func(a, b string) int { return line[b] - line[a] })
		earlier = slices.DeleteFunc(earlier, func(revision string) bool { return revision == e.Head })
		f.lines[key] = proof.NewLine(append([]string{e.Head}, earlier[:min(len(earlier), maxArtifacts)]...))
	}
	m.reconsider()
	for _, u := range m.units {
		if j := u.Pin.Job; j != nil && u.Spec.Feed() == e.Feed && (j.Phase == Refused || j.needsRender()) {
			m.demand(u)
		}
	}
}
