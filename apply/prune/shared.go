package prune

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
)

// Sharer returns a unit that has done without the object because this one had it, or "".
func (v View) Sharer(e inventory.Entry) string {
	isOfCRDs := e.ID.GroupKind() == kinds.CRD || e.Removal.IsShared
	if !isOfCRDs && !v.unit.SharesObjects {
		return ""
	}
	for other := range v.state.Units() {
		if other == v.unit || other.Removed || !slices.Contains(v.inventories.Find(other.Name).Meta().Shared, e.ID) {
			continue
		}
		hasDropped := other.Target.Render != nil && !other.Target.Render.Past && !other.Target.Render.DeclaresOrdinary(e.ID)
		if !hasDropped {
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
	return Verdict{Action: Release, Why: "unit " + sharer + " has it too"}
}
