package write

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/timing"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// UnwatchedPoll is how often a sync looks at an object that it waits for and
// that the watch cannot see, for want of the agent's label.
const UnwatchedPoll = 15 * time.Second

// Result is what a write has done.
type Result struct {
	Changed bool
	// Unsure is set when the pending version may have landed, or is still to.
	Unsure bool
	// Again, if not zero, is when to try again what was put off.
	Again time.Duration
	// Displaced names the fields of others that were in the way.
	Displaced string
}

// Write makes the object what the request's version means, which must be pending in its entry.
func (c *Client) Write(ctx context.Context, r Request) (result Result, err error) {
	e := r.Entry
	o, err := c.begin(ctx, r)
	if err != nil {
		return result, err
	}
	// Most objects that are new to the inventory are new to the cluster: skip the read.
	blind := e.Applied == nil && len(e.Attempts) == 0 && o.options.Apply != policy.ApplySkip && !o.isJobSpentUnderHelm()
	if blind {
		result.Changed, err = true, o.create(ctx)
	}
	if !blind || kube.IsRace(err) || err != nil && o.existsAfterAll(ctx) {
		err = o.retrying(ctx, func(ctx context.Context) (err error) {
			result, err = o.sync(ctx)
			return err
		})
	}
	result.Unsure = result.Unsure || o.unsure
	return result, o.explain(err)
}

// existsAfterAll reports whether a create that failed before its precondition
// was checked had met a live object, whose state may be the cause.
func (o *operation) existsAfterAll(ctx context.Context) bool {
	return o.read(ctx) == nil && o.live != nil
}

func (o *operation) sync(ctx context.Context) (Result, error) {
	if !o.landed(o.entry.Attempts...) {
		o.update(func(e *inventory.Entry) { e.Attempts = nil })
	}
	_, pauseLeft := o.notePause()
	switch o.nextWrite() {
	case Create:
		return Result{Changed: true}, o.create(ctx)
	case LeaveAlone:
		o.acceptUnwritten()
		return Result{}, nil
	case AcceptRun:
		return Result{}, o.accept(o.live, false)
	case Rerun:
		return o.rerun(ctx)
	case AwaitPauseEnd:
		return o.postpone(pauseLeft, ""), nil
	case AwaitRestore:
		return o.postpone(0, lostClaimNote(o.entry.ID)), nil
	case AwaitDeletion:
		return o.postpone(0, ""), o.errTerminating()
	default:
		return o.syncPresent(ctx)
	}
}

// nextWrite decides for the live object as it was read.
func (o *operation) nextWrite() Action { return ActionFor(o.liveState(), o.options.Apply) }

func (o *operation) liveState() Found {
	paused, _ := pauseOf(o.entry, o.live).At(time.Now())
	runs := o.isReplacedEachRun()
	switch {
	case paused:
		return Paused
	case o.live == nil && (o.isSpentJob() || o.isJobSpentUnderHelm()):
		return SpentJob
	case o.live == nil && o.isLostClaim():
		return LostClaim
	case o.live == nil:
		return Missing
	case runs && o.landed(o.version.Digest):
		return HookOfThisRun
	case runs:
		return HookOfEarlierRun
	case o.live.GetDeletionTimestamp() != nil:
		return Terminating
	default:
		return Present
	}
}

func (o *operation) errTerminating() error {
	return fmt.Errorf("it is being deleted and will be created again; it waits for %s", finalizersOf(o.live))
}

func (o *operation) syncPresent(ctx context.Context) (Result, error) {
	if err := o.adopt(ctx); err != nil {
		return Result{}, err
	}
	reply, err := o.overwrite(ctx, o.takeover(ctx))
	if len(kube.ImmutableFields(err)) > 0 {
		return o.recreate(ctx, err)
	}
	if err != nil {
		return Result{}, err
	}
	changed := reply.GetResourceVersion() != o.live.GetResourceVersion()
	return Result{Changed: changed, Displaced: o.displaced}, o.accept(reply, false)
}

// postpone leaves the version pending until the object changes.
func (o *operation) postpone(left time.Duration, note string) Result {
	v := observed.Conclusion{Deferred: true, Note: note, Drift: o.asked.Owner.Observed(o.entry.ID).Drift}
	v.Tolerated = o.content()
	o.asked.Owner.Conclude(o.entry.ID, v)
	if o.isUnwatched() {
		left = timing.Sooner(left, UnwatchedPoll)
	}
	return Result{Unsure: true, Again: left}
}

func (o *operation) isUnwatched() bool {
	return o.live != nil && o.live.GetLabels()[object.LabelAgent] != o.client.Agent
}

// content notes the live object as seen, and returns its content hash.
func (o *operation) content() string {
	if o.live == nil {
		return observed.ContentGone
	}
	return o.see(o.live).Print.Content
}

// adopt checks that a live object may be written, and notes what must not be
// forgotten once it carries the agent's marks.
func (o *operation) adopt(ctx context.Context) error {
	if agent, ok := o.client.Managers.OtherAgent(o.live); ok {
		return fmt.Errorf("it is managed by the Holdfast agent %s; release it there first, by removing it with %s: never", agent, object.AnnotationPrune)
	}
	if !o.isStranger() {
		return nil
	}
	merges := o.options.Apply == policy.ApplyMerge
	o.update(func(e *inventory.Entry) { e.Adopted, e.Preexisting = true, e.Preexisting || merges })
	// A first sync, which may adopt thousands, has no earlier render to go back to.
	if !merges && o.asked.IsFirstSync {
		return nil
	}
	return o.asked.Owner.Save(ctx)
}

// isStranger reports whether the live object is neither the store's nor a
// restored copy of it.
func (o *operation) isStranger() bool {
	return o.isAdopting() && !o.landed(o.entry.Attempts...) && (o.entry.Applied == nil || !o.client.Managers.Applied(o.live))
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
		defer o.asked.Owner.Changed() // That has the store saved.
	}
	seen := o.see(matching)
	now := seen.Print
	mayGoUnseen := o.entry.ID.GroupKind() == kinds.Job && !o.version.Hook && observed.HasTTL(matching) && seen.Ending.State == object.Progressing
	o.update(func(e *inventory.Entry) {
		if e.UID != matching.GetUID() && mayGoUnseen {
			e.Running = matching.GetUID()
		}
		e.Accept(o.version)
		e.RenewedBy = ""
		e.UID, e.Baseline, e.Used, e.Replicas = matching.GetUID(), baseline, used, replicasOf(matching)
		e.Credentials, e.Retained = rotated, o.retained
		e.Preexisting = e.Preexisting && o.options.Apply != policy.ApplyDefault
		if e.Fingerprint, e.Content = now.Fingerprint, ""; blind {
			e.Content = now.Content
		}
	})
	o.asked.Owner.Accepted(o.entry.ID, observed.Conclusion{Note: o.doubt})
	return nil
}

// acceptUnwritten records the version of an object that is left as it is.
func (o *operation) acceptUnwritten() {
	stranger := o.live != nil && o.isStranger()
	var now fields.Print
	if o.live != nil {
		now = o.see(o.live).Print
	}
	o.update(func(e *inventory.Entry) {
		if e.Accept(o.version); o.live != nil {
			e.UID, e.Fingerprint, e.Content, e.Preexisting = o.live.GetUID(), now.Fingerprint, "", e.Preexisting || stranger
		}
	})
	o.asked.Owner.Accepted(o.entry.ID, observed.Conclusion{Tolerated: o.content()})
}

// baseline returns the fields that people had set by adoption and still own.
func (o *operation) baseline() (json.RawMessage, error) {
	set := o.owners.ByHand()
	if !o.isAdopting() && o.options.Apply != policy.ApplyMerge {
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
		return slices.Contains(current, id) || !o.asked.Owner.Manages(id)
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
