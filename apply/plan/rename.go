package plan

import (
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// A release's name follows its unit's unless it is set. So renaming a unit would install
// a second release, with empty volumes, and delete the first. Both sides of that wait.

// Replaced returns the removed unit that a new one looks like under another name, or "".
func Replaced(state *desired.State, inventories *inventory.Owners, unit string) string {
	u := state.Unit(unit)
	if u.Newest.Render == nil || u.Newest.Render.Past || inventories.Find(unit).Meta().Began != 0 {
		return ""
	}
	wanted := u.Newest.Render.Release
	if wanted == nil || wanted.IsNamed || wanted.IsInstalled {
		return ""
	}
	for other := range state.Units() {
		if other.Removed && other.User == u.User && !other.KeepRemoved && isEarlierSelf(inventories.Find(other.Name), wanted) {
			return other.Name
		}
	}
	return ""
}

// isEarlierSelf lets one preview follow another: with other values, and nothing to lose, it is no rename.
func isEarlierSelf(inv *inventory.View, wanted *release.Release) bool {
	inNamespace := inv.Select(func(e inventory.Entry) bool { return e.ID.Namespace == wanted.Namespace && !e.Newest().Hook })
	hasState := slices.ContainsFunc(inNamespace, func(e inventory.Entry) bool {
		return e.ID.Kind == "StatefulSet" || e.ID.GroupKind() == kinds.Claim || e.HoldsCredential()
	})
	old := inv.Meta().Release
	if old == nil {
		return len(inNamespace) > 0 && slices.Contains(inv.ChartSources(), wanted.Source)
	}
	isSameChart := old.Chart == wanted.Chart && old.Namespace == wanted.Namespace && len(inNamespace) > 0
	return isSameChart && (hasState || old.Values == wanted.Values)
}

// RenameAdvice says what to set in a new unit that replaces the release of a removed one.
func RenameAdvice(inventories *inventory.Owners, removed, added string) string {
	name := removed
	if old := inventories.Find(removed).Meta().Release; old != nil {
		name = old.Name
	}
	return fmt.Sprintf("unit %s would replace the release %s by a new one; to keep it, set helm.releaseName: %[2]s, or else helm.releaseName: %[1]s", added, name)
}
