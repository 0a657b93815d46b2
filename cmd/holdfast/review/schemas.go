package review

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// lossesOf names what a CRD no longer takes, which may be in objects that git does not have.
func lossesOf(before, after *unstructured.Unstructured) []diff.Highlight {
	if before == nil || after == nil {
		return nil
	}
	var lost []string
	is := schemasOf(after)
	for version, was := range schemasOf(before) {
		if now, isServed := is[version]; isServed {
			lost = append(lost, lostFrom(was, now, "")...)
		} else {
			lost = append(lost, "the version "+version)
		}
	}
	if slices.Sort(lost); lost == nil {
		return nil
	}
	return []diff.Highlight{{Topic: diff.Schema, Text: "loses " + prose.List(slices.Compact(lost), 3)}}
}

func schemasOf(obj *unstructured.Unstructured) map[string]apiextensionsv1.JSONSchemaProps {
	var crd apiextensionsv1.CustomResourceDefinition
	encoded, _ := obj.MarshalJSON()   // It came from JSON.
	_ = json.Unmarshal(encoded, &crd) // What does not fit, the server refuses.
	served := map[string]apiextensionsv1.JSONSchemaProps{}
	for _, v := range crd.Spec.Versions {
		if v.Served {
			served[v.Name] = *cmp.Or(cmp.Or(v.Schema, &apiextensionsv1.CustomResourceValidation{}).OpenAPIV3Schema, &apiextensionsv1.JSONSchemaProps{})
		}
	}
	return served
}

func lostFrom(was, is apiextensionsv1.JSONSchemaProps, path string) (lost []string) {
	for _, value := range was.Enum {
		if is.Enum != nil && !slices.ContainsFunc(is.Enum, func(other apiextensionsv1.JSON) bool { return bytes.Equal(other.Raw, value.Raw) }) {
			lost = append(lost, fmt.Sprintf("%s in %s", value.Raw, path))
		}
	}
	if was.Items != nil && is.Items != nil && was.Items.Schema != nil && is.Items.Schema != nil {
		lost = append(lost, lostFrom(*was.Items.Schema, *is.Items.Schema, path)...)
	}
	for name, field := range was.Properties {
		below := strings.TrimPrefix(path+"."+name, ".")
		if now, stays := is.Properties[name]; stays && below != "status" {
			lost = append(lost, lostFrom(field, now, below)...)
		} else if !stays && !ptr.Deref(is.XPreserveUnknownFields, false) {
			lost = append(lost, below)
		}
	}
	return lost
}

// dropDescriptions reports whether a CRD had any. They are most of its text.
func dropDescriptions(value any) (dropped bool) {
	switch value := value.(type) {
	case map[string]any:
		if _, dropped = value["description"].(string); dropped {
			delete(value, "description")
		}
		return dropDescriptions(slices.Collect(maps.Values(value))) || dropped
	case []any:
		for _, item := range value {
			dropped = dropDescriptions(item) || dropped
		}
	}
	return dropped
}
