package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

// Sync brings the cluster to a render and prunes what left it. It never waits
// for the cluster: when something that it needs happens, it signals for another
// Sync. An error means that it could not go on, as opposed to a problem with an
// object. A suspended unit is left as it is.
func (u *Unit) Sync(ctx context.Context, request Request) (Outcome, error) {
	if u.store.Refused != nil {
		return Outcome{}, u.store.Refused
	}
	if u.suspended.Load() {
		return Outcome{}, nil
	}
	u.syncing.Lock()
	defer u.syncing.Unlock()
	u.waiting.Store(false)
	s := &syncer{unit: u, request: request, settings: u.Settings(), began: time.Now(), before: u.store.Len()}
	err := s.sync(ctx)
	u.refreshKinds()
	if err == nil {
		u.status() // So that one save also has the render as healthy, if it is.
		err = u.store.Save(ctx)
	}
	slices.SortFunc(s.outcome.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(stageOf(a.ID), stageOf(b.ID)), a.ID.Compare(b.ID))
	})
	return s.outcome, err
}

// syncer is one Sync in progress.
type syncer struct {
	unit     *Unit
	request  Request
	settings Settings
	began    time.Time
	// before is the number of objects that the unit had.
	before int
	// defined holds the kinds whose CRDs this sync writes.
	defined map[schema.GroupKind]bool
	// run is the progress of the render's hooks, if it has any.
	run        store.Hooks
	hookFailed bool
	// These are for a preview.
	everything bool
	effects    []Effect

	mu      sync.Mutex
	outcome Outcome
}

func (s *syncer) report(change func(*Outcome)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.outcome)
}

func (s *syncer) fail(p Problem) {
	s.report(func(o *Outcome) { o.Problems = append(o.Problems, p) })
}

func (s *syncer) sync(ctx context.Context) error {
	if s.request.Restore {
		s.unit.restore()
	}
	p, err := s.plan(ctx)
	if err == nil {
		err = s.planHooks(ctx, &p)
	}
	if err != nil {
		return err
	}
	givers := s.findGivers(&p)
	if s.outcome.Waiting != "" {
		return nil
	}
	s.defined, s.outcome.Problems = p.definedKinds(), p.problems
	if !s.settings.ContinueOnError {
		if s.preflight(ctx, p); len(s.outcome.Problems) > 0 {
			// What earlier commits left pending, as for a pause, does not wait for this one.
			earlier := planStored(s.unit.store, func(store.Entry) bool { return false })
			return cmp.Or(s.apply(ctx, earlier.changes), s.runFailureHooks(ctx, p))
		}
	}
	if err := s.applyPlan(ctx, p, givers); err != nil || s.unit.suspended.Load() {
		return err
	}
	if s.outcome.Waiting != "" && len(s.outcome.Problems) == 0 {
		return nil
	}
	if s.finishRender(p); !s.request.Current {
		return nil
	}
	return s.prune(ctx)
}

func (s *syncer) applyPlan(ctx context.Context, p plan, givers map[object.ID]*Unit) error {
	s.beginRender()
	s.stopOvertakenHooks(ctx, p)
	if err := s.unit.receive(ctx, givers); err != nil {
		return err
	}
	if err := s.runSteps(ctx, p); err != nil {
		return err
	}
	return cmp.Or(s.runFailureHooks(ctx, p), ctx.Err())
}

// findGivers returns the siblings that hand objects over in this sync. A
// conflict is left for its object's turn, so that it holds up no other.
func (s *syncer) findGivers(p *plan) map[object.ID]*Unit {
	givers := map[object.ID]*Unit{}
	for _, c := range p.skipped {
		if giver, _ := s.unit.giver(c.id); giver != nil {
			p.changes = append(p.changes, c)
		}
	}
	p.changes = slices.DeleteFunc(p.changes, func(c change) bool {
		if owner := s.unit.applier.owner(c.id); owner == nil || owner == s.unit {
			return false
		}
		if !s.isGated() {
			return true
		}
		s.unit.waiting.Store(true)
		switch giver, err := s.unit.giver(c.id); {
		case errors.Is(err, errOwnerRendering):
			s.outcome.Waiting = fmt.Sprintf("%s may move here: %v", c.id, err)
		case giver != nil:
			givers[c.id] = giver
		}
		return false
	})
	return givers
}

func (s *syncer) plan(ctx context.Context) (plan, error) {
	u, render := s.unit, s.request.Render
	entries := u.store
	// A declared object with a new UID is adopted again, unless drift is only reported.
	replaced := func(e store.Entry) bool {
		uid := u.sightOf(e.ID).uid
		if s.everything || !s.isGitsWord() || uid == "" || uid == e.UID {
			return s.everything
		}
		wishes, _ := policy.Of(parse(e.Newest().Manifest))
		return !wishes.ReportDrift && !s.settings.ReportDrift
	}
	if render == nil {
		return planStored(entries, replaced), nil
	}
	known := scopesOf(render, entries, u.applier.kinds.Cached())
	if !known.covers(render) {
		catalog, err := u.applier.kinds.Since(ctx, s.began)
		if err != nil {
			return plan{}, cluster.Explain(err)
		}
		known = scopesOf(render, entries, catalog)
	}
	p := planRender(render, known, entries, replaced)
	p.confine(u.applier.options.Namespaces)
	return p, nil
}

// isGitsWord reports whether git is known to declare the render now.
func (s *syncer) isGitsWord() bool {
	return s.request.Current && (s.request.Render == nil || !s.request.Render.Past)
}

// beginRender notes that the unit is leaving its applied render. That is saved
// before the first write.
func (s *syncer) beginRender() {
	render := s.request.Render
	if render == nil {
		return
	}
	s.unit.store.UpdateMeta(func(m *store.Meta) {
		if m.Render == render.fingerprint() {
			return
		}
		// A new chart version or variable changes the render without a commit.
		if m.Revision == render.Revision {
			m.SizeBefore = m.Size
		}
		m.Render, m.Began, m.Whole, m.Inputs = render.fingerprint(), time.Now().UnixMilli(), false, nil
		if !render.Past {
			m.Hooks = nil
		}
	})
	s.saveRun()
}

// finishRender records whether the render is applied whole. Its inputs go into
// the store only together with the removals that it calls for, because a render
// with known inputs is not looked at again.
func (s *syncer) finishRender(p plan) {
	render, whole := s.request.Render, len(s.outcome.Problems) == 0
	if s.outcome.Applied = whole; s.isGitsWord() {
		s.unit.confirm(p.leaving)
	}
	if render == nil {
		return
	}
	if s.request.Current {
		s.markLeaving(p)
	}
	s.unit.store.UpdateMeta(func(m *store.Meta) {
		if m.Whole, m.Inputs = whole, nil; whole && m.Revision != render.Revision {
			m.Revision, m.SizeBefore = render.Revision, m.Size
		}
		if whole {
			m.Size = len(p.declared)
		}
		if whole && (s.request.Current || len(p.leaving) == 0) {
			m.Inputs = render.Inputs
		}
	})
}

// confirm makes proof of what repair adopted, now that git is known to declare it.
func (u *Unit) confirm(leaving []object.ID) {
	for _, e := range u.store.SelectEventful(func(e store.Entry) bool { return e.Provisional }) {
		if !slices.Contains(leaving, e.ID) {
			u.store.Update(e.ID, func(e *store.Entry) { e.Provisional = false })
		}
	}
}

// Unconfirmed reports whether repair has adopted an object since the last Sync.
func (u *Unit) Unconfirmed() bool {
	return len(u.store.SelectEventful(func(e store.Entry) bool { return e.Provisional && e.Removal == nil })) > 0
}

// sooner returns the shorter of two delays, where zero means never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
