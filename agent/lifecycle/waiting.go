package lifecycle

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/render"
)

// A unit that waits for another is synced again when that one has news.

// awaitUnit has a unit synced once it no longer waits for another.
func (m *Machine) awaitUnit(u *rollout.Unit, other string) {
	if !slices.Contains(m.waiters[other], u.Name) {
		m.waiters[other] = append(m.waiters[other], u.Name)
	}
}

func (m *Machine) releaseWaiters(name string) {
	waiters := m.waiters[name]
	delete(m.waiters, name)
	for _, waiter := range waiters {
		switch u := m.Unit(waiter); {
		case u == nil:
		case m.stillAwaits(u, name):
			m.waiters[name] = append(m.waiters[name], waiter)
		default:
			m.demand(u)
		}
	}
}

func (m *Machine) stillAwaits(u *rollout.Unit, other string) bool {
	behind, hasMoved := m.Promoter.Behind(u)
	if hasMoved {
		return false
	}
	hasNothingToApply := m.ChooseFromGit(u).Target.Knowledge != desired.Rendered
	return m.OrderWait(u).Unit == other || behind == other && (hasNothingToApply || u.Result.Wait.Unit != other)
}

// passOn tells those who wait for a unit, or for one above it, that it may have changed.
func (m *Machine) passOn(u *rollout.Unit) {
	m.releaseWaiters(u.Name)
	for _, above := range m.Ancestors(u) {
		m.releaseWaiters(above.Name)
	}
	if parent := m.Parent(u); parent != nil && (parent.InForce().Waits() || len(parent.InForce().Derived.AwaitedUnits) > 0) {
		m.do(Report{parent.Name})
	}
	for _, other := range m.Units() {
		if slices.Contains(other.Declaration.Checks, u.Name) {
			m.do(Report{other.Name})
		}
	}
}

// releaseDropped has the removals judged again that were held until a unit had applied its render.
func (m *Machine) releaseDropped(u *rollout.Unit) {
	if len(u.Children) == 0 {
		return
	}
	for _, other := range m.Units() {
		if m.DropperOf(other) == u {
			m.demand(other)
		}
	}
}

// renderAgainIfEarly is for a declared unit that was rendered ahead of its turn. What it read
// of the cluster may have changed since, with the very units that it waited for.
func (m *Machine) renderAgainIfEarly(u *rollout.Unit) {
	c := u.Newest
	if !c.IsEarly || c.NeedsRender() || m.OrderWait(u).Reason != "" {
		return
	}
	c.IsEarly = false
	isOfCluster := func(fact render.Fact) bool { return fact.Name != "" }
	if c.Phase == rollout.Unavailable || !c.IsDone() && slices.ContainsFunc(c.Inputs.Render.Facts, isOfCluster) {
		m.begin(u)
	}
}

// awaitsRenderAbove reports whether a unit's settings may be about to change, or the unit to go.
func (m *Machine) awaitsRenderAbove(u *rollout.Unit) bool {
	return u.IsAdrift || slices.ContainsFunc(m.Ancestors(u), func(above *rollout.Unit) bool {
		return above.Standing == units.Rendering || above.IsAdrift
	})
}

// awaitsOthers reports whether a unit's next task has to wait for another's render, or for the tree of units to be known.
func (m *Machine) awaitsOthers(u *rollout.Unit) bool {
	return len(m.Asking) > 0 || m.awaitsRenderAbove(u) || m.awaitsSurvey(u) || u.Pinned == nil && m.awaitsInput(u)
}

func (m *Machine) park(u *rollout.Unit) {
	u.Work = u.Work.Demanded()
	m.parked[u.Name] = true
	if m.awaitsSurvey(u) {
		m.do(Survey{})
	}
}

func (m *Machine) releaseParked() {
	if !m.hasMoved {
		return
	}
	m.hasMoved = false
	for _, name := range slices.Sorted(maps.Keys(m.parked)) {
		switch u := m.Unit(name); {
		case u == nil:
			delete(m.parked, name)
		case !m.awaitsOthers(u):
			delete(m.parked, name)
			m.demand(u)
		}
	}
}

// Regated replaces the gates, for a preview that is to show what waits behind some of them.
type Regated struct{ Gates []rollout.Gate }

func (e Regated) happen(m *Machine) {
	m.Gates = e.Gates
	for _, u := range m.Units() {
		m.touch(u)
		m.demand(u)
	}
}
