package lifecycle

import (
	"reflect"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/sources"
)

// maxCommits bounds the ancestry that the agent's record keeps.
const maxCommits = 100

// Branch is how the agent stands with its own repository.
type Branch struct {
	Phase BranchPhase
	// Pin is the commit that stands in for the newest one, if any.
	Pin string
	// PinOfUnits is a pin that an earlier release began to follow unit by unit.
	// Following it as a whole would make an upgrade write and delete.
	PinOfUnits string

	// Attempted is the newest commit that was fetched, and TakenUp when.
	Attempted string
	TakenUp   time.Time
	// Commits are those that the attempted one is known to contain.
	Commits []string
	// Followed is the commit whose list of units is in force, once there is one.
	Followed string
	// Applied and Healthy are the newest commits that all units reached.
	Applied, Healthy string
	// Reached and Proved are the latest values of Applied and Healthy, oldest first.
	Reached, Proved []string
	// LastRemoval is the newest commit at which a unit's record was deleted.
	LastRemoval   string
	Notifications []config.Notification
	// Cluster is this one's name, if it has one.
	Cluster string

	// Fault says why the repository cannot be used, and Failure is its text.
	Fault   record.Reason
	Failure string
	Fetches Fetches

	// Home is the repository as declarations can name it.
	Home declared.Home

	// last is the commit that the units' inputs were last compared with.
	last units.Commit
	// snapshot, pruneLimit and cluster are the followed commit's, for the units that are declared later.
	snapshot   sources.Snapshot
	pruneLimit config.PruneLimit
	cluster    foreign.Cluster
	prometheus config.Prometheus
	// merged are the listed units that the newest commit gives pins: merged, while an earlier one is followed.
	merged []string
	// epoch counts the changes of Pin.
	epoch int
}

// BranchPhase says whether units wait for a poll.
type BranchPhase int

// The values of BranchPhase.
const (
	// Starting lasts until the first poll has ended, well or not.
	Starting BranchPhase = iota
	Following
	// Switching lasts from a change of the pin until a poll has ended.
	Switching
)

// isCurrent reports whether the list of units is known to be the one that is wanted.
func (b *Branch) isCurrent() bool {
	isAtPin := b.Pin != "" && b.Fault == record.ReasonSourceFailed
	return b.Phase == Following && (b.Fault == "" || isAtPin)
}

// ConfigFailure says why the newest commit's list of units cannot be read, if so.
func (b *Branch) ConfigFailure() string {
	if b.Fault != record.ReasonConfigInvalid {
		return ""
	}
	return b.Failure
}

// Round is what a poll of the agent's repository starts from.
type Round struct {
	// Pin, if set, is the commit to read instead of the newest.
	Pin  string
	Last units.Commit
	// Merged are the units that are known to take only pins of the tracked ref.
	Merged []string

	epoch int
	// requests are the sync requests that the poll answers, by record.
	requests map[string]Ticket
}

// NextRound is for a poll that is about to begin.
func (m *Machine) NextRound() Round {
	round := Round{Pin: m.Branch.Pin, Last: m.Branch.last, epoch: m.Branch.epoch, requests: map[string]Ticket{}}
	if round.Pin != "" {
		round.Merged = m.mergedUnits()
	}
	if m.Board.hasSyncRequest() {
		round.requests[""] = m.Board.ticket()
	}
	for _, u := range m.units {
		if u.Board.hasSyncRequest() {
			round.requests[u.Name] = u.Board.ticket()
		}
	}
	return round
}

// Known returns what a commit is to be compared with.
func (m *Machine) Known() map[string]units.Known {
	known := make(map[string]units.Known, len(m.units))
	for _, u := range m.units {
		if u.Listing != Removed {
			known[u.Name] = units.Known{Spec: u.Spec, Digest: u.digest, Inputs: u.Change.Inputs}
		}
	}
	return known
}

// Polled is the end of a poll of the agent's repository.
type Polled struct {
	Round Round
	Home  declared.Home
	// Head is the newest commit, unless FetchErr says why that is unknown.
	Head     string
	FetchErr error
	// Commit is set if there is another to follow than the round's last, unless
	// ReadErr says why its units are unknown.
	Commit  *units.Commit
	ReadErr error
	// Merged stands for the round's, as the newest commit has them.
	Merged []string
	// IsSettled reports whether all of a unit's objects are known to be in place.
	IsSettled func(unit string) bool
}

func (e Polled) happen(m *Machine) {
	b := &m.Branch
	if e.Round.epoch != b.epoch {
		return // The change of pin has asked for another poll.
	}
	if e.FetchErr == nil && e.Head != b.Attempted {
		b.Attempted, b.TakenUp = e.Head, m.now
	}
	b.Fetches.note(e.FetchErr == nil, m.now)
	b.merged = e.Merged
	phase, fault, configFailure := b.Phase, b.Fault, b.ConfigFailure()
	b.Phase = Following
	m.noteFault(e)
	if e.FetchErr == nil || phase == Starting {
		m.kin.isStale = m.kin.isStale || phase != Following || !reflect.DeepEqual(b.Home, e.Home)
		b.Home = e.Home
	}
	if e.Commit != nil {
		m.takeUp(*e.Commit)
	}
	// Without a commit, the stores say which other sources there are.
	if phase == Starting || e.Commit != nil && e.Commit.Reconfigured {
		m.adjustFeeds()
	}
	m.answerRequests(e)
	if len(e.Round.requests) > 0 {
		m.do(Listen{})
	}
	hasRecovered := fault != b.Fault && b.isCurrent()
	for _, u := range m.units {
		if hasRecovered {
			m.placeAfresh(u)
		}
		if phase != Following || hasRecovered {
			m.demand(u)
		}
		if configFailure != b.ConfigFailure() {
			m.do(Report{u.Name})
		}
	}
	m.do(Report{""})
}

func (m *Machine) noteFault(e Polled) {
	b := &m.Branch
	before := b.Failure
	switch {
	case e.ReadErr != nil && b.Pin != "":
		b.Fault, b.Failure = record.ReasonPinFailed, pinError(m.Board.Requests.Pin, e.ReadErr).Error()
	case e.ReadErr != nil:
		b.Fault, b.Failure = record.ReasonConfigInvalid, e.ReadErr.Error()
	case e.FetchErr != nil:
		b.Fault, b.Failure = record.ReasonSourceFailed, e.FetchErr.Error()
	default:
		b.Fault, b.Failure = "", ""
	}
	if !b.isCurrent() {
		b.last = units.Commit{}
	}
	switch b.Failure {
	case before:
	case "":
		m.announce("", "SourceReadable", "the repository can be used again")
	default:
		m.warn("", "SourceFailed", b.Failure)
	}
}

// takeUp gives every unit its part of a commit.
func (m *Machine) takeUp(next units.Commit) {
	b := &m.Branch
	m.followCommit(next)
	isOtherLimit := b.pruneLimit != next.PruneLimit
	b.last, b.Followed, b.snapshot, b.pruneLimit = next, next.Revision, next.Snapshot, next.PruneLimit
	b.cluster, b.Cluster, b.prometheus = next.Cluster, next.Cluster.Name, next.Prometheus
	if next.Reconfigured {
		m.reconfigure(next)
	}
	for _, u := range m.units {
		isDeclared := u.Spec.IsDeclared()
		if isDeclared && isOtherLimit {
			m.configure(u, u.Spec)
		}
		if u.HasSource() || !u.followsGit() || next.Reconfigured && !isDeclared {
			continue
		}
		// A declared unit may have got other settings since it was compared.
		isUncompared := isDeclared && next.Declared[u.Name] != u.digest
		m.offer(u, next.Snapshot, next.Changed[u.Name] || isUncompared)
	}
}

func (m *Machine) reconfigure(next units.Commit) {
	for _, settings := range next.Units {
		u := m.unitNamed(settings.Name)
		was, differs := u.Listing, u.digest != next.Digests[u.Name]
		if !u.followsGit() {
			u.Listing = Listed
		}
		u.blocked = next.Blocked[u.Name]
		m.configure(u, units.Spec{Unit: settings, File: next.File})
		switch {
		case settings.Source == nil:
			u.Source.Stale = false
			m.offer(u, next.Snapshot, next.Changed[u.Name])
		case was != Listed || differs:
			m.unread(u)
			u.Source.Stale, u.Began = true, m.now
		}
	}
	for _, u := range m.units {
		_, isListed := next.Digests[u.Name]
		if !isListed && !u.Spec.IsDeclared() && (u.Listing != Removed || u.Change.Phase == Unread) {
			m.remove(u, next.Revision)
		}
	}
	m.kin.isStale, m.kin.hasMoved = true, true
	m.Branch.Notifications = next.Notifications
	m.do(Catalogued{})
}

// remove gives a unit that has left git an empty render.
func (m *Machine) remove(u *Unit, revision string) {
	u.Listing, u.Source, u.blocked, u.Diary.Notice = Removed, Source{}, nil, ""
	m.configure(u, u.Spec)
	isPast := m.Branch.Pin != "" || slices.ContainsFunc(m.ancestors(u), func(above *Unit) bool { return above.Pin.Job != nil })
	empty := &desired.Render{Revision: revision, Inputs: units.Inputs{}.Encode(), Past: isPast}
	m.assign(u, &Job{Phase: Ready, Render: empty, snapshot: sources.Snapshot{Revision: revision, Time: m.Branch.snapshot.Time}})
}

// Traced tells which commits the newest one contains, nearest first, as far as
// the one that was newest before.
type Traced struct {
	Head      string
	Ancestors []string
}

func (e Traced) happen(m *Machine) {
	known := m.Branch.Commits
	if len(known) > 0 && !slices.Contains(e.Ancestors, known[0]) {
		known = nil
	}
	found := slices.DeleteFunc(e.Ancestors, func(commit string) bool { return slices.Contains(known, commit) })
	commits := slices.Concat([]string{e.Head}, found, known)
	m.Branch.Commits = commits[:min(len(commits), maxCommits)]
	m.do(Report{""})
	// A short hash may name a commit only now.
	if m.Branch.Pin == "" && m.Board.Requests.Pin != "" {
		m.obeyAgentPin()
		for _, u := range m.units {
			m.obeyPin(u)
		}
	}
}

// Traced returns the commit whose ancestry is known, if any.
func (b *Branch) Traced() string {
	if len(b.Commits) == 0 {
		return ""
	}
	return b.Commits[0]
}
