// Package hooks decides which hooks a sync runs, in which order, and which of their objects
// stay afterwards. It makes no request and changes no inventory.
package hooks

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Hook is one run of a hook's manifest, in one phase.
type Hook struct {
	plan.Change
	Phase policy.Phase
	Step  plan.Step
	// IsHelms is set if the hook behaves as under Helm.
	IsHelms bool

	order policy.Order
	// key names the hook in its run, whatever name its object gets.
	key string
	run *inventory.Hooks
	// isCharts is set if the run is that of the chart's revision.
	isCharts bool
}

// HasStarted takes the entry under the hook's name, and reports whether that is of this run.
func (h Hook) HasStarted(e inventory.Entry) bool {
	return e.Applied != nil && e.Applied.Digest == h.Version.Digest
}

// HasSucceeded reports whether the run has seen the hook succeed.
func (h Hook) HasSucceeded() bool { return slices.Contains(h.run.Succeeded, h.key) }

// Failure returns why the hook has failed, if the run has seen that.
func (h Hook) Failure() (why string, hasFailed bool) {
	why, hasFailed = h.run.Failed[h.key]
	return why, hasFailed
}

// HasEnded reports whether the hook has succeeded or failed.
func (h Hook) HasEnded() bool {
	_, hasFailed := h.Failure()
	return hasFailed || h.HasSucceeded()
}

// NoteSuccess adds to the hook's run, which Schedule.SaveTo then has.
func (h Hook) NoteSuccess() { h.run.Succeeded = append(slices.Clip(h.run.Succeeded), h.key) }

// NoteFailure is like NoteSuccess. It replaces the map, since the inventory shares that.
func (h Hook) NoteFailure(why string) {
	failed := map[string]string{h.key: why}
	maps.Copy(failed, h.run.Failed)
	h.run.Failed = failed
}

// MayClearTheWay reports whether the hook runs before a chart's objects, and so may delete them or scale them down.
func (h Hook) MayClearTheWay() bool { return h.Step.Part == plan.Prelude && kinds.Ends(h.ID) }

// Advice ends the sentence that says that the hook has failed.
func (h Hook) Advice() string {
	switch {
	case h.Phase == policy.PostDelete:
		return ""
	case h.Phase == policy.PreDelete:
		return "; holdfast sync runs it again"
	case h.isCharts:
		return "; a change of the chart or its values, or holdfast sync, runs it again"
	default:
		return "; a change of the unit's objects, or holdfast sync, runs it again"
	}
}

// keepsObject applies the hook's delete policy.
func (h Hook) keepsObject(e inventory.Entry, ending plan.Ending) bool {
	_, hasFailed := h.Failure()
	switch {
	case h.run.Event == policy.Removal:
		return h.HasStarted(e) && !h.HasSucceeded()
	case h.order.IsHelms && h.ID.GroupKind() == kinds.CRD:
		return true // Helm deletes none, whatever its policy.
	case hasFailed:
		return !h.order.DeleteOnFailure
	}
	// Later hooks may need the object, so it stays until the sync has ended.
	isNeeded := ending != plan.Complete && h.Phase != policy.SyncFail
	return isNeeded || !h.HasSucceeded() || !h.order.DeleteOnSuccess
}
