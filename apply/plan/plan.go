// Package plan turns the desired state and the inventory into what one sync has to
// do. A preview prints the same plan.
package plan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Order asks for one sync of a unit.
type Order struct {
	Unit string
	// Turn is the unit's turn that the sync serves.
	Turn desired.Turn
	// Render is the target. Without it the sync finishes what earlier ones left.
	Render *desired.Render
	// Current says that the target is known to be wanted now. Without that nothing is deleted.
	Current bool
	// Approval is a token that releases the deletions that it stands for.
	Approval string
	// Restore brings back what was only reported as missing, and runs failed hooks again.
	Restore bool
	// RetriesHooks only runs those again.
	RetriesHooks bool
	// Force also undoes the drift that is otherwise only reported.
	Force bool
	// ChangesNothing is set if the cluster has the render already, so that no wave waits for another.
	ChangesNothing bool
	// NoHooks is for a unit that cannot know which of its hooks have run.
	NoHooks bool
	// NoWait lets post-sync hooks run without waiting for health.
	NoWait bool
}

// Stands reports whether the sync may go on to its next object.
func (o Order) Stands(state *desired.State) bool {
	u := state.Unit(o.Unit)
	return u.Turn == o.Turn && !u.Suspended
}

// IsGitsWord reports whether git is known to declare the unit's objects now.
func (o Order) IsGitsWord() bool { return o.Current && (o.Render == nil || !o.Render.Past) }

// Plan is what a sync has to do.
type Plan struct {
	// Changes are the objects to write, and Handovers those of them that other units give up.
	Changes   []Change
	Handovers []inventory.Handover
	// Contests are the objects that other units keep for now.
	Contests []Contest
	// Declared are the ordinary objects that the render needs.
	Declared []Declaration
	// HookManifests are the render's hooks.
	HookManifests []Change
	// Twins are the ordinary objects that have a hook's name, changed or not. They are written
	// again whenever the hook has taken their place.
	Twins []Change
	// Release is the render's, and Shared are the objects that other units have too, and that this one may do without.
	Release *release.Release
	Shared  []Change
	// Replaces names a removed unit that has the same chart under another release name, if any.
	Replaces string
	// Leaving are the entries that are none of the ordinary objects, in order.
	Leaving []object.ID
	// Problems are faults of the render itself.
	Problems []Problem
}

// Declaration is an object's place in the order of its unit.
type Declaration struct {
	ID        object.ID
	At        object.Position
	Wave      int
	DependsOn []object.ID
}

// Change is one object to write.
type Change struct {
	ID      object.ID
	At      object.Position
	Version *inventory.Version
}

// Kind returns the object's kind at the version to write.
func (c Change) Kind() schema.GroupVersionKind {
	return c.ID.GroupKind().WithVersion(c.Version.APIVersion)
}

// Cluster is what a plan needs to know of the cluster.
type Cluster struct {
	Scopes Scopes
	// Namespaces, if set, are the only ones in which objects are managed.
	Namespaces []string
	// Limits, if set, say which objects the unit may have.
	Limits *limits.Limits
	// Differs, if set, reports whether an object must be written although git has not changed it.
	Differs func(inventory.Entry) bool
	// Memo, if set, is the unit's. Differs must then change its mind about an object only if that is stirred.
	Memo *Memo
	// Stirred are the objects whose entry has changed since the Memo was last used. Nil stands for any.
	Stirred map[object.ID]bool
}

func (c Cluster) differs(e inventory.Entry) bool {
	return e.Arriving || c.Differs != nil && c.Differs(e)
}

func (c Cluster) needsWrite(e inventory.Entry, version *inventory.Version) bool {
	isApplied := version == e.Applied && e.Pending == nil && e.Removal == nil
	return !isApplied || c.differs(e)
}

// Make returns the plan for an order.
func Make(state *desired.State, inventories *inventory.Owners, order Order, cluster Cluster) Plan {
	inv := inventories.Find(order.Unit)
	switch {
	case order.Render == nil && inv.Meta().Outdated:
		return Plan{} // What it has left to do may have been undone since.
	case order.Render == nil:
		return Unfinished(inv, cluster)
	}
	p, skipped := cluster.Memo.compare(order.Render, inv, cluster)
	p.confine(cluster.Namespaces)
	p.limit(cluster.Limits)
	p.settleOwners(state, inventories, order.Unit, skipped)
	p.Replaces = Replaced(state, inventories, order.Unit)
	return p
}

// Unfinished plans what an inventory says is left to do, without a render.
func Unfinished(inv *inventory.View, cluster Cluster) Plan {
	var p Plan
	isUnfinished := func(e inventory.Entry) bool { return e.Removal != nil || e.Pending != nil || cluster.differs(e) }
	for _, e := range inv.Select(isUnfinished) {
		switch {
		case e.Removal != nil:
			p.Leaving = append(p.Leaving, e.ID)
		case !e.Newest().Hook:
			p.Changes = append(p.Changes, Change{ID: e.ID, At: object.Position{File: e.Newest().Source}, Version: e.Newest()})
		}
	}
	return p
}

// ErrNoNamespace is for a render that NeedsNamespaces.
var ErrNoNamespace = errors.New("it names no namespace, and neither does the declaration of its unit")

// compare holds a render against an inventory. It also returns the objects that are not
// to be applied, and have no entry there.
func compare(render *desired.Render, inv *inventory.View, cluster Cluster) (p Plan, skipped []Change) {
	p.Release, p.Declared = render.Release, make([]Declaration, 0, len(render.Manifests))
	declared := make(map[object.ID]int, len(render.Manifests))
	for i, m := range render.Manifests {
		id := cluster.Scopes.identify(render, m.ID)
		e, exists := inv.Get(id)
		if !exists {
			e = inventory.Entry{} // It may be kept for a rollback.
		}
		version, options, err := versionOf(id, m, e, render)
		if render.NeedsNamespaces && m.ID.Namespace == "" && cluster.Scopes[id.GroupKind()] && options.Apply != policy.ApplySkip {
			err = ErrNoNamespace
		}
		c := Change{ID: id, At: m.Position, Version: version}
		if err == nil && version.Hook {
			p.HookManifests = append(p.HookManifests, c)
			continue
		}
		if first, ok := declared[id]; ok {
			p.Problems = append(p.Problems, Invalid(id, m.Position, fmt.Errorf("it is also declared at %s", render.Manifests[first].Position)))
			continue
		}
		declared[id] = i
		switch {
		case err != nil:
			p.Problems = append(p.Problems, Invalid(id, m.Position, err))
		case !exists && options.Apply == policy.ApplySkip:
			skipped = append(skipped, c)
		default:
			p.Declared = append(p.Declared, Declaration{ID: id, At: m.Position, Wave: version.Wave, DependsOn: version.DependsOn})
			if cluster.needsWrite(e, version) {
				p.Changes = append(p.Changes, c)
			}
		}
	}
	p.findTwins(render, inv, declared)
	p.Problems = append(p.Problems, checkDependencies(p.Declared)...)
	inv.Each(func(e *inventory.Entry) {
		if _, ok := declared[e.ID]; !ok {
			p.Leaving = append(p.Leaving, e.ID)
		}
	})
	slices.SortFunc(p.Leaving, object.ID.Compare)
	return p, skipped
}

// findTwins takes the place of each ordinary object in the render.
func (p *Plan) findTwins(render *desired.Render, inv *inventory.View, declared map[object.ID]int) {
	for _, hook := range p.HookManifests {
		i, isOrdinary := declared[hook.ID]
		if !isOrdinary || p.IsTwin(hook.ID) {
			continue
		}
		m := render.Manifests[i]
		e, _ := inv.Get(hook.ID)
		if version, _, err := versionOf(hook.ID, m, e, render); err == nil {
			p.Twins = append(p.Twins, Change{ID: hook.ID, At: m.Position, Version: version})
		}
	}
}

// IsTwin reports whether an ordinary object and a hook have this name.
func (p Plan) IsTwin(id object.ID) bool {
	return slices.ContainsFunc(p.Twins, func(c Change) bool { return c.ID == id })
}

// confine refuses the changes whose objects no watch would see.
func (p *Plan) confine(namespaces []string) {
	outside := func(c Change) bool {
		err := limits.CheckWatched(namespaces, c.ID.Namespace)
		if err != nil {
			p.Problems = append(p.Problems, Invalid(c.ID, c.At, err))
		}
		return err != nil
	}
	p.Changes = slices.DeleteFunc(p.Changes, outside)
	p.HookManifests = slices.DeleteFunc(p.HookManifests, outside)
}

// limit refuses the objects that the unit may not have, also those that it has applied before.
func (p *Plan) limit(allowed *limits.Limits) {
	if allowed == nil {
		return
	}
	refuse := func(id object.ID, at object.Position) {
		if err := allowed.Check(id); err != nil {
			p.Problems = append(p.Problems, Invalid(id, at, err))
		}
	}
	for _, d := range p.Declared {
		refuse(d.ID, d.At)
	}
	for _, hook := range p.HookManifests {
		refuse(hook.ID, hook.At)
	}
	isRefused := func(c Change) bool { return allowed.Check(c.ID) != nil }
	p.Changes, p.HookManifests, p.Twins = slices.DeleteFunc(p.Changes, isRefused), slices.DeleteFunc(p.HookManifests, isRefused), slices.DeleteFunc(p.Twins, isRefused)
}

// versionOf returns the entry's own version if it has this manifest, so that
// the marks change only when the object does.
func versionOf(id object.ID, m object.Manifest, e inventory.Entry, render *desired.Render) (*inventory.Version, policy.Policy, error) {
	if e.Applied != nil && bytes.Equal(e.Applied.Manifest, m.JSON) && !e.Applied.Hook {
		return e.Applied, policy.Policy{}, nil
	}
	digest := manifest.Digest(m.JSON)
	for _, version := range []*inventory.Version{e.Applied, e.Pending, e.Healthy} {
		if version != nil && version.Digest == digest {
			return version, policy.Policy{}, nil
		}
	}
	obj, options, err := manifest.Normalize(id, m.JSON)
	// Helm heeds a weight only on a hook.
	if options.IsWeight && !options.IsHook && render.Release.Declares(m.Position.File) {
		options.Wave = 0
	}
	apiVersion := obj.GetAPIVersion()
	return &inventory.Version{
		APIVersion: apiVersion[strings.LastIndex(apiVersion, "/")+1:],
		Manifest:   m.JSON,
		Digest:     digest,
		Revision:   render.Revision,
		Source:     m.Position.File,
		Wave:       options.Wave,
		DependsOn:  options.DependsOn,
		Hook:       options.IsHook,
		Sensitive:  m.Sensitive,
	}, options, err
}

// DefinedKinds returns the kinds whose CRDs the plan writes, or another release may just have written.
func (p Plan) DefinedKinds() map[schema.GroupKind]bool {
	defined := map[schema.GroupKind]bool{}
	for _, c := range slices.Concat(p.Changes, p.Shared) {
		if c.ID.GroupKind() == kinds.CRD {
			kind, _ := manifest.Definition(manifest.Parse(c.Version.Manifest))
			defined[kind] = true
		}
	}
	return defined
}
