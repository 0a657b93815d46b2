package lint

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// definitions holds custom resources against their CRDs, with the API server's own code.
type definitions struct {
	// byGroup parses a group's CRDs only once it has an object.
	byGroup map[string]func() []definition
	// mutated has the API groups whose objects a webhook may complete before they are judged.
	mutated sets.Set[string]
}

type definition struct {
	kind     string
	versions map[string]func() *validator
}

func newDefinitions(items []item, more []object.Manifest) definitions {
	d, crds := definitions{byGroup: map[string]func() []definition{}, mutated: sets.New[string]()}, map[string][]object.Manifest{}
	all := slices.Clone(more)
	for _, i := range items {
		all = append(all, i.Manifest)
	}
	for _, m := range all {
		var webhooks admissionv1.MutatingWebhookConfiguration
		if _, group, _ := strings.Cut(m.ID.Name, "."); m.ID.GroupKind() == kinds.CRD {
			crds[group] = append(crds[group], m)
		} else if m.ID.Kind == "MutatingWebhookConfiguration" && json.Unmarshal(m.JSON, &webhooks) == nil {
			for _, webhook := range webhooks.Webhooks {
				for _, rule := range webhook.Rules {
					d.mutated.Insert(rule.APIGroups...)
				}
			}
		}
	}
	for group, manifests := range crds {
		d.byGroup[group] = sync.OnceValue(func() []definition { return parseDefinitions(manifests) })
	}
	return d
}

func parseDefinitions(manifests []object.Manifest) (all []definition) {
	for _, m := range manifests {
		var crd apiextensionsv1.CustomResourceDefinition
		if json.Unmarshal(m.JSON, &crd) != nil {
			continue
		}
		d := definition{kind: crd.Spec.Names.Kind, versions: map[string]func() *validator{}}
		for _, v := range crd.Spec.Versions {
			if v.Served {
				d.versions[v.Name] = sync.OnceValue(func() *validator { return newValidator(v.Schema) })
			}
		}
		all = append(all, d)
	}
	return all
}

func (d definitions) check(i item) (fewest []flaw) {
	ofGroup := d.byGroup[i.ID.Group]
	if ofGroup == nil {
		return nil
	}
	var names []string
	// Two charts may bring the same CRD, and either may be the one that the cluster has.
	for _, definition := range ofGroup() {
		if names = append(names, definition.kind); definition.kind != i.ID.Kind {
			continue
		}
		flaws := d.checkAgainst(definition, i)
		if len(flaws) == 0 {
			return nil
		}
		if fewest == nil || len(flaws) < len(fewest) {
			fewest = flaws
		}
	}
	// An operator may install more of its group.
	if meant := prose.Meant(i.ID.Kind, names); fewest == nil && meant != "" && len(meant)-len(i.ID.Kind) < 3 && len(i.ID.Kind)-len(meant) < 3 {
		return []flaw{{Notice, "kind", fmt.Sprintf("no CRD here has the kind %s; the nearest is %s", i.ID.Kind, meant)}}
	}
	return fewest
}

func (d definitions) checkAgainst(definition definition, i item) (flaws []flaw) {
	obj := &unstructured.Unstructured{}
	_ = obj.UnmarshalJSON(i.JSON) // A render made it.
	delete(obj.Object, "status")
	version := obj.GroupVersionKind().Version
	if definition.versions[version] == nil {
		return []flaw{{Problem, "apiVersion", "its CRD does not serve the version " + version + prose.Hint(version, slices.Collect(maps.Keys(definition.versions)))}}
	}
	v := definition.versions[version]()
	if v == nil {
		return nil
	}
	for _, path := range v.prune(obj.Object) {
		flaws = append(flaws, flaw{Problem, path, fmt.Sprintf("a %s has no field %s%s", i.ID.Kind, path, prose.Hint(lastKey(path), v.siblingsOf(path)))})
	}
	// A misspelt field would be named again as a missing one.
	if len(flaws) > 0 || !i.hasRealValues() {
		return flaws
	}
	level := Problem
	if d.mutated.HasAny(i.ID.Group, "*") {
		level = Notice
	}
	for _, refusal := range v.validate(obj.Object) {
		flaws = append(flaws, flaw{level, refusal.Field, describe(refusal, i)})
	}
	return flaws
}

func describe(refusal *field.Error, i item) string {
	if i.Sensitive {
		refusal.BadValue = field.OmitValueType{}
	}
	return prose.Line(strings.TrimPrefix(refusal.Error(), "<nil>: "), 500)
}

// validator is the schema of one version.
type validator struct {
	schema *structural.Structural
	values validation.SchemaValidator
	rules  func() *cel.Validator
}

// newValidator returns nil for a schema that is missing or is not structural, which says nothing of an object.
func newValidator(given *apiextensionsv1.CustomResourceValidation) *validator {
	var props apiextensions.JSONSchemaProps
	if given == nil || given.OpenAPIV3Schema == nil || apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(given.OpenAPIV3Schema, &props, nil) != nil {
		return nil
	}
	schema, err := structural.NewStructural(&props)
	if err != nil || len(structural.ValidateStructural(nil, schema)) > 0 {
		return nil
	}
	values, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return nil
	}
	return &validator{schema, values, sync.OnceValue(func() *cel.Validator { return cel.NewValidator(schema, true, celconfig.PerCallLimit) })}
}

// prune removes the fields that the schema does not have, and returns their paths.
func (v *validator) prune(obj map[string]any) []string {
	_, _, inMetadata, _ := objectmeta.GetObjectMetaWithOptions(obj, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true}) // A render has checked the types.
	return append(inMetadata, pruning.PruneWithOptions(obj, v.schema, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
}

// validate takes the server's steps for a new object, in its order.
func (v *validator) validate(obj map[string]any) field.ErrorList {
	defaulting.PruneNonNullableNullsWithoutDefaults(obj, v.schema)
	defaulting.Default(obj, v.schema)
	if refusals := validation.ValidateCustomResource(nil, obj, v.values); len(refusals) > 0 {
		return refusals
	}
	refusals, _ := v.rules().Validate(context.Background(), nil, v.schema, obj, nil, celconfig.RuntimeCELCostBudget)
	return refusals
}

// siblingsOf returns the fields that may stand where a path ends.
func (v *validator) siblingsOf(path string) []string {
	keys, schema := strings.Split(path, "."), v.schema
	for _, key := range keys[:len(keys)-1] {
		name, _, _ := strings.Cut(key, "[")
		if next, isField := schema.Properties[name]; isField {
			schema = &next
		} else if schema.AdditionalProperties != nil && schema.AdditionalProperties.Structural != nil {
			schema = schema.AdditionalProperties.Structural
		} else {
			return nil
		}
		for schema.Items != nil {
			schema = schema.Items
		}
	}
	return slices.Sorted(maps.Keys(schema.Properties))
}
