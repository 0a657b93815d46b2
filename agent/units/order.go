package units

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
)

// link gives the children their dependencies by name, and then their digests.
func (s *resolution) link() {
	named := make(map[Identity]string, len(s.Children))
	for _, c := range s.Children {
		named[c.Spec.Origin.Identity] = c.Spec.Name
	}
	waves, written := s.waves(), s.writtenNames()
	for i := range s.Children {
		c := &s.Children[i]
		s.linkWave(c, waves[c.Spec.Origin.Parent])
		if c.Spec.Origin.ID.GroupKind() == kinds.Unit {
			s.linkPatterns(c, written[c.Spec.Origin.Parent])
		}
		s.linkDeclarations(c, named)
		s.linkChecks(c, named)
		c.Digest = s.kept[c.Spec.Origin.Identity].digestOf(c.Spec)
	}
	s.refuseCycles()
}

// waves has the children of each parent by their wave. One that waits for a person holds up nobody, unless it is a step of a rollout.
func (s *resolution) waves() map[string]map[int][]string {
	all := map[string]map[int][]string{}
	for _, c := range s.Children {
		parent, wave := c.Spec.Origin.Parent, s.kept[c.Spec.Origin.Identity].unit.Wave
		if wave == nil || c.Spec.NeedsApproval() && !c.Spec.Derived.IsRolledOut {
			continue
		}
		if all[parent] == nil {
			all[parent] = map[int][]string{}
		}
		all[parent][*wave] = append(all[parent][*wave], c.Spec.Name)
	}
	return all
}

// linkWave has a child go after every wave below its own, since one in between may have no change.
func (s *resolution) linkWave(c *Child, waves map[int][]string) {
	own := s.kept[c.Spec.Origin.Identity].unit.Wave
	for _, wave := range slices.Sorted(maps.Keys(waves)) {
		if own != nil && wave < *own {
			c.Spec.DependsOn = append(c.Spec.DependsOn, waves[wave]...)
		}
	}
}

func (s *resolution) linkDeclarations(c *Child, named map[Identity]string) {
	for _, id := range s.withAwaited(s.after[c.Spec.Name], c.Spec.Origin.Account) {
		if id == c.Spec.Origin.ID && !slices.Contains(s.after[c.Spec.Name], id) {
			continue
		}
		switch name, isInstallation := s.nameOf(id, c.Spec.Origin.Account, named); {
		case s.isBelow(name, c.Spec.Name): // The other tool gets past this once, when someone applies both by hand.
		case name != "":
			c.Spec.DependsOn = append(slices.Clip(c.Spec.DependsOn), name)
		case translators.IsRoot(id) && len(s.home.Read) > 0:
			c.Spec.DependsOn = append(slices.Clip(c.Spec.DependsOn), config.RootUnit)
		case !isInstallation:
			c.Missing = append(c.Missing, id.String())
		}
	}
}

// nameOf returns the unit that a reference to a declaration stands for. The tool's own installation is declared, and is no unit.
func (s *resolution) nameOf(id object.ID, account string, named map[Identity]string) (name string, isInstallation bool) {
	platforms := Identity{ID: id}
	if name = cmp.Or(named[Identity{Account: account, ID: id}], named[platforms]); name == "" {
		name = s.anyNamed(id)
	}
	return name, name == "" && s.kept[platforms] != nil
}

func (s *resolution) linkChecks(c *Child, named map[Identity]string) {
	for _, id := range c.Spec.Derived.AwaitedUnits {
		isOwn := slices.ContainsFunc(s.claims[Identity{Account: c.Spec.ServiceAccount, ID: id}], func(other claim) bool { return other.by.Spec.Name == c.Spec.Name })
		switch name, isInstallation := s.nameOf(id, c.Spec.Origin.Account, named); {
		case isOwn, isInstallation, translators.IsRoot(id), name == c.Spec.Name:
		case name != "":
			c.Checks = append(c.Checks, name)
		default:
			c.Unchecked = append(c.Unchecked, id.String())
		}
	}
}

// withAwaited adds the declarations whose health these wait for.
func (s *resolution) withAwaited(dependencies []object.ID, account string) []object.ID {
	all := slices.Clip(dependencies)
	for _, id := range dependencies {
		identity := Identity{Account: account, ID: id}
		if s.kept[identity] == nil {
			identity.Account = ""
		}
		if t := s.kept[identity]; t != nil {
			all = append(all, slices.DeleteFunc(slices.Clone(t.unit.Derived.AwaitedUnits), func(awaited object.ID) bool { return slices.Contains(all, awaited) })...)
		}
	}
	return all
}

// isBelow reports whether a child is declared by a unit, or by one below that.
func (s *resolution) isBelow(child, unit string) bool {
	i, isChild := slices.BinarySearchFunc(s.Children, child, func(c Child, name string) int { return strings.Compare(c.Spec.Name, name) })
	if !isChild {
		return false
	}
	parent := s.members[s.Children[i].Spec.Origin.Parent]
	return slices.ContainsFunc(append(s.ancestors(parent), parent), func(m *Member) bool { return m.Spec.Name == unit })
}

// anyNamed returns the unit of a declaration in the namespace of its parent's account, which that account could make in the cluster too.
func (s *resolution) anyNamed(id object.ID) string {
	for _, c := range s.Children {
		if origin := c.Spec.Origin; origin.ID == id && strings.HasPrefix(origin.Account, id.Namespace+"/") {
			return c.Spec.Name
		}
	}
	return ""
}

// writtenNames has the children of each parent by the name in their declaration.
func (s *resolution) writtenNames() map[string]map[string][]string {
	all := map[string]map[string][]string{}
	for _, c := range s.Children {
		parent, written := c.Spec.Origin.Parent, c.Spec.Derived.Name
		if all[parent] == nil {
			all[parent] = map[string][]string{}
		}
		all[parent][written] = append(all[parent][written], c.Spec.Name)
	}
	return all
}

// linkPatterns takes a name for that of a declaration beside the child's, if there is one, and else for a unit's.
func (s *resolution) linkPatterns(c *Child, beside map[string][]string) {
	patterns := c.Spec.DependsOn
	c.Spec.DependsOn = nil
	for _, pattern := range patterns {
		var matches []string
		for _, written := range config.Matching(beside, pattern) {
			matches = append(matches, beside[written]...)
		}
		if len(matches) == 0 {
			matches = config.Matching(s.names, pattern)
		}
		if len(matches) == 0 {
			c.Missing = append(c.Missing, "unit "+pattern)
		}
		if files.IsGlob(pattern) {
			matches = slices.DeleteFunc(matches, func(name string) bool { return name == c.Spec.Name })
		}
		c.Spec.DependsOn = append(c.Spec.DependsOn, matches...)
	}
	slices.Sort(c.Spec.DependsOn)
	c.Spec.DependsOn = slices.Compact(c.Spec.DependsOn)
}

// stage is a unit being ready: by its own objects, or with all the children that it waits for.
type stage struct {
	unit         string
	withChildren bool
}

// graph has what each stage waits for.
type graph struct {
	specs    map[string]*Spec
	children map[string][]string
	isDone   map[stage]bool
}

// refuseCycles fails a child that closes a circle of units that wait for each other.
func (s *resolution) refuseCycles() {
	g := graph{specs: map[string]*Spec{}, children: map[string][]string{}, isDone: map[stage]bool{}}
	for name, m := range s.members {
		if !m.Spec.IsDeclared() && m.Standing != Leaving {
			g.specs[name] = &m.Spec
		}
	}
	for i := range s.Children {
		spec := &s.Children[i].Spec
		g.specs[spec.Name], g.children[spec.Origin.Parent] = spec, append(g.children[spec.Origin.Parent], spec.Name)
	}
	for i, c := range s.Children {
		if len(c.Spec.DependsOn) == 0 || c.Problem != nil {
			continue
		}
		if cycle, _ := g.pathBack([]stage{{unit: c.Spec.Name}}, map[stage]bool{}); cycle != nil {
			s.Children[i].Problem = files.Errorf(c.At, "%s: dependsOn forms a cycle: %s", c.Spec.Origin.ID, strings.Join(cycle, " -> "))
		}
	}
}

// pathBack returns the units on a way from the last stage of a path to its first, if there
// is one. isClear is set if no cycle at all can be reached from there.
func (g graph) pathBack(path []stage, isSeen map[stage]bool) (cycle []string, isClear bool) {
	last := path[len(path)-1]
	isSeen[last], isClear = true, true
	for _, next := range g.awaitedBy(last) {
		switch {
		case g.isDone[next]:
		case next == path[0]:
			for _, s := range path {
				cycle = append(cycle, s.unit)
			}
			return append(slices.Compact(cycle), next.unit), false
		case isSeen[next]:
			isClear = false
		default:
			cycle, isClearBelow := g.pathBack(append(path, next), isSeen)
			if cycle != nil {
				return cycle, false
			}
			isClear = isClear && isClearBelow
		}
	}
	g.isDone[last] = isClear
	return nil, isClear
}

func (g graph) awaitedBy(s stage) (awaited []stage) {
	spec := g.specs[s.unit]
	switch {
	case spec == nil:
	case s.withChildren:
		awaited = append(awaited, stage{unit: s.unit})
		for _, child := range g.children[s.unit] {
			if spec.Waits() {
				awaited = append(awaited, stage{unit: child, withChildren: true})
			}
		}
	default:
		for _, name := range spec.DependsOn {
			awaited = append(awaited, stage{unit: name, withChildren: !g.isAbove(name, spec)})
		}
		if spec.IsDeclared() {
			awaited = append(awaited, stage{unit: spec.Origin.Parent})
		}
	}
	return awaited
}

func (g graph) isAbove(name string, spec *Spec) bool {
	for depth := 0; spec != nil && depth <= MaxDepth; depth++ {
		if spec.Origin.Parent == name {
			return true
		}
		spec = g.specs[spec.Origin.Parent]
	}
	return false
}
