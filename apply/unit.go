package apply

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"reflect"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/object"
)

var errSuspended = errors.New("the unit is suspended")

// Settings steer a unit. They are saved in its store, so that they hold after a
// restart without git.
type Settings struct {
	// KeepRemoved releases the objects that leave git instead of deleting them.
	KeepRemoved bool `json:"keepRemoved,omitempty"`
	// ContinueOnError applies the valid objects of a render that has invalid ones.
	ContinueOnError bool `json:"continueOnError,omitempty"`
	// ReportDrift reports drift without repairing it.
	ReportDrift  bool           `json:"reportDrift,omitempty"`
	IgnoreFields []IgnoreFields `json:"ignoreFields,omitempty"`
	PruneLimit   PruneLimit     `json:"pruneLimit"`
}

// IgnoreFields leaves fields to others, once they have been set at creation.
type IgnoreFields struct {
	// Kind and Name select objects. Empty selects all, and Name may be a glob.
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	// Paths are JSON pointers.
	Paths []string `json:"paths"`
}

func (f IgnoreFields) selects(id object.ID) bool {
	named, _ := path.Match(f.Name, id.Name)
	return (f.Kind == "" || f.Kind == id.Kind) && (f.Name == "" || named)
}

// PruneLimit holds a commit that deletes both more than Count objects and more
// than Percent of all. The zero value holds every deletion.
type PruneLimit struct {
	Count   int `json:"count"`
	Percent int `json:"percent"`
}

func (l PruneLimit) exceeded(deleted, total int) bool {
	return deleted > l.Count && deleted*100 > l.Percent*total
}

// Unit is a set of objects that is applied and reported together. Its methods
// are safe for concurrent use, except that one Sync runs at a time.
type Unit struct {
	applier *Applier
	name    string
	store   *store.Store

	suspended atomic.Bool
	// waiting is set while a deletion may be waiting for another object.
	waiting atomic.Bool

	mu       sync.Mutex
	settings Settings
	sights   map[object.ID]*sight
	kinds    map[schema.GroupVersionKind]bool
}

func newUnit(a *Applier, name string, s *store.Store) *Unit {
	u := &Unit{applier: a, name: name, store: s, sights: map[object.ID]*sight{}}
	_ = json.Unmarshal(s.Meta().Settings, &u.settings) // A new store has none.
	u.suspended.Store(true)
	u.kinds = u.kindsInStore()
	return u
}

// Name returns the unit's name.
func (u *Unit) Name() string { return u.name }

// Applied returns the revision and inputs of the last render that was applied
// whole. The inputs are empty once a later render has begun to be applied.
func (u *Unit) Applied() (revision string, inputs json.RawMessage) {
	meta := u.store.Meta()
	return meta.Revision, meta.Inputs
}

// Damage says why the unit's saved store could not be read, if so. The unit
// then began empty: it deletes nothing that it had, and adopts what git declares.
func (u *Unit) Damage() string { return u.store.Damage }

// Configure changes the unit's settings at once.
func (u *Unit) Configure(settings Settings) {
	u.mu.Lock()
	before := u.settings
	u.settings = settings
	u.mu.Unlock()
	u.store.UpdateMeta(func(m *store.Meta) { m.Settings, _ = json.Marshal(settings) })
	if before.ReportDrift != settings.ReportDrift || !reflect.DeepEqual(before.IgnoreFields, settings.IgnoreFields) {
		for id := range u.store.Entries() {
			u.doubt(id)
			u.applier.signals.Repair(id)
		}
	}
}

func (u *Unit) currentSettings() Settings {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.settings
}

// Suspend stops, or resumes, every write to the unit's objects. Drift that
// happened meanwhile is repaired on resuming.
func (u *Unit) Suspend(suspend bool) {
	if was := u.suspended.Swap(suspend); !was || suspend {
		return
	}
	for id, e := range u.store.Entries() {
		if u.sightOf(id).suspects(e) {
			u.applier.signals.Repair(id)
		}
	}
}

// Save writes the changes to the store that repairs have made. With all, it
// includes fingerprints, which otherwise wait for the next write.
func (u *Unit) Save(ctx context.Context, all bool) error {
	if all {
		u.store.Expedite()
	}
	return u.store.Save(ctx)
}

// forget drops an object's entry. The caller holds the object's lock.
func (u *Unit) forget(id object.ID) {
	u.store.Delete(id)
	u.mu.Lock()
	delete(u.sights, id)
	u.mu.Unlock()
	a := u.applier
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.owners[id] == u {
		delete(a.owners, id)
	}
}

func (u *Unit) kindsInStore() map[schema.GroupVersionKind]bool {
	kinds := map[schema.GroupVersionKind]bool{}
	for _, e := range u.store.Entries() {
		kinds[e.Kind()] = true
	}
	return kinds
}

func (u *Unit) refreshKinds() {
	kinds := u.kindsInStore()
	u.mu.Lock()
	same := maps.Equal(kinds, u.kinds)
	u.kinds = kinds
	u.mu.Unlock()
	if !same {
		u.applier.signals.Kinds()
	}
}

// Refused returns an error if a later release wrote the unit's store. Nothing
// is then done for the unit, and its store stays untouched.
func (u *Unit) Refused() error { return u.store.Refused }
