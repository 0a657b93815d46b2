package lifecycle

import (
	"cmp"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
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
	// Recalls is set if Recalled comes, in a cluster with a fleet.
	Recalls bool
	// SurveysTools is set if Survey is answered. Otherwise every unit counts as the agent's.
	SurveysTools bool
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
	m.isSingleSync, m.surveysTools = e.SingleSync, e.SurveysTools
	before := record.Read(m.records.Get(""))
	b := &m.Branch
	b.Attempted, b.Applied, b.Healthy, b.Commits = before.AttemptedRevision, before.AppliedRevision, before.HealthyRevision, before.Commits
	b.Reached, b.Proved, b.LastRemoval = before.Reached, before.Proved, before.LastRemoval
	b.Reconfigured = map[string]bool{}
	for _, name := range before.Reconfigured {
		b.Reconfigured[name] = true
	}
	b.Removals = before.History
	_ = json.Unmarshal(before.Notifications, &b.Notifications) // The next commit has them too.
	b.Cluster = before.Settings.ClusterName
	if m.Promoter.Resume(before.Fleet); e.Recalls {
		m.Promoter.Memory = promotion.MemoryUnread
	}
	var kept inventory.Holds
	var restored types.UID
	for _, store := range e.Stores {
		u := m.add(store, e.Holds[store.Unit])
		kept, restored = cmp.Or(kept, u.Meta().Requests.Agent), cmp.Or(restored, u.Meta().Requests.AgentRestored)
	}
	m.Requests = m.openRequests("", kept, e.Holds[""], restored)
	m.obeyAgentPin()
	m.Relate()
	for _, u := range m.Units() {
		m.resume(u)
	}
	if token := m.Requests.InForce.ApprovePrune; token != "" {
		m.distribute(token)
	}
	m.relist()
}

// openRequests takes the holds that the store has kept, and those that are owed whatever the record says.
func (m *Machine) openRequests(name string, kept, owed inventory.Holds, restored types.UID) rollout.Requests {
	c := m.records.Get(name)
	before := record.Read(c)
	handled := rollout.Ticket{Sync: before.SyncHandled, Poll: before.PollHandled}
	b := rollout.Requests{
		InForce: record.Requests{Suspend: kept.Suspend, SuspendReason: kept.SuspendReason, Pin: kept.Pin, FreezeUntil: kept.FreezeUntil, FreezeReason: kept.FreezeReason},
		Taken:   handled, Handled: handled, Owed: owed, Record: kept.Record, Restored: restored,
	}
	b.Read(c)
	m.recallActs(name, &b, before)
	return b
}

// unitNamed returns the named unit, which is made if it has no store.
func (m *Machine) unitNamed(name string) *rollout.Unit {
	u := m.Unit(name)
	if u == nil {
		u = m.add(OpenedStore{Unit: name}, inventory.Holds{})
		m.resume(u)
	}
	return u
}

// add makes a unit that picks up from its inventory and its record.
func (m *Machine) add(store OpenedStore, owed inventory.Holds) *rollout.Unit {
	name := store.Unit
	before := record.Read(m.records.Get(name))
	u := &rollout.Unit{Inventory: m.inventories.InventoryOf(name), Attempted: before.AttemptedRevision, Health: rollout.Health{Status: store.Status}}
	u.Name, u.Newest = name, &rollout.Candidate{Phase: rollout.Unread}
	u.Diary = rollout.Diary{Skipped: before.Skipped, Notices: before.Notices, Fetched: before.Fetched, Release: before.Release, History: before.History, Drifts: before.Drifts}
	m.Add(u)
	m.judgeStore(u, store, before)
	m.recallInstalled(u)

	meta := u.Meta()
	var settings apply.Settings
	// What a new store lacks stays blank, and the unit is then rendered.
	_ = json.Unmarshal(meta.Inputs, &u.Newest.Inputs)
	_ = json.Unmarshal(meta.Settings, &settings)
	var stored units.Stored
	_ = json.Unmarshal(settings.Caller, &stored)
	u.Spec, u.EarlierSettings = stored.Spec, stored.Earlier
	m.Promoter.Add(u)
	m.noteStored(u)
	u.Health.IsPaused = before.Paused
	u.Rules, u.Digest = settings.Rules(), u.Spec.Digest()
	u.Said = units.Said{Unit: u.Spec.Unit, Digest: u.Digest, Declarations: meta.Declarations}
	u.Requests = m.openRequests(name, meta.Requests.Unit, owed, meta.Requests.UnitRestored)
	u.Asked.Approval = u.Requests.InForce.ApprovePrune
	if before.Health == object.Degraded {
		u.Health.Unwell = m.Now.Add(-time.Duration(u.InForce().Timeout))
	}
	u.IsReturning = meta.Rejected != nil && !meta.IsProven()
	// The time that its checks have taken is not kept.
	if !meta.Whole || len(u.InForce().Checks) > 0 {
		u.Health.Resumed = m.Now
	}
	return u
}

// resume obeys a new unit's requests, and has it say what its record says until a sync knows better.
func (m *Machine) resume(u *rollout.Unit) {
	m.obey(u)
	// Rendering the pin again could give other objects, which a restart must not write.
	if u.Pinned.NeedsRender() && u.HasPinApplied() && len(u.Inventory.SelectEventful(inventory.Entry.IsLeaving)) == 0 {
		u.Pinned.Phase = rollout.Stored
	}
	if u.Requests.HasSyncRequest() {
		m.do(Poll{})
	}
	before := record.Read(m.records.Get(u.Name))
	wasOnItsWay := before.State == record.Syncing || before.State == record.Suspended
	if pin := m.PinOf(u); pin != before.Pin || pin != "" && wasOnItsWay {
		u.IsTurning = true
	}
	switch {
	case u.Pinned != nil:
	case before.State == record.Failed:
		u.Result.Fault, u.Result.Failure, u.Result.Problems = before.Reason, before.Message, before.Problems
	case before.State == record.Waiting:
		u.Result.Wait = rollout.Wait{Reason: before.Reason, Unit: before.WaitsFor, Text: before.Message}
	case !u.Meta().Whole:
		u.Result.Wait = rollout.Wait{Reason: record.ReasonUnfinished}
	}
}

// judgeStore holds a store against the record, which is written after it.
func (m *Machine) judgeStore(u *rollout.Unit, store OpenedStore, before record.Record) {
	began := u.Meta().Began
	isLost := began == 0 && before.AppliedRevision != ""
	switch {
	case store.Refused:
		u.Store = rollout.OfLaterRelease
	case store.Damage != "" || isLost:
		u.Store = rollout.Lost
		u.Diary.Notice = cmp.Or(store.Damage, "the unit's store is lost") + ", so what git declares is adopted again, and what left git meanwhile is not deleted"
		m.warn(u.Name, "StoreLost", u.Diary.Notice)
	case began != 0 && began < before.Generation:
		m.Amend(u, (*inventory.Meta).MarkOutdated)
	}
}

// noteOutdated has git rendered again once the cluster has shown the store to be an older copy.
func (m *Machine) noteOutdated(u *rollout.Unit) {
	isOutdated := u.Meta().Outdated
	if !isOutdated && u.Store == rollout.Outdated {
		u.Store = rollout.Sound
	}
	if !isOutdated || u.Store != rollout.Sound {
		return
	}
	u.Store = rollout.Outdated
	m.warn(u.Name, "StoreOutdated", "the unit's store is older than the cluster, so every object is compared with git, and what was added and dropped meanwhile is not deleted")
	if u.Pinned != nil && u.Pinned.Phase == rollout.Stored {
		u.Pinned.Phase = rollout.Rendering
	}
	m.reopen(u)
	m.demand(u)
	m.do(Report{u.Name})
}
