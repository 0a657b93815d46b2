package config

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// checkShape compares a value with the Go type that will hold it, so that a
// fault is reported with its line. node is where the value was written.
func checkShape(d yamldoc.Document, node *yaml.Node, value any, field reflect.StructField, t reflect.Type) error {
	want := func(what string) error { return files.Errorf(d.At(node), "%s must be %s", keyOf(field), what) }
	if value == nil {
		return nil
	}
	text, isText := value.(string)
	if parser, ok := reflect.New(t).Interface().(encoding.TextUnmarshaler); ok {
		if err := parser.UnmarshalText([]byte(text)); err != nil {
			return want(err.Error())
		}
		return nil
	}
	if slices.Contains([]reflect.Type{reflect.TypeFor[Span](), reflect.TypeFor[Quorum](), reflect.TypeFor[Pruning](), reflect.TypeFor[Retries]()}, t) {
		encoded, _ := json.Marshal(value) // It came from YAML that is also JSON.
		if err := json.Unmarshal(encoded, reflect.New(t).Interface()); err != nil {
			return want(err.Error())
		}
		return nil
	}
	fields, isMapping := value.(map[string]any)
	switch {
	case t.Kind() == reflect.String && takesObjects(field) && isMapping:
		return checkFields(d, node, fields, reflect.TypeFor[Dependency]())
	case t == reflect.TypeFor[Remote]() && isText, t == reflect.TypeFor[json.RawMessage]() && isMapping:
		return nil
	case (t == reflect.TypeFor[json.RawMessage]() || t.Kind() == reflect.Struct || t.Kind() == reflect.Map) && !isMapping:
		return want("a mapping")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return checkShape(d, node, value, field, t.Elem())
	case reflect.Struct:
		return checkFields(d, node, fields, t)
	case reflect.Map:
		for _, key := range sortedKeys(fields) {
			if _, isText := fields[key].(string); !isText {
				return files.Errorf(d.At(yamldoc.FindKey(node, key)), `%s.%s must be text; write "" for none`, keyOf(field), key)
			}
		}
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			return want("a list")
		}
		for i, item := range items {
			if item == nil {
				return files.Errorf(d.At(itemNode(node, i)), "%s has an empty item", keyOf(field))
			}
			if err := checkShape(d, itemNode(node, i), item, field, t.Elem()); err != nil {
				return err
			}
		}
	case reflect.Bool:
		if _, ok := value.(bool); !ok {
			return want("true or false")
		}
	case reflect.Float64:
		if encoded, _ := json.Marshal(value); json.Unmarshal(encoded, new(float64)) != nil {
			return want("a number")
		}
	case reflect.Int:
		var n uint32
		if encoded, _ := json.Marshal(value); json.Unmarshal(encoded, &n) != nil {
			return want("a whole number, zero or more")
		}
	default:
		if choices := enumOf(field); choices != nil && !slices.Contains(choices, text) {
			return want(strings.Join(choices, " or "))
		}
		if !isText {
			return want("text; put it in quotes")
		}
	}
	return nil
}

func checkFields(d yamldoc.Document, node *yaml.Node, fields map[string]any, t reflect.Type) error {
	known := map[string]reflect.StructField{}
	var names []string
	for _, field := range fieldsOf(t) {
		known[keyOf(field)], names = field, append(names, keyOf(field))
	}
	for _, key := range sortedKeys(fields) {
		field, ok := known[key]
		if !ok {
			return files.Errorf(d.At(yamldoc.FindKey(node, key)), "unknown key %q%s", key, hintFor(key, names, t))
		}
		if err := checkShape(d, yamldoc.Find(node, key), fields[key], field, field.Type); err != nil {
			return err
		}
	}
	return nil
}

// hintFor knows that a unit's key is more often in the wrong place than misspelt.
func hintFor(key string, known []string, in reflect.Type) string {
	isOfUnits := slices.ContainsFunc(fieldsOf(reflect.TypeFor[Unit]()), func(field reflect.StructField) bool { return keyOf(field) == key })
	if isOfUnits && in != reflect.TypeFor[Unit]() {
		return "; it belongs directly in a unit, or in defaults"
	}
	return prose.Hint(key, known)
}

// fieldsOf has an embedded struct's fields in its place, as JSON does, and none that a file cannot write.
func fieldsOf(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool { return field.Anonymous || field.Tag.Get("hidden") != "" })
}

func itemNode(list *yaml.Node, i int) *yaml.Node {
	if list = yamldoc.Deref(list); list.Kind == yaml.SequenceNode {
		return list.Content[i]
	}
	return list
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if key == "" {
		return "the file"
	}
	return key
}

// takesObjects reports whether a list of names may have Dependencies among them.
func takesObjects(field reflect.StructField) bool { return field.Tag.Get("objects") != "" }

func enumOf(field reflect.StructField) []string {
	if tag := field.Tag.Get("enum"); tag != "" {
		return strings.Split(tag, ",")
	}
	return nil
}

// decode fills a struct from values whose shape has been checked.
func decode[T Unit | PruneLimit | []Notification | Cluster | Fleet | Plans | []Team | Prometheus](values any, into *T) error {
	encoded, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	if err != nil {
		return fmt.Errorf("cannot decode the settings: %w", err)
	}
	return nil
}
