package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Deref returns what an alias stands for, and any other node as it is.
func Deref(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// Find returns the deepest node that exists on a path of mapping keys.
func Find(node *yaml.Node, keys ...string) *yaml.Node {
	mapping := Deref(node)
	for i := 0; len(keys) > 0 && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == keys[0] {
			return Find(mapping.Content[i+1], keys[1:]...)
		}
	}
	return node
}

// FindKey returns the node of a mapping's key, or the mapping if it has none.
func FindKey(node *yaml.Node, key string) *yaml.Node {
	mapping := Deref(node)
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i]
		}
	}
	return node
}

// Select returns the nodes on a path of keys in any letter case, through every
// item of a list and through merge keys. The document's Value must have been
// read, which shows that no anchor contains itself.
func Select(node *yaml.Node, keys ...string) (found []*yaml.Node) {
	switch node = Deref(node); {
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			found = append(found, Select(item, keys...)...)
		}
	case len(keys) == 0:
		found = append(found, node)
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			if strings.EqualFold(pair[0].Value, keys[0]) {
				found = append(found, Select(pair[1], keys[1:]...)...)
			} else if pair[0].ShortTag() == "!!merge" {
				found = append(found, Select(pair[1], keys...)...)
			}
		}
	}
	return found
}

// Search returns the first scalar below node that contains text, or else node.
func Search(node *yaml.Node, text string) *yaml.Node {
	for _, child := range node.Content {
		if found := Search(child, text); found.Kind == yaml.ScalarNode && strings.Contains(found.Value, text) {
			return found
		}
	}
	return node
}
