package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/hooks"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// A delete hook can destroy more than any deletion does. So a removed unit's hooks run
// only once the guards have agreed to all of it, and never if it lives on in another unit.

// keepDeleteHooks saves a render's delete hooks, since git no longer has them when they are due.
func (s *syncer) keepDeleteHooks() {
	if s.unit.Desired().Removed {
		return
	}
	kept := s.plan.DeleteHooks()
	if s.order.Render.IsRecalled() {
		kept = s.before.HealthyDeleteHooks
	}
	s.unit.inventory.UpdateMeta(func(m *inventory.Meta) { m.DeleteHooks = kept })
}

func (u *Unit) dropDeleteHooks() {
	u.inventory.UpdateMeta(func(m *inventory.Meta) { m.DeleteHooks, m.DeleteRun = nil, nil })
}

// uninstall prunes, between the delete hooks if the unit is removed and has any.
func (s *syncer) uninstall(ctx context.Context, pass prune.Pass) error {
	deleted := len(s.outcome.Deleted)
	defer func() {
		if s.unit.Desired().Removed && len(s.outcome.Deleted) > deleted {
			s.unit.inventory.EndRelease()
		}
	}()
	if s.hooks.DeleteRun() != nil {
		if areOver, err := s.seeDeleteHooksThrough(ctx, pass); !areOver || err != nil {
			return err
		}
		s.unit.dropDeleteHooks()
	}
	if s.unit.Desired().Removed {
		s.dismissHooks(func(object.ID) bool { return true })
	}
	_, err := s.prune(ctx, pass)
	return err
}

func (s *syncer) seeDeleteHooksThrough(ctx context.Context, pass prune.Pass) (areOver bool, err error) {
	if s.livesOn() {
		return true, nil
	}
	// With this phase due, a pass deletes nothing. It finds out whether it could.
	pass.Due = policy.PreDelete
	if s.unit.inventory.Meta().DeleteRun == nil {
		found, err := s.prune(ctx, pass)
		switch {
		case err != nil || found.inTheWay > 0 || !s.stands():
			return false, err
		case found.agreed == 0 || s.livesOn():
			return true, nil
		}
		s.unit.inventory.UpdateMeta(func(m *inventory.Meta) { m.DeleteRun = s.hooks.DeleteRun() })
	}
	if ranAll, err := s.runDeleteHooks(ctx, policy.PreDelete); !ranAll {
		return s.offerToSkipHooks(ctx, pass, err)
	}
	pass.Due = policy.PostDelete
	if _, err := s.prune(ctx, pass); err != nil || !s.stands() {
		return false, err
	}
	if len(s.unit.inventory.Select(func(e inventory.Entry) bool { return !prune.OutlastsHooks(e) })) > 0 {
		return false, nil
	}
	return s.runPostDeleteHooks(ctx)
}

// livesOn reports whether another unit has taken over some of the unit's objects, or has its release.
func (s *syncer) livesOn() bool {
	return len(s.unit.inventory.Meta().DeleteHooks) == 0 || s.unit.Guards().HasHeir()
}

func (s *syncer) runDeleteHooks(ctx context.Context, phase policy.Phase) (ranAll bool, err error) {
	for due := slices.DeleteFunc(s.hooks.Of(phase), hooks.Hook.HasSucceeded); len(due) > 0; {
		end := slices.IndexFunc(due, func(h hooks.Hook) bool { return h.Step != due[0].Step })
		if end < 0 {
			end = len(due)
		}
		// Git may have declared the objects again since the last hook began.
		wasWaiting := s.unit.waiting.Swap(true)
		if !s.hasStarted(due[0]) && s.unit.Guards().MayBeWanted() {
			s.outcome.Undecided = true
			return false, nil
		}
		s.unit.waiting.Store(wasWaiting)
		if err := s.runHooks(ctx, due[:end]); err != nil || slices.ContainsFunc(due[:end], func(h hooks.Hook) bool { return !h.HasSucceeded() }) {
			return false, err
		}
		due = due[end:]
	}
	s.dismissHooks(func(id object.ID) bool {
		return !slices.ContainsFunc(s.hooks.Named(id), func(h hooks.Hook) bool { return s.hasStarted(h) && !h.HasSucceeded() })
	})
	return s.stands(), nil
}

// offerToSkipHooks holds all deletions for as long as a pre-delete hook fails. An earlier consent did not know of that.
func (s *syncer) offerToSkipHooks(ctx context.Context, pass prune.Pass, cause error) (areSkipped bool, err error) {
	if cause != nil || len(s.outcome.Problems) == 0 || !s.stands() || s.outcome.Approval == plan.ApprovalUsed {
		return false, cause
	}
	for _, e := range s.unit.inventory.SelectEventful(inventory.Entry.IsLeaving) {
		s.unit.inventory.UpdateRemoval(e.ID, func(r *inventory.Removal) { r.Approved = false })
	}
	pass.HookFailure = "a pre-delete hook fails, and approval deletes it with no hook"
	if _, err := s.prune(ctx, pass); err != nil || s.outcome.Approval != plan.ApprovalUsed {
		return false, err
	}
	s.outcome.Problems = nil
	return true, nil
}

// runPostDeleteHooks only reports a failure, since nothing is left to protect.
func (s *syncer) runPostDeleteHooks(ctx context.Context) (areOver bool, err error) {
	before := len(s.outcome.Problems)
	ranAll, err := s.runDeleteHooks(ctx, policy.PostDelete)
	s.outcome.Problems, s.outcome.Mishaps = s.outcome.Problems[:before], slices.Clone(s.outcome.Problems[before:])
	return ranAll || len(s.outcome.Mishaps) > 0, err
}

// dismissHooks adds the objects of a removed unit's hooks to its removals.
func (s *syncer) dismissHooks(isDone func(object.ID) bool) {
	revision := cmp.Or(s.unit.inventory.Meta().Revision, s.before.Revision)
	for _, e := range s.unit.inventory.SelectEventful(func(e inventory.Entry) bool { return e.Newest().Hook && !e.IsLeaving() }) {
		if isDone(e.ID) {
			s.unit.inventory.UpdateRemoval(e.ID, func(r *inventory.Removal) { r.Since, r.Final = revision, true })
		}
	}
}
