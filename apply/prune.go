package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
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
	s.outcome.Approval = prune.Approve(s.unit.store.Inventory, s.order.Approval)
	if s.outcome.Approval != plan.ApprovalUsed {
		return found, nil
	}
	s.outcome.Problems = s.outcome.Problems[:applying]
	return s.prunePass(ctx, pass)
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
	leaving := u.store.SelectEventful(inventory.Entry.IsLeaving)
	if len(leaving) == 0 {
		return tally{}, nil
	}
	p, problems := s.newPruner(pass), len(s.outcome.Problems)
	// The unit says that it waits before it looks at others, so that it misses no news.
	p.waits = u.waiting.Swap(true)
	u.view().Settle(p.pass)
	p.survey.stayers() // Before any of them is released.
	size := u.store.Len()
	if !u.applier.options.Preview {
		if err := u.store.Save(ctx); err != nil {
			return tally{}, err
		}
	}
	for _, stage := range slices.Backward(kinds.InStages(leaving, func(e inventory.Entry) kinds.Stage { return kinds.DeletionStageOf(e.ID) })) {
		each(s, stage, func(e inventory.Entry) { p.remove(ctx, e.ID) })
	}
	u.waiting.Store(p.waits)
	if u.store.Len() < size {
		u.applier.wakeWaiting(u.name)
	}
	p.tally.inTheWay += len(s.outcome.Problems) - problems
	return p.tally, ctx.Err()
}

// view returns the newest desired state, for the guards.
func (u *Unit) view() prune.View {
	return prune.See(u.applier.desired.Load(), u.applier.ledger, u.name)
}

// pruner is one pass over a unit's removals. It reads what the guards ask for, and
// carries out their verdicts.
type pruner struct {
	*syncer
	pass   prune.Pass
	survey *survey
	// waits is set, under the syncer's lock, when a deletion waits for another unit or object.
	waits bool
	tally tally
}

func (s *syncer) newPruner(pass prune.Pass) *pruner {
	return &pruner{syncer: s, pass: pass, survey: newSurvey(s.unit)}
}

func (p *pruner) remove(ctx context.Context, id object.ID) {
	u := p.unit
	defer u.applier.locks.lock(id)()
	e, ok := u.store.Get(id)
	if !ok || !e.IsLeaving() {
		return
	}
	// An object that may be moving needs no request.
	if verdict := u.view().Judge(p.pass, e, prune.Facts{}); verdict.Action != prune.Ask {
		p.leave(id, verdict)
		return
	}
	err := p.removeFrom(ctx, u.applier.kinds.Cached(), e)
	if errors.Is(err, kube.ErrUnserved) {
		err = p.removeUnserved(ctx, e)
	}
	hasLostRights := apierrors.IsForbidden(err) && !kube.IsAdmission(err) && p.settings.User != ""
	if hasLostRights && u.desire().Removed {
		err = p.abandon(ctx, e)
	}
	if err != nil && !errors.Is(err, errHalted) {
		p.fail(plan.Problem{ID: id, Text: "cannot delete it: " + err.Error()})
	}
}

func (p *pruner) removeFrom(ctx context.Context, catalog *kube.Catalog, e inventory.Entry) error {
	resource, err := catalog.Closest(e.Kind())
	if err != nil {
		return fmt.Errorf("%w its kind", kube.ErrUnserved)
	}
	o := p.unit.operateOn(resource, e, e.Newest())
	o.order = p.order
	return o.explain(o.retrying(ctx, func(ctx context.Context) error {
		i := &inquiry{operation: o, survey: p.survey}
		verdict := i.conduct(ctx, func(facts prune.Facts) prune.Verdict { return p.unit.view().Judge(p.pass, o.entry, facts) })
		return p.carryOut(ctx, i, verdict)
	}))
}

func (p *pruner) carryOut(ctx context.Context, i *inquiry, verdict prune.Verdict) error {
	id := i.entry.ID
	switch verdict.Action {
	case prune.Forget:
		p.unit.forget(id)
	case prune.Release:
		return p.release(ctx, i, verdict.Why)
	case prune.Delete:
		return p.delete(ctx, i)
	default:
		i.content()
		p.report(func(o *plan.Outcome) { o.Again = sooner(o.Again, i.pauseLeft) })
		p.leave(id, verdict)
		if i.facts.Live == prune.Terminating {
			p.awaitFinalizers(i)
		}
	}
	return nil
}

// leave keeps an object for now, and notes what would be a reason to look again.
func (p *pruner) leave(id object.ID, verdict prune.Verdict) {
	verdict.Record(p.unit.store.Inventory, id)
	if verdict.Code == prune.OutOfTurn || verdict.Code == prune.AwaitsHooks {
		p.survey.note(id, remnantWaiting)
	}
	switch verdict.Action {
	case prune.Wait:
		p.unit.updateSight(id, func(s *sight) { s.note = verdict.Why })
	case prune.Keep, prune.Hold:
		p.unit.updateSight(id, func(s *sight) { s.note = "" })
	}
	e, _ := p.unit.store.Get(id)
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
			o.Again = sooner(o.Again, min(max(time.Since(p.turn.began), minUnknownRetry), maxUnknownRetry))
		}
	})
}

func (p *pruner) awaitFinalizers(i *inquiry) {
	p.survey.note(i.entry.ID, remnantTerminating)
	note := fmt.Sprintf("%s is being deleted, and waits for %s", i.entry.ID, finalizersOf(i.live))
	p.unit.updateSight(i.entry.ID, func(s *sight) { s.note = note })
}

func (p *pruner) release(ctx context.Context, i *inquiry, why string) error {
	if !i.entry.Removal.IsShared && p.unit.view().HasSuccessor(i.entry.ID) {
		p.unit.dropDeleteHooks()
	}
	if !i.hasAlias() {
		if err := i.release(ctx, i.isOurs()); err != nil {
			return err
		}
		p.report(func(o *plan.Outcome) { o.Released = append(o.Released, plan.Remark{ID: i.entry.ID, Why: why}) })
	}
	p.unit.forget(i.entry.ID)
	return nil
}

func (p *pruner) delete(ctx context.Context, i *inquiry) error {
	id, uid := i.entry.ID, i.live.GetUID()
	prune.Verdict{Action: prune.Delete}.Record(p.unit.store.Inventory, id)
	deleted := func(o *plan.Outcome) { o.Deleted = append(o.Deleted, id) }
	if p.unit.applier.options.Preview {
		p.survey.note(id, remnantWaiting)
		p.report(deleted)
		return nil
	}
	if err := i.delete(ctx, metav1.DeletePropagationBackground); err != nil {
		return err
	}
	p.report(deleted)
	if id.GroupKind() == kinds.Autoscaler {
		p.unit.applier.doubtTarget(i.live)
	}
	if err := i.read(ctx); err != nil {
		return err
	}
	if i.live == nil || i.live.GetUID() != uid {
		p.unit.forget(id)
		return nil
	}
	i.content()
	p.awaitFinalizers(i)
	return nil
}

// abandon is for a removed unit whose rights were taken with it. The agent does
// not lend its own to a deletion, so all that consent can do is let go.
func (p *pruner) abandon(ctx context.Context, e inventory.Entry) error {
	const why = "its unit's ServiceAccount may no longer delete it"
	u := p.unit
	resource, err := u.applier.kinds.Cached().Closest(e.Kind())
	if err != nil {
		return err
	}
	switch live, err := u.applier.client.Get(ctx, resource, e.ID); {
	case err != nil:
		return kube.Explain(err)
	case live == nil:
		u.forget(e.ID)
	case e.Removal.Approved:
		p.report(func(o *plan.Outcome) { o.Released = append(o.Released, plan.Remark{ID: e.ID, Why: why}) })
		u.forget(e.ID)
	default:
		p.leave(e.ID, prune.Verdict{Action: prune.Hold, Why: why + ", so approval leaves it in place"})
	}
	return nil
}

// removeUnserved tells a kind that is gone, with all its objects, from one that
// only cannot be reached.
func (p *pruner) removeUnserved(ctx context.Context, e inventory.Entry) error {
	catalog, err := p.unit.applier.kinds.Since(ctx, p.began)
	if err != nil {
		return kube.Explain(err)
	}
	_, err = catalog.Closest(e.Kind())
	if err == nil {
		return p.removeFrom(ctx, catalog, e)
	}
	if errors.Is(err, kube.ErrUnserved) {
		err = p.survey.checkGone(ctx, e.ID.GroupKind())
	}
	if err == nil {
		p.unit.forget(e.ID)
	}
	return err
}
