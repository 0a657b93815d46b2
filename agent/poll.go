package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/feeds"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/sources"
)

// poller polls the agent's own repository.
type poller struct {
	*session
	// pinned is the commit that stands in for the newest, if any, and release gives it up.
	pinned  sources.Snapshot
	release func()
	// vetted is the last pair of newest commit and pin that was let through, and merged is what came of it.
	vetted [2]string
	merged []string
}

func (p *poller) poll(ctx context.Context, source *sources.Source) (interval time.Duration, ok bool) {
	defer p.vitals.begin("a poll", pollTimeout)()
	round, began := look(p.session, (*lifecycle.Machine).NextRound), time.Now()
	head, err := source.Poll(ctx)
	observe(p.metrics.fetch, began, err == nil)
	polled := lifecycle.Polled{Round: round, Head: head.Revision, FetchErr: err, Home: p.homeAt(source.DefaultBranch())}
	polled.IsSettled = func(unit string) bool { return p.applier.Unit(unit).IsSettled() }
	var pinErr error
	if round.Pin != "" {
		polled.Merged, pinErr = p.vetPin(ctx, source, head, polled)
	}
	if pinErr == nil {
		pinErr = p.pin(ctx, round.Pin)
	}
	polled.ReadErr = pinErr
	followed := head
	if round.Pin != "" {
		followed = p.pinned
	}
	if followed.Tree != nil && pinErr == nil && followed != round.Last.Snapshot {
		polled.Commit, polled.ReadErr = p.read(followed, polled.Home, round.Last)
	}
	if ctx.Err() != nil {
		return 0, true
	}
	hasFault := func(m *lifecycle.Machine) bool { return m.Branch.Fault != "" }
	hadFault := look(p.session, hasFault)
	if p.step(polled); hadFault != look(p.session, hasFault) {
		p.touchTeams()
	}
	signal(p.plannings)
	if polled.Commit != nil && polled.Commit.Reconfigured {
		p.feeds.Tidy()
	}
	if err == nil {
		p.readHistory(ctx, units.Feed{}, source, head.Revision)
		p.trace(ctx, source, head.Revision)
	}
	return p.options.Interval, err == nil && pinErr == nil
}

// homeAt takes the repository's default branch. If that is unknown, the usual names stand for it.
func (a *agent) homeAt(defaultBranch string) declared.Home {
	o := a.options
	home := declared.Home{Path: o.Path, Read: o.Read, URL: o.Repo, Refs: []string{cmp.Or(o.Ref, defaultBranch)}, IsVerified: o.verification() != nil}
	home.Cluster.Name, home.Keys = o.Cluster, o.Name+declared.KeysSuffix
	switch home.Refs[0] {
	case "":
		home.Refs = declared.UsualRefs
	case defaultBranch, strings.TrimPrefix(defaultBranch, "refs/heads/"):
		home.Refs = append(home.Refs, declared.Head)
	}
	return home
}

// vetPin refuses a pin of the agent that is not on the tracked ref, if any unit has pins: merged.
// It returns those units, which the newest commit names and never the pinned one.
func (p *poller) vetPin(ctx context.Context, source *sources.Source, head sources.Snapshot, polled lifecycle.Polled) (merged []string, err error) {
	round := polled.Round
	if head.Revision != "" && p.vetted == [2]string{head.Revision, round.Pin} {
		return p.merged, nil
	}
	merged = round.Merged
	if head.Tree == nil {
		// A commit that is being followed has been let through before.
		if len(merged) > 0 && round.Last.Revision != round.Pin {
			err = fmt.Errorf("it is not known to be on the tracked ref: %w", polled.FetchErr)
		}
		return merged, err
	}
	if newest, err := units.Load(head.Tree, polled.Home); err == nil {
		merged = newest.WithMergedPins()
	}
	if len(merged) > 0 {
		history, err := source.History(ctx)
		if err != nil || !slices.Contains(append(history, head.Revision), round.Pin) {
			return merged, cmp.Or(err, lifecycle.ErrNotMerged)
		}
	}
	p.vetted, p.merged = [2]string{head.Revision, round.Pin}, merged
	return merged, nil
}

// pin fetches a commit once, and keeps it until there is another or none.
func (p *poller) pin(ctx context.Context, revision string) (err error) {
	if p.release != nil && (p.pinned.Tree == nil || p.pinned.Revision != revision) {
		p.release()
		p.pinned, p.release = sources.Snapshot{}, nil
	}
	if revision != "" && p.release == nil {
		p.pinned, p.release, err = p.feeds.At(ctx, feeds.Key{Pin: revision})
	}
	return err
}

func (p *poller) read(snapshot sources.Snapshot, home declared.Home, last units.Commit) (*units.Commit, error) {
	commit, err := units.Read(snapshot, home, last, look(p.session, (*lifecycle.Machine).Known))
	if err != nil {
		return nil, err
	}
	return &commit, nil
}

// trace notes which commits the newest contains. It comes after the units have
// their jobs, since it can take a request.
func (p *poller) trace(ctx context.Context, source *sources.Source, head string) {
	last := look(p.session, func(m *lifecycle.Machine) string { return m.Branch.Traced() })
	if last != head {
		p.step(lifecycle.Traced{Head: head, Ancestors: source.Ancestors(ctx, last)})
	}
}

// feedPoll returns the poll of a repository that units name as their source.
func (s *session) feedPoll(feed units.Feed) feeds.Poll {
	return func(ctx context.Context, source *sources.Source) (time.Duration, bool) {
		all := look(s, func(m *lifecycle.Machine) []lifecycle.Subscription { return m.Subscriptions(feed) })
		began := time.Now()
		snapshot, err := source.Poll(ctx)
		if ctx.Err() != nil {
			return 0, true
		}
		observe(s.metrics.fetch, began, err == nil)
		for i, unit := range all {
			mayDiffer := err == nil && (snapshot != unit.Source.Latest || unit.Source.Stale)
			all[i].Changed = mayDiffer && !unit.Inputs.HoldFor(snapshot.Tree, &unit.Spec.Unit)
		}
		s.step(lifecycle.FeedPolled{Feed: feed, Subscriptions: all, Snapshot: snapshot, Err: err})
		if err == nil {
			s.readHistory(ctx, feed, source, snapshot.Revision)
		}
		return s.shortestInterval(all), err == nil
	}
}

func (s *session) shortestInterval(all []lifecycle.Subscription) time.Duration {
	if len(all) == 0 {
		return s.options.Interval
	}
	intervals := make([]time.Duration, len(all))
	for i, unit := range all {
		intervals[i] = cmp.Or(time.Duration(unit.Spec.Source.Interval), s.options.Interval)
	}
	return slices.Min(intervals)
}
