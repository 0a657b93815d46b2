package config

import (
	"cmp"
	"maps"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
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
	maps.Copy(l.units[name], unit)
}

// expand turns one item of units into a named layer for each of its folders.
func (l *loader) expand(item layer, at object.Position) ([]layer, error) {
	written, hasPath := item["path"]
	if !hasPath {
		if item.text("name") == "" {
			return nil, files.Errorf(at, "a unit needs a path")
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
		layers[name] = maps.Clone(l.defaults)
		maps.Copy(layers[name], l.units[name])
		unit, err := complete(layers[name])
		if err == nil {
			err = check(unit, layers[name])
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

func complete(written layer) (Unit, error) {
	values := map[string]any{}
	for key, s := range written {
		values[key] = s.value
	}
	unit := defaultUnit()
	err := decode(values, &unit)
	if unit.Source != nil {
		if unit.Path = "."; written["path"].node != nil {
			unit.Path = path.Join(".", yamldoc.Deref(written["path"].node).Value)
		}
	}
	unit.Namespace = strings.ReplaceAll(unit.Namespace, dirVariable, path.Base(unit.Path))
	unit.ServiceAccount = strings.ReplaceAll(unit.ServiceAccount, dirVariable, path.Base(unit.Path))
	return unit, err
}
