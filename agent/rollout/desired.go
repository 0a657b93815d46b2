package rollout

import (
	"cmp"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// Desired returns a unit's part of the desired state.
func (s *State) Desired(u *Unit) desired.Unit {
	return desired.Unit{
		Name: u.Name, Rules: u.Rules, Newest: u.Newest.Intent(), Target: s.Choose(u).Target, Way: s.Promotion.Way(u),
		HasChecks: len(u.InForce().Checks) > 0, Checked: u.Health.Trial.Passed(),
		Feed: s.feedOf(u), Change: u.Change,
		Removed: u.Listing == Removed, Suspended: s.IsSuspended(u) || u.IsTools(), Hierarchy: s.HierarchyOf(u),
	}
}

func (s *State) feedOf(u *Unit) desired.Feed {
	feed := desired.Feed{Repository: s.RepositoryOf(u), IsUnreadable: s.FeedOf(u).Failure != ""}
	if u.HasOwnFeed() {
		feed.Seen = u.Source.Latest.Revision
	}
	switch {
	case u.AwaitsAnswers():
		feed.BehindOn = u.BehindOn
	case !u.HasSource() && s.Branch.IsBehind():
		feed.BehindOn = feed.Repository
	}
	return feed
}

// HierarchyOf says how a unit stands among those that declare each other.
func (s *State) HierarchyOf(u *Unit) desired.Hierarchy {
	hierarchy := desired.Hierarchy{Parent: u.Spec.Origin.Parent, ParentSource: u.Spec.Origin.ParentSource, MayBeEmpty: u.Spec.Optional}
	hierarchy.ParentUser = config.User(u.Spec.Origin.Account)
	hierarchy.NeedsConsent = slices.ContainsFunc(append(s.Ancestors(u), u), func(one *Unit) bool {
		return one.Listing == Removed && one.Spec.Origin.NeedsConsent
	})
	if dropper := s.DropperOf(u); dropper != nil {
		line := append([]*Unit{u}, s.Ancestors(u)...)
		hierarchy.Dropper, hierarchy.Dropped = dropper.Name, line[slices.Index(line, dropper)-1].Spec.Origin.ID
	}
	if newest := u.Newest.Intent(); newest.Knowledge == desired.Rendered {
		hierarchy.Withholds = u.Standing != units.Rendering && withholds(newest.Render.Declarations, u.Said.Declarations)
	}
	for _, name := range u.Children {
		if child := s.Unit(name); child != nil && (child.Listing == Removed || child.IsAdrift) {
			hierarchy.Leaving = name
			break
		}
	}
	return hierarchy
}

func withholds(newest, said []desired.Declaration) bool {
	if desired.AreSame(newest, said) {
		return false
	}
	byID := map[object.ID][]desired.Declaration{}
	for _, d := range said {
		byID[d.ID] = append(byID[d.ID], d)
	}
	return slices.ContainsFunc(newest, func(d desired.Declaration) bool { return !slices.ContainsFunc(byID[d.ID], d.Says) })
}

// StandingOf says how far the declarations of a unit with this target can be relied on.
func (s *State) StandingOf(u *Unit, target desired.Intent) units.Standing {
	candidate := cmp.Or(u.Pinned, u.Newest)
	awaitsPoll := u.Source.Stale || !u.HasOwnFeed() && s.Branch.Phase != Following
	hasSoundStore := u.Store == Sound && u.Meta().Began != 0
	switch {
	case u.Listing == Removed && target.Knowledge == desired.Rendered:
		return units.Leaving
	case target.Knowledge == desired.Rendered, target.Knowledge == desired.AsApplied && (hasSoundStore || u.IsTools()):
		return units.Complete
	case candidate.Phase == Rendering, candidate.Phase == Unread && awaitsPoll:
		return units.Rendering
	default:
		return units.InDoubt
	}
}
