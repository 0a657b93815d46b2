package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/sources"
)

// maxCommits bounds the ancestry that the agent's record keeps.
const maxCommits = 100

// pollNow asks for a poll of the agent's own repository.
func (a *agent) pollNow() { poke(a.polls) }

// poke makes a request. Those that come during a poll collapse into the next.
func poke(requests chan<- struct{}) {
	select {
	case requests <- struct{}{}:
	default:
	}
}

// follow polls the agent's repository, and those of its units, until ctx ends.
func (a *agent) follow(ctx context.Context) {
	p := &poller{agent: a, source: a.newSource(a.ownFeed(), "agent")}
	defer p.source.Close()
	defer p.feeding.Wait()
	repeat(ctx, a.polls, func() (time.Duration, bool) { return a.options.Interval, p.poll(ctx) })
}

// repeat calls poll at the interval that it returns, and on request.
func repeat(ctx context.Context, requests <-chan struct{}, poll func() (interval time.Duration, ok bool)) {
	for failures := 0; ctx.Err() == nil; {
		delay, ok := poll()
		if ok {
			failures = 0
		} else {
			// A blip should not cost a whole interval.
			delay = min(delay, time.Second<<min(failures, 10))
			failures++
		}
		select {
		case <-time.After(wait.Jitter(delay*9/10, 0.2)):
		case <-requests:
		case <-ctx.Done():
		}
	}
}

// poller turns commits into jobs for units.
type poller struct {
	*agent
	source *sources.Source
	// last is the commit that the last poll took up, unless that had a fault.
	last commit
	// feeding counts the goroutines of other sources.
	feeding sync.WaitGroup
}

// poll reports whether git could be read.
func (p *poller) poll(ctx context.Context) bool {
	defer p.vitals.begin("a poll", pollPatience)()
	asked, began := p.takeRequests(), time.Now()
	snapshot, err := p.source.Poll(ctx)
	if ctx.Err() != nil {
		return true
	}
	fetched := err == nil
	observe(p.metrics.fetch, began, fetched)
	var next *commit
	if fetched && snapshot != p.last.Snapshot {
		next, err = p.read(snapshot, p.last)
	}
	if err != nil {
		p.last = commit{}
	} else if next != nil {
		p.last = *next
	}
	// One update, so that no record shows the new commit with the old state.
	p.update(func() {
		if fetched && snapshot.Revision != p.attempted {
			p.attempted, p.takenUp = snapshot.Revision, time.Now()
		}
		p.fetches.note(fetched)
		recovered := p.setSourceFailure(err)
		if next != nil {
			p.takeUp(next)
		}
		// Without a commit, the stores say which other sources there are.
		if next != nil && next.reconfigured || !p.polled {
			p.adjustFeeds(ctx)
		}
		p.wakeUnits(asked, recovered)
		p.polled = true
	})
	if fetched {
		p.trace(ctx, snapshot.Revision)
	}
	p.touch("")
	return fetched
}

// trace notes which commits a revision contains. It comes after the units have
// their jobs, since it can take a request.
func (p *poller) trace(ctx context.Context, revision string) {
	known := p.commits // Only this goroutine writes them.
	last := append(slices.Clip(known), "")[0]
	if last == revision {
		return
	}
	found := p.source.Ancestors(ctx, last)
	if !slices.Contains(found, last) {
		known = nil
	}
	found = slices.DeleteFunc(found, func(commit string) bool { return slices.Contains(known, commit) })
	commits := slices.Concat([]string{revision}, found, known)
	p.update(func() { p.commits = commits[:min(len(commits), maxCommits)] })
}

// fetches is how a repository's polls have gone.
type fetches struct {
	lastGood time.Time
	failing  bool
}

func (f *fetches) note(ok bool) {
	if f.failing = !ok; ok {
		f.lastGood = time.Now()
	}
}

// since returns the time of the last good fetch while later ones fail. Before
// the first, that is what an earlier process has recorded.
func (f fetches) since(recorded string) string {
	switch {
	case !f.failing:
		return ""
	case f.lastGood.IsZero():
		return recorded
	default:
		return f.lastGood.UTC().Format(time.RFC3339)
	}
}

func withLastFetch(failure, lastFetch string) string {
	if lastFetch == "" {
		return failure
	}
	return failure + " (last good fetch: " + lastFetch + ")"
}

func (a *agent) setSourceFailure(err error) (recovered bool) {
	before := a.sourceFailure
	if err == nil {
		if a.sourceFailure = ""; before != "" {
			a.announce("", false, "SourceReadable", "the repository can be used again")
		}
		return before != ""
	}
	if a.sourceFailure = err.Error(); a.sourceFailure != before {
		a.announce("", true, "SourceFailed", a.sourceFailure)
	}
	return false
}

// demand asks for a sync whose end the unit's record waits for.
func (a *agent) demand(u *unit) {
	u.due = true
	a.syncs.Add(u.name)
}

// wakeUnits syncs the units that have more reason to than a new commit.
func (a *agent) wakeUnits(asked map[string]string, recovered bool) {
	for name, value := range asked {
		if b := a.boardOf(name); b != nil {
			b.taken = value
		}
	}
	_, all := asked[""]
	for _, u := range a.units {
		_, one := asked[u.name]
		if all {
			u.asked = time.Now()
		}
		requested := one || all && !u.isAtRest()
		if requested {
			u.restore, u.attempts = true, 0
			a.demandReview(u)
		}
		if requested || a.sourceFailure == "" && u.objects.Unconfirmed() {
			a.demandAfterPoll(u)
		} else if !a.polled || recovered {
			a.demand(u)
		}
	}
}

// isAtRest reports whether a sync would find nothing to do, whoever asks for it.
func (u *unit) isAtRest() bool {
	return u.job == nil && u.feed == nil && u.pin == "" && u.failure == "" && u.waiting == "" && !u.isBusy() && !u.suspended &&
		len(u.inputs.Render.Facts) == 0 && u.objects.IsSettled()
}

// demandAfterPoll is demand, after a poll of the unit's own source if it has one.
func (a *agent) demandAfterPoll(u *unit) {
	if u.feed == nil {
		a.demand(u)
		return
	}
	u.stale = true
	poke(u.feed.polls)
}
