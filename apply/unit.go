package apply

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/object"
)

var errSuspended = errors.New("the unit is suspended")

// Unit is a set of objects that is applied and reported together. It is safe
// for concurrent use.
type Unit struct {
	applier *Applier
	name    string
	store   *store.Store

	setup     atomic.Pointer[setup]
	intent    atomic.Pointer[intent]
	suspended atomic.Bool
	// waiting is set while the unit may be waiting for another unit or its objects.
	waiting atomic.Bool

	// syncing is held by Sync, and guards checked: the render that has passed preflight.
	syncing sync.Mutex
	checked string

	mu     sync.Mutex
	sights map[object.ID]*sight
	kinds  map[schema.GroupVersionKind]bool
}

func newUnit(a *Applier, name string, s *store.Store) (*Unit, error) {
	u := &Unit{applier: a, name: name, store: s, sights: map[object.ID]*sight{}}
	var settings Settings
	_ = json.Unmarshal(s.Meta().Settings, &settings) // A new store has none.
	setup, err := a.newSetup(settings)
	u.setup.Store(setup)
	u.intent.Store(&intent{Knowledge: Rendering})
	u.suspended.Store(true)
	u.kinds = u.kindsInStore()
	a.countKinds(nil, u.kinds)
	return u, err
}

// Name returns the unit's name.
func (u *Unit) Name() string { return u.name }

// Damage says why the unit's saved store could not be read, if so. The unit
// then began empty: it deletes nothing that it had, and adopts what git declares.
func (u *Unit) Damage() string { return u.store.Damage }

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

// Destroy deletes the store of a unit that has no object left, and reports whether it did.
func (u *Unit) Destroy(ctx context.Context) (bool, error) {
	if u.store.Len() > 0 || u.store.Refused != nil {
		return false, u.store.Refused
	}
	err := u.store.Destroy(ctx)
	return err == nil, err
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
	for kind := range u.store.Kinds() {
		kinds[kind] = true
	}
	return kinds
}

func (u *Unit) refreshKinds() {
	kinds := u.kindsInStore()
	u.mu.Lock()
	changed := u.applier.countKinds(u.kinds, kinds)
	u.kinds = kinds
	u.mu.Unlock()
	if changed {
		u.applier.signals.Kinds()
	}
}

// Refused returns an error if a later release wrote the unit's store. Nothing
// is then done for the unit, and its store stays untouched.
func (u *Unit) Refused() error { return u.store.Refused }
