package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/sources"
)

// pollNow asks for a poll. Requests that come during one collapse into the next.
func (a *agent) pollNow() {
	select {
	case a.polls <- struct{}{}:
	default:
	}
}

// follow polls the repository until ctx ends.
func (a *agent) follow(ctx context.Context) {
	p := &poller{agent: a, source: a.newSource()}
	for failures := 0; ctx.Err() == nil; {
		delay := a.options.Interval
		if p.poll(ctx) {
			failures = 0
		} else {
			// A blip should not cost a whole interval.
			delay = min(delay, time.Second<<min(failures, 10))
			failures++
		}
		select {
		case <-time.After(wait.Jitter(delay*9/10, 0.2)):
		case <-a.polls:
		case <-ctx.Done():
		}
	}
}

func (a *agent) newSource() *sources.Source {
	o := a.options
	// Agents on one machine must not share a cache.
	key := sha256.Sum256(fmt.Appendf(nil, "%q", []string{a.config.Host, o.Namespace, o.Name, o.Repo}))
	options := sources.Options{URL: o.Repo, Ref: o.Ref, CacheDir: filepath.Join(o.CacheDir, fmt.Sprintf("%x", key[:8]))}
	if o.Secret != "" {
		options.Credentials = func(ctx context.Context) (sources.Credentials, error) { return a.credentials(ctx, o.Secret) }
	}
	return sources.New(options)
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
		p.wakeUnits(asked, recovered)
		p.polled = true
	})
	p.touch("")
	return fetched
}

// commit is a snapshot with what it means for each unit.
type commit struct {
	sources.Snapshot
	config.Config
	changed map[string]bool
}

// read compares every unit's inputs with the snapshot, without holding the lock.
func (p *poller) read(snapshot sources.Snapshot) (*commit, error) {
	loaded, err := config.Load(snapshot.Tree, p.options.Path)
	if err != nil {
		return nil, err
	}
	next := &commit{Snapshot: snapshot, Config: loaded, changed: map[string]bool{}}
	for _, spec := range loaded.Units {
		var known inputs
		p.mu.Lock()
		if u := p.units[spec.Name]; u != nil {
			known = u.inputs
		}
		p.mu.Unlock()
		next.changed[spec.Name] = !known.unchanged(snapshot.Tree, spec)
	}
	return next, nil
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

func (a *agent) takeUp(next *commit) {
	for _, spec := range next.Units {
		u := a.unit(spec.Name)
		u.objects.Configure(settingsOf(spec, next.PruneLimit))
		switch {
		case next.changed[spec.Name]:
			a.assign(u, &job{snapshot: next.Snapshot, spec: spec})
		case u.job == nil && !u.configured:
			// Whatever the record says of a later attempt, git has the applied render.
			u.attempted, _ = u.objects.Applied()
			u.failure, u.problems = "", nil
		}
		if !u.configured {
			u.configured = true
			a.touch(u.name)
		}
	}
}

// assign gives a unit a job in place of whatever it was doing.
func (a *agent) assign(u *unit, j *job) {
	if u.job != nil && u.job.cancel != nil {
		u.job.cancel()
	}
	if u.configured {
		u.notice = ""
	}
	u.job, u.inputs, u.attempted = j, inputs{}, j.snapshot.Revision
	u.failure, u.problems, u.attempts, u.began = "", nil, 0, time.Now()
	a.demand(u)
	a.touch(u.name)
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
		if _, one := asked[u.name]; one || all {
			u.restore, u.attempts = true, 0
			a.demand(u)
		} else if !a.polled || recovered || a.sourceFailure == "" && u.objects.Unconfirmed() {
			a.demand(u)
		}
	}
}

func settingsOf(spec config.Unit, limit config.PruneLimit) apply.Settings {
	settings := apply.Settings{
		KeepRemoved:     !spec.Prune,
		ContinueOnError: spec.OnError == "continue",
		ReportDrift:     spec.Drift == "report",
		PruneLimit:      apply.PruneLimit(limit),
	}
	for _, rule := range spec.IgnoreFields {
		settings.IgnoreFields = append(settings.IgnoreFields, apply.IgnoreFields(rule))
	}
	return settings
}
