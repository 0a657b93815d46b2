package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/timing"
	"github.com/holdfast-gitops/holdfast/object"
)

// The API server takes a moment to serve a CRD that was just written.
const (
	definitionTimeout = 5 * time.Second
	// A busy one can take much longer to list a new kind.
	newKindTimeout = 30 * time.Second
	definitionPoll = 50 * time.Millisecond
)

// apply writes all stages even if some objects fail, since a later stage may
// hold what an earlier one lacks: the fix for a dead webhook, say.
func (s *syncer) apply(ctx context.Context, changes []plan.Change) error {
	if !s.stands() {
		return nil
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c plan.Change) bool {
		err := s.admit(ctx, c)
		switch {
		case err == nil:
		case s.mayShare(c):
			// Another unit has claimed it since the plan was made, and the next plan leaves it to that.
			s.outcome.Wait, s.outcome.Again = plan.Wait{For: plan.Handover, Text: err.Error()}, definitionPoll
		default:
			s.fail(problem(c, err))
		}
		return err != nil
	})
	if len(changes) == 0 {
		return nil
	}
	unsent := make(map[object.ID]bool, len(changes))
	defer s.withdrawAll(unsent)
	for _, c := range changes {
		s.unit.markPending(c)
		unsent[c.ID] = true
	}
	if err := s.unit.saved.Store.Save(ctx); err != nil {
		return err
	}
	for _, stage := range kinds.InStages(changes, func(c plan.Change) kinds.Stage { return kinds.StageOf(c.ID) }) {
		began := time.Now()
		each(s, stage, func(c plan.Change) {
			s.report(func(*plan.Outcome) { delete(unsent, c.ID) })
			s.write(ctx, c, began)
		})
	}
	return nil
}

func (s *syncer) mayShare(c plan.Change) bool {
	owner := s.unit.applier.Owner(c.ID)
	if owner == nil || owner == s.unit {
		return false
	}
	state := s.unit.applier.Desired()
	return s.plan.Release.Shares(c.At.File) || !c.Version.Hook && state.Unit(s.unit.name).SharesWith(state.Unit(owner.name))
}

// withdrawAll takes back what a sync has broken off before. Left pending, it would
// be written for a target that has gone, and make every later save as large.
func (s *syncer) withdrawAll(unsent map[object.ID]bool) {
	for id := range unsent {
		unlock := s.unit.applier.locks.lock(id)
		s.unit.withdraw(id, write.Result{})
		unlock()
	}
}

// admit refuses what cannot be written now, before the store hears of it.
func (s *syncer) admit(ctx context.Context, c plan.Change) error {
	a := s.unit.applier
	if a.isRecord(c.ID) {
		return errors.New("the agent keeps its own status or store under this name")
	}
	if err := s.unit.CheckReach(c.ID); err != nil {
		return err
	}
	if !s.defined[c.ID.GroupKind()] {
		if _, err := s.writer.Find(ctx, c.Kind(), s.began); err != nil {
			return err
		}
	}
	owner := a.index.Claim(s.unit.inventory, c.ID)
	if owner == s.unit.name {
		return nil
	}
	s.unit.waiting.Store(true)
	contest := plan.ContestFor(a.desired.Load(), a.Inventories(), s.unit.name, c.ID)
	return cmp.Or(contest.Why, fmt.Errorf("unit %s owns it", owner))
}

func (u *Unit) markPending(c plan.Change) {
	u.inventory.Update(c.ID, func(e *inventory.Entry) {
		// An earlier pending write may have landed, unless it was knowingly put off.
		if e.Pending != nil && !slices.Contains(e.Attempts, e.Pending.Digest) && !u.Observed(c.ID).Deferred {
			e.Attempts = append(slices.Clip(e.Attempts), e.Pending.Digest)
		}
		// The last healthy render has no hooks, and going back to it must not delete what was one.
		if e.Applied != nil && e.Applied.Hook && !c.Version.Hook {
			e.Adopted = true
		}
		e.Pending = c.Version
		e.Stay()
	})
}

func (s *syncer) write(ctx context.Context, c plan.Change, stageBegan time.Time) {
	defer s.unit.applier.locks.lock(c.ID)()
	if s.unit.applier.Owner(c.ID) != s.unit {
		s.unit.erase(c.ID) // Another unit has taken it over since it was planned.
		return
	}
	var result write.Result
	var err error
	since := s.began
	_ = wait.PollUntilContextCancel(ctx, definitionPoll, true, func(ctx context.Context) (bool, error) {
		e, _ := s.unit.inventory.Get(c.ID)
		if e.Pending == nil {
			result, err = write.Result{}, nil // A repair has found that it had landed.
			return true, nil
		}
		attempt := time.Now()
		result, err = s.writer.Write(ctx, s.unit, s.request(e, e.Pending, since))
		since = attempt
		return time.Since(stageBegan) >= s.timeoutFor(c, err), nil
	})
	switch {
	case errors.Is(err, write.ErrHalted):
		s.unit.withdraw(c.ID, result)
	case err != nil:
		s.unit.withdraw(c.ID, result)
		s.fail(problem(c, err))
	default:
		s.report(func(o *plan.Outcome) {
			if result.Changed {
				o.Written = append(o.Written, c.ID)
			}
			if result.Displaced != "" {
				o.Displaced = append(o.Displaced, plan.Remark{ID: c.ID, Why: result.Displaced})
			}
			o.Again = timing.Sooner(o.Again, result.Again)
		})
	}
}

// timeoutFor returns for how long an error may only mean that the object's CRD is too new.
func (s *syncer) timeoutFor(c plan.Change, err error) time.Duration {
	switch {
	case !s.defined[c.ID.GroupKind()]:
		return 0
	case errors.Is(err, kube.ErrUnserved) && len(s.problemsSoFar()) == 0 && s.stands():
		return newKindTimeout
	case errors.Is(err, kube.ErrUnserved), kube.IsInvalid(err):
		return definitionTimeout
	default:
		return 0
	}
}

func (s *syncer) problemsSoFar() []plan.Problem {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outcome.Problems
}

// withdraw takes back a pending version that certainly did not land, so that
// repair goes on holding the object to the applied one.
func (u *Unit) withdraw(id object.ID, result write.Result) {
	e, ok := u.inventory.Get(id)
	switch {
	case !ok || result.Unsure || len(e.Attempts) > 0:
	case u.inventory.Meta().Whole && !e.Newest().Hook:
		// Its render counts as applied, as after a pause, so nothing else would try it again.
	case e.Applied == nil:
		u.forget(id)
	default:
		u.inventory.Update(id, func(e *inventory.Entry) { e.Pending = nil })
		u.observed.Update(id, func(s *observed.Object) { s.Conclusion = observed.Conclusion{} })
		u.applier.signals.Repair(id)
	}
}

// isRecord reports whether the agent itself writes an object of this name.
func (a *Applier) isRecord(id object.ID) bool {
	if id.Namespace != a.options.Namespace {
		return false
	}
	name := strings.Split(id.Name, ".")
	switch id.GroupKind() {
	case kinds.ConfigMap:
		return name[0] == a.options.Name && len(name) <= 2
	case kinds.Secret:
		return name[0] == a.options.Name && len(name) > 2 && name[2] == "store"
	default:
		return false
	}
}

func problem(c plan.Change, err error) plan.Problem {
	return plan.Problem{ID: c.ID, Position: c.At, Text: err.Error(), Field: kube.FieldAtFault(err), Invalid: kube.IsInvalid(err), Unserved: errors.Is(err, kube.ErrUnserved)}
}
