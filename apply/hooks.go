package apply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// maxGeneratedPrefix leaves room for the suffix within a Job's 63 characters.
const maxGeneratedPrefix = 55

// hook is one run of a hook's manifest, in one phase.
type hook struct {
	plan.Change
	phase policy.Phase
	step  plan.Step
	order policy.Order
	// key names it in run, whatever name its object gets.
	key string
	run *inventory.Hooks
	// isHelms is set if it behaves as under Helm.
	isHelms bool
}

func (h hook) hasSucceeded() bool { return slices.Contains(h.run.Succeeded, h.key) }

func (h hook) hasFailed() bool {
	_, failed := h.run.Failed[h.key]
	return failed
}

func (h hook) hasEnded() bool { return h.hasFailed() || h.hasSucceeded() }

func (h hook) mayClearTheWay() bool { return h.step.Part == plan.Prelude && kinds.Ends(h.ID) }

// planHooks expands the hook manifests for the current runs.
func (s *syncer) planHooks() error {
	s.planDeleteHooks()
	if len(s.plan.HookManifests) == 0 || s.order.Render.Past {
		return nil
	}
	for _, c := range s.plan.HookManifests {
		_, wishes, _ := manifest.Normalize(c.ID, c.Version.Manifest)
		if wishes.NeverRuns() {
			s.outcome.Skipped = append(s.outcome.Skipped, plan.Remark{ID: c.ID, Why: "a test or rollback hook, which is not run"})
		}
		run, err := s.runFor(c, wishes.Order)
		if err != nil {
			return err
		}
		s.addHook(c, run, s.plan.Release)
	}
	s.putInTurn()
	return nil
}

// addHook gives each run its own digest, and its own name if that is generated,
// so that after a crash the live object shows whether this run has begun.
func (s *syncer) addHook(c plan.Change, run *inventory.Hooks, of *release.Release) {
	obj, wishes, _ := manifest.Normalize(c.ID, c.Version.Manifest)
	for _, phase := range wishes.Phases(run.Occasion) {
		h := hook{Change: c, phase: phase, step: s.plan.StepOfHook(c, phase), order: wishes.Order, run: run}
		h.key = fmt.Sprintf("%d %s %s", phase, c.ID.Group, c.ID)
		for slices.ContainsFunc(s.hooks, func(other hook) bool { return other.key == h.key }) {
			h.key += "+" // Two manifests have this name and phase.
		}
		h.isHelms = wishes.IsHelms && of.Declares(c.At.File) && !of.AsTemplate
		version := *c.Version
		version.Digest = fmt.Sprintf("%.16x", sha256.Sum256([]byte(run.Run+h.key+version.Digest)))
		version.Afresh = h.isHelms && wishes.DeleteBeforeRun && !kinds.IsContainer(c.ID)
		h.Version = &version
		if obj.GetName() == "" {
			h.ID.Name = h.ID.Name[:min(len(h.ID.Name), maxGeneratedPrefix)] + version.Digest[:8]
		}
		s.hooks = append(s.hooks, h)
	}
}

// putInTurn has Helm's hooks of one weight run one at a time: by name, and then as the chart orders kinds.
func (s *syncer) putInTurn() {
	slices.SortStableFunc(s.hooks, func(a, b hook) int { return cmp.Or(a.step.Compare(b.step), strings.Compare(a.ID.Name, b.ID.Name)) })
	for i, h := range s.hooks {
		if h.isHelms {
			s.hooks[i].step.Turn = i + 1
		}
	}
}

// dueHooks returns those that a sync of the render has still to see succeed.
func (s *syncer) dueHooks() []hook {
	return slices.DeleteFunc(s.hooksOf(policy.PreSync, policy.Sync, policy.PostSync), hook.hasSucceeded)
}

func (s *syncer) hooksOf(phases ...policy.Phase) []hook {
	return slices.DeleteFunc(slices.Clone(s.hooks), func(h hook) bool { return !slices.Contains(phases, h.phase) })
}

// runHooks starts the hooks of one step, and takes in how they have ended.
func (s *syncer) runHooks(ctx context.Context, hooks []hook) error {
	var unstarted []plan.Change
	for _, h := range hooks {
		if !h.hasFailed() && !s.hasStarted(h) {
			unstarted = append(unstarted, h.Change)
		}
	}
	if err := s.apply(ctx, unstarted); err != nil {
		return err
	}
	for _, h := range hooks {
		s.judge(h)
	}
	s.saveRuns()
	return nil
}

func (s *syncer) hasStarted(h hook) bool {
	e, _ := s.unit.store.Get(h.ID)
	return e.Applied != nil && e.Applied.Digest == h.Version.Digest
}

func (s *syncer) judge(h hook) {
	health := object.Health{State: object.Progressing, Reason: "its last run is being deleted"}
	if h.hasFailed() {
		health = object.Health{State: object.Degraded, Reason: h.run.Failed[h.key]}
	} else if s.hasStarted(h) {
		health = s.outcomeOf(h)
	}
	switch {
	case s.hasFailed(h.ID):
	case health.State == object.Healthy:
		h.run.Succeeded = append(slices.Clip(h.run.Succeeded), h.key)
	case health.State == object.Degraded:
		h.noteFailure(health.Reason)
		s.fail(plan.Invalid(h.ID, h.At, fmt.Errorf("the hook failed (%s)%s", health.Reason, s.adviceOn(h))))
	default:
		s.outcome.Wait = plan.Wait{For: plan.Hook, Text: fmt.Sprintf("the hook %s has not ended: %s", h.ID, health.Reason)}
	}
}

// noteFailure leaves the map alone that the book has.
func (h hook) noteFailure(why string) {
	failed := map[string]string{h.key: why}
	maps.Copy(failed, h.run.Failed)
	h.run.Failed = failed
}

func (s *syncer) adviceOn(h hook) string {
	switch {
	case h.phase == policy.PostDelete:
		return ""
	case h.phase == policy.PreDelete:
		return "; holdfast sync runs it again"
	case h.run == &s.chartRun:
		return "; a change of the chart or its values, or holdfast sync, runs it again"
	default:
		return "; a change of the unit's objects, or holdfast sync, runs it again"
	}
}

// outcomeOf looks up why a hook has failed before its delete policy takes the pods.
func (s *syncer) outcomeOf(h hook) object.Health {
	if h.isHelms && !kinds.Ends(h.ID) {
		return healthy.Health // Helm waits for no other kind.
	}
	health := s.unit.await(h.ID, s.unit)
	if health.State != object.Degraded {
		return health
	}
	// It is asked again even if this look learns nothing, since the record's own may just have found the cause.
	s.unit.lookUpCause(s.turn.ctx, h.ID)
	return s.unit.await(h.ID, s.unit)
}

// runFailureHooks starts the sync-fail hooks. Nothing waits for them.
func (s *syncer) runFailureHooks(ctx context.Context) error {
	hooks := slices.DeleteFunc(s.hooksOf(policy.SyncFail), hook.hasEnded)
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
	s.saveRuns()
	return s.runHooks(ctx, hooks)
}

// stopOvertakenHooks deletes the Jobs and Pods that an earlier render left
// running, so that two migrations never run together.
func (s *syncer) stopOvertakenHooks(ctx context.Context) {
	u := s.unit
	if s.order.Render == nil || !s.order.Current {
		return
	}
	for _, e := range u.store.SelectEventful(func(e inventory.Entry) bool { return e.Newest().Hook && !e.IsLeaving() }) {
		isRunning := u.sightOf(e.ID).ending.State == object.Progressing
		reportsFailure := slices.Contains(e.Wishes().Phases(policy.Upgrade), policy.SyncFail)
		isWanted := slices.ContainsFunc(s.hooks, func(h hook) bool { return h.ID == e.ID })
		if !isRunning || reportsFailure || isWanted {
			continue
		}
		u.store.UpdateRemoval(e.ID, func(r *inventory.Removal) { r.Since, r.Final = s.order.Render.Revision, true })
		s.newPruner(prune.Pass{Order: s.order, Ending: plan.Complete}).remove(ctx, e.ID)
	}
}

// keepsHook reports whether an entry is a hook's object that is still wanted.
// Any other is pruned: one of an earlier run, or one whose delete policy is met.
func (s *syncer) keepsHook(e inventory.Entry, ending plan.Ending) bool {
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
	// Of several with one name, the object is that of the last to have started.
	last := wanted[max(slices.IndexFunc(wanted, s.hasStarted), 0)]
	return last.keepsObject(ending, s.hasStarted(last))
}

func (h hook) keepsObject(ending plan.Ending, hasStarted bool) bool {
	switch {
	case h.run.Occasion == policy.Removal:
		return hasStarted && !h.hasSucceeded()
	case h.order.IsHelms && h.ID.GroupKind() == kinds.CRD:
		return true // Helm deletes none, whatever its policy.
	case h.hasFailed():
		return !h.order.DeleteOnFailure
	}
	// Later hooks may need it, so it stays until the sync has ended.
	isNeeded := ending != plan.Complete && h.phase != policy.SyncFail
	return isNeeded || !h.hasSucceeded() || !h.order.DeleteOnSuccess
}
