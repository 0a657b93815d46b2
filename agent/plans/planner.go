package plans

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/cluster"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Unit is how one stands in the cluster, at the tracked ref.
type Unit struct {
	Spec units.Spec
	// Inputs are those of its newest render. IsLeaf is set if that is known, and declares no unit.
	Inputs units.Inputs
	IsLeaf bool
	// Gates complete "waits for".
	Gates     []string
	Desired   desired.Unit
	Inventory *inventory.View
}

// Cluster is all that a plan may rest on.
type Cluster struct {
	Tip   sources.Snapshot
	Home  declared.Home
	Units map[string]Unit
	// Served is what charts see.
	Served  render.Capabilities
	Options apply.Options
	// Credentials are the Secrets that the agent needs.
	Credentials []string

	Renderer *pipeline.Renderer
	// Fetch has the access of a unit of the tracked ref, or none.
	Fetch  func(ctx context.Context, as *config.Unit, remote render.Remote) (render.Fetched, error)
	DryRun *cluster.DryRun
	// Yield returns once the agent has nothing more urgent to do.
	Yield func(context.Context)
}

// Plan says what the cluster would do with a tree in place of its tip.
func (c Cluster) Plan(ctx context.Context, merged render.Tree) (plan Plan, err error) {
	before, err := units.Load(c.Tip.Tree, c.Home)
	if err != nil {
		return plan, err
	}
	after, err := units.Load(merged, c.Home)
	if err != nil {
		return plan, err
	}
	renders := newRenders(c, merged)
	delta := renders.compare(ctx, before, after)
	s := newServer(c, delta)
	if err := rehearsal.Live(ctx, s.stage(), delta, after.PruneLimit); err != nil {
		return plan, err
	}
	changed, hideNames := sets.New[string](), s.nameHider(delta)
	for _, change := range delta.Changes {
		last := change.Last()
		changed.Insert(last.Unit.Name)
		plan.Steps = append(plan.Steps, Step{Unit: last.Unit.Name, Action: change.Action, Object: last.ID, Why: prose.Line(hideNames(change.Why), maxText), Unchecked: s.unchecked(change)})
	}
	for _, p := range delta.Units {
		name := p.Last().Name
		if (renders.reached.Has(name) || changed.Has(name)) && !delta.Unknown.Has(p.Last().Origin.Parent) {
			c.describe(p, changed.Has(name), &plan)
			renders.reached.Delete(name)
		}
	}
	// A variable may have given them their names.
	if n := renders.reached.Len(); n > 0 {
		plan.Skipped = append(plan.Skipped, prose.Count(n, "unit")+" whose declaration cannot be rendered without the cluster's values")
	}
	return plan.bounded(), ctx.Err()
}

func (c Cluster) describe(p rehearsal.Pair, isChanged bool, plan *Plan) {
	u := p.Last()
	switch fault := rehearsal.Fault(u); {
	case u.Skipped != "":
		plan.Skipped = append(plan.Skipped, prose.Line("unit "+u.Name+": "+u.Skipped, maxText))
	case p.Before != nil && (p.Before.Skipped != "" || p.After == nil && fault != nil):
		plan.Skipped = append(plan.Skipped, "unit "+u.Name+": it cannot be rendered at the base")
	case fault != nil && p.Before != nil && fmt.Sprint(rehearsal.Fault(p.Before)) == fault.Error():
		plan.Skipped = append(plan.Skipped, prose.Line("unit "+u.Name+": it does not render without the cluster's values, or at the base: "+fault.Error(), maxText))
	case fault != nil:
		plan.Problems = append(plan.Problems, prose.Line("unit "+u.Name+": "+fault.Error(), maxText))
	case p.Before != nil && rehearsal.Fault(p.Before) != nil:
		plan.Skipped = append(plan.Skipped, "what unit "+u.Name+" would delete: it does not render at the base")
	case restsOnUnknownValues(p):
		plan.Skipped = append(plan.Skipped, "what unit "+u.Name+" makes of the values that only the cluster has")
	}
	if isChanged {
		gates := GatesOf(u.Unit)
		if live, exists := c.Units[u.Name]; exists {
			gates = live.Gates
		}
		for _, gate := range gates {
			plan.Waits = append(plan.Waits, Wait{Unit: u.Name, For: gate})
		}
	}
}

// restsOnUnknownValues reports whether both renders may lack objects, or changes, that the cluster's values would bring.
func restsOnUnknownValues(p rehearsal.Pair) bool {
	isRepointed := p.Before != nil && p.After != nil && !slices.Equal(p.Before.DataSources(), p.After.DataSources())
	return isRepointed || lacksValues(p.Last())
}

func lacksValues(u *explore.Unit) bool {
	return slices.ContainsFunc(u.Notices, func(notice string) bool { return strings.HasSuffix(notice, render.LeftOutOffline) })
}

// GatesOf returns what settings have every change wait for.
func GatesOf(u config.Unit) (gates []string) {
	if after := u.Gate(); after != nil {
		gates = append(gates, prose.List(after.Clusters, 3))
	}
	if u.NeedsApproval() {
		gates = append(gates, "approval")
	}
	if len(u.Windows) > 0 {
		gates = append(gates, "an open window")
	}
	return gates
}

func (p Plan) bounded() Plan {
	rank := func(s Step) int {
		return -slices.Index([]rehearsal.Action{rehearsal.Release, rehearsal.Recreate, rehearsal.Hold, rehearsal.Remove, rehearsal.Refuse}, s.Action)
	}
	slices.SortStableFunc(p.Steps, func(a, b Step) int { return rank(a) - rank(b) })
	p.Omitted = max(len(p.Steps)-maxSteps, 0)
	p.Steps, p.Waits = p.Steps[:min(len(p.Steps), maxSteps)], p.Waits[:min(len(p.Waits), maxSteps)]
	p.Problems, p.Skipped = p.Problems[:min(len(p.Problems), maxSteps)], p.Skipped[:min(len(p.Skipped), maxSteps)]
	return p
}

// Failed returns the plan that says why there is none.
func Failed(err error) Plan { return Plan{Failure: prose.Line(err.Error(), maxText)} }
