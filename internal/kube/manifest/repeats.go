package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Server-side apply refuses two items with one key in any keyed list. Validation
// refuses them in most, but not in these, so client-side apply has let people write them.

// keyedLists maps a list's name to the fields that identify an item. With none, the item is its own key.
type keyedLists map[string][]string

var (
	inMetadata = keyedLists{"finalizers": nil, "ownerReferences": {"uid"}}
	inPods     = keyedLists{"env": {"name"}, "ports": {"containerPort", "protocol"}, "imagePullSecrets": {"name"}, "hostAliases": {"ip"}, "finalizers": nil}
	inKinds    = map[string]keyedLists{
		"ServiceAccount":           {"secrets": {"name"}},
		"CustomResourceDefinition": {"x-kubernetes-validations": {"rule"}},
		"EndpointSlice":            {"addresses": nil},
		"CSIDriver":                {"volumeLifecycleModes": nil},
		"FlowSchema":               {"verbs": nil, "apiGroups": nil, "resources": nil, "namespaces": nil, "nonResourceURLs": nil},
	}
)

func listsOf(id object.ID) keyedLists {
	switch {
	case kinds.IsCustom(id):
		return nil // Validation holds their keys unique.
	case kinds.IsWorkload(id), id.Kind == "PodTemplate":
		return inPods
	default:
		return inKinds[id.Kind]
	}
}

// MayRepeat spares most manifests from being parsed for Repeats.
func MayRepeat(m object.Manifest) bool {
	for _, lists := range []keyedLists{inMetadata, listsOf(m.ID)} {
		for name := range lists {
			if bytes.Contains(m.JSON, []byte(`"`+name+`":[`)) {
				return true
			}
		}
	}
	return false
}

// These bound the time and memory that the repeats of one object take.
const (
	maxRepeats      = 200
	maxInlinedBytes = 1 << 20
)

// Repeats returns the items that a list of the object has more than once.
func Repeats(id object.ID, obj *unstructured.Unstructured) (paths []fieldpath.Path) {
	eachKeyedList(id, obj, func(list keyedList) {
		for _, i := range list.shadowed() {
			path := append(list.path.Copy(), list.keyOf(list.items[i]))
			if len(paths) < maxRepeats && !slices.ContainsFunc(paths, path.Equals) {
				paths = append(paths, path)
			}
		}
	})
	return paths
}

// DropRepeats keeps the last of the items that have one key, which is the one that
// counts for a variable. With an error, an earlier one counts too.
func DropRepeats(id object.ID, obj *unstructured.Unstructured) (fault error) {
	repeats, room := 0, maxInlinedBytes
	eachKeyedList(id, obj, func(list keyedList) {
		shadowed := list.shadowed()
		if repeats += len(shadowed); repeats > maxRepeats {
			fault = cmp.Or(fault, fmt.Errorf("its lists repeat more than the limit of %d items", maxRepeats))
		}
		var kept []any
		for i, item := range list.items {
			switch _, isShadowed := slices.BinarySearch(shadowed, i); {
			case !isShadowed:
				kept = append(kept, item)
			case fault != nil:
			case list.name == "env":
				fault = cmp.Or(fault, inline(item, list.items[i+1:], &room))
			case list.name == "ports":
				fault = cmp.Or(fault, checkHostPort(list, i))
			case list.name == "hostAliases":
				passOnHostnames(item, list.items[i+1:])
			}
		}
		if len(shadowed) > 0 {
			list.parent[list.name] = kept
		}
	})
	return fault
}

// inline puts a variable's value in the place of each $(NAME) that means it, which
// is up to and in the next variable of that name. room is how many bytes may still be added.
func inline(variable any, later []any, room *int) error {
	fields, _ := variable.(map[string]any)
	name, _ := fields["name"].(string)
	earlier, _ := fields["value"].(string)
	reference := regexp.MustCompile(`\$\$|\$\(` + regexp.QuoteMeta(name) + `\)`)
	for _, item := range later {
		next, _ := item.(map[string]any)
		text, _ := next["value"].(string)
		if *room -= strings.Count(text, "$("+name+")") * len(earlier); *room < 0 {
			return fmt.Errorf("env has %q twice, and its references expand to more than the limit of %d MiB", name, maxInlinedBytes>>20)
		}
		inlined := reference.ReplaceAllStringFunc(text, func(match string) string {
			if match == "$$" {
				return match // It is an escape.
			}
			return earlier
		})
		if inlined != text && fields["valueFrom"] != nil {
			return fmt.Errorf("env has %q twice, and $(%s) needs the first, which has valueFrom; give that one another name", name, name)
		}
		if inlined != text {
			next["value"] = inlined
		}
		if next["name"] == name {
			break
		}
	}
	return nil
}

// checkHostPort returns an error if a container's port is published otherwise than the next one of its number.
func checkHostPort(list keyedList, i int) error {
	port, _ := list.items[i].(map[string]any)
	for _, item := range list.items[i+1:] {
		next, _ := item.(map[string]any)
		isAlike := reflect.DeepEqual(next["hostPort"], port["hostPort"]) && reflect.DeepEqual(next["hostIP"], port["hostIP"])
		if port["hostPort"] != nil && !isAlike && list.keyOf(item).Equals(list.keyOf(port)) {
			return fmt.Errorf("ports has the containerPort %v twice, with another hostPort or hostIP; server-side apply keeps only one, so give each its own containerPort", port["containerPort"])
		}
	}
	return nil
}

// passOnHostnames gives an alias's names to the next one of its address, since all of them count.
func passOnHostnames(alias any, later []any) {
	fields, _ := alias.(map[string]any)
	earlier, _ := fields["hostnames"].([]any)
	for _, item := range later {
		next, _ := item.(map[string]any)
		if next != nil && reflect.DeepEqual(next["ip"], fields["ip"]) {
			own, _ := next["hostnames"].([]any)
			next["hostnames"] = slices.Concat(earlier, own)
			return
		}
	}
}

// keyedList is one such list in an object.
type keyedList struct {
	parent map[string]any
	name   string
	path   fieldpath.Path
	keys   []string
	items  []any
}

func (l keyedList) keyOf(item any) fieldpath.PathElement {
	if l.keys == nil {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	var key []value.Field
	for _, name := range l.keys {
		part := fields[name]
		if name == "protocol" && part == nil {
			part = "TCP"
		}
		key = append(key, value.Field{Name: name, Value: value.NewValueInterface(part)})
	}
	return fieldpath.KeyElement(key...)
}

// shadowed returns the indexes of the items whose key comes again.
func (l keyedList) shadowed() (indexes []int) {
	var later fieldpath.PathElementSet
	for i, item := range slices.Backward(l.items) {
		fields, _ := item.(map[string]any)
		if l.keys != nil && fields[l.keys[0]] == nil {
			continue // The server says what it lacks.
		}
		key := l.keyOf(item)
		if later.Has(key) {
			indexes = append(indexes, i)
		}
		later.Insert(key)
	}
	slices.Reverse(indexes)
	return indexes
}

func eachKeyedList(id object.ID, obj *unstructured.Unstructured, visit func(keyedList)) {
	inMetadata.walk(obj.Object["metadata"], fieldpath.MakePathOrDie("metadata"), visit)
	if lists := listsOf(id); lists != nil {
		lists.walk(obj.Object, nil, visit)
	}
}

// walk gives paths as managedFields has them, where the lists on the way are keyed by name.
func (lists keyedLists) walk(node any, path fieldpath.Path, visit func(keyedList)) {
	switch node := node.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(node)) {
			if len(path) == 0 && (name == "metadata" || name == "status") {
				continue
			}
			below := append(path, fieldpath.FieldNameElement(name)) //nolint:gocritic // Visitors copy what they keep.
			items, isList := node[name].([]any)
			keys, isKeyed := lists[name]
			if isList && isKeyed {
				visit(keyedList{parent: node, name: name, path: below, keys: keys, items: items})
			} else {
				lists.walk(node[name], below, visit)
			}
		}
	case []any:
		for i, item := range node {
			element := fieldpath.IndexElement(i)
			if fields, _ := item.(map[string]any); fields["name"] != nil {
				element = keyedList{keys: []string{"name"}}.keyOf(item)
			}
			lists.walk(item, append(path, element), visit)
		}
	}
}

// PathName names a field for people, as in spec.containers[main].env[A].
func PathName(path fieldpath.Path) string {
	var name strings.Builder
	for _, element := range path {
		switch {
		case element.FieldName != nil:
			name.WriteString("." + *element.FieldName)
		case element.Key != nil && len(*element.Key) > 0:
			fmt.Fprintf(&name, "[%v]", (*element.Key)[0].Value.Unstructured())
		case element.Value != nil:
			fmt.Fprintf(&name, "[%v]", (*element.Value).Unstructured())
		case element.Index != nil:
			fmt.Fprintf(&name, "[%d]", *element.Index)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}
