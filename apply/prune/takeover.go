package prune

import (
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Barred has, for each object, the units whose account may not write it.
type Barred map[object.ID][]string

// Barring returns the View that knows of those.
func (v View) Barring(barred Barred) View {
	v.barred = barred
	return v
}

// nobodyTakesItOver is the second rule. A unit that declares the object gets it, whatever its source or
// account. One that is unknown holds it, if it could write it and the same change may have moved it there.
func (v View) nobodyTakesItOver(_ Pass, e inventory.Entry, _ Facts) Verdict {
	if v.isSpentHook(e) {
		return Verdict{}
	}
	if why := v.whyWanted(e); why != "" {
		return Verdict{Action: Wait, Code: Moving, Why: why}
	}
	if v.awaitsRenders(e) {
		return Verdict{Action: AwaitRenders}
	}
	if why := v.whyItMayHaveMoved(e); why != "" {
		return Verdict{Action: Hold, Code: MayHaveMoved, Why: why}
	}
	return Verdict{}
}

// mayWrite is true unless the unit's project or account is known to rule the object out.
func (v View) mayWrite(other *desired.Unit, id object.ID) bool {
	return other.Limits.Check(id) == nil && !slices.Contains(v.barred[id], other.Name)
}

// Contenders names the units with an account of their own whose rights to the object bear on its verdict.
func (v View) Contenders(e inventory.Entry) (names []string) {
	for other := range v.state.Units() {
		if other.User != "" && other.User != v.unit.User && (v.wants(other, e.ID) || isUnknown(other) && v.isSuspect(other, e)) {
			names = append(names, other.Name)
		}
	}
	return names
}

// receiver returns a unit that declares an object, now or in a change that is held
// back. A hook that stays one is not handed over: its new unit runs it afresh.
func (v View) receiver(e inventory.Entry) *desired.Unit {
	for other := range v.state.Units() {
		if other == v.unit || !v.wants(other, e.ID) {
			continue
		}
		if !e.Newest().Hook || other.Target.Render.DeclaresOrdinary(e.ID) || other.Newest.Render.DeclaresOrdinary(e.ID) {
			return other
		}
	}
	return nil
}

// isUnknown reports whether a unit may declare more than is known.
func isUnknown(u *desired.Unit) bool {
	return u.Is(desired.Rendering) || u.Way.IsRendering || whyUnknown(u) != ""
}

// whyUnknown completes "it may have moved to", for a unit that stays unknown until someone mends it.
func whyUnknown(u *desired.Unit) string {
	switch {
	case u.Feed.IsUnreadable:
		return "unit " + u.Name + ", which cannot read its source"
	case u.Is(desired.Broken):
		return "unit " + u.Name + ", which fails to render"
	case u.Hierarchy.Withholds:
		return "a unit that unit " + u.Name + " declares, and holds back"
	default:
		return ""
	}
}

// isSuspect reports whether the change that dropped an object may have put it into another unit.
func (v View) isSuspect(other *desired.Unit, e inventory.Entry) bool {
	return other != v.unit && v.mayWrite(other, e.ID) && v.sharesTheChange(other, e)
}

// awaitsRights reports whether the same change has given the object to a unit whose account may not write it. Its role may be yet to be applied.
func (v View) awaitsRights(other *desired.Unit, e inventory.Entry) bool {
	return slices.Contains(v.barred[e.ID], other.Name) && v.isDeclaredBy(other, e.ID) && v.sharesTheChange(other, e)
}

func (v View) sharesTheChange(other *desired.Unit, e inventory.Entry) bool {
	if other.IsPeer(v.unit) || other.Change.Meets(v.unit.Change) {
		return true
	}
	// A later commit may mend a suspect by replacing it, or move the object on.
	return e.IsLeaving() && slices.ContainsFunc(e.Removal.Suspects, func(name string) bool {
		return name == other.Name || other.Change.Meets(v.state.Unit(name).Change) || v.inventories.Find(other.Name).Meta().Began == 0
	})
}

// suspects returns those to keep with a removal, since later commits and restarts lose what touched them.
func (v View) suspects(e inventory.Entry) []string {
	names := slices.Clip(e.Removal.Suspects)
	for other := range v.state.Units() {
		// Peers are rendered with nearly every commit, and count anyway.
		isNotable := whyUnknown(other) != "" || isUnknown(other) && !other.IsPeer(v.unit)
		if (isNotable && v.isSuspect(other, e) || v.awaitsRights(other, e)) && !slices.Contains(names, other.Name) {
			names = append(names, other.Name)
		}
	}
	return names
}

// awaitsRenders reports whether it is too early to tell a move, or to count deletions.
func (v View) awaitsRenders(e inventory.Entry) bool {
	own := v.unit
	for other := range v.state.Units() {
		isRendering := other.Is(desired.Rendering)
		sharesCommits := other.Source == own.Source && other.User == own.User && !other.Removed && !own.Removed
		switch {
		case other == own, other.Feed.IsUnreadable:
		case isRendering && v.countsWith(other), (isRendering || other.Way.IsRendering) && v.isSuspect(other, e):
			return true
		case other.Feed.BehindOn != "" && other.Feed.BehindOn == own.Feed.Repository, sharesCommits && other.Feed.Seen != own.Feed.Seen:
			return true
		}
	}
	return false
}

func (v View) whyItMayHaveMoved(e inventory.Entry) string {
	for other := range v.state.Units() {
		if v.unit.Removed && plan.Replaced(v.state, v.inventories, other.Name) == v.unit.Name {
			return plan.RenameAdvice(v.inventories, v.unit.Name, other.Name)
		}
		if why := whyUnknown(other); why != "" && v.isSuspect(other, e) {
			return "it may have moved to " + why
		}
		if v.awaitsRights(other, e) {
			return "it has moved to unit " + other.Name + ", whose account may not write it"
		}
	}
	if peer := v.unit.Way.UnrenderedPeer; peer != "" {
		return fmt.Sprintf("it may have moved to unit %s, at a commit that other clusters have yet to prove", peer)
	}
	return v.whyItsUnitMayHaveMoved()
}

// whyItsUnitMayHaveMoved is for a declared unit that is removed, and may be another parent's now.
func (v View) whyItsUnitMayHaveMoved() string {
	hierarchy := v.unit.Hierarchy
	if !v.unit.Removed || hierarchy.Parent == "" {
		return ""
	}
	for other := range v.state.Units() {
		// A source is no guide by itself, since the commit that moves a unit may also bring a new ref.
		mayDeclare := other.Source == hierarchy.ParentSource || other.User == hierarchy.ParentUser
		if mayDeclare && (other.Is(desired.Broken) || other.Hierarchy.Withholds) {
			return fmt.Sprintf("its unit may be declared by unit %s now, which fails to render or is held back", other.Name)
		}
	}
	return ""
}

// successor returns a unit that declares an object of a removed unit, be it as a hook.
func (v View) successor(id object.ID) *desired.Unit {
	if !v.unit.Removed {
		return nil
	}
	for other := range v.state.Units() {
		if other != v.unit && v.wants(other, id) {
			return other
		}
	}
	return nil
}

// HasSuccessor reports whether the unit is removed, and another declares one of its objects.
func (v View) HasSuccessor(e inventory.Entry) bool { return v.successor(e.ID) != nil }

// whyWanted says which unit is to hold an object after all, if any.
func (v View) whyWanted(e inventory.Entry) string {
	if v.isSpentHook(e) {
		return ""
	}
	if receiver := v.receiver(e); receiver != nil {
		return fmt.Sprintf("%s is kept until unit %s takes it over", e.ID, receiver.Name)
	}
	if e.Newest().Hook {
		return ""
	}
	// At the commit that this unit has gone back to, the object was another unit's.
	_, declared := v.inv.Declares(v.unit.Newest, e.ID)
	mayBeInGit := declared || !v.unit.Newest.IsKnown()
	if e.Handovers > 0 && v.unit.IsHeldBack() && mayBeInGit {
		return fmt.Sprintf("%s is kept, since it has moved here from another unit", e.ID)
	}
	if !declared && v.mayHaveMovedBelow(e) {
		return fmt.Sprintf("%s is kept, since it may have moved to a unit that git's newest commit declares here", e.ID)
	}
	return ""
}

// mayHaveMovedBelow reports whether a unit that is held back may be about to declare the one that has the object now.
func (v View) mayHaveMovedBelow(e inventory.Entry) bool {
	u := v.unit
	// Undoing an object's creation must not depend on git, which may be broken or down.
	hasMoved := e.Handovers > 0 || e.WasMoving()
	undoesCreation := e.IsLeaving() && e.Removal.Undoes && !hasMoved
	isInDoubt := !u.Newest.IsKnown() && !undoesCreation
	return u.IsHeldBack() && (u.Hierarchy.Withholds || isInDoubt)
}

func (v View) wants(u *desired.Unit, id object.ID) bool {
	return v.isDeclaredBy(u, id) && v.mayWrite(u, id)
}

func (v View) isDeclaredBy(u *desired.Unit, id object.ID) bool {
	inv := v.inventories.Find(u.Name)
	_, inTarget := inv.Declares(u.Target, id)
	_, inGit := inv.Declares(u.Newest, id)
	return inTarget || inGit || u.Way.Declares(id)
}

// isSpentHook reports whether an entry is a hook's that its own unit has done with:
// one that has run, or whose delete policy is met. Any other may be moving.
func (v View) isSpentHook(e inventory.Entry) bool {
	if !e.Newest().Hook || v.unit.Removed {
		return false
	}
	_, isDeclared := v.inv.Declares(v.unit.Target, e.ID)
	return isDeclared || kinds.Runs(e.ID)
}

// HasHeir reports whether another unit has the unit's release, or is to have it.
func (v View) HasHeir() bool {
	own := v.inv.Meta().Release
	if own == nil {
		return false
	}
	for other := range v.state.Units() {
		has := v.inventories.Find(other.Name).Meta().Release.Is(own.Name, own.Namespace)
		wants := other.Newest.Render != nil && other.Newest.Render.Release.Is(own.Name, own.Namespace)
		if !other.Removed && (has || wants) {
			return true
		}
	}
	return false
}

// MayBeWanted reports whether another unit declares one of the unit's ordinary objects, or it is too early to tell.
func (v View) MayBeWanted() bool {
	for _, e := range v.inv.Entries() {
		if !OutlastsHooks(e) && v.receiver(e) != nil || v.awaitsRenders(e) {
			return true
		}
	}
	return v.HasHeir()
}

// Drops reports whether the unit is removing an object, or is known to be about to,
// and no other unit takes it.
func (v View) Drops(e inventory.Entry) bool {
	if !e.IsLeaving() {
		_, declared := v.inv.Declares(v.unit.Newest, e.ID)
		if declared || e.Newest().Hook || !v.unit.Newest.IsKnown() {
			return false
		}
	}
	return v.whyWanted(e) == ""
}
