// Package lifecycle decides when each unit is rendered and synced, and to which
// target. It does no I/O and reads no clock: events go in, and actions come out.
package lifecycle

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Event is something that has happened.
type Event interface{ happen(*Machine) }

// Records are the agent's records as last seen, with its own under "".
type Records interface {
	// Get returns nil for a record that does not exist.
	Get(unit string) *corev1.ConfigMap
}

// Inventories is what the units have applied.
type Inventories interface {
	// InventoryOf returns an empty one for a unit that is new.
	InventoryOf(unit string) *inventory.View
	// UnitOf names the unit that manages an object, or returns "".
	UnitOf(object.ID) string
}

// Machine moves the state of an agent from event to event. Only Step changes it, and it
// is not safe for concurrent use.
type Machine struct {
	*rollout.State
	Promoter *promotion.Promoter

	inventories Inventories
	records     Records
	// namespace is the agent's own.
	namespace string
	desired   *desired.State
	inputs    declaredInputs
	// footprints has those of the tenants' units.
	footprints map[string]footprint
	// waiters has, for each unit, those whose turn comes after it.
	waiters map[string][]string
	// parked are the units whose next task waits for a render above them. They are
	// looked at only when hasMoved says that the tree of units has changed.
	parked   map[string]bool
	hasMoved bool
	// questions are those that the translations rest on.
	questions []declared.Question
	// installed is Installed as stores keep it.
	installed json.RawMessage
	// isSingleSync is set if the agent ends after its first sync.
	isSingleSync bool
	surveysTools bool

	// These belong to the running Step. touched are the units whose target may differ.
	touched []*rollout.Unit
	actions []Action
}

// New returns a Machine whose first event must be Opened. The namespace is the agent's own.
func New(inventories Inventories, records Records, namespace string) *Machine {
	state := &rollout.State{Feeds: map[units.Feed]*rollout.Feed{}, Gates: rollout.Gates, Installed: &declared.Installed{}}
	return &Machine{
		State: state, Promoter: promotion.New(state, namespace, func(id object.ID) bool { return inventories.UnitOf(id) != "" }),
		inventories: inventories, records: records, desired: &desired.State{}, waiters: map[string][]string{}, parked: map[string]bool{},
		footprints: map[string]footprint{}, namespace: namespace, inputs: declaredInputs{inTargets: map[object.ID]declaredInput{}, looked: map[string]*desired.Render{}},
	}
}

// Step takes in an event, and returns what must be done about it, in order. The changes to
// inventories come first, and then one Desire with all that the event changes in the desired state.
func (m *Machine) Step(event Event, now time.Time) []Action {
	before := m.desired
	m.Now, m.actions = now, nil
	event.happen(m)
	m.aim()
	if m.Promoter.OwesAgentsHolds() {
		m.restoreAgentsHolds()
		m.aim()
	}
	var first []Action
	m.TakeAmendments(func(u *rollout.Unit, change func(*inventory.Meta)) {
		first = append(first, Amend{Unit: u.Name, Change: change})
		m.do(Report{u.Name}) // The store is saved with the record.
	})
	if m.desired != before {
		first = append(first, Desire{State: m.desired})
	}
	return slices.Insert(m.actions, 0, first...)
}

func (m *Machine) do(action Action) { m.actions = append(m.actions, action) }

// touch has a unit's part of the desired state made anew before the Step ends.
func (m *Machine) touch(u *rollout.Unit) {
	if n := len(m.touched); n == 0 || m.touched[n-1] != u {
		m.touched = append(m.touched, u)
	}
}

// demand asks for a sync whose end the unit's record waits for.
func (m *Machine) demand(u *rollout.Unit) {
	u.Work = u.Work.Demanded()
	m.do(Queue{Unit: u.Name})
}

// aim replaces the desired state, for all touched units at once. So no sync sees a
// removal before the unit that the object moves to is known.
func (m *Machine) aim() {
	var all []*rollout.Unit
	for round := 0; round < maxRegroupings && (len(m.touched) > 0 || round == 0); round++ {
		touched := m.touched
		m.touched, all = nil, append(all, touched...)
		for _, u := range touched {
			m.noteOutdated(u)
			m.keepHolds(u)
			m.keepWayBack(u)
			m.keepInstalled(u)
			m.judge(u)
			m.keepBeforePin(u)
			c := m.Choose(u)
			m.followSettings(u, c)
			m.listen(u, c.Target)
			m.noteInputs(u, c.Target)
		}
		m.regroup()
	}
	var wanted []desired.Unit
	for _, u := range append(all, m.touched...) {
		m.passOn(u)
		wanted = append(wanted, m.Desired(u))
	}
	m.releaseParked()
	m.desired, m.touched = m.desired.With(wanted...), nil
}
