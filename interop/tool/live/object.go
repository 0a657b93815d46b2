package live

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/object"
)

// Object is one of any kind.
type Object = unstructured.Unstructured

// Objects are some by their names.
type Objects map[object.ID]*Object

// IDs returns them in order.
func (all Objects) IDs() []object.ID { return slices.SortedFunc(maps.Keys(all), object.ID.Compare) }

// The kinds of a tool's controllers.
var (
	Deployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// IDOf returns an object's.
func IDOf(obj *Object) object.ID {
	return object.ID{Group: obj.GroupVersionKind().Group, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Blank returns an object with only the kind and the name of another.
func Blank(of *Object) *Object {
	obj := &Object{}
	obj.SetGroupVersionKind(of.GroupVersionKind())
	obj.SetNamespace(of.GetNamespace())
	obj.SetName(of.GetName())
	return obj
}

// At returns a field, or the zero value if it is missing or of another type.
func At[T any](fields map[string]any, path ...string) T {
	found, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	value, _ := found.(T)
	return value
}

// Items returns the mappings in a list.
func Items(fields map[string]any, path ...string) (all []map[string]any) {
	for _, item := range At[[]any](fields, path...) {
		if mapping, ok := item.(map[string]any); ok {
			all = append(all, mapping)
		}
	}
	return all
}

// Set takes a value as JSON decodes it. Nil removes the field.
func Set(obj *Object, value any, path ...string) {
	if value == nil {
		unstructured.RemoveNestedField(obj.Object, path...)
		return
	}
	_ = unstructured.SetNestedField(obj.Object, value, path...) // The API server has checked that its parents are mappings.
}

// Annotate removes the key for an empty value.
func Annotate(obj *Object, key, value string) {
	obj.SetAnnotations(with(obj.GetAnnotations(), key, value))
}

// Label removes the key for an empty value.
func Label(obj *Object, key, value string) { obj.SetLabels(with(obj.GetLabels(), key, value)) }

func with(all map[string]string, key, value string) map[string]string {
	if value == "" {
		delete(all, key)
		return all
	}
	if all == nil {
		all = map[string]string{}
	}
	all[key] = value
	return all
}

// IsRunning reports whether a workload has pods, or wants any.
func IsRunning(workload *Object) bool {
	return At[int64](workload.Object, "spec", "replicas")+At[int64](workload.Object, "status", "replicas") > 0
}
