package lifecycle

import (
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/sources"
)

// maxCommits bounds the ancestry that the agent's record keeps.
const maxCommits = 100

// Round is what a poll of the agent's repository starts from.
type Round struct {
	// Pin, if set, is the commit to read instead of the newest.
	Pin  string
	Last units.Commit
	// Merged are the units that are known to take only pins of the tracked ref.
	Merged []string

	epoch int
	// news is the Branch's when the poll began.
	news int
	// requests are the sync requests that the poll answers, by record.
	requests map[string]rollout.Ticket
}

// NextRound is for a poll that is about to begin.
func (m *Machine) NextRound() Round {
	round := Round{Pin: m.Branch.Pin, Last: m.Branch.Last, epoch: m.Branch.Epoch, news: m.Branch.News, requests: map[string]rollout.Ticket{}}
	if round.Pin != "" {
		round.Merged = m.mergedUnits()
	}
	if m.Requests.HasSyncRequest() {
		round.requests[""] = m.Requests.Ticket()
	}
	for _, u := range m.Units() {
		if u.Requests.HasSyncRequest() {
			round.requests[u.Name] = u.Requests.Ticket()
		}
	}
	return round
}

// Known returns what a commit is to be compared with.
func (m *Machine) Known() map[string]units.Known {
	known := make(map[string]units.Known, len(m.Units()))
	for _, u := range m.Units() {
		known[u.Name] = units.Known{Spec: u.Spec, Digest: u.Digest, Inputs: u.Newest.Inputs, IsRemoved: u.Listing == rollout.Removed}
	}
	return known
}

// specOf returns the zero value for a name that no unit has.
func (m *Machine) specOf(name string) units.Spec {
	if u := m.Unit(name); u != nil {
		return u.Spec
	}
	return units.Spec{}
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
	if e.Round.epoch != b.Epoch {
		return // The change of pin has asked for another poll.
	}
	if e.Commit != nil && e.Commit.TakesName(m.specOf) {
		m.do(Poll{})
		return
	}
	if e.FetchErr == nil && e.Head != b.Attempted {
		if b.Phase == rollout.Following {
			m.spreadNews(units.Feed{}, e.Head)
		}
		b.Attempted, b.TakenUp = e.Head, m.Now
	}
	if b.IsBehind() {
		b.NewsSeen = e.Round.news
		m.touchFollowers()
	}
	b.Fetches.Note(e.FetchErr == nil, m.Now)
	b.Merged = e.Merged
	phase, fault, configFailure := b.Phase, b.Fault, b.ConfigFailure()
	b.Phase = rollout.Following
	m.noteFault(e)
	if e.FetchErr == nil || phase == rollout.Starting {
		if phase != rollout.Following || !reflect.DeepEqual(b.Home, e.Home) {
			m.MarkStale()
			m.touchFollowers()
		}
		b.Home = e.Home
	}
	if e.Commit != nil {
		m.takeUp(*e.Commit)
	}
	// Without a commit, the stores say which other sources there are.
	if phase == rollout.Starting || e.Commit != nil && e.Commit.Reconfigured {
		m.adjustFeeds()
	}
	m.answerRequests(e)
	if len(e.Round.requests) > 0 {
		m.do(Listen{})
		m.do(Ask{})
		m.do(Survey{})
	}
	hasRecovered := fault != b.Fault && b.IsCurrent()
	for _, u := range m.Units() {
		if phase != rollout.Following || hasRecovered {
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
		b.Fault, b.Failure = record.ReasonPinFailed, rollout.PinError(m.Requests.InForce.Pin, e.ReadErr).Error()
	case e.ReadErr != nil:
		b.Fault, b.Failure = record.ReasonConfigInvalid, e.ReadErr.Error()
	case e.FetchErr != nil:
		b.Fault, b.Failure = record.ReasonSourceFailed, e.FetchErr.Error()
	default:
		b.Fault, b.Failure = "", ""
	}
	if !b.IsCurrent() {
		b.Last = units.Commit{}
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
	if m.Promoter.Follow(next) {
		m.do(Listen{})
		m.renderAgainForFleet()
	}
	isOtherLimit := b.PruneLimit != next.PruneLimit
	b.Last, b.Followed, b.Snapshot, b.PruneLimit = next, next.Revision, next.Snapshot, next.PruneLimit
	b.Identity, b.Cluster, b.Prometheus, b.Teams = next.Cluster, next.Cluster.Name, next.Prometheus, next.Teams
	if next.Reconfigured {
		m.reconfigure(next)
	}
	for _, u := range m.Units() {
		isDeclared := u.Spec.IsDeclared()
		if isDeclared && isOtherLimit {
			m.configure(u, u.Spec)
		}
		if u.HasSource() || !u.FollowsGit() || next.Reconfigured && !isDeclared {
			continue
		}
		// A declared unit may have got other settings since it was compared.
		isUncompared := isDeclared && next.Declared[u.Name] != u.Digest
		m.offer(u, next.Snapshot, next.Changed[u.Name] || isUncompared)
	}
}

func (m *Machine) reconfigure(next units.Commit) {
	for _, settings := range next.Units {
		u := m.unitNamed(settings.Name)
		if err := next.Withheld[u.Name].Check(u.Spec.Unit); err != nil {
			m.refuse(u, u.Spec, err)
			continue
		}
		was, differs := u.Listing, u.Digest != next.Digests[u.Name]
		if !u.FollowsGit() {
			u.Listing = rollout.Listed
		}
		u.Blocked = next.Blocked[u.Name]
		m.configure(u, units.Spec{Unit: settings, File: next.File})
		switch {
		case settings.Source == nil:
			u.Source.Stale = false
			m.offer(u, next.Snapshot, next.Changed[u.Name])
		case was != rollout.Listed || differs:
			m.unread(u)
			u.Source.Stale, u.Began = true, m.Now
		}
	}
	for _, u := range m.Units() {
		_, isListed := next.Digests[u.Name]
		if !isListed && !u.Spec.IsDeclared() && (u.Listing != rollout.Removed || u.Newest.Phase == rollout.Unread) {
			m.remove(u, next.Revision)
		}
	}
	m.MarkStale()
	m.hasMoved = true
	m.Branch.Notifications = next.Notifications
	m.relist()
}

// remove gives a unit that has left git an empty render.
func (m *Machine) remove(u *rollout.Unit, revision string) {
	u.Listing, u.Source, u.Blocked, u.Diary.Notice = rollout.Removed, rollout.Source{}, nil, ""
	m.configure(u, u.Spec)
	isPast := m.Branch.Pin != "" || slices.ContainsFunc(m.Ancestors(u), func(above *rollout.Unit) bool { return above.Pinned != nil })
	empty := &desired.Render{Revision: revision, Inputs: units.Inputs{}.Encode(), Past: isPast}
	m.assign(u, &rollout.Candidate{Phase: rollout.Ready, Render: empty, Snapshot: sources.Snapshot{Revision: revision, Time: m.Branch.Snapshot.Time}})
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
	if m.Branch.Pin == "" && m.Requests.InForce.Pin != "" {
		m.obeyAgentPin()
		for _, u := range m.Units() {
			m.obeyPin(u)
		}
	}
}
