package apply

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// A chart's hooks run once for each revision, and any others once for each render.

// runFor returns the run that a hook belongs to, which it begins if need be.
func (s *syncer) runFor(c plan.Change, order policy.Order) (*inventory.Hooks, error) {
	reportsFailure := slices.Contains(order.Phases(policy.Upgrade), policy.SyncFail)
	if s.plan.Release.Declares(c.At.File) && !reportsFailure {
		return &s.chartRun, s.begin(&s.chartRun, s.before.ChartHooks, s.plan.Release.Key(), s.occasionOfRevision)
	}
	return &s.run, s.begin(&s.run, s.before.Hooks, s.order.Render.Fingerprint(), s.occasionOfRender)
}

// begin goes on with the saved run if that is for the same thing, or else starts one. A
// request to restore gives the hooks that failed another go.
func (s *syncer) begin(run, saved *inventory.Hooks, key string, occasion func() (policy.Occasion, error)) (err error) {
	switch {
	case run.Run != "":
	case saved != nil && saved.Render == key:
		*run = *saved
		if s.order.Restore && len(run.Failed) > 0 {
			run.Run, run.Failed = rand.Text(), nil
		}
	default:
		*run = inventory.Hooks{Render: key, Run: rand.Text()}
		run.Occasion, err = occasion()
	}
	return err
}

func (s *syncer) saveRuns() {
	run, chartRun, deleteRun := s.run, s.chartRun, s.deleteRun
	s.unit.store.UpdateMeta(func(m *inventory.Meta) {
		if run.Run != "" {
			m.Hooks = &run
		}
		// A revision that has not begun must not take the place of the one that has.
		if chartRun.Run != "" && chartRun.Render == m.Release.Key() {
			m.ChartHooks = &chartRun
		}
		if deleteRun.Run != "" && m.DeleteRun != nil {
			m.DeleteRun = &deleteRun
		}
	})
}

func (s *syncer) occasionOfRender() (policy.Occasion, error) {
	meta := s.before
	switch {
	case s.order.NoHooks, meta.HasBegun(s.order.Render) && meta.IsGitsWord():
		return policy.None, nil
	case s.isRerun():
		return policy.Upgrade, nil
	case meta.Outdated:
		found, err := s.lookAt(s.plan.Changes)
		return found.change(), err
	case meta.Revision != "":
		return policy.Upgrade, nil
	case meta.Hooks != nil && meta.Hooks.Occasion == policy.Install:
		return policy.Install, nil // The first one never finished.
	}
	found, err := s.lookAt(s.plan.Changes)
	if found.present == 0 {
		return policy.Install, err
	}
	return found.change(), err
}

func (s *syncer) isRerun() bool {
	return s.before.Revision != "" && s.order.Render.Rerun != s.before.Rerun
}

func (s *syncer) occasionOfRevision() (policy.Occasion, error) {
	meta, next := s.before, s.plan.Release
	isOwn := next.Origin == release.Own && !meta.Outdated
	switch {
	case s.order.NoHooks, meta.Release.Key() == next.Key() && meta.IsGitsWord():
		return policy.None, nil
	case isOwn && next.IsUpgrade, next.IsUpgrade && s.isRerun():
		return policy.Upgrade, nil
	case isOwn && meta.HasBegunInstall(next):
		return policy.Install, nil
	}
	// Whether it is there already, and differs, only the cluster can tell.
	found, err := s.lookAt(slices.DeleteFunc(slices.Clone(s.plan.Changes), func(c plan.Change) bool {
		return !next.Declares(c.At.File) || next.Shares(c.At.File)
	}))
	if isOwn && !found.showsRelease() {
		return policy.Install, err
	}
	return found.change(), err
}

// presence is what the cluster has of some changes.
type presence struct {
	// present counts the objects that exist, but for namespaces, which are often made ahead.
	present int
	differs bool
	// These count only the objects that show an install.
	signs, signsPresent int
	hasWorkload         bool
}

// showsRelease does not take what an earlier install has left behind for one.
func (p presence) showsRelease() bool {
	if p.signs == 0 {
		return p.present > 0 && !p.differs
	}
	return p.hasWorkload || p.signsPresent == p.signs
}

func (p presence) change() policy.Occasion {
	if p.differs {
		return policy.Upgrade
	}
	return policy.None
}

// lookAt is for a store that cannot say what has run.
func (s *syncer) lookAt(changes []plan.Change) (found presence, fault error) {
	var mu sync.Mutex
	each(s, changes, func(c plan.Change) {
		exists, differs, err := s.compareLive(s.turn.ctx, c)
		isSign := showsInstall(c.ID, c.Version.Wishes())
		mu.Lock()
		defer mu.Unlock()
		if err != nil && s.stands() {
			fault = fmt.Errorf("%s: %w", c.ID, err)
		}
		found.differs = found.differs || differs
		if exists && c.ID.GroupKind() != kinds.Namespace {
			found.present++
		}
		if isSign {
			found.signs++
		}
		if isSign && exists {
			found.signsPresent++
			found.hasWorkload = found.hasWorkload || kinds.IsWorkload(c.ID)
		}
	})
	return found, fault
}

func (s *syncer) compareLive(ctx context.Context, c plan.Change) (exists, differs bool, err error) {
	o, err := s.unit.operate(ctx, inventory.Entry{ID: c.ID}, c.Version, s.began)
	if err != nil {
		return false, true, nil //nolint:nilerr // Its kind is still to come.
	}
	err = o.explain(o.read(ctx))
	if o.live == nil {
		return false, !o.isJobSpentUnderHelm(), err
	}
	return true, o.differsBeyondMarks(ctx), err
}

func (o *operation) differsBeyondMarks(ctx context.Context) bool {
	reply, err := o.send(ctx, dryRun)
	return err != nil || slices.ContainsFunc(o.diff(o.live, reply), func(field string) bool { return !strings.Contains(field, object.Prefix) })
}
