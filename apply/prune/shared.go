package prune

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
)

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
