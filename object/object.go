// Package object holds the few values that pass between Holdfast's stages, and
// the names of the labels and annotations that Holdfast reads and writes.
package object

import (
	"cmp"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ID identifies an object. It has no version, because all versions of a kind
// are views of one object. Namespace is empty for a cluster-scoped kind.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// GroupKind returns the object's kind.
func (id ID) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// String names the object for people, as in "Deployment shop/web".
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Compare orders IDs by kind, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(
		cmp.Compare(id.Kind, other.Kind),
		cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace),
		cmp.Compare(id.Name, other.Name),
	)
}

// Position is a place in a repository. Line is zero where it is not known.
type Position struct {
	File string
	Line int
}

// String returns "file:line", or the file alone.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Manifest is one rendered object.
type Manifest struct {
	// ID has the namespace as written: only a cluster knows a kind's scope.
	ID       ID
	Position Position
	JSON     json.RawMessage
	// Sensitive is set if it holds a value that was decrypted or read from a Secret.
	Sensitive bool
}

// Resource is a kind at one version, as a cluster serves it.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// HasStatus and HasScale report whether the kind has these subresources.
	HasStatus, HasScale bool
	// Whole is set if the kind's health can lie outside its metadata, so that it
	// is watched with its body.
	Whole bool
}

// GroupKind returns the resource's kind.
func (r Resource) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// ID identifies one object of this resource, dropping a namespace that the
// kind cannot have.
func (r Resource) ID(namespace, name string) ID {
	if !r.Namespaced {
		namespace = ""
	}
	return ID{Group: r.Group, Kind: r.Kind, Namespace: namespace, Name: name}
}
