package translate

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/interop/argocd/plugin"
	"github.com/holdfast-gitops/holdfast/interop/tool"
)

// takePlugins gives an Application those that the installation has, and notes any other that it names.
func (t *translation) takePlugins(app *application.Application) {
	for _, d := range t.installation.configMaps {
		described := readConfigMap(d).Plugins
		for _, key := range slices.Sorted(maps.Keys(described)) {
			app.Plugins = append(app.Plugins, described[key])
		}
	}
	for _, s := range app.Sources {
		isNamed := func(d plugin.Description) bool { return d.Name == s.Plugin.Name }
		if s.Plugin != nil && s.Plugin.Name != "" && !slices.ContainsFunc(app.Plugins, isNamed) {
			t.unit.Findings = append(t.unit.Findings, needsSidecar(tool.Sidecar{Plugin: s.Plugin.Name}))
		}
	}
}

// sidecarsFor is for the plugins in a ConfigMap.
func sidecarsFor(d desired.Declaration) (all []tool.Finding) {
	described := readConfigMap(d).Plugins
	for _, key := range slices.Sorted(maps.Keys(described)) {
		if p := described[key]; p.Build == nil || p.HasCommand {
			all = append(all, needsSidecar(tool.Sidecar{Plugin: p.Name, ConfigMap: d.ID.Name, Key: key}))
		}
	}
	return all
}

func needsSidecar(s tool.Sidecar) tool.Finding {
	return tool.Finding{Level: tool.Differs, Code: tool.CodePlugin, Text: "the plugin " + s.Plugin + " needs a sidecar in the agent's pod", Sidecar: &s}
}
