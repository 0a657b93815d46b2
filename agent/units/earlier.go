package units

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/render"
)

// Earlier returns a unit's settings in another tree of its source. Those of a declared unit
// are in what its parent renders there, which declare is to return.
func (f Members) Earlier(tree render.Tree, today Spec, declare func(config.Unit) ([]desired.Declaration, error)) (config.Unit, error) {
	then, err := f.earlier(tree, today, declare)
	if err != nil || !today.IsLimited() {
		return then, err
	}
	return then.WithRightsOf(today.Unit)
}

func (f Members) earlier(tree render.Tree, today Spec, declare func(config.Unit) ([]desired.Declaration, error)) (config.Unit, error) {
	if !today.IsDeclared() {
		return earlierListed(tree, f.Home, today.Unit)
	}
	i := slices.IndexFunc(f.All, func(m Member) bool { return m.Spec.Name == today.Origin.Parent })
	if i < 0 || f.All[i].Spec.Feed() != today.Feed() {
		return today.Unit, nil
	}
	parent, err := f.Earlier(tree, f.All[i].Spec, declare)
	if err != nil {
		return config.Unit{}, err
	}
	declarations, err := declare(parent)
	if err != nil {
		return config.Unit{}, fmt.Errorf("unit %s, which declares it: %w", parent.Name, err)
	}
	child, isDeclared := f.saying(i, parent, declarations).child(today.Name)
	switch {
	case !isDeclared:
		return config.Unit{}, fmt.Errorf("at that commit unit %s does not declare it; a pin of the whole agent goes back across that", parent.Name)
	case child.Problem == nil && child.Spec.Feed() != today.Feed():
		return config.Unit{}, errors.New("at that commit the unit has another source")
	default:
		return child.Spec.Unit, child.Problem
	}
}

// saying returns the members of which one member has other settings and declarations.
func (f Members) saying(member int, settings config.Unit, declarations []desired.Declaration) Members {
	f.All = slices.Clone(f.All)
	f.All[member].Said = Said{Unit: settings, Digest: settings.Digest(), Declarations: declarations}
	return f
}

func (f Members) child(name string) (child Child, isDeclared bool) {
	for _, child := range new(Resolver).Resolve(f).Children {
		if child.Spec.Name == name {
			return child, true
		}
	}
	return Child{}, false
}

// Then returns a unit's settings as they were when the agent's repository had that tree, whatever its source.
// declarers are the units that its settings come from, each after its own. declare renders one as it was then.
func (f Members) Then(tree render.Tree, unit string, declarers []string, declare func(config.Unit) ([]desired.Declaration, error)) (config.Unit, error) {
	var inUse []config.HealthCheck
	known := map[string]Known{}
	for _, m := range f.All {
		inUse = append(inUse, m.Spec.HealthChecks...)
		known[m.Spec.Name] = Known{Spec: m.Spec}
	}
	listed, err := Load(tree, f.Home, inUse...)
	if err != nil {
		return config.Unit{}, err
	}
	giveFreeNames(&listed, known)
	for _, name := range append(slices.Clone(declarers), unit) {
		if err := listed.Withheld[name].Check(known[name].Spec.Unit); err != nil {
			return config.Unit{}, err
		}
	}
	for _, name := range declarers {
		settings, err := f.settingsIn(listed, name)
		if err != nil {
			return config.Unit{}, err
		}
		declarations, err := declare(settings)
		if err != nil {
			return config.Unit{}, fmt.Errorf("unit %s, which declares it or its source: %w", name, err)
		}
		if i := slices.IndexFunc(f.All, func(m Member) bool { return m.Spec.Name == name }); i >= 0 {
			f = f.saying(i, settings, declarations)
		}
	}
	return f.settingsIn(listed, unit)
}

func (f Members) settingsIn(listed config.Config, name string) (config.Unit, error) {
	if i := slices.IndexFunc(listed.Units, func(u config.Unit) bool { return u.Name == name }); i >= 0 {
		return listed.Units[i], nil
	}
	if child, isDeclared := f.child(name); isDeclared {
		return child.Spec.Unit, child.Problem
	}
	return config.Unit{}, fmt.Errorf("this cluster has no unit %s there", name)
}

// earlierListed returns a unit's settings in another tree of its source. One that was
// renamed since is found by its folder. A unit with its own source keeps today's
// settings, since those do not come from that source.
func earlierListed(tree render.Tree, home declared.Home, today config.Unit) (config.Unit, error) {
	if today.Source != nil {
		return today, nil
	}
	then, err := Load(tree, home, today.HealthChecks...)
	if err != nil {
		return config.Unit{}, err
	}
	var inFolder []config.Unit
	for _, u := range then.Units {
		switch {
		case u.Source != nil:
		case u.Name == today.WrittenName():
			return u.RunningAs(today.Name), then.Withheld[u.Name].Check(today)
		case u.Path == today.Path && u.Namespace == today.Namespace && u.Path != "":
			inFolder = append(inFolder, u)
		}
	}
	if len(inFolder) != 1 {
		return config.Unit{}, fmt.Errorf("that commit has no unit %s, nor one in its folder; a pin of the whole agent goes back across that", today.Name)
	}
	return inFolder[0].RunningAs(today.Name), then.Withheld[inFolder[0].Name].Check(today)
}
