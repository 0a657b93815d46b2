package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// unwatchedPoll is how often a sync looks at an object that it waits for and
// that the watch cannot see, for want of the agent's label.
const unwatchedPoll = 15 * time.Second

// written is the result of a sync's write.
type written struct {
	changed bool
	// unsure is set when the pending version may have landed, or is still to.
	unsure bool
	again  time.Duration
	// displaced names the fields of others that were in the way.
	displaced string
}

// write applies an entry's pending version. The caller holds the object's lock.
func (u *Unit) write(ctx context.Context, order plan.Order, id object.ID, since time.Time) (result written, err error) {
	e, _ := u.store.Get(id)
	if e.Pending == nil {
		return result, nil // A repair found that it had landed.
	}
	o, err := u.operate(ctx, e, e.Pending, since)
	if err != nil {
		return result, err
	}
	o.order = order
	// Most objects that are new to the store are new to the cluster: skip the read.
	blind := e.Applied == nil && len(e.Attempts) == 0 && o.wishes.Apply != policy.ApplySkip && !o.isJobSpentUnderHelm()
	if blind {
		result.changed, err = true, o.create(ctx)
	}
	if !blind || kube.IsRace(err) || err != nil && o.existsAfterAll(ctx) {
		err = o.retrying(ctx, func(ctx context.Context) (err error) {
			result, err = o.sync(ctx)
			return err
		})
	}
	result.unsure = result.unsure || o.unsure
	return result, o.explain(err)
}

// existsAfterAll reports whether a create that failed before its precondition
// was checked had met a live object, whose state may be the cause.
func (o *operation) existsAfterAll(ctx context.Context) bool {
	return o.read(ctx) == nil && o.live != nil
}

func (o *operation) sync(ctx context.Context) (written, error) {
	if !o.landed(o.entry.Attempts...) {
		o.update(func(e *inventory.Entry) { e.Attempts = nil })
	}
	_, pauseLeft := o.notePause()
	switch o.nextWrite() {
	case plan.Create:
		return written{changed: true}, o.create(ctx)
	case plan.LeaveAlone:
		o.acceptUnwritten()
		return written{}, nil
	case plan.AcceptRun:
		return written{}, o.accept(o.live, false)
	case plan.Rerun:
		return o.rerun(ctx)
	case plan.AwaitPauseEnd:
		return o.postpone(pauseLeft, ""), nil
	case plan.AwaitRestore:
		return o.postpone(0, lostClaimNote(o.entry.ID)), nil
	case plan.AwaitDeletion:
		return o.postpone(0, ""), o.errTerminating()
	default:
		return o.syncPresent(ctx)
	}
}

// nextWrite decides for the live object as it was read.
func (o *operation) nextWrite() plan.Write { return plan.WriteFor(o.liveState(), o.wishes.Apply) }

func (o *operation) liveState() plan.Live {
	paused, _ := pauseOf(o.entry, o.live).At(time.Now())
	runs := o.isReplacedEachRun()
	switch {
	case paused:
		return plan.Paused
	case o.live == nil && (o.isSpentJob() || o.isJobSpentUnderHelm()):
		return plan.SpentJob
	case o.live == nil && o.isLostClaim():
		return plan.LostClaim
	case o.live == nil:
		return plan.Missing
	case runs && o.landed(o.version.Digest):
		return plan.HookOfThisRun
	case runs:
		return plan.HookOfEarlierRun
	case o.live.GetDeletionTimestamp() != nil:
		return plan.Terminating
	default:
		return plan.Present
	}
}

func (o *operation) errTerminating() error {
	return fmt.Errorf("it is being deleted and will be created again; it waits for %s", finalizersOf(o.live))
}

func (o *operation) syncPresent(ctx context.Context) (written, error) {
	if err := o.adopt(ctx); err != nil {
		return written{}, err
	}
	reply, err := o.overwrite(ctx, o.takeover(ctx))
	if len(kube.ImmutableFields(err)) > 0 {
		return o.recreate(ctx, err)
	}
	if err != nil {
		return written{}, err
	}
	changed := reply.GetResourceVersion() != o.live.GetResourceVersion()
	return written{changed: changed, displaced: o.displaced}, o.accept(reply, false)
}

// postpone leaves the version pending until the object changes.
func (o *operation) postpone(left time.Duration, note string) written {
	v := verdict{deferred: true, note: note, drift: o.unit.sightOf(o.entry.ID).drift}
	v.tolerated = o.content()
	o.unit.conclude(o.entry.ID, v)
	if o.isUnwatched() {
		left = sooner(left, unwatchedPoll)
	}
	return written{unsure: true, again: left}
}

func (o *operation) isUnwatched() bool {
	return o.live != nil && o.live.GetLabels()[object.LabelAgent] != o.unit.applier.options.Name
}

// content notes the live object as seen, and returns its content hash.
func (o *operation) content() string {
	if o.live == nil {
		return contentGone
	}
	return o.unit.seeReply(o.resource, o.entry.ID, o.live).print.Content
}

// adopt checks that a live object may be written, and notes what must not be
// forgotten once it carries the agent's marks.
func (o *operation) adopt(ctx context.Context) error {
	if agent, ok := o.unit.applier.managers.OtherAgent(o.live); ok {
		return fmt.Errorf("it is managed by the Holdfast agent %s; release it there first, by removing it with %s: never", agent, object.AnnotationPrune)
	}
	if !o.isStranger() {
		return nil
	}
	merges := o.wishes.Apply == policy.ApplyMerge
	o.update(func(e *inventory.Entry) { e.Adopted, e.Preexisting = true, e.Preexisting || merges })
	// A first sync, which may adopt thousands, has no earlier render to go back to.
	if !merges && o.unit.store.Meta().Revision == "" {
		return nil
	}
	return o.unit.store.Save(ctx)
}

// isStranger reports whether the live object is neither the store's nor a
// restored copy of it.
func (o *operation) isStranger() bool {
	return o.isAdopting() && !o.landed(o.entry.Attempts...) && (o.entry.Applied == nil || !o.unit.applier.managers.Applied(o.live))
}

// isAdopting reports whether the agent has not yet accepted this very object.
func (o *operation) isAdopting() bool { return o.live.GetUID() != o.entry.UID }

// accept records that the object matches the version. With blind, its
// fingerprint would not show a further edit.
func (o *operation) accept(matching *unstructured.Unstructured, blind bool) error {
	if err := o.setLive(matching); err != nil {
		return err
	}
	baseline, err := o.baseline()
	if err != nil {
		return err
	}
	used, rotated := o.usedEarlier(), o.rotated()
	if !maps.Equal(rotated, o.entry.Credentials) {
		defer o.unit.applier.signals.Status(o.unit.name) // That has the store saved.
	}
	now := o.unit.seeReply(o.resource, o.entry.ID, matching).print
	o.update(func(e *inventory.Entry) {
		o.promote(e)
		e.UID, e.Baseline, e.Used, e.Replicas = matching.GetUID(), baseline, used, replicasOf(matching)
		e.Credentials = rotated
		e.Preexisting = e.Preexisting && o.wishes.Apply != policy.ApplyDefault
		if e.Fingerprint, e.Content = now.Fingerprint, ""; blind {
			e.Content = now.Content
		}
	})
	o.unit.conclude(o.entry.ID, verdict{note: o.doubt})
	o.unit.wakeWaiters(o.entry.ID)
	return nil
}

// acceptUnwritten records the version of an object that is left as it is.
func (o *operation) acceptUnwritten() {
	stranger := o.live != nil && o.isStranger()
	var now fields.Print
	if o.live != nil {
		now = o.unit.seeReply(o.resource, o.entry.ID, o.live).print
	}
	o.update(func(e *inventory.Entry) {
		if o.promote(e); o.live != nil {
			e.UID, e.Fingerprint, e.Content, e.Preexisting = o.live.GetUID(), now.Fingerprint, "", e.Preexisting || stranger
		}
	})
	o.unit.conclude(o.entry.ID, verdict{tolerated: o.content()})
	o.unit.wakeWaiters(o.entry.ID)
}

func (o *operation) promote(e *inventory.Entry) {
	e.Applied = o.version
	if e.Pending != nil && e.Pending.Digest == o.version.Digest {
		e.Pending, e.Arriving = nil, false
	}
	if e.Pending == nil {
		e.Attempts = nil
	}
}

// baseline returns the fields that people had set by adoption and still own.
func (o *operation) baseline() (json.RawMessage, error) {
	set := o.owners.ByHand()
	if !o.isAdopting() && o.wishes.Apply != policy.ApplyMerge {
		before, err := fields.ParseSet(o.entry.Baseline)
		if err != nil {
			return nil, err
		}
		set = set.Intersection(before)
	}
	if set.Empty() {
		return nil, nil
	}
	return set.ToJSON()
}

// isChange reports whether the version replaces another that was applied.
func (o *operation) isChange() bool {
	return o.entry.Applied != nil && o.entry.Applied.Digest != o.version.Digest
}

// rollsOut reports whether the version changes the object's pod template.
func (o *operation) rollsOut() bool {
	if !o.isChange() || manifest.PodTemplate(o.manifest) == nil {
		return o.adoptionRollsOut
	}
	before, after := manifest.Parse(o.entry.Applied.Manifest), manifest.Parse(o.version.Manifest)
	return !reflect.DeepEqual(manifest.PodTemplate(before), manifest.PodTemplate(after))
}

// usedEarlier returns the managed configuration that only earlier pod templates use.
func (o *operation) usedEarlier() []object.ID {
	if !o.isChange() || !o.rollsOut() {
		return o.entry.Used
	}
	namespace := o.entry.ID.Namespace
	used := slices.Concat(o.entry.Used, manifest.ConfigUsed(manifest.PodTemplate(manifest.Parse(o.entry.Applied.Manifest)), namespace))
	current := manifest.ConfigUsed(manifest.PodTemplate(o.manifest), namespace)
	slices.SortFunc(used, object.ID.Compare)
	return slices.DeleteFunc(slices.Compact(used), func(id object.ID) bool {
		return slices.Contains(current, id) || o.unit.applier.owner(id) == nil
	})
}

func finalizersOf(live *unstructured.Unstructured) string {
	switch finalizers := live.GetFinalizers(); {
	case len(finalizers) > 0:
		return "the finalizer " + prose.List(finalizers, 3)
	case live.GetKind() == kinds.Namespace.Kind:
		return "its contents to go (the finalizer kubernetes)"
	default:
		return "its grace period to end"
	}
}
