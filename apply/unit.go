package apply

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/object"
)

// Unit is a set of objects that is applied and reported together. It is safe
// for concurrent use.
type Unit struct {
	applier   *Applier
	name      string
	inventory *inventory.Inventory
	// saved has its Store, and says how that was found.
	saved    Saved
	observed observed.Set

	setup atomic.Pointer[setup]
	// ailing are the ill objects that the last status named, or that a sync waits for.
	ailing atomic.Pointer[[]object.ID]
	// barred has, for what the unit drops, the units that may want it and have no right to it.
	barred atomic.Pointer[prune.Barred]
	// unready names the first of the awaited objects that was not healthy at the last look.
	unready atomic.Pointer[string]
	// waiting is set while the unit may be waiting for another unit or its objects.
	waiting atomic.Bool

	// syncing is held by Sync, and guards checked: the fingerprint of the render
	// that has passed its dry runs, while that is under way.
	syncing sync.Mutex
	checked string
	// syncing guards memo too.
	memo plan.Memo

	mu    sync.Mutex
	turn  turn
	kinds map[schema.GroupVersionKind]bool
}

func newUnit(a *Applier, saved Saved) *Unit {
	u := &Unit{applier: a, name: saved.Inventory.Name(), inventory: saved.Inventory, saved: saved}
	var settings Settings
	_ = json.Unmarshal(u.inventory.Meta().Settings, &settings) // A new store has none.
	u.setup.Store(u.newSetup(settings))
	u.kinds = u.kindsInStore()
	a.countKinds(nil, u.kinds)
	return u
}

// Name returns the unit's name.
func (u *Unit) Name() string { return u.name }

// Applier returns the one that has the unit.
func (u *Unit) Applier() *Applier { return u.applier }

// Inventory returns what the unit has applied, for reading.
func (u *Unit) Inventory() *inventory.View { return &u.inventory.View }

// Amend makes a change that the lifecycle has decided on, such as the rejection of a render.
func (u *Unit) Amend(change func(*inventory.Meta)) { u.inventory.UpdateMeta(change) }

// WithPeers returns the unit and all others with its repository and its account.
func (u *Unit) WithPeers() []*Unit {
	state := u.applier.desired.Load()
	own := state.Unit(u.name)
	return slices.DeleteFunc(u.applier.Units(), func(other *Unit) bool { return !own.IsPeer(state.Unit(other.name)) })
}

// Damage says why the unit's store could not be read, if so.
func (u *Unit) Damage() string { return u.saved.Damage }

// Save writes the changes to the store that repairs have made. With all, it
// includes fingerprints, which otherwise wait for the next write.
func (u *Unit) Save(ctx context.Context, all bool) error {
	if all {
		u.inventory.Expedite()
	}
	return u.saved.Store.Save(ctx)
}

// Destroy deletes the store of a unit that has no object left, and reports whether it did.
func (u *Unit) Destroy(ctx context.Context) (bool, error) {
	if u.inventory.Len() > 0 || u.saved.Refused != nil {
		return false, u.saved.Refused
	}
	if err := u.dropRecords(ctx); err != nil {
		return false, err
	}
	err := u.saved.Store.Destroy(ctx)
	return err == nil, err
}

// forget drops an object's entry. The caller holds the object's lock.
func (u *Unit) forget(id object.ID) {
	u.applier.index.Forget(u.inventory, id)
	u.observed.Delete(id)
}

// erase is forget for an object that is another unit's.
func (u *Unit) erase(id object.ID) {
	u.applier.index.Erase(u.inventory, id)
	u.observed.Delete(id)
}

// Refused returns an error if a later release wrote the unit's store. Nothing
// is then done for the unit, and its store stays untouched.
func (u *Unit) Refused() error { return u.saved.Refused }

// AuditStore takes in what a watch saw of a Secret of a unit's store, and writes back what was lost.
func (a *Applier) AuditStore(ctx context.Context, secret, version string) error {
	u := a.named(store.UnitOf(a.options.Name, secret))
	if u == nil {
		return nil
	}
	return u.saved.Store.Audit(ctx, secret, version)
}
