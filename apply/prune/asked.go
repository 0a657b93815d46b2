package prune

import (
	"bytes"
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// aChangeAskedForIt is the first rule. It holds what may go only by accident: because the render is not
// all there, because an input is, or by a slip that looks like a removal.
func (v View) aChangeAskedForIt(pass Pass, e inventory.Entry, _ Facts) Verdict {
	if v.isSpentHook(e) {
		return Verdict{}
	}
	if pass.Ending != plan.Complete {
		return Verdict{Action: Hold, Why: "not every object of the commit is applied"}
	}
	if absent := e.Removal.Absent; absent != "" {
		return Verdict{Action: Hold, Why: "it goes only because " + absent + " is absent"}
	}
	if v.hasLostItsNamespace(e.ID) {
		return Verdict{Action: Hold, Why: "git no longer names its namespace, and so has it in default"}
	}
	if why := cmp.Or(v.whyAnInputLags(), v.whyItsUnitMayBeMissed()); why != "" {
		return Verdict{Action: Hold, Code: OfOthers, Why: why}
	}
	return Verdict{}
}

func (v View) hasLostItsNamespace(id object.ID) bool {
	render := v.unit.Target.Render
	if render == nil || id.Namespace == "" {
		return false
	}
	id.Namespace = metav1.NamespaceDefault
	m := render.Manifest(id)
	return m != nil && m.ID.Namespace == ""
}

// whyAnInputLags is for a render of git's newest files with a ConfigMap or Secret of an earlier commit.
func (v View) whyAnInputLags() string {
	render := v.unit.Target.Render
	if render == nil || render.Past {
		return ""
	}
	for _, id := range render.DeclaredInputs {
		owner := v.state.Unit(v.inventories.Owner(id))
		applied, exists := v.inventories.Find(owner.Name).Get(id)
		isBehind := owner.IsHeldBack() || owner.Suspended
		if !exists || !isBehind || owner.Newest.Render == nil || owner.Feed.Repository != v.unit.Feed.Repository {
			continue
		}
		if m := owner.Newest.Render.Manifest(id); m != nil && !bytes.Equal(m.JSON, applied.Newest().Manifest) {
			return fmt.Sprintf("it was rendered with an earlier %s, whose change unit %s holds back", id, owner.Name)
		}
	}
	return ""
}

// whyItsUnitMayBeMissed is for the removal of a declared unit that may be a slip.
func (v View) whyItsUnitMayBeMissed() string {
	hierarchy := v.unit.Hierarchy
	if !v.unit.Removed || hierarchy.Parent == "" {
		return ""
	}
	// Where nothing is deleted, no hold would be shown that anyone could approve.
	if hierarchy.NeedsConsent && !v.unit.KeepRemoved {
		return "the declaration of its unit, or of one above, asks for confirmation"
	}
	for _, missed := range v.inventories.Find(hierarchy.Dropper).Meta().Missed {
		if missed.ID == hierarchy.Dropped && !v.unit.KeepRemoved {
			return "its unit goes only because " + missed.Absent + " is absent"
		}
	}
	// What has failed there may be this very declaration, mistyped.
	if hierarchy.Dropper != "" && !v.inventories.Find(hierarchy.Dropper).Meta().Whole {
		return fmt.Sprintf("unit %s, which has dropped its unit, has not applied every object of the commit", hierarchy.Dropper)
	}
	parent, left := v.state.Unit(hierarchy.Parent), v.inventories.Find(hierarchy.Parent).Meta()
	if !parent.Removed && !parent.Hierarchy.MayBeEmpty && left.Size == 0 && len(left.Declarations) == 0 {
		return fmt.Sprintf("unit %s, which declared its unit, renders nothing", hierarchy.Parent)
	}
	return ""
}
