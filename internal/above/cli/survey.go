package cli

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// survey is every configuration below a folder, rendered without a cluster.
type survey struct {
	units []surveyed
	// faults are those of the configurations themselves.
	faults []error
}

type surveyed struct {
	config.Unit
	// dir is the folder of the unit's configuration, which stands for one cluster.
	dir string
	render.Result
	// skipped says why the unit is out of reach.
	skipped string
	err     error
	// blocked is a fault of its settings, and data stands for the cluster's ConfigMaps and Secrets.
	blocked error
	data    map[render.Data]map[string][]byte
}

func (w *workspace) survey(ctx context.Context, tree render.Tree, dir string) survey {
	var s survey
	dirs, err := configDirs(tree, dir)
	if err != nil {
		return survey{faults: []error{err}}
	} else if len(dirs) == 0 {
		dirs = []string{dir}
	}
	configs, errs, included := make([]config.Config, len(dirs)), make([]error, len(dirs)), map[string]bool{}
	for i, dir := range dirs {
		configs[i], errs[i] = config.Load(tree, dir)
		for _, file := range configs[i].Included {
			included[path.Dir(file)] = included[path.Dir(file)] || path.Base(file) == config.FileName && path.Dir(file) != dir
		}
	}
	// A file that another includes need not make sense by itself.
	for i, dir := range dirs {
		if errs[i] != nil && !included[dir] {
			s.faults = append(s.faults, errs[i])
		}
		for j := 0; errs[i] == nil && !included[dir] && j < len(configs[i].Units); j++ {
			unit := configs[i].Units[j]
			s.units = append(s.units, surveyed{Unit: unit, dir: dir, err: configs[i].Blocked[unit.Name], blocked: configs[i].Blocked[unit.Name]})
		}
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range s.units {
		group.Go(func() error { w.renderSurveyed(ctx, tree, &s.units[i]); return nil })
	}
	_ = group.Wait() // No call returns an error.
	return s
}

func (w *workspace) renderSurveyed(ctx context.Context, tree render.Tree, u *surveyed) {
	if u.Source != nil {
		u.skipped = "it has its own source"
		return
	}
	offline := w.offline
	offline.Data = u.data
	result, err := w.renderer.Render(ctx, tree, u.Render(), render.Environment{Fetcher: w, Offline: offline})
	if errors.Is(err, render.ErrUnreachable) && sources.IsOutOfReach(err) {
		u.skipped = err.Error()
		return
	}
	u.Result, u.err = result, errors.Join(u.blocked, err)
}

func (s survey) leavesTree() bool {
	return slices.ContainsFunc(s.units, func(u surveyed) bool { return errors.Is(u.err, files.ErrOutside) }) || errors.Is(errors.Join(s.faults...), files.ErrOutside)
}

// configDirs returns the folders at or below dir that have a holdfast.yaml.
func configDirs(tree render.Tree, dir string) (dirs []string, err error) {
	names, err := tree.List(dir)
	for _, name := range names {
		child := path.Join(dir, name)
		if lower := strings.ToLower(name); lower == config.FileName || lower == "holdfast.yml" {
			// The agent's own manifests may have the name.
			if content, _ := tree.Read(child); !bytes.Contains(prose.Decode(content), []byte("metadata")) || bytes.Contains(prose.Decode(content), []byte("holdfast.dev/v1")) {
				dirs = append(dirs, dir)
			}
		} else if mode, _, _ := tree.Stat(child); mode == fs.ModeDir && !strings.HasPrefix(name, ".") {
			below, _ := configDirs(tree, child) // A unit that needs it says so.
			dirs = append(dirs, below...)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), err
}
