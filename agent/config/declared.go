package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// Declared reads the spec of a manifest of the kind Unit, in a parent's render. Its errors have no place.
func Declared(name string, spec json.RawMessage, parent Unit) (Unit, error) {
	written, err := declaredLayer(spec, cmp.Or(parent.Path, "."))
	if err != nil {
		return Unit{}, withoutPlace(err)
	}
	name = cmp.Or(written.text("name"), name)
	written["name"] = setting{value: name}
	_, hasSource := written["source"]
	if dir := written.text("path"); dir != "" && !hasSource {
		written["path"] = setting{value: written.file("path", dir)}
	}
	all := heritage(parent, written)
	all.merge(written)
	unit, err := complete(all, files.IsGlob(all.text("path")))
	if err != nil {
		return Unit{}, err
	}
	if hasSource && parent.IsConfined() {
		unit.ServiceAccount = cmp.Or(unit.ServiceAccount, parent.ServiceAccount)
	}
	// A name that no unit can have is mended when units are named.
	unit.Name = RootUnit
	if err := cmp.Or(checkAll(unit, all), unit.checkWindows()); err != nil {
		return Unit{}, withoutPlace(err)
	}
	unit.Name, unit.Derived.Name = name, name
	unit.inherit(parent, written)
	return unit, nil
}

func declaredLayer(spec json.RawMessage, folder string) (layer, error) {
	documents, err := yamldoc.Parse(path.Join(folder, FileName), yamldoc.Clean(spec))
	if err != nil || len(documents) != 1 {
		return nil, cmp.Or(err, errors.New("spec is missing"))
	}
	d := documents[0]
	value, err := d.Value(d.Root)
	if err == nil {
		err = checkShape(d, d.Root, value, reflect.StructField{Tag: `json:"spec"`}, reflect.TypeFor[Unit]())
	}
	written := newLayer(d, d.Root, value)
	if _, hasSource := written["source"]; err == nil && !hasSource && path.IsAbs(written.text("path")) {
		err = errors.New("path must be relative to the folder of the unit that declares it")
	}
	if _, hasChart := written[helmPrefix+"chart"]; err == nil && !hasChart && written.text("path") == "" && written["source"].value == nil {
		err = errors.New("it needs a path or helm.chart")
	}
	return written, err
}

// heritage returns the parent's settings that say how a unit is run, and not what it holds.
func heritage(parent Unit, written layer) layer {
	var all map[string]any
	encoded, _ := json.Marshal(parent) // The type always encodes, as an object.
	_ = json.Unmarshal(encoded, &all)
	all["windows"], all["approval"] = nil, nil
	gates, _ := json.Marshal(parent.Imposed())
	_ = json.Unmarshal(gates, &all)
	all["prune"], all["namespace"] = parent.Prune, cmp.Or(parent.TargetNamespace, parent.Namespace)
	inherited := layer{}
	for _, key := range []string{"namespace", "serviceAccount", "read", "timeout", "rollback", "retries", "windows", "approval", "pins", "prune", "onError", "drift", "ignoreFields"} {
		if value := all[key]; value != nil && written[key].value == nil {
			inherited[key] = setting{value: value}
		}
	}
	// What is written is merged into this.
	if after, isGated := all["after"].(map[string]any); isGated {
		delete(after, "unit")
		inherited["after"] = setting{value: after}
	}
	return inherited
}

// inherit takes over what has been checked with the parent, and may hold more than a file can write.
func (u *Unit) inherit(parent Unit, written layer) {
	if written["healthChecks"].value == nil {
		u.HealthChecks = parent.HealthChecks
	}
	// As with defaults, the platform's keys do not pass to another repository or account.
	isAlike := u.Source == nil && u.ServiceAccount == parent.ServiceAccount
	if written["allowRemote"].value == nil && (isAlike || parent.IsConfined()) {
		u.AllowRemote = parent.AllowRemote
	}
	if isAlike {
		u.Decryption = cmp.Or(u.Decryption, parent.Decryption)
	}
	if u.Source == nil {
		u.Source, u.Derived.Render.View = parent.Source, parent.Derived.Render.View
	}
}

func (u Unit) checkWindows() error {
	if _, _, err := u.Schedule(); err != nil {
		return errors.New("invalid window: " + err.Error())
	}
	return nil
}

func withoutPlace(err error) error {
	if placed, ok := errors.AsType[*files.Error](err); ok {
		return placed.Err
	}
	return err
}

// IsFanOut reports whether the unit only declares one for each folder that its path matches.
func (u Unit) IsFanOut() bool { return u.Derived.Render.EachFolder }

// InheritPromotion gives another tool's unit the parent's after and pins.
func (u *Unit) InheritPromotion(parent Unit) { u.After, u.Pins = parent.After.passedOn(), parent.Pins }

// InFolder returns the unit for one of those folders.
func (u Unit) InFolder(dir string) (Unit, error) {
	var child Unit
	encoded, _ := json.Marshal(u) // The type always encodes, and the copy shares no map or list.
	_ = json.Unmarshal(encoded, &child)
	child.Path, child.Optional = dir, false
	child.Derived.Render.EachFolder, child.Derived.FolderName = false, ""
	match := matchOf(u.Path, dir)
	child.replaceDir(match)
	child.Derived.Reader = u.Reader()
	if !u.IsDeclared() {
		child.Derived.Reader = child.ServiceAccount
	}
	child.Name = strings.ReplaceAll(u.Derived.FolderName, dirVariable, match)
	child.Derived.Name = child.Name
	if !fs.ValidPath(dir) {
		return child, files.ErrOutside
	}
	if err := u.checkQueriesIn(match); err != nil {
		return child, err
	}
	return child, withoutPlace(checkRights(child, layer{}))
}

// fanOutName returns the name of the unit that stands for a glob, and how its folders' units are named.
func fanOutName(written, glob string) (own, each string) {
	each = dirVariable
	if strings.Contains(written, dirVariable) {
		each = written
	}
	fixed := slices.DeleteFunc(strings.Split(path.Clean(glob), "/"), files.IsGlob)
	own = strings.Trim(strings.ReplaceAll(strings.ReplaceAll(written, "-"+dirVariable, ""), dirVariable, ""), "-")
	if own == "" && len(fixed) > 0 {
		own = fixed[len(fixed)-1]
	}
	return cmp.Or(own, RootUnit), each
}
