package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/sources"
)

// commit is a snapshot of the agent's repository with what it means for each unit.
type commit struct {
	sources.Snapshot
	config.Config
	// digests has that of each unit's settings, and reconfigured is false if
	// those are all as in the commit before.
	digests      map[string]string
	reconfigured bool
	changed      map[string]bool
}

// read compares every unit's inputs with the snapshot, without holding the lock.
// last is the commit that they were last compared with, if any.
func (a *agent) read(snapshot sources.Snapshot, last commit) (_ *commit, err error) {
	changes := sources.Changes(last.Tree, snapshot.Tree)
	next := &commit{Snapshot: snapshot, Config: last.Config, digests: last.digests, reconfigured: !last.IsUnchangedBy(changes), changed: map[string]bool{}}
	if next.reconfigured {
		if next.Config, err = config.Load(snapshot.Tree, a.options.Path); err != nil {
			return nil, err
		}
		next.digests = make(map[string]string, len(next.Units))
		for _, spec := range next.Units {
			next.digests[spec.Name] = spec.Digest()
		}
	}
	loaded := next.Config
	known := make(map[string]inputs, len(loaded.Units))
	a.mu.Lock()
	for name, u := range a.units {
		switch known[name] = u.inputs; {
		case u.spec.File == "" || u.removed:
		case loaded.File == "":
			err = fmt.Errorf("%s:1: the file has vanished while its units exist; restore it, with the units that should remain", u.spec.File)
		case !loaded.HasUnits && name != config.RootUnit:
			err = fmt.Errorf("%s:1: it has lost all its units and includes; list the units that should remain", loaded.File)
		}
	}
	a.mu.Unlock()
	if err != nil {
		return nil, err
	}
	for i := range loaded.Units {
		spec, since := &loaded.Units[i], changes
		// With other settings, such as a source of its own, its inputs did not hold for the last tree.
		if last.digests[spec.Name] != next.digests[spec.Name] {
			since = nil
		}
		if spec.Source == nil && !known[spec.Name].unchanged(snapshot.Tree, since, spec, next.digests[spec.Name]) {
			next.changed[spec.Name] = true
		}
	}
	return next, nil
}

// takeUp gives every unit its part of a commit, under one hold of the lock: no
// sync may see a removal before the unit that the object moves to is known.
func (a *agent) takeUp(next *commit) {
	if !next.reconfigured {
		for _, u := range a.units {
			if u.spec.Source == nil && !u.removed {
				a.offer(u, next.Snapshot, next.changed[u.name])
			}
		}
		return
	}
	declared := map[string]bool{}
	for _, settings := range next.Units {
		u := a.unit(settings.Name)
		declared[u.name] = true
		differs := u.removed || !u.configured || settings.Source != nil && u.spec.Digest() != next.digests[u.name]
		u.removed, u.blocked = false, next.Blocked[u.name]
		a.configure(u, spec{Unit: settings, File: next.File}, next.PruneLimit)
		if settings.Source == nil {
			a.offer(u, next.Snapshot, next.changed[u.name])
		} else if differs {
			u.stale, u.began = true, time.Now()
			if u.configured {
				u.inputs = inputs{}
			}
			u.objects.Know(apply.Rendering)
		}
	}
	for _, u := range a.units {
		if !declared[u.name] && !u.removed {
			a.remove(u, next)
		}
	}
	if !a.loaded {
		for _, name := range a.book.Units() {
			a.touch(name)
		}
	}
	a.loaded, a.notifications = true, next.Notifications
	a.applier.SetCredentials(a.credentialNames())
}

func (a *agent) configure(u *unit, s spec, limit config.PruneLimit) {
	u.spec = s
	settings := s.Settings(limit)
	settings.Caller, _ = json.Marshal(s) // The type always encodes.
	if err := u.objects.Configure(settings); err != nil {
		u.blocked = err
	}
	a.obeyPin(u, a.requests.Pin)
}

// offer gives a unit the newest snapshot of its source.
func (a *agent) offer(u *unit, snapshot sources.Snapshot, changed bool) {
	if u.latest.Tree == nil && !changed {
		a.demandReview(u)
		// Only a single sync must know before it reports.
		u.inReview = u.inReview && (a.options.Once || u.restore)
	}
	u.latest = snapshot
	switch {
	case changed:
		a.assign(u, newJob(snapshot, u.spec.Unit))
	case u.job == nil && !u.configured:
		// Whatever the record says of a later attempt, git has the applied render.
		u.attempted = u.objects.Progress().Revision
		u.failure, u.problems, u.waiting = "", nil, ""
		u.objects.Know(apply.AsApplied)
		a.touch(u.name)
	}
	u.configured = true
}

// assign gives a unit a job in place of whatever it was doing.
func (a *agent) assign(u *unit, j *job) {
	if u.job != nil && u.job.cancel != nil {
		u.job.cancel()
	}
	if u.configured {
		u.notice = ""
	}
	u.job, u.inputs, u.attempted, u.ready = j, inputs{}, j.snapshot.Revision, false
	u.failure, u.problems, u.waiting, u.attempts, u.began = "", nil, "", 0, time.Now()
	u.nextLook = u.began.Add(moment)
	u.objects.Know(apply.Rendering)
	a.demand(u)
	a.touch(u.name)
}

// remove gives a unit that has left git an empty render.
func (a *agent) remove(u *unit, next *commit) {
	u.removed, u.configured, u.blocked, u.stale, u.latest = true, true, nil, false, sources.Snapshot{}
	a.configure(u, u.spec, next.PruneLimit)
	a.assign(u, &job{snapshot: next.Snapshot, render: &apply.Render{Revision: next.Revision, Inputs: inputs{}.encode()}})
	u.objects.Know(apply.Removed)
}

// retire drops a removed unit once it has no object left, and reports whether it did.
func (a *agent) retire(ctx context.Context, t *attempt) (retired bool) {
	u := t.unit
	if !a.locked(func() bool { return u.removed && !u.suspended })() || t.err != nil {
		return false
	}
	if retired, t.err = u.objects.Destroy(ctx); !retired {
		return false
	}
	a.update(func() {
		if retired = u.removed; !retired {
			return // A later commit has brought it back, and given it a job.
		}
		a.concludeApproval(t)
		a.announce("", false, "UnitRemoved", strings.TrimSuffix("unit "+u.name+" is removed: "+changes(t.outcome), ": "))
		delete(a.units, u.name)
		a.applier.Drop(u.name)
		a.metrics.forget(u.name)
		for _, other := range a.units {
			if other.removed && slices.Contains(u.spec.DependsOn, other.name) {
				a.demand(other)
			}
		}
	})
	if retired {
		a.detector.Refresh()
		a.records.Add(u.name)
		a.touch("")
	}
	return retired
}
