package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/testing/scene"
)

type owned = map[string][]string

// makePlan plans for the first unit.
func makePlan(inventories *inventory.Index, units []desired.Unit) (plan.Plan, plan.Order) {
	state := new(desired.State).With(units...)
	u := state.Unit(units[0].Name)
	order := plan.Order{Unit: u.Name, Turn: u.Turn, Render: u.Target.Render, Current: true}
	return plan.Make(state, &inventories.Owners, order, plan.Cluster{Scopes: plan.Scopes{kinds.Namespace: false, kinds.Secret: true}}), order
}

func describe(p plan.Plan) string {
	var lines []string
	for _, h := range p.Handovers {
		lines = append(lines, "take "+h.ID.Name+" from "+h.From)
	}
	for _, batch := range p.Batches(nil) {
		for _, c := range batch.Changes {
			lines = append(lines, fmt.Sprintf("write %s in wave %d", c.ID.Name, batch.Step.Wave))
		}
	}
	standings := map[plan.Standing]string{plan.TooEarly: "too early for", plan.Awaited: "await", plan.Forgone: "forgo", plan.TenantHolds: "a tenant has", plan.Refused: "refuse"}
	for _, c := range p.Contests {
		lines = append(lines, standings[c.Standing]+" "+c.ID.Name)
	}
	for _, id := range p.Leaving {
		lines = append(lines, "drop "+id.Name)
	}
	for _, problem := range p.Problems {
		lines = append(lines, problem.Text)
	}
	return strings.Join(lines, "; ")
}

func TestPlans(t *testing.T) {
	wantsX, bHasX := scene.Following("a", "x"), owned{"b": {"x"}}
	suspended, strict := scene.Following("b"), scene.Following("a", "Secret/x")
	suspended.Suspended, strict.Target.Render.NeedsNamespaces = true, true
	strict.Target.Render.Manifests[0].ID.Namespace = ""
	for name, c := range map[string]struct {
		applied owned
		units   []desired.Unit
		want    string
		ending  plan.Ending
	}{
		"nothing has changed":       {owned{"a": {"x"}}, []desired.Unit{wantsX}, "", plan.Complete},
		"one comes and one goes":    {owned{"a": {"y"}}, []desired.Unit{wantsX}, "write x in wave 0; drop y", plan.Complete},
		"a namespace is hoisted":    {nil, []desired.Unit{scene.Following("a", "x wave=-1", "Namespace/default wave=2")}, "write x in wave -1; write default in wave -1", plan.Complete},
		"twins":                     {nil, []desired.Unit{scene.Following("a", "x", "x")}, "write x in wave 0; it is also declared at x.yaml", plan.Failing},
		"a skipped object":          {nil, []desired.Unit{scene.Following("a", "x apply=skip")}, "", plan.Complete},
		"a move":                    {bHasX, []desired.Unit{wantsX, scene.Following("b")}, "take x from b; write x in wave 0", plan.Complete},
		"the owner is unknown":      {bHasX, []desired.Unit{wantsX, scene.Known("b", desired.Rendering)}, "too early for x", plan.LeftOff},
		"the owner is broken":       {bHasX, []desired.Unit{wantsX, scene.Known("b", desired.Broken)}, "write x in wave 0; refuse x", plan.Complete},
		"both declare it":           {bHasX, []desired.Unit{wantsX, scene.Following("b", "x")}, "write x in wave 0; refuse x", plan.Complete},
		"the owner is pinned at it": {bHasX, []desired.Unit{wantsX, scene.Pinned(scene.Following("b"), "x")}, "await x", plan.LeftOff},
		"a pin wants it back":       {bHasX, []desired.Unit{scene.Pinned(scene.Following("a"), "x"), scene.Following("b", "x")}, "forgo x", plan.Complete},
		"both have gone back":       {bHasX, []desired.Unit{scene.Pinned(scene.Following("a"), "x"), scene.Pinned(scene.Following("b", "x"))}, "take x from b; write x in wave 0", plan.Complete},
		"a tenant has the name":     {bHasX, []desired.Unit{scene.Following("a", "x", "y wave=1"), scene.Tenant(scene.Following("b", "x"))}, "write y in wave 1; a tenant has x", plan.Complete},
		"a move to a tenant":        {bHasX, []desired.Unit{scene.Tenant(wantsX), scene.Following("b")}, "take x from b; write x in wave 0", plan.Complete},
		"the owner is suspended":    {bHasX, []desired.Unit{wantsX, suspended}, "await x", plan.LeftOff},
		"it needs a namespace":      {nil, []desired.Unit{strict}, plan.ErrNoNamespace.Error(), plan.Failing},
	} {
		p, _ := makePlan(scene.Applied(c.applied), c.units)
		if have, ending := describe(p), p.End(true, len(p.Problems)); have != c.want || ending != c.ending {
			t.Errorf("%s: have %q with ending %d, want %q with %d", name, have, ending, c.want, c.ending)
		}
		if p.End(false, 0) != plan.LeftOff {
			t.Errorf("%s: it has ended although a step has not run", name)
		}
	}
}

func TestAHandoverIsAskedAgainOfTheNewestState(t *testing.T) {
	inventories := scene.Applied(owned{"b": {"x"}})
	p, _ := makePlan(inventories, []desired.Unit{scene.Following("a", "x"), scene.Following("b")})
	inventories.Copy(p.Handovers[0])
	reverted := new(desired.State).With(scene.Following("a"), scene.Following("b", "x"))
	if plan.ContestFor(reverted, &inventories.Owners, "a", scene.ID("x")).Standing == plan.Given {
		t.Error("it may move although its owner wants it again")
	}
}

func TestAnOrderStandsForOneTurn(t *testing.T) {
	u := scene.Following("a", "x")
	suspended, seen := u, u
	suspended.Suspended, seen.Feed.Seen = true, "later"
	state := new(desired.State).With(u)
	order := plan.Order{Unit: "a", Turn: state.Unit("a").Turn}
	for name, c := range map[string]struct {
		state  *desired.State
		stands bool
	}{
		"other news":            {state.With(seen, scene.Following("b")), true},
		"another target":        {state.With(scene.Pinned(u, "x")), false},
		"suspended":             {state.With(suspended), false},
		"suspended and resumed": {state.With(suspended).With(u), false},
		"dropped":               {state.Without("a"), false},
	} {
		if order.Stands(c.state) != c.stands {
			t.Errorf("%s: want it to stand: %t", name, c.stands)
		}
	}
}

func TestARenderThatIsBeingUndoneDoesNotBecomeTheLastHealthyOne(t *testing.T) {
	inventories, bad := scene.Applied(owned{"a": {"x"}}), scene.Following("a", "y")
	inv := inventories.Of("a")
	p, order := makePlan(inventories, []desired.Unit{bad})
	inv.Begin(order.Render, time.Now())
	inv.UpdateMeta(func(m *inventory.Meta) { *m = p.Finished(*m, order, plan.Complete) })
	inv.NoteHealthy(new(scene.Pinned(bad, "x")))
	if inv.Meta().IsProven() {
		t.Error("it is proven while a pin goes back from it")
	}
	inv.NoteHealthy(&bad)
	if !inv.Meta().IsProven() {
		t.Error("it is not proven although it is the target")
	}
}
