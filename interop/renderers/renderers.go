// Package renderers lists the renderers that are particular to another tool.
package renderers

import (
	"context"
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/interop/argocd/appset"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// Render renders a unit whose settings are in another tool's form, and reports whether it is one.
func Render(ctx context.Context, j *render.Job) (isTools bool, err error) {
	switch derived := j.Unit.Derived; {
	case derived.Generator != nil:
		var set application.Set
		if err := json.Unmarshal(derived.Generator, &set); err != nil {
			return true, err
		}
		return true, application.RenderSet(ctx, j, set)
	case derived.Sources != nil:
		var app application.Application
		if err := json.Unmarshal(derived.Sources, &app); err != nil {
			return true, err
		}
		return true, application.Render(ctx, j, app)
	default:
		return false, nil
	}
}

// Generate is the worker.Generator for those units.
func Generate(settings json.RawMessage, search func(worker.Search) (worker.Found, error)) ([][]byte, error) {
	var set application.Set
	if err := json.Unmarshal(settings, &set); err != nil {
		return nil, err
	}
	return appset.Evaluate(set, search)
}
