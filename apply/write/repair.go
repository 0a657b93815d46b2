package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/timing"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Repaired is what a repair has found.
type Repaired struct {
	// Drift is the difference that was newly found, if any.
	Drift *object.Drift
	// Again, if not zero, is when to look at the object again.
	Again time.Duration
	// NeedsSync is set when a pause has ended that kept a sync from the object.
	NeedsSync bool
	// NeedsPoll is set when an object was adopted, and only git can confirm that.
	NeedsPoll bool
}

// repair is one Repair in progress.
type repair struct {
	*operation
	Repaired
	// known is the difference that an earlier attempt has found, if any.
	known difference
	// isEstimated is set if no dry run has confirmed the difference, which may be only one of spelling.
	isEstimated bool
}

// Repair compares an object with the request's version and undoes any difference. It never deletes.
func (c *Client) Repair(ctx context.Context, request Request) (Repaired, error) {
	o, err := c.begin(ctx, request)
	if err != nil {
		return Repaired{}, err
	}
	r := &repair{operation: o}
	err = r.explain(r.retrying(ctx, r.decide))
	r.Drift = r.describeFound()
	return r.Repaired, err
}

func (r *repair) describeFound() *object.Drift {
	if r.Drift == nil {
		return nil
	}
	found := *r.Drift
	found.APIVersion, found.UID = r.resource.GroupVersion().String(), r.entry.UID
	return &found
}

func (r *repair) decide(ctx context.Context) error {
	owner, id := r.asked.Owner, r.entry.ID
	r.entry, _ = owner.Entry(id)
	if err := r.restorePause(ctx); err != nil {
		return err
	}
	wasPaused := r.entry.Pause != ""
	paused, left := r.notePause()
	r.entry, _ = owner.Entry(id)
	if paused {
		r.Again = left
		r.pollIfUnwatched()
		return r.tolerate(nil, "")
	}
	if wasPaused && (r.entry.Pending != nil || r.entry.Removal != nil) {
		r.NeedsSync = true
	}
	if r.options.Apply == policy.ApplySkip {
		return r.tolerate(nil, "")
	}
	if r.live == nil {
		return r.recreateMissing(ctx)
	}
	switch {
	case r.live.GetDeletionTimestamp() != nil, r.options.Apply == policy.ApplyOnce, r.entry.Removal != nil && !r.isOurs():
		return r.tolerate(nil, "")
	case r.entry.Pending == nil:
	case r.landed(r.entry.Pending.Digest):
		if err := r.turnTo(ctx, r.entry.Pending); err != nil {
			return err
		}
		// Only a sync checks the fields that the write has not moved.
		if r.live != nil && len(r.unmovedOfGit(r.live, r.live)) > 0 {
			return r.tolerate(nil, "")
		}
	case r.entry.Applied == nil || r.live.GetAnnotations()[object.AnnotationDigest] != r.entry.Applied.Digest:
		// It may hold a newer manifest than the applied one. Only a sync can tell.
		return r.tolerate(nil, "")
	}
	return r.compare(ctx)
}

// pollIfUnwatched has an object looked at again that is left without the label
// by which the watch would see its next change.
func (r *repair) pollIfUnwatched() {
	if r.isUnwatched() {
		r.poll()
	}
}

func (r *repair) poll() {
	r.Again = timing.Sooner(r.Again, UnwatchedPoll)
	r.asked.Owner.Amend(r.entry.ID, func(s *observed.Object) { s.Doubted = true })
}

// turnTo goes on with another version of the manifest.
func (r *repair) turnTo(ctx context.Context, version *inventory.Version) error {
	next := r.asked
	next.Entry, next.Version, next.Since = r.entry, version, r.began
	o, err := r.client.begin(ctx, next)
	if err != nil {
		return err
	}
	*r.operation = *o
	return r.read(ctx)
}

// tolerate leaves the object as it is until it changes again. A drift is
// returned to the caller only if it has not been reported yet.
func (r *repair) tolerate(drift *object.Drift, note string) error {
	before := r.asked.Owner.Observed(r.entry.ID)
	if drift != nil && before.Drift != nil && drift.Deleted == before.Drift.Deleted && slices.Equal(drift.Fields, before.Drift.Fields) {
		drift = before.Drift
	} else {
		r.Drift = drift
	}
	if r.entry.Removal != nil && note == "" {
		note = before.Note // Pruning has the say.
	}
	r.asked.Owner.Conclude(r.entry.ID, observed.Conclusion{Tolerated: r.content(), Drift: drift, Note: note, Unchecked: r.entry.Pause != "", Deferred: before.Deferred})
	return nil
}

func (r *repair) recreateMissing(ctx context.Context) error {
	e := r.entry
	drift := &object.Drift{ID: e.ID, Time: time.Now(), Deleted: true}
	switch undecided := r.isSpentJob() || r.isLostClaim(); {
	case undecided && !r.asked.Owner.Observed(e.ID).Gone:
		// The event that tells how it went is still to come.
		r.asked.Owner.Conclude(e.ID, observed.Conclusion{})
		return nil
	case e.Removal != nil && e.Removal.Final, r.isSpentJob():
		return r.tolerate(nil, "")
	case r.isLostClaim():
		return r.tolerate(drift, lostClaimNote(e.ID))
	case e.Pending != nil:
		return r.tolerate(nil, "")
	case r.options.ReportDrift && !r.isRetriedJob():
		// One that is made again by hand lacks the label by which the watch would see it.
		r.poll()
		return r.tolerate(drift, "")
	}
	// Without this note a crash would leave an object that cannot be proved ours.
	// That errs on the side of not deleting, so a failure need not stop the repair.
	r.update(func(e *inventory.Entry) { e.Attempts = []string{r.version.Digest} })
	if err := r.asked.Owner.Save(ctx); errors.Is(err, store.ErrForeignWriter) {
		return err
	}
	if err := r.create(ctx); err != nil {
		if !r.unsure {
			r.update(func(e *inventory.Entry) { e.Attempts = nil })
		}
		return err
	}
	return r.repaired(drift)
}

// compare settles a suspicion about a live object with a dry run, and repairs
// the object if it differs.
func (r *repair) compare(ctx context.Context) error {
	if _, theirs := r.client.Managers.OtherAgent(r.live); theirs {
		return r.adopt(ctx)
	}
	before, reported := r.live, r.asked.Owner.Observed(r.entry.ID).Drift
	changed, taken, err := r.findDifference(ctx)
	added := r.added().Difference(taken)
	drift := &object.Drift{ID: r.entry.ID, Time: time.Now(), Fields: changed, Managers: r.owners.Names(taken.Union(added))}
	if kube.IsRace(err) || err != nil && r.options.ReportDrift && added.Empty() {
		return err
	}
	if err == nil && len(drift.Fields) == 0 && added.Empty() {
		return r.acceptFound(before, !taken.Empty())
	}
	if r.options.ReportDrift {
		drift.Fields = slices.Compact(slices.Sorted(slices.Values(append(drift.Fields, fields.Paths(added)...))))
		r.pollIfUnwatched()
		return r.tolerate(drift, "")
	}
	if tool := r.toolBehind(drift); tool != "" {
		return r.tolerate(drift, fmt.Sprintf("%s still reconciles %s, so it is not repaired; stop %[1]s", tool, r.entry.ID))
	}
	if err := r.adopt(ctx); err != nil {
		return err
	}
	wanted := claim{fields: added}
	if r.isAdopting() {
		wanted = r.takeover(ctx)
	}
	reply, err := r.overwrite(ctx, wanted)
	if len(kube.ImmutableFields(err)) > 0 {
		return r.immutable(err, "delete the object to have it created from git")
	}
	if err != nil {
		return err
	}
	if changed := r.diff(before, reply); len(changed) > 0 || r.isEstimated {
		drift.Fields = changed
	}
	if err := r.acceptFound(reply, false); err != nil {
		return err
	}
	if stuck := r.added(); !stuck.Empty() {
		drift.Fields, drift.Managers = fields.Paths(stuck), r.owners.Names(stuck)
		r.asked.Owner.Amend(r.entry.ID, func(s *observed.Object) { s.Drift = reported })
		return r.tolerate(drift, fmt.Sprintf("%s has fields that were added by hand and cannot be removed", r.entry.ID))
	}
	if len(drift.Fields) == 0 {
		return nil
	}
	return r.repaired(drift)
}

// toolBehind names the tool that made a change, if that is one of the predecessors.
func (r *repair) toolBehind(drift *object.Drift) string {
	for _, tool := range r.asked.Options.Predecessors {
		if slices.ContainsFunc(drift.Managers, func(manager string) bool { return slices.Contains(tool.Managers, manager) }) {
			return tool.Title
		}
	}
	return ""
}

// acceptFound is accept for an object that someone else may have created. Git
// may have dropped the name since it was last read, so that proves nothing yet.
func (r *repair) acceptFound(matching *unstructured.Unstructured, blind bool) error {
	adopting, stranger := r.isAdopting(), !r.isOurs()
	if stranger {
		r.update(func(e *inventory.Entry) { e.Provisional = true })
	}
	if err := r.accept(matching, blind); err != nil {
		return err
	}
	if stranger {
		r.NeedsPoll = true
	}
	if adopting {
		r.asked.Owner.Changed()
	}
	return nil
}

func (r *repair) repaired(drift *object.Drift) error {
	drift.Repaired, r.Drift = true, drift
	r.asked.Owner.Changed()
	return nil
}
