// Package explore finds all units of a configuration without a cluster. It renders each,
// asks the tree of units what they declare, and goes on until that is nothing new.
package explore

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/interop/tool"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// MaxRounds allows for every generation, and for a chain of units that take values from each other.
	MaxRounds = 3 * units.MaxDepth
	// AtOnce is the number of renders that run together.
	AtOnce = 8
)

// Unit is what has been found out about one.
type Unit struct {
	units.Spec
	units.Rendered
	// Declaration is its own, and At is where that stands.
	Declaration json.RawMessage
	At          object.Position
	// Skipped says why it is out of reach, and Err what is wrong with it.
	Skipped string
	Err     error
	// Faults are its declarations that give no unit.
	Faults []error
	// Remarks are notices about its own declaration, and about those that it has.
	Remarks []string
	// Findings say what its declarations mean for a switch.
	Findings []tool.Finding
	// Elsewhere are its declarations for other clusters.
	Elsewhere []units.Child
}

// node is a unit while the exploration goes on.
type node struct {
	units.Node
	Outcome
	// last is what it has been rendered with, if it has.
	last *attempt
}

type attempt struct {
	digest string
	data   Data
}

// Outcome is the end of a render. At most one of Skipped and Err is set.
type Outcome struct {
	units.Rendered
	Skipped string
	Err     error
}

// Explorer says how to explore.
type Explorer struct {
	Home declared.Home
	// Render is called for several units at once. Data is what other units declare for this one.
	Render func(context.Context, units.Spec, declared.Home, Data) Outcome
	// ListedTakeData gives declared ConfigMaps and Secrets to listed units too.
	ListedTakeData bool
	// Answer, if set, gives other tools' settings in a cluster.
	Answer func([]declared.Question) []declared.Answer
	// Wanted, if set, picks the listed units to begin with.
	Wanted func(config.Unit) bool
}

type exploration struct {
	Explorer
	units.Tree[*node]
}

// Explore returns the listed units in their order, each followed by those below it.
func (e Explorer) Explore(ctx context.Context, loaded config.Config) []*Unit {
	x := &exploration{Explorer: e}
	if x.Home.Cluster = loaded.Cluster; e.Answer != nil {
		x.Home.Installed = &declared.Installed{}
	}
	var listed []*node
	for _, settings := range loaded.Units {
		if e.Wanted == nil || e.Wanted(settings) {
			n := &node{}
			n.Name, n.Spec, n.Digest = settings.Name, units.Spec{Unit: settings, File: loaded.File}, settings.Digest()
			x.Add(n)
			listed = append(listed, n)
		}
	}
	for round := 0; round < MaxRounds && ctx.Err() == nil; round++ {
		hasRendered := x.renderStale(ctx)
		if hasChanged := x.regroup(); !hasRendered && !hasChanged {
			break
		}
	}
	return x.conclude(listed, loaded.Blocked)
}

// renderStale reports whether there was anything to render.
func (x *exploration) renderStale(ctx context.Context) (hasRendered bool) {
	data := declaredData{}
	for _, n := range x.Units() {
		data.add(n.Manifests, n.Spec.Namespace)
	}
	var stale []*node
	var group errgroup.Group
	group.SetLimit(AtOnce)
	for _, n := range x.Units() {
		next := &attempt{digest: n.Digest}
		if n.Spec.IsDeclared() || x.ListedTakeData {
			next.data = data.usedBy(n.Spec.Unit)
		}
		if n.Declaration.Problem != nil || reflect.DeepEqual(n.last, next) {
			continue
		}
		n.last, stale = next, append(stale, n)
		group.Go(func() error {
			n.Outcome = x.Render(ctx, n.Spec, x.Home, next.data)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	for _, n := range stale {
		standing := units.Complete
		if n.isUnread() {
			standing = units.InDoubt
		}
		x.Say(n, standing, n.Declarations)
	}
	return len(stale) > 0
}

func (n *node) isUnread() bool { return n.Skipped != "" || n.Err != nil }

// regroup follows what the renders declare, and reports whether the units have changed.
func (x *exploration) regroup() (hasChanged bool) {
	isDeclared := map[*node]bool{}
	var open []declared.Question
	rely := func(questions []declared.Question, _ []desired.Declaration) {
		open = slices.DeleteFunc(slices.Clone(questions), func(q declared.Question) bool {
			return slices.ContainsFunc(x.Home.Installed.Answers, func(a declared.Answer) bool { return a.Question == q })
		})
	}
	x.Regroup(x.Home, units.Follower[*node]{Drop: func(*node) {}, Rely: rely, Declare: func(child units.Child) {
		n := x.Unit(child.Spec.Name)
		if n == nil {
			n = &node{Node: units.Node{Name: child.Spec.Name}}
			x.Add(n)
		}
		hasChanged = hasChanged || n.Digest != child.Digest
		n.Spec, n.Digest, n.Declaration, isDeclared[n] = child.Spec, child.Digest, child, true
		if child.Problem != nil {
			n.Outcome, n.last, n.Standing = Outcome{}, nil, units.InDoubt
		}
	}})
	if len(open) > 0 {
		for _, answer := range x.Answer(open) {
			x.Home.Installed = x.Home.Installed.With(answer)
		}
		x.MarkStale()
		return true
	}
	// Nothing is applied here, so a unit need not wait until it is certain to be declared no more.
	for _, n := range x.Units() {
		if n.Spec.IsDeclared() && !isDeclared[n] {
			x.Delete(n)
			hasChanged = true
		}
	}
	return hasChanged
}
