package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
)

// permitted leaves out the objects of other accounts that the unit is not shown to have the right to write. Their writes then fail.
func (s *syncer) permitted(ctx context.Context, handovers []inventory.Handover) []inventory.Handover {
	a := s.unit.applier
	return slices.DeleteFunc(slices.Clone(handovers), func(h inventory.Handover) bool {
		if user := s.settings.User; user == "" || user == a.Desired().Unit(h.From).User {
			return false
		}
		e, exists := a.index.Find(h.From).Get(h.ID)
		if !exists {
			return true
		}
		isAllowed, _ := s.writer.MayWrite(ctx, s.unit, e.Kind(), h.ID) // The failed write is tried again.
		return !isAllowed
	})
}

// receive carries out handovers. The receiver's store is saved first and wins
// after a crash, and each giver repairs until then.
func (u *Unit) receive(ctx context.Context, handovers []inventory.Handover) error {
	if len(handovers) == 0 {
		return nil
	}
	for _, h := range handovers {
		u.applier.index.Copy(h)
	}
	if err := u.saved.Store.Save(ctx); err != nil {
		for _, h := range handovers {
			u.erase(h.ID)
		}
		return err
	}
	givers := map[*Unit]bool{}
	for _, h := range handovers {
		if giver := u.take(h); giver != nil {
			givers[giver] = true
		}
	}
	var errs []error
	for giver := range givers {
		errs = append(errs, giver.saved.Store.Save(ctx))
		giver.refreshKinds()
		u.applier.signals.Sync(giver.name)
	}
	return errors.Join(errs...)
}

// take completes a handover and returns the giver, unless that has changed its mind or lost the object.
func (u *Unit) take(h inventory.Handover) *Unit {
	a := u.applier
	defer a.locks.lock(h.ID)()
	giver := a.Owner(h.ID)
	if giver == nil {
		u.erase(h.ID)
		return nil
	}
	known := giver.Observed(h.ID)
	given, _ := giver.inventory.Get(h.ID)
	isShared := h.ID.GroupKind() == kinds.CRD || given.IsLeaving() && given.Removal.IsShared
	u.observed.Update(h.ID, func(s *observed.Object) { s.State = known.State })
	// The newest desired state may have called the move off since it was planned.
	if plan.ContestFor(a.desired.Load(), a.Inventories(), u.name, h.ID).Standing != plan.Given {
		u.erase(h.ID)
		return nil
	}
	if !a.index.Complete(h) {
		u.observed.Delete(h.ID)
		return nil
	}
	giver.observed.Delete(h.ID)
	// Its delete hooks would clean up after what lives on.
	if giver.Desired().Removed && !isShared {
		giver.dropDeleteHooks()
	}
	return giver
}

// passOnShared hands what the unit drops to another that shares it, which needs no render for that.
func (s *syncer) passOnShared(ctx context.Context) error {
	a := s.unit.applier
	for _, e := range s.unit.inventory.SelectEventful(inventory.Entry.IsLeaving) {
		heir := a.named(s.unit.Guards().Sharer(e))
		if heir == nil || plan.ContestFor(a.desired.Load(), a.Inventories(), heir.name, e.ID).Standing != plan.Given {
			continue
		}
		if err := heir.receive(ctx, []inventory.Handover{{ID: e.ID, From: s.unit.name, To: heir.name}}); err != nil {
			return err
		}
		heir.refreshKinds()
		a.signals.Sync(heir.name)
	}
	return nil
}
