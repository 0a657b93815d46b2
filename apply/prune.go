package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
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
	// A name that a tenant holds must not keep the platform from deleting.
	failing, applying := slices.ContainsFunc(s.outcome.Problems, func(p Problem) bool { return !p.takenByTenant }), len(s.outcome.Problems)
	if err := s.prunePass(ctx, failing); err != nil || s.request.Approval == "" {
		return err
	}
	held := u.store.SelectEventful(isHeld)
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
	s.outcome.Approval, s.outcome.Problems = ApprovalUsed, s.outcome.Problems[:applying]
	return s.prunePass(ctx, failing)
}

func (s *syncer) prunePass(ctx context.Context, failing bool) error {
	u := s.unit
	leaving := u.store.SelectEventful(isLeaving)
	if len(leaving) == 0 {
		return nil
	}
	p := &pruner{syncer: s, family: u.family(), peers: u.peers(), survey: newSurvey(u), waits: u.waiting.Swap(true)}
	if failing {
		p.doubt = "not every object of the commit is applied"
	} else if broken := p.family.otherThatIs(u, Broken); broken != nil {
		p.doubt, p.waits = fmt.Sprintf("it may have moved to unit %s, which fails to render", broken.name), true
	}
	p.settleRemovals()
	p.survey.staying(ctx) // Before any of them is released.
	size := u.store.Len()
	// After a crash, repair must know not to bring back what is deleted now.
	if !u.applier.options.Preview {
		if err := u.store.Save(ctx); err != nil {
			return err
		}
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
	family, peers family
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
	if apierrors.IsForbidden(err) && !cluster.IsAdmission(err) && u.Settings().User != "" && u.isRemoved() {
		err = p.abandon(ctx, e)
	}
	if err != nil && !errors.Is(err, errSuspended) {
		p.fail(Problem{ID: id, Text: "cannot delete it: " + err.Error()})
	}
}

// abandon is for a removed unit whose rights were taken with it. The agent does
// not lend its own to a deletion, so all that consent can do is let go.
func (p *pruner) abandon(ctx context.Context, e store.Entry) error {
	const why = "its unit's ServiceAccount may no longer delete it"
	u := p.unit
	resource, err := u.applier.kinds.Cached().Closest(e.Kind())
	if err != nil {
		return err
	}
	switch live, err := u.applier.client.Get(ctx, resource, e.ID); {
	case err != nil:
		return cluster.Explain(err)
	case live == nil:
		u.forget(e.ID)
	case e.Removal.Approved:
		p.report(func(o *Outcome) { o.Released = append(o.Released, Reason{ID: e.ID, Why: why}) })
		u.forget(e.ID)
	default:
		u.updateRemoval(e.ID, func(r *store.Removal) { r.Hold = why + ", so approval leaves it in place" })
	}
	return nil
}

// awaitsSiblings reports whether an object is moving to a sibling, or may be.
func (p *pruner) awaitsSiblings(e store.Entry) bool {
	var receiver *Unit
	if !e.Newest().Hook {
		receiver = p.family.receiver(p.unit, e.ID)
	}
	// A unit may have finished rendering since the removals were settled.
	unsettled := !e.Removal.Final && p.doubt == ""
	if p.isSpentHook(e) || receiver == nil && !p.awaitsRenders() && !unsettled {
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
