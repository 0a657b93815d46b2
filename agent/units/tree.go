package units

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/interop/tool"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
)

// Node is a unit's place in the Tree. Whoever keeps a Tree embeds it in its own type for a unit.
type Node struct {
	Name string
	Member
	// Declaration is what the unit's parent says of it, if it has one.
	Declaration Child
	// Children are the units that it declares, and those that it did and that are still there.
	Children []string
	// Faults are its declarations that give no unit, and Notes say more of others.
	Faults []error
	Notes  []string
	// Findings say what its declarations mean for a switch.
	Findings []tool.Finding
	// Elsewhere are its declarations for other clusters.
	Elsewhere []Child
	// IsAdrift is set while nothing declares the unit, and a render under way may yet.
	IsAdrift bool
}

func (n *Node) node() *Node { return n }

// Holder is a pointer to a type that embeds a Node.
type Holder interface {
	comparable
	node() *Node
}

// Tree has all units, listed and declared, and keeps the declared ones in step with what their
// parents render. The agent and the commands that need no agent both drive it in the same way:
// Say after each render, and then Regroup. The zero value is empty.
type Tree[U Holder] struct {
	// sorted is by name.
	sorted    []U
	byName    map[string]U
	resolver  Resolver
	listeners []Listener
	// isStale is set when a declaration has changed, and isPending while any unit's standing matters.
	isStale, isPending bool
}

// Units returns all units, by name. The list must not be changed.
func (t *Tree[U]) Units() []U { return t.sorted }

// Unit returns the named unit, or nil.
func (t *Tree[U]) Unit(name string) U { return t.byName[name] }

func (t *Tree[U]) index(name string) int {
	i, _ := slices.BinarySearchFunc(t.sorted, name, func(u U, name string) int { return strings.Compare(u.node().Name, name) })
	return i
}

// Add takes in a unit whose name is free.
func (t *Tree[U]) Add(u U) {
	if t.byName == nil {
		t.byName = map[string]U{}
	}
	t.byName[u.node().Name] = u
	t.sorted = slices.Insert(t.sorted, t.index(u.node().Name), u)
}

// Delete forgets a unit.
func (t *Tree[U]) Delete(u U) {
	n := u.node()
	i := t.index(n.Name)
	t.sorted = slices.Concat(t.sorted[:i], t.sorted[i+1:])
	delete(t.byName, n.Name)
	t.isStale = t.isStale || n.Spec.IsDeclared()
	if parent, exists := t.byName[n.Spec.Origin.Parent]; exists {
		parent.node().Children = slices.DeleteFunc(slices.Clone(parent.node().Children), func(name string) bool { return name == n.Name })
	}
}

// Parent returns the unit that declares one, or nil.
func (t *Tree[U]) Parent(u U) U { return t.byName[u.node().Spec.Origin.Parent] }

// Ancestors returns the units above one, nearest first.
func (t *Tree[U]) Ancestors(u U) (above []U) {
	var none U
	for u = t.Parent(u); u != none && !slices.Contains(above, u); u = t.Parent(u) {
		above = append(above, u)
	}
	return above
}

// Members returns all units at this moment, which later changes leave as it is.
func (t *Tree[U]) Members(home declared.Home) Members {
	all := Members{Home: home, All: make([]Member, len(t.sorted))}
	for i, u := range t.sorted {
		all.All[i] = u.node().Member
	}
	return all
}

// Say notes how far a unit's render is known, and what it declares. Unless the render is known, its earlier declarations stand.
func (t *Tree[U]) Say(u U, standing Standing, declarations []desired.Declaration) {
	n := u.node()
	before := n.Member
	if n.Standing = standing; standing >= Complete {
		n.Said = Said{Unit: n.Spec.Unit, Digest: n.Digest, Declarations: declarations}
	}
	isReconfigured := n.Said.Digest != before.Said.Digest && len(n.Said.Declarations)+len(n.Children) > 0
	isNews := isReconfigured || !desired.AreSame(n.Said.Declarations, before.Said.Declarations)
	if isNews || t.isPending && standing != before.Standing {
		t.isStale = true
	}
}

// MarkStale is for a change that Say does not tell of, such as another list of units.
func (t *Tree[U]) MarkStale() { t.isStale = true }

// IsStale reports whether Regroup may have anything to do.
func (t *Tree[U]) IsStale() bool { return t.isStale }

// Follower carries out what Regroup finds.
type Follower[U Holder] struct {
	// Declare is called for every declared unit, new or not. It adds one that is new, and sets its Declaration.
	Declare func(Child)
	// Drop is called for a unit that is certain to be declared no more.
	Drop func(U)
	// Rely, if set, is told what the translations have asked of the cluster, and which settings they have found in git.
	Rely func([]declared.Question, []desired.Declaration)
}

// Regroup works out which units the renders declare. It returns those whose Children, Faults or Notes have changed.
func (t *Tree[U]) Regroup(home declared.Home, follow Follower[U]) (changed []U) {
	resolved := t.resolver.Resolve(t.Members(home))
	t.isStale, t.isPending = false, resolved.IsPending
	if follow.Rely != nil {
		follow.Rely(resolved.Questions, resolved.Settings)
	}
	if resolved.IsUnanswered {
		return nil
	}
	t.listeners = resolved.Listeners
	for _, child := range resolved.Children {
		follow.Declare(child)
	}
	for _, name := range resolved.Dropped {
		follow.Drop(t.byName[name])
	}
	return t.relate(resolved)
}

// Relate gives each unit its children, for a Tree that has been filled from the stores.
func (t *Tree[U]) Relate() { t.relate(Resolution{}) }

func (t *Tree[U]) relate(resolved Resolution) (changed []U) {
	children, elsewhere, adrift := map[string][]string{}, map[string][]Child{}, sets.New(resolved.Adrift...)
	for _, u := range t.sorted {
		parent := u.node().Spec.Origin.Parent
		children[parent] = append(children[parent], u.node().Name)
	}
	for _, child := range resolved.Elsewhere {
		elsewhere[child.Spec.Origin.Parent] = append(elsewhere[child.Spec.Origin.Parent], child)
	}
	for _, u := range t.sorted {
		n := u.node()
		isSame := slices.Equal(n.Children, children[n.Name]) && slices.Equal(n.Notes, resolved.Notices[n.Name]) &&
			slices.EqualFunc(n.Faults, resolved.Faults[n.Name], func(a, b error) bool { return a.Error() == b.Error() })
		if !isSame {
			changed = append(changed, u)
		}
		n.Children, n.Elsewhere, n.IsAdrift = children[n.Name], elsewhere[n.Name], adrift.Has(n.Name)
		n.Faults, n.Notes = resolved.Faults[n.Name], resolved.Notices[n.Name]
		n.Findings = resolved.Findings[n.Name]
	}
	return changed
}

// FaultTexts returns the Faults in words.
func (n *Node) FaultTexts() (texts []string) {
	for _, fault := range n.Faults {
		texts = append(texts, fault.Error())
	}
	return texts
}
