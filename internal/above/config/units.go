package config

import (
	"cmp"
	"maps"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/internal/below/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// dirVariable stands for the name of a unit's folder.
const dirVariable = "{dir}"

func (l *loader) readUnits(d yamldoc.Document, list setting) error {
	l.hasUnits = true
	items, _ := list.value.([]any)
	inFile := map[string]object.Position{}
	for i, item := range items {
		at := list.item(i)
		units, err := l.expand(newLayer(d, itemNode(list.node, i), item), at)
		if err != nil {
			return err
		}
		for _, unit := range units {
			name := unit.text("name")
			if first, ok := inFile[name]; ok {
				return files.Errorf(at, "two units are named %s, this and the one at line %d; set name, in which %s stands for the folder", name, first.Line, dirVariable)
			}
			inFile[name] = at
			l.add(name, unit)
		}
	}
	return nil
}

func (l *loader) add(name string, unit layer) {
	if l.units[name] == nil {
		l.units[name], l.order = layer{}, append(l.order, name)
	}
	l.units[name].merge(unit)
}

// expand turns one item of units into a named layer for each of its folders.
func (l *loader) expand(item layer, at object.Position) ([]layer, error) {
	written, hasPath := item["path"]
	if !hasPath {
		if item.text("name") == "" {
			return nil, files.Errorf(at, "a unit needs a path or a name")
		}
		return []layer{item}, nil
	}
	home := path.Dir(at.File)
	var dirs []string
	var err error
	if cmp.Or(item["source"].node, l.defaults["source"].node, l.units[item.text("name")]["source"].node) != nil {
		dirs = []string{path.Join(".", item.text("path"))} // It is in another repository.
	} else if dirs, err = l.folders(home, item.text("path")); err != nil {
		return nil, files.Errorf(written.at, "path %s: %w", item.text("path"), err)
	}
	units := make([]layer, len(dirs))
	for i, dir := range dirs {
		name := path.Base(dir)
		if dir == home || dir == "." {
			name = RootUnit
		}
		units[i] = maps.Clone(item)
		units[i]["path"] = setting{value: dir, at: written.at, node: written.node}
		units[i]["name"] = setting{
			value: strings.ReplaceAll(cmp.Or(item.text("name"), name), dirVariable, path.Base(dir)),
			at:    cmp.Or(item["name"].at, written.at),
		}
	}
	return units, nil
}

func (l *loader) finish(into *Config) error {
	layers := map[string]layer{}
	for _, name := range l.order {
		layers[name] = l.defaultsFor(l.units[name])
		layers[name].merge(l.units[name])
		unit, err := complete(layers[name])
		if err == nil {
			err = cmp.Or(check(unit, layers[name]), l.checkHealthChecks(unit, layers[name]))
		}
		if err == nil {
			unit.DependsOn, err = l.dependencies(unit, layers[name]["dependsOn"])
		}
		if err != nil {
			return err
		}
		if _, i, err := unit.Schedule(); err != nil {
			into.Blocked[name] = files.Errorf(layers[name]["windows"].item(i), "invalid window: %w", err)
		}
		into.Units = append(into.Units, unit)
	}
	return checkCycles(into.Units, layers)
}

// defaultsFor keeps the platform's secrets from another repository's unit, and
// helm settings from a unit that is no chart.
func (l *loader) defaultsFor(unit layer) layer {
	if cmp.Or(unit["source"].node, l.defaults["source"].node) != nil {
		return l.defaults.without("decryption", "varsFrom", "allowRemote", "helm")
	}
	if unit["helm"].node == nil && l.defaults[helmPrefix+"chart"].node == nil {
		if isChart, _ := l.files.Exists(path.Join(unit.text("path"), "Chart.yaml")); !isChart {
			return l.defaults.without("helm")
		}
	}
	return maps.Clone(l.defaults)
}

func complete(written layer) (Unit, error) {
	unit := defaultUnit()
	err := decode(written.values(), &unit)
	switch at := written["path"].node; {
	case unit.Source != nil && at != nil:
		unit.Path = path.Join(".", yamldoc.Deref(at).Value)
	case unit.Source != nil && (unit.Helm == nil || unit.Helm.Chart == ""):
		unit.Path = "."
	}
	inDir := strings.NewReplacer("${dir}", "${dir}", dirVariable, path.Base(cmp.Or(unit.Path, unit.Name))).Replace
	unit.Namespace, unit.ServiceAccount = inDir(unit.Namespace), inDir(unit.ServiceAccount)
	for name, value := range unit.Vars {
		unit.Vars[name] = inDir(value)
	}
	for i, patch := range unit.Patches {
		if patch.Path != "" {
			unit.Patches[i].Path = written.file("patches", inDir(patch.Path))
		}
	}
	if h := unit.Helm; h != nil {
		if h.ReleaseName = inDir(h.ReleaseName); h.Chart == "" || strings.Contains(h.Chart, "://") {
			h.Repo = "" // It is a default that is meant for other units.
		}
		for i, name := range h.ValuesFiles {
			h.ValuesFiles[i] = written.file(helmPrefix+"valuesFiles", inDir(name))
		}
	}
	return unit, err
}
