package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
)

const schemaFile = "../../docs/holdfast.schema.json"

var update = flag.Bool("update", false, "write the JSON Schema from the Go types")

type schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Ref         string            `json:"$ref,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        string            `json:"type,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Minimum     *int              `json:"minimum,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Additional  *bool             `json:"additionalProperties,omitempty"`
	OneOf       []schema          `json:"oneOf,omitempty"`
	Definitions map[string]schema `json:"$defs,omitempty"`
}

func schemaOf(t *testing.T, of reflect.Type) schema {
	switch kind := of.Kind(); {
	case of == reflect.TypeFor[Unit]():
		return schema{Ref: "#/$defs/unit"}
	case of == reflect.TypeFor[Remote]():
		return schema{OneOf: []schema{{Type: "string"}, objectSchema(t, of)}}
	case of == reflect.TypeFor[json.RawMessage](), kind == reflect.Map:
		return schema{Type: "object"}
	case of == reflect.TypeFor[Span](), of == reflect.TypeFor[Quorum]():
		return schema{OneOf: []schema{{Type: "string"}, {Type: "integer"}}}
	case of == reflect.TypeFor[Pruning]():
		return schema{OneOf: []schema{{Type: "boolean"}, {Type: "string", Enum: []string{string(PruneConfirmed)}}}}
	case of == reflect.TypeFor[Retries]():
		return schema{Type: "integer", Minimum: new(int(ForEver))}
	case kind == reflect.Float64:
		return schema{Type: "number"}
	case kind == reflect.String, of == reflect.TypeFor[Duration]():
		return schema{Type: "string"}
	case kind == reflect.Bool:
		return schema{Type: "boolean"}
	case kind == reflect.Int:
		return schema{Type: "integer", Minimum: new(0)}
	case kind == reflect.Pointer:
		return schemaOf(t, of.Elem())
	case kind == reflect.Slice:
		return schema{Type: "array", Items: new(schemaOf(t, of.Elem()))}
	default:
		return objectSchema(t, of)
	}
}

func objectSchema(t *testing.T, of reflect.Type) schema {
	s := schema{Type: "object", Properties: map[string]schema{}, Additional: new(false)}
	for _, field := range fieldsOf(of) {
		property := schemaOf(t, field.Type)
		if property.Description, property.Enum = field.Tag.Get("doc"), enumOf(field); property.Description == "" {
			t.Errorf("%s.%s has no doc tag", of.Name(), field.Name)
		}
		if property.Items != nil {
			property.Items.Enum, property.Enum = property.Enum, nil
		}
		if takesObjects(field) {
			property.Items = &schema{OneOf: []schema{*property.Items, objectSchema(t, reflect.TypeFor[Dependency]())}}
		}
		if s.Properties[keyOf(field)] = property; !strings.Contains(field.Tag.Get("json"), ",omit") {
			s.Required = append(s.Required, keyOf(field))
		}
	}
	return s
}

func TestSchemaMatchesTheTypes(t *testing.T) {
	root := objectSchema(t, reflect.TypeFor[File]())
	root.Dialect, root.Definitions = "https://json-schema.org/draft/2020-12/schema", map[string]schema{"unit": objectSchema(t, reflect.TypeFor[Unit]())}
	want, err := json.MarshalIndent(root, "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(schemaFile, want, 0o600)
	}
	if have, _ := os.ReadFile(schemaFile); err != nil || string(have) != string(want) {
		t.Errorf("the schema is out of date (%v); run go test ./agent/config -update", err)
	}
}
