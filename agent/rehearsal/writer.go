package rehearsal

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/object"
)

// Server is what a rehearsal asks: an API server, or git's word for what that has.
type Server interface {
	Find(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error)
	// Try returns what would come of a write. An empty Action leaves the change as git has it.
	Try(context.Context, *apply.Unit, write.Request, *Change) (action Action, why string)
	// Judge answers the guards' questions about a removal.
	Judge(context.Context, *apply.Unit, write.Request, apply.Judge) (prune.Verdict, error)
}

// writer is the apply.Writer of a rehearsal. It asks only about the objects that change,
// and takes every write for done, so that one refusal hides no other.
type writer struct {
	Server
	// steps counts the changes of inventories.
	steps atomic.Int64

	mu      sync.Mutex
	changes map[object.ID]*Change
}

func (w *writer) watch(changes []*Change) {
	w.changes = map[object.ID]*Change{}
	for _, c := range changes {
		for _, id := range c.IDs() {
			w.changes[id] = c
		}
	}
}

func (w *writer) conclude(id object.ID, action Action, why string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.changes[id]
	// The unit that gives an object away sees it leave.
	isOfRemoval := action == Hold || action == Postpone || action == Remove || action == Release
	if c != nil && (!isOfRemoval || c.After == nil) {
		c.Action, c.Why = cmp.Or(action, c.Action), cmp.Or(why, c.Why)
		if action == Remove {
			c.Why = ""
		}
	}
}

func (w *writer) Write(ctx context.Context, u *apply.Unit, r write.Request) (write.Result, error) {
	if c := w.changes[r.Entry.ID]; c != nil && c.After != nil {
		action, why := w.Try(ctx, u, r, c)
		w.conclude(r.Entry.ID, action, why)
	}
	r.Owner.Update(r.Entry.ID, func(e *inventory.Entry) { e.Accept(r.Version) })
	w.steps.Add(1)
	return write.Result{Changed: true}, nil
}

func (w *writer) Remover(u *apply.Unit) (apply.Remover, error) { return remover{w, u}, nil }

type remover struct {
	*writer
	unit *apply.Unit
}

func (r remover) Remove(ctx context.Context, request write.Request, judge apply.Judge) (apply.Removal, error) {
	id := request.Entry.ID
	if r.changes[id] == nil {
		return apply.Removal{Verdict: prune.Verdict{Action: prune.Keep}}, nil
	}
	verdict, err := r.Judge(ctx, r.unit, request, judge)
	switch {
	case err != nil:
		r.conclude(id, Refuse, err.Error())
		verdict = prune.Verdict{Action: prune.Forget}
	case verdict.Action == prune.Delete, verdict.Action == prune.Forget:
		r.conclude(id, Remove, "")
	case verdict.Action == prune.Release:
		r.conclude(id, Release, verdict.Why)
	default:
		return apply.Removal{Verdict: verdict}, nil
	}
	r.steps.Add(1)
	return apply.Removal{Verdict: verdict, IsDone: true}, nil
}

// The rest of a sync's questions have no bearing on what it would do to an object.

func (*writer) Discover(context.Context, time.Time) error                  { return nil }
func (*writer) Validate(context.Context, *apply.Unit, write.Request) error { return nil }
func (*writer) NewStore(*inventory.Inventory) apply.Store                  { return apply.Unsaved{} }

func (*writer) MayWrite(context.Context, *apply.Unit, schema.GroupVersionKind, object.ID) (bool, error) {
	return true, nil
}

func (*writer) Compare(context.Context, *apply.Unit, write.Request) (write.Comparison, error) {
	return write.Comparison{}, nil
}

func (*writer) Lookup(context.Context, *apply.Unit, schema.GroupVersionKind, string, string) (json.RawMessage, error) {
	return nil, nil
}

func (*writer) Diagnose(context.Context, *apply.Unit, object.ID, observed.State) (string, error) {
	return "", nil
}

func (*writer) Repair(context.Context, *apply.Unit, write.Request) (write.Repaired, error) {
	return write.Repaired{}, nil
}
