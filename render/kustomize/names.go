package kustomize

import (
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// NamesIn returns what a kustomization names, relative to its folder. isAll is false if a build could read more than those and what they name.
func NamesIn(file string, content []byte) (names []string, isAll bool) {
	documents, err := yamldoc.Parse(file, content)
	if err != nil || len(documents) != 1 {
		return nil, false
	}
	value, err := documents[0].Value(documents[0].Root)
	encoded, _ := json.Marshal(value) // It is a JSON value.
	var k types.Kustomization
	// A plugin's configuration and a chart have files of their own.
	if err != nil || k.Unmarshal(encoded) != nil || len(k.Generators)+len(k.Transformers)+len(k.Validators)+len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0 {
		return nil, false
	}
	names = slices.Concat(k.Resources, k.Bases, k.Components, k.Crds, k.Configurations, []string{k.OpenAPI["path"]}) //nolint:staticcheck // People still write the older fields.
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {                                              //nolint:staticcheck // Likewise.
		names = append(names, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Likewise.
		names = append(names, string(patch))
	}
	for _, replacement := range k.Replacements {
		names = append(names, replacement.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		names = append(names, filesOf(generator.KvPairSources)...)
	}
	for _, generator := range k.SecretGenerator {
		names = append(names, filesOf(generator.KvPairSources)...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), true
}

func filesOf(sources types.KvPairSources) []string {
	names := append(slices.Clone(sources.EnvSources), sources.EnvSource)
	for _, source := range sources.FileSources {
		names = append(names, source[strings.Index(source, "=")+1:])
	}
	return names
}
