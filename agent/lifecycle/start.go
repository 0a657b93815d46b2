package lifecycle

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Opened says that the stores and all records have been read. No unit may write
// before its suspension could be known.
type Opened struct {
	Stores []OpenedStore
	// Holds are those that were in force before the cluster went back in time, by record.
	Holds map[string]inventory.Holds
	// SingleSync is set if the agent ends after its first sync.
	SingleSync bool
	// Namespace is the agent's own.
	Namespace string
}

// OpenedStore is one unit's store, as it was found.
type OpenedStore struct {
	Unit string
	// Damage says why it could not be read, and Refused is set if a later release wrote it.
	Damage  string
	Refused bool
	Status  apply.Status
}

func (e Opened) happen(m *Machine) {
	m.isSingleSync, m.namespace = e.SingleSync, e.Namespace
	before := record.Read(m.records.Get(""))
	b := &m.Branch
	b.Attempted, b.Applied, b.Healthy, b.Commits = before.AttemptedRevision, before.AppliedRevision, before.HealthyRevision, before.Commits
	b.Reached, b.Proved, b.LastRemoval = before.Reached, before.Proved, before.LastRemoval
	_ = json.Unmarshal(before.Notifications, &b.Notifications) // The next commit has them too.
	b.Cluster = before.Settings.ClusterName
	m.Fleet.URL, m.Fleet.Removed, m.Fleet.watch, m.Fleet.Stamped = before.Fleet.URL, before.Fleet.Removed, before.Fleet.Watch, before.Fleet.Watch
	var kept inventory.Holds
	for _, store := range e.Stores {
		u := m.add(store, e.Holds[store.Unit])
		kept = cmp.Or(kept, u.Meta().Requests.Agent)
	}
	m.Board = m.openBoard("", kept, e.Holds[""])
	b.PinOfUnits = before.PinOfUnits
	if isOfEarlierRelease := before.State != "" && before.Reason == ""; isOfEarlierRelease {
		b.PinOfUnits = m.Board.Requests.Pin
	}
	m.obeyAgentPin()
	m.noteFamilies(units.Resolution{})
	for _, u := range m.units {
		m.resume(u)
	}
	if token := m.Board.Requests.ApprovePrune; token != "" {
		m.distribute(token)
	}
}

// openBoard takes the holds that the store has kept, and those that are owed whatever the record says.
func (m *Machine) openBoard(name string, kept, owed inventory.Holds) Board {
	c := m.records.Get(name)
	before := record.Read(c)
	handled := Ticket{Sync: before.SyncHandled, Poll: before.PollHandled}
	b := Board{
		Requests: record.Requests{Suspend: kept.Suspend, SuspendReason: kept.SuspendReason, Pin: kept.Pin, FreezeUntil: kept.FreezeUntil, FreezeReason: kept.FreezeReason},
		Taken:    handled, Handled: handled, Owed: owed, uid: kept.Record,
	}
	b.read(c)
	m.recallActs(name, &b, before)
	return b
}

// unitNamed returns the named unit, which is made if it has no store.
func (m *Machine) unitNamed(name string) *Unit {
	u := m.Unit(name)
	if u == nil {
		u = m.add(OpenedStore{Unit: name}, inventory.Holds{})
		m.resume(u)
	}
	return u
}

// add makes a unit that picks up from its book and its record.
func (m *Machine) add(store OpenedStore, owed inventory.Holds) *Unit {
	name := store.Unit
	before := record.Read(m.records.Get(name))
	u := &Unit{Name: name, Change: &Job{Phase: Unread}, Attempted: before.AttemptedRevision, Health: Health{Status: store.Status}, book: m.books.Of(name)}
	u.Diary = Diary{Skipped: before.Skipped, Notices: before.Notices, Fetched: before.Fetched, Release: before.Release, History: before.History, Drifts: before.Drifts}
	i, _ := m.find(name)
	m.units = slices.Insert(m.units, i, u)
	m.judgeStore(u, store, before)

	meta := u.Meta()
	var settings apply.Settings
	// What a new store lacks stays blank, and the unit is then rendered.
	_ = json.Unmarshal(meta.Inputs, &u.Change.Inputs)
	_ = json.Unmarshal(meta.Settings, &settings)
	var stored storedSpec
	_ = json.Unmarshal(settings.Caller, &stored)
	u.Spec, u.earlier = stored.Spec, stored.Earlier
	u.Promotion.reached = u.storedPlace()
	u.Health.IsPaused, u.Diary.healthyAtStart = before.Paused, meta.HealthyRevision
	u.rules, u.digest = rulesOf(settings), u.Spec.Digest()
	u.Family.said = units.Said{Unit: u.Spec.Unit, Digest: u.digest, Declarations: meta.Declarations}
	u.Board = m.openBoard(name, meta.Requests.Unit, owed)
	u.Asked.Approval = u.Board.Requests.ApprovePrune
	if before.Health == object.Degraded {
		u.Health.unwell = m.now.Add(-time.Duration(u.InForce().Timeout))
	}
	u.Rollback.Returning = meta.Rejected != nil && !meta.IsProven()
	// The time that its checks have taken is not kept.
	if !meta.Whole || len(u.InForce().Checks) > 0 {
		u.Health.resumed = m.now
	}
	return u
}

// resume obeys a new unit's requests, and has it say what its record says until a sync knows better.
func (m *Machine) resume(u *Unit) {
	m.obey(u)
	// Rendering the pin again could give other objects, which a restart must not write.
	if u.Pin.needsRender() && u.hasPinApplied() && len(u.book.SelectEventful(inventory.Entry.IsLeaving)) == 0 {
		u.Pin.Job.Phase = Stored
	}
	if u.Board.hasSyncRequest() {
		m.do(Poll{})
	}
	before := record.Read(m.records.Get(u.Name))
	wasOnItsWay := before.State == record.Syncing || before.State == record.Suspended
	if pin := m.PinOf(u); pin != before.Pin || pin != "" && wasOnItsWay {
		u.Pin.Turning = true
	}
	switch {
	case u.Pin.Job != nil:
	case before.State == record.Failed:
		u.Result.Fault, u.Result.Failure, u.Result.Problems = cmp.Or(before.Reason, record.ReasonApplyFailed), before.Message, before.Problems
	case before.State == record.Waiting:
		u.Result.Wait = Wait{Reason: cmp.Or(before.Reason, record.ReasonUnfinished), Unit: before.WaitsFor, Text: before.Message}
	case !u.Meta().Whole:
		u.Result.Wait = Wait{Reason: record.ReasonUnfinished}
	}
}

// judgeStore holds a store against the record, which is written after it.
func (m *Machine) judgeStore(u *Unit, store OpenedStore, before record.Record) {
	began := u.Meta().Began
	isLost := began == 0 && before.AppliedRevision != ""
	switch {
	case store.Refused:
		u.Store = OfLaterRelease
	case store.Damage != "" || isLost:
		u.Store = Lost
		u.Diary.Notice = cmp.Or(store.Damage, "the unit's store is lost") + ", so what git declares is adopted again, and what left git meanwhile is not deleted"
		m.warn(u.Name, "StoreLost", u.Diary.Notice)
	case began != 0 && began < before.Generation:
		u.book.MarkOutdated()
	}
}

// noteOutdated has git rendered again once the cluster has shown the store to be an older copy.
func (m *Machine) noteOutdated(u *Unit) {
	isOutdated := u.Meta().Outdated
	if !isOutdated && u.Store == Outdated {
		u.Store = Sound
	}
	if !isOutdated || u.Store != Sound {
		return
	}
	u.Store = Outdated
	m.warn(u.Name, "StoreOutdated", "the unit's store is older than the cluster, so every object is compared with git, and what was added and dropped meanwhile is not deleted")
	if u.Pin.Job != nil && u.Pin.Job.Phase == Stored {
		u.Pin.Job.Phase = Rendering
	}
	m.reopen(u)
	m.demand(u)
	m.do(Report{u.Name})
}
