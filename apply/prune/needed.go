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
			if needer, found := neederIn(inGit.Render, e.ID); found {
				return neededBy(needer, u)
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

func neederIn(render *desired.Render, needed object.ID) (object.ID, bool) {
	if !references.AnyCanRefer(maps.Keys(render.Kinds())) {
		return object.ID{}, false
	}
	for _, m := range render.Manifests {
		id := m.ID
		if id.Namespace = ""; references.IsNamespaced(id) {
			id.Namespace = render.NamespaceOf(m.ID)
		}
		if references.Needs(id, m.JSON, needed) {
			return id, true
		}
	}
	return object.ID{}, false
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
