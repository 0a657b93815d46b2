package lifecycle

import (
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Recalled is the end of a reading of the cluster's own last report.
type Recalled struct {
	Last promotion.Recollection
	// Failure says why it is not known whether there is one.
	Failure string
	// MayPass is set while the failure has lasted too briefly to go on without the report.
	MayPass bool
}

func (e Recalled) happen(m *Machine) {
	if e.Failure != "" && e.MayPass {
		return
	}
	var waiting []*rollout.Unit
	for _, u := range m.Units() {
		if m.Promoter.IsRebuilding(u) {
			waiting = append(waiting, u)
		}
	}
	if m.Promoter.Memory = promotion.MemoryUnreadable; e.Failure == "" {
		m.Promoter.Recall(e.Last)
	}
	if isUnusable := e.Last.Report.Time.IsZero() && e.Last.IsThere; isUnusable && len(waiting) > 0 {
		m.warn("", "FleetFailed", "this cluster does not start from its last report: "+e.Last.Fault)
	}
	for _, u := range m.Units() {
		m.touch(u)
	}
	for _, u := range waiting {
		m.demand(u)
	}
	if m.Promoter.OwesAgentsHolds() {
		m.do(Poll{})
	}
}

// restore gives a unit the holds and the rollback that it had before its cluster was lost.
func (m *Machine) restore(u *rollout.Unit, r promotion.Restoration) {
	if newest := u.Newest.Render; r.IsRejected {
		why := "went back to " + prose.Revision(u.Meta().Revision) + " before this cluster was rebuilt"
		rejected := &inventory.Rejected{Inputs: newest.Inputs, Reason: why, Render: newest.Fingerprint()}
		m.Amend(u, func(meta *inventory.Meta) { meta.Rejected = rejected })
	}
	if !r.Holds.IsEmpty() || r.IsRejected {
		u.Requests.Owe(r.Holds, m.records.Get(u.Name))
		m.obey(u)
	}
	// Rendering the pin again could give another version of a chart.
	if u.Pinned.NeedsRender() && u.HasPinApplied() {
		u.Pinned.Phase = rollout.Stored
	}
	m.demand(u)
	m.do(Report{u.Name})
}

func (m *Machine) restoreAgentsHolds() {
	if holds, before := m.Promoter.TakeAgentsHolds(), m.Requests; !holds.IsEmpty() {
		m.Requests.Owe(holds, m.records.Get(""))
		m.obeyAgentRecord(before)
		for _, u := range m.Units() {
			m.demand(u)
		}
		m.do(Report{""})
	}
}
