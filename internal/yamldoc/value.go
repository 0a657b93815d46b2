package yamldoc

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
)

// Value converts a node of d to the values of encoding/json, with aliases and
// merge keys expanded. Like kubectl it reads unquoted yes, no, on and off as
// booleans. Integers keep all their digits, and dates stay text.
func (d Document) Value(node *yaml.Node) (any, error) {
	return (&converter{Document: d}).value(node, 0)
}

// Lenient returns the document as Helm reads it, through sigs.k8s.io/yaml. A key that
// is given or merged in again replaces the earlier one, and a key that is no text is converted.
func (d Document) Lenient(onRepeat func(object.Position)) Document {
	d.onRepeat = onRepeat
	return d
}

func (d Document) isLenient() bool { return d.onRepeat != nil }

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
	// merged has the keys whose value has come from <<.
	var merged map[string]bool
	for i := 0; i < len(node.Content); i += 2 {
		key, err := c.key(node.Content[i])
		if err != nil {
			return nil, err
		}
		value, err := c.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if Deref(node.Content[i]).ShortTag() == "!!merge" {
			if merged, err = c.merge(node, fields, merged, value); err != nil {
				return nil, err
			}
			continue
		}
		if _, isSet := fields[key]; isSet && !merged[key] {
			if !c.isLenient() {
				return nil, files.Errorf(c.At(node.Content[i]), "duplicate key %q", key)
			}
			c.onRepeat(c.At(node.Content[i]))
		}
		fields[key] = value
		delete(merged, key)
	}
	return fields, nil
}

func (c *converter) key(node *yaml.Node) (string, error) {
	if err := c.count(node); err != nil {
		return "", err
	}
	key := Deref(node)
	if key.Kind != yaml.ScalarNode {
		return "", files.Errorf(c.At(key), "a key must be text; is this an unrendered {{ template }}?")
	}
	if !c.isLenient() {
		return key.Value, nil
	}
	value, err := c.scalar(key)
	return fmt.Sprint(value), err
}

// merge adds the keys of a mapping, or of a list of them in which earlier ones win. It returns merged with those keys.
func (c *converter) merge(node *yaml.Node, fields map[string]any, merged map[string]bool, value any) (map[string]bool, error) {
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	all := map[string]any{}
	for _, source := range slices.Backward(sources) {
		defaults, ok := source.(map[string]any)
		if !ok {
			return nil, files.Errorf(c.At(node), "<< needs a mapping or a list of mappings")
		}
		maps.Copy(all, defaults)
	}
	if merged == nil {
		merged = map[string]bool{}
	}
	for key, item := range all {
		if _, isSet := fields[key]; !isSet || c.isLenient() {
			fields[key], merged[key] = item, true
		}
	}
	return merged, nil
}

// IsAmbiguous reports whether a node has a word that kubectl and kustomize read differently, such as an unquoted off or date.
func IsAmbiguous(node *yaml.Node) bool {
	if node.Kind == yaml.ScalarNode {
		_, isBoolean := yaml11Booleans[node.Value]
		return isBoolean && node.Style == 0 || node.ShortTag() == "!!timestamp"
	}
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, IsAmbiguous)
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
