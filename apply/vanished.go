package apply

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// fate says whether creating a deleted object again would undo its deletion.
// It would not for a Job that has run, or a claim that had a volume.
type fate int

const (
	// fateUnknown is that of an object that nobody saw go.
	fateUnknown fate = iota
	fateReplaceable
	fateIrreplaceable
)

// fateOf judges an object by its last state.
func fateOf(id object.ID, last *unstructured.Unstructured) fate {
	if last == nil {
		return fateUnknown
	}
	volume, _, _ := unstructured.NestedString(last.Object, "spec", "volumeName")
	complete, _ := health.Condition(last, "Complete")
	failed, _ := health.Condition(last, "Failed")
	if id.GroupKind() == kinds.Claim && volume != "" || id.GroupKind() == kinds.Job && hasTTL(last) && (complete || failed) {
		return fateIrreplaceable
	}
	return fateReplaceable
}

func hasTTL(job *unstructured.Unstructured) bool {
	_, found, _ := unstructured.NestedInt64(job.Object, "spec", "ttlSecondsAfterFinished")
	return found
}

// noteFailedJob keeps a failure that would otherwise go with its Job.
func (u *Unit) noteFailedJob(id object.ID, job *unstructured.Unstructured, why string) {
	if id.GroupKind() != kinds.Job || !hasTTL(job) {
		return
	}
	u.store.Update(id, func(e *inventory.Entry) {
		if e.Newest() != nil && !e.Newest().Hook {
			e.Failure = &inventory.Failure{UID: job.GetUID(), Why: prose.Line(why, maxReason)}
		}
	})
}

// isSpentJob reports whether a missing object is a Job that ran with this
// manifest and was cleaned up, as far as anyone can tell.
func (o *operation) isSpentJob() bool {
	fate := o.unit.sightOf(o.entry.ID).fate
	return o.entry.ID.GroupKind() == kinds.Job && o.entry.Applied != nil && o.entry.Applied.Digest == o.version.Digest &&
		(fate == fateIrreplaceable || fate == fateUnknown && hasTTL(o.manifest))
}

// isRetriedJob reports whether a missing object is a Job that failed, and that someone has asked to run again.
func (o *operation) isRetriedJob() bool {
	return o.entry.HasFailed() && o.unit.sightOf(o.entry.ID).fate == fateReplaceable
}

// isJobSpentUnderHelm is that for a Job of the very revision that is adopted.
func (o *operation) isJobSpentUnderHelm() bool {
	if o.entry.ID.GroupKind() != kinds.Job || o.entry.Applied != nil || o.version.Hook || !hasTTL(o.manifest) {
		return false
	}
	target := o.unit.desire().Target.Render
	return target != nil && target.Release.Declares(o.version.Source) && target.Release.Origin == release.Adopted
}

// isLostClaim reports whether a missing object is a claim that may have held
// data. An empty one in its place would get in the way of a restore.
func (o *operation) isLostClaim() bool {
	return o.entry.ID.GroupKind() == kinds.Claim && o.entry.Applied != nil && o.unit.sightOf(o.entry.ID).fate != fateReplaceable
}

func lostClaimNote(id object.ID) string {
	return fmt.Sprintf("%s has vanished: restore it, or run holdfast sync to create an empty one", id)
}

// restore lets repair create the claims, paused objects and failed Jobs that are missing.
func (u *Unit) restore() {
	for _, e := range u.store.Select(func(e inventory.Entry) bool { return e.ID.GroupKind() == kinds.Claim || e.Pause != "" || e.HasFailed() }) {
		if !u.sightOf(e.ID).gone {
			continue
		}
		u.store.Update(e.ID, func(e *inventory.Entry) { e.Pause = "" })
		u.updateSight(e.ID, func(s *sight) { s.fate, s.doubted = fateReplaceable, true })
		u.applier.signals.Repair(e.ID)
	}
}
