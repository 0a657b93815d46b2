// Package apply makes every write to a managed object: it plans, checks,
// applies, adopts, repairs and prunes, and keeps the store that proves what the
// agent owns. It returns what happened and logs nothing.
package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/apply/write/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/object"
)

// Requests in flight for one sync, and in each lane for all. Repairs do not
// count, so they never queue behind a sync.
const (
	unitConcurrency  = 16
	agentConcurrency = 64
)

// The Secrets that hold the store have this type, and the agent's name in this label.
const (
	StoreSecretType = store.SecretType
	StoreLabel      = store.Label
)

// ErrForeignWriter is wrapped by any error that shows another process with the
// same agent name at work. The Applier is then out of date and must be dropped.
var ErrForeignWriter = store.ErrForeignWriter

// Options identifies the agent.
type Options struct {
	// Name and Namespace say who the agent is and where its store lives.
	Name, Namespace string
	// Namespaces, if set, are the only ones in which objects are managed.
	Namespaces []string
	// InteractiveManagers are patterns for the field managers with which people
	// edit by hand. Fields that only they own count as drift.
	InteractiveManagers []string
	Signals             Signals
	// Preview makes an Applier that can change nothing in the cluster, for Unit.Preview.
	Preview bool
}

// Signals are how an Applier asks to be called. Each may be nil, and none may
// block or call back.
type Signals struct {
	// Sync asks for a unit's Sync, because what it waited for may have happened.
	Sync func(unit string)
	// Poll asks for git to be read, and then for the Sync of each Unconfirmed unit.
	Poll func()
	// Repair asks for an object's Repair.
	Repair func(object.ID)
	// Status says that a unit's Status may differ, or that it needs a Save.
	Status func(unit string)
	// Kinds says that Kinds may differ.
	Kinds func()
}

func (s Signals) withDefaults() Signals {
	if s.Sync == nil {
		s.Sync = func(string) {}
	}
	if s.Poll == nil {
		s.Poll = func() {}
	}
	if s.Repair == nil {
		s.Repair = func(object.ID) {}
	}
	if s.Status == nil {
		s.Status = func(string) {}
	}
	if s.Kinds == nil {
		s.Kinds = func() {}
	}
	return s
}

// Applier holds one agent's units. It is safe for concurrent use.
type Applier struct {
	options Options
	signals Signals
	config  *rest.Config
	// client is the agent's own, and clients has one for each impersonated user.
	client   *kube.Client
	clients  memo[string, *kube.Client]
	kinds    *kube.Kinds
	schemas  *kube.Schemas
	managers fields.Managers
	requests *lanes.Road
	locks    objectLocks
	ledger   *inventory.Index

	// desired is replaced whole, by whoever holds desiring.
	desiring sync.Mutex
	desired  atomic.Pointer[desired.State]

	counting    sync.Mutex
	unitsByKind map[schema.GroupVersionKind]int

	mu    sync.Mutex
	units map[string]*Unit
	// credentials names the Secrets that the agent needs.
	credentials []string
}

// Open loads the agent's stores. Its units begin suspended.
func Open(ctx context.Context, config *rest.Config, options Options) (*Applier, error) {
	if options.Preview {
		config = kube.ReadOnly(config)
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	a := &Applier{
		options:  options,
		signals:  options.Signals.withDefaults(),
		config:   config,
		client:   client,
		kinds:    kube.NewKinds(client),
		schemas:  kube.NewSchemas(client),
		managers: fields.Managers{Ours: fields.AgentManager(options.Namespace, options.Name), Interactive: options.InteractiveManagers},
		requests: lanes.New(agentConcurrency),
		units:    map[string]*Unit{},
		ledger:   inventory.NewIndex(),

		unitsByKind: map[schema.GroupVersionKind]int{},
	}
	if _, err := a.kinds.Since(ctx, time.Now()); err != nil {
		return nil, kube.Explain(err)
	}
	stores, err := store.Load(ctx, client.CoreV1().Secrets(options.Namespace), options.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot load the store: %w", kube.Explain(err))
	}
	var all []desired.Unit
	for name, s := range stores {
		u, err := newUnit(a, s)
		if err != nil {
			return nil, fmt.Errorf("the saved settings of unit %s: %w", name, err)
		}
		a.units[name] = u
		a.ledger.Add(s.Inventory)
		all = append(all, desired.Unit{Name: name, Rules: u.Settings().rules(), Suspended: true})
	}
	a.desired.Store(new(desired.State).With(all...))
	return a, nil
}

// Unit returns the named unit, which starts out empty if it is new.
func (a *Applier) Unit(name string) *Unit {
	a.mu.Lock()
	u := a.units[name]
	if u == nil {
		// Empty settings need only a client like the one that Open has made.
		u, _ = newUnit(a, store.New(a.client.CoreV1().Secrets(a.options.Namespace), a.options.Name, a.ledger.Of(name)))
		a.units[name] = u
	}
	a.mu.Unlock()
	if u.desire().Turn == 0 {
		u.amend(func(*desired.Unit) {}) // Siblings must know that it is still to be rendered.
	}
	return u
}

// named returns nil for a unit that does not exist.
func (a *Applier) named(name string) *Unit {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.units[name]
}

// Ledger returns what all units have applied. It is for the agent, and is no part of the stable API.
func (a *Applier) Ledger() *inventory.Index { return a.ledger }

// SetCredentials names the Secrets in the agent's namespace that it needs, and
// so never deletes.
func (a *Applier) SetCredentials(names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.credentials = names
}

func (a *Applier) credentialNames() []string {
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
	a.ledger.Drop(name)
	a.desiring.Lock()
	a.replaceDesired(a.desired.Load().Without(name))
	a.desiring.Unlock()
	// A sibling may have taken its last object since its last sync.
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

// owner returns the unit that has an entry for the object, or nil.
func (a *Applier) owner(id object.ID) *Unit {
	if book := a.ledger.Owner(id); book != nil {
		return a.named(book.Name())
	}
	return nil
}
