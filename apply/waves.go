package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

// step is a wave of a phase. Each is healthy before the next begins.
type step struct {
	phase policy.Phase
	wave  int
}

func (s step) compare(other step) int {
	return cmp.Or(cmp.Compare(s.phase, other.phase), cmp.Compare(s.wave, other.wave))
}

// runSteps works through the plan until it ends, fails, or has to wait. It
// keeps no place: the next sync finds its own from the store.
func (s *syncer) runSteps(ctx context.Context, p plan) error {
	hooks := slices.DeleteFunc(slices.Clone(p.hooks), func(h hook) bool { return h.phase == policy.SyncFail || s.hasSucceeded(h) })
	stepOf := stepsOf(p.changes, hooks)
	steps := slices.Collect(maps.Values(stepOf))
	for _, h := range hooks {
		steps = append(steps, h.step)
	}
	slices.SortFunc(steps, step.compare)
	for _, current := range slices.Compact(steps) {
		if s.awaitEarlier(p, current); s.outcome.Waiting != "" {
			return nil
		}
		failures := len(s.outcome.Problems)
		changes := slices.DeleteFunc(slices.Clone(p.changes), func(c change) bool { return current != stepOf[c.id] })
		if err := s.applyInOrder(ctx, changes); err != nil {
			return err
		}
		if err := s.runHooks(ctx, slices.DeleteFunc(slices.Clone(hooks), func(h hook) bool { return h.step != current })); err != nil {
			return err
		}
		if s.outcome.Waiting != "" || len(s.outcome.Problems) > failures && (!s.settings.ContinueOnError || s.hookFailed) {
			return nil
		}
	}
	return nil
}

// stepsOf puts each change in its wave, and a Namespace or CRD no later than
// the first object that needs it.
func stepsOf(changes []change, hooks []hook) map[object.ID]step {
	steps, containers := map[object.ID]step{}, map[schema.GroupKind]object.ID{}
	// With a single step nothing can move, and CRDs are costly to parse.
	several := len(hooks) > 0 || slices.ContainsFunc(changes, func(c change) bool { return c.version.Wave != 0 })
	for _, c := range changes {
		steps[c.id] = step{wave: c.version.Wave}
		if several && c.id.GroupKind() == kindCRD {
			kind, _ := definition(parse(c.version.Manifest))
			containers[kind] = c.id
		}
	}
	hoist := func(id object.ID, needed step) {
		for _, container := range []object.ID{{Kind: kindNamespace.Kind, Name: id.Namespace}, containers[id.GroupKind()]} {
			if at, ok := steps[container]; ok && needed.compare(at) < 0 {
				steps[container] = needed
			}
		}
	}
	for _, c := range changes {
		hoist(c.id, steps[c.id])
	}
	for _, h := range hooks {
		hoist(h.id, h.step)
	}
	return steps
}

// isGated reports whether health is waited for. A way back must not be, since
// something is unhealthy then.
func (s *syncer) isGated() bool { return s.request.Render != nil && !s.request.Render.Past }

func (s *syncer) awaitEarlier(p plan, next step) {
	for _, d := range p.declared {
		if !s.isGated() || (step{wave: d.wave}).compare(next) >= 0 || s.hasFailed(d.id) {
			continue
		}
		// As between units, what has been healthy as it is does not block a fix.
		if e, _ := s.unit.store.Get(d.id); e.Healthy != nil && e.Healthy == e.Newest() {
			continue
		}
		if health := s.unit.await(d.id, s.unit); health.State != object.Healthy {
			s.outcome.Waiting = fmt.Sprintf("wave %d is not healthy yet: %s: %s", d.wave, d.id, health.Reason)
			return
		}
	}
}

func (s *syncer) hasFailed(id object.ID) bool {
	return slices.ContainsFunc(s.outcome.Problems, func(p Problem) bool { return p.ID == id })
}

// applyInOrder applies the changes of one wave, each after those that it depends on.
func (s *syncer) applyInOrder(ctx context.Context, changes []change) error {
	for len(changes) > 0 {
		unwritten := map[object.ID]bool{}
		for _, c := range changes {
			unwritten[c.id] = true
		}
		var ready, blocked []change
		var waiting string
		for _, c := range changes {
			if why := s.blocker(c, unwritten); why != "" {
				blocked, waiting = append(blocked, c), cmp.Or(waiting, why)
			} else {
				ready = append(ready, c)
			}
		}
		if len(ready) == 0 {
			s.outcome.Waiting = waiting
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
func (s *syncer) blocker(c change, unwritten map[object.ID]bool) string {
	for _, id := range c.version.DependsOn {
		health := object.Health{Reason: "not applied"}
		if owner := s.unit.applier.owner(id); owner != nil && s.unit.isSibling(owner) && !unwritten[id] && !s.hasFailed(id) {
			health = owner.await(id, s.unit)
		} else if owner == nil {
			s.outcome.Again = sooner(s.outcome.Again, unwatchedPoll) // A sibling may be about to create it.
		}
		if s.isGated() && health.State != object.Healthy {
			return fmt.Sprintf("%s depends on %s: %s", c.id, id, health.Reason)
		}
	}
	return ""
}

// await returns an object's health. Unless that is Healthy, the waiter's Sync is
// asked for when it changes.
func (u *Unit) await(id object.ID, waiter *Unit) (health object.Health) {
	e, ok := u.store.Get(id)
	if !ok {
		return object.Health{State: object.HealthUnknown, Reason: "not applied"}
	}
	u.updateSight(id, func(s *sight) {
		if health = s.healthOf(e); health.State != object.Healthy && !slices.Contains(s.waiters, waiter.name) {
			s.waiters = append(s.waiters, waiter.name)
		}
	})
	return health
}

// checkDependencies refuses a depends-on that could never be met within the unit.
func checkDependencies(all []declaration) []Problem {
	if !slices.ContainsFunc(all, func(d declaration) bool { return len(d.dependsOn) > 0 }) {
		return nil
	}
	byID := make(map[object.ID]declaration, len(all))
	for _, d := range all {
		byID[d.id] = d
	}
	var problems []Problem
	for _, d := range all {
		seen := map[object.ID]bool{}
		for queue := slices.Clone(d.dependsOn); len(queue) > 0; queue = queue[1:] {
			other, ok := byID[queue[0]]
			if !ok || seen[other.id] {
				continue
			}
			if other.id == d.id {
				problems = append(problems, invalid(d.id, d.at, fmt.Errorf("its depends-on forms a cycle through %s", d.dependsOn[0])))
				break
			}
			if other.wave > d.wave {
				problems = append(problems, invalid(d.id, d.at, fmt.Errorf("it depends on %s, which is in a later wave", other.id)))
				break
			}
			seen[other.id], queue = true, append(queue, other.dependsOn...)
		}
	}
	return problems
}
