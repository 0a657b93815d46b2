package config

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/policy"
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
	dirs, err := l.folders(home, item.text("path"))
	if err != nil {
		return nil, files.Errorf(written.at, "path %s: %w", item.text("path"), err)
	}
	units := make([]layer, len(dirs))
	for i, dir := range dirs {
		name := path.Base(dir)
		if dir == home || dir == "." {
			name = RootUnit
		}
		units[i] = maps.Clone(item)
		units[i]["path"] = setting{value: dir, at: written.at}
		units[i]["name"] = setting{
			value: strings.ReplaceAll(cmp.Or(item.text("name"), name), dirVariable, path.Base(dir)),
			at:    cmp.Or(item["name"].at, written.at),
		}
	}
	return units, nil
}

func (l *loader) finish() ([]Unit, error) {
	units := make([]Unit, len(l.order))
	layers := map[string]layer{}
	for i, name := range l.order {
		merged := maps.Clone(l.defaults)
		maps.Copy(merged, l.units[name])
		values := map[string]any{}
		for key, s := range merged {
			values[key] = s.value
		}
		units[i], layers[name] = defaultUnit(), merged
		if err := decode(values, &units[i]); err != nil {
			return nil, err
		}
		units[i].Namespace = strings.ReplaceAll(units[i].Namespace, dirVariable, path.Base(units[i].Path))
		if err := check(units[i], merged); err != nil {
			return nil, err
		}
	}
	if len(units) > 1 {
		return nil, files.Errorf(layers[units[1].Name]["name"].at, "an agent has one unit")
	}
	return units, nil
}

func check(u Unit, written layer) error {
	const label = "at most 63 lower-case letters, digits and hyphens"
	switch {
	case len(validation.IsDNS1123Label(u.Name)) > 0:
		return files.Errorf(written["name"].at, "%q is no valid unit name (%s); set name", u.Name, label)
	case u.Path == "":
		return files.Errorf(written["name"].at, "unit %s needs a path, since no included file has a unit of that name", u.Name)
	case len(validation.IsDNS1123Label(u.Namespace)) > 0:
		return files.Errorf(written["namespace"].at, "%q is no valid namespace (%s)", u.Namespace, label)
	}
	for i, rule := range u.IgnoreFields {
		if err := rule.check(); err != nil {
			return files.Errorf(written["ignoreFields"].item(i), "ignoreFields: %w", err)
		}
	}
	return nil
}

func (f IgnoreFields) check() error {
	if len(f.Paths) == 0 {
		return errors.New("paths is missing")
	}
	_, err := path.Match(f.Name, "")
	for _, pointer := range f.Paths {
		err = cmp.Or(err, policy.CheckPointer(pointer))
	}
	return err
}
