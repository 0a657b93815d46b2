package config

import (
	"cmp"
	"maps"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/render/sops"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// dirVariable stands for the name of a unit's folder, or of the one above it that a glob's last wildcard has matched.
const dirVariable = "{dir}"

// folderNameKey keeps Derived.FolderName in a layer. No file can write it.
const folderNameKey = "folderName"

// matchKey keeps what dirVariable stands for, likewise.
const matchKey = "match"

// matchOf returns that for one of a glob's folders: apps/*/prod has matched shop in apps/shop/prod.
func matchOf(glob, dir string) string {
	for rest := path.Clean(glob); files.IsGlob(rest) && !files.IsGlob(path.Base(rest)); rest = path.Dir(rest) {
		dir = path.Dir(dir)
	}
	return path.Base(dir)
}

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
				return files.Errorf(at, "two units are named %s, this and the one at line %d; set name, as in name: %q, which is what the last * of a path has matched", name, first.Line, dirVariable)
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
	dirs := []string{path.Join(".", item.text("path"))}
	isElsewhere := l.settingOf(item, "source").node != nil
	if isElsewhere && files.IsGlob(dirs[0]) {
		own, each := fanOutName(item.text("name"), dirs[0])
		item["name"] = setting{value: own, at: cmp.Or(item["name"].at, written.at)}
		item[folderNameKey] = setting{value: each}
		return []layer{item}, nil
	}
	if !isElsewhere {
		var err error
		dirs, err = l.folders(home, item.text("path"), l.settingOf(item, "optional").value == true)
		if err != nil {
			return nil, files.Errorf(written.at, "path %s: %w", item.text("path"), err)
		}
	}
	units := make([]layer, len(dirs))
	for i, dir := range dirs {
		name := path.Base(dir)
		if dir == home || dir == "." {
			name = RootUnit
		}
		units[i] = maps.Clone(item)
		units[i]["path"] = setting{value: dir, at: written.at, node: written.node}
		units[i][matchKey] = setting{value: matchOf(item.text("path"), dir)}
		units[i]["name"] = setting{
			value: strings.ReplaceAll(cmp.Or(item.text("name"), name), dirVariable, units[i].text(matchKey)),
			at:    cmp.Or(item["name"].at, written.at),
		}
	}
	return units, nil
}

// settingOf returns what an item of units has, or has been given before it.
func (l *loader) settingOf(item layer, key string) setting {
	for _, settings := range []layer{item, l.units[item.text("name")], l.defaults} {
		if s, isSet := settings[key]; isSet {
			return s
		}
	}
	return setting{}
}

func (l *loader) finish(into *Config) error {
	if err := l.finishServices(into); err != nil {
		return err
	}
	layers := map[string]layer{}
	for _, name := range l.order {
		var withheld layer
		layers[name], withheld = l.defaultsFor(l.units[name])
		layers[name].merge(l.units[name])
		isFanOut := layers[name]["source"].node != nil && files.IsGlob(layers[name].text("path"))
		unit, err := complete(layers[name], isFanOut)
		if err == nil {
			err = cmp.Or(checkAll(unit, layers[name], l.inUse...), into.checkServed(unit, layers[name]))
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
		if unit.Gate() != nil {
			into.GatesAt[name] = layers[name]["after"].at
		}
		unit.deriveFromRead()
		if len(withheld) > 0 {
			into.Withheld[name] = withheld.describe(unit)
		}
		into.Units = append(into.Units, unit)
	}
	return checkCycles(into.Units, layers)
}

// complete leaves {dir} standing in a unit that fans out, for its folders' units.
func complete(written layer, isFanOut bool) (Unit, error) {
	unit := Default()
	err := decode(splitDependencies(written.without(folderNameKey).without(matchKey).values()), &unit)
	switch at := written["path"].node; {
	case unit.Source != nil && at != nil:
		unit.Path = path.Join(".", yamldoc.Deref(at).Value)
	case unit.Source != nil && (unit.Helm == nil || unit.Helm.Chart == ""):
		unit.Path = "."
	}
	for i, patch := range unit.Patches {
		if patch.Path != "" {
			unit.Patches[i].Path = written.file("patches", patch.Path)
		}
	}
	for i, name := range unit.Components {
		unit.Components[i] = written.file("components", name)
	}
	if h := unit.Helm; h != nil {
		if h.Chart == "" || strings.Contains(h.Chart, "://") {
			h.Repo = "" // It is a default that is meant for other units.
		}
		for i, name := range h.ValuesFiles {
			name, _ = sops.WithoutScheme(name)
			h.ValuesFiles[i] = written.file(helmPrefix+"valuesFiles", name)
		}
	}
	if isFanOut {
		unit.Derived.Render.EachFolder, unit.Derived.FolderName = true, cmp.Or(written.text(folderNameKey), dirVariable)
		return unit, err
	}
	match := cmp.Or(written.text(matchKey), path.Base(cmp.Or(unit.Path, unit.Name)))
	if err := unit.checkQueriesIn(match); err != nil {
		return unit, &files.Error{Position: written["checks"].at, Err: err}
	}
	unit.replaceDir(match)
	return unit, err
}

func (u *Unit) replaceDir(match string) {
	inDir := strings.NewReplacer("${dir}", "${dir}", dirVariable, match).Replace
	u.Namespace, u.TargetNamespace, u.ServiceAccount = inDir(u.Namespace), inDir(u.TargetNamespace), inDir(u.ServiceAccount)
	for _, texts := range []map[string]string{u.Vars, u.Labels, u.Annotations} {
		for name, value := range texts {
			texts[name] = inDir(value)
		}
	}
	for i := range u.Patches {
		u.Patches[i].Path = inDir(u.Patches[i].Path)
	}
	for i := range u.Checks {
		u.Checks[i].Query = inDir(u.Checks[i].Query)
	}
	for i, d := range u.DependsOnObjects {
		u.DependsOnObjects[i].Namespace, u.DependsOnObjects[i].Name = inDir(d.Namespace), inDir(d.Name)
	}
	if u.After != nil {
		u.After.Unit = inDir(u.After.Unit)
	}
	for i := range u.Components {
		u.Components[i] = inDir(u.Components[i])
	}
	for i := range u.VarsFrom {
		u.VarsFrom[i].Namespace = inDir(u.VarsFrom[i].Namespace)
	}
	if d := u.Decryption; d != nil {
		d.Namespace = inDir(d.Namespace)
	}
	if h := u.Helm; h != nil {
		h.ReleaseName = inDir(h.ReleaseName)
		for i := range h.ValuesFiles {
			h.ValuesFiles[i] = inDir(h.ValuesFiles[i])
		}
		for i := range h.ValuesFrom {
			h.ValuesFrom[i].Namespace = inDir(h.ValuesFrom[i].Namespace)
		}
	}
}
