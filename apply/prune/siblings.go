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

// These guards tell a removal from a move, by what the other units are to hold.

// claims decides for an object that some unit wants, or may want.
func (v View) claims(e inventory.Entry, doubt Verdict) (verdict Verdict, claimed bool) {
	if v.isSpentHook(e) {
		return Verdict{}, false
	}
	if why := v.whyWanted(e); why != "" {
		return Verdict{Action: Wait, Code: Moving, Why: why}, true
	}
	// A render may have ended since the removals were settled.
	unsettled := !e.Removal.Final && doubt.Action != Hold
	if unsettled || v.awaitsRenders() {
		return Verdict{Action: AwaitRenders}, true
	}
	// That unit's own removal may need its namespace, its account or its Secrets.
	if child := v.unit.Hierarchy.Leaving; child != "" && !e.Newest().Hook {
		return Verdict{Action: Wait, Code: Moving, Why: fmt.Sprintf("%s is kept until unit %s is removed", e.ID, child)}, true
	}
	return Verdict{}, false
}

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
	// At the commit that this unit has gone back to, the object was a sibling's.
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

// receiver returns a sibling that declares an object, now or in a change that is held
// back. A hook that stays one is not handed over: its new unit runs it afresh.
func (v View) receiver(e inventory.Entry) *desired.Unit {
	for sibling := range v.state.Siblings(v.unit) {
		if !v.wants(sibling, e.ID) {
			continue
		}
		if !e.Newest().Hook || sibling.Target.Render.DeclaresOrdinary(e.ID) || sibling.Newest.Render.DeclaresOrdinary(e.ID) {
			return sibling
		}
	}
	return nil
}

func (v View) wants(u *desired.Unit, id object.ID) bool {
	inv := v.inventories.Find(u.Name)
	_, inTarget := inv.Declares(u.Target, id)
	_, inGit := inv.Declares(u.Newest, id)
	return inTarget || inGit || u.Way.Declares(id)
}

// awaitsRenders reports whether it is too early to tell moves, or to count deletions.
func (v View) awaitsRenders() bool {
	for other := range v.state.Units() {
		if other == v.unit {
			continue
		}
		isSibling := other.IsSibling(v.unit)
		if other.Is(desired.Rendering) && (isSibling || v.isPeer(other)) {
			return true
		}
		if other.Way.IsRendering && isSibling {
			return true
		}
		sharesCommits := isSibling && !other.Removed && !v.unit.Removed
		if sharesCommits && other.Seen != v.unit.Seen {
			return true
		}
	}
	return false
}

// doubt holds every removal of a pass, if any may be a mistake. Only approval overrides it.
func (v View) doubt(pass Pass) Verdict {
	if pass.Ending != plan.Complete {
		return Verdict{Action: Hold, Why: "not every object of the commit is applied"}
	}
	if pass.HookFailure != "" {
		return Verdict{Action: Hold, Why: pass.HookFailure}
	}
	for sibling := range v.state.Siblings(v.unit) {
		if v.unit.Removed && plan.Replaced(v.state, v.inventories, sibling.Name) == v.unit.Name {
			return Verdict{Action: Hold, Code: MayHaveMoved, Why: plan.RenameAdvice(v.inventories, v.unit.Name, sibling.Name)}
		}
		if sibling.Is(desired.Broken) {
			return Verdict{Action: Hold, Code: MayHaveMoved, Why: fmt.Sprintf("it may have moved to unit %s, which fails to render", sibling.Name)}
		}
		if sibling.Hierarchy.Withholds {
			return Verdict{Action: Hold, Code: MayHaveMoved, Why: fmt.Sprintf("it may have moved to a unit that unit %s declares, and holds back", sibling.Name)}
		}
	}
	if sibling := v.unit.Way.UnrenderedSibling; sibling != "" {
		return Verdict{Action: Hold, Code: MayHaveMoved, Why: fmt.Sprintf("it may have moved to unit %s, at a commit that other clusters have yet to prove", sibling)}
	}
	return v.doubtOfDeclaration()
}

// doubtOfDeclaration holds the removal of a declared unit that may be a slip, or a move to another parent.
func (v View) doubtOfDeclaration() Verdict {
	hierarchy := v.unit.Hierarchy
	if !v.unit.Removed || hierarchy.Parent == "" {
		return Verdict{}
	}
	// Where nothing is deleted, no hold would be shown that anyone could approve.
	if hierarchy.NeedsConsent && !v.unit.KeepRemoved {
		return Verdict{Action: Hold, Code: MayHaveMoved, Why: "the declaration of its unit, or of one above, asks for confirmation"}
	}
	for other := range v.state.Units() {
		// A source is no guide by itself, since the commit that moves a unit may also bring a new ref.
		mayDeclare := other.Source == hierarchy.ParentSource || other.User == hierarchy.ParentUser
		if mayDeclare && (other.Is(desired.Broken) || other.Hierarchy.Withholds) {
			return Verdict{Action: Hold, Code: MayHaveMoved, Why: fmt.Sprintf("its unit may be declared by unit %s now, which fails to render or is held back", other.Name)}
		}
	}
	// What has failed there may be this very declaration, mistyped.
	if hierarchy.Dropper != "" && !v.inventories.Find(hierarchy.Dropper).Meta().Whole {
		return Verdict{Action: Hold, Code: MayHaveMoved, Why: fmt.Sprintf("unit %s, which has dropped its unit, has not applied every object of the commit", hierarchy.Dropper)}
	}
	parent, left := v.state.Unit(hierarchy.Parent), v.inventories.Find(hierarchy.Parent).Meta()
	if !parent.Removed && !parent.Hierarchy.MayBeEmpty && left.Size == 0 && len(left.Declarations) == 0 {
		return Verdict{Action: Hold, Code: MayHaveMoved, Why: fmt.Sprintf("unit %s, which declared its unit, renders nothing", hierarchy.Parent)}
	}
	return Verdict{}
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

// successor returns a unit that declares an object of a removed unit, and cannot
// be handed it. A tenant does not count against one of the platform's units.
func (v View) successor(id object.ID) *desired.Unit {
	if !v.unit.Removed {
		return nil
	}
	for other := range v.state.Units() {
		counts := other != v.unit && (v.unit.Source != "" || other.Source == "")
		if counts && v.wants(other, id) {
			return other
		}
	}
	return nil
}

// HasSuccessor reports whether the unit is removed, and another declares one of its objects.
func (v View) HasSuccessor(id object.ID) bool { return v.successor(id) != nil }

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

// MayBeWanted reports whether a sibling declares one of the unit's ordinary objects, or it is too early to tell.
func (v View) MayBeWanted() bool {
	for _, e := range v.inv.Entries() {
		if !OutlastsHooks(e) && v.receiver(e) != nil {
			return true
		}
	}
	return v.awaitsRenders() || v.HasHeir()
}

// Drops reports whether the unit is removing an object, or is known to be about to,
// and no sibling takes it.
func (v View) Drops(e inventory.Entry) bool {
	if !e.IsLeaving() {
		_, declared := v.inv.Declares(v.unit.Newest, e.ID)
		if declared || e.Newest().Hook || !v.unit.Newest.IsKnown() {
			return false
		}
	}
	return v.whyWanted(e) == ""
}

// Sharer returns a unit whose chart has the object in its crds folder too, or "".
func (v View) Sharer(e inventory.Entry) string {
	if e.ID.GroupKind() != kinds.CRD && !e.Removal.IsShared {
		return ""
	}
	for other := range v.state.Units() {
		if other != v.unit && !other.Removed && slices.Contains(v.inventories.Find(other.Name).Meta().Shared, e.ID) {
			return other.Name
		}
	}
	return ""
}

// leaveTo lets go of an object that cannot be handed to the unit that shares it. That adopts it at its next change.
func leaveTo(sharer string, e inventory.Entry, facts Facts) Verdict {
	if verdict, decided := judgePresence(e, facts); decided {
		return verdict
	}
	return Verdict{Action: Release, Why: "the chart of unit " + sharer + " has it too"}
}
