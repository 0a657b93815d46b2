package promotion

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
)

// maxArtifacts bounds the revisions that are remembered of a source without a history.
const maxArtifacts = 100

// NoteHistory takes in the revisions that a feed's tracked ref contains, newest first. An artifact has only its head.
func (p *Promoter) NoteHistory(feed units.Feed, head string, revisions []string, err error) {
	key := KeyOf(feed)
	delete(p.failures, key)
	if !feed.IsOwn() {
		p.noteTip(key, head)
	}
	switch {
	case err != nil:
		p.failures[key] = err.Error()
	case len(revisions) > 0:
		p.histories[key] = proof.NewHistory(revisions)
	default:
		// A registry does not say what a tag has been, so only what was seen there counts.
		seen := p.histories[key]
		earlier := slices.SortedFunc(maps.Keys(seen), func(a, b string) int { return seen[b] - seen[a] })
		earlier = slices.DeleteFunc(earlier, func(revision string) bool { return revision == head })
		p.histories[key] = proof.NewHistory(append([]string{head}, earlier[:min(len(earlier), maxArtifacts)]...))
	}
}

// History returns what is known of a feed's commits, and why the last reading has failed, if so.
func (p *Promoter) History(feed units.Feed) (history proof.History, failure string) {
	return p.histories[KeyOf(feed)], p.failures[KeyOf(feed)]
}

// HasHistoryTo reports whether a feed's history is known, and ends at a revision.
func (p *Promoter) HasHistoryTo(feed units.Feed, revision string) bool {
	history, failure := p.History(feed)
	return len(history) > 0 && history[revision] == len(history) && failure == ""
}

// FeedsOf returns those whose history a unit's gate needs.
func (p *Promoter) FeedsOf(u *rollout.Unit) []units.Feed {
	feeds := []units.Feed{{}}
	for _, one := range append(p.state.Declarers(u), u) {
		if one.HasOwnFeed() {
			feeds = append(feeds, one.Spec.Feed())
		}
	}
	return feeds
}

// lackOfHistory says which history is not known yet, and asks for it once.
func (p *Promoter) lackOfHistory(u *rollout.Unit, needs *Needs) string {
	for _, feed := range p.FeedsOf(u) {
		key := KeyOf(feed)
		failure, wasAsked := p.failures[key]
		switch {
		case p.histories[key] != nil:
			continue
		case failure != "":
			return "git: " + failure
		case !wasAsked:
			p.failures[key] = ""
			needs.Polls = append(needs.Polls, feed)
		}
		return historyAwaited
	}
	return ""
}
