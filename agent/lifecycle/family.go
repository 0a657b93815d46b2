package lifecycle

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Units declare units. Each Step ends with the list of units following what their targets declare.

// maxRegroupings bounds one Step. Each round can remove one more generation.
const maxRegroupings = 2*units.MaxDepth + 2

// Family is how a unit stands among those that declare each other.
type Family struct {
	// Children are the units that it declares, and those that it did and that are still there.
	Children []string
	// Faults are its declarations that give no unit, and Notes say more of others.
	Faults, Notes []string
	// Notices name what its own declaration asks for in vain.
	Notices []string

	said     units.Said
	standing units.Standing
	needs    []units.Need
	missing  []string
	assumes  object.ID
	// isAdrift is set while nothing declares it, and a render under way may yet.
	isAdrift bool
	isParked bool
}

// kinship is the Machine's state about all families.
type kinship struct {
	resolver units.Resolver
	// isStale is set when a declaration has changed, and isPending while any unit's standing matters.
	isStale, isPending bool
	// parked are the units whose next task waits for a render above them. They are
	// looked at only when hasMoved says that a standing or a family has changed.
	parked   []*Unit
	hasMoved bool
}

// Family returns all units as the catalog has them.
func (m *Machine) Family() units.Family {
	family := units.Family{Home: m.home(), Members: make([]units.Member, len(m.units))}
	for i, u := range m.units {
		family.Members[i] = units.Member{Spec: u.Spec, Digest: u.digest, Said: u.Family.said, Standing: u.Family.standing}
	}
	return family
}

func (m *Machine) home() declared.Home {
	home := m.Branch.Home
	home.Cluster = m.Branch.cluster
	return home
}

// Parent returns the unit that declares one, or nil.
func (m *Machine) Parent(u *Unit) *Unit {
	if u.Spec.Origin.Parent == "" {
		return nil
	}
	return m.Unit(u.Spec.Origin.Parent)
}

// ancestors returns the units above one, nearest first.
func (m *Machine) ancestors(u *Unit) (above []*Unit) {
	for u = m.Parent(u); u != nil && !slices.Contains(above, u); u = m.Parent(u) {
		above = append(above, u)
	}
	return above
}

// dropperOf returns the nearest unit above a removed one that stays, or nil.
func (m *Machine) dropperOf(u *Unit) *Unit {
	if u.Listing != Removed {
		return nil
	}
	for _, above := range m.ancestors(u) {
		if above.Listing != Removed {
			return above
		}
	}
	return nil
}

// AwaitedChildren returns those that count towards a unit's health.
func (m *Machine) AwaitedChildren(u *Unit) (children []*Unit) {
	if !u.InForce().Waits() {
		return nil
	}
	for _, name := range u.Family.Children {
		if child := m.Unit(name); child != nil && child.Listing != Removed && !child.Spec.Origin.Suspended {
			children = append(children, child)
		}
	}
	return children
}

// listen notes what a unit's target declares.
func (m *Machine) listen(u *Unit, target desired.Intent) {
	f, before := &u.Family, u.Family
	f.standing = m.standingOf(u, target)
	if f.standing >= units.Complete {
		f.said = units.Said{Unit: u.Spec.Unit, Digest: u.digest, Declarations: u.declarationsOf(target)}
	}
	m.kin.hasMoved = m.kin.hasMoved || f.standing != before.standing
	isReconfigured := f.said.Digest != before.said.Digest && len(f.said.Declarations)+len(f.Children) > 0
	isNews := isReconfigured || !desired.AreSame(f.said.Declarations, before.said.Declarations)
	if isNews || m.kin.isPending && f.standing != before.standing {
		m.kin.isStale = true
	}
}

func (m *Machine) standingOf(u *Unit, target desired.Intent) units.Standing {
	job := cmp.Or(u.Pin.Job, u.Change)
	awaitsPoll := u.Source.Stale || !u.HasOwnFeed() && m.Branch.Phase != Following
	hasSoundBook := u.Store == Sound && u.Meta().Began != 0
	switch {
	case u.Listing == Removed && target.Knowledge == desired.Rendered:
		return units.Leaving
	case target.Knowledge == desired.Rendered, target.Knowledge == desired.AsApplied && hasSoundBook:
		return units.Complete
	case job.Phase == Rendering, job.Phase == Unread && awaitsPoll:
		return units.Rendering
	default:
		return units.InDoubt
	}
}

func (u *Unit) declarationsOf(intent desired.Intent) []desired.Declaration {
	if intent.Knowledge == desired.Rendered {
		return intent.Render.Declarations
	}
	return u.Meta().Declarations
}

func (m *Machine) kinOf(u *Unit) desired.Kin {
	kin := desired.Kin{Parent: u.Spec.Origin.Parent, ParentSource: u.Spec.Origin.ParentSource, MayBeEmpty: u.Spec.Optional}
	kin.ParentUser = config.User(u.Spec.Origin.Account)
	kin.NeedsConsent = slices.ContainsFunc(append(m.ancestors(u), u), func(one *Unit) bool {
		return one.Listing == Removed && one.Spec.Origin.NeedsConsent
	})
	if dropper := m.dropperOf(u); dropper != nil {
		kin.Dropper = dropper.Name
	}
	if newest := u.Change.intent(); newest.Knowledge == desired.Rendered {
		kin.Withholds = u.Family.standing != units.Rendering && withholds(newest.Render.Declarations, u.Family.said.Declarations)
	}
	for _, name := range u.Family.Children {
		if child := m.Unit(name); child != nil && (child.Listing == Removed || child.Family.isAdrift) {
			kin.Leaving = name
			break
		}
	}
	return kin
}

func withholds(newest, said []desired.Declaration) bool {
	if desired.AreSame(newest, said) {
		return false
	}
	byID := map[object.ID][]desired.Declaration{}
	for _, d := range said {
		byID[d.ID] = append(byID[d.ID], d)
	}
	return slices.ContainsFunc(newest, func(d desired.Declaration) bool { return !slices.ContainsFunc(byID[d.ID], d.Says) })
}

// regroup makes, changes and removes the declared units. Before the agent's repository has been
// read they stay as their stores have them, since it is not known which of their sources that is.
func (m *Machine) regroup() {
	if !m.kin.isStale || m.Branch.Followed == "" || m.Branch.Phase != Following {
		return
	}
	resolved := m.kin.resolver.Resolve(m.Family())
	m.kin.isStale, m.kin.isPending, m.kin.hasMoved = false, resolved.IsPending, true
	isChanged, dropped := false, sets.New(resolved.Dropped...)
	for _, child := range resolved.Children {
		isChanged = m.adopt(child) || isChanged
	}
	for _, u := range m.units {
		isUnread := u.Spec.IsDeclared() && u.Listing == Removed && u.Change.Phase == Unread
		// While its deletions are held, its parent may come to want them kept.
		isKeptNow := u.Spec.IsDeclared() && u.Listing == Removed && u.Spec.Prune && !m.asDropped(u).Prune
		if isUnread || isKeptNow || dropped.Has(u.Name) {
			m.removeChild(u)
			isChanged = true
		}
	}
	m.noteFamilies(resolved)
	if isChanged {
		m.adjustFeeds()
		m.do(Catalogued{})
	}
}

// adopt reports whether the child is new, or has other settings.
func (m *Machine) adopt(child units.Child) bool {
	u := m.unitNamed(child.Spec.Name)
	f := &u.Family
	if !slices.Equal(f.Notices, child.Notices) || !slices.Equal(f.missing, child.Missing) {
		m.do(Report{u.Name})
	}
	waited := m.dependencyGate(u)
	f.Notices, f.needs, f.missing, f.assumes = child.Notices, child.Needs, child.Missing, child.Assumes
	if u.Change.IsOpen() && m.dependencyGate(u) != waited {
		m.demand(u)
	}
	if child.Problem != nil {
		return m.refuse(u, child)
	}
	differs := u.digest != child.Digest || u.Listing == Removed || u.Listing == Faulty
	if !differs && u.Spec.Origin == child.Spec.Origin {
		return false
	}
	m.configure(u, child.Spec)
	m.obey(u)
	m.do(Report{u.Name})
	if !differs {
		return true
	}
	u.Listing, u.Source.Stale = Listed, u.HasSource()
	if u.HasSource() || m.Branch.snapshot.Revision == "" {
		m.unread(u)
		u.Change.Inputs, u.Began = units.Inputs{}, m.now
	} else {
		m.offer(u, m.Branch.snapshot, true)
	}
	return true
}

// refuse leaves a unit as it is, with its last good settings, until its declaration can be used.
func (m *Machine) refuse(u *Unit, child units.Child) bool {
	spec := child.Spec
	if u.Meta().Began != 0 {
		spec.Unit = u.Spec.Unit
	}
	isKnown := u.Listing == Faulty && u.Change.Err != nil && u.Change.Err.Error() == child.Problem.Error()
	if isKnown && u.Spec.Origin == spec.Origin {
		return false
	}
	u.Listing, u.Source = Faulty, Source{}
	m.configure(u, spec)
	m.obey(u)
	m.assign(u, &Job{Phase: Broken, Err: child.Problem, snapshot: sources.Snapshot{Revision: m.declaredAt(u)}})
	return true
}

// declaredAt returns the commit that a declared unit's parent has got to.
func (m *Machine) declaredAt(u *Unit) string {
	if parent := m.Parent(u); parent != nil {
		return cmp.Or(parent.Attempted, m.Branch.Followed)
	}
	return m.Branch.Followed
}

func (m *Machine) asDropped(u *Unit) units.Spec {
	if parent := m.Parent(u); parent != nil {
		return u.Spec.AsDropped(&parent.Spec)
	}
	return u.Spec.AsDropped(nil)
}

func (m *Machine) removeChild(u *Unit) {
	u.Spec = m.asDropped(u)
	u.Family.needs, u.Family.missing, u.Family.Notices = nil, nil, nil
	m.remove(u, m.declaredAt(u))
	m.obey(u)
}

func (m *Machine) noteFamilies(resolved units.Resolution) {
	children, adrift := map[string][]string{}, sets.New(resolved.Adrift...)
	for _, u := range m.units {
		children[u.Spec.Origin.Parent] = append(children[u.Spec.Origin.Parent], u.Name)
		u.Family.isAdrift = adrift.Has(u.Name)
	}
	for _, u := range m.units {
		f, before := &u.Family, u.Family
		f.Children, f.Notes, f.Faults = children[u.Name], resolved.Notices[u.Name], nil
		for _, fault := range resolved.Faults[u.Name] {
			f.Faults = append(f.Faults, fault.Error())
		}
		if len(f.Faults) > 0 && !slices.Equal(f.Faults, before.Faults) {
			m.warn(u.Name, "SyncFailed", summarize(f.Faults))
		}
		isSame := slices.Equal(f.Children, before.Children) && slices.Equal(f.Faults, before.Faults) && slices.Equal(f.Notes, before.Notes)
		if !isSame {
			m.do(Report{u.Name})
		}
		followsOthers := len(f.Children) > 0 || u.Listing == Removed
		if !isSame || followsOthers && m.kinOf(u) != m.desired.Unit(u.Name).Kin {
			m.touch(u)
		}
	}
}

// awaitsRenderAbove reports whether a unit's settings may be about to change, or the unit to go.
func (m *Machine) awaitsRenderAbove(u *Unit) bool {
	return u.Family.isAdrift || slices.ContainsFunc(m.ancestors(u), func(above *Unit) bool {
		return above.Family.standing == units.Rendering || above.Family.isAdrift
	})
}

func (m *Machine) park(u *Unit) {
	u.Work = u.Work.demanded()
	if !u.Family.isParked {
		u.Family.isParked, m.kin.parked = true, append(m.kin.parked, u)
	}
}

func (m *Machine) releaseParked() {
	if !m.kin.hasMoved {
		return
	}
	m.kin.hasMoved = false
	m.kin.parked = slices.DeleteFunc(m.kin.parked, func(u *Unit) bool {
		exists := m.Unit(u.Name) == u
		if u.Family.isParked = exists && m.awaitsRenderAbove(u); exists && !u.Family.isParked {
			m.demand(u)
		}
		return !u.Family.isParked
	})
}
