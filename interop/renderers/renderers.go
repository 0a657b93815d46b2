// Package renderers lists the renderers that are particular to another tool.
package renderers

import (
	"context"
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/interop/tool"

	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/interop/argocd/appset"
	"github.com/holdfast-gitops/holdfast/interop/argocd/plugin"
	"github.com/holdfast-gitops/holdfast/interop/flux/resourceset"
	"github.com/holdfast-gitops/holdfast/render"
)

// Render renders a unit whose settings are in another tool's form, and reports whether it is one.
func Render(ctx context.Context, j *render.Job) (isTools bool, err error) {
	switch derived := j.Unit.Derived; {
	case derived.Generator != nil:
		return true, renderFrom(ctx, j, derived.Generator, appset.Render)
	case derived.Sources != nil:
		return true, renderFrom(ctx, j, derived.Sources, application.Render)
	case derived.Templates != nil:
		return true, renderFrom(ctx, j, derived.Templates, resourceset.Render)
	default:
		return false, nil
	}
}

func renderFrom[T any](ctx context.Context, j *render.Job, encoded json.RawMessage, run func(context.Context, *render.Job, T) error) error {
	var settings T
	if err := json.Unmarshal(encoded, &settings); err != nil {
		return err
	}
	return run(ctx, j, settings)
}

// PluginServer is what runs in a sidecar.
type PluginServer = plugin.Server

// These are where a sidecar has its file, and where the sockets lie.
const (
	PluginConfig = plugin.UsualConfig
	PluginDir    = plugin.UsualDir
)

// NewSidecars returns the agent's end of the named plugins.
func NewSidecars(dir string, plugins []string) render.Sidecars {
	return plugin.NewSidecars(dir, plugins)
}

// ReadByPlugin adds the objects of a unit that has the setting plugin.
func ReadByPlugin(ctx context.Context, j *render.Job) error { return plugin.Read(ctx, j) }

// SidecarPatch returns a patch that adds sidecars to the agent's Deployment, and says how to use it.
func SidecarPatch(sidecars []tool.Sidecar) string {
	return "# Copy each ConfigMap to the agent's namespace. Put the agent's image for " + plugin.AgentImage + ", and that of today's sidecar for " + plugin.PluginImage + ".\n" +
		"# Add today's variables and Secrets, and give the result to kubectl patch deployment --patch-file.\n" + plugin.Patch(sidecars)
}
