package apply

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/write/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// sight is what this process knows of a live object, beyond its entry.
type sight struct {
	seen
	verdict
	inquest inquest
	// doubted forces the next Repair to compare, whatever the fingerprint says.
	doubted bool
	// waiters are the units to sync when the object's health changes.
	waiters []string
}

// seen is the newest state of an object, reduced so that its body can be dropped.
type seen struct {
	version string
	uid     types.UID
	// digest is the live object's mark.
	digest string
	print  fields.Print
	health health.Verdict
	// pods selects the pods of an object that is not healthy, and isOld is set unless that was only just created.
	pods  string
	isOld bool
	// ending is how a Job or Pod has ended, and outlives it.
	ending object.Health
	// unreported is how much longer a new object's first status is waited for.
	unreported time.Duration
	rolledOut  bool
	gone       bool
	fate       fate
	// These are what pruning other objects needs to know of this one.
	owners                          []metav1.OwnerReference
	never, neverWithUnit, finalized bool
}

// verdict is what the last operation on an object concluded.
type verdict struct {
	// tolerated is the content hash of a state that differs from the manifest
	// and was left as it is.
	tolerated string
	// drift is that difference, if it was reported.
	drift *object.Drift
	// note is a sentence for the unit's status.
	note string
	// failed is set when the note is about a repair that failed.
	failed bool
	// unchecked is set when the object was not compared, for it was paused.
	unchecked bool
	// deferred is set when a sync must try again once the object changes.
	deferred bool
}

// contentGone is the content hash of an object that does not exist.
const contentGone = "gone"

// suspects reports whether the object is to be compared with its entry.
func (s sight) suspects(e inventory.Entry) bool {
	return !e.Newest().Hook && (s.doubted || s.mayDiffer(e))
}

// mayDiffer reports whether the object has changed since it was last compared.
func (s sight) mayDiffer(e inventory.Entry) bool {
	switch {
	case s.version == "":
		return false
	case s.tolerated != "":
		return s.print.Content != s.tolerated
	default:
		changed := s.gone || s.print.Fingerprint != e.Fingerprint
		changedUnseen := e.Content != "" && s.print.Content != e.Content
		return changed || changedUnseen || s.hasForeignDigest(e)
	}
}

// hasForeignDigest reports whether the object is marked with a manifest that its
// entry does not know. The fingerprint is blind to the agent's own writes.
func (s seen) hasForeignDigest(e inventory.Entry) bool { return s.digest != "" && !e.Knows(s.digest) }

// outranks reports whether an object that this process sees for the first time shows
// the store to be an older copy: the agent has written to it what the entry does not know.
func (u *Unit) outranks(live *unstructured.Unstructured, e inventory.Entry) bool {
	first := seen{digest: live.GetAnnotations()[object.AnnotationDigest]}
	if live.GetUID() != e.UID || !first.hasForeignDigest(e) || e.Newest().Hook {
		return false
	}
	// Such an object is not written when git changes it.
	if e.Wishes().Apply >= policy.ApplyOnce {
		return false
	}
	// A person's undo also brings back an old digest, and then owns it.
	owners, err := u.applier.managers.Owners(live)
	return err == nil && owners.Ours().Has(fieldpath.MakePathOrDie("metadata", "annotations", object.AnnotationDigest))
}

func (u *Unit) sightOf(id object.ID) sight {
	u.mu.Lock()
	defer u.mu.Unlock()
	if s := u.sights[id]; s != nil {
		return *s
	}
	return sight{}
}

func (u *Unit) updateSight(id object.ID, change func(*sight)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.sights[id] == nil {
		u.sights[id] = &sight{}
	}
	change(u.sights[id])
}

func (u *Unit) doubt(id object.ID) {
	u.updateSight(id, func(s *sight) { s.doubted = true })
}

// conclude records an operation's verdict.
func (u *Unit) conclude(id object.ID, v verdict) {
	var changed bool
	u.updateSight(id, func(s *sight) {
		changed = s.note != v.note || s.drift != v.drift || (s.tolerated == contentGone) != (v.tolerated == contentGone)
		s.verdict = v
	})
	if changed {
		u.healthChanged(id)
	}
}

func (u *Unit) healthChanged(id object.ID) {
	u.wakeWaiters(id)
	u.applier.signals.Status(u.name)
}

func (u *Unit) wakeWaiters(id object.ID) {
	var waiters []string
	u.updateSight(id, func(s *sight) { waiters, s.waiters = s.waiters, nil })
	for _, name := range waiters {
		u.applier.signals.Sync(name)
	}
}

func (u *Unit) reduce(s object.Sighting) seen {
	now := seen{version: s.ResourceVersion, gone: s.Gone}
	if s.Object != nil && kinds.Ends(s.ID) {
		now.ending = health.Ending(s.Object)
	}
	if s.Gone {
		now.print.Content, now.fate = contentGone, fateOf(s.ID, s.Object)
		return now
	}
	now.digest, _, _ = unstructured.NestedString(s.Object.Object, "metadata", "annotations", object.AnnotationDigest)
	now.uid, now.print = s.Object.GetUID(), u.applier.managers.Print(s.Object, s.Resource.Whole)
	now.owners, now.finalized = s.Object.GetOwnerReferences(), needsController(s)
	if len(now.owners) > 0 {
		wishes, _ := policy.Of(s.Object)
		now.never, now.neverWithUnit = wishes.Prune == policy.PruneNever, wishes.WithUnit == policy.PruneNever
	}
	now.health, now.unreported = u.judge(s)
	if now.health.State != object.Healthy {
		now.pods, now.isOld = health.PodSelector(s.Object), time.Since(s.Object.GetCreationTimestamp().Time) > firstLookUp
	}
	now.rolledOut = health.RolledOut(s.Object, now.health.Health)
	return now
}

// see takes in a sighting, unless a later one is known: replies and watch
// events overtake each other. It returns the state that it was given.
func (u *Unit) see(s object.Sighting) (now seen, changed bool) {
	now = u.reduce(s)
	var before seen
	var stale bool
	u.updateSight(s.ID, func(known *sight) {
		before = known.seen
		stale = kube.IsOlder(now.version, before.version) && !s.Rewound
		if stale {
			return
		}
		if s.Object == nil && before.gone {
			now.fate, now.ending = before.fate, before.ending
		}
		known.inquest = known.inquest.after(before, now, time.Now())
		known.seen = now
	})
	if stale {
		return now, false
	}
	if before.uid != now.uid {
		u.store.Stir(s.ID)
	}
	if now.ending.State == object.Degraded && s.Object != nil {
		u.noteFailedJob(s.ID, s.Object, now.ending.Reason)
	}
	if before.health != now.health || before.ending != now.ending || before.gone != now.gone {
		u.healthChanged(s.ID)
	}
	if now.unreported > 0 {
		time.AfterFunc(now.unreported, func() { u.giveUpOnStatus(s.ID, now.version) })
	}
	if now.rolledOut && !before.rolledOut && kinds.IsWorkload(s.ID) {
		u.applier.wakeWaiting("")
	}
	return now, before.print.Content != now.print.Content
}

func (u *Unit) seeReply(resource object.Resource, id object.ID, live *unstructured.Unstructured) seen {
	now, _ := u.see(object.Sighting{ID: id, Resource: resource, ResourceVersion: live.GetResourceVersion(), Object: live})
	return now
}

// Observe takes in what a watch saw, and reports whether the object needs a
// Repair. It makes no request and keeps no reference to the object.
func (a *Applier) Observe(s object.Sighting) (suspect bool) {
	u := a.owner(s.ID)
	if u == nil {
		return false
	}
	e, ok := u.store.Get(s.ID)
	if !ok {
		return false
	}
	// A kind that is in use at two versions is watched at both.
	if resource, err := a.kinds.Cached().Find(e.Kind()); err == nil && resource.Version != s.Resource.Version {
		return false
	}
	if isFirst := u.sightOf(s.ID).version == ""; isFirst && !s.Gone && u.outranks(s.Object, e) {
		u.store.MarkOutdated()
		a.signals.Status(u.name)
	}
	_, changed := u.see(s)
	// Repair may be waiting or suspended, and the object deleted before it looks.
	if changed && !s.Gone && policy.PauseOf(s.Object) != "" {
		u.notePause(e, s.Object)
	}
	now := u.sightOf(s.ID)
	if changed && (e.Removal != nil || now.deferred) {
		a.signals.Sync(u.name)
	}
	return now.suspects(e)
}

// Doubt makes an object's next Repair compare it with its manifest.
func (a *Applier) Doubt(id object.ID) {
	if u := a.owner(id); u != nil {
		u.doubt(id)
	}
}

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

// Resource returns how the cluster serves a kind, at another version if need
// be. It reads discovery again if it was last read before since.
func (a *Applier) Resource(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error) {
	catalog, err := a.kinds.Since(ctx, since)
	if err != nil {
		return object.Resource{}, err
	}
	return catalog.Closest(kind)
}

// Objects returns the objects of a kind that should exist.
func (a *Applier) Objects(kind schema.GroupVersionKind) []object.ID {
	var ids []object.ID
	for _, u := range a.Units() {
		for _, e := range u.store.Select(func(e inventory.Entry) bool { return e.Applied != nil && e.Kind() == kind }) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}
