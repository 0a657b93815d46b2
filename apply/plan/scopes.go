package plan

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// Scopes says which kinds are namespaced.
type Scopes map[schema.GroupKind]bool

// ScopesOf takes a kind's scope from served, else from the inventory, so that an API that
// is down cannot change an object's identity and make it look removed. A kind that
// no CRD of the render defines either is left out.
func ScopesOf(render *desired.Render, inv *inventory.View, served func(schema.GroupKind) (namespaced, ok bool)) Scopes {
	known := Scopes{}
	for kind := range render.Kinds() {
		if namespaced, ok := served(kind); ok {
			known[kind] = namespaced
		}
	}
	if !known.Covers(render) {
		inv.Each(func(e *inventory.Entry) { known.add(e.ID.GroupKind(), e.ID.Namespace != "") })
	}
	if !known.Covers(render) {
		for _, m := range render.Manifests {
			if m.ID.GroupKind() == kinds.CRD {
				known.add(manifest.Definition(manifest.Parse(m.JSON)))
			}
		}
	}
	return known
}

func (s Scopes) add(kind schema.GroupKind, namespaced bool) {
	if _, known := s[kind]; !known {
		s[kind] = namespaced
	}
}

// Covers reports whether the scope of every object of a render is known.
func (s Scopes) Covers(render *desired.Render) bool {
	for kind := range render.Kinds() {
		if _, ok := s[kind]; !ok {
			return false
		}
	}
	return true
}

func (s Scopes) identify(render *desired.Render, written object.ID) object.ID {
	id := written
	id.Namespace = render.NamespaceOf(written)
	if namespaced, known := s[id.GroupKind()]; known && !namespaced {
		id.Namespace = ""
	}
	return id
}
