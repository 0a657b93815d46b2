package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
)

// Sync brings the cluster to a render and prunes what left it. It never waits
// for the cluster: when something that it needs happens, it signals for another
// Sync. An error means that it could not go on, as opposed to a problem with an
// object. A suspended unit is left as it is.
func (u *Unit) Sync(ctx context.Context, request Request) (Outcome, error) {
	u.syncing.Lock()
	defer u.syncing.Unlock()
	outcome, err := u.pursue(ctx, u.orderFor(request))
	if outcome.Interrupted && !u.desire().Suspended {
		u.applier.signals.Sync(u.name)
	}
	return exported(outcome), err
}

// Pursue is Sync for a target that Applier.Desire has set. It is for the agent,
// and is no part of the stable API.
func (u *Unit) Pursue(ctx context.Context, order plan.Order) (plan.Outcome, error) {
	u.syncing.Lock()
	defer u.syncing.Unlock()
	return u.pursue(ctx, order)
}

func (u *Unit) pursue(ctx context.Context, order plan.Order) (plan.Outcome, error) {
	if u.store.Refused != nil {
		return plan.Outcome{}, u.store.Refused
	}
	s := u.newSyncer(ctx, order)
	defer s.turn.end()
	if !s.stands() {
		return plan.Outcome{Interrupted: true}, nil
	}
	u.waiting.Store(false)
	err := s.sync(ctx)
	s.endClearing()
	u.refreshKinds()
	if s.before.Outdated && !u.store.Meta().Outdated {
		u.compareAll()
	}
	if err == nil {
		u.status() // So that one save also has the render as healthy, if it is.
		err = u.store.Save(ctx)
	}
	s.outcome.Interrupted = !s.stands()
	s.mask()
	slices.SortFunc(s.outcome.Problems, func(a, b plan.Problem) int {
		return cmp.Or(cmp.Compare(kinds.StageOf(a.ID), kinds.StageOf(b.ID)), a.ID.Compare(b.ID))
	})
	return s.outcome, err
}

// syncer is one sync in progress.
type syncer struct {
	unit     *Unit
	order    plan.Order
	settings Settings
	began    time.Time
	turn     turn
	// before is the unit's state when the sync began, and size its number of objects.
	before inventory.Meta
	size   int

	plan plan.Plan
	// defined holds the kinds whose CRDs this sync writes.
	defined map[schema.GroupKind]bool
	// hooks are the runs of the render's hooks. Their progress is in chartRun if they are the
	// chart's, in deleteRun if they are for the unit's removal, and else in run.
	hooks                    []hook
	run, chartRun, deleteRun inventory.Hooks
	// failedAhead is the step ahead of a chart's hooks, if an object has failed there.
	failedAhead *plan.Step
	// isClearing is set if the sync leaves off for a hook that may clear the way.
	isClearing bool

	mu      sync.Mutex
	outcome plan.Outcome
}

func (u *Unit) newSyncer(ctx context.Context, order plan.Order) *syncer {
	return &syncer{unit: u, order: order, settings: u.Settings(), began: time.Now(), turn: u.beginTurn(ctx, order), before: u.store.Meta(), size: u.store.Len()}
}

// mask hides the render's secret values in what the plan and the hooks have quoted.
func (s *syncer) mask() {
	render := cmp.Or(s.order.Render, s.unit.desire().Target.Render)
	if render == nil || render.Mask == nil {
		return
	}
	for i, p := range s.outcome.Problems {
		s.outcome.Problems[i].Text = render.Mask(p.Text)
	}
}

// stands reports whether the sync's target is still the unit's.
func (s *syncer) stands() bool { return s.order.Stands(s.unit.applier.desired.Load()) }

func (s *syncer) report(change func(*plan.Outcome)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.outcome)
}

func (s *syncer) fail(p plan.Problem) {
	s.report(func(o *plan.Outcome) { o.Problems = append(o.Problems, p) })
}

// each calls do for the items in parallel, within the limits on concurrency,
// until the turn ends.
func each[T any](s *syncer, items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(unitConcurrency)
	for _, item := range items {
		group.Go(func() error {
			leave, err := s.turn.share.Enter(s.turn.ctx)
			if err != nil {
				return err
			}
			defer leave()
			do(item)
			return nil
		})
	}
	_ = group.Wait() // Callers ask whether the turn has ended.
}

func (s *syncer) sync(ctx context.Context) error {
	if s.order.Restore {
		s.unit.restore()
	}
	if err := s.prepare(ctx, s.differs, s.memo()); err != nil {
		return err
	}
	defer s.plan.Conclude(&s.outcome)
	if s.plan.WaitFor(plan.TooEarly).For != plan.Nothing {
		return nil
	}
	if old := s.plan.Replaces; old != "" {
		s.outcome.Wait = plan.Wait{For: plan.Handover, Unit: old, Text: plan.RenameAdvice(s.unit.applier.ledger, old, s.unit.name)}
		return nil
	}
	if !s.settings.ContinueOnError && !s.passesPreflight() {
		// What earlier commits left pending, as for a pause, does not wait for this one.
		earlier := plan.Unfinished(s.unit.store.Inventory, plan.Cluster{})
		return cmp.Or(s.apply(ctx, earlier.Changes), s.runFailureHooks(ctx))
	}
	ending, err := s.applyPlan(ctx)
	if err != nil || ending == plan.LeftOff {
		return err
	}
	s.finish(ending)
	if !s.order.MayPrune(s.unit.store.Inventory) {
		return nil
	}
	return s.uninstall(ctx, prune.Pass{Order: s.order, Ending: ending})
}

// prepare makes the plan, with its hooks.
func (s *syncer) prepare(ctx context.Context, differs func(inventory.Entry) bool, memo *plan.Memo) error {
	a := s.unit.applier
	scopes, err := s.scopes(ctx)
	if err != nil {
		return err
	}
	state := a.desired.Load()
	s.plan = plan.Make(state, a.ledger, s.order, plan.Cluster{Scopes: scopes, Namespaces: a.options.Namespaces, Limits: s.unit.Settings().Limits, Differs: differs, Memo: memo})
	if len(s.plan.Contests) > 0 || s.plan.Replaces != "" {
		s.unit.waiting.Store(true)
		// News that came before the unit said that it waits has woken nobody.
		if a.desired.Load() != state {
			a.signals.Sync(s.unit.name)
		}
	}
	s.defined, s.outcome.Problems = s.plan.DefinedKinds(), s.plan.Problems
	s.noteShared()
	return s.planHooks()
}

// minMemoObjects is the size below which a unit is planned whole quickly enough.
const minMemoObjects = 100

// memo returns the unit's, if differs depends on nothing but an object's entry and its live UID.
func (s *syncer) memo() *plan.Memo {
	u := s.unit
	isUsual := s.order.IsGitsWord() && !s.before.Outdated && !s.settings.ReportDrift
	if !isUsual || s.size < minMemoObjects {
		u.memo = plan.Memo{}
		return nil
	}
	return &u.memo
}

// noteShared names the CRDs that another release has in another form.
func (s *syncer) noteShared() {
	for _, c := range s.plan.Shared {
		owner := s.unit.applier.owner(c.ID)
		if owner == nil {
			continue
		}
		if e, ok := owner.store.Get(c.ID); ok && e.Newest().Digest != c.Version.Digest {
			s.outcome.Skipped = append(s.outcome.Skipped, plan.Remark{ID: c.ID, Why: "unit " + owner.name + " has it, in another form"})
		}
	}
}

// scopes reads discovery only if the render has a kind that nothing knows.
func (s *syncer) scopes(ctx context.Context) (plan.Scopes, error) {
	render := s.order.Render
	if render == nil {
		return nil, nil
	}
	from := func(catalog *kube.Catalog) plan.Scopes {
		return plan.ScopesOf(render, s.unit.store.Inventory, func(kind schema.GroupKind) (namespaced, ok bool) {
			resource, err := catalog.Find(kind.WithVersion(""))
			return resource.Namespaced, err == nil
		})
	}
	if known := from(s.unit.applier.kinds.Cached()); known.Covers(render) {
		return known, nil
	}
	catalog, err := s.unit.applier.kinds.Since(ctx, s.began)
	if err != nil {
		return nil, kube.Explain(err)
	}
	return from(catalog), nil
}

// differs reports whether an object that git has not changed must be written all the same.
func (s *syncer) differs(e inventory.Entry) bool {
	sight := s.unit.sightOf(e.ID)
	unvouched := s.before.Outdated && s.order.Render != nil
	if unvouched && sight.hasForeignDigest(e) {
		return true
	}
	// A declared object with a new UID is adopted again.
	replaced := s.order.IsGitsWord() && sight.uid != "" && sight.uid != e.UID
	if replaced || unvouched && sight.gone {
		return !s.settings.ReportDrift && !e.Wishes().ReportDrift
	}
	return false
}

// applyPlan makes the plan's writes, and says how far it got.
func (s *syncer) applyPlan(ctx context.Context) (plan.Ending, error) {
	if !s.stands() {
		return plan.LeftOff, nil
	}
	if render := s.order.Render; render != nil {
		s.unit.store.Begin(render, time.Now())
		s.saveRuns()
		s.keepDeleteHooks()
	}
	s.stopOvertakenHooks(ctx)
	if err := s.unit.receive(ctx, s.plan.Handovers); err != nil {
		return plan.LeftOff, err
	}
	ranAll, err := s.runSteps(ctx)
	if err == nil {
		err = cmp.Or(s.runFailureHooks(ctx), ctx.Err())
	}
	if err != nil || !s.stands() {
		return plan.LeftOff, err
	}
	return s.plan.End(ranAll, len(s.outcome.Problems)), nil
}

func (s *syncer) finish(ending plan.Ending) {
	keeps := func(e inventory.Entry) bool { return s.keepsHook(e, ending) }
	s.outcome.Applied = s.plan.Finish(s.unit.store.Inventory, s.order, ending, keeps)
	if ending == plan.Complete && s.order.Render != nil {
		s.unit.checked = ""
	}
}

// Unconfirmed reports whether repair has adopted an object since the last Sync.
func (u *Unit) Unconfirmed() bool { return u.store.HasUnconfirmed() }

// sooner returns the shorter of two delays, where zero means never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
