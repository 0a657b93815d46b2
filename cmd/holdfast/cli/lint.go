package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/lint"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// byCluster returns the units by the folder of their configuration.
func (s survey) byCluster() map[string][]*explore.Unit {
	all := map[string][]*explore.Unit{}
	for _, u := range s.units {
		all[u.dir] = append(all[u.dir], u.Unit)
	}
	return all
}

func (s survey) configFiles() (files []string) {
	for _, c := range s.clusters {
		files = append(files, c.File)
	}
	return files
}

func (s survey) lint(standard lint.Cluster) (findings []lint.Finding) {
	byCluster := s.byCluster()
	for _, units := range byCluster {
		cluster := standard
		cluster.Units, cluster.File = units, units[0].File
		findings = append(findings, cluster.Check()...)
	}
	return append(findings, lint.LeftOut(standard.Tree, slices.Concat(slices.Collect(maps.Values(byCluster))...))...)
}

// readSchemas renders each folder as a unit, so it may also be a kustomization or a chart.
func (w *workspace) readSchemas(ctx context.Context, dirs []string) (crds []object.Manifest, err error) {
	for _, dir := range dirs {
		at, err := locate(dir)
		if err != nil {
			return nil, fmt.Errorf("--schemas: %w", err)
		}
		unit := config.Default()
		unit.Name, unit.Path = "schemas", at.path
		rendered, err := w.renderTree(ctx, sources.Folder(at.root), unit, declared.Home{}, render.Environment{})
		if err != nil {
			return nil, fmt.Errorf("--schemas: %w", err)
		}
		found := slices.DeleteFunc(rendered.Manifests, func(m object.Manifest) bool { return m.ID.GroupKind() != kinds.CRD })
		if len(found) == 0 {
			return nil, fmt.Errorf("--schemas: %s has no CustomResourceDefinition", dir)
		}
		crds = append(crds, found...)
	}
	return crds, nil
}
