package units

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// limitedCluster hides what a unit may not have. Otherwise a chart could copy any Secret's values as generated ones.
type limitedCluster struct {
	render.Cluster
	limits *limits.Limits
}

// Lookup judges what is found as well as what is asked for. A question without a namespace
// lists all namespaces, and one with a namespace finds a cluster-wide object too.
func (c limitedCluster) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (json.RawMessage, error) {
	isHidden := func(namespace, name string) bool {
		return c.limits.Check(object.ID{Group: schema.FromAPIVersionAndKind(apiVersion, kind).Group, Kind: kind, Namespace: namespace, Name: name}) != nil
	}
	if isHidden(namespace, name) {
		return nil, nil // Applying the object says why it is refused.
	}
	content, err := c.Cluster.Lookup(ctx, apiVersion, kind, namespace, name)
	if err != nil || content == nil {
		return nil, err
	}
	if name != "" {
		var found unstructured.Unstructured
		if err := found.UnmarshalJSON(content); err != nil || isHidden(found.GetNamespace(), found.GetName()) {
			return nil, err
		}
		return content, nil
	}
	var list unstructured.UnstructuredList
	if err := list.UnmarshalJSON(content); err != nil {
		return nil, err
	}
	list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return isHidden(item.GetNamespace(), item.GetName()) })
	return list.MarshalJSON()
}
