package hooks

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// maxGeneratedPrefix leaves room for the suffix within a Job's 63 characters.
const maxGeneratedPrefix = 55

// Sync is all that the hooks of one sync depend on.
type Sync struct {
	Order plan.Order
	Plan  plan.Plan
	// Before is the unit's state when the sync began.
	Before inventory.Meta
	// IsRemoved is set if git no longer has the unit.
	IsRemoved bool
	// LookAt asks the cluster, for when the inventory cannot say what has run.
	LookAt func([]plan.Change) (Presence, error)
}

// Schedule is the hooks of one sync, with their progress. A chart's hooks run once for
// each revision, delete hooks once for the unit's removal, and all others once for each render.
type Schedule struct {
	// Hooks are in the order of their steps.
	Hooks []Hook
	// Skipped are those that are never run.
	Skipped []plan.Remark

	sync                           Sync
	renderRun, chartRun, deleteRun inventory.Hooks
}

// NewSchedule expands the hook manifests for the runs that are under way, and begins those that are due.
func NewSchedule(sync Sync) (*Schedule, error) {
	s := &Schedule{sync: sync}
	if sync.runsDeleteHooks() {
		s.addDeleteHooks()
	}
	// No hook runs on the way back.
	if render := sync.Order.Render; render != nil && !render.Past {
		for _, c := range sync.Plan.HookManifests {
			if err := s.addRenderHook(c); err != nil {
				return s, err
			}
		}
	}
	s.putInTurn()
	return s, nil
}

// runsDeleteHooks is false for a unit that only a pin removes.
func (s Sync) runsDeleteHooks() bool {
	isPinnedOut := s.Before.Past
	if s.Order.Render != nil {
		isPinnedOut = s.Order.Render.Past
	}
	return s.IsRemoved && !isPinnedOut && len(s.Before.DeleteHooks) > 0
}

func (s *Schedule) addDeleteHooks() {
	before := s.sync.Before
	if !s.resume(&s.deleteRun, before.DeleteRun, "") {
		s.deleteRun = inventory.Hooks{Run: rand.Text(), Event: policy.Removal}
	}
	for _, h := range before.DeleteHooks {
		s.add(plan.Change{ID: h.ID, At: object.Position{File: h.Version.Source}, Version: h.Version}, &s.deleteRun, before.Release)
	}
}

func (s *Schedule) addRenderHook(c plan.Change) (err error) {
	order, chart := c.Version.Options().Order, s.sync.Plan.Release
	if order.NeverRuns() {
		s.Skipped = append(s.Skipped, plan.Remark{ID: c.ID, Why: "a test or rollback hook, which is not run"})
	}
	run, saved, key, event := &s.renderRun, s.sync.Before.Hooks, s.sync.Order.Render.Fingerprint(), s.sync.eventOfRender
	if chart.Declares(c.At.File) && !ReportsFailure(order) {
		run, saved, key, event = &s.chartRun, s.sync.Before.ChartHooks, chart.Key(), s.sync.eventOfRevision
	}
	if run.Run == "" && !s.resume(run, saved, key) {
		*run = inventory.Hooks{Render: key, Run: rand.Text()}
		if run.Event, err = event(); err != nil {
			return err
		}
	}
	s.add(c, run, chart)
	return nil
}

// ReportsFailure reports whether a hook runs when a sync has failed.
func ReportsFailure(order policy.Order) bool {
	return slices.Contains(order.Phases(policy.Upgrade), policy.SyncFail)
}

// resume goes on with the saved run, if that is for the same thing. A request to
// restore gives the hooks that have failed another go.
func (s *Schedule) resume(run, saved *inventory.Hooks, key string) (isResumed bool) {
	if saved == nil || saved.Render != key {
		return false
	}
	*run = *saved
	if (s.sync.Order.Restore || s.sync.Order.RetriesHooks) && len(run.Failed) > 0 {
		run.Run, run.Failed = rand.Text(), nil
	}
	return true
}

// add gives each run its own digest, and its own name if that is generated,
// so that after a crash the live object shows whether this run has begun.
func (s *Schedule) add(c plan.Change, run *inventory.Hooks, of *release.Release) {
	obj, options, _ := manifest.Normalize(c.ID, c.Version.Manifest) // Planning has refused a faulty one.
	for _, phase := range options.Phases(run.Event) {
		h := Hook{Change: c, Phase: phase, Step: s.sync.Plan.StepOfHook(c, phase), order: options.Order, run: run, isCharts: run == &s.chartRun}
		h.key = fmt.Sprintf("%d %s %s", phase, c.ID.Group, c.ID)
		for slices.ContainsFunc(s.Hooks, func(other Hook) bool { return other.key == h.key }) {
			h.key += "+" // Two manifests have this name and phase.
		}
		h.IsHelms = options.IsHelms && of.Declares(c.At.File) && !of.AsTemplate
		version := *c.Version
		version.Digest = fmt.Sprintf("%.16x", sha256.Sum256([]byte(run.Run+h.key+version.Digest)))
		version.Afresh = h.IsHelms && options.DeleteBeforeRun && !kinds.IsContainer(c.ID)
		h.Version = &version
		if obj.GetName() == "" {
			h.ID.Name = h.ID.Name[:min(len(h.ID.Name), maxGeneratedPrefix)] + version.Digest[:8]
		}
		s.Hooks = append(s.Hooks, h)
	}
}

// putInTurn has Helm's hooks of one weight run one at a time: by name, and then as the chart orders kinds.
func (s *Schedule) putInTurn() {
	slices.SortStableFunc(s.Hooks, func(a, b Hook) int { return cmp.Or(a.Step.Compare(b.Step), strings.Compare(a.ID.Name, b.ID.Name)) })
	for i, h := range s.Hooks {
		if h.IsHelms {
			s.Hooks[i].Step.Turn = i + 1
		}
	}
}

// Of returns the hooks of some phases.
func (s *Schedule) Of(phases ...policy.Phase) []Hook {
	return slices.DeleteFunc(slices.Clone(s.Hooks), func(h Hook) bool { return !slices.Contains(phases, h.Phase) })
}

// Due returns the hooks that a sync of the render has still to see succeed.
func (s *Schedule) Due() []Hook {
	return slices.DeleteFunc(s.Of(policy.PreSync, policy.Sync, policy.PostSync), Hook.HasSucceeded)
}

// Named returns the hooks whose object has a name.
func (s *Schedule) Named(id object.ID) []Hook {
	return slices.DeleteFunc(slices.Clone(s.Hooks), func(h Hook) bool { return h.ID != id })
}

// DeleteRun returns the run of the unit's delete hooks, or nil if none are to run.
func (s *Schedule) DeleteRun() *inventory.Hooks {
	if s.deleteRun.Run == "" {
		return nil
	}
	return new(s.deleteRun)
}

// WouldDisplace reports whether saving would lose the run of another render that is under way. There is room for only one.
func (s *Schedule) WouldDisplace(m inventory.Meta) bool {
	return !m.Whole && m.Render != "" && m.Render != s.renderRun.Render && m.Hooks != nil
}

// SaveTo puts the progress of the runs into a unit's state.
func (s *Schedule) SaveTo(m *inventory.Meta) {
	if s.renderRun.Run != "" {
		m.Hooks = new(s.renderRun)
	}
	// A revision that has not begun must not take the place of the one that has.
	if s.chartRun.Run != "" && s.chartRun.Render == m.Release.Key() {
		m.ChartHooks = new(s.chartRun)
	}
	if s.deleteRun.Run != "" && m.DeleteRun != nil {
		m.DeleteRun = s.DeleteRun()
	}
}

// Keeps reports whether an entry is a hook's object that is still wanted.
// Any other is pruned: one of an earlier run, or one whose delete policy is met.
func (s *Schedule) Keeps(e inventory.Entry, ending plan.Ending) bool {
	isDeclared := slices.ContainsFunc(s.sync.Plan.HookManifests, func(c plan.Change) bool { return c.ID == e.ID })
	// No hook runs on the way back, so nothing would make its object again.
	if s.sync.Order.Render.Past {
		if !e.Newest().Hook {
			return isDeclared
		}
		return !e.IsLeaving() && !s.sync.IsRemoved
	}
	named := s.Named(e.ID)
	if len(named) == 0 {
		// An install hook's ServiceAccount, say, has no run on an upgrade.
		return isDeclared && !e.IsLeaving()
	}
	// Of several hooks with one name, the object is that of the last to have started.
	last := max(slices.IndexFunc(named, func(h Hook) bool { return h.HasStarted(e) }), 0)
	return named[last].keepsObject(e, ending)
}
