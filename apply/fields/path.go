package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Path leads to one field, through list items by their keys.
type Path = fieldpath.Path

// At returns the value at a path, or nil.
func At(node any, path Path) any {
	for _, element := range path {
		if element.FieldName != nil {
			fields, _ := node.(map[string]any)
			node = fields[*element.FieldName]
			continue
		}
		items, _ := node.([]any)
		i := indexOf(items, element)
		if i < 0 {
			return nil
		}
		node = items[i]
	}
	return node
}

// Put sets a field, and makes the maps on its way. It makes no list item, and
// reports whether it did without.
func Put(obj map[string]any, path Path, v any) bool {
	last := path[len(path)-1].FieldName
	if last == nil {
		return false
	}
	parent := path[:len(path)-1]
	fields, ok := At(obj, parent).(map[string]any)
	if !ok {
		return Put(obj, parent, map[string]any{*last: v})
	}
	fields[*last] = v
	return true
}

// Remove takes a field out of its map.
func Remove(obj map[string]any, path Path) {
	parent, _ := At(obj, path[:len(path)-1]).(map[string]any)
	delete(parent, *path[len(path)-1].FieldName)
}

// indexOf also finds a port whose manifest leaves its protocol to the default.
func indexOf(items []any, element fieldpath.PathElement) int {
	return slices.IndexFunc(items, func(item any) bool {
		fields, isMap := item.(map[string]any)
		if element.Key == nil || !isMap {
			return identifies(element, item)
		}
		return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
			part := fields[key.Name]
			if part == nil && key.Name == "protocol" {
				part = "TCP"
			}
			return !value.Equals(key.Value, value.NewValueInterface(part))
		})
	})
}

// IsInDropped reports whether a field is, or is part of, one that a manifest had and the next lacks.
func IsInDropped(path Path, before, after map[string]any) bool {
	for i := range path {
		if At(before, path[:i+1]) != nil && At(after, path[:i+1]) == nil {
			return true
		}
	}
	return false
}

// IsContent reports whether a path leads into an object's own fields, and not its metadata or status.
func IsContent(path Path) bool { return isContentKey(*path[0].FieldName) }

func isContentKey(key string) bool {
	return !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, key)
}

// withParents adds to a set all that leads to its fields.
func withParents(set *Set) *Set {
	all := fieldpath.NewSet()
	for path := range set.All() {
		for i := range path {
			all.Insert(path[:i+1])
		}
	}
	return all
}

// within returns the fields of a set that are at or below a path.
func within(set *Set, path Path) *Set {
	top := fieldpath.NewSet(path)
	return set.Difference(set.RecursiveDifference(top))
}

// Includes reports whether a live value has all that a declared one says. It may have
// defaults besides, and further items between the declared ones.
func Includes(live, declared any) bool {
	switch declared := declared.(type) {
	case map[string]any:
		for key, field := range declared {
			if !Includes(fieldOf(live, key), field) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		for _, item := range items {
			if len(declared) > 0 && Includes(item, declared[0]) {
				declared = declared[1:]
			}
		}
		return len(declared) == 0
	default:
		isOmitted := declared == "" && live == nil
		return declared == nil || isOmitted || Equal(live, declared)
	}
}

// Equal compares two values from JSON, in which 1 and 1.0 are one number.
func Equal(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}
