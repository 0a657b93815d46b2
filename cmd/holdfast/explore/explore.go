// Package explore finds all units of a configuration without an agent. It renders each,
// asks the catalog what they declare, and goes on until that is nothing new.
package explore

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/treewalk"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// maxRounds allows for every generation, and for a chain of units that take values from each other.
	maxRounds = 3 * units.MaxDepth
	atOnce    = 8
)

// Unit is what has been found out about one.
type Unit struct {
	units.Spec
	units.Rendered
	// At is where it is declared.
	At object.Position
	// Skipped says why it is out of reach, and Err what is wrong with it.
	Skipped string
	Err     error
	// Faults are its declarations that give no unit.
	Faults []error
	// Remarks are notices about its own declaration, and about those that it has.
	Remarks []string
	// Elsewhere are its declarations for other clusters.
	Elsewhere []units.Child
	// IsDropped is set for one of Explorer.Earlier that nothing declares any more.
	IsDropped bool

	// refusal is a fault of its settings.
	refusal error
	missing []string
	// declaration is its manifest. mayLackVariables is set if the parent takes some from a cluster that is not there.
	declaration      []byte
	mayLackVariables bool
	// isNamed is set if the configuration or a render has it, and isEarlier if the agent does.
	isNamed, isEarlier bool
	// digest is that of its settings. last is what it has been rendered with.
	digest string
	last   *attempt
	// said stays while it is at fault, as in the agent.
	said units.Said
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
	// Namespace is the agent's, if that is known.
	Namespace string
	// IsOffline is set if renders have no cluster.
	IsOffline bool
	// ListedTakeData gives declared ConfigMaps and Secrets to listed units too.
	ListedTakeData bool
	// Earlier are the declared units that an agent has. They keep their names.
	Earlier []units.Spec
	// Wanted, if set, picks the listed units to begin with.
	Wanted func(config.Unit) bool
}

type exploration struct {
	Explorer
	units    []*Unit
	resolver units.Resolver
}

// Explore returns the listed units in their order, each followed by those below it.
func (e Explorer) Explore(ctx context.Context, loaded config.Config) []*Unit {
	x := &exploration{Explorer: e}
	x.Home.Cluster = loaded.Cluster
	for _, listed := range loaded.Units {
		if e.Wanted == nil || e.Wanted(listed) {
			spec := units.Spec{Unit: listed, File: loaded.File}
			x.units = append(x.units, &Unit{Spec: spec, digest: listed.Digest(), isNamed: true})
		}
	}
	isListed := map[string]bool{}
	for _, u := range x.units {
		isListed[u.Name] = true
	}
	for _, spec := range e.Earlier {
		if !isListed[spec.Name] {
			x.units = append(x.units, &Unit{Spec: spec, digest: spec.Digest(), isEarlier: true})
		}
	}
	for round := 0; round < maxRounds && ctx.Err() == nil; round++ {
		hasRendered := x.renderStale(ctx)
		if hasChanged := x.regroup(); !hasRendered && !hasChanged {
			break
		}
	}
	for _, u := range x.units {
		u.Err = errors.Join(loaded.Blocked[u.Name], u.Err)
	}
	x.judge()
	return inFamilyOrder(x.units)
}

// renderStale reports whether there was anything to render.
func (x *exploration) renderStale(ctx context.Context) (hasRendered bool) {
	all := collectData(x.units, x.IsOffline)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, u := range x.units {
		next := &attempt{digest: u.digest}
		if u.IsDeclared() || x.ListedTakeData {
			next.data = all.usedBy(u.Unit, x.Namespace)
		}
		if !u.isNamed || u.refusal != nil || reflect.DeepEqual(u.last, next) {
			continue
		}
		u.last, hasRendered = next, true
		group.Go(func() error {
			outcome := x.Render(ctx, u.Spec, x.Home, next.data)
			u.Rendered, u.Skipped, u.Err = outcome.Rendered, outcome.Skipped, outcome.Err
			if u.Skipped == "" && u.Err == nil {
				u.said = units.Said{Unit: u.Unit, Digest: u.digest, Declarations: u.Declarations}
			}
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	return hasRendered
}

func (u *Unit) member() units.Member {
	m := units.Member{Spec: u.Spec, Digest: u.digest, Standing: units.InDoubt, Said: u.said}
	switch {
	case u.IsDropped:
		m.Standing, m.Said = units.Leaving, units.Said{}
	case u.last != nil && u.Skipped == "" && u.Err == nil:
		m.Standing = units.Complete
	}
	return m
}

// regroup follows what the renders declare, and reports whether the units have changed.
func (x *exploration) regroup() (hasChanged bool) {
	all, byName := units.Family{Home: x.Home}, map[string]*Unit{}
	for _, u := range x.units {
		all.Members, byName[u.Name] = append(all.Members, u.member()), u
	}
	resolved := x.resolver.Resolve(all)
	wasNamed := map[*Unit]bool{}
	for _, u := range x.units {
		wasNamed[u], u.isNamed = u.isNamed, !u.IsDeclared()
		u.Faults, u.Remarks = resolved.Faults[u.Name], slices.Clip(resolved.Notices[u.Name])
		u.Elsewhere = nil
	}
	for _, child := range resolved.Elsewhere {
		parent := byName[child.Spec.Origin.Parent]
		parent.Elsewhere = append(parent.Elsewhere, child)
	}
	for _, child := range resolved.Children {
		u := byName[child.Spec.Name]
		if u == nil {
			u = &Unit{}
			x.units = append(x.units, u)
		}
		hasChanged = hasChanged || u.digest != child.Digest
		u.take(child)
		u.mayLackVariables = x.IsOffline && byName[child.Spec.Origin.Parent].lacksVariables()
	}
	for _, name := range resolved.Dropped {
		byName[name].IsDropped, hasChanged = true, true
	}
	for _, u := range x.units {
		hasChanged = hasChanged || wasNamed[u] != u.isNamed
		if !u.isNamed || u.refusal != nil {
			u.Rendered, u.Skipped, u.Err, u.last = units.Rendered{}, "", nil, nil
		}
	}
	x.units = slices.DeleteFunc(x.units, func(u *Unit) bool { return !u.isNamed && !u.isEarlier })
	return hasChanged
}

func (u *Unit) take(child units.Child) {
	u.Spec, u.digest, u.At = child.Spec, child.Digest, child.At
	u.refusal, u.missing, u.declaration = child.Problem, child.Missing, child.Needs[0].Declaration.JSON
	u.isNamed, u.IsDropped = true, false
	for _, notice := range child.Notices {
		u.Remarks = append(u.Remarks, child.At.String()+": "+child.Spec.Origin.ID.String()+": "+notice)
	}
}

func inFamilyOrder(units []*Unit) (ordered []*Unit) {
	slices.SortStableFunc(units, func(a, b *Unit) int { return a.Origin.ID.Compare(b.Origin.ID) })
	for _, u := range treewalk.Walk(units, func(u *Unit) (name, parent string) { return u.Name, u.Origin.Parent }) {
		ordered = append(ordered, u)
	}
	return ordered
}
