package apply

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/holdfast-gitops/holdfast/apply/internal/fields"
	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/object"
)

// sight is what this process knows of a live object, beyond its entry.
type sight struct {
	seen
	verdict
	// doubted forces the next Repair to compare, whatever the fingerprint says.
	doubted bool
}

// seen is the newest state of an object, reduced so that its body can be dropped.
type seen struct {
	version   string
	uid       types.UID
	print     fields.Print
	health    object.Health
	rolledOut bool
	gone      bool
	fate      fate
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
	// deferred is set when a sync must try again once the object changes.
	deferred bool
}

// contentGone is the content hash of an object that does not exist.
const contentGone = "gone"

// suspects reports whether the object may have drifted from its entry.
func (s sight) suspects(e store.Entry) bool {
	switch {
	case s.doubted:
		return true
	case s.version == "":
		return false
	case s.tolerated != "":
		return s.print.Content != s.tolerated
	default:
		return s.gone || s.print.Fingerprint != e.Fingerprint || e.Content != "" && s.print.Content != e.Content
	}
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
		changed = s.note != v.note || s.drift != v.drift
		s.verdict = v
	})
	if changed {
		u.applier.signals.Status(u.name)
	}
}

func (u *Unit) reduce(s object.Sighting) seen {
	if s.Gone {
		return seen{version: s.ResourceVersion, gone: true, print: fields.Print{Content: contentGone}, fate: fateOf(s.ID, s.Object)}
	}
	now := seen{
		version: s.ResourceVersion,
		uid:     s.Object.GetUID(),
		print:   u.applier.managers.Print(s.Object, s.Resource.HasStatus),
		health:  object.Health{State: object.Healthy},
	}
	if s.Resource.HasStatus {
		now.health = health.Of(s.Object)
	}
	now.rolledOut = health.RolledOut(s.Object, now.health)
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
		order, err := resourceversion.CompareResourceVersion(now.version, before.version)
		if stale = err == nil && order < 0 && !s.Rewound; stale {
			return
		}
		if s.Object == nil && before.gone {
			now.fate = before.fate
		}
		known.seen = now
	})
	if stale {
		return now, false
	}
	if before.health != now.health {
		u.applier.signals.Status(u.name)
	}
	if now.rolledOut && !before.rolledOut && isWorkload(s.ID) {
		u.applier.wakeWaiting(nil)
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
	_, changed := u.see(s)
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
	kinds := map[schema.GroupVersionKind]bool{}
	for _, u := range a.Units() {
		u.mu.Lock()
		maps.Copy(kinds, u.kinds)
		u.mu.Unlock()
	}
	return slices.Collect(maps.Keys(kinds))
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
		for _, e := range u.store.Select(func(e store.Entry) bool { return e.Applied != nil && e.Kind() == kind }) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// wakeWaiting asks for a Sync of the units whose deletions wait, but one.
func (a *Applier) wakeWaiting(except *Unit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range a.units {
		if u != except && u.waiting.Load() {
			a.signals.Sync(u.name)
		}
	}
}
