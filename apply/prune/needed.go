package prune

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/references"
	"github.com/holdfast-gitops/holdfast/object"
)

// nothingNeedsIt is the third rule. What git's newest render of any unit refers to is held. What
// only a unit's present objects refer to waits until that unit has gone on.
func (v View) nothingNeedsIt(_ Pass, e inventory.Entry, _ Facts) (verdict Verdict) {
	if e.Newest().Hook || !references.CanBeNeeded(e.ID) {
		return Verdict{}
	}
	for u := range v.state.Units() {
		inv, inGit := v.inventories.Find(u.Name), u.Newest
		if u == v.unit {
			inGit = u.Target // It may be going back, with both objects.
		}
		if inGit.Render != nil {
			for _, needer := range needersIn(inGit.Render, e.ID) {
				if v.isBelieved(u, needer) {
					return neededBy(needer, u)
				}
			}
		}
		for _, needer := range appliedNeedersIn(inv, e.ID) {
			switch {
			case inGit.Render == nil && !needer.IsLeaving():
				return neededBy(needer.ID, u)
			case u != v.unit || needer.IsLeaving():
				verdict = Verdict{Action: Wait, Code: Moving, Why: fmt.Sprintf("%s is kept while %s of unit %s still uses it", e.ID, needer.ID, u.Name)}
			}
		}
	}
	return verdict
}

func neededBy(needer object.ID, u *desired.Unit) Verdict {
	return Verdict{Action: Hold, Code: OfOthers, Why: fmt.Sprintf("%s of unit %s needs it", needer, u.Name)}
}

// isBelieved keeps a tenant from holding a deletion with an object that it could never apply.
func (v View) isBelieved(u *desired.Unit, needer object.ID) bool {
	e, _ := v.inventories.Find(u.Name).Get(needer)
	mayWriteIt := u.User == "" || u.User == v.unit.User || e.Applied != nil || u.Change.Meets(v.unit.Change)
	return mayWriteIt && u.Limits.Check(needer) == nil
}

func needersIn(render *desired.Render, needed object.ID) (needers []object.ID) {
	if !references.AnyCanRefer(maps.Keys(render.Kinds())) {
		return nil
	}
	for _, m := range render.Manifests {
		id := m.ID
		if id.Namespace = ""; references.IsNamespaced(id) {
			id.Namespace = render.NamespaceOf(m.ID)
		}
		if references.Needs(id, m.JSON, needed) {
			needers = append(needers, id)
		}
	}
	return needers
}

// appliedNeedersIn passes over what is sure to go too, and hooks, which have had their run.
func appliedNeedersIn(inv *inventory.View, needed object.ID) []inventory.Entry {
	var kinds []schema.GroupKind
	for kind := range inv.Kinds() {
		kinds = append(kinds, kind.GroupKind())
	}
	if !references.AnyCanRefer(slices.Values(kinds)) {
		return nil
	}
	return inv.Select(func(e inventory.Entry) bool {
		goes := e.IsLeaving() && e.Removal.Final && !e.IsHeld()
		return !goes && !e.Newest().Hook && references.Needs(e.ID, e.Newest().Manifest, needed)
	})
}
