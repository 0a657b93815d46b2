package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/sources"
)

// feed polls one repository and ref for all units that name it as their source.
// Only their manifests are read from it, never its holdfast.yaml.
type feed struct {
	source *sources.Source
	polls  chan struct{}
	stop   context.CancelFunc
	// These are guarded by the agent's lock.
	failure string
	fetches fetches
}

// adjustFeeds starts and stops feeds to match the units.
func (p *poller) adjustFeeds(ctx context.Context) {
	used := map[*feed]bool{}
	for _, u := range p.units {
		if u.feed = nil; u.spec.Source == nil || u.removed {
			u.stale = false
			continue
		}
		key := keyOf(u.spec.Source)
		u.stale = u.stale || !u.configured
		if p.feeds[key] == nil {
			ctx, stop := context.WithCancel(ctx)
			f := &feed{source: p.newSource(key, "feed"), polls: make(chan struct{}, 1), stop: stop}
			p.feeds[key] = f
			p.feeding.Go(func() {
				defer f.source.Close()
				repeat(ctx, f.polls, func() (time.Duration, bool) { return p.pollFeed(ctx, f) })
			})
		} else if u.stale {
			poke(p.feeds[key].polls)
		}
		u.feed, used[p.feeds[key]] = p.feeds[key], true
	}
	for key, f := range p.feeds {
		if !used[f] {
			f.stop()
			delete(p.feeds, key)
		}
	}
}

// subscription is a unit as it was when a poll began.
type subscription struct {
	unit    *unit
	spec    config.Unit
	inputs  inputs
	latest  sources.Snapshot
	stale   bool
	changed bool
}

func (a *agent) subscriptions(f *feed) (all []subscription, interval time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range a.units {
		if u.feed == f {
			all = append(all, subscription{unit: u, spec: u.spec.Unit, inputs: u.inputs, latest: u.latest, stale: u.stale})
			interval = soonest(interval, cmp.Or(time.Duration(u.spec.Source.Interval), a.options.Interval))
		}
	}
	return all, cmp.Or(interval, a.options.Interval)
}

func (a *agent) pollFeed(ctx context.Context, f *feed) (interval time.Duration, ok bool) {
	all, interval := a.subscriptions(f)
	began := time.Now()
	snapshot, err := f.source.Poll(ctx)
	if ctx.Err() != nil {
		return interval, true
	}
	observe(a.metrics.fetch, began, err == nil)
	for i, s := range all {
		all[i].changed = err == nil && (snapshot != s.latest || s.stale) && !s.inputs.unchanged(snapshot.Tree, nil, &s.spec, s.spec.Digest())
	}
	a.update(func() {
		before := f.failure
		f.fetches.note(err == nil)
		if f.failure = ""; err != nil {
			f.failure = err.Error()
		}
		for _, s := range all {
			// Changed settings have asked for another poll.
			if s.unit.feed == f && s.unit.spec.Digest() == s.spec.Digest() {
				a.deliver(s, snapshot, f.failure != before)
			}
		}
	})
	return interval, err == nil
}

func (a *agent) deliver(s subscription, snapshot sources.Snapshot, news bool) {
	u := s.unit
	if failure := u.feed.failure; failure == "" {
		a.offer(u, snapshot, s.changed)
	} else if u.latest = (sources.Snapshot{}); news {
		a.announce(u.name, true, "SourceFailed", failure)
	}
	if u.stale = u.stale && !s.stale; s.stale || news {
		a.demand(u)
	}
}
