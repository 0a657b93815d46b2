package apply

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// errHalted is the error of a write that was not sent.
var errHalted = errors.New("the unit is suspended, or has another target")

// Unit is a set of objects that is applied and reported together. It is safe
// for concurrent use.
type Unit struct {
	applier *Applier
	name    string
	store   *store.Store

	setup atomic.Pointer[setup]
	// ailing are the ill objects that the last status named, or that a sync waits for.
	ailing atomic.Pointer[[]object.ID]
	// waiting is set while the unit may be waiting for another unit or its objects.
	waiting atomic.Bool

	// syncing is held by Sync, and guards checked: the fingerprint of the render
	// that has passed its dry runs, while that is under way.
	syncing sync.Mutex
	checked string
	// syncing guards memo too.
	memo plan.Memo

	mu     sync.Mutex
	turn   turn
	sights map[object.ID]*sight
	kinds  map[schema.GroupVersionKind]bool
}

func newUnit(a *Applier, s *store.Store) (*Unit, error) {
	u := &Unit{applier: a, name: s.Name(), store: s, sights: map[object.ID]*sight{}}
	var settings Settings
	_ = json.Unmarshal(s.Meta().Settings, &settings) // A new store has none.
	setup, err := a.newSetup(settings)
	u.setup.Store(setup)
	u.kinds = u.kindsInStore()
	a.countKinds(nil, u.kinds)
	return u, err
}

// Name returns the unit's name.
func (u *Unit) Name() string { return u.name }

// Damage says why the unit's saved store could not be read, if so. The unit
// then began empty: it deletes nothing that it had, and adopts what git declares.
func (u *Unit) Damage() string { return u.store.Damage }

// repairSuspects asks for the repairs that a suspension has put off.
func (u *Unit) repairSuspects() {
	for id, e := range u.store.Entries() {
		if u.sightOf(id).suspects(e) {
			u.applier.signals.Repair(id)
		}
	}
}

// compareAll has every object compared with its manifest.
func (u *Unit) compareAll() {
	for id := range u.store.Entries() {
		u.doubt(id)
		u.applier.signals.Repair(id)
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
	u.applier.ledger.Forget(u.store.Inventory, id)
	u.dropSight(id)
}

// erase is forget for an object that is another unit's.
func (u *Unit) erase(id object.ID) {
	u.applier.ledger.Erase(u.store.Inventory, id)
	u.dropSight(id)
}

func (u *Unit) dropSight(id object.ID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.sights, id)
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

// AuditStore takes in what a watch saw of a Secret of the store: its resource version,
// or none if it is gone. It writes back what was lost. It is for the agent, and is no
// part of the stable API.
func (a *Applier) AuditStore(ctx context.Context, secret, version string) error {
	u := a.named(store.UnitOf(a.options.Name, secret))
	if u == nil {
		return nil
	}
	return u.store.Audit(ctx, secret, version)
}
