package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/object"
)

// The API server takes a moment to serve a CRD that was just written.
const (
	definitionPatience = 5 * time.Second
	definitionPoll     = 50 * time.Millisecond
)

// apply writes all stages even if some objects fail, since a later stage may
// hold what an earlier one lacks: the fix for a dead webhook, say.
func (s *syncer) apply(ctx context.Context, changes []change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool {
		err := s.admit(ctx, c)
		if err != nil {
			s.fail(problem(c.id, c.at, err))
		}
		return err != nil
	})
	if len(changes) == 0 {
		return nil
	}
	for _, c := range changes {
		s.unit.markPending(c)
	}
	if err := s.unit.store.Save(ctx); err != nil {
		return err
	}
	for _, stage := range inStages(changes, func(c change) stage { return stageOf(c.id) }) {
		deadline := time.Now().Add(definitionPatience)
		each(s.unit.applier, stage, func(c change) { s.write(ctx, c, deadline) })
	}
	return nil
}

// admit refuses what cannot be written now, before the store hears of it.
func (s *syncer) admit(ctx context.Context, c change) error {
	a := s.unit.applier
	if a.isRecord(c.id) {
		return errors.New("the agent keeps its own status or store under this name")
	}
	if !s.defined[c.id.GroupKind()] {
		if _, err := a.kinds.Find(ctx, c.kind(), s.began); err != nil {
			return cluster.Explain(err)
		}
	}
	a.mu.Lock()
	if a.owners[c.id] == nil {
		a.owners[c.id] = s.unit
	}
	owner := a.owners[c.id]
	a.mu.Unlock()
	if owner == s.unit {
		return nil
	}
	s.unit.waiting.Store(true)
	_, err := s.unit.giver(c.id)
	return cmp.Or(err, fmt.Errorf("unit %s owns it", owner.name))
}

func (u *Unit) markPending(c change) {
	u.store.Update(c.id, func(e *store.Entry) {
		// An earlier pending write may have landed, unless it was knowingly put off.
		if e.Pending != nil && !slices.Contains(e.Attempts, e.Pending.Digest) && !u.sightOf(c.id).deferred {
			e.Attempts = append(slices.Clip(e.Attempts), e.Pending.Digest)
		}
		e.Pending, e.Removal = c.version, nil
	})
}

func (s *syncer) write(ctx context.Context, c change, deadline time.Time) {
	defer s.unit.applier.locks.lock(c.id)()
	if s.unit.applier.owner(c.id) != s.unit {
		s.unit.erase(c.id) // A sibling has taken it over since it was planned.
		return
	}
	var result written
	var err error
	since := s.began
	_ = wait.PollUntilContextCancel(ctx, definitionPoll, true, func(ctx context.Context) (bool, error) {
		attempt := time.Now()
		result, err = s.unit.write(ctx, c.id, since)
		since = attempt
		tooEarly := s.defined[c.id.GroupKind()] && (errors.Is(err, cluster.ErrUnserved) || cluster.IsInvalid(err))
		return !tooEarly || time.Now().After(deadline), nil
	})
	switch {
	case errors.Is(err, errSuspended):
	case err != nil:
		s.unit.withdraw(c.id, result)
		s.fail(problem(c.id, c.at, err))
	default:
		s.report(func(o *Outcome) {
			if result.changed {
				o.Written = append(o.Written, c.id)
			}
			o.Again = sooner(o.Again, result.again)
		})
	}
}

// withdraw takes back a pending version that certainly did not land, so that
// repair goes on holding the object to the applied one.
func (u *Unit) withdraw(id object.ID, result written) {
	e, ok := u.store.Get(id)
	switch {
	case !ok || result.unsure || len(e.Attempts) > 0:
	case e.Applied == nil:
		u.forget(id)
	default:
		u.store.Update(id, func(e *store.Entry) { e.Pending = nil })
		u.updateSight(id, func(s *sight) { s.verdict = verdict{} })
		u.applier.signals.Repair(id)
	}
}
