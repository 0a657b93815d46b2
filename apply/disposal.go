package apply

import (
	"context"
	"fmt"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/object"
)

// decide settles what becomes of one removed object, as it has just been read.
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
	successor := p.successor(g.entry.ID)
	if successor != nil && g.version.Hook {
		protection = "it is a hook of unit " + successor.name + " now"
	}
	switch {
	case err != nil:
		return err
	case protection != "" && !removal.Final:
		return p.leave(g, "", "")
	case protection != "":
		return p.release(ctx, g, protection)
	case successor != nil && !removal.Approved:
		return p.leave(g, fmt.Sprintf("unit %s declares it with another source or service account; annotate it with %s: never to let that unit adopt it",
			successor.name, object.AnnotationPrune), "")
	case p.doubt != "" && !removal.Approved && !p.isSpentHook(g.entry):
		// Approval releases every hold, so the others must be seen too.
		return p.leave(g, strings.TrimPrefix(g.holdUnlessConsented(ctx)+"; "+p.doubt, "; "), "")
	}
	if why := g.holdUnlessConsented(ctx); why != "" {
		// What it holds may be another unit's, and about to go.
		p.report(func(*Outcome) { p.waits = p.waits || isContainer(g.entry.ID) })
		return p.leave(g, why, "")
	}
	if p.unit.applier.options.Preview {
		p.survey.note(g.entry.ID, remnantWaiting)
		p.report(func(o *Outcome) { o.Deleted = append(o.Deleted, g.entry.ID) })
		return p.leave(g, "", "")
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
