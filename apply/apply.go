// Package apply runs syncs and repairs. It has each unit's inventory and observed state, and
// takes the steps that the packages below it decide on. All its requests go through a Writer,
// and it logs nothing.
package apply

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/object"
)

// Requests in flight for one sync, and in each lane for all. Repairs do not
// count, so they never queue behind a sync.
const (
	unitConcurrency  = 16
	agentConcurrency = 64
)

// Options identifies the agent.
type Options struct {
	// Name and Namespace say who the agent is and where its records and stores live.
	Name, Namespace string
	// Namespaces, if set, are the only ones in which objects are managed.
	Namespaces []string
	Managers   fields.Managers
	Signals    Signals
	// IsDryRun counts every object as healthy, since nothing that is written ever runs, and goes on after a problem.
	IsDryRun bool
	// Recorder, if set, keeps Helm's records true.
	Recorder Recorder
	// LacksClass, if set, reports whether a StorageClass is known not to exist.
	LacksClass func(name string) bool
}

// Signals are how an Applier asks to be called. None may be nil, block or call back.
type Signals struct {
	// Sync asks for a unit's Sync, because what it waited for may have happened.
	Sync func(unit string)
	// Poll asks for git to be read, and then for the Sync of each unit that repair has adopted an object for.
	Poll func()
	// Repair asks for an object's Repair.
	Repair func(object.ID)
	// Status says that a unit's Status may differ, or that it needs a Save.
	Status func(unit string)
	// Kinds says that Kinds may differ.
	Kinds func()
}

// Applier holds one agent's units. It is safe for concurrent use.
type Applier struct {
	options  Options
	signals  Signals
	writer   Writer
	requests *lanes.Road
	locks    objectLocks
	index    *inventory.Index

	// desired is replaced whole, by Desire.
	desired atomic.Pointer[desired.State]

	counting    sync.Mutex
	unitsByKind map[schema.GroupVersionKind]int

	mu    sync.Mutex
	units map[string]*Unit
	// credentials names the Secrets that the agent needs.
	credentials []string
}

// New takes the units that have a store. They begin suspended.
func New(writer Writer, stores []Saved, options Options) *Applier {
	a := &Applier{
		options: options, signals: options.Signals, writer: writer, requests: lanes.New(agentConcurrency),
		units: map[string]*Unit{}, index: inventory.NewIndex(), unitsByKind: map[schema.GroupVersionKind]int{},
	}
	a.desired.Store(&desired.State{})
	for _, saved := range stores {
		u := newUnit(a, saved)
		a.units[u.name] = u
		a.index.Add(saved.Inventory)
	}
	return a
}

// Name returns the agent's.
func (a *Applier) Name() string { return a.options.Name }

// Namespace returns the agent's own.
func (a *Applier) Namespace() string { return a.options.Namespace }

// Inventories returns what all units have applied, for reading.
func (a *Applier) Inventories() *inventory.Owners { return &a.index.Owners }

// Unit returns the named unit, which starts out empty if it is new.
func (a *Applier) Unit(name string) *Unit {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.units[name] == nil {
		inv := a.index.Of(name)
		a.units[name] = newUnit(a, Saved{Inventory: inv, Store: a.writer.NewStore(inv)})
	}
	return a.units[name]
}

// named returns nil for a unit that does not exist.
func (a *Applier) named(name string) *Unit {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.units[name]
}

// SetCredentials names the Secrets in the agent's namespace that it needs, and
// so never deletes.
func (a *Applier) SetCredentials(names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.credentials = names
}

// Credentials returns those.
func (a *Applier) Credentials() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.credentials
}

// Drop forgets a unit whose store has been destroyed.
func (a *Applier) Drop(name string) {
	a.mu.Lock()
	u := a.units[name]
	delete(a.units, name)
	a.mu.Unlock()
	a.index.Drop(name)
	// Another unit may have taken its last object since its last sync.
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		a.countKinds(u.kinds, nil)
		u.kinds = nil
	}
}

// Units returns all units, by name.
func (a *Applier) Units() []*Unit {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.SortedFunc(maps.Values(a.units), func(x, y *Unit) int { return strings.Compare(x.name, y.name) })
}

// Owner returns the unit that has an entry for the object, or nil.
func (a *Applier) Owner(id object.ID) *Unit { return a.named(a.index.Owner(id)) }

// UnitOf returns the name of that unit, or "".
func (a *Applier) UnitOf(id object.ID) string { return a.index.Owner(id) }

// InventoryOf returns what a unit has applied, for reading.
func (a *Applier) InventoryOf(unit string) *inventory.View { return a.Unit(unit).Inventory() }
