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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/below/kinds"
	"github.com/holdfast-gitops/holdfast/internal/below/manifest"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/decide/ledger"
	"github.com/holdfast-gitops/holdfast/internal/decide/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxGeneratedPrefix leaves room for the suffix within a Job's 63 characters.
const maxGeneratedPrefix = 55

// hook is one run of a hook's manifest, in one phase.
type hook struct {
	plan.Change
	step  plan.Step
	order policy.Order
	// key names it in the store, whatever name its object gets.
	key string
}

// planHooks expands the render's hook manifests for the current run.
func (s *syncer) planHooks() error {
	if len(s.plan.HookManifests) == 0 || s.order.Render.Past {
		return nil
	}
	if err := s.beginRun(); err != nil {
		return err
	}
	for _, c := range s.plan.HookManifests {
		obj, wishes, _ := manifest.Normalize(c.ID, c.Version.Manifest)
		if wishes.NeverRuns() {
			s.outcome.Skipped = append(s.outcome.Skipped, plan.Remark{ID: c.ID, Why: "a test, rollback or delete hook, which is not run"})
		}
		for _, phase := range wishes.Phases(s.run.Occasion) {
			s.hooks = append(s.hooks, s.newHook(c, wishes.Order, phase, obj.GetName() == ""))
		}
	}
	return nil
}

// newHook gives each run its own digest, and its own name if that is generated,
// so that after a crash the live object shows whether this run has begun.
func (s *syncer) newHook(c plan.Change, order policy.Order, phase policy.Phase, generated bool) hook {
	h := hook{Change: c, step: plan.Step{Phase: phase, Wave: order.Wave}, order: order, key: fmt.Sprintf("%d %s %s", phase, c.ID.Group, c.ID)}
	version := *c.Version
	version.Digest = fmt.Sprintf("%.16x", sha256.Sum256([]byte(s.run.Run+h.key+version.Digest)))
	h.Version = &version
	if generated {
		h.ID.Name = h.ID.Name[:min(len(h.ID.Name), maxGeneratedPrefix)] + version.Digest[:8]
	}
	return h
}

// beginRun keeps the run of this render, or starts one. A request to restore
// gives the hooks that failed another go.
func (s *syncer) beginRun() (err error) {
	meta, render := s.before, s.order.Render.Fingerprint()
	if meta.Hooks != nil && meta.Hooks.Render == render {
		s.run = *meta.Hooks
		if s.order.Restore && len(s.run.Failed) > 0 {
			s.run.Run, s.run.Failed = rand.Text(), nil
		}
		return nil
	}
	s.run = ledger.Hooks{Render: render, Run: rand.Text(), Occasion: policy.Upgrade}
	switch {
	case s.order.NoHooks, meta.Render == render && meta.IsGitsWord():
		s.run.Occasion = policy.None
	case meta.Outdated:
		s.run.Occasion, err = s.occasionByLive(policy.Upgrade)
	case meta.Revision == "" && meta.Hooks != nil && meta.Hooks.Occasion == policy.Install:
		s.run.Occasion = policy.Install // The first one never finished.
	case meta.Revision == "":
		s.run.Occasion, err = s.occasionByLive(policy.Install)
	}
	return err
}

// occasionByLive is for a store that cannot say what has run. It returns ifAbsent when
// nothing of the render exists, and no occasion when the cluster has it all.
func (s *syncer) occasionByLive(ifAbsent policy.Occasion) (policy.Occasion, error) {
	var exists, differs atomic.Bool
	var fault atomic.Pointer[error]
	ctx := s.turn.ctx
	each(s, s.plan.Changes, func(c plan.Change) {
		o, err := s.unit.operate(ctx, ledger.Entry{ID: c.ID}, c.Version, s.began)
		if err != nil {
			differs.Store(true) // Its kind is still to come.
			return
		}
		if err := o.explain(o.read(ctx)); err != nil {
			fault.Store(new(fmt.Errorf("%s: %w", c.ID, err)))
		}
		// A namespace is often made ahead of an install.
		if o.live != nil && c.ID.GroupKind() != kinds.Namespace {
			exists.Store(true)
		}
		if o.live == nil || o.differsBeyondMarks(ctx) {
			differs.Store(true)
		}
	})
	isUnchanged := s.before.Outdated && !differs.Load()
	switch {
	case fault.Load() != nil && s.stands():
		return "", *fault.Load()
	case !exists.Load() && !isUnchanged:
		return ifAbsent, nil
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

func (s *syncer) hasEnded(h hook) bool {
	_, failed := s.run.Failed[h.key]
	return failed || s.hasSucceeded(h)
}

func (s *syncer) saveRun() {
	if run := s.run; run.Run != "" {
		s.unit.store.UpdateMeta(func(m *ledger.Meta) { m.Hooks = &run })
	}
}

// runHooks starts the hooks of one step, and takes in how they have ended.
func (s *syncer) runHooks(ctx context.Context, hooks []hook) error {
	var unstarted []plan.Change
	for _, h := range hooks {
		if _, failed := s.run.Failed[h.key]; !failed && !s.hasStarted(h) {
			unstarted = append(unstarted, h.Change)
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
	e, _ := s.unit.store.Get(h.ID)
	return e.Applied != nil && e.Applied.Digest == h.Version.Digest
}

func (s *syncer) judge(h hook) {
	health := object.Health{State: object.Progressing, Reason: "its last run is being deleted"}
	if why, failed := s.run.Failed[h.key]; failed {
		health = object.Health{State: object.Degraded, Reason: why}
	} else if s.hasStarted(h) {
		health = s.outcomeOf(h)
	}
	switch {
	case s.hasFailed(h.ID):
	case health.State == object.Healthy:
		s.run.Succeeded = append(slices.Clip(s.run.Succeeded), h.key)
	case health.State == object.Degraded:
		failed := map[string]string{h.key: health.Reason}
		maps.Copy(failed, s.run.Failed)
		s.run.Failed = failed
		s.fail(plan.Invalid(h.ID, h.At, fmt.Errorf("the hook failed (%s); a change of the unit's objects, or %s, runs it again", health.Reason, object.AnnotationSyncRequested)))
	default:
		s.outcome.Wait = plan.Wait{For: plan.Hook, Text: fmt.Sprintf("the hook %s has not ended: %s", h.ID, health.Reason)}
	}
}

// outcomeOf looks up why a hook has failed before its delete policy takes the pods.
func (s *syncer) outcomeOf(h hook) object.Health {
	health := s.unit.await(h.ID, s.unit)
	if health.State == object.Degraded && s.unit.lookUpCause(s.turn.ctx, h.ID) {
		return s.unit.await(h.ID, s.unit)
	}
	return health
}

// runFailureHooks starts the sync-fail hooks. Nothing waits for them.
func (s *syncer) runFailureHooks(ctx context.Context) error {
	hooks := slices.DeleteFunc(slices.Clone(s.hooks), func(h hook) bool { return h.step.Phase != policy.SyncFail || s.hasEnded(h) })
	hasFailed := slices.ContainsFunc(s.outcome.Problems, func(p plan.Problem) bool { return !p.Unserved })
	if len(hooks) == 0 || !hasFailed || !s.stands() {
		return nil
	}
	// The store has room for one run, and a render that is under way keeps its own.
	meta := s.unit.store.Meta()
	isOtherUnderWay := !meta.Whole && meta.Render != "" && meta.Render != s.run.Render
	if isOtherUnderWay && meta.Hooks != nil {
		return nil
	}
	wait := s.outcome.Wait
	defer func() { s.outcome.Wait = wait }()
	s.saveRun()
	return s.runHooks(ctx, hooks)
}

// stopOvertakenHooks deletes the Jobs and Pods that an earlier render left
// running, so that two migrations never run together.
func (s *syncer) stopOvertakenHooks(ctx context.Context) {
	u := s.unit
	if s.order.Render == nil || !s.order.Current {
		return
	}
	for _, e := range u.store.SelectEventful(func(e ledger.Entry) bool { return e.Newest().Hook && !e.IsLeaving() }) {
		isRunning := u.sightOf(e.ID).ending.State == object.Progressing
		reportsFailure := slices.Contains(e.Wishes().Phases(policy.Upgrade), policy.SyncFail)
		isWanted := slices.ContainsFunc(s.hooks, func(h hook) bool { return h.ID == e.ID })
		if !isRunning || reportsFailure || isWanted {
			continue
		}
		u.store.UpdateRemoval(e.ID, func(r *ledger.Removal) { r.Since, r.Final = s.order.Render.Revision, true })
		s.newPruner(plan.Complete).remove(ctx, e.ID)
	}
}

// keepsHook reports whether an entry is a hook's object that is still wanted.
// Any other is pruned: one of an earlier run, or one whose delete policy is met.
func (s *syncer) keepsHook(e ledger.Entry, ending plan.Ending) bool {
	isDeclared := slices.ContainsFunc(s.plan.HookManifests, func(c plan.Change) bool { return c.ID == e.ID })
	// No hook runs on the way back, so nothing would make its object again.
	if s.order.Render.Past {
		if !e.Newest().Hook {
			return isDeclared
		}
		return !e.IsLeaving() && !s.unit.desire().Removed
	}
	wanted := slices.DeleteFunc(slices.Clone(s.hooks), func(h hook) bool { return h.ID != e.ID })
	if len(wanted) == 0 {
		// Such as an install hook's ServiceAccount, on an upgrade.
		return isDeclared && !e.IsLeaving()
	}
	return slices.ContainsFunc(wanted, func(h hook) bool {
		_, failed := s.run.Failed[h.key]
		if failed {
			return !h.order.DeleteOnFailure
		}
		// Later hooks may need it, so it stays until the sync has ended.
		isNeeded := ending != plan.Complete && h.step.Phase != policy.SyncFail
		return isNeeded || !s.hasSucceeded(h) || !h.order.DeleteOnSuccess
	})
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
	return o.replace(ctx, metav1.DeletePropagationBackground)
}
