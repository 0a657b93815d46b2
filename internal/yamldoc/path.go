package yamldoc

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Follow returns the deepest node on a field's path as the API server writes it, such as
// .spec.ports[port=80].name or spec.ports[0].name, and whether that is the field itself.
func Follow(root *yaml.Node, path string) (deepest *yaml.Node, isField bool) {
	rest := "." + strings.TrimPrefix(path, ".")
	deepest = root
	for value := root; rest != ""; {
		var place *yaml.Node
		place, value, rest = step(Deref(value), rest)
		if place == nil {
			return deepest, false
		}
		deepest = place
	}
	return deepest, true
}

// step returns where the first part of a path is written, the value there, and the other parts.
func step(node *yaml.Node, path string) (place, value *yaml.Node, rest string) {
	switch node.Kind {
	case yaml.MappingNode:
		return stepByKey(node, path)
	case yaml.SequenceNode:
		selector, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		item := itemOf(node, selector)
		return item, item, rest
	default:
		return nil, nil, ""
	}
}

// stepByKey takes the longest key that fits, since a key may hold dots.
func stepByKey(mapping *yaml.Node, path string) (key, value *yaml.Node, rest string) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		for _, written := range []string{"." + pair[0].Value, "[" + pair[0].Value + "]"} {
			after, fits := strings.CutPrefix(path, written)
			endsThere := after == "" || after[0] == '.' || after[0] == '['
			if fits && endsThere && (key == nil || len(after) < len(rest)) {
				key, value, rest = pair[0], pair[1], after
			}
		}
	}
	return key, value, rest
}

// itemOf takes an index, or keys with values. A key that an item lacks may have that value by default.
func itemOf(list *yaml.Node, selector string) *yaml.Node {
	if i, err := strconv.Atoi(selector); err == nil && i >= 0 && i < len(list.Content) {
		return list.Content[i]
	}
	for _, item := range list.Content {
		var agree, differ int
		for pair := range strings.SplitSeq(selector, ",") {
			key, want, _ := strings.Cut(pair, "=")
			switch have := Find(item, key); {
			case have == item:
			case have.Value == strings.Trim(want, `"`):
				agree++
			default:
				differ++
			}
		}
		if agree > 0 && differ == 0 {
			return item
		}
	}
	return nil
}
