package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/write/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Repair holds one object to its entry in the store, and never deletes. It
// makes no request unless the object is under suspicion. It returns the drift
// that it newly found, if any, and when to call again, if ever.
func (a *Applier) Repair(ctx context.Context, id object.ID) (found *object.Drift, again time.Duration, err error) {
	defer a.locks.lock(id)()
	u := a.owner(id)
	// An outdated store would undo later commits.
	if u == nil || u.desire().Suspended || u.store.Meta().Outdated {
		return nil, 0, nil
	}
	e, ok := u.store.Get(id)
	if ok && u.store.Meta().LeavesToHooks(e) {
		return nil, 0, nil
	}
	// A pause ends without an event.
	if !ok || e.Newest().Hook || !u.sightOf(id).suspects(e) && e.Pause == "" {
		return nil, 0, nil
	}
	u.updateSight(id, func(s *sight) { s.doubted = false })
	// Until the object is compared, it keeps a new render from counting as healthy.
	if !u.store.Meta().IsProven() {
		defer u.healthChanged(id)
	}
	r := &repair{}
	if err = r.run(ctx, u, e); err == nil {
		return r.describeFound(), r.again, nil
	}
	u.doubt(id)
	if errors.Is(err, errHalted) {
		return nil, 0, nil
	}
	if ctx.Err() == nil {
		u.conclude(id, verdict{note: fmt.Sprintf("cannot repair %s: %v", id, err), failed: true, deferred: u.sightOf(id).deferred})
	}
	return nil, 0, err
}

// repair is one Repair in progress.
type repair struct {
	*operation
	found *object.Drift
	again time.Duration
	// known is the difference that an earlier attempt has found, if any.
	known difference
}

func (r *repair) run(ctx context.Context, u *Unit, e inventory.Entry) (err error) {
	version := e.Applied
	if version == nil {
		version = e.Pending
	}
	if r.operation, err = u.operate(ctx, e, version, time.Now().Add(-time.Second)); err != nil {
		return err
	}
	return r.explain(r.retrying(ctx, r.decide))
}

func (r *repair) describeFound() *object.Drift {
	if r.found == nil {
		return nil
	}
	found := *r.found
	found.APIVersion, found.UID = r.resource.GroupVersion().String(), r.entry.UID
	return &found
}

func (r *repair) decide(ctx context.Context) error {
	u, id := r.unit, r.entry.ID
	r.entry, _ = u.store.Get(id)
	if err := r.restorePause(ctx); err != nil {
		return err
	}
	wasPaused := r.entry.Pause != ""
	paused, left := r.notePause()
	r.entry, _ = u.store.Get(id)
	if paused {
		r.again = left
		r.pollIfUnwatched()
		return r.tolerate(nil, "")
	}
	if wasPaused && (r.entry.Pending != nil || r.entry.Removal != nil) {
		u.applier.signals.Sync(u.name)
	}
	if r.wishes.Apply == policy.ApplySkip {
		return r.tolerate(nil, "")
	}
	if r.live == nil {
		return r.recreateMissing(ctx)
	}
	switch {
	case r.live.GetDeletionTimestamp() != nil, r.wishes.Apply == policy.ApplyOnce, r.entry.Removal != nil && !r.isOurs():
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
		r.again = sooner(r.again, unwatchedPoll)
		r.unit.doubt(r.entry.ID)
	}
}

// turnTo goes on with another version of the manifest.
func (r *repair) turnTo(ctx context.Context, version *inventory.Version) error {
	o, err := r.unit.operate(ctx, r.entry, version, r.began)
	if err != nil {
		return err
	}
	*r.operation = *o
	return r.read(ctx)
}

// tolerate leaves the object as it is until it changes again. A drift is
// returned to the caller only if it has not been reported yet.
func (r *repair) tolerate(drift *object.Drift, note string) error {
	before := r.unit.sightOf(r.entry.ID)
	if drift != nil && before.drift != nil && drift.Deleted == before.drift.Deleted && slices.Equal(drift.Fields, before.drift.Fields) {
		drift = before.drift
	} else {
		r.found = drift
	}
	if r.entry.Removal != nil && note == "" {
		note = before.note // Pruning has the say.
	}
	r.unit.conclude(r.entry.ID, verdict{tolerated: r.content(), drift: drift, note: note, unchecked: r.entry.Pause != "", deferred: before.deferred})
	return nil
}

func (r *repair) recreateMissing(ctx context.Context) error {
	e := r.entry
	drift := &object.Drift{ID: e.ID, Time: time.Now(), Deleted: true}
	switch undecided := r.isSpentJob() || r.isLostClaim(); {
	case undecided && !r.unit.sightOf(e.ID).gone:
		// The event that tells how it went is still to come.
		r.unit.conclude(e.ID, verdict{})
		return nil
	case e.Removal != nil && e.Removal.Final, r.isSpentJob():
		return r.tolerate(nil, "")
	case r.isLostClaim():
		return r.tolerate(drift, lostClaimNote(e.ID))
	case e.Pending != nil:
		return r.tolerate(nil, "")
	case r.wishes.ReportDrift && !r.isRetriedJob():
		return r.tolerate(drift, "")
	}
	// Without this note a crash would leave an object that cannot be proved ours.
	// That errs on the side of not deleting, so a failure need not stop the repair.
	r.update(func(e *inventory.Entry) { e.Attempts = []string{r.version.Digest} })
	if err := r.unit.store.Save(ctx); errors.Is(err, ErrForeignWriter) {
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
	if _, theirs := r.unit.applier.managers.OtherAgent(r.live); theirs {
		return r.adopt(ctx)
	}
	before, reported := r.live, r.unit.sightOf(r.entry.ID).drift
	changed, taken, err := r.findDifference(ctx)
	added := r.added().Difference(taken)
	drift := &object.Drift{ID: r.entry.ID, Time: time.Now(), Fields: changed, Managers: r.owners.Names(taken.Union(added))}
	if kube.IsRace(err) || err != nil && r.wishes.ReportDrift && added.Empty() {
		return err
	}
	if err == nil && len(drift.Fields) == 0 && added.Empty() {
		return r.acceptFound(before, !taken.Empty())
	}
	if r.wishes.ReportDrift {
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
	if changed := r.diff(before, reply); len(changed) > 0 {
		drift.Fields = changed
	}
	if err := r.acceptFound(reply, false); err != nil {
		return err
	}
	if stuck := r.added(); !stuck.Empty() {
		drift.Fields, drift.Managers = fields.Paths(stuck), r.owners.Names(stuck)
		r.unit.updateSight(r.entry.ID, func(s *sight) { s.drift = reported })
		return r.tolerate(drift, fmt.Sprintf("%s has fields that were added by hand and cannot be removed", r.entry.ID))
	}
	if len(drift.Fields) == 0 {
		return nil
	}
	return r.repaired(drift)
}

// toolBehind names the tool that made a change, if the unit takes over from it.
func (r *repair) toolBehind(drift *object.Drift) string {
	for _, tool := range r.unit.Settings().tools() {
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
		r.unit.applier.signals.Poll()
	}
	if adopting {
		r.unit.applier.signals.Status(r.unit.name)
	}
	return nil
}

func (r *repair) repaired(drift *object.Drift) error {
	drift.Repaired, r.found = true, drift
	r.unit.applier.signals.Status(r.unit.name)
	return nil
}

// UnitOf returns the name of the unit that manages an object, or "".
func (a *Applier) UnitOf(id object.ID) string {
	if u := a.owner(id); u != nil {
		return u.name
	}
	return ""
}
