package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-gitops/holdfast/sources"
)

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
	o := a.options
	p := &poller{agent: a, source: a.newSource(feedKey{o.Repo, o.Ref, o.Secret}, "agent")}
	defer p.feeding.Wait()
	repeat(ctx, a.polls, func() (time.Duration, bool) { return o.Interval, p.poll(ctx) })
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

// newSource returns a source whose cache no other agent or use shares.
func (a *agent) newSource(key feedKey, use string) *sources.Source {
	options := sources.Options{URL: key.url, Ref: key.ref, CacheDir: a.cacheDir(key, use)}
	if key.secret != "" {
		options.Credentials = func(ctx context.Context) (sources.Credentials, error) { return a.credentials(ctx, key.secret) }
	}
	return sources.New(options)
}

func (a *agent) cacheDir(key feedKey, use string) string {
	o := a.options
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{a.config.Host, o.Namespace, o.Name, key.url, key.ref, key.secret, use}))
	return filepath.Join(o.CacheDir, fmt.Sprintf("%x", sum[:8]))
}

func (a *agent) credentials(ctx context.Context, name string) (credentials sources.Credentials, err error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: a.options.Namespace, Name: name}
	if err = a.cache.Get(ctx, key, &secret); err == nil {
		credentials, err = sources.ParseCredentials(secret.Data)
	}
	if err != nil {
		return credentials, fmt.Errorf("the credentials in Secret %s: %w", key, err)
	}
	return credentials, nil
}

// poller turns commits into jobs for units.
type poller struct {
	*agent
	source *sources.Source
	// last is the snapshot that was last taken up without a fault.
	last sources.Snapshot
	// feeding counts the goroutines of other sources.
	feeding sync.WaitGroup
}

// poll reports whether git could be read.
func (p *poller) poll(ctx context.Context) bool {
	asked := p.takeRequests()
	snapshot, err := p.source.Poll(ctx)
	if ctx.Err() != nil {
		return true
	}
	fetched := err == nil
	var next *commit
	if fetched && snapshot != p.last {
		next, err = p.read(snapshot)
	}
	if p.last = snapshot; err != nil {
		p.last = sources.Snapshot{}
	}
	// One update, so that no record shows the new commit with the old state.
	p.update(func() {
		if fetched && snapshot.Revision != p.attempted {
			p.attempted, p.takenUp = snapshot.Revision, time.Now()
		}
		recovered := p.setSourceFailure(err)
		if next != nil {
			p.takeUp(next)
		}
		// Without a commit, the stores say which other sources there are.
		if next != nil || !p.polled {
			p.adjustFeeds(ctx)
		}
		p.wakeUnits(asked, recovered)
		p.polled = true
	})
	p.touch("")
	return fetched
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
		if one || all {
			u.restore, u.attempts = true, 0
		}
		if one || all || a.sourceFailure == "" && u.objects.Unconfirmed() {
			a.demandAfterPoll(u)
		} else if !a.polled || recovered {
			a.demand(u)
		}
	}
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
