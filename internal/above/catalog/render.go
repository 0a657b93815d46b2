package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/declared"
	"github.com/holdfast-gitops/holdfast/internal/above/flux"
	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/internal/below/kinds"
	"github.com/holdfast-gitops/holdfast/internal/below/manifest"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/decide/desired"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Rendered is a unit's render, with the declarations taken out of its manifests.
type Rendered struct {
	render.Result
	Declarations []desired.Declaration
}

// Render renders a unit. With an error the result is as the Renderer's.
func Render(ctx context.Context, r *render.Renderer, tree render.Tree, unit config.Unit, home declared.Home, env render.Environment) (Rendered, error) {
	rendered, err := renderAndSplit(ctx, r, tree, unit, home, env)
	findLines(tree, rendered.Declarations)
	return rendered, err
}

func renderAndSplit(ctx context.Context, r *render.Renderer, tree render.Tree, unit config.Unit, home declared.Home, env render.Environment) (Rendered, error) {
	result, err := r.Render(ctx, tree, unit.Render(), env)
	mayBeBootstrap := policy.ReadsFlux(unit.Read) && !unit.IsDeclared()
	// The keys may be named by a Kustomization in the very folder that needs them.
	if mayBeBootstrap && errors.Is(err, render.ErrNoDecryption) {
		env.Sealed, env.Memo = true, nil
		if sealed, sealedErr := r.Render(ctx, tree, unit.Render(), env); sealedErr == nil {
			if only, ok := onlyBootstrap(unit, home, split(unit, sealed)); ok {
				return only, nil
			}
		}
	}
	if err == nil && unit.IsFanOut() && len(result.Manifests) == 0 && !unit.Optional {
		err = files.Errorf(object.Position{File: unit.Path}, "it matches no folder; if it may, give the unit optional: true")
	}
	if err != nil {
		return Rendered{Result: render.Result{Inputs: result.Inputs}}, err
	}
	rendered := split(unit, result)
	if only, ok := onlyBootstrap(unit, home, rendered); ok && mayBeBootstrap {
		return only, nil
	}
	if err := flux.CheckRoot(rendered.Declarations); err != nil && mayBeBootstrap {
		return Rendered{Result: render.Result{Inputs: result.Inputs}}, err
	}
	rendered.Notices = append(rendered.Notices, passedOver(tree, unit)...)
	return rendered, nil
}

func onlyBootstrap(unit config.Unit, home declared.Home, all Rendered) (Rendered, bool) {
	kept := flux.Bootstrap(unit, home, all.Declarations)
	return Rendered{Result: render.Result{Inputs: all.Inputs, Secrets: all.Secrets}, Declarations: kept}, kept != nil
}

func split(unit config.Unit, result render.Result) Rendered {
	out := Rendered{Result: result}
	readsFlux := policy.ReadsFlux(unit.Read)
	out.Manifests = slices.DeleteFunc(slices.Clone(result.Manifests), func(m object.Manifest) bool {
		switch {
		case m.ID.GroupKind() == kinds.Unit, unit.IsFanOut():
			out.Declarations = append(out.Declarations, declarationOf(unit, m, result.Secrets))
		case readsFlux && isFluxs(m):
			kept, notice := flux.Take(declarationOf(unit, m, result.Secrets))
			out.Declarations = append(out.Declarations, kept...)
			if notice != "" {
				out.Notices = append(out.Notices, notice)
			}
		default:
			return false
		}
		return true
	})
	return out
}

// isFluxs spares most manifests a parse.
func isFluxs(m object.Manifest) bool {
	return bytes.Contains(m.JSON, []byte(policy.Flux)) && policy.IsFluxs(m.ID, manifest.Parse(m.JSON))
}

func declarationOf(unit config.Unit, m object.Manifest, secrets render.Secrets) desired.Declaration {
	d := desired.Declaration{ID: m.ID, At: m.Position, JSON: m.JSON}
	d.ID.Namespace = cmp.Or(d.ID.Namespace, unit.TargetNamespace, unit.Namespace)
	if unit.IsFanOut() {
		d.ID.Namespace = unit.Name
	}
	if m.Sensitive {
		var fields struct{ Spec any }
		_ = json.Unmarshal(m.JSON, &fields) // A render made it.
		d.Secrets = secretsIn(fields.Spec, secrets)
		slices.Sort(d.Secrets)
	}
	return d
}

func secretsIn(value any, secrets render.Secrets) (found []string) {
	switch value := value.(type) {
	case map[string]any:
		return secretsIn(slices.Collect(maps.Values(value)), secrets)
	case []any:
		for _, item := range value {
			found = append(found, secretsIn(item, secrets)...)
		}
	default:
		if text := fmt.Sprint(value); secrets.Holds(text) {
			found = append(found, text)
		}
	}
	return found
}

// passedOver names a holdfast.yaml in the folder of a unit that a team may take for its own agent's.
func passedOver(tree render.Tree, unit config.Unit) []string {
	if unit.Source == nil && !unit.IsConfined() || unit.Path == "" || unit.IsFanOut() {
		return nil
	}
	name := path.Join(unit.Path, config.FileName)
	content, err := tree.Read(name)
	isAgents := unit.Source == nil && unit.Name == config.RootUnit
	if err != nil || isAgents || !bytes.Contains(content, []byte("Config")) {
		return nil
	}
	return []string{fmt.Sprintf("%s is passed over, since only the agent's own lists units; unit %s can declare more with manifests of the kind Unit", name, unit.Name)}
}
