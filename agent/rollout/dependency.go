package rollout

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
)

// OrderWait names the unit that must go before one, whether that is its parent or a dependency.
func (s *State) OrderWait(u *Unit) Wait {
	if wait := s.ParentWait(u); wait.Reason != "" {
		return wait
	}
	return s.dependencyWait(u)
}

// dependencyWait names a unit that must go first. For units that are removed together
// the order is reversed, so that custom resources go before their operator.
func (s *State) dependencyWait(u *Unit) Wait {
	if u.Listing == Faulty {
		return Wait{}
	}
	if u.Listing == Removed {
		for _, other := range s.Units() {
			leavesToo := other.Listing == Removed && other.Rules.Source == u.Rules.Source
			if leavesToo && slices.Contains(other.Spec.DependsOn, u.Name) && !slices.Contains(s.Ancestors(u), other) {
				return Wait{Reason: record.ReasonDependant, Unit: other.Name}
			}
		}
		return Wait{}
	}
	for _, other := range s.Dependencies(u) {
		if !s.isReadyFor(other, u) && !other.HasGivenUpBefore(u) {
			return Wait{Reason: record.ReasonDependency, Unit: other.Name}
		}
	}
	return Wait{}
}

// Dependencies returns the units whose changes go before this one's.
func (s *State) Dependencies(u *Unit) (first []*Unit) {
	// Waves order the changes of declarations, and not those of a unit's own files.
	if u.Newest.Past || u.Spec.IsOrderedByWave() && units.AreOf(u.Meta().Inputs, u.Digest) {
		return nil
	}
	for _, name := range u.Spec.DependsOn {
		if other := s.Unit(name); other != nil {
			first = append(first, other)
		}
	}
	return first
}

// isReadyFor is isReady with the children that a unit waits for, unless the one that asks is among its own.
func (s *State) isReadyFor(u, dependant *Unit) bool {
	if u.Spec.Origin.Suspended {
		return true // Git has set it aside, perhaps for good.
	}
	if u.Spec.NeedsApproval() && dependant.Spec.IsOrderedByWave() {
		return true // A wave does not wait for a person.
	}
	if u.IsTools() {
		return u.Custody.IsReady
	}
	if !s.isReady(u, dependant) {
		return false
	}
	return slices.Contains(s.Ancestors(dependant), u) || !slices.ContainsFunc(s.AwaitedChildren(u), func(child *Unit) bool {
		return !s.isReadyFor(child, dependant)
	})
}

// isReady reports whether a unit has no change under way, and has been healthy
// at its render. Its health now does not count: that would block a fix.
func (s *State) isReady(u, dependant *Unit) bool {
	meta := u.Meta()
	if !u.IsThrough() {
		return false
	}
	if s.PinOf(u) != "" {
		return true
	}
	// A name that a tenant holds must not stop the platform.
	lacksOnlyLeftOut := u.Newest.Phase == Ready && meta.HasBegun(u.Newest.Render) && meta.LeftOut > 0
	isThrough := !u.Newest.IsOpen() || lacksOnlyLeftOut || s.Promotion.IsFarEnough(u, dependant)
	return isThrough && !u.Source.Stale && meta.Rejected == nil
}

// HasGivenUpBefore reports whether the unit was rolled back from another commit
// than the one that changed its dependant, so that it has no change under way.
func (u *Unit) HasGivenUpBefore(dependant *Unit) bool {
	meta := u.Meta()
	isBack := meta.Rejected != nil && meta.IsProven() && !u.IsBusy()
	return isBack && u.Attempted != dependant.Attempted && u.Began.Before(dependant.Began)
}
