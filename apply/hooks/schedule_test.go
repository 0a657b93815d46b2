package hooks

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/testing/scene"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

var manifests = []string{"x", "Pod/before hook=pre-sync", "Pod/after hook=post-sync helm.sh/hook-delete-policy=hook-succeeded", "Pod/alarm hook=sync-fail", "Pod/farewell hook=pre-delete"}

// newSync upgrades a unit to a render with hooks. Its cluster has none of the objects.
func newSync() Sync {
	state := new(desired.State).With(scene.Following("a", manifests...))
	order := plan.Order{Unit: "a", Render: state.Unit("a").Target.Render, Current: true}
	return Sync{
		Order: order, Plan: plan.Make(state, &inventory.NewIndex().Owners, order, plan.Cluster{}), Before: inventory.Meta{Revision: "old"},
		LookAt: func([]plan.Change) (Presence, error) { return Presence{}, nil },
	}
}

func schedule(t *testing.T, sync Sync) *Schedule {
	t.Helper()
	s, err := NewSchedule(sync)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func names(hooks []Hook) string {
	var all []string
	for _, h := range hooks {
		all = append(all, h.ID.Name)
	}
	return strings.Join(all, " ")
}

func TestWhichHooksAreDue(t *testing.T) {
	finds := func(p Presence) func(*Sync) {
		return func(s *Sync) {
			s.Before, s.LookAt = inventory.Meta{}, func([]plan.Change) (Presence, error) { return p, nil }
		}
	}
	after := func(end func(Hook)) func(*Sync) {
		return func(s *Sync) {
			earlier := schedule(t, *s)
			end(earlier.Due()[0])
			earlier.SaveTo(&s.Before)
		}
	}
	applied := func(s *Sync) { s.Before.Render, s.Before.Inputs = s.Order.Render.Fingerprint(), []byte("{}") }
	for name, c := range map[string]struct {
		change func(*Sync)
		want   string
	}{
		"an upgrade":                       {func(*Sync) {}, "before after"},
		"an install":                       {finds(Presence{}), "before after"},
		"an adoption that changes nothing": {finds(Presence{present: 1}), ""},
		"an adoption with a change":        {finds(Presence{present: 1, differs: true}), "before after"},
		"the render is applied":            {applied, ""},
		"the way back":                     {func(s *Sync) { s.Order.Render.Past = true }, ""},
		"a store is lost":                  {func(s *Sync) { s.Order.NoHooks = true }, ""},
		"one has succeeded":                {after(Hook.NoteSuccess), "after"},
		"one has failed":                   {after(func(h Hook) { h.NoteFailure("exit 1") }), "before after"},
	} {
		sync := newSync()
		c.change(&sync)
		if have := names(schedule(t, sync).Due()); have != c.want {
			t.Errorf("%s: have %q, want %q", name, have, c.want)
		}
	}
}

func TestAFailedHookRunsAgainOnlyOnRequest(t *testing.T) {
	sync := newSync()
	first := schedule(t, sync)
	first.Due()[0].NoteFailure("exit 1")
	first.SaveTo(&sync.Before)
	started := inventory.Entry{Applied: first.Due()[0].Version}
	for _, isAsked := range []bool{false, true} {
		sync.Order.Restore = isAsked
		h := schedule(t, sync).Due()[0]
		if _, hasFailed := h.Failure(); hasFailed == isAsked || h.HasStarted(started) == isAsked {
			t.Errorf("with a request (%t), it counts as failed: %t", isAsked, hasFailed)
		}
	}
}

func TestAClusterThatCannotBeReadStartsNoHook(t *testing.T) {
	sync := newSync()
	sync.Before, sync.LookAt = inventory.Meta{}, func([]plan.Change) (Presence, error) { return Presence{}, io.EOF }
	if s, err := NewSchedule(sync); !errors.Is(err, io.EOF) || len(s.Due()) > 0 {
		t.Errorf("have %q and %v", names(s.Due()), err)
	}
}

func TestDeleteHooksRunOnlyWhenGitDropsTheUnit(t *testing.T) {
	for name, c := range map[string]struct {
		isRemoved, isPinned bool
		want                string
	}{"it stays": {}, "it is removed": {isRemoved: true, want: "farewell"}, "a pin lacks it": {isRemoved: true, isPinned: true}} {
		sync := Sync{Before: inventory.Meta{DeleteHooks: newSync().Plan.DeleteHooks()}, IsRemoved: c.isRemoved, Order: plan.Order{Render: &desired.Render{Past: c.isPinned}}}
		if have := names(schedule(t, sync).Of(policy.PreDelete)); have != c.want {
			t.Errorf("%s: have %q, want %q", name, have, c.want)
		}
	}
}

func TestWhichObjectsOfHooksStay(t *testing.T) {
	for name, c := range map[string]struct {
		hook   int
		end    func(Hook)
		ending plan.Ending
		stays  bool
	}{
		"with no policy":            {0, Hook.NoteSuccess, plan.Complete, true},
		"its policy is met":         {1, Hook.NoteSuccess, plan.Complete, false},
		"later hooks may need it":   {1, Hook.NoteSuccess, plan.LeftOff, true},
		"it has failed, for a look": {1, func(h Hook) { h.NoteFailure("exit 1") }, plan.Failing, true},
	} {
		s := schedule(t, newSync())
		h := s.Due()[c.hook]
		c.end(h)
		if have := s.Keeps(inventory.Entry{ID: h.ID, Applied: h.Version}, c.ending); have != c.stays {
			t.Errorf("%s: it stays: %t", name, have)
		}
	}
}
