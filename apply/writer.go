package apply

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/object"
)

// Writer is all that a sync and a repair do outside this process. There are three: the
// cluster, a dry run against the cluster, and the simulation. Each call has the unit's rights.
type Writer interface {
	// Find says how a kind is served. One that is not known is looked for in discovery that is no
	// older than since, unless that is zero. Discover makes sure that discovery is that new.
	Find(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error)
	Discover(ctx context.Context, since time.Time) error
	// Validate returns what the server would say to a write.
	Validate(context.Context, *Unit, write.Request) error
	// MayWrite reports whether the unit has the right to change an object.
	MayWrite(context.Context, *Unit, schema.GroupVersionKind, object.ID) (bool, error)
	// Compare says how a live object stands to a manifest.
	Compare(context.Context, *Unit, write.Request) (write.Comparison, error)
	// Lookup reads any object. It returns nil if there is none.
	Lookup(ctx context.Context, u *Unit, kind schema.GroupVersionKind, namespace, name string) (json.RawMessage, error)
	// Diagnose says why an object is not healthy.
	Diagnose(context.Context, *Unit, object.ID, observed.State) (string, error)

	// Write and Repair hold an object to a manifest, and tell the request's Owner what came of it.
	Write(context.Context, *Unit, write.Request) (write.Result, error)
	Repair(context.Context, *Unit, write.Request) (write.Repaired, error)
	// Remover begins a pass over a unit's removals.
	Remover(*Unit) (Remover, error)

	// NewStore returns the Store for an inventory that has none.
	NewStore(*inventory.Inventory) Store
}

// Remover reads the facts that a Judge asks for, and deletes or releases the object if the verdict says so.
type Remover interface {
	Remove(context.Context, write.Request, Judge) (Removal, error)
}

// Judge asks the guards, with the newest desired state.
type Judge func(inventory.Entry, prune.Facts) prune.Verdict

// Removal is what became of an object that its unit has dropped.
type Removal struct {
	Verdict prune.Verdict
	// IsDone is set if the object has been deleted or released.
	IsDone bool
	// Finalizers says what an object that is being deleted still waits for.
	Finalizers string
	// PauseLeft is how long the object stays paused, if that ends by itself.
	PauseLeft time.Duration
}

// Store makes one inventory outlast the process.
type Store interface {
	// Save writes all changes, unless none is due.
	Save(context.Context) error
	Destroy(context.Context) error
	// Audit takes in the resource version that a watch saw of one of the store's
	// Secrets, or none if that is gone. It writes back what was lost.
	Audit(ctx context.Context, secret, version string) error
}

// Saved is a unit as its Store has it.
type Saved struct {
	Inventory *inventory.Inventory
	Store     Store
	// Damage says why the store could not be read. The inventory is then empty: the
	// unit deletes nothing that it had, and adopts what git declares.
	Damage string
	// Refused is set if a later release wrote the store. Nothing is then done for the unit.
	Refused error
}

// Unsaved is the Store of a dry run.
type Unsaved struct{}

// Save implements Store.
func (Unsaved) Save(context.Context) error { return nil }

// Destroy implements Store.
func (Unsaved) Destroy(context.Context) error { return nil }

// Audit implements Store.
func (Unsaved) Audit(context.Context, string, string) error { return nil }
