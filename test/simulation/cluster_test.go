package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/object"
)

// live is an object in the cluster.
type live struct {
	id                  object.ID
	uid                 types.UID
	unit, value, digest string
	version             int
	// moved is set once a second unit has owned it.
	moved bool
}

// The values of a hook's Job.
const running, complete = "running", "complete"

func (l live) observation() object.Observation {
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	obj.SetGroupVersionKind(l.id.GroupKind().WithVersion("v1"))
	obj.SetName(l.id.Name)
	obj.SetUID(l.uid)
	obj.SetAnnotations(map[string]string{object.AnnotationDigest: l.digest})
	if condition := map[string]map[string]any{unhealthy: {"type": "Ready", "status": "False"}, complete: {"type": "Complete", "status": "True"}}[l.value]; condition != nil {
		obj.Object["status"] = map[string]any{"conditions": []any{condition}}
	}
	return object.Observation{ID: l.id, Resource: resourceOf(obj.GroupVersionKind()), ResourceVersion: fmt.Sprint(l.version), Object: obj}
}

func resourceOf(kind schema.GroupVersionKind) object.Resource {
	return object.Resource{GroupVersionResource: schema.GroupVersionResource{Group: kind.Group, Version: "v1"}, Kind: kind.Kind, Namespaced: true, Whole: true}
}

// writer is the simulation's apply.Writer.
type writer struct{ *process }

func (writer) Find(_ context.Context, kind schema.GroupVersionKind, _ time.Time) (object.Resource, error) {
	return resourceOf(kind), nil
}

// forbidden is the one name that an account may not write.
const forbidden = "z"

// Lookup is for objects in dependsOn, which no history has.
func (writer) Lookup(context.Context, *apply.Unit, schema.GroupVersionKind, string, string) (json.RawMessage, error) {
	return nil, errors.New("the simulation looks nothing up")
}

func (writer) MayWrite(_ context.Context, u *apply.Unit, _ schema.GroupVersionKind, id object.ID) (bool, error) {
	return u.Settings().User == "" || id.Name != forbidden, nil
}

func (writer) Discover(context.Context, time.Time) error { return nil }

func (writer) Diagnose(context.Context, *apply.Unit, object.ID, observed.State) (string, error) {
	return "", nil
}

func (w writer) Validate(_ context.Context, u *apply.Unit, r write.Request) error {
	return cmp.Or(w.await(u.Name(), "validate "+r.Entry.ID.Name), refusalOf(u, r))
}

func refusalOf(u *apply.Unit, r write.Request) error {
	if u.Settings().User != "" && r.Entry.ID.Name == forbidden {
		return apierrors.NewForbidden(schema.GroupResource{}, forbidden, errors.New("it is not for that account"))
	}
	if valueOf(r.Version.Manifest) == invalid {
		return apierrors.NewInvalid(r.Entry.ID.GroupKind(), r.Entry.ID.Name, field.ErrorList{field.Invalid(field.NewPath("value"), invalid, "it is invalid")})
	}
	return nil
}

func (w writer) Compare(_ context.Context, u *apply.Unit, r write.Request) (write.Comparison, error) {
	if err := w.await(u.Name(), "compare "+r.Entry.ID.Name); err != nil {
		return write.Comparison{}, err
	}
	now, exists := w.cluster[r.Entry.ID.Name]
	return write.Comparison{Exists: exists, Differs: now.value != valueOf(r.Version.Manifest)}, nil
}

func (w writer) Write(_ context.Context, u *apply.Unit, r write.Request) (write.Result, error) {
	if r.Owner.IsSuspended() {
		return write.Result{}, write.ErrHalted
	}
	if err := cmp.Or(w.await(u.Name(), "write "+r.Entry.ID.Name), refusalOf(u, r)); err != nil {
		return write.Result{}, err
	}
	w.script.checkWrite(u, r)
	w.put(u.Name(), r)
	return write.Result{Changed: true}, nil
}

func (w writer) put(unit string, r write.Request) {
	id := r.Entry.ID
	now, exists := w.cluster[id.Name]
	w.versions++
	if isNewRun := r.Version.Hook && now.digest != r.Version.Digest; !exists || isNewRun {
		now = live{id: id, uid: types.UID(fmt.Sprint(w.versions)), unit: unit, value: running}
	}
	if !r.Version.Hook {
		now.value = valueOf(r.Version.Manifest)
	}
	now.moved = now.moved || now.unit != unit
	now.unit, now.digest, now.version = unit, r.Version.Digest, w.versions
	w.trace("  %s writes %s=%s", unit, id.Name, now.value)
	w.cluster[id.Name] = now
	seen := r.Owner.See(now.observation())
	r.Owner.Update(id, func(e *inventory.Entry) {
		e.Accept(r.Version)
		e.UID, e.Fingerprint = now.uid, seen.Print.Fingerprint
	})
	r.Owner.Accepted(id, observed.Conclusion{})
}

// Repair brings back what a crash has kept the store from knowing as deleted. Nobody edits by hand here.
func (w writer) Repair(_ context.Context, u *apply.Unit, r write.Request) (write.Repaired, error) {
	if err := w.await(u.Name(), "repair "+r.Entry.ID.Name); err != nil {
		return write.Repaired{}, err
	}
	e, _ := r.Owner.Entry(r.Entry.ID)
	if _, exists := w.cluster[e.ID.Name]; !exists && e.Pending == nil && !e.IsLeaving() && !r.Owner.IsSuspended() {
		w.put(u.Name(), r)
	}
	return write.Repaired{}, nil
}

func (w writer) Remover(u *apply.Unit) (apply.Remover, error) {
	return remover{w.process, u.Name()}, nil
}

type remover struct {
	*process
	unit string
}

func (r remover) Remove(_ context.Context, request write.Request, judge apply.Judge) (apply.Removal, error) {
	e, facts := request.Entry, prune.Facts{Answers: map[prune.Question]prune.Answer{}}
	verdict := judge(e, facts)
	for ; verdict.Action == prune.Ask; verdict = judge(e, facts) {
		if err := r.await(r.unit, "ask about "+e.ID.Name); err != nil {
			return apply.Removal{}, err
		}
		facts.Live, facts.Answers[verdict.Question] = r.presence(e), prune.Answer{}
	}
	switch {
	case verdict.Action == prune.Release:
		r.fail("unit %s lets go of %s: %s", r.unit, e.ID.Name, verdict.Why)
	case verdict.Action != prune.Delete:
		return apply.Removal{Verdict: verdict}, nil
	case !e.Newest().Hook:
		r.script.checkDeletion(r.unit, e.ID.Name)
	}
	r.trace("  %s deletes %s", r.unit, e.ID.Name)
	delete(r.cluster, e.ID.Name)
	return apply.Removal{Verdict: verdict, IsDone: true}, nil
}

func (w *world) presence(e inventory.Entry) prune.Live {
	switch now, exists := w.cluster[e.ID.Name]; {
	case !exists:
		return prune.Gone
	case now.uid == e.UID || e.Knows(now.digest):
		return prune.Ours
	default:
		return prune.Stranger
	}
}

// saved is an inventory as it outlasts the process.
type saved struct {
	meta    inventory.Meta
	entries map[object.ID]inventory.Entry
}

// store is the simulation's apply.Store.
type store struct {
	*process
	inventory *inventory.Inventory
	// changes counts those that are saved.
	changes int
}

func (w writer) NewStore(inv *inventory.Inventory) apply.Store {
	return &store{process: w.process, inventory: inv}
}

// saveAtOnce marks the context of a caller that is no task, and so cannot wait.
type saveAtOnce struct{}

func (s *store) Save(ctx context.Context) error {
	if s.changes >= s.inventory.Due() {
		return nil
	}
	if ctx.Value(saveAtOnce{}) == nil {
		if err := s.await(s.inventory.Name(), "save"); err != nil {
			return err
		}
	}
	if s.changes < s.inventory.Due() {
		s.inventory.Snapshot(func(now inventory.Snapshot) {
			s.stores[s.inventory.Name()], s.changes = saved{now.Meta, maps.Clone(now.Entries)}, now.Changes
		})
		s.inventory.NoteSaved(s.inventory.Meta())
	}
	return nil
}

func (s *store) Destroy(context.Context) error {
	if err := s.await(s.inventory.Name(), "destroy"); err != nil {
		return err
	}
	delete(s.stores, s.inventory.Name())
	s.inventory.Reset()
	s.changes = s.inventory.Due()
	return nil
}

func (*store) Audit(context.Context, string, string) error { return nil }
