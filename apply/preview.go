package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/internal/fields"
	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Action is what a Sync would do to an object.
type Action string

// The actions.
const (
	Create   Action = "create"
	Update   Action = "update"
	Adopt    Action = "adopt"
	Move     Action = "move"
	Recreate Action = "recreate"
	Run      Action = "run"
	Delete   Action = "delete"
	Hold     Action = "hold"
	Release  Action = "release"
	// Postpone is for an object that is paused, or otherwise left until later.
	Postpone Action = "postpone"
)

// Effect is one thing that a Sync would do.
type Effect struct {
	ID     object.ID
	Action Action
	Why    string
	// Before and After are set for a write. They hold the values of Secrets.
	Before, After *unstructured.Unstructured
	// WasSensitive is set if Before was rendered with secret values, which may have changed since.
	WasSensitive bool
}

// Check returns the faults in a manifest that need no cluster to be seen.
func Check(m object.Manifest) error {
	_, _, err := normalize(m.ID, m.JSON)
	return err
}

// Preview returns what Sync would do with a render that git has now. It needs an
// Applier that was opened with Options.Preview, and whose units all know their renders.
// With everything, it also compares the objects that git has not changed.
func (u *Unit) Preview(ctx context.Context, render *Render, everything bool) ([]Effect, []Problem, error) {
	if !u.applier.options.Preview {
		return nil, nil, errors.New("the Applier was not opened for a preview")
	}
	u.suspended.Store(false)
	s := &syncer{unit: u, request: Request{Render: render, Current: true}, settings: u.Settings(), began: time.Now(), everything: everything}
	p, err := s.plan(ctx)
	if err == nil && !u.HasBegun(render) {
		err = s.planHooks(ctx, &p)
	}
	if err = errors.Join(err, u.store.Refused); err != nil {
		return nil, nil, err
	}
	givers := s.findGivers(&p)
	s.defined, s.outcome.Problems = p.definedKinds(), p.problems
	each(u.applier, p.changes, func(c change) { s.preview(ctx, c, givers[c.id]) })
	for _, h := range p.hooks {
		if h.phase != policy.SyncFail {
			s.effects = append(s.effects, Effect{ID: h.id, Action: Run, Why: "it is a hook"})
		}
	}
	if err := s.previewRemovals(ctx, p); err != nil {
		return nil, nil, err
	}
	slices.SortFunc(s.effects, func(a, b Effect) int { return a.ID.Compare(b.ID) })
	slices.SortFunc(s.outcome.Problems, func(a, b Problem) int { return a.ID.Compare(b.ID) })
	return s.effects, s.outcome.Problems, nil
}

func (s *syncer) preview(ctx context.Context, c change, giver *Unit) {
	e, _ := s.unit.store.Get(c.id)
	var err error
	if giver != nil {
		e, _ = giver.store.Get(c.id)
	} else if _, err = s.unit.giver(c.id); err == nil && !s.defined[c.id.GroupKind()] {
		err = s.admit(ctx, c)
	}
	e.ID = c.id
	effect := Effect{ID: c.id, Action: Create, Why: "its kind is new, so it is not checked"}
	if effect.After, _, _ = normalize(c.id, c.version.Manifest); err == nil {
		var o *operation
		if o, err = s.unit.operate(ctx, e, c.version, s.began); err == nil {
			err = o.explain(o.retrying(ctx, func(ctx context.Context) (err error) {
				effect, err = o.preview(ctx)
				return err
			}))
		}
	}
	effect.WasSensitive = e.Applied != nil && e.Applied.Sensitive
	if giver != nil && (effect.Action == Update || effect.Action == "") {
		effect.Action, effect.Why = Move, "from unit "+giver.name
	}
	// A CRD that comes with it decides what is valid.
	if err != nil && !s.defined[c.id.GroupKind()] && (!errors.Is(err, cluster.ErrUnserved) || !s.unit.applier.isComing(c.id)) {
		s.fail(problem(c.id, c.at, err))
	} else if effect.Action != "" {
		s.report(func(*Outcome) { s.effects = append(s.effects, effect) })
	}
}

// isComing reports whether any unit declares a CRD in an object's API group.
func (a *Applier) isComing(id object.ID) bool {
	return slices.ContainsFunc(a.Units(), func(u *Unit) bool {
		for declared := range u.intent.Load().objects() {
			if _, group, _ := strings.Cut(declared.Name, "."); declared.GroupKind() == kindCRD && group == id.Group {
				return true
			}
		}
		return false
	})
}

func (o *operation) preview(ctx context.Context) (Effect, error) {
	effect := Effect{ID: o.entry.ID, Before: o.live, After: o.manifest.DeepCopy()}
	pause := pauseOf(o.entry, o.live)
	unchanged := o.entry.Applied == o.version
	switch paused, _ := pause.At(time.Now()); {
	case o.wishes.Apply == policy.ApplySkip, o.live != nil && o.wishes.Apply == policy.ApplyOnce, unchanged && (paused || o.wishes.ReportDrift),
		unchanged && o.live == nil && (o.entry.ID.GroupKind() == kindJob || o.entry.ID.GroupKind() == kindClaim):
		return Effect{ID: effect.ID}, nil
	case paused:
		return Effect{ID: effect.ID, Action: Postpone, Why: "it is paused " + pause.String()}, nil
	case o.live == nil:
		effect.Action = Create
		if err := o.checkNamespace(ctx); err != nil {
			return effect, err
		}
		if err := o.preflight(ctx); cluster.IsInvalid(err) || cluster.IsAdmission(err) {
			return effect, err
		} else if err != nil {
			effect.Why = "its dry run fails, perhaps for want of another new object: " + o.explain(err).Error()
		}
		return effect, nil
	}
	if _, theirs := o.unit.applier.managers.OtherAgent(o.live); theirs {
		return effect, o.adopt(ctx)
	}
	return o.previewOverwrite(ctx, effect)
}

func (o *operation) checkNamespace(ctx context.Context) error {
	id := object.ID{Kind: kindNamespace.Kind, Name: o.entry.ID.Namespace}
	if id.Name == "" || slices.ContainsFunc(o.unit.applier.Units(), func(u *Unit) bool {
		_, declares := u.declares(id)
		return declares || u.Settings().CreateNamespace == id.Name
	}) {
		return nil
	}
	if _, err := o.client.CoreV1().Namespaces().Get(ctx, id.Name, metav1.GetOptions{}); cluster.IsGone(err) {
		return err
	}
	return nil
}

func (o *operation) previewOverwrite(ctx context.Context, effect Effect) (Effect, error) {
	reply, err := o.send(ctx, dryRun)
	if len(cluster.ImmutableFields(err)) > 0 && o.wishes.Recreate {
		if o.entry.Applied != nil {
			effect.Before, _, _ = normalize(o.entry.ID, o.entry.Applied.Manifest)
		}
		effect.Action, effect.Why = Recreate, prose.List(cluster.ImmutableFields(err), 3)+" is immutable"
		return effect, o.checkRecreate(ctx, err)
	}
	if effect.Action = Update; err != nil {
		effect.Why = "what is in its way is removed first"
		return effect, o.preflight(ctx)
	}
	owners, err := o.unit.applier.managers.Owners(reply)
	// A dry run cannot claim fields, and so does not show these go.
	if dropped := o.takeover().fields.Difference(owners.Ours()).Difference(o.owners.Ours()); !dropped.Empty() {
		effect.Why = "others' fields are removed: " + prose.List(fields.Paths(dropped), 5)
	}
	switch effect.After = reply; {
	case o.isStranger():
		effect.Action = Adopt
	case effect.Why == "" && len(o.diff(o.live, reply)) == 0:
		effect.Action = ""
	}
	return effect, err
}

// previewRemovals runs the pruner, which in a preview stops short of each write.
func (s *syncer) previewRemovals(ctx context.Context, p plan) error {
	s.markLeaving(p)
	if err := s.prunePass(ctx, len(s.outcome.Problems) > 0); err != nil {
		return fmt.Errorf("cannot tell what would be pruned: %w", err)
	}
	for _, id := range s.outcome.Deleted {
		s.effects = append(s.effects, Effect{ID: id, Action: Delete})
	}
	for _, released := range s.outcome.Released {
		s.effects = append(s.effects, Effect{ID: released.ID, Action: Release, Why: released.Why})
	}
	for _, e := range s.unit.store.Select(func(e store.Entry) bool { return isHeld(e) || isLeaving(e) && e.Pause != "" }) {
		if isHeld(e) {
			s.effects = append(s.effects, Effect{ID: e.ID, Action: Hold, Why: e.Removal.Hold})
		} else {
			s.effects = append(s.effects, Effect{ID: e.ID, Action: Postpone, Why: "it has left git, and is paused " + e.Pause.String()})
		}
	}
	return nil
}
