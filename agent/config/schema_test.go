package config

import (
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/manual"
)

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

func TestSchemasMatchTheTypes(t *testing.T) {
	unit := objectSchema(t, reflect.TypeFor[Unit]())
	only := func(value string) schema { return schema{Type: "string", Enum: []string{value}} }
	declaration := schema{Type: "object", Additional: new(false), Required: []string{"apiVersion", "kind", "metadata", "spec"}, Properties: map[string]schema{
		"apiVersion": only(apiVersion), "kind": only("Unit"), "metadata": {Type: "object", Required: []string{"name"}}, "spec": {Ref: "#/$defs/unit"},
	}}
	for name, root := range map[string]schema{"holdfast": objectSchema(t, reflect.TypeFor[File]()), "unit": declaration} {
		root.Dialect, root.Definitions = "https://json-schema.org/draft/2020-12/schema", map[string]schema{"unit": unit}
		text, err := json.MarshalIndent(root, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		manual.Is(t, "../../docs/"+name+".schema.json", string(text)+"\n")
	}
}

func TestTheReferenceHasEveryKey(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/holdfast-yaml.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(where string, s schema)
	visit = func(where string, s schema) {
		for key, inner := range s.Properties {
			if !regexp.MustCompile("[`.]" + key + "[`.:]").Match(page) {
				t.Errorf("the reference lacks %s%s", where, key)
			}
			visit(where+key+".", inner)
		}
		for _, inner := range append(s.OneOf, *cmp.Or(s.Items, &schema{})) {
			if inner.Properties != nil || inner.OneOf != nil {
				visit(where, inner)
			}
		}
	}
	visit("", objectSchema(t, reflect.TypeFor[File]()))
	visit("units.", objectSchema(t, reflect.TypeFor[Unit]()))
}
