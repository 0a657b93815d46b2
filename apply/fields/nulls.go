package fields

import (
	"maps"
	"slices"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Templates leave null where they have nothing to say. To client-side apply that
// is an absent field. Server-side apply takes it for a value.

// HasNull reports whether a manifest has a null outside of metadata and status.
func HasNull(manifest map[string]any) bool { return hasNull(content(manifest)) }

func hasNull(node any) bool {
	switch node := node.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(node)), hasNull)
	case []any:
		return slices.ContainsFunc(node, hasNull)
	default:
		return node == nil
	}
}

// DropNulls removes from a custom resource the nulls that its schema does not allow.
// Where the schema says nothing, as in a chart's values, null may mean something.
func DropNulls(node any, schema *spec.Schema) {
	switch node := node.(type) {
	case map[string]any:
		for key, v := range node {
			switch field := schemaOfField(schema, key); {
			case field == nil:
			case v == nil && !field.Nullable:
				delete(node, key)
			default:
				DropNulls(v, field)
			}
		}
	case []any:
		if schema.Items == nil || schema.Items.Schema == nil {
			return
		}
		for _, item := range node {
			DropNulls(item, schema.Items.Schema)
		}
	}
}

func schemaOfField(parent *spec.Schema, key string) *spec.Schema {
	if field, ok := parent.Properties[key]; ok {
		return &field
	}
	if parent.AdditionalProperties != nil {
		return parent.AdditionalProperties.Schema
	}
	return nil
}

// DropNullsOverParts removes from a built-in object each null that stands where the agent
// owns parts of a map or list. Sent, it would leave that in place with its defaults.
func (o Owners) DropNullsOverParts(body map[string]any) {
	if !HasNull(body) {
		return
	}
	for path := range o.Ours().All() {
		for i, element := range path[:len(path)-1] {
			parent, _ := At(body, path[:i]).(map[string]any)
			if element.FieldName != nil && parent[*element.FieldName] == nil {
				delete(parent, *element.FieldName)
			}
		}
	}
}
