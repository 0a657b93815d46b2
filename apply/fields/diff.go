package fields

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
)

// Diff names the fields that differ between a live object and the result of
// applying body to it. It never returns a value.
func Diff(live, applied, body *unstructured.Unstructured) []string {
	var d differ
	for _, key := range keys(live.Object, applied.Object) {
		if key != "metadata" && key != "status" {
			d.compare(key, live.Object[key], applied.Object[key])
		}
	}
	d.compareMarks("metadata.labels.", live.GetLabels(), applied.GetLabels(), body.GetLabels())
	d.compareMarks("metadata.annotations.", live.GetAnnotations(), applied.GetAnnotations(), body.GetAnnotations())
	d.compare("metadata.finalizers", live.GetFinalizers(), applied.GetFinalizers())
	d.compare("metadata.ownerReferences", live.GetOwnerReferences(), applied.GetOwnerReferences())
	return d
}

type differ []string

// compareMarks passes over undeclared keys that the apply set, such as a
// webhook's timestamp, which would differ on every request.
func (d *differ) compareMarks(prefix string, live, applied, declared map[string]string) {
	for _, key := range keys(live, applied) {
		before, had := live[key]
		after, has := applied[key]
		if _, isDeclared := declared[key]; !has || isDeclared && (!had || before != after) {
			*d = append(*d, prefix+key)
		}
	}
}

func (d *differ) compare(path string, live, applied any) {
	if reflect.DeepEqual(live, applied) {
		return
	}
	found := len(*d)
	switch live := live.(type) {
	case map[string]any:
		if applied, ok := applied.(map[string]any); ok {
			for _, key := range keys(live, applied) {
				d.compare(path+"."+key, live[key], applied[key])
			}
		}
	case []any:
		if applied, ok := applied.([]any); ok {
			d.compareItems(path, live, applied)
		}
	}
	if len(*d) == found {
		*d = append(*d, path) // A value, or the order of a list.
	}
}

func (d *differ) compareItems(path string, live, applied []any) {
	label := func(item any, i int) string { return path + "[" + cmp.Or(nameOf(item), strconv.Itoa(i)) + "]" }
	for i, item := range live {
		if j := counterpart(applied, item, i); j >= 0 {
			d.compare(label(item, i), item, applied[j])
		} else {
			*d = append(*d, label(item, i))
		}
	}
	for j, item := range applied {
		if counterpart(live, item, j) < 0 {
			*d = append(*d, label(item, j))
		}
	}
}

func keys[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// Paths names the fields of a set as Diff does: list items whole, and maps key by key.
func Paths(set *Set) []string {
	var names []string
	for path := range set.Leaves().All() {
		for i := range path {
			if path[i].FieldName == nil && set.Has(path[:i+1]) {
				path = path[:i+1]
				break
			}
		}
		names = append(names, manifest.PathName(path))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Lost names the claimed fields that others own, and that the live object has and another lacks.
func (o Owners) Lost(claimed *Set, after map[string]any) []string {
	lost := fieldpath.NewSet()
	for path := range claimed.Intersection(o.Others()).All() {
		if At(o.live.Object, path) != nil && At(after, path) == nil {
			lost.Insert(path)
		}
	}
	return Paths(lost)
}
