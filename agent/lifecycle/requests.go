package lifecycle

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Board is the requests on one record.
type Board struct {
	// Requests are those in force.
	Requests record.Requests
	// A sync request is first taken up by a poll, and then handled.
	Taken, Handled Ticket
	// Answered is a token that has been acted on, and is still to be cleared.
	Answered string
	// Owed are the holds that went with a deleted record, and are still to be put back.
	Owed inventory.Holds

	// Acts are what people have asked for, and Noted the requests that those account for.
	Acts  []record.Act
	Noted record.Requests

	uid types.UID
	// syncedBy has signed the latest request to sync.
	syncedBy string
}

// Ticket is the values of the two requests for a poll. Only Sync retries.
type Ticket struct{ Sync, Poll string }

// ticket keeps a value whose annotation has gone, since that asks for nothing.
func (b *Board) ticket() Ticket {
	return Ticket{Sync: cmp.Or(b.Requests.SyncRequested, b.Taken.Sync), Poll: cmp.Or(b.Requests.PollRequested, b.Taken.Poll)}
}

func (b *Board) hasSyncRequest() bool { return b.ticket() != b.Taken }

// Holds returns the requests that keep units from following git.
func (b *Board) Holds() inventory.Holds {
	r := b.Requests
	holds := inventory.Holds{Record: b.uid, Suspend: r.Suspend, SuspendReason: r.SuspendReason, Pin: r.Pin, FreezeUntil: r.FreezeUntil, FreezeReason: r.FreezeReason}
	if holds.IsEmpty() {
		return inventory.Holds{}
	}
	return holds
}

// read takes in a record, which may be nil. Deleting a record is not taken for a
// wish to resume or unpin: people do it to clear a status, and tools to tidy up.
func (b *Board) read(c *corev1.ConfigMap) {
	var uid types.UID
	if c != nil {
		uid = c.UID
	}
	if uid != b.uid && b.Owed.IsEmpty() {
		b.Owed = b.Holds()
	}
	b.Requests, b.uid = record.ReadRequests(c), uid
	if b.Requests.Suspend {
		b.Owed.Suspend, b.Owed.SuspendReason = false, ""
	}
	if b.Requests.Pin != "" {
		b.Owed.Pin = ""
	}
	if b.Requests.FreezeUntil != "" {
		b.Owed.FreezeUntil, b.Owed.FreezeReason = "", ""
	}
	if b.Owed.IsEmpty() {
		return
	}
	// The store goes on naming the record that had them, until this one does.
	b.uid = b.Owed.Record
	b.Requests.Suspend = b.Requests.Suspend || b.Owed.Suspend
	b.Requests.SuspendReason = cmp.Or(b.Requests.SuspendReason, b.Owed.SuspendReason)
	b.Requests.Pin = cmp.Or(b.Requests.Pin, b.Owed.Pin)
	b.Requests.FreezeUntil = cmp.Or(b.Requests.FreezeUntil, b.Owed.FreezeUntil)
	b.Requests.FreezeReason = cmp.Or(b.Requests.FreezeReason, b.Owed.FreezeReason)
}

// keepHolds copies the holds to the unit's book, for a record that is deleted while no agent runs.
func (m *Machine) keepHolds(u *Unit) {
	holds := inventory.Requests{Unit: u.Board.Holds(), Agent: m.Board.Holds()}
	if u.Meta().Requests != holds {
		u.book.UpdateMeta(func(meta *inventory.Meta) { meta.Requests = holds })
		m.do(Report{u.Name})
	}
}

// IsSuspended reports whether the unit or the whole agent is, or the unit's declaration says so.
func (m *Machine) IsSuspended(u *Unit) bool {
	return u.Board.Requests.Suspend || m.Board.Requests.Suspend || u.Spec.Origin.Suspended
}

// RecordSeen says that a record has been written or deleted, by anyone.
type RecordSeen struct{ Unit string }

func (e RecordSeen) happen(m *Machine) {
	m.do(Report(e))
	b := m.BoardOf(e.Unit)
	if b == nil {
		return
	}
	before := *b
	b.read(m.records.Get(e.Unit))
	if b.Requests == before.Requests && b.Owed == before.Owed && b.uid == before.uid {
		return
	}
	if b.Requests.SyncRequested != before.Requests.SyncRequested {
		b.syncedBy = b.Requests.Signer(before.Requests, object.AnnotationSyncRequested)
	}
	m.noteActs(e.Unit, b)
	if b.ticket() != before.ticket() && b.hasSyncRequest() {
		m.do(Poll{})
	}
	if e.Unit == "" {
		m.obeyAgentRecord(before)
		return
	}
	u := m.Unit(e.Unit)
	// Taking the annotation away withdraws a consent that has not been used.
	if token := b.Requests.ApprovePrune; token != before.Requests.ApprovePrune {
		u.Asked.Approval = token
		m.do(Queue{Unit: u.Name})
	}
	if asked := b.Requests.RerunRequested; asked != "" && asked != before.Requests.RerunRequested {
		m.rerun(u)
	}
	m.obey(u)
}

// rerun renders a unit again, also one that was rolled back. One that lacks a snapshot does so with its next.
func (m *Machine) rerun(u *Unit) {
	if !u.HasSnapshot() || u.rerun() == u.Meta().Rerun {
		return
	}
	u.book.Reject(nil, "")
	m.begin(u)
}

// obeyAgentRecord passes the requests on the agent's record to the units.
func (m *Machine) obeyAgentRecord(before Board) {
	now := m.Board.Requests
	if now.ApprovePrune != before.Requests.ApprovePrune && now.ApprovePrune != "" {
		m.distribute(now.ApprovePrune)
	}
	// A request to sync, the commonest, is the poll's to pass on.
	if m.Board.Holds() == before.Holds() && now.OverrideWindow == before.Requests.OverrideWindow {
		return
	}
	if now.Pin != before.Requests.Pin {
		m.obeyAgentPin()
	}
	for _, u := range m.units {
		m.obey(u)
	}
}

// obey acts on the pins, overrides and suspensions that bear on a unit.
func (m *Machine) obey(u *Unit) {
	m.touch(u)
	m.obeyPin(u)
	isOverridden := u.Board.Requests.OverrideWindow != "" || m.Board.Requests.OverrideWindow != ""
	freeze, left := m.Freeze(u, m.now)
	mayPass := isOverridden || u.Board.Requests.Promote != ""
	isFreezeNews := freeze != nil || u.Result.Wait.Reason == record.ReasonFrozen
	if (mayPass || isFreezeNews) && (u.Result.Wait.isForPeople() || u.Change.Phase == Ready && u.Promotion.Interim != nil) {
		m.demand(u)
	}
	if left > 0 {
		m.do(Queue{Unit: u.Name, After: left}) // Its record says that it is frozen.
	}
	aimed := m.desired.Unit(u.Name)
	wasSuspended := aimed.Turn != 0 && aimed.Suspended
	switch suspended := m.IsSuspended(u); {
	case suspended == wasSuspended:
		return
	case suspended:
		m.do(Log{Unit: u.Name, Message: "suspended"})
	default:
		m.do(Log{Unit: u.Name, Message: "resumed"})
		u.Began, u.Health.resumed = m.now, m.now
		m.demand(u)
	}
	m.do(Report{u.Name})
}

// answerRequests syncs the units that have more reason to than a new commit.
func (m *Machine) answerRequests(e Polled) {
	retrying := map[string]*Board{}
	for name, ticket := range e.Round.requests {
		b := m.BoardOf(name)
		if b == nil {
			continue
		}
		if ticket.Sync != b.Taken.Sync {
			retrying[name] = b
		}
		b.Taken = ticket
	}
	_, all := e.Round.requests[""]
	for _, u := range m.units {
		_, one := e.Round.requests[u.Name]
		if all {
			u.Asked.At = m.now
		}
		switch {
		case one, all && (m.mayHaveWork(u) || !e.IsSettled(u.Name)):
			if b := cmp.Or(retrying[u.Name], retrying[""]); b != nil {
				u.Asked.Retry, u.Asked.By, u.Result.Attempts = Open, b.syncedBy, 0
			}
			m.awaitAnswers(u)
			m.demandAfterPoll(u)
		case m.Branch.isCurrent() && u.book.HasUnconfirmed():
			m.demandAfterPoll(u)
		}
	}
}

// mayHaveWork reports whether a sync might do something for a unit whose objects are in place.
func (m *Machine) mayHaveWork(u *Unit) bool {
	switch {
	case u.HasOwnFeed(), u.hasFacts():
		return true
	case m.PinOf(u) != "", m.IsSuspended(u):
		return true
	case u.Result.Failure != "", u.Result.Wait.Reason != "":
		return true
	default:
		return u.Change.IsOpen() || u.IsBusy()
	}
}

// demandAfterPoll is demand, after a poll of the unit's own source if it has one.
func (m *Machine) demandAfterPoll(u *Unit) {
	if !u.HasOwnFeed() {
		m.demand(u)
		return
	}
	u.Source.Stale = true
	m.do(Poll{u.Spec.Feed()})
}
