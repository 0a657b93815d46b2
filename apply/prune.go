package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/cluster"
	"github.com/holdfast-gitops/holdfast/object"
)

// prune deletes what has left git. The token is checked after a first pass, so
// that it is compared with what is held now.
func (s *syncer) prune(ctx context.Context) error {
	u := s.unit
	// Without a render, only the store can say whether the last one was applied whole.
	if s.request.Render == nil && !u.store.Meta().Whole {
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
	if len(leaving) == 0 {
		return nil
	}
	p := &pruner{syncer: s, family: u.family(), survey: newSurvey(u), waits: u.waiting.Swap(true)}
	if failing {
		p.doubt = "not every object of the commit is applied"
	} else if broken := p.family.otherThatIs(u, Broken); broken != nil {
		p.doubt, p.waits = fmt.Sprintf("it may have moved to unit %s, which fails to render", broken.name), true
	}
	p.settleRemovals()
	p.survey.staying(ctx) // Before any of them is released.
	size := u.store.Len()
	// After a crash, repair must know not to bring back what is deleted now.
	if err := u.store.Save(ctx); err != nil {
		return err
	}
	for _, stage := range slices.Backward(inStages(leaving, func(e store.Entry) stage { return deletionStageOf(e.ID) })) {
		each(u.applier, stage, func(e store.Entry) { p.remove(ctx, e.ID) })
	}
	u.waiting.Store(p.waits)
	if u.store.Len() < size {
		u.applier.wakeWaiting(u)
	}
	return ctx.Err()
}

// pruner is one pass over a unit's removals.
type pruner struct {
	*syncer
	family family
	// doubt says why any removal may be a mistake, if so. Only approval overrides it.
	doubt  string
	survey *survey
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
	if p.awaitsSiblings(e) {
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

// awaitsSiblings reports whether an object is moving to a sibling, or may be.
func (p *pruner) awaitsSiblings(e store.Entry) bool {
	receiver, rendering := p.family.receiver(p.unit, e.ID), p.family.otherThatIs(p.unit, Rendering)
	// A sibling may have finished rendering since the removals were settled.
	unsettled := !e.Removal.Final && p.doubt == ""
	if e.Newest().Hook || receiver == nil && rendering == nil && !unsettled {
		return false
	}
	p.report(func(o *Outcome) { p.waits, o.Undecided = true, o.Undecided || receiver == nil })
	if receiver != nil {
		p.unit.updateRemoval(e.ID, func(r *store.Removal) { r.Hold = "" })
		p.unit.updateSight(e.ID, func(s *sight) { s.note = fmt.Sprintf("%s is kept until unit %s takes it over", e.ID, receiver.name) })
	}
	return true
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
	if paused, left := g.notePause(); paused {
		p.report(func(o *Outcome) { o.Again = sooner(o.Again, left) })
		return p.leave(g, "", "")
	}
	protection, err := g.protection(ctx)
	if render := p.request.Render; protection == "" && render != nil && render.Past && g.entry.Adopted {
		protection = "it existed before the commit that is undone"
	}
	switch {
	case err != nil:
		return err
	case protection != "" && !removal.Final:
		return p.leave(g, "", "")
	case protection != "":
		return p.release(ctx, g, protection)
	case p.doubt != "" && !removal.Approved && !g.version.Hook:
		// Approval releases every hold, so the others must be seen too.
		return p.leave(g, strings.TrimPrefix(g.holdUnlessConsented(ctx)+"; "+p.doubt, "; "), "")
	}
	if why := g.holdUnlessConsented(ctx); why != "" {
		// What it holds may be another unit's, and about to go.
		p.report(func(*Outcome) { p.waits = p.waits || isContainer(g.entry.ID) })
		return p.leave(g, why, "")
	}
	if what := g.awaited(ctx); what != "" {
		p.survey.note(g.entry.ID, remnantWaiting)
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
	p.survey.note(g.entry.ID, remnantTerminating)
	return p.leave(g, "", fmt.Sprintf("%s is being deleted, and waits for %s", g.entry.ID, finalizersOf(g.live)))
}

func (p *pruner) release(ctx context.Context, g *guards, why string) error {
	// Under another name the object may be one that git still declares.
	if !p.unit.applier.isDeclared(g.live.GetUID(), g.entry.ID) {
		if err := g.release(ctx, g.isOurs()); err != nil {
			return err
		}
		p.report(func(o *Outcome) { o.Released = append(o.Released, Reason{ID: g.entry.ID, Why: why}) })
	}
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
	p.unit.forget(g.entry.ID)
	return nil
}
