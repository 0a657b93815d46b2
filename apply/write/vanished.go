package write

import (
	"fmt"

	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// isSpentJob reports whether a missing object is a Job that ran with this
// manifest and was cleaned up, as far as anyone can tell.
func (o *operation) isSpentJob() bool {
	fate := o.asked.Owner.Observed(o.entry.ID).Fate
	return o.entry.ID.GroupKind() == kinds.Job && !o.asked.RenewsJob && o.entry.Applied != nil && o.entry.Applied.Digest == o.version.Digest &&
		(fate == observed.FateIrreplaceable || fate == observed.FateUnknown && observed.HasTTL(o.manifest))
}

// isRetriedJob reports whether a missing object is a Job that failed, and that someone has asked to run again.
func (o *operation) isRetriedJob() bool {
	return (o.entry.HasFailed() || o.entry.LacksEnding()) && o.asked.Owner.Observed(o.entry.ID).Fate == observed.FateReplaceable
}

// isJobSpentUnderHelm is that for a Job of the very revision that is adopted.
func (o *operation) isJobSpentUnderHelm() bool {
	if o.entry.ID.GroupKind() != kinds.Job || o.entry.Applied != nil || o.version.Hook || !observed.HasTTL(o.manifest) {
		return false
	}
	return o.asked.IsOfAdoptedRelease
}

// isLostClaim reports whether a missing object is a claim that may have held
// data. An empty one in its place would get in the way of a restore.
func (o *operation) isLostClaim() bool {
	return o.entry.ID.GroupKind() == kinds.Claim && o.entry.Applied != nil && o.asked.Owner.Observed(o.entry.ID).Fate != observed.FateReplaceable
}

func lostClaimNote(id object.ID) string {
	return fmt.Sprintf("%s has vanished: restore it, or run holdfast sync to create an empty one", id)
}
