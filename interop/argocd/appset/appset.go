// Package appset evaluates an Argo CD ApplicationSet for one cluster, as its controller would.
// Parameters and templates are whatever people write, and so are raw maps here.
package appset

import (
	"encoding/json"
	"fmt"

	"dario.cat/mergo"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// maxParameters bounds what any one generator gives.
const maxParameters = 10_000

var errTooMany = fmt.Errorf("a generator gives more than the limit of %d sets of parameters", maxParameters)

// Search asks for the folders or the files of a repository that match a pattern.
type Search struct {
	URL, Revision, Pattern string
	ForFiles               bool
}

// Found has each name with its content, which for a folder is empty.
type Found map[string][]byte

type spec struct {
	Generators    []json.RawMessage `json:"generators"`
	Template      map[string]any    `json:"template"`
	TemplatePatch string            `json:"templatePatch"`
	SyncPolicy    struct {
		PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion"`
	} `json:"syncPolicy"`
	syntax
}

type evaluation struct {
	spec
	set    foreign.Set
	search func(Search) (Found, error)
}

// Evaluate returns the Applications as JSON.
func Evaluate(set foreign.Set, search func(Search) (Found, error)) (applications [][]byte, err error) {
	e := &evaluation{set: set, search: search}
	if err := json.Unmarshal(set.Spec, &e.spec); err != nil {
		return nil, err
	}
	if err := e.checkOptions(); err != nil {
		return nil, err
	}
	for i, written := range e.Generators {
		all, own, err := e.generate(written, nil)
		if err != nil {
			return nil, fmt.Errorf("generators[%d]: %w", i, err)
		}
		// A generator's own template wins, field by field.
		if err := mergo.Merge(&own, e.Template); err != nil {
			return nil, err
		}
		for _, values := range all {
			application, err := e.application(own, values)
			if err != nil {
				return nil, err
			}
			applications = append(applications, application)
		}
	}
	return applications, nil
}

func (e *evaluation) application(template map[string]any, values parameters) ([]byte, error) {
	filled, err := e.fillAll(template, values)
	if err != nil {
		return nil, fmt.Errorf("template: %w", err)
	}
	fields, _ := filled.(map[string]any)
	application := &unstructured.Unstructured{Object: fields}
	application.SetAPIVersion(policy.ArgoGroup + "/v1alpha1")
	application.SetKind("Application")
	if len(application.GetFinalizers()) == 0 && !e.SyncPolicy.PreserveResourcesOnDeletion {
		application.SetFinalizers([]string{"resources-finalizer.argocd.argoproj.io"})
	}
	project, _, _ := unstructured.NestedString(fields, "spec", "project")
	if application, err = e.patched(application, values); err != nil {
		return nil, fmt.Errorf("templatePatch: %w", err)
	}
	// No patch can lead to another project or namespace.
	application.SetNamespace(e.set.Namespace)
	if err := unstructured.SetNestedField(application.Object, project, "spec", "project"); err != nil {
		return nil, err
	}
	return application.MarshalJSON()
}

func (e *evaluation) patched(application *unstructured.Unstructured, values parameters) (*unstructured.Unstructured, error) {
	text, err := e.fill(e.TemplatePatch, values)
	if err != nil {
		return nil, err
	}
	patch, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || string(patch) == "null" {
		return application, err
	}
	original, _ := application.MarshalJSON() // It came from JSON.
	merged, err := jsonpatch.MergePatch(original, patch)
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	return patched, patched.UnmarshalJSON(merged)
}
