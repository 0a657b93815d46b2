package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/hooks"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/timing"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// runSteps works through the plan until it ends, fails, or has to wait, and reports
// whether every step ran. It keeps no place: the next sync finds its own from the store.
func (s *syncer) runSteps(ctx context.Context) (ranAll bool, err error) {
	all := s.hooks.Due()
	var runs []plan.HookRun
	for _, h := range all {
		runs = append(runs, plan.HookRun{ID: h.ID, Step: h.Step})
	}
	for _, batch := range s.plan.Batches(runs) {
		due := slices.DeleteFunc(slices.Clone(all), func(h hooks.Hook) bool { return h.Step != batch.Step })
		if batch.Step.Compare(plan.Step{}) > 0 {
			s.declare()
			s.undoDrift(ctx)
		}
		if goesOn, err := s.runStep(ctx, batch, due); !goesOn {
			if batch.Step == (plan.Step{}) && !s.isWaiting() {
				s.declare()
			}
			return false, err
		}
	}
	s.declare()
	s.undoDrift(ctx)
	// A late hook may have taken the place of an ordinary object.
	return true, s.apply(ctx, s.withoutSettledTwins(s.plan.Twins, plan.Step{Phase: policy.SyncFail}))
}

// declare puts the render's declarations in force. They go with wave 0, also if an object there has
// failed: a declared unit may be what it lacks.
func (s *syncer) declare() {
	if s.order.Render != nil && s.stands() {
		s.unit.inventory.Declare(s.order.Render)
	}
}

func (s *syncer) runStep(ctx context.Context, batch plan.Batch, due []hooks.Hook) (goesOn bool, err error) {
	// The chart itself may be what an object ahead of it lacks, so that stops only the next wave.
	isStopped := s.failedAhead != nil && !s.failedAhead.IsInWaveOf(batch.Step)
	if isStopped {
		return false, nil
	}
	s.awaitEarlier(batch.Step, due)
	if s.isWaiting() {
		return false, nil
	}
	failures := len(s.outcome.Problems)
	if err := s.applyInOrder(ctx, s.withoutSettledTwins(batch.Changes, batch.Step)); err != nil {
		return false, err
	}
	clears := slices.ContainsFunc(due, hooks.Hook.MayClearTheWay)
	if clears {
		s.unit.inventory.UpdateMeta(func(m *inventory.Meta) { m.Clearing = true })
	}
	if err := s.runHooks(ctx, due); err != nil {
		return false, err
	}
	s.isClearing = clears && s.isWaiting()
	hookFailed := slices.ContainsFunc(due, func(h hooks.Hook) bool { return s.hasFailed(h.ID) })
	stops := hookFailed || len(s.outcome.Problems) > failures && !s.settings.ContinueOnError
	if stops && batch.Step.Part == plan.Ahead {
		s.failedAhead, stops = &batch.Step, false
	}
	return !stops && !s.isWaiting() && s.stands(), nil
}

// endClearing lets repair go on, unless a chart's early hook is still at work.
func (s *syncer) endClearing() {
	if s.unit.inventory.Meta().Clearing && !s.isClearing {
		s.unit.inventory.UpdateMeta(func(m *inventory.Meta) { m.Clearing = false })
		s.unit.repairSuspects()
	}
}

// withoutSettledTwins leaves out an ordinary object with a hook's name that is as it
// should be, or whose hook needs the name at this step.
func (s *syncer) withoutSettledTwins(changes []plan.Change, step plan.Step) []plan.Change {
	if len(s.plan.Twins) == 0 {
		return changes
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c plan.Change) bool {
		if !s.plan.IsTwin(c.ID) {
			return false
		}
		e, _ := s.unit.inventory.Get(c.ID)
		isApplied := e.Applied != nil && e.Applied.Digest == c.Version.Digest && e.Pending == nil && !e.IsLeaving() && !e.Arriving
		isTaken := slices.ContainsFunc(s.hooks.Named(c.ID), func(h hooks.Hook) bool { return s.hasStarted(h) && h.Step.Compare(step) >= 0 })
		return isApplied || isTaken || s.hasFailed(c.ID)
	})
}

func (s *syncer) isWaiting() bool { return s.outcome.Wait.For != plan.Nothing }

// isGated reports whether health is waited for. A way back must not be, since
// something is unhealthy then.
func (s *syncer) isGated() bool {
	return s.order.Render != nil && !s.order.Render.Past && !s.order.ChangesNothing
}

func (s *syncer) awaitEarlier(next plan.Step, due []hooks.Hook) {
	isPostSync := next.Phase == policy.PostSync
	if !s.isGated() || isPostSync && s.order.NoWait {
		return
	}
	for _, d := range s.plan.Declared {
		if step := (plan.Step{Wave: d.Wave}); step.Compare(next) >= 0 || step.IsInWaveOf(next) || s.hasFailed(d.ID) {
			continue
		}
		if s.unit.hasBeenHealthy(d.ID) || s.unit.isHook(d.ID) {
			continue
		}
		if health := s.unit.await(d.ID, s.unit); health.State != object.Healthy {
			s.outcome.Wait = plan.Wait{For: plan.Health, Text: fmt.Sprintf("wave %d is not healthy yet: %s: %s", d.Wave, d.ID, health.Reason)}
			if isPostSync && len(due) > 0 {
				s.outcome.Wait.Advice = fmt.Sprintf("if it needs the hook %s first, give the unit wait: false", due[0].ID)
			}
			return
		}
	}
}

func (s *syncer) hasFailed(id object.ID) bool {
	return slices.ContainsFunc(s.outcome.Problems, func(p plan.Problem) bool { return p.ID == id })
}

// applyInOrder applies the changes of one wave, each after those that it depends on.
func (s *syncer) applyInOrder(ctx context.Context, changes []plan.Change) error {
	for len(changes) > 0 {
		unwritten := map[object.ID]bool{}
		for _, c := range changes {
			unwritten[c.ID] = true
		}
		var ready, blocked []plan.Change
		var waiting string
		for _, c := range changes {
			if why := s.blocker(c, unwritten); why != "" {
				blocked, waiting = append(blocked, c), cmp.Or(waiting, why)
			} else {
				ready = append(ready, c)
			}
		}
		if len(ready) == 0 {
			s.outcome.Wait = plan.Wait{For: plan.Health, Text: waiting}
			return nil
		}
		if err := s.apply(ctx, ready); err != nil {
			return err
		}
		changes = blocked
	}
	return nil
}

// blocker says which dependency keeps a change from being applied, if any.
func (s *syncer) blocker(c plan.Change, unwritten map[object.ID]bool) string {
	if !s.isGated() {
		return ""
	}
	for _, id := range c.Version.DependsOn {
		health := object.Health{Reason: "not applied"}
		switch owner := s.unit.applier.Owner(id); {
		case s.plan.LeavesOut(id):
			continue
		case owner == nil:
			s.outcome.Again = timing.Sooner(s.outcome.Again, write.UnwatchedPoll) // Another unit may be about to create it.
		case unwritten[id] || s.hasFailed(id):
		case !s.unit.Desired().IsPeer(owner.Desired()):
		case owner.hasBeenHealthy(id):
			continue
		default:
			health = owner.await(id, s.unit)
		}
		if health.State != object.Healthy {
			return fmt.Sprintf("%s depends on %s: %s", c.ID, id, health.Reason)
		}
	}
	return ""
}

// await returns an object's health. Unless that is Healthy, the waiter's Sync is
// asked for when it changes.
func (u *Unit) await(id object.ID, waiter *Unit) (health object.Health) {
	e, ok := u.inventory.Get(id)
	if !ok {
		return object.Health{State: object.HealthUnknown, Reason: "not applied"}
	}
	proof := u.proof()
	u.observed.Update(id, func(s *observed.Object) {
		health = u.healthOf(*s, e, proof).Health
		if health.State != object.Healthy && !slices.Contains(s.Waiters, waiter.name) {
			s.Waiters = append(s.Waiters, waiter.name)
		}
	})
	if health.State != object.Healthy {
		health.Reason = u.quote(e, health.Reason)
		u.applier.signals.Status(u.name) // Its cause is wanted now.
	}
	return health
}

// hasBeenHealthy reports whether an object was part of the last healthy render as it is.
// As between units, that does not block a fix.
func (u *Unit) hasBeenHealthy(id object.ID) bool {
	e, _ := u.inventory.Get(id)
	return e.Healthy != nil && e.Healthy == e.Newest()
}

func (u *Unit) isHook(id object.ID) bool {
	e, ok := u.inventory.Get(id)
	return ok && e.Newest().Hook
}
