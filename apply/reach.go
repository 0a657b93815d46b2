package apply

import (
	"cmp"

	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/object"
)

// CheckReach returns an error for an object that the agent's flags or the unit's project forbid. Every
// write, repair and deletion asks, since the limits may have been narrowed after the object was applied.
func (u *Unit) CheckReach(id object.ID) error {
	return cmp.Or(u.applier.CheckNamespace(id.Namespace), u.Settings().Limits.Check(id))
}

// CheckNamespace returns an error for one that the agent does not watch. The empty one stands for the whole cluster.
func (a *Applier) CheckNamespace(namespace string) error {
	return limits.CheckWatched(a.options.Namespaces, namespace)
}
