package apply

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Kinds returns the kinds of all managed objects.
func (a *Applier) Kinds() []schema.GroupVersionKind {
	a.counting.Lock()
	defer a.counting.Unlock()
	return slices.Collect(maps.Keys(a.unitsByKind))
}

// countKinds takes in a change of one unit's kinds, and reports whether Kinds differs.
func (a *Applier) countKinds(before, after map[schema.GroupVersionKind]bool) (changed bool) {
	a.counting.Lock()
	defer a.counting.Unlock()
	for kind := range after {
		a.unitsByKind[kind]++
		changed = changed || a.unitsByKind[kind] == 1
	}
	for kind := range before {
		if a.unitsByKind[kind]--; a.unitsByKind[kind] == 0 {
			delete(a.unitsByKind, kind)
			changed = true
		}
	}
	return changed
}

// Objects returns the objects of a kind that should exist.
func (a *Applier) Objects(kind schema.GroupVersionKind) []object.ID {
	var ids []object.ID
	for _, u := range a.Units() {
		for _, e := range u.inventory.Select(func(e inventory.Entry) bool { return e.Applied != nil && e.Kind() == kind }) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func (u *Unit) kindsInStore() map[schema.GroupVersionKind]bool {
	kinds := map[schema.GroupVersionKind]bool{}
	for kind := range u.inventory.Kinds() {
		kinds[kind] = true
	}
	return kinds
}

func (u *Unit) refreshKinds() {
	kinds := u.kindsInStore()
	u.mu.Lock()
	changed := u.applier.countKinds(u.kinds, kinds)
	u.kinds = kinds
	u.mu.Unlock()
	if changed {
		u.applier.signals.Kinds()
	}
}
