package lifecycle

import (
	"cmp"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// keepHolds copies the holds to the unit's inventory, for a record that is deleted while no agent runs.
func (m *Machine) keepHolds(u *rollout.Unit) {
	holds := inventory.Requests{Unit: u.Requests.Holds(), Agent: m.Requests.Holds(), UnitRestored: u.Requests.Restored, AgentRestored: m.Requests.Restored}
	if u.Meta().Requests != holds {
		m.Amend(u, func(meta *inventory.Meta) { meta.Requests = holds })
		m.do(Report{u.Name})
	}
}

// RecordSeen says that a record has been written or deleted, by anyone.
type RecordSeen struct{ Unit string }

func (e RecordSeen) happen(m *Machine) {
	m.do(Report(e))
	b := m.RequestsOf(e.Unit)
	if b == nil {
		return
	}
	before := *b
	b.Read(m.records.Get(e.Unit))
	if b.InForce == before.InForce && b.Owed == before.Owed && b.Record == before.Record {
		return
	}
	if b.InForce.SyncRequested != before.InForce.SyncRequested {
		b.SyncedBy = b.InForce.Signer(before.InForce, object.AnnotationSyncRequested)
	}
	m.noteActs(e.Unit, b)
	if b.Ticket() != before.Ticket() && b.HasSyncRequest() {
		m.do(Poll{})
	}
	if e.Unit == "" {
		m.obeyAgentRecord(before)
		return
	}
	u := m.Unit(e.Unit)
	// Taking the annotation away withdraws a consent that has not been used.
	if token := b.InForce.ApprovePrune; token != before.InForce.ApprovePrune {
		u.Asked.Approval = token
		m.do(Queue{Unit: u.Name})
	}
	if asked := b.InForce.RerunRequested; asked != "" && asked != before.InForce.RerunRequested {
		m.rerun(u)
	}
	if b.InForce.Migrate != before.InForce.Migrate {
		m.do(Survey{})
		m.demand(u)
	}
	m.obey(u)
	if b.Holds() == before.Holds() {
		return
	}
	for _, below := range m.Units() {
		if slices.Contains(m.Ancestors(below), u) {
			m.obey(below)
			m.do(Report{below.Name})
		}
	}
}

// rerun renders a unit again, also one that was rolled back. One that lacks a snapshot does so with its next.
func (m *Machine) rerun(u *rollout.Unit) {
	if !u.HasSnapshot() || u.Rerun() == u.Meta().Rerun {
		return
	}
	m.endRejection(u)
	m.begin(u)
}

// obeyAgentRecord passes the requests on the agent's record to the units.
func (m *Machine) obeyAgentRecord(before rollout.Requests) {
	now := m.Requests.InForce
	if now.ApprovePrune != before.InForce.ApprovePrune && now.ApprovePrune != "" {
		m.distribute(now.ApprovePrune)
	}
	// A request to sync, the commonest, is the poll's to pass on.
	if m.Requests.Holds() == before.Holds() && now.OverrideWindow == before.InForce.OverrideWindow {
		return
	}
	if now.Pin != before.InForce.Pin {
		m.obeyAgentPin()
	}
	for _, u := range m.Units() {
		m.obey(u)
	}
}

// obey acts on the pins, overrides and suspensions that bear on a unit.
func (m *Machine) obey(u *rollout.Unit) {
	m.touch(u)
	m.obeyPin(u)
	isOverridden := u.Requests.InForce.OverrideWindow != "" || m.Requests.InForce.OverrideWindow != ""
	freeze, left := m.Freeze(u, m.Now)
	mayPass := isOverridden || u.Requests.InForce.Promote != ""
	isFreezeNews := freeze != nil || u.Result.Wait.Reason == record.ReasonFrozen
	if (mayPass || isFreezeNews) && (u.Result.Wait.IsForPeople() || u.Newest.Phase == rollout.Ready && u.Proved != nil) {
		m.demand(u)
	}
	if left > 0 {
		m.do(Queue{Unit: u.Name, After: left}) // Its record says that it is frozen.
	}
	aimed := m.desired.Unit(u.Name)
	wasSuspended := aimed.Turn != 0 && aimed.Suspended
	switch suspended := m.IsSuspended(u); {
	case u.IsTools():
		// Its objects are left alone either way, so only its record changes.
		m.demand(u)
	case suspended == wasSuspended:
		return
	case suspended:
		m.do(Log{Unit: u.Name, Message: "suspended"})
	default:
		m.do(Log{Unit: u.Name, Message: "resumed"})
		u.Began, u.Health.Resumed = m.Now, m.Now
		m.demand(u)
	}
	m.do(Report{u.Name})
}

// answerRequests syncs the units that have more reason to than a new commit.
func (m *Machine) answerRequests(e Polled) {
	retrying := map[string]*rollout.Requests{}
	for name, ticket := range e.Round.requests {
		b := m.RequestsOf(name)
		if b == nil {
			continue
		}
		if ticket.Sync != b.Taken.Sync {
			retrying[name] = b
		}
		b.Taken = ticket
	}
	_, all := e.Round.requests[""]
	for _, u := range m.Units() {
		_, one := e.Round.requests[u.Name]
		if all {
			u.Asked.At = m.Now
		}
		switch {
		case one, all && (m.mayHaveWork(u) || !e.IsSettled(u.Name)):
			if b := cmp.Or(retrying[u.Name], retrying[""]); b != nil {
				u.Asked.Retry, u.Asked.By, u.Result.Attempts = rollout.Open, b.SyncedBy, 0
			}
			if b := retrying[u.Name]; b != nil && b.Taken.Sync == b.InForce.ForceRequested {
				u.Asked.IsForced = true
				m.noteAct(u.Name, b, record.Act{Verb: record.Force, Summary: "asked to undo all drift", By: b.SyncedBy})
			}
			m.awaitAnswers(u)
			m.demandAfterPoll(u)
		case m.Branch.IsCurrent() && u.Inventory.HasUnconfirmed():
			m.demandAfterPoll(u)
		}
	}
}

// mayHaveWork reports whether a sync might do something for a unit whose objects are in place.
func (m *Machine) mayHaveWork(u *rollout.Unit) bool {
	switch {
	case u.HasOwnFeed(), u.HasFacts():
		return true
	case m.PinOf(u) != "", m.IsSuspended(u):
		return true
	case u.Result.Failure != "", u.Result.Wait.Reason != "":
		return true
	default:
		return u.Newest.IsOpen() || u.IsBusy()
	}
}

// demandAfterPoll is demand, after a poll of the unit's own source if it has one.
func (m *Machine) demandAfterPoll(u *rollout.Unit) {
	if !u.HasOwnFeed() {
		m.demand(u)
		return
	}
	u.Source.Stale = true
	m.do(Poll{u.Spec.Feed()})
}
