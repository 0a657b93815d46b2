package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/hooks"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
)

// Sync brings the cluster to the order's render, and prunes what has left it. It never waits
// for the cluster: when something that it needs happens, it signals for another Sync. An
// error means that it could not go on, as opposed to a problem with one object.
func (u *Unit) Sync(ctx context.Context, order plan.Order) (plan.Outcome, error) {
	u.syncing.Lock()
	defer u.syncing.Unlock()
	if u.saved.Refused != nil {
		return plan.Outcome{}, u.saved.Refused
	}
	s := u.newSyncer(ctx, order)
	defer s.turn.end()
	if !s.stands() {
		return plan.Outcome{Interrupted: true}, nil
	}
	u.waiting.Store(false)
	err := s.sync(ctx)
	s.endClearing()
	s.lookAtAwaited(ctx)
	u.refreshKinds()
	if s.before.Outdated && !u.inventory.Meta().Outdated {
		u.compareAll()
	}
	if err == nil {
		u.status() // So that one save also has the render as healthy, if it is.
		err = u.saved.Store.Save(ctx)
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
	writer   Writer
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
	hooks   *hooks.Schedule
	// failedAhead is the step ahead of a chart's hooks, if an object has failed there.
	failedAhead *plan.Step
	// hasUndoneDrift is set once the sync has looked for drift that its render ends.
	hasUndoneDrift bool
	// isClearing is set if the sync leaves off for a hook that may clear the way.
	isClearing bool

	mu      sync.Mutex
	outcome plan.Outcome
}

func (u *Unit) newSyncer(ctx context.Context, order plan.Order) *syncer {
	settings := u.Settings()
	settings.ContinueOnError = settings.ContinueOnError || u.applier.options.IsDryRun
	return &syncer{unit: u, writer: u.applier.writer, order: order, settings: settings, began: time.Now(), turn: u.beginTurn(ctx, order), before: u.inventory.Meta(), size: u.inventory.Len()}
}

// mask hides the render's secret values in what the plan and the hooks have quoted.
func (s *syncer) mask() {
	render := cmp.Or(s.order.Render, s.unit.Desired().Target.Render)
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
	// It comes last, so that nothing is brought back that the render drops.
	if s.order.Force {
		defer s.force(ctx)
	}
	if s.awaitsDependencies(ctx) {
		return nil
	}
	s.renewJobs()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	defer s.plan.Conclude(&s.outcome)
	if s.plan.WaitFor(plan.TooEarly, plan.Withheld).For != plan.Nothing {
		return nil
	}
	if old := s.plan.Replaces; old != "" {
		s.outcome.Wait = plan.Wait{For: plan.Handover, Unit: old, Text: plan.RenameAdvice(s.unit.applier.Inventories(), old, s.unit.name)}
		return nil
	}
	if !s.settings.ContinueOnError && !s.passesPreflight() {
		// What earlier commits left pending, as for a pause, does not wait for this one.
		earlier := plan.Unfinished(s.unit.Inventory(), plan.Cluster{})
		return cmp.Or(s.apply(ctx, earlier.Changes), s.runFailureHooks(ctx))
	}
	ending, err := s.applyPlan(ctx)
	if err != nil || ending == plan.LeftOff {
		return err
	}
	if ending == plan.Complete {
		if err := s.record(ctx); err != nil {
			return err
		}
	}
	s.finish(ending)
	if !s.order.MayPrune(s.unit.inventory.Meta()) {
		return nil
	}
	return s.uninstall(ctx, prune.Pass{Order: s.order, Ending: ending})
}

// prepare makes the plan, with its hooks.
func (s *syncer) prepare(ctx context.Context) error {
	a := s.unit.applier
	scopes, err := s.scopes(ctx)
	if err != nil {
		return err
	}
	state := a.desired.Load()
	cluster := plan.Cluster{Scopes: scopes, Namespaces: a.options.Namespaces, Limits: s.settings.Limits, Differs: s.differs, Memo: s.memo()}
	if cluster.Memo != nil && s.order.Render != nil {
		cluster.Stirred = s.unit.inventory.TakeStirred() // What changes from here on is for the next plan.
	}
	s.plan = plan.Make(state, a.Inventories(), s.order, cluster)
	if len(s.plan.Contests) > 0 || s.plan.Replaces != "" {
		s.unit.waiting.Store(true)
		// News that came before the unit said that it waits has woken nobody.
		if a.desired.Load() != state {
			a.signals.Sync(s.unit.name)
		}
	}
	s.defined, s.outcome.Problems = s.plan.DefinedKinds(), s.plan.Problems
	s.noteShared()
	s.hooks, err = hooks.NewSchedule(hooks.Sync{Order: s.order, Plan: s.plan, Before: s.before, IsRemoved: s.unit.Desired().Removed, LookAt: s.lookAt})
	s.outcome.Skipped = append(s.outcome.Skipped, s.hooks.Skipped...)
	return err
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

// noteShared names the objects that another unit has in another form.
func (s *syncer) noteShared() {
	for _, c := range s.plan.Shared {
		owner := s.unit.applier.Owner(c.ID)
		if owner == nil {
			continue
		}
		if e, ok := owner.inventory.Get(c.ID); ok && e.Newest().Digest != c.Version.Digest {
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
	known := func() plan.Scopes {
		return plan.ScopesOf(render, s.unit.Inventory(), func(kind schema.GroupKind) (namespaced, ok bool) {
			resource, err := s.writer.Find(ctx, kind.WithVersion(""), time.Time{})
			return resource.Namespaced, err == nil
		})
	}
	if scopes := known(); scopes.Covers(render) {
		return scopes, nil
	}
	err := s.writer.Discover(ctx, s.began)
	return known(), err
}

// request is Unit.Request for a sync, which may also delete.
func (s *syncer) request(e inventory.Entry, version *inventory.Version, since time.Time) write.Request {
	r := s.unit.Request(e, version)
	r.Since, r.MayDelete, r.RenewsJob = since, s.stands, s.renews(e)
	r.IsOfNewChart = s.settings.Manner.RecreatesForNewChart && s.plan.Release != nil && s.plan.Release.FormerChart != ""
	return r
}

// differs reports whether an object that git has not changed must be written all the same.
func (s *syncer) differs(e inventory.Entry) bool {
	seen := s.unit.Observed(e.ID)
	unvouched := s.before.Outdated && s.order.Render != nil
	if unvouched && seen.HasForeignDigest(e) {
		return true
	}
	if seen.Gone && s.renews(e) {
		return true
	}
	// A declared object with a new UID is adopted again.
	replaced := s.order.IsGitsWord() && seen.UID != "" && seen.UID != e.UID
	if replaced || unvouched && seen.Gone {
		return !s.settings.ReportDrift && !e.Options().ReportDrift
	}
	return false
}

// applyPlan makes the plan's writes, and says how far it got.
func (s *syncer) applyPlan(ctx context.Context) (plan.Ending, error) {
	if !s.stands() {
		return plan.LeftOff, nil
	}
	if render := s.order.Render; render != nil {
		s.unit.inventory.Begin(render, time.Now())
		s.saveRuns()
		s.keepDeleteHooks()
	}
	if err := s.stopOvertakenHooks(ctx); err != nil {
		return plan.LeftOff, err
	}
	if err := s.unit.receive(ctx, s.permitted(ctx, s.plan.Handovers)); err != nil {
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
