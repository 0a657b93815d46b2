package apply

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// plan is what a sync has to do. Making one takes no request.
type plan struct {
	// changes are the objects to write.
	changes []change
	// skipped are not to be applied, and have no entry in this unit.
	skipped []change
	// declared are all ordinary objects of the render.
	declared []declaration
	// hookManifests are the render's hooks, and hooks their runs in this sync.
	hookManifests []change
	hooks         []hook
	// leaving are the entries that are none of those ordinary objects, in order.
	leaving []object.ID
	// problems are faults of the render itself.
	problems []Problem
}

type declaration struct {
	id        object.ID
	at        object.Position
	wave      int
	dependsOn []object.ID
}

// change is one object to write.
type change struct {
	id      object.ID
	at      object.Position
	version *store.Version
}

func (c change) kind() schema.GroupVersionKind {
	return c.id.GroupKind().WithVersion(c.version.APIVersion)
}

// scopes says which kinds are namespaced.
type scopes map[schema.GroupKind]bool

// scopesOf asks the store too, so that an API that is down cannot change an
// object's identity and make it look removed. A kind that nobody knows is left out.
func scopesOf(render *Render, entries *store.Store, catalog *cluster.Catalog) scopes {
	known, unserved := scopes{}, false
	for kind := range render.kinds() {
		if resource, err := catalog.Find(kind.WithVersion("")); err == nil {
			known[kind] = resource.Namespaced
		} else {
			unserved = true
		}
	}
	if unserved {
		entries.Each(func(e *store.Entry) {
			if _, ok := known[e.ID.GroupKind()]; !ok {
				known[e.ID.GroupKind()] = e.ID.Namespace != ""
			}
		})
	}
	if !known.covers(render) {
		for _, m := range render.Manifests {
			if m.ID.GroupKind() != kindCRD {
				continue
			}
			kind, namespaced := definition(parse(m.JSON))
			if _, ok := known[kind]; !ok {
				known[kind] = namespaced
			}
		}
	}
	return known
}

func (s scopes) covers(render *Render) bool {
	for kind := range render.kinds() {
		if _, ok := s[kind]; !ok {
			return false
		}
	}
	return true
}

func (s scopes) identify(written object.ID, namespace string) object.ID {
	if namespaced, ok := s[written.GroupKind()]; ok && !namespaced {
		written.Namespace = ""
	} else {
		written.Namespace = cmp.Or(written.Namespace, namespace, metav1.NamespaceDefault)
	}
	return written
}

// planRender compares a render with the store. An unchanged object is written
// only if unsettled says so.
func planRender(render *Render, known scopes, entries *store.Store, unsettled func(store.Entry) bool) plan {
	p := plan{declared: make([]declaration, 0, len(render.Manifests))}
	declared := make(map[object.ID]int, len(render.Manifests))
	for i, m := range render.Manifests {
		id := known.identify(m.ID, render.Namespace)
		if first, ok := declared[id]; ok {
			p.problems = append(p.problems, invalid(id, m.Position, fmt.Errorf("it is also declared at %s", render.Manifests[first].Position)))
			continue
		}
		declared[id] = i
		e, exists := entries.Get(id)
		if !exists {
			e = store.Entry{} // It may be kept for a rollback.
		}
		version, wishes, err := versionOf(id, m, e, render.Revision)
		c := change{id: id, at: m.Position, version: version}
		switch {
		case err != nil:
			p.problems = append(p.problems, invalid(id, m.Position, err))
		case version.Hook:
			p.hookManifests = append(p.hookManifests, c)
		case !exists && wishes.Apply == policy.ApplySkip:
			p.skipped = append(p.skipped, c)
		default:
			p.declared = append(p.declared, declaration{id: id, at: m.Position, wave: version.Wave, dependsOn: version.DependsOn})
			if version != e.Applied || e.Pending != nil || e.Removal != nil || unsettled(e) {
				p.changes = append(p.changes, c)
			}
		}
	}
	for _, c := range p.hookManifests {
		delete(declared, c.id)
	}
	p.problems = append(p.problems, checkDependencies(p.declared)...)
	entries.Each(func(e *store.Entry) {
		if _, ok := declared[e.ID]; !ok {
			p.leaving = append(p.leaving, e.ID)
		}
	})
	slices.SortFunc(p.leaving, object.ID.Compare)
	return p
}

// confine refuses the changes whose objects no watch would see.
func (p *plan) confine(namespaces []string) {
	outside := func(c change) bool {
		if len(namespaces) == 0 || slices.Contains(namespaces, c.id.Namespace) {
			return false
		}
		p.problems = append(p.problems, invalid(c.id, c.at, fmt.Errorf("the agent manages only objects in %s (--watch-namespaces)", prose.List(namespaces, 5))))
		return true
	}
	p.changes, p.hookManifests = slices.DeleteFunc(p.changes, outside), slices.DeleteFunc(p.hookManifests, outside)
}

// planStored finishes what the store says is unfinished, without a render.
func planStored(entries *store.Store, unsettled func(store.Entry) bool) plan {
	var p plan
	entries.Each(func(e *store.Entry) {
		switch id := e.ID; {
		case e.Removal != nil:
			p.leaving = append(p.leaving, id)
		case e.Newest().Hook:
		case e.Pending != nil || unsettled(*e):
			p.changes = append(p.changes, change{id: id, at: object.Position{File: e.Newest().Source}, version: e.Newest()})
		}
	})
	return p
}

// versionOf returns the entry's own version if it has this manifest, so that
// the marks change only when the object does.
func versionOf(id object.ID, m object.Manifest, e store.Entry, revision string) (*store.Version, policy.Policy, error) {
	if e.Applied != nil && bytes.Equal(e.Applied.Manifest, m.JSON) && !e.Applied.Hook {
		return e.Applied, policy.Policy{}, nil
	}
	digest := digestOf(m.JSON)
	for _, version := range []*store.Version{e.Applied, e.Pending, e.Healthy} {
		if version != nil && version.Digest == digest {
			return version, policy.Policy{}, nil
		}
	}
	obj, wishes, err := normalize(id, m.JSON)
	apiVersion := obj.GetAPIVersion()
	return &store.Version{
		APIVersion: apiVersion[strings.LastIndex(apiVersion, "/")+1:],
		Manifest:   m.JSON,
		Digest:     digest,
		Revision:   revision,
		Source:     m.Position.File,
		Wave:       wishes.Wave,
		DependsOn:  wishes.DependsOn,
		Hook:       wishes.IsHook,
		Sensitive:  m.Sensitive,
	}, wishes, err
}

// definedKinds returns the kinds whose CRDs the plan writes.
func (p plan) definedKinds() map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for _, c := range p.changes {
		if c.id.GroupKind() == kindCRD {
			kind, _ := definition(parse(c.version.Manifest))
			kinds[kind] = true
		}
	}
	return kinds
}
