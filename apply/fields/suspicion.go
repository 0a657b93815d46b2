package fields

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// These need no schema and no request. They tell the few writes that deserve a
// closer look from the many that change a value, and may err towards the look.

// MayOutdateDefault reports whether a manifest has gained or lost a field beside one
// that the live object has from elsewhere. The server may have derived that from
// the earlier manifest, and never derives a field again.
func MayOutdateDefault(before, after, live map[string]any) bool {
	return outdates(content(before), content(after), content(live))
}

func content(obj map[string]any) map[string]any {
	obj = maps.Clone(obj)
	maps.DeleteFunc(obj, func(key string, _ any) bool { return !isContentKey(key) })
	return obj
}

func outdates(before, after, live any) bool {
	switch before := before.(type) {
	case map[string]any:
		after, isMap := after.(map[string]any)
		live, _ := live.(map[string]any)
		var reshaped, hasExtra bool
		for _, key := range keys(before, after) {
			if isMap && outdates(before[key], after[key], live[key]) {
				return true
			}
			reshaped = reshaped || shapeOf(key, before[key]) != shapeOf(key, after[key])
		}
		for key := range live {
			hasExtra = hasExtra || before[key] == nil
		}
		return isMap && reshaped && hasExtra
	case []any:
		after, _ := after.([]any)
		live, _ := live.([]any)
		for i, item := range before {
			if outdates(item, itemLike(after, item, i), itemLike(live, item, i)) {
				return true
			}
		}
	}
	return false
}

// shape is as much of a value as Kubernetes' defaults depend on.
type shape int

const (
	absent shape = iota
	present
	// latestImage is pulled by another default policy.
	latestImage
)

func shapeOf(key string, v any) shape {
	items, isList := v.([]any)
	text, isText := v.(string)
	switch {
	case v == nil, isList && len(items) == 0, isText && text == "":
		return absent
	case key == "image" && isText && isLatest(text):
		return latestImage
	default:
		return present
	}
}

func isLatest(image string) bool {
	name, _, hasDigest := strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	_, tag, hasTag := strings.Cut(name, ":")
	return tag == "latest" || !hasTag && !hasDigest
}

func itemLike(items []any, item any, i int) any {
	j := counterpart(items, item, i)
	if j < 0 {
		return nil
	}
	return items[j]
}

// Unmoved names the fields that a manifest has changed or dropped, and that the reply
// to its apply has as they were. Most are defaults that the manifest had spelt out.
func Unmoved(before, after, live, reply map[string]any) []string {
	var names []string
	var compare func(name string, before, after, live, reply any)
	compare = func(name string, before, after, live, reply any) {
		switch before := before.(type) {
		case nil:
		case map[string]any:
			for _, key := range keys(before, nil) {
				compare(name+"."+key, before[key], fieldOf(after, key), fieldOf(live, key), fieldOf(reply, key))
			}
		case []any:
			for i, item := range before {
				like := func(list any) any { items, _ := list.([]any); return itemLike(items, item, i) }
				compare(name+"["+cmp.Or(nameOf(item), strconv.Itoa(i))+"]", item, like(after), like(live), like(reply))
			}
		default:
			isAsItWas := live != nil && Equal(live, reply)
			if isAsItWas && !Equal(before, after) && !Equal(reply, after) {
				names = append(names, name[1:])
			}
		}
	}
	compare("", content(before), after, live, reply)
	return slices.Clip(names)
}

func fieldOf(node any, key string) any {
	fields, _ := node.(map[string]any)
	return fields[key]
}
