package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// survey is every configuration below a folder, rendered without a cluster.
type survey struct {
	units []surveyed
	// faults and notices are those of the configurations themselves.
	faults  []error
	notices []string
	// clusters has one for each configuration that can be read.
	clusters fleet.Topology
	configs  map[string]config.Config
}

type surveyed struct {
	*explore.Unit
	// dir is the folder of the unit's configuration, which stands for one cluster.
	dir string
}

func (u surveyed) problem() error { return rehearsal.Fault(u.Unit) }

func (u surveyed) notices() []string {
	notices := slices.Concat(u.Notices, u.Remarks)
	i := slices.IndexFunc(u.Manifests, func(m object.Manifest) bool { return translators.ToolOf(m.ID) != "" })
	if i >= 0 {
		m := u.Manifests[i]
		notices = append(notices, fmt.Sprintf("%s: %s is applied for another tool to act on; to run it as a unit, give unit %s read: [%s], or the agent --read %[4]s", m.Position, m.ID, u.Name, translators.ToolOf(m.ID)))
	}
	return notices
}

// surveying is how a survey is made. The zero value renders every unit.
type surveying struct {
	// listedTakeData gives listed units the variables and values that others declare.
	listedTakeData bool
	sparer         *explore.Sparer
}

// survey renders a tree that stands at a place.
func (w *workspace) survey(ctx context.Context, tree render.Tree, at place, how surveying) survey {
	s := survey{configs: map[string]config.Config{}}
	dirs, err := configDirs(tree, at.path)
	if err != nil {
		return survey{faults: []error{err}}
	}
	if len(dirs) == 0 || len(w.read) > 0 {
		dirs = []string{at.path}
	}
	home := w.homeAt(at)
	configs, errs, included := make([]config.Config, len(dirs)), make([]error, len(dirs)), map[string]bool{}
	for i, dir := range dirs {
		home.Path = dir
		configs[i], errs[i] = units.Load(tree, home)
		for _, file := range configs[i].Included {
			included[path.Dir(file)] = included[path.Dir(file)] || path.Base(file) == config.FileName && path.Dir(file) != dir
		}
	}
	for i, dir := range dirs {
		home.Path = dir
		switch {
		case included[dir]: // A file that another includes need not make sense by itself.
		case errs[i] != nil:
			s.faults = append(s.faults, errs[i])
		default:
			for _, withheld := range configs[i].Withheld {
				s.notices = append(s.notices, withheld.Advice)
			}
			explorer := skippingUnreachable(w.explorer(tree, home))
			if explorer.ListedTakeData = how.listedTakeData; how.sparer != nil {
				explorer = how.sparer.Over(tree, explorer)
			}
			units := explorer.Explore(ctx, configs[i])
			for _, u := range units {
				s.units = append(s.units, surveyed{Unit: u, dir: dir})
			}
			s.configs[dir], s.clusters = configs[i], append(s.clusters, clusterOf(configs[i], units))
		}
	}
	return s
}

// allUnits renders every unit on disk.
func (w *workspace) allUnits(ctx context.Context, at place) survey {
	return w.survey(ctx, sources.Folder(at.root), at, surveying{})
}

// declaringUnits finds every unit on disk, and renders only those that this takes.
func (w *workspace) declaringUnits(ctx context.Context, at place) survey {
	tree := sources.Folder(at.root)
	how := surveying{sparer: explore.NewSparer(tree)}
	found := w.survey(ctx, tree, at, how)
	if how.sparer.NeedData() {
		return w.survey(ctx, tree, at, how)
	}
	return found
}

// surveyDisk widens a tree that no repository bounds, until it holds all that its units need.
func (w *workspace) surveyDisk(ctx context.Context, at place, surveyAt func(context.Context, place) survey) (survey, place) {
	at = w.rootForTools(ctx, at)
	found := surveyAt(ctx, at)
	for wider, ok := at.wider(); ok && found.leavesTree(); wider, ok = wider.wider() {
		at, found = wider, surveyAt(ctx, wider)
	}
	return found, at
}

// rootForTools guesses the top of a folder that is in no repository, since other tools' paths start there.
// It is the nearest place from which any of them leads to a folder.
func (w *workspace) rootForTools(ctx context.Context, given place) place {
	if given.inRepository || len(w.read) == 0 {
		return given
	}
	for at, ok := given, true; ok; at, ok = at.wider() {
		found := w.allUnits(ctx, at).units
		inTree := slices.DeleteFunc(found, func(u surveyed) bool { return translators.ToolOf(u.Origin.ID) == "" || u.Path == "" || u.Source != nil })
		if len(inTree) == 0 || slices.ContainsFunc(inTree, func(u surveyed) bool { return !errors.Is(u.Err, files.ErrNoFolder) }) {
			return at
		}
	}
	return given
}

// skippingUnreachable takes a chart or a base that is out of reach, or a plugin, for no fault.
func skippingUnreachable(e explore.Explorer) explore.Explorer {
	renderUnit := e.Render
	e.Render = func(ctx context.Context, spec units.Spec, home declared.Home, data explore.Data) explore.Outcome {
		outcome := renderUnit(ctx, spec, home, data)
		isOutOfReach := sources.IsOutOfReach(outcome.Err) || errors.Is(outcome.Err, errNoNetwork)
		if errors.Is(outcome.Err, render.ErrUnreachable) && isOutOfReach || errors.Is(outcome.Err, render.ErrNoSidecar) {
			return explore.Outcome{Skipped: outcome.Err.Error()}
		}
		return outcome
	}
	return e
}

func (s survey) leavesTree() bool {
	return slices.ContainsFunc(s.units, func(u surveyed) bool { return errors.Is(u.Err, files.ErrOutside) }) || errors.Is(errors.Join(s.faults...), files.ErrOutside)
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
