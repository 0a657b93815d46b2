package lifecycle

import (
	"cmp"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Units declare units. Each Step ends with the list of units following what their targets declare.

// maxRegroupings bounds one Step. Each round can remove one more generation.
const maxRegroupings = 2*units.MaxDepth + 2

// listen notes what a unit's target declares.
func (m *Machine) listen(u *rollout.Unit, target desired.Intent) {
	standing, declarations := m.StandingOf(u, target), u.Meta().Declarations
	if target.Knowledge == desired.Rendered {
		declarations = target.Render.Declarations
	}
	m.hasMoved = m.hasMoved || standing != u.Standing
	m.Say(u, standing, declarations)
}

// regroup makes, changes and removes the declared units. Before the agent's repository has been
// read they stay as their stores have them, since it is not known which of their sources that is.
func (m *Machine) regroup() {
	if !m.IsStale() || m.Branch.Followed == "" || m.Branch.Phase != rollout.Following {
		return
	}
	m.hasMoved = true
	isChanged := false
	drop := func(u *rollout.Unit) {
		m.removeChild(u)
		isChanged = true
	}
	changed := m.Regroup(m.Home(), units.Follower[*rollout.Unit]{Declare: func(child units.Child) { isChanged = m.adopt(child) || isChanged }, Drop: drop, Rely: m.rely})
	for _, u := range m.Units() {
		if m.needsRemovingAgain(u) {
			drop(u)
		}
	}
	for _, u := range changed {
		m.noteDeclarations(u)
	}
	for _, u := range m.Units() {
		followsOthers := len(u.Children) > 0 || u.Listing == rollout.Removed
		if followsOthers && m.HierarchyOf(u) != m.desired.Unit(u.Name).Hierarchy {
			m.touch(u)
		}
	}
	if isChanged {
		m.adjustFeeds()
		m.relist()
	}
}

// needsRemovingAgain is for a declared unit on its way out. A pin may have dropped its empty
// render, or while its deletions are held, its parent may come to want its objects kept.
func (m *Machine) needsRemovingAgain(u *rollout.Unit) bool {
	if !u.Spec.IsDeclared() || u.Listing != rollout.Removed {
		return false
	}
	return u.Newest.Phase == rollout.Unread || u.Spec.Prune != config.PruneNothing && m.asDropped(u).Prune == config.PruneNothing
}

// noteDeclarations is for a unit whose declarations have come to something else.
func (m *Machine) noteDeclarations(u *rollout.Unit) {
	faults := ""
	if len(u.Faults) > 0 {
		faults = summarize(u.FaultTexts())
	}
	if faults != "" && faults != u.Diary.Faults {
		m.warn(u.Name, "SyncFailed", faults)
	}
	u.Diary.Faults = faults
	m.touch(u)
	m.do(Report{u.Name})
}

// adopt reports whether the child is new, or has other settings.
func (m *Machine) adopt(child units.Child) bool {
	u := m.unitNamed(child.Spec.Name)
	reported := func(c units.Child) []string { return slices.Concat(c.Notices, c.Missing, c.Checks, c.Unchecked) }
	if !slices.Equal(reported(u.Declaration), reported(child)) {
		m.do(Report{u.Name})
	}
	waited := m.OrderWait(u)
	u.Declaration = child
	m.recallDeclaration(u)
	if u.Newest.IsOpen() && m.OrderWait(u) != waited {
		m.demand(u)
	}
	if child.Problem != nil {
		return m.refuse(u, child.Spec, child.Problem)
	}
	if m.carryOver(u, child) {
		return true
	}
	differs := u.Digest != child.Digest || u.Listing == rollout.Removed || u.Listing == rollout.Faulty
	if !differs && u.Spec.Origin == child.Spec.Origin {
		return false
	}
	m.configure(u, child.Spec)
	m.obey(u)
	m.do(Report{u.Name})
	if !differs {
		return true
	}
	u.Listing, u.Source.Stale = rollout.Listed, u.HasSource()
	if u.HasSource() || m.Branch.Snapshot.Revision == "" {
		m.unread(u)
		u.Newest.Inputs, u.Began = units.Inputs{}, m.Now
	} else {
		m.offer(u, m.Branch.Snapshot, true)
	}
	return true
}

// refuse leaves a unit as it is, with its last good settings, until its new ones can be used.
func (m *Machine) refuse(u *rollout.Unit, spec units.Spec, problem error) bool {
	if u.Meta().Began != 0 {
		spec.Unit = u.Spec.Unit
	}
	isKnown := u.Listing == rollout.Faulty && u.Newest.Err != nil && u.Newest.Err.Error() == problem.Error()
	if isKnown && u.Spec.Origin == spec.Origin {
		return false
	}
	u.Listing, u.Source = rollout.Faulty, rollout.Source{}
	m.configure(u, spec)
	m.obey(u)
	m.assign(u, &rollout.Candidate{Phase: rollout.Broken, Err: problem, Snapshot: sources.Snapshot{Revision: m.declaredAt(u)}})
	return true
}

// declaredAt returns the commit that a declared unit's parent has got to.
func (m *Machine) declaredAt(u *rollout.Unit) string {
	if parent := m.Parent(u); parent != nil {
		return cmp.Or(parent.Attempted, m.Branch.Followed)
	}
	return m.Branch.Followed
}

func (m *Machine) asDropped(u *rollout.Unit) units.Spec {
	if parent := m.Parent(u); parent != nil {
		return u.Spec.AsDropped(&parent.Spec)
	}
	return u.Spec.AsDropped(nil)
}

func (m *Machine) removeChild(u *rollout.Unit) {
	u.Spec = m.asDropped(u)
	u.Declaration = units.Child{Notifications: u.Declaration.Notifications}
	m.remove(u, m.declaredAt(u))
	m.obey(u)
}
