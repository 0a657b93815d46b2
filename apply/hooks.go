package apply

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast-gitops/holdfast/apply/hooks"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// runHooks starts the hooks of one step, and takes in how they have ended.
func (s *syncer) runHooks(ctx context.Context, due []hooks.Hook) error {
	var unstarted []plan.Change
	for _, h := range due {
		if _, hasFailed := h.Failure(); !hasFailed && !s.hasStarted(h) {
			unstarted = append(unstarted, h.Change)
		}
	}
	if err := s.apply(ctx, unstarted); err != nil {
		return err
	}
	for _, h := range due {
		s.judge(h)
	}
	s.saveRuns()
	return nil
}

func (s *syncer) hasStarted(h hooks.Hook) bool {
	e, _ := s.unit.inventory.Get(h.ID)
	return h.HasStarted(e)
}

func (s *syncer) judge(h hooks.Hook) {
	health := object.Health{State: object.Progressing, Reason: "its last run is being deleted"}
	if why, hasFailed := h.Failure(); hasFailed {
		health = object.Health{State: object.Degraded, Reason: why}
	} else if s.hasStarted(h) {
		health = s.outcomeOf(h)
	}
	switch {
	case s.hasFailed(h.ID):
	case health.State == object.Healthy:
		h.NoteSuccess()
	case health.State == object.Degraded:
		h.NoteFailure(health.Reason)
		s.fail(plan.Invalid(h.ID, h.At, fmt.Errorf("the hook failed (%s)%s", health.Reason, h.Advice())))
	default:
		s.outcome.Wait = plan.Wait{For: plan.Hook, Text: fmt.Sprintf("the hook %s has not ended: %s", h.ID, health.Reason)}
	}
}

// outcomeOf looks up why a hook has failed before its delete policy takes the pods.
func (s *syncer) outcomeOf(h hooks.Hook) object.Health {
	if h.IsHelms && !kinds.Ends(h.ID) {
		return observed.Healthy.Health // Helm waits for no other kind.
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
	due := slices.DeleteFunc(s.hooks.Of(policy.SyncFail), hooks.Hook.HasEnded)
	hasFailed := slices.ContainsFunc(s.outcome.Problems, func(p plan.Problem) bool { return !p.Unserved })
	if len(due) == 0 || !hasFailed || !s.stands() {
		return nil
	}
	if s.hooks.WouldDisplace(s.unit.inventory.Meta()) {
		return nil
	}
	wait := s.outcome.Wait
	defer func() { s.outcome.Wait = wait }()
	s.saveRuns()
	return s.runHooks(ctx, due)
}

// stopOvertakenHooks deletes the Jobs and Pods that an earlier render left
// running, so that two migrations never run together.
func (s *syncer) stopOvertakenHooks(ctx context.Context) error {
	u := s.unit
	if s.order.Render == nil || !s.order.Current {
		return nil
	}
	for _, e := range u.inventory.SelectEventful(func(e inventory.Entry) bool { return e.Newest().Hook && !e.IsLeaving() }) {
		isRunning := u.Observed(e.ID).Ending.State == object.Progressing
		isWanted := len(s.hooks.Named(e.ID)) > 0
		if !isRunning || isWanted || hooks.ReportsFailure(e.Options().Order) {
			continue
		}
		u.inventory.UpdateRemoval(e.ID, func(r *inventory.Removal) { r.Since, r.Final = s.order.Render.Revision, true })
		p := &pruner{syncer: s, pass: prune.Pass{Order: s.order, Ending: plan.Complete}}
		if err := p.begin(); err != nil {
			return err
		}
		p.remove(ctx, e.ID)
	}
	return nil
}

// lookAt is for an inventory that cannot say which hooks have run.
func (s *syncer) lookAt(changes []plan.Change) (found hooks.Presence, fault error) {
	var mu sync.Mutex
	each(s, changes, func(c plan.Change) {
		live, err := s.writer.Compare(s.turn.ctx, s.unit, s.request(inventory.Entry{ID: c.ID}, c.Version, s.began))
		mu.Lock()
		defer mu.Unlock()
		if err != nil && s.stands() {
			fault = fmt.Errorf("%s: %w", c.ID, err)
		}
		found.Add(c, live.Exists, live.Differs)
	})
	return found, fault
}

func (s *syncer) saveRuns() { s.unit.inventory.UpdateMeta(s.hooks.SaveTo) }
