package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/facts"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// The verbs that a DryRun has beyond those of a single write.
const (
	VerbMove    write.Verb = "move"
	VerbRun     write.Verb = "run"
	VerbDelete  write.Verb = "delete"
	VerbHold    write.Verb = "hold"
	VerbRelease write.Verb = "release"
)

// Effect is one thing that a unit's sync would do.
type Effect struct {
	write.Effect
	Unit string
	// WasSensitive is set if Before was rendered with secret values, which may have changed since.
	WasSensitive bool
}

// DryRun is the apply.Writer that changes nothing. It asks the server what each write
// would do, notes that as an Effect, and lets the sync go on as if it had been done.
type DryRun struct {
	*Writer
	// IsWanted picks the units that are looked at. The objects of any other cost no request.
	IsWanted func(unit string) bool

	// owners has the unit that had each object when the stores were read.
	owners map[object.ID]string

	mu      sync.Mutex
	effects []Effect
	// written has the objects that would have been written, defined the kinds
	// of the CRDs among those, and deleted the objects that would be gone.
	written sets.Set[object.ID]
	defined sets.Set[schema.GroupKind]
	deleted sets.Set[types.UID]
}

// OpenDryRun is Open with a connection that sends only reads and dry runs.
func OpenDryRun(ctx context.Context, config *rest.Config, options Options) (*DryRun, []apply.Saved, error) {
	w, stores, err := Open(ctx, kube.ReadOnly(config), options)
	d := newDryRun(w)
	for i, saved := range stores {
		stores[i].Store = apply.Unsaved{}
		saved.Inventory.Each(func(e *inventory.Entry) { d.owners[e.ID] = saved.Inventory.Name() })
	}
	return d, stores, err
}

func newDryRun(w *Writer) *DryRun {
	return &DryRun{Writer: w, owners: map[object.ID]string{}, written: sets.New[object.ID](), defined: sets.New[schema.GroupKind](), deleted: sets.New[types.UID]()}
}

// DryRun returns one for all units. It shares the Writer's discovery, and sends only reads and dry runs.
func (w *Writer) DryRun() (*DryRun, error) {
	config := kube.ReadOnly(w.config)
	client, err := kube.NewClient(config)
	d := newDryRun(&Writer{options: w.options, config: config, agent: client, kinds: w.kinds, schemas: w.schemas})
	d.IsWanted = func(string) bool { return true }
	return d, err
}

// TakeEffects returns the effects since the last call.
func (d *DryRun) TakeEffects() []Effect {
	d.mu.Lock()
	defer d.mu.Unlock()
	taken := d.effects
	d.effects = nil
	return taken
}

func (d *DryRun) note(u *apply.Unit, e inventory.Entry, effect write.Effect) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if effect.Verb != "" {
		d.effects = append(d.effects, Effect{Effect: effect, Unit: u.Name(), WasSensitive: e.Applied != nil && e.Applied.Sensitive})
	}
}

// withoutUnknownSecrets drops the bodies of a version from the store. Only the render that made it knows which of its values are secret.
func withoutUnknownSecrets(u *apply.Unit, version *inventory.Version, effect write.Effect) write.Effect {
	if version.Sensitive && !u.Desired().Newest.Render.CanMask(version.Manifest) {
		effect.Before, effect.After = nil, nil
	}
	return effect
}

// NewStore implements apply.Writer.
func (d *DryRun) NewStore(*inventory.Inventory) apply.Store { return apply.Unsaved{} }

// Find implements apply.Writer. Before a write, it lets a kind pass that the cluster lacks, since Write knows whether that is to come.
func (d *DryRun) Find(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error) {
	resource, err := d.Writer.Find(ctx, kind, since)
	if errors.Is(err, kube.ErrUnserved) && !since.IsZero() {
		return resource, nil
	}
	return resource, err
}

// Validate implements apply.Writer. It has nothing to do, since each Write is a dry run.
func (d *DryRun) Validate(context.Context, *apply.Unit, write.Request) error { return nil }

// Compare implements apply.Writer.
func (d *DryRun) Compare(ctx context.Context, u *apply.Unit, r write.Request) (write.Comparison, error) {
	if !d.IsWanted(u.Name()) {
		return write.Comparison{}, nil
	}
	return d.Writer.Compare(ctx, u, r)
}

// Write implements apply.Writer.
func (d *DryRun) Write(ctx context.Context, u *apply.Unit, r write.Request) (write.Result, error) {
	id := r.Entry.ID
	effect, err := d.Preview(ctx, u, r)
	if err != nil {
		return write.Result{}, err
	}
	if giver := d.owners[id]; r.Entry.Arriving && (effect.Verb == write.VerbUpdate || effect.Verb == "") && d.IsWanted(u.Name()) {
		effect.ID, effect.Verb, effect.Why = id, VerbMove, "from unit "+giver
	}
	d.note(u, r.Entry, withoutUnknownSecrets(u, r.Version, effect))
	r.Owner.Update(id, func(e *inventory.Entry) { e.Accept(r.Version) })

	d.mu.Lock()
	defer d.mu.Unlock()
	d.written.Insert(id)
	if id.GroupKind() == kinds.CRD {
		kind, _ := manifest.Definition(manifest.Parse(r.Version.Manifest))
		d.defined.Insert(kind)
	}
	return write.Result{Changed: true}, nil
}

// Repair implements apply.Writer.
func (d *DryRun) Repair(ctx context.Context, u *apply.Unit, r write.Request) (write.Repaired, error) {
	if d.hasWritten(r.Entry.ID) || r.Entry.IsLeaving() {
		return write.Repaired{}, nil
	}
	effect, err := d.Preview(ctx, u, r)
	if err == nil {
		d.note(u, r.Entry, withoutUnknownSecrets(u, r.Version, effect))
	}
	return write.Repaired{}, err
}

// Preview returns the effect of one write, and notes nothing.
func (d *DryRun) Preview(ctx context.Context, u *apply.Unit, r write.Request) (write.Effect, error) {
	id := r.Entry.ID
	if !d.IsWanted(u.Name()) {
		return write.Effect{}, nil
	}
	if r.Version.Hook {
		return write.Effect{ID: id, Verb: VerbRun, Why: "it is a hook"}, nil
	}
	client, err := d.clientOf(u)
	if err != nil {
		return write.Effect{}, err
	}
	r.CheckDisposable = checkDisposable(d.factsAs(client), u)
	effect, err := client.Preview(ctx, r)
	if effect.Verb == write.VerbCreate {
		err = cmp.Or(checkNamespace(ctx, client, u.Applier(), id.Namespace), err)
	}
	// A CRD that comes with the object decides what is valid.
	switch isUnserved := errors.Is(err, kube.ErrUnserved); {
	case isUnserved && definesGroup(u.Applier().Desired(), id.Group):
		after, _, _ := manifest.Normalize(id, r.Version.Manifest) // Planning has refused a faulty one.
		return write.Effect{ID: id, Verb: write.VerbCreate, Why: "its kind is new, so it is not checked", After: after}, nil
	case err != nil && d.hasDefined(id.GroupKind()):
		return effect, nil
	default:
		return effect, err
	}
}

func (d *DryRun) hasWritten(id object.ID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.written.Has(id)
}

func (d *DryRun) hasDefined(kind schema.GroupKind) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.defined.Has(kind)
}

// definesGroup reports whether any unit declares a CRD in an API group.
func definesGroup(state *desired.State, group string) bool {
	defines := func(m object.Manifest) bool {
		_, defined, _ := strings.Cut(m.ID.Name, ".")
		return m.ID.GroupKind() == kinds.CRD && defined == group
	}
	for u := range state.Units() {
		if u.Newest.Render != nil && slices.ContainsFunc(u.Newest.Render.Manifests, defines) {
			return true
		}
	}
	return false
}

// checkNamespace returns an error for a namespace that neither exists nor is about to.
func checkNamespace(ctx context.Context, client *write.Client, a *apply.Applier, name string) error {
	makesIt := func(u *apply.Unit) bool {
		_, declares := u.Inventory().Declares(u.Desired().Newest, object.ID{Kind: kinds.Namespace.Kind, Name: name})
		return declares || u.Settings().CreateNamespace == name
	}
	if name == "" || slices.ContainsFunc(a.Units(), makesIt) {
		return nil
	}
	if _, err := client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); kube.IsGone(err) {
		return err
	}
	return nil // Whatever else is wrong, the object's own dry run has met it too.
}

func (d *DryRun) factsAs(client *write.Client) facts.Cluster {
	cluster := d.Writer.factsAs(client)
	cluster.Deleted = func(uid types.UID) bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.deleted.Has(uid)
	}
	return cluster
}

// Remover implements apply.Writer.
func (d *DryRun) Remover(u *apply.Unit) (apply.Remover, error) {
	client, err := d.clientOf(u)
	if err != nil {
		return nil, err
	}
	return dryRemover{d, &remover{Writer: d.Writer, unit: u, client: client, facts: facts.NewReader(d.factsAs(client), u), began: time.Now(), pretend: func(uid types.UID) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.deleted.Insert(uid)
	}}}, nil
}

type dryRemover struct {
	dryRun *DryRun
	*remover
}

func (r dryRemover) Remove(ctx context.Context, request write.Request, judge apply.Judge) (apply.Removal, error) {
	d, e := r.dryRun, request.Entry
	switch {
	case !d.IsWanted(r.unit.Name()):
		return apply.Removal{Verdict: prune.Verdict{Action: prune.Keep}}, nil
	case e.Newest().Hook && d.hasWritten(e.ID):
		return apply.Removal{Verdict: prune.Verdict{Action: prune.Forget}}, nil // Its run is the effect.
	}
	removal, err := r.remover.Remove(ctx, request, judge)
	if removal.IsDone {
		verbs := map[prune.Action]write.Verb{prune.Delete: VerbDelete, prune.Release: VerbRelease}
		d.note(r.unit, e, write.Effect{ID: e.ID, Verb: verbs[removal.Verdict.Action], Why: removal.Verdict.Why})
	}
	return removal, err
}
