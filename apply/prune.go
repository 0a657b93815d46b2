package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/cluster"
	"github.com/holdfast-gitops/holdfast/internal/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

const holdFailing = "not every object of the commit is applied"

// markLeaving notes the removals that the render calls for.
func (s *syncer) markLeaving(leaving []object.ID) {
	render := s.request.Render
	if render == nil {
		return
	}
	// A declared object keeps no removal, even if it could not be written.
	for _, e := range s.unit.store.Select(isLeaving) {
		if _, still := slices.BinarySearchFunc(leaving, e.ID, object.ID.Compare); !still {
			s.unit.store.Update(e.ID, func(e *store.Entry) { e.Removal = nil })
		}
	}
	bulk := s.bulk(leaving)
	for _, id := range leaving {
		s.unit.updateRemoval(id, func(r *store.Removal) {
			if r.Since == "" {
				r.Since, r.Bulk = render.Revision, bulk
			}
			r.Final = r.Final || len(s.outcome.Problems) == 0
		})
	}
}

func (u *Unit) updateRemoval(id object.ID, change func(*store.Removal)) {
	u.store.Update(id, func(e *store.Entry) {
		var removal store.Removal
		if e.Removal != nil {
			removal = *e.Removal
		}
		change(&removal)
		e.Removal = &removal
	})
}

// bulk says why the new removals are too many to be trusted, if they are. Those
// that are already held as too many count towards the limit.
func (s *syncer) bulk(leaving []object.ID) string {
	if len(s.request.Render.Manifests) == 0 {
		return "the unit renders nothing"
	}
	deletions := 0
	for _, id := range leaving {
		if e, ok := s.unit.store.Get(id); ok && countsAsBulk(e) {
			deletions++
		}
	}
	// What this commit adds does not excuse what it removes.
	if limit, total := s.settings.PruneLimit, s.before; limit.exceeded(deletions, total) {
		return fmt.Sprintf("%d of %d objects would go, which is over pruneLimit", deletions, total)
	}
	return ""
}

func countsAsBulk(e store.Entry) bool {
	if r := e.Removal; r != nil && r.Final && (r.Bulk == "" || r.Approved) {
		return false
	}
	wishes, _ := policy.Of(parse(e.Newest().Manifest))
	return wishes.Prune != policy.PruneNever && wishes.Prune != policy.PruneAllow && !e.Preexisting
}

func isLeaving(e store.Entry) bool { return e.Removal != nil }

// prune deletes what has left git. The token is checked after a first pass, so
// that it is compared with what is held now.
func (s *syncer) prune(ctx context.Context) error {
	u := s.unit
	// Without a render, only the store can say whether the last one was applied whole.
	if _, inputs := u.Applied(); s.request.Render == nil && inputs == nil {
		return nil
	}
	failing := len(s.outcome.Problems) > 0
	if err := s.prunePass(ctx, failing); err != nil || s.request.Approval == "" {
		return err
	}
	held := u.store.Select(isHeld)
	if s.request.Approval != token(held) {
		s.outcome.Approval = ApprovalStale
		return nil
	}
	for _, e := range held {
		u.updateRemoval(e.ID, func(r *store.Removal) { r.Approved, r.Final = true, true })
	}
	if err := u.store.Save(ctx); err != nil {
		return err
	}
	s.outcome.Approval = ApprovalUsed
	return s.prunePass(ctx, failing)
}

func (s *syncer) prunePass(ctx context.Context, failing bool) error {
	u := s.unit
	leaving := u.store.Select(isLeaving)
	if u.waiting.Store(len(leaving) > 0); len(leaving) == 0 {
		return nil
	}
	// After a crash, repair must know not to bring back what is deleted now.
	if err := u.store.Save(ctx); err != nil {
		return err
	}
	p := &pruner{syncer: s, failing: failing, survey: &survey{unit: u}}
	for _, stage := range slices.Backward(inStages(leaving, func(e store.Entry) stage { return deletionStageOf(e.ID) })) {
		each(u.applier, stage, func(e store.Entry) { p.remove(ctx, e.ID) })
	}
	u.waiting.Store(p.waits)
	if len(s.outcome.Deleted)+len(s.outcome.Released) > 0 {
		u.applier.wakeWaiting(u)
	}
	return ctx.Err()
}

// pruner is one pass over a unit's removals.
type pruner struct {
	*syncer
	// failing is set when some object of the render could not be applied.
	failing bool
	survey  *survey
	// waits is set, under the syncer's lock, when a deletion waits for another object.
	waits bool
}

func (p *pruner) remove(ctx context.Context, id object.ID) {
	u := p.unit
	defer u.applier.locks.lock(id)()
	e, ok := u.store.Get(id)
	if !ok || e.Removal == nil || u.suspended.Load() {
		return
	}
	err := p.removeFrom(ctx, u.applier.kinds.Cached(), e)
	if errors.Is(err, cluster.ErrUnserved) {
		err = p.removeUnserved(ctx, e)
	}
	if err != nil && !errors.Is(err, errSuspended) {
		p.fail(Problem{ID: id, Text: "cannot delete it: " + err.Error()})
	}
}

func (p *pruner) removeFrom(ctx context.Context, catalog *cluster.Catalog, e store.Entry) error {
	resource, err := catalog.Closest(e.Kind())
	if err != nil {
		return fmt.Errorf("%w its kind", cluster.ErrUnserved)
	}
	o := p.unit.operateOn(resource, e, e.Newest())
	return o.explain(o.retrying(ctx, func(ctx context.Context) error {
		return p.decide(ctx, &guards{operation: o, survey: p.survey})
	}))
}

// removeUnserved tells a kind that is gone, with all its objects, from one that
// only cannot be reached.
func (p *pruner) removeUnserved(ctx context.Context, e store.Entry) error {
	catalog, err := p.unit.applier.kinds.Since(ctx, p.began)
	if err != nil {
		return cluster.Explain(err)
	}
	if _, err = catalog.Closest(e.Kind()); err == nil {
		return p.removeFrom(ctx, catalog, e)
	}
	if errors.Is(err, cluster.ErrUnserved) {
		err = p.survey.checkGone(ctx, e.ID.GroupKind())
	}
	if err == nil {
		p.unit.forget(e.ID)
	}
	return err
}

func (p *pruner) decide(ctx context.Context, g *guards) error {
	removal := *g.entry.Removal
	switch {
	case g.live == nil && !removal.Final && g.entry.Applied != nil:
		return p.leave(g, "", "") // Repair still answers for it.
	case g.live == nil:
		p.unit.forget(g.entry.ID)
		return nil
	case !g.isOurs() || g.entry.Provisional:
		return p.release(ctx, g, "someone else has created it since")
	case g.live.GetDeletionTimestamp() != nil:
		return p.awaitFinalizers(g)
	}
	p.survey.noteRemaining(g.operation)
	if paused, left := g.notePause(); paused {
		p.report(func(o *Outcome) { o.Again = sooner(o.Again, left) })
		return p.leave(g, "", "")
	}
	protection, err := g.protection(ctx)
	switch {
	case err != nil:
		return err
	case protection != "" && !removal.Final:
		return p.leave(g, "", "")
	case protection != "":
		return p.release(ctx, g, protection)
	case p.failing && !removal.Approved:
		return p.leave(g, holdFailing, "")
	}
	if why := g.holdUnlessConsented(ctx); why != "" {
		return p.leave(g, why, "")
	}
	if what := g.awaited(); what != "" {
		p.report(func(*Outcome) { p.waits = true })
		return p.leave(g, "", fmt.Sprintf("%s is kept until %s", g.entry.ID, what))
	}
	return p.delete(ctx, g)
}

// leave keeps an object for now, held for consent or with a note.
func (p *pruner) leave(g *guards, hold, note string) error {
	p.unit.updateRemoval(g.entry.ID, func(r *store.Removal) { r.Hold = hold })
	g.content()
	p.unit.updateSight(g.entry.ID, func(s *sight) { s.note = note })
	return nil
}

func (p *pruner) awaitFinalizers(g *guards) error {
	p.survey.noteRemaining(g.operation)
	return p.leave(g, "", fmt.Sprintf("%s is being deleted, and waits for %s", g.entry.ID, finalizersOf(g.live)))
}

func (p *pruner) release(ctx context.Context, g *guards, why string) error {
	// Under another name the object may be one that git still declares.
	if !p.unit.applier.isDeclared(g.live.GetUID(), g.entry.ID) {
		if err := g.release(ctx); err != nil {
			return err
		}
		p.report(func(o *Outcome) { o.Released = append(o.Released, Reason{ID: g.entry.ID, Why: why}) })
	}
	p.survey.noteGone(g.entry.ID)
	p.unit.forget(g.entry.ID)
	return nil
}

func (p *pruner) delete(ctx context.Context, g *guards) error {
	p.unit.updateRemoval(g.entry.ID, func(r *store.Removal) { r.Hold = "" })
	if err := g.delete(ctx); err != nil {
		return err
	}
	p.report(func(o *Outcome) { o.Deleted = append(o.Deleted, g.entry.ID) })
	deleted := g.live.GetUID()
	if g.entry.ID.GroupKind() == kindAutoscaler {
		p.unit.applier.doubtTarget(g.live)
	}
	if err := g.read(ctx); err != nil {
		return err
	}
	if g.live != nil && g.live.GetUID() == deleted {
		return p.awaitFinalizers(g)
	}
	p.survey.noteGone(g.entry.ID)
	p.unit.forget(g.entry.ID)
	return nil
}
