// Package lifecycle decides when each unit is rendered and synced, and to which
// target. It does no I/O and reads no clock: events go in, and actions come out.
package lifecycle

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
)

// Event is something that has happened.
type Event interface{ happen(*Machine) }

// Records are the agent's records as last seen, with its own under "".
type Records interface {
	// Get returns nil for a record that does not exist.
	Get(unit string) *corev1.ConfigMap
}

// Machine is the state of an agent and its units. Only Step changes it, and it
// is not safe for concurrent use.
type Machine struct {
	Branch Branch
	// Board is that of the agent's own record.
	Board Board
	// Feeds are the repositories of the units that have their own.
	Feeds map[units.Feed]*Feed
	Fleet Fleet

	books   *inventory.Index
	records Records
	// units are sorted by name.
	units   []*Unit
	desired *desired.State
	// waiters has, for each unit, those whose turn comes after it.
	waiters map[string][]string
	kin     kinship

	// isSingleSync is set if the agent ends after its first sync.
	isSingleSync bool
	// namespace is the agent's own.
	namespace string

	// These belong to the running Step. touched are the units whose target may differ.
	now     time.Time
	touched []*Unit
	actions []Action
}

// New returns a Machine whose first event must be Opened.
func New(books *inventory.Index, records Records) *Machine {
	return &Machine{
		Fleet: Fleet{lines: proof.Lines{}, lineFailures: map[string]string{}},
		Feeds: map[units.Feed]*Feed{}, books: books, records: records, desired: &desired.State{}, waiters: map[string][]string{},
	}
}

// Step takes in an event, and returns what must be done about it, in order. All
// that the event changes in the desired state is in one Desire, which comes first.
func (m *Machine) Step(event Event, now time.Time) []Action {
	before := m.desired
	m.now, m.actions = now, nil
	event.happen(m)
	m.aim()
	if m.desired == before {
		return m.actions
	}
	return slices.Insert(m.actions, 0, Action(Desire{State: m.desired}))
}

// Units returns all units, by name. Neither the list nor a unit may be changed.
func (m *Machine) Units() []*Unit { return m.units }

// Unit returns the named unit, or nil.
func (m *Machine) Unit(name string) *Unit {
	if i, found := m.find(name); found {
		return m.units[i]
	}
	return nil
}

func (m *Machine) find(name string) (int, bool) {
	return slices.BinarySearchFunc(m.units, name, func(u *Unit, name string) int { return strings.Compare(u.Name, name) })
}

// BoardOf returns a record's board, or nil for an unknown unit.
func (m *Machine) BoardOf(name string) *Board {
	if name == "" {
		return &m.Board
	}
	if u := m.Unit(name); u != nil {
		return &u.Board
	}
	return nil
}

func (m *Machine) do(action Action) { m.actions = append(m.actions, action) }

// touch has a unit's part of the desired state made anew before the Step ends.
func (m *Machine) touch(u *Unit) {
	if n := len(m.touched); n == 0 || m.touched[n-1] != u {
		m.touched = append(m.touched, u)
	}
}

// demand asks for a sync whose end the unit's record waits for.
func (m *Machine) demand(u *Unit) {
	u.Work = u.Work.demanded()
	m.do(Queue{Unit: u.Name})
}

// aim replaces the desired state, for all touched units at once. So no sync sees a
// removal before the unit that the object moves to is known.
func (m *Machine) aim() {
	var all []*Unit
	for round := 0; round < maxRegroupings && (len(m.touched) > 0 || round == 0); round++ {
		touched := m.touched
		m.touched, all = nil, append(all, touched...)
		for _, u := range touched {
			m.noteOutdated(u)
			m.keepHolds(u)
			m.keepWayBack(u)
			m.noteRun(u)
			m.judge(u)
			m.keepReturn(u)
			c := m.choose(u)
			m.followSettings(u, c)
			m.listen(u, c.Target)
		}
		m.regroup()
	}
	var wanted []desired.Unit
	for _, u := range append(all, m.touched...) {
		m.passOn(u)
		wanted = append(wanted, desired.Unit{
			Name: u.Name, Rules: u.rules, Newest: u.Change.intent(), Target: m.choose(u).Target,
			Way: u.way(), HasChecks: len(u.InForce().Checks) > 0, Checked: u.Health.trial.checked(),
			Seen: u.seen(), Removed: u.Listing == Removed, Suspended: m.IsSuspended(u), Kin: m.kinOf(u),
		})
	}
	m.releaseParked()
	m.desired, m.touched = m.desired.With(wanted...), nil
}

// passOn tells those who wait for a unit, or for one above it, that it may have changed.
func (m *Machine) passOn(u *Unit) {
	m.releaseWaiters(u.Name)
	for _, above := range m.ancestors(u) {
		m.releaseWaiters(above.Name)
	}
	if parent := m.Parent(u); parent != nil && parent.InForce().Waits() {
		m.do(Report{parent.Name})
	}
}

// IsIdle reports whether the poll that units wait for, and all syncs that it called for, have ended.
func (m *Machine) IsIdle() bool {
	return m.Branch.Phase == Following && !slices.ContainsFunc(m.units, (*Unit).IsBusy)
}

// soonest returns the least positive delay, or zero.
func soonest(delays ...time.Duration) time.Duration {
	delays = slices.DeleteFunc(delays, func(d time.Duration) bool { return d <= 0 })
	if len(delays) == 0 {
		return 0
	}
	return slices.Min(delays)
}
