package lifecycle

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/object"
)

// A unit that another tool may have is not synced until a survey has found out. While it is that tool's, it is rendered and nothing more.

func (m *Machine) awaitsSurvey(u *rollout.Unit) bool {
	return m.surveysTools && u.Custody.State == custody.Unknown && custody.Concerns(u.Spec) && !m.NeedsRender(u)
}

// Wards returns the units that another tool may have, each after its parent.
func (m *Machine) Wards() (wards []custody.Ward) {
	all := slices.DeleteFunc(slices.Clone(m.Units()), func(u *rollout.Unit) bool {
		// Only its declarations tell which of the tool's objects stands for a listed unit.
		isTooEarly := u.Custody.State == custody.Unknown && !u.Spec.IsDeclared() && u.Standing == units.Rendering
		return !custody.Concerns(u.Spec) || isTooEarly
	})
	depths := map[*rollout.Unit]int{}
	for _, u := range all {
		depths[u] = len(m.Ancestors(u))
	}
	slices.SortStableFunc(all, func(a, b *rollout.Unit) int { return depths[a] - depths[b] })
	for _, u := range all {
		wards = append(wards, m.wardOf(u))
	}
	return wards
}

func (m *Machine) wardOf(u *rollout.Unit) custody.Ward {
	w := custody.Ward{
		Spec: u.Spec, Declares: u.Said.Declarations, Progress: progressOf(u), IsRemoved: u.Listing == rollout.Removed, Was: u.Custody.State,
		Request: custody.Request(u.Requests.InForce.Migrate),
		// A suspension that the record is still to get could be lost.
		IsSuspended: u.Requests.InForce.Suspend && !u.Requests.Owed.Suspend || m.Requests.InForce.Suspend,
	}
	if w.Was == custody.Returned {
		w.InForce = m.needsInForce(u)
	}
	if len(u.Declaration.Needs) > 0 {
		w.Declaration = u.Declaration.Needs[0].Declaration.JSON
	}
	if render := u.Newest.Render; render != nil {
		w.Declares = render.Declarations
	}
	if u.Newest.IsDone() && u.Health.Health.State == object.Healthy {
		w.ReadyAt = u.Source.Latest.Revision
	}
	return w
}

func (m *Machine) needsInForce(u *rollout.Unit) (all []desired.Declaration) {
	for _, need := range u.Declaration.Needs {
		declarer := m.Unit(need.Unit)
		if declarer != nil && declarer.Spec.ServiceAccount == u.Spec.Origin.Account && desired.AreSame(declarer.Meta().Declarations, declarer.Said.Declarations) {
			all = append(all, need.Declaration)
		}
	}
	return all
}

func progressOf(u *rollout.Unit) custody.Progress {
	switch {
	case u.Meta().Began != 0:
		return custody.Applied
	case u.Listing == rollout.Faulty:
		return custody.Faulty
	case u.Newest.Render != nil, u.Spec.Origin.Suspended:
		return custody.Rendered
	default:
		return custody.Unrendered
	}
}

// Surveyed is the end of a Survey.
type Surveyed struct {
	Findings      map[string]custody.Finding
	OnlyInCluster []string
}

func (e Surveyed) happen(m *Machine) {
	// A unit that is still to be rendered may declare any of them.
	if !slices.ContainsFunc(m.Units(), func(u *rollout.Unit) bool { return u.Standing == units.Rendering }) && !slices.Equal(m.OnlyInCluster, e.OnlyInCluster) {
		m.OnlyInCluster = e.OnlyInCluster
		m.do(Report{""})
	}
	for _, u := range m.Units() {
		if found, ok := e.Findings[u.Name]; ok && !reflect.DeepEqual(found, u.Custody) {
			m.takeFinding(u, found)
		}
	}
}

func (m *Machine) takeFinding(u *rollout.Unit, found custody.Finding) {
	before := u.Custody.State
	u.Custody, m.hasMoved = found, true
	m.touch(u)
	if requests := &u.Requests; found.State == custody.Taken && found.IsHeldByHand && !requests.InForce.Suspend {
		const reason = "it was suspended in the tool that it comes from"
		requests.Owed.Suspend, requests.Owed.SuspendReason = true, reason
		requests.InForce.Suspend, requests.InForce.SuspendReason = true, reason
		m.obey(u)
	}
	isUnapplied := u.Meta().Began == 0
	switch {
	case before.IsTools() && !u.IsTools() && isUnapplied && u.Newest.IsReady() && u.Newest.Render.Release != nil:
		m.begin(u) // The tool may have made a revision since it was rendered.
	case before.IsTools() || u.IsTools() || isUnapplied && before != custody.Unknown:
		m.demand(u)
	}
	if before.IsTools() && found.State == custody.Taken {
		m.do(Log{Unit: u.Name, Message: "taken over"})
	}
}

// leavesToTool turns the task of a unit that another tool has into one that only says so.
func (m *Machine) leavesToTool(u *rollout.Unit, task *Sync) bool {
	hasNothingLeft := u.Listing == rollout.Removed && u.Inventory.Len() == 0
	if !u.IsTools() {
		if task.Order.Render != nil && m.surveysTools && custody.Concerns(u.Spec) {
			m.do(Survey{})
		}
		return false
	}
	task.Custody, task.Retire = max(u.Custody.State, custody.Theirs), hasNothingLeft && len(u.Children) == 0
	task.Order, task.choice.Admitted = plan.Order{Unit: u.Name}, nil
	task.choice.Wait = rollout.Wait{Reason: record.ReasonOtherTool, Text: cmp.Or(u.Custody.Why, "it is being handed back")}
	// The tool puts these in force, and a child that the agent has must follow them. It does not where it waits for a person.
	if render := u.Newest.Render; render != nil && u.Meta().Began == 0 {
		waits := u.Spec.NeedsApproval() || u.Custody.IsHeldByHand
		if !waits || desired.AreSame(u.Custody.AsLive, render.Declarations) {
			m.Amend(u, func(meta *inventory.Meta) { meta.Declarations = render.Declarations })
		}
	}
	return true
}

// examines turns the first task for a unit that has been taken over into a look at whether its render changes anything.
func examines(u *rollout.Unit, task *Sync) bool {
	if u.Custody.State == custody.Taken && u.Meta().Began == 0 && u.Pinned == nil && u.Newest.IsReady() && u.Newest.Adoption == rollout.Unexamined {
		task.Examine, task.Order.Render, task.choice.Admitted = u.Newest.Render, nil, nil
		return true
	}
	task.Order.ChangesNothing = task.choice.Admitted == u.Newest && u.Newest.Adoption == rollout.ChangesNothing
	task.Order.NoHooks = task.Order.NoHooks || task.Order.ChangesNothing
	return false
}

// noteCustody takes in the end of such tasks.
func (m *Machine) noteCustody(u *rollout.Unit, e Synced) {
	if e.Task.Examine != nil {
		e.Task.change.Adoption = e.Adoption
		m.touch(u)
	}
	// Its inventory is empty now, so what git has is to be rendered and compared anew.
	if e.Task.Custody == custody.Returned && u.Newest.IsDone() {
		if u.InProgress, u.LastHealthy = nil, nil; u.HasSnapshot() {
			m.begin(u)
		} else {
			m.replaceChange(u, &rollout.Candidate{Phase: rollout.Unread})
		}
	}
}
