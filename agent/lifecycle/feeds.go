package lifecycle

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// adjustFeeds starts and stops feeds to match the units.
func (m *Machine) adjustFeeds() {
	used := map[units.Feed]bool{}
	for _, u := range m.Units() {
		if !u.HasOwnFeed() {
			continue
		}
		key := u.Spec.Feed()
		used[key] = true
		u.Source.Stale = u.Source.Stale || u.Listing == rollout.Remembered
		if m.Feeds[key] == nil {
			m.Feeds[key] = &rollout.Feed{}
			m.do(Follow{key})
		} else if u.Source.Stale {
			m.do(Poll{key})
		}
	}
	for key := range m.Feeds {
		if !used[key] {
			delete(m.Feeds, key)
			m.do(Unfollow{key})
		}
	}
}

// Subscription is a unit as it was when a poll of its feed began.
type Subscription struct {
	Spec   units.Spec
	Inputs units.Inputs
	Source rollout.Source
	// Changed is for the poll to set, if the inputs do not hold for its snapshot.
	Changed bool

	digest string
}

// Subscriptions is for a poll of a feed that is about to begin.
func (m *Machine) Subscriptions(feed units.Feed) (all []Subscription) {
	for _, u := range m.Units() {
		if u.HasOwnFeed() && u.Spec.Feed() == feed {
			all = append(all, Subscription{Spec: u.Spec, Inputs: u.Newest.Inputs, Source: u.Source, digest: u.Digest})
		}
	}
	return all
}

// FeedPolled is the end of a poll of a unit's own repository.
type FeedPolled struct {
	Feed          units.Feed
	Subscriptions []Subscription
	Snapshot      sources.Snapshot
	Err           error
	// IsOfPreview is set if the poll had a user's keys, or none. The agent may read what it could not.
	IsOfPreview bool
}

func (e FeedPolled) happen(m *Machine) {
	feed := m.Feeds[e.Feed]
	if feed == nil {
		return
	}
	before := feed.Failure
	feed.Fetches.Note(e.Err == nil, m.Now)
	feed.Failure = ""
	if e.Err != nil && !e.IsOfPreview {
		feed.Failure = e.Err.Error()
	}
	isNews := feed.Failure != before
	if revision := e.Snapshot.Revision; e.Err == nil && revision != feed.Revision {
		if feed.Revision != "" {
			m.spreadNews(e.Feed, revision)
		}
		feed.Revision = revision
	}
	for _, s := range e.Subscriptions {
		u := m.Unit(s.Spec.Name)
		// Changed settings have asked for another poll.
		if u == nil || !u.HasOwnFeed() || u.Digest != s.digest {
			continue
		}
		if e.Err == nil {
			m.offer(u, e.Snapshot, s.Changed)
		} else {
			m.loseFeed(u, feed.Failure, isNews)
		}
		// A unit that turned stale during the poll waits for the next.
		if s.Source.Stale {
			u.Source.Stale = false
		}
		if s.Source.Stale || isNews {
			m.demand(u)
		}
	}
}

// spreadNews has all who read a repository in another way look for the commit that one feed has found:
// by another spelling of its URL or ref, or as a generator's folders. Until they have, nothing of that repository is deleted.
func (m *Machine) spreadNews(from units.Feed, revision string) {
	repository := m.RepositoryAt(from.URL)
	if b := &m.Branch; !from.IsOwn() && repository == m.RepositoryAt("") && b.Attempted != revision {
		b.News++
		m.touchFollowers()
		m.do(Poll{})
	}
	readsIt := func(fact render.Fact) bool {
		return fact.Remote.Kind == render.RemoteGit && fact.Value != revision && m.RepositoryAt(fact.Remote.URL) == repository
	}
	for _, u := range m.Units() {
		if u.HasOwnFeed() && u.Spec.Feed() != from && m.RepositoryOf(u) == repository && u.Source.Latest.Revision != revision {
			u.BehindOn = repository
			m.demandAfterPoll(u)
			m.touch(u)
		}
		if slices.ContainsFunc(u.Newest.Inputs.Render.Facts, readsIt) {
			u.BehindOn = repository
			m.awaitAnswers(u)
			m.touch(u)
		}
	}
}

// touchFollowers is for news of the agent's own repository.
func (m *Machine) touchFollowers() {
	for _, u := range m.Units() {
		if !u.HasSource() {
			m.touch(u)
		}
	}
}

func (m *Machine) loseFeed(u *rollout.Unit, failure string, isNews bool) {
	u.Source.Latest = sources.Snapshot{}
	m.touch(u)
	if isNews {
		m.warn(u.Name, "SourceFailed", failure)
	}
}
