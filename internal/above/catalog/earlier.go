package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/declared"
	"github.com/holdfast-gitops/holdfast/internal/decide/desired"
	"github.com/holdfast-gitops/holdfast/render"
)

// Earlier returns a unit's settings in another tree of its source. Those of a declared unit
// are in what its parent renders there, which declare is to return.
func (f Family) Earlier(tree render.Tree, today Spec, declare func(config.Unit) ([]desired.Declaration, error)) (config.Unit, error) {
	if !today.IsDeclared() {
		return earlierListed(tree, f.Home, today.Unit)
	}
	i := slices.IndexFunc(f.Members, func(m Member) bool { return m.Spec.Name == today.Origin.Parent })
	if i < 0 || f.Members[i].Spec.Feed() != today.Feed() {
		return today.Unit, nil
	}
	parent, err := f.Earlier(tree, f.Members[i].Spec, declare)
	if err != nil {
		return config.Unit{}, err
	}
	declarations, err := declare(parent)
	if err != nil {
		return config.Unit{}, fmt.Errorf("unit %s, which declares it: %w", parent.Name, err)
	}
	f.Members = slices.Clone(f.Members)
	f.Members[i].Said = Said{Unit: parent, Digest: parent.Digest(), Declarations: declarations}
	for _, child := range new(Resolver).Resolve(f).Children {
		switch {
		case child.Spec.Name != today.Name:
		case child.Problem == nil && child.Spec.Feed() != today.Feed():
			return config.Unit{}, errors.New("at that commit the unit has another source")
		default:
			return child.Spec.Unit, child.Problem
		}
	}
	return config.Unit{}, fmt.Errorf("at that commit unit %s does not declare it; a pin of the whole agent goes back across that", parent.Name)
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
		case u.Name == today.Name:
			return u, nil
		case u.Path == today.Path && u.Namespace == today.Namespace && u.Path != "":
			inFolder = append(inFolder, u)
		}
	}
	if len(inFolder) != 1 {
		return config.Unit{}, fmt.Errorf("that commit has no unit %s, nor one in its folder; a pin of the whole agent goes back across that", today.Name)
	}
	return inFolder[0], nil
}
