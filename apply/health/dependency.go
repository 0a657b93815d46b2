package health

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/object"
)

// Dependency is an object that a unit waits for, whoever makes it.
type Dependency struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Ready is a CEL expression that takes the place of its health.
	Ready string `json:"ready,omitempty"`
	// Given stands in for an object that is only in git.
	Given json.RawMessage `json:"given,omitempty"`
}

// GroupVersionKind returns the object's.
func (d Dependency) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(d.APIVersion, d.Kind)
}

// ID has a namespace even if the kind has none.
func (d Dependency) ID() object.ID {
	return object.ID{Group: d.GroupVersionKind().Group, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name}
}

// Judge takes the unit's checks, and the breaker for its expressions.
func (d Dependency) Judge(live *unstructured.Unstructured, checks Checks, breaker *isolate.Breaker) Verdict {
	if d.Ready == "" {
		return Of(live, checks)
	}
	return (&compiled{Check: Check{Current: d.Ready}, breaker: breaker}).of(live)
}
