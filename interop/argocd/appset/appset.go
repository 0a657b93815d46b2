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

	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// maxParameters bounds what any one generator gives.
const maxParameters = 10_000

var errTooMany = fmt.Errorf("a generator gives more than the limit of %d sets of parameters", maxParameters)

type spec struct {
	Generators    []json.RawMessage `json:"generators"`
	Template      map[string]any    `json:"template"`
	TemplatePatch string            `json:"templatePatch"`
	Strategy      strategy          `json:"strategy"`
	SyncPolicy    struct {
		PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion"`
	} `json:"syncPolicy"`
	syntax
}

type evaluation struct {
	spec
	set    application.Set
	search worker.Ask[Search, Found]
}

// Evaluate returns the Applications as JSON.
func Evaluate(set application.Set, search worker.Ask[Search, Found]) (applications [][]byte, err error) {
	e := &evaluation{set: set, search: search}
	if err := json.Unmarshal(set.Spec, &e.spec); err != nil {
		return nil, err
	}
	if err := e.checkOptions(); err != nil {
		return nil, err
	}
	var made []*unstructured.Unstructured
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
			generated, err := e.application(own, values)
			if err != nil {
				return nil, err
			}
			made = append(made, generated)
		}
	}
	if err := e.Strategy.order(made); err != nil {
		return nil, err
	}
	for _, app := range made {
		encoded, _ := app.MarshalJSON() // It came from JSON.
		applications = append(applications, encoded)
	}
	return applications, nil
}

func (e *evaluation) application(template map[string]any, values parameters) (*unstructured.Unstructured, error) {
	filled, err := e.fillAll(template, values)
	if err != nil {
		return nil, fmt.Errorf("template: %w", err)
	}
	fields, _ := filled.(map[string]any)
	app := &unstructured.Unstructured{Object: fields}
	app.SetAPIVersion(argocd.Group + "/v1alpha1")
	app.SetKind("Application")
	if len(app.GetFinalizers()) == 0 && !e.SyncPolicy.PreserveResourcesOnDeletion {
		app.SetFinalizers([]string{"resources-finalizer.argocd.argoproj.io"})
	}
	project, _, _ := unstructured.NestedString(fields, "spec", "project")
	if app, err = e.patched(app, values); err != nil {
		return nil, fmt.Errorf("templatePatch: %w", err)
	}
	// No patch can lead to another project or namespace.
	app.SetNamespace(e.set.Namespace)
	return app, unstructured.SetNestedField(app.Object, project, "spec", "project")
}

func (e *evaluation) patched(app *unstructured.Unstructured, values parameters) (*unstructured.Unstructured, error) {
	text, err := e.fill(e.TemplatePatch, values)
	if err != nil {
		return nil, err
	}
	patch, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || string(patch) == "null" {
		return app, err
	}
	original, _ := app.MarshalJSON() // It came from JSON.
	merged, err := jsonpatch.MergePatch(original, patch)
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	return patched, patched.UnmarshalJSON(merged)
}
