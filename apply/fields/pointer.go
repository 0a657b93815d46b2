package fields

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

const wildcard = "*"

// Pointer is a JSON pointer in which "*" stands for every key or item. An index
// counts items in the live object.
type Pointer []string

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// Pointers parses JSON pointers.
func Pointers(texts ...string) []Pointer {
	pointers := make([]Pointer, len(texts))
	for i, text := range texts {
		for token := range strings.SplitSeq(strings.TrimPrefix(text, "/"), "/") {
			pointers[i] = append(pointers[i], unescape.Replace(token))
		}
	}
	return pointers
}

// ValuesIn returns what the pointer selects in a manifest, in order.
func (p Pointer) ValuesIn(node any) (values []any) {
	if len(p) == 0 {
		return []any{node}
	}
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if p.selects(key) {
				values = append(values, p[1:].ValuesIn(node[key])...)
			}
		}
	case []any:
		for i, item := range node {
			if p.selects(strconv.Itoa(i)) {
				values = append(values, p[1:].ValuesIn(item)...)
			}
		}
	}
	return values
}

// Covers reports whether a field of the object is at or below any pointer.
func (o Owners) Covers(pointers []Pointer, path fieldpath.Path) bool {
	return slices.ContainsFunc(pointers, func(p Pointer) bool { return p.covers(path, o.live.Object) })
}

func (p Pointer) covers(path fieldpath.Path, live any) bool {
	if len(p) == 0 || len(path) == 0 {
		return len(p) == 0
	}
	if name := path[0].FieldName; name != nil {
		fields, _ := live.(map[string]any)
		return p.selects(*name) && p[1:].covers(path[1:], fields[*name])
	}
	items, _ := live.([]any)
	i := slices.IndexFunc(items, func(item any) bool { return identifies(path[0], item) })
	return i >= 0 && p.selects(strconv.Itoa(i)) && p[1:].covers(path[1:], items[i])
}

func (p Pointer) selects(token string) bool { return p[0] == wildcard || p[0] == token }

// PointersOf points at the fields that any of these managers owns.
func (o Owners) PointersOf(managers []string) (pointers []Pointer) {
	owned := o.union(func(e metav1.ManagedFieldsEntry) bool { return slices.Contains(managers, e.Manager) })
	for path := range owned.Leaves().All() {
		if p, isLive := pointerTo(path, o.live.Object); isLive {
			pointers = append(pointers, p)
		}
	}
	return pointers
}

func pointerTo(path fieldpath.Path, live any) (p Pointer, isLive bool) {
	for _, element := range path {
		if name := element.FieldName; name != nil {
			fields, _ := live.(map[string]any)
			p, live = append(p, *name), fields[*name]
			continue
		}
		items, _ := live.([]any)
		i := slices.IndexFunc(items, func(item any) bool { return identifies(element, item) })
		if i < 0 {
			return nil, false
		}
		p, live = append(p, strconv.Itoa(i)), items[i]
	}
	return p, true
}

// identifies reports whether a path element stands for a list item.
func identifies(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, ok := item.(map[string]any)
	return ok && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}

// Yield changes body so that applying it leaves the fields at the pointers as
// they are. A field that the agent alone owns is reset once it is no longer
// sent, so its live value is sent until another manager owns it.
func (o Owners) Yield(body map[string]any, pointers []Pointer) {
	if len(pointers) == 0 {
		return
	}
	sets := ownership{ours: o.Ours(), others: o.Others()}
	for _, p := range pointers {
		sets.yield(p, body, o.live.Object)
	}
}

// ownership holds the fields below one node of an object.
type ownership struct {
	ours, others *Set
	// whole is set at and below a map or list that is owned as one value. To apply
	// any of that replaces all of it.
	whole bool
}

func (s ownership) yield(p Pointer, body, live any) {
	switch body := body.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		keys := []string{p[0]}
		if p[0] == wildcard {
			keys = slices.AppendSeq(slices.Collect(maps.Keys(body)), maps.Keys(liveFields))
		}
		for _, key := range keys {
			if len(p) > 1 {
				s.yieldBelow(p[1:], key, body, liveFields)
			} else {
				s.yieldField(key, body, liveFields)
			}
		}
	case []any:
		liveItems, _ := live.([]any)
		for i, liveItem := range liveItems {
			switch j := counterpart(body, liveItem, i); {
			case j < 0 || !p.selects(strconv.Itoa(i)):
			case len(p) > 1:
				s.item(liveItem).yield(p[1:], body[j], liveItem)
			default:
				body[j] = runtime.DeepCopyJSONValue(liveItem)
			}
		}
	}
}

func (s ownership) yieldBelow(p Pointer, key string, body, live map[string]any) {
	below := s.field(key)
	_, isMap := live[key].(map[string]any)
	isReplaced := s.whole || below.whole && s.ours.Members.Has(fieldpath.FieldNameElement(key))
	if body[key] != nil || !isMap || !isReplaced {
		below.yield(p, body[key], live[key])
		return
	}
	kept := map[string]any{}
	below.yield(p, kept, live[key])
	if len(kept) > 0 {
		body[key] = kept
	}
}

func (s ownership) yieldField(key string, body, live map[string]any) {
	element := fieldpath.PathElement{FieldName: &key}
	below := s.field(key)
	_, declared := body[key]
	liveValue, present := live[key]
	liveFields, isMap := liveValue.(map[string]any)
	hasParts := !below.ours.Empty() || !below.others.Empty()
	switch {
	case s.whole && present:
		body[key] = runtime.DeepCopyJSONValue(liveValue)
	case !declared && !s.ours.Members.Has(element) && below.ours.Empty():
	case !present, s.others.Members.Has(element) && !hasParts:
		delete(body, key)
	case isMap && hasParts:
		fields, ok := body[key].(map[string]any)
		if !ok {
			fields = map[string]any{}
			body[key] = fields
		}
		below.yield(Pointer{wildcard}, fields, liveFields)
	default:
		body[key] = runtime.DeepCopyJSONValue(liveValue)
	}
}

func (s ownership) field(key string) ownership {
	element := fieldpath.PathElement{FieldName: &key}
	below := ownership{ours: s.ours.WithPrefix(element), others: s.others.WithPrefix(element)}
	isOwned := s.ours.Members.Has(element) || s.others.Members.Has(element)
	hasParts := !below.ours.Empty() || !below.others.Empty()
	below.whole = s.whole || isOwned && !hasParts
	return below
}

func (s ownership) item(item any) ownership {
	below := func(set *Set) *Set {
		for element := range set.Children.All() {
			if identifies(element, item) {
				return set.WithPrefix(element)
			}
		}
		return fieldpath.NewSet()
	}
	return ownership{ours: below(s.ours), others: below(s.others), whole: s.whole}
}

// counterpart finds in items what stands for another list's item i: the one of
// the same name, or else the one at the same place.
func counterpart(items []any, item any, i int) int {
	name := nameOf(item)
	if i < len(items) && nameOf(items[i]) == name {
		return i
	}
	if name == "" {
		return -1
	}
	return slices.IndexFunc(items, func(other any) bool { return nameOf(other) == name })
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
