package apply

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxGeneratedPrefix leaves room for the suffix within a Job's 63 characters.
const maxGeneratedPrefix = 55

// hook is one run of a hook's manifest, in one phase.
type hook struct {
	change
	step
	order policy.Order
	// key names it in the store, whatever name its object gets.
	key string
}

// planHooks expands the render's hook manifests for the current run, and takes
// their objects out of what is leaving.
func (s *syncer) planHooks(ctx context.Context, p *plan) error {
	if len(p.hookManifests) == 0 || s.request.Render.Past {
		return nil
	}
	if err := s.beginRun(ctx, *p); err != nil {
		return err
	}
	for _, c := range p.hookManifests {
		obj, wishes, _ := normalize(c.id, c.version.Manifest)
		if wishes.NeverRuns() {
			s.outcome.Skipped = append(s.outcome.Skipped, Reason{ID: c.id, Why: "a test, rollback or delete hook, which is not run"})
		}
		for _, phase := range wishes.Phases(s.run.Occasion) {
			p.hooks = append(p.hooks, s.newHook(c, wishes.Order, phase, obj.GetName() == ""))
		}
	}
	return nil
}

// newHook gives each run its own digest, and its own name if that is generated,
// so that after a crash the live object shows whether this run has begun.
func (s *syncer) newHook(c change, order policy.Order, phase policy.Phase, generated bool) hook {
	h := hook{change: c, step: step{phase, order.Wave}, order: order, key: fmt.Sprintf("%d %s %s", phase, c.id.Group, c.id)}
	version := *c.version
	version.Digest = fmt.Sprintf("%.16x", sha256.Sum256([]byte(s.run.Run+h.key+version.Digest)))
	if h.version = &version; generated {
		h.id.Name = h.id.Name[:min(len(h.id.Name), maxGeneratedPrefix)] + version.Digest[:8]
	}
	return h
}

// beginRun keeps the run of this render, or starts one. A request to restore
// gives the hooks that failed another go.
func (s *syncer) beginRun(ctx context.Context, p plan) (err error) {
	meta, render := s.unit.store.Meta(), s.request.Render.fingerprint()
	if meta.Hooks != nil && meta.Hooks.Render == render {
		if s.run = *meta.Hooks; s.request.Restore && len(s.run.Failed) > 0 {
			s.run.Run, s.run.Failed = rand.Text(), nil
		}
		return nil
	}
	s.run = store.Hooks{Render: render, Run: rand.Text(), Occasion: policy.Upgrade}
	switch {
	case s.request.NoHooks, meta.Inputs != nil && meta.Render == render:
		s.run.Occasion = policy.None
	case meta.Revision == "" && meta.Hooks != nil && meta.Hooks.Occasion == policy.Install:
		s.run.Occasion = policy.Install // The first one never finished.
	case meta.Revision == "":
		s.run.Occasion, err = s.firstOccasion(ctx, p)
	}
	return err
}

// firstOccasion tells an install from an adoption, by what is live.
func (s *syncer) firstOccasion(ctx context.Context, p plan) (policy.Occasion, error) {
	var exists, differs atomic.Bool
	var fault atomic.Pointer[error]
	each(s.unit.applier, p.changes, func(c change) {
		o, err := s.unit.operate(ctx, store.Entry{ID: c.id}, c.version, s.began)
		if err != nil {
			differs.Store(true) // Its kind is still to come.
			return
		}
		if err := o.explain(o.read(ctx)); err != nil {
			fault.Store(new(fmt.Errorf("%s: %w", c.id, err)))
		}
		// A namespace is often made ahead of an install.
		if o.live != nil && c.id.GroupKind() != kindNamespace {
			exists.Store(true)
		}
		if o.live == nil || o.differsBeyondMarks(ctx) {
			differs.Store(true)
		}
	})
	switch {
	case fault.Load() != nil:
		return "", *fault.Load()
	case !exists.Load():
		return policy.Install, nil
	case differs.Load():
		return policy.Upgrade, nil
	default:
		return policy.None, nil
	}
}

func (o *operation) differsBeyondMarks(ctx context.Context) bool {
	reply, err := o.send(ctx, dryRun)
	return err != nil || slices.ContainsFunc(o.diff(o.live, reply), func(field string) bool { return !strings.Contains(field, object.Prefix) })
}

func (s *syncer) hasSucceeded(h hook) bool { return slices.Contains(s.run.Succeeded, h.key) }

func (s *syncer) saveRun() {
	if run := s.run; run.Run != "" {
		s.unit.store.UpdateMeta(func(m *store.Meta) { m.Hooks = &run })
	}
}

// runHooks starts the hooks of one step, and takes in how they have ended.
func (s *syncer) runHooks(ctx context.Context, hooks []hook) error {
	var unstarted []change
	for _, h := range hooks {
		if _, failed := s.run.Failed[h.key]; !failed && !s.hasStarted(h) {
			unstarted = append(unstarted, h.change)
		}
	}
	if err := s.apply(ctx, unstarted); err != nil {
		return err
	}
	for _, h := range hooks {
		s.judge(h)
	}
	s.saveRun()
	return nil
}

func (s *syncer) hasStarted(h hook) bool {
	e, _ := s.unit.store.Get(h.id)
	return e.Applied != nil && e.Applied.Digest == h.version.Digest
}

func (s *syncer) judge(h hook) {
	health := object.Health{State: object.Progressing, Reason: "its last run is being deleted"}
	if why, failed := s.run.Failed[h.key]; failed {
		health = object.Health{State: object.Degraded, Reason: why}
	} else if s.hasStarted(h) {
		health = s.unit.await(h.id, s.unit)
	}
	switch {
	case s.hasFailed(h.id):
		s.hookFailed = true
	case health.State == object.Healthy:
		s.run.Succeeded = append(slices.Clip(s.run.Succeeded), h.key)
	case health.State == object.Degraded:
		failed := map[string]string{h.key: health.Reason}
		maps.Copy(failed, s.run.Failed)
		s.run.Failed, s.hookFailed = failed, true
		s.fail(invalid(h.id, h.at, fmt.Errorf("the hook failed (%s); a change of the unit's objects, or %s, runs it again", health.Reason, object.AnnotationSyncRequested)))
	default:
		s.outcome.Waiting = fmt.Sprintf("the hook %s has not ended: %s", h.id, health.Reason)
	}
}

// runFailureHooks starts the sync-fail hooks. Nothing waits for them.
func (s *syncer) runFailureHooks(ctx context.Context, p plan) error {
	hooks := slices.DeleteFunc(slices.Clone(p.hooks), func(h hook) bool {
		_, failed := s.run.Failed[h.key]
		return h.phase != policy.SyncFail || failed || s.hasSucceeded(h)
	})
	// The store has room for one run, and a render that is under way keeps its own.
	meta := s.unit.store.Meta()
	otherRun := meta.Hooks != nil && !meta.Whole && meta.Render != "" && meta.Render != s.run.Render
	if len(hooks) == 0 || otherRun || !slices.ContainsFunc(s.outcome.Problems, func(p Problem) bool { return !p.Unserved }) {
		return nil
	}
	waiting := s.outcome.Waiting
	defer func() { s.outcome.Waiting = waiting }()
	s.saveRun()
	return s.runHooks(ctx, hooks)
}

// stopOvertakenHooks deletes the Jobs and Pods that an earlier render left
// running, so that two migrations never run together.
func (s *syncer) stopOvertakenHooks(ctx context.Context, p plan) {
	u := s.unit
	if s.request.Render == nil || !s.request.Current {
		return
	}
	for _, e := range u.store.SelectEventful(func(e store.Entry) bool { return e.Newest().Hook && e.Removal == nil }) {
		wishes, _ := policy.Of(parse(e.Newest().Manifest))
		if u.sightOf(e.ID).ending.State != object.Progressing || slices.Contains(wishes.Phases(policy.Upgrade), policy.SyncFail) ||
			slices.ContainsFunc(p.hooks, func(h hook) bool { return h.id == e.ID }) {
			continue
		}
		u.updateRemoval(e.ID, func(r *store.Removal) { r.Since, r.Final = s.request.Render.Revision, true })
		(&pruner{syncer: s, survey: newSurvey(u)}).remove(ctx, e.ID)
	}
}

// keepsHook reports whether an entry is a hook's object that is still wanted.
// Any other is pruned: one of an earlier run, or one whose delete policy is met.
func (s *syncer) keepsHook(p plan, e store.Entry) bool {
	if s.request.Render.Past {
		return e.Newest().Hook && e.Removal == nil
	}
	wanted := slices.DeleteFunc(slices.Clone(p.hooks), func(h hook) bool { return h.id != e.ID })
	if len(wanted) == 0 {
		// Such as an install hook's ServiceAccount, on an upgrade.
		return e.Removal == nil && slices.ContainsFunc(p.hookManifests, func(c change) bool { return c.id == e.ID })
	}
	return slices.ContainsFunc(wanted, func(h hook) bool {
		_, failed := s.run.Failed[h.key]
		if failed {
			return !h.order.DeleteOnFailure
		}
		// Later hooks may need it, so it stays until the sync has ended.
		return !s.hasSucceeded(h) || !h.order.DeleteOnSuccess || !s.outcome.Applied && h.phase != policy.SyncFail
	})
}

// runs reports whether applying an object again would not run it again.
func runs(id object.ID) bool {
	return id.GroupKind() == kindJob || id.GroupKind() == kindPod || isCustom(id)
}

// rerun replaces the object of a hook's earlier run, whichever tool made it.
func (o *operation) rerun(ctx context.Context) (written, error) {
	if o.live.GetDeletionTimestamp() != nil {
		return o.postpone(0, ""), nil
	}
	if live, _ := policy.Of(o.live); !live.IsHook && !o.isOurs() {
		return written{}, errors.New("an object of that name exists, and is no hook")
	}
	if err := o.checkDisposable(ctx); err != nil {
		return written{}, fmt.Errorf("its last run cannot be deleted, because %w", err)
	}
	return o.replace(ctx)
}
