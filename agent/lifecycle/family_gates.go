package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// parentGate has a declared unit change only once its declarations are in force: when the units that
// have them have passed their own gates, and written what it may need, such as its namespace.
func (m *Machine) parentGate(u *Unit) Wait {
	if u.Listing == Removed {
		return m.removalGate(u)
	}
	if u.Promotion.Interim != nil && !u.isPromotedAtNewest() {
		return m.interimGate(u)
	}
	for _, need := range u.Family.needs {
		holder := m.Unit(need.Unit)
		switch {
		case holder == nil || slices.ContainsFunc(holder.Meta().Declarations, need.Declaration.Says):
		case holder.Spec.Origin.Suspended:
			return Wait{Reason: record.ReasonParent, Unit: holder.Name, Text: "unit " + holder.Name + " declares it or its source, and cannot apply that while git has it suspended"}
		default:
			return Wait{Reason: record.ReasonParent, Unit: holder.Name}
		}
	}
	if errors.Is(u.Change.Err, declared.ErrUndeclared) {
		return m.awaitDeclaration(u, u.Change.Err.Error())
	}
	if len(u.Family.missing) > 0 && !u.Change.past {
		text := "it depends on " + u.Family.missing[0] + ", which nothing declares"
		return cmp.Or(m.awaitDeclaration(u, text), Wait{Reason: record.ReasonDependency, Text: text})
	}
	return m.assumptionGate(u)
}

// assumptionGate keeps a new unit from starting without limits that a render under way may be about to declare.
func (m *Machine) assumptionGate(u *Unit) Wait {
	if u.Family.assumes == (object.ID{}) || u.Meta().Began != 0 {
		return Wait{}
	}
	for _, other := range m.units {
		if other != u && other.Family.standing == units.Rendering && !other.Spec.IsConfined() {
			return Wait{Reason: record.ReasonSiblings, Unit: other.Name, Text: fmt.Sprintf("unit %s is yet to be rendered, and may declare %s", other.Name, u.Family.assumes)}
		}
	}
	return Wait{}
}

// awaitDeclaration names a unit whose render is still to come, and may declare what another lacks.
func (m *Machine) awaitDeclaration(u *Unit, text string) Wait {
	for _, other := range m.units {
		isToCome := other.Family.standing == units.Rendering || other.Change.isEarly && other.Change.Err != nil
		mayDeclare := other.Spec.ServiceAccount == u.Spec.Origin.Account || !other.Spec.IsConfined()
		if isToCome && mayDeclare && other != u {
			return Wait{Reason: record.ReasonDependency, Unit: other.Name, Text: text + "; unit " + other.Name + " is yet to be rendered"}
		}
	}
	return Wait{}
}

// removalGate has a unit go after its children, and only when the parent that dropped it has got that far.
func (m *Machine) removalGate(u *Unit) Wait {
	if len(u.Family.Children) > 0 {
		return Wait{Reason: record.ReasonDependant, Unit: u.Family.Children[0]}
	}
	dropped := u
	for _, above := range m.ancestors(u) {
		isInForce := slices.ContainsFunc(above.Meta().Declarations, func(d desired.Declaration) bool { return d.ID == dropped.Spec.Origin.ID })
		isAlike := above.Spec.ServiceAccount == dropped.Spec.Origin.Account
		// Once it has failed, the guard holds the deletions instead, so that they can be approved.
		isUnderWay := !above.Meta().Whole && above.Result.Failure == ""
		switch {
		case above.Listing == Removed && !m.IsSuspended(above):
			dropped = above
		case above.Listing == Removed, isInForce && isAlike:
			return Wait{Reason: record.ReasonParent, Unit: above.Name}
		case isUnderWay:
			return Wait{Reason: record.ReasonParent, Unit: above.Name, Text: "it is removed once unit " + above.Name + ", which has dropped it, has applied all its objects"}
		default:
			return Wait{}
		}
	}
	return Wait{}
}

// releaseDropped has the removals judged again that were held until a unit had applied its render.
func (m *Machine) releaseDropped(u *Unit) {
	if len(u.Family.Children) == 0 {
		return
	}
	for _, other := range m.units {
		if m.dropperOf(other) == u {
			m.demand(other)
		}
	}
}

// isReadyFor is isReady with the children that a unit waits for, unless the one that asks is among its own.
func (m *Machine) isReadyFor(u, dependant *Unit) bool {
	if u.Spec.Origin.Suspended {
		return true // Git has set it aside, perhaps for good.
	}
	if u.Spec.NeedsApproval() && dependant.Spec.Derived.ArgoCD != nil {
		return true // A sync wave does not wait for a person.
	}
	if !m.isReady(u, dependant) {
		return false
	}
	return slices.Contains(m.ancestors(dependant), u) || !slices.ContainsFunc(m.AwaitedChildren(u), func(child *Unit) bool {
		return !m.isReadyFor(child, dependant)
	})
}

// renderAgainIfEarly is for a declared unit that was rendered ahead of its turn. What it read
// of the cluster may have changed since, with the very units that it waited for.
func (m *Machine) renderAgainIfEarly(u *Unit) {
	j := u.Change
	if !j.isEarly || j.needsRender() || m.dependencyGate(u).Reason != "" {
		return
	}
	j.isEarly = false
	isOfCluster := func(fact render.Fact) bool { return fact.Name != "" }
	if j.Phase == Unavailable || !j.isDone() && slices.ContainsFunc(j.Inputs.Render.Facts, isOfCluster) {
		m.begin(u)
	}
}

// mayBeEarly reports whether a job's failure may only mean that the units before it have not had their turn.
func (j *Job) mayBeEarly() bool {
	lacksSomething := errors.Is(j.Err, render.ErrAbsent) || errors.Is(j.Err, declared.ErrUndeclared)
	return lacksSomething || j.isEarly && j.Phase == Unavailable
}

// interimGate is parentGate for an earlier commit, whose own declarations may never be in force. Later ones will do.
func (m *Machine) interimGate(u *Unit) Wait {
	for _, above := range m.declarers(u) {
		if !desired.AreSame(above.Meta().Declarations, above.Family.said.Declarations) {
			return Wait{Reason: record.ReasonParent, Unit: above.Name}
		}
	}
	return Wait{}
}

func (u *Unit) isPromotedAtNewest() bool {
	return u.Change.Phase == Ready && u.isPromoted(u.Change.Render)
}
