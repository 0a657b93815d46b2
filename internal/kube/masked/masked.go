// Package masked shows objects, and how they differ, without showing a secret.
package masked

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

const hidden = "(hidden)"

// Diff returns the hunks between two objects, of which either may be nil. A
// Secret's values are hidden, as is any value for which isSecret is true.
func Diff(before, after *unstructured.Unstructured, isSecret func(string) bool) string {
	a, b := stripped(before), stripped(after)
	for _, fields := range []map[string]any{a, b} {
		// One may have a key in stringData that the other has in data.
		if data, _ := fields["data"].(map[string]any); fields["kind"] == "Secret" && fields["stringData"] != nil {
			fields["data"] = withEncoded(data, fields["stringData"])
			delete(fields, "stringData")
		}
	}
	ofSecret := a["kind"] == "Secret" || b["kind"] == "Secret"
	for key := range keysOf(a, b) {
		if key != "apiVersion" && key != "kind" {
			all := ofSecret && !slices.Contains([]string{"metadata", "type", "immutable"}, key)
			hideAt(a, b, key, func(text string) bool { return all || isSecret(text) })
		}
	}
	return string(prose.EscapeControls([]byte(hunks(asYAML(a), asYAML(b)))))
}

// Departing returns a test for the values that only the first of two objects has.
func Departing(before, after *unstructured.Unstructured) func(string) bool {
	values := map[string]bool{}
	var walk func(value any, departs bool)
	walk = func(value any, departs bool) {
		switch value := value.(type) {
		case map[string]any:
			walk(slices.Collect(maps.Values(value)), departs)
		case []any:
			for _, item := range value {
				walk(item, departs)
			}
		default:
			values[fmt.Sprint(value)] = departs
		}
	}
	walk(stripped(before), true)
	walk(stripped(after), false)
	return func(text string) bool { return values[text] }
}

func asYAML(fields map[string]any) string {
	if len(fields) == 0 {
		return ""
	}
	encoded, _ := yaml.Marshal(fields) // It came from JSON.
	return string(encoded)
}

// stripped leaves out what the server and the agent keep for themselves.
func stripped(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return map[string]any{}
	}
	obj = obj.DeepCopy()
	delete(obj.Object, "status")
	metadata, _ := obj.Object["metadata"].(map[string]any)
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, field)
	}
	for _, field := range []string{"labels", "annotations"} {
		values, _ := metadata[field].(map[string]any)
		for _, key := range []string{
			object.LabelAgent, object.LabelUnit, object.AnnotationSource, object.AnnotationRevision, object.AnnotationDigest, object.AnnotationGenerated,
			"kubectl.kubernetes.io/last-applied-configuration",
		} {
			delete(values, key)
		}
		if len(values) == 0 {
			delete(metadata, field)
		}
	}
	return obj.Object
}

func withEncoded(data map[string]any, stringData any) map[string]any {
	all := map[string]any{}
	maps.Copy(all, data)
	plain, _ := stringData.(map[string]any)
	for key, value := range plain {
		all[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
	}
	return all
}

func keysOf(a, b map[string]any) map[string]bool {
	keys := map[string]bool{}
	for _, fields := range []map[string]any{a, b} {
		for key := range fields {
			keys[key] = true
		}
	}
	return keys
}

func hideAt(a, b map[string]any, key string, isSecret func(string) bool) {
	x, y := hide(a[key], b[key], isSecret)
	if x != nil {
		a[key] = x
	}
	if y != nil {
		b[key] = y
	}
}

// hide treats two values as a pair, since what a secret replaces was one too.
func hide(a, b any, isSecret func(string) bool) (any, any) {
	aFields, aIsMap := a.(map[string]any)
	bFields, bIsMap := b.(map[string]any)
	aItems, aIsList := a.([]any)
	bItems, bIsList := b.([]any)
	switch {
	case (aIsMap || a == nil) && (bIsMap || b == nil):
		for key := range keysOf(aFields, bFields) {
			hideAt(aFields, bFields, key, isSecret)
		}
	case (aIsList || a == nil) && (bIsList || b == nil):
		hideItems(aItems, bItems, isSecret)
	case a != nil && isSecret(fmt.Sprint(a)) || b != nil && isSecret(fmt.Sprint(b)):
		switch {
		case a == nil:
			return nil, hidden
		case b == nil:
			return hidden, nil
		case fmt.Sprint(a) != fmt.Sprint(b):
			return hidden, "(hidden, changed)"
		default:
			return hidden, hidden
		}
	}
	return a, b
}

// hideItems pairs items by name, or else by place.
func hideItems(a, b []any, isSecret func(string) bool) {
	keyed := func(items []any) (map[string]any, []string) {
		byKey, keys := map[string]any{}, make([]string, len(items))
		for i, item := range items {
			fields, _ := item.(map[string]any)
			if keys[i] = fmt.Sprint("name ", fields["name"]); fields["name"] == nil || byKey[keys[i]] != nil {
				keys[i] = fmt.Sprint(i)
			}
			byKey[keys[i]] = item
		}
		return byKey, keys
	}
	aByKey, aKeys := keyed(a)
	bByKey, bKeys := keyed(b)
	hide(aByKey, bByKey, isSecret)
	for i, key := range aKeys {
		a[i] = aByKey[key]
	}
	for i, key := range bKeys {
		b[i] = bByKey[key]
	}
}

// YAML returns an object as people read it. A Secret's values are hidden.
func YAML(obj *unstructured.Unstructured) string {
	fields := stripped(obj)
	for key := range fields {
		if fields["kind"] == "Secret" && !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, key) {
			hideAt(fields, map[string]any{}, key, func(string) bool { return true })
		}
	}
	return string(prose.EscapeControls([]byte(asYAML(fields))))
}
