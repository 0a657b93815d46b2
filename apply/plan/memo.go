package plan

import (
	"bytes"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Memo lets one unit's plan look only at the objects whose manifest or entry has changed since its
// last plan. That serves a render of the same objects, all ordinary. Anything else is planned
// whole, and so is every deletion. The zero value is empty.
type Memo struct {
	render *desired.Render
	scopes Scopes
	// declared has an item for each of the render's manifests.
	declared []Declaration
	// unwritten are the changes of that plan, which may not have been made.
	unwritten []Change
}

// compare gives what the function of that name does. The Memo may be nil.
func (m *Memo) compare(render *desired.Render, inv *inventory.View, cluster Cluster) (p Plan, skipped []Change) {
	if m == nil {
		return compare(render, inv, cluster)
	}
	p, ok := m.amend(render, inv, cluster, cluster.Stirred)
	if !ok {
		p, skipped = compare(render, inv, cluster)
	}
	*m = Memo{}
	if len(p.Declared) == len(render.Manifests) && len(p.Leaving) == 0 {
		*m = Memo{render: render, scopes: cluster.Scopes, declared: p.Declared, unwritten: slices.Clone(p.Changes)}
	}
	return p, skipped
}

// fits reports whether a render has the objects of the remembered one, in the same order.
func (m *Memo) fits(render *desired.Render, scopes Scopes) bool {
	return m.render != nil && m.render.Namespace == render.Namespace && m.render.NeedsNamespaces == render.NeedsNamespaces && maps.Equal(m.scopes, scopes) &&
		slices.EqualFunc(m.render.Manifests, render.Manifests, func(a, b object.Manifest) bool { return a.ID == b.ID })
}

// amend reports whether the changes were enough to make the plan.
func (m *Memo) amend(render *desired.Render, inv *inventory.View, cluster Cluster, stirred map[object.ID]bool) (p Plan, ok bool) {
	if stirred == nil || !m.fits(render, cluster.Scopes) {
		return Plan{}, false
	}
	for _, c := range m.unwritten {
		stirred[c.ID] = true
	}
	p = Plan{Release: render.Release, Declared: slices.Clone(m.declared)}
	undeclared := len(stirred)
	for i, manifest := range render.Manifests {
		d := &p.Declared[i]
		d.At = manifest.Position
		if stirred[d.ID] {
			undeclared--
		} else if bytes.Equal(manifest.JSON, m.render.Manifests[i].JSON) {
			continue
		}
		e, exists := inv.Get(d.ID)
		version, _, err := versionOf(d.ID, manifest, e, render)
		if !exists || err != nil || version.Hook {
			return Plan{}, false
		}
		d.Wave, d.DependsOn = version.Wave, version.DependsOn
		if cluster.needsWrite(e, version) {
			p.Changes = append(p.Changes, Change{ID: d.ID, At: d.At, Version: version})
		}
	}
	p.Problems = checkDependencies(p.Declared)
	// An entry that the render does not have may be one to delete.
	return p, undeclared == 0
}
