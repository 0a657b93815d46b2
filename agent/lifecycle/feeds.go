package lifecycle

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Feed is how the polls of a unit's own repository go. Only manifests are read from
// it, never its holdfast.yaml.
type Feed struct {
	Failure string
	Fetches Fetches
}

// Fetches is how a repository's polls have gone.
type Fetches struct {
	LastGood time.Time
	Failing  bool
}

func (f *Fetches) note(ok bool, now time.Time) {
	f.Failing = !ok
	if ok {
		f.LastGood = now
	}
}

// FeedOf returns the state of a unit's own repository, which is blank if it follows none.
func (m *Machine) FeedOf(u *Unit) Feed {
	if feed := m.Feeds[u.Spec.Feed()]; feed != nil && u.HasOwnFeed() {
		return *feed
	}
	return Feed{}
}

// adjustFeeds starts and stops feeds to match the units.
func (m *Machine) adjustFeeds() {
	used := map[units.Feed]bool{}
	for _, u := range m.units {
		if !u.HasOwnFeed() {
			continue
		}
		key := u.Spec.Feed()
		used[key] = true
		u.Source.Stale = u.Source.Stale || u.Listing == Remembered
		if m.Feeds[key] == nil {
			m.Feeds[key] = &Feed{}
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
	Source Source
	// Changed is for the poll to set, if the inputs do not hold for its snapshot.
	Changed bool

	digest string
}

// Subscriptions is for a poll of a feed that is about to begin.
func (m *Machine) Subscriptions(feed units.Feed) (all []Subscription) {
	for _, u := range m.units {
		if u.HasOwnFeed() && u.Spec.Feed() == feed {
			all = append(all, Subscription{Spec: u.Spec, Inputs: u.Change.Inputs, Source: u.Source, digest: u.digest})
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
}

func (e FeedPolled) happen(m *Machine) {
	feed := m.Feeds[e.Feed]
	if feed == nil {
		return
	}
	before := feed.Failure
	feed.Fetches.note(e.Err == nil, m.now)
	feed.Failure = ""
	if e.Err != nil {
		feed.Failure = e.Err.Error()
	}
	isNews := feed.Failure != before
	for _, s := range e.Subscriptions {
		u := m.Unit(s.Spec.Name)
		// Changed settings have asked for another poll.
		if u == nil || !u.HasOwnFeed() || u.digest != s.digest {
			continue
		}
		if e.Err == nil {
			m.offer(u, e.Snapshot, s.Changed)
		} else {
			m.loseFeed(u, feed.Failure, isNews)
		}
		if e.Err == nil && isNews {
			m.placeAfresh(u)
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

func (m *Machine) loseFeed(u *Unit, failure string, isNews bool) {
	u.Source.Latest = sources.Snapshot{}
	m.touch(u)
	if isNews {
		m.warn(u.Name, "SourceFailed", failure)
	}
}

// isCurrent reports whether what the unit has of git is known to be the newest.
func (m *Machine) isCurrent(u *Unit) bool {
	if !u.HasOwnFeed() {
		return m.Branch.isCurrent()
	}
	return m.FeedOf(u).Failure == "" && !u.Source.Stale
}
