package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/timing"
	"github.com/holdfast-gitops/holdfast/object"
)

// A hold for something that could not be read is looked at again, less often the older its target is.
const (
	minUnknownRetry = time.Second
	maxUnknownRetry = 5 * time.Minute
)

// prune deletes what has left git. The token is checked after a first pass, so
// that it is compared with what is held now.
func (s *syncer) prune(ctx context.Context, pass prune.Pass) (tally, error) {
	applying := len(s.outcome.Problems)
	found, err := s.prunePass(ctx, pass)
	isAsked := s.order.Approval != "" && s.outcome.Approval != plan.ApprovalUsed
	if err != nil || !isAsked || !s.stands() {
		return found, err
	}
	s.outcome.Approval = s.approve()
	if s.outcome.Approval != plan.ApprovalUsed {
		return found, nil
	}
	s.outcome.Problems = s.outcome.Problems[:applying]
	return s.prunePass(ctx, pass)
}

// approve releases the held deletions, if the order's token stands for exactly those.
func (s *syncer) approve() plan.Approval {
	held := s.unit.inventory.SelectEventful(inventory.Entry.IsHeld)
	if s.order.Approval != prune.Token(held) {
		return plan.ApprovalStale
	}
	for _, e := range held {
		s.unit.inventory.UpdateRemoval(e.ID, func(r *inventory.Removal) { r.Approved, r.Final = true, true })
	}
	return plan.ApprovalUsed
}

// tally is what a pass has left standing.
type tally struct {
	// agreed counts the ordinary objects that only wait for delete hooks, and inTheWay
	// those that are not known to go.
	agreed, inTheWay int
}

func (s *syncer) prunePass(ctx context.Context, pass prune.Pass) (tally, error) {
	u := s.unit
	if err := s.passOnShared(ctx); err != nil {
		return tally{}, err
	}
	leaving := u.inventory.SelectEventful(inventory.Entry.IsLeaving)
	if len(leaving) == 0 {
		return tally{}, nil
	}
	p, problems := &pruner{syncer: s, pass: pass}, len(s.outcome.Problems)
	// The unit says that it waits before it looks at others, so that it misses no news.
	p.waits = u.waiting.Swap(true)
	p.askForRights(ctx, leaving)
	for id, amendment := range u.Guards().Settle(p.pass) {
		u.inventory.UpdateRemoval(id, amendment)
	}
	size := u.inventory.Len()
	if err := u.saved.Store.Save(ctx); err != nil {
		return tally{}, err
	}
	if err := p.begin(); err != nil {
		return tally{}, err
	}
	for _, stage := range prune.InOrder(leaving) {
		each(s, stage, func(e inventory.Entry) { p.remove(ctx, e.ID) })
	}
	u.waiting.Store(p.waits)
	if u.inventory.Len() < size {
		u.applier.wakeWaiting(u.name)
	}
	p.tally.inTheWay += len(s.outcome.Problems) - problems
	return p.tally, ctx.Err()
}

// Guards returns the guards, with the newest desired state.
func (u *Unit) Guards() prune.View {
	return prune.See(u.applier.desired.Load(), u.applier.Inventories(), u.name).Barring(*cmp.Or(u.barred.Load(), &prune.Barred{}))
}

// askForRights finds the units with another account that cannot take an object over, and so have no hold on it.
func (p *pruner) askForRights(ctx context.Context, leaving []inventory.Entry) {
	a, barred := p.unit.applier, prune.Barred{}
	guards := prune.See(a.desired.Load(), a.Inventories(), p.unit.name)
	each(p.syncer, leaving, func(e inventory.Entry) {
		for _, name := range guards.Contenders(e) {
			other := a.named(name)
			if other == nil {
				continue
			}
			isAllowed, err := p.writer.MayWrite(ctx, other, e.Kind(), e.ID)
			p.report(func(o *plan.Outcome) {
				if err != nil {
					o.Again = timing.Sooner(o.Again, minUnknownRetry*10)
				} else if !isAllowed {
					barred[e.ID] = append(barred[e.ID], name)
				}
			})
		}
	})
	p.unit.barred.Store(&barred)
}

// pruner is one pass over a unit's removals. It keeps in the inventory what comes of each verdict.
type pruner struct {
	*syncer
	pass    prune.Pass
	remover Remover
	// waits is set, under the syncer's lock, when a deletion waits for another unit or object.
	waits bool
	tally tally
}

func (p *pruner) begin() (err error) {
	p.remover, err = p.writer.Remover(p.unit)
	return err
}

func (p *pruner) remove(ctx context.Context, id object.ID) {
	u := p.unit
	defer u.applier.locks.lock(id)()
	e, ok := u.inventory.Get(id)
	if !ok || !e.IsLeaving() {
		return
	}
	// An object that may be moving needs no request.
	if verdict := u.Guards().Judge(p.pass, e, prune.Facts{}); verdict.Action != prune.Ask {
		p.leave(id, verdict)
		return
	}
	if err := u.CheckReach(id); err != nil {
		verdict := prune.OutOfReach(e, err.Error())
		p.conclude(id, Removal{Verdict: verdict, IsDone: verdict.Action == prune.Release})
		return
	}
	removal, err := p.remover.Remove(ctx, p.request(e, e.Newest(), p.began), p.judge)
	if removal.Verdict.Action == prune.Delete {
		p.noteDeletion(e, removal)
	}
	switch {
	case errors.Is(err, write.ErrHalted):
	case err != nil:
		p.fail(plan.Problem{ID: id, Text: "cannot delete it: " + err.Error()})
	default:
		p.conclude(id, removal)
	}
}

func (p *pruner) judge(e inventory.Entry, facts prune.Facts) prune.Verdict {
	guards := p.unit.Guards()
	verdict := guards.Judge(p.pass, e, facts)
	// The unit's delete hooks would clean up after an object that lives on in another unit.
	if verdict.Action == prune.Release && !e.Removal.IsShared && guards.HasSuccessor(e) {
		p.unit.dropDeleteHooks()
	}
	return verdict
}

// noteDeletion is also for a deletion after which something has failed.
func (p *pruner) noteDeletion(e inventory.Entry, removal Removal) {
	p.record(e.ID, removal.Verdict)
	if !removal.IsDone {
		return
	}
	p.report(func(o *plan.Outcome) { o.Deleted = append(o.Deleted, e.ID) })
	if e.ID.GroupKind() == kinds.Autoscaler {
		p.unit.applier.doubtTarget(e)
	}
}

func (p *pruner) conclude(id object.ID, removal Removal) {
	switch verdict := removal.Verdict; verdict.Action {
	case prune.Release:
		if removal.IsDone {
			p.report(func(o *plan.Outcome) { o.Released = append(o.Released, plan.Remark{ID: id, Why: verdict.Why}) })
		}
		p.unit.forget(id)
	case prune.Forget, prune.Delete:
		if removal.Finalizers == "" {
			p.unit.forget(id)
		}
	default:
		p.report(func(o *plan.Outcome) { o.Again = timing.Sooner(o.Again, removal.PauseLeft) })
		p.leave(id, verdict)
	}
	if removal.Finalizers != "" {
		note := fmt.Sprintf("%s is being deleted, and waits for %s", id, removal.Finalizers)
		p.unit.observed.Update(id, func(s *observed.Object) { s.Note = note })
	}
}

func (p *pruner) record(id object.ID, verdict prune.Verdict) {
	if amendment := verdict.Amendment(); amendment != nil {
		p.unit.inventory.UpdateRemoval(id, amendment)
	}
}

// leave keeps an object for now, and notes what would be a reason to look again.
func (p *pruner) leave(id object.ID, verdict prune.Verdict) {
	p.record(id, verdict)
	switch verdict.Action {
	case prune.Wait:
		p.unit.observed.Update(id, func(s *observed.Object) { s.Note = verdict.Why })
	case prune.Keep, prune.Hold:
		p.unit.observed.Update(id, func(s *observed.Object) { s.Note = "" })
	}
	e, _ := p.unit.inventory.Get(id)
	p.report(func(o *plan.Outcome) {
		if verdict.Code == prune.AwaitsHooks && !e.Newest().Hook {
			p.tally.agreed++
		}
		if verdict.HoldsUpHooks(e) {
			p.tally.inTheWay++
		}
		o.Undecided = o.Undecided || verdict.Action == prune.AwaitRenders
		p.waits = p.waits || verdict.DependsOnOthers(id)
		if verdict.Code == prune.Unknown || verdict.Code == prune.Unlisted {
			o.Again = timing.Sooner(o.Again, min(max(time.Since(p.turn.began), minUnknownRetry), maxUnknownRetry))
		}
	})
}
