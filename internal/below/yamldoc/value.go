package yamldoc

import (
	"encoding/json"
	"math"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/below/files"
)

// Value converts a node of d to the values of encoding/json, with aliases and
// merge keys expanded. Like kubectl it reads unquoted yes, no, on and off as
// booleans. Integers keep all their digits, and dates stay text.
func (d Document) Value(node *yaml.Node) (any, error) {
	return (&converter{Document: d}).value(node, 0)
}

// Values returns the value of each document in a file.
func Values(file string, content []byte) ([]any, error) {
	documents, err := Parse(file, content)
	values := make([]any, len(documents))
	for i := 0; err == nil && i < len(documents); i++ {
		values[i], err = documents[i].Value(documents[i].Root)
	}
	return values, err
}

type converter struct {
	Document
	openAliases int
}

// expansion is what aliases have added to one file.
type expansion struct{ nodes, bytes int }

func (c *converter) value(node *yaml.Node, depth int) (any, error) {
	if depth > maxDepth {
		return nil, files.Errorf(c.At(node), "nested more than %d levels deep, or an anchor contains itself", maxDepth)
	}
	if err := c.count(node); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.openAliases++
		defer func() { c.openAliases-- }()
		return c.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		return c.sequence(node, depth)
	default:
		return c.scalar(node)
	}
}

func (c *converter) count(node *yaml.Node) error {
	if c.openAliases == 0 && node.Kind != yaml.AliasNode {
		return nil
	}
	c.expanded.nodes++
	if c.expanded.bytes += len(Deref(node).Value); c.expanded.nodes > maxAliasedNodes || c.expanded.bytes > maxAliasedBytes {
		return files.Errorf(c.At(node), "aliases expand to more than %d values or %d MiB", maxAliasedNodes, maxAliasedBytes>>20)
	}
	return nil
}

func (c *converter) sequence(node *yaml.Node, depth int) (any, error) {
	items := make([]any, len(node.Content))
	for i, child := range node.Content {
		var err error
		if items[i], err = c.value(child, depth+1); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (c *converter) mapping(node *yaml.Node, depth int) (any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []any
	for i := 0; i < len(node.Content); i += 2 {
		key := Deref(node.Content[i])
		if err := c.count(node.Content[i]); err != nil {
			return nil, err
		}
		if key.Kind != yaml.ScalarNode {
			return nil, files.Errorf(c.At(key), "a key must be text; is this an unrendered {{ template }}?")
		}
		value, err := c.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		_, duplicate := fields[key.Value]
		switch list, isList := value.([]any); {
		case key.ShortTag() == "!!merge" && isList:
			merged = append(merged, list...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case duplicate:
			return nil, files.Errorf(c.At(node.Content[i]), "duplicate key %q", key.Value)
		default:
			fields[key.Value] = value
		}
	}
	return fields, c.merge(node, fields, merged)
}

// merge adds the keys that fields lacks. Earlier sources win.
func (c *converter) merge(node *yaml.Node, fields map[string]any, sources []any) error {
	for _, source := range sources {
		defaults, ok := source.(map[string]any)
		if !ok {
			return files.Errorf(c.At(node), "<< needs a mapping or a list of mappings")
		}
		for key, value := range defaults {
			if _, set := fields[key]; !set {
				fields[key] = value
			}
		}
	}
	return nil
}

var (
	decimalInteger = regexp.MustCompile(`^-?[1-9][0-9]*$`)
	yaml11Booleans = map[string]bool{
		"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
		"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
	}
)

func (c *converter) scalar(node *yaml.Node) (any, error) {
	switch tag := node.ShortTag(); tag {
	case "!!int", "!!float", "!!bool", "!!null", "!!binary":
		if node.Style == 0 && decimalInteger.MatchString(node.Value) {
			return json.Number(node.Value), nil
		}
		var value any
		err := node.Decode(&value)
		if number, ok := value.(float64); err != nil || ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
			return nil, files.Errorf(c.At(node), "this is no %s that JSON can hold; quote it if it is text", tag)
		}
		return value, nil
	default:
		if value, ok := yaml11Booleans[node.Value]; ok && node.Style == 0 {
			return value, nil
		}
		return node.Value, nil
	}
}
