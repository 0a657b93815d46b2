package rollout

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
)

// ParentWait has a declared unit change only once its declarations are in force: when the units that
// have them have passed their own gates, and written what it may need, such as its namespace.
func (s *State) ParentWait(u *Unit) Wait {
	if u.Listing == Removed {
		return s.removalWait(u)
	}
	if u.Proved != nil && !s.isNewestPromoted(u) {
		return s.provedParentWait(u)
	}
	for _, need := range u.Declaration.Needs {
		holder := s.Unit(need.Unit)
		switch {
		case holder == nil || slices.ContainsFunc(holder.Meta().Declarations, need.Declaration.Says):
		case holder.Spec.Origin.Suspended:
			return Wait{Reason: record.ReasonParent, Unit: holder.Name, Text: "unit " + holder.Name + " declares it or its source, and cannot apply that while git has it suspended"}
		default:
			return Wait{Reason: record.ReasonParent, Unit: holder.Name}
		}
	}
	if errors.Is(u.Newest.Err, declared.ErrUndeclared) {
		return s.awaitDeclaration(u, u.Newest.Err.Error())
	}
	if len(u.Declaration.Missing) > 0 && !u.Newest.Past {
		text := "it depends on " + u.Declaration.Missing[0] + ", which nothing declares"
		return cmp.Or(s.awaitDeclaration(u, text), Wait{Reason: record.ReasonDependency, Text: text})
	}
	return s.assumptionWait(u)
}

// provedParentWait is ParentWait for an earlier commit, whose own declarations may never be in force. Later ones will do.
func (s *State) provedParentWait(u *Unit) Wait {
	for _, above := range s.Declarers(u) {
		if !desired.AreSame(above.Meta().Declarations, above.Said.Declarations) {
			return Wait{Reason: record.ReasonParent, Unit: above.Name}
		}
	}
	return Wait{}
}

// assumptionWait keeps a new unit from starting without limits that a render under way may be about to declare.
func (s *State) assumptionWait(u *Unit) Wait {
	if u.Declaration.Assumes == (object.ID{}) || u.Meta().Began != 0 {
		return Wait{}
	}
	for _, other := range s.Units() {
		if other != u && other.Standing == units.Rendering && !other.Spec.IsConfined() {
			return Wait{Reason: record.ReasonSiblings, Unit: other.Name, Text: fmt.Sprintf("unit %s is yet to be rendered, and may declare %s", other.Name, u.Declaration.Assumes)}
		}
	}
	return Wait{}
}

// awaitDeclaration names a unit whose render is still to come, and may declare what another lacks.
func (s *State) awaitDeclaration(u *Unit, text string) Wait {
	for _, other := range s.Units() {
		isToCome := other.Standing == units.Rendering || other.Newest.IsEarly && other.Newest.Err != nil
		mayDeclare := other.Spec.ServiceAccount == u.Spec.Origin.Account || !other.Spec.IsConfined()
		if isToCome && mayDeclare && other != u {
			return Wait{Reason: record.ReasonDependency, Unit: other.Name, Text: text + "; unit " + other.Name + " is yet to be rendered"}
		}
	}
	return Wait{}
}

// removalWait has a unit go after its children, and only when the parent that dropped it has got that far.
func (s *State) removalWait(u *Unit) Wait {
	if len(u.Children) > 0 {
		return Wait{Reason: record.ReasonDependant, Unit: u.Children[0]}
	}
	dropped := u
	for _, above := range s.Ancestors(u) {
		isInForce := slices.ContainsFunc(above.Meta().Declarations, func(d desired.Declaration) bool { return d.ID == dropped.Spec.Origin.ID })
		isAlike := above.Spec.ServiceAccount == dropped.Spec.Origin.Account
		// Once it has failed, the guard holds the deletions instead, so that they can be approved.
		isUnderWay := !above.Meta().Whole && above.Result.Failure == ""
		switch {
		case above.Listing == Removed && !s.IsSuspended(above):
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

func (s *State) isNewestPromoted(u *Unit) bool {
	return u.Newest.IsReady() && isPromoted(s.situationOf(u), u.Newest)
}
