package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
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
	_, _, err := manifest.Normalize(m.ID, m.JSON)
	return err
}

// Preview returns what Sync would do with a render that git has now. It needs an
// Applier that was opened with Options.Preview, and whose units all know their renders.
// With everything, it also compares the objects that git has not changed.
func (u *Unit) Preview(ctx context.Context, render *Render, everything bool) ([]Effect, []Problem, error) {
	if !u.applier.options.Preview {
		return nil, nil, errors.New("the Applier was not opened for a preview")
	}
	if u.store.Refused != nil {
		return nil, nil, u.store.Refused
	}
	u.Suspend(false)
	p := &previewer{syncer: u.newSyncer(ctx, u.orderFor(Request{Render: render, Current: true}))}
	defer p.turn.end()
	if err := p.prepare(ctx, func(inventory.Entry) bool { return everything }, nil); err != nil {
		return nil, nil, err
	}
	p.previewWrites(ctx)
	if err := p.previewRemovals(ctx); err != nil {
		return nil, nil, err
	}
	p.plan.Conclude(&p.outcome)
	problems := exported(p.outcome).Problems
	slices.SortFunc(p.effects, func(a, b Effect) int { return a.ID.Compare(b.ID) })
	slices.SortFunc(problems, func(a, b Problem) int { return a.ID.Compare(b.ID) })
	return p.effects, problems, nil
}

// previewer goes through a sync's plan with dry runs. It changes the ledger as the
// sync would, which a preview never saves.
type previewer struct {
	*syncer
	effects []Effect
}

func (p *previewer) previewWrites(ctx context.Context) {
	givers := map[object.ID]*inventory.Inventory{}
	for _, h := range p.plan.Handovers {
		givers[h.ID] = h.From
	}
	each(p.syncer, p.plan.Changes, func(c plan.Change) { p.preview(ctx, c, givers[c.ID]) })
	for _, h := range p.dueHooks() {
		if !h.hasFailed() && !p.hasStarted(h) {
			p.effects = append(p.effects, Effect{ID: h.ID, Action: Run, Why: "it is a hook"})
		}
	}
}

func (p *previewer) preview(ctx context.Context, c plan.Change, giver *inventory.Inventory) {
	e, _ := cmp.Or(giver, p.unit.store.Inventory).Get(c.ID)
	e.ID = c.ID
	effect := Effect{ID: c.ID, Action: Create, Why: "its kind is new, so it is not checked"}
	effect.After, _, _ = manifest.Normalize(c.ID, c.Version.Manifest)
	var err error
	if giver == nil {
		err = p.admit(ctx, c)
	}
	if err == nil {
		err = p.dryRun(ctx, e, c.Version, &effect)
		p.unit.markPending(c)
	}
	effect.WasSensitive = e.Applied != nil && e.Applied.Sensitive
	if giver != nil && (effect.Action == Update || effect.Action == "") {
		effect.Action, effect.Why = Move, "from unit "+giver.Name()
	}
	// A CRD that comes with it decides what is valid.
	awaitsKind := p.defined[c.ID.GroupKind()] || errors.Is(err, kube.ErrUnserved) && p.unit.applier.isComing(c.ID)
	if err != nil && !awaitsKind {
		p.fail(problem(c, err))
	} else if effect.Action != "" {
		p.report(func(*plan.Outcome) { p.effects = append(p.effects, effect) })
	}
}

func (p *previewer) dryRun(ctx context.Context, e inventory.Entry, version *inventory.Version, effect *Effect) error {
	o, err := p.unit.operate(ctx, e, version, p.began)
	if err != nil {
		return err
	}
	return o.explain(o.retrying(ctx, func(ctx context.Context) (err error) {
		*effect, err = o.preview(ctx)
		return err
	}))
}

// isComing reports whether any unit declares a CRD in an object's API group.
func (a *Applier) isComing(id object.ID) bool {
	defines := func(m object.Manifest) bool {
		_, group, _ := strings.Cut(m.ID.Name, ".")
		return m.ID.GroupKind() == kinds.CRD && group == id.Group
	}
	for u := range a.desired.Load().Units() {
		if u.Newest.Render != nil && slices.ContainsFunc(u.Newest.Render.Manifests, defines) {
			return true
		}
	}
	return false
}

func (o *operation) preview(ctx context.Context) (Effect, error) {
	effect := Effect{ID: o.entry.ID, Before: o.live, After: o.manifest.DeepCopy()}
	// An object that git has not changed is compared only as repair would.
	unchanged := o.entry.Applied == o.version
	write := o.nextWrite()
	isRepaired := !o.wishes.ReportDrift && (write == plan.Create || write == plan.Overwrite)
	switch {
	case write == plan.LeaveAlone, unchanged && !isRepaired:
		return Effect{ID: effect.ID}, nil
	case write == plan.AwaitPauseEnd:
		return Effect{ID: effect.ID, Action: Postpone, Why: "it is paused " + pauseOf(o.entry, o.live).String()}, nil
	case write == plan.AwaitRestore:
		return Effect{ID: effect.ID, Action: Postpone, Why: lostClaimNote(effect.ID)}, nil
	case write == plan.AwaitDeletion:
		return effect, o.errTerminating()
	case write == plan.Create:
		effect.Action = Create
		if err := o.checkNamespace(ctx); err != nil {
			return effect, err
		}
		if err := o.preflight(ctx); kube.IsInvalid(err) || kube.IsAdmission(err) {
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
	id := object.ID{Kind: kinds.Namespace.Kind, Name: o.entry.ID.Namespace}
	if id.Name == "" || slices.ContainsFunc(o.unit.applier.Units(), func(u *Unit) bool {
		_, declares := u.store.Declares(u.desire().Newest, id)
		return declares || u.Settings().CreateNamespace == id.Name
	}) {
		return nil
	}
	if _, err := o.client.CoreV1().Namespaces().Get(ctx, id.Name, metav1.GetOptions{}); kube.IsGone(err) {
		return err
	}
	return nil
}

func (o *operation) previewOverwrite(ctx context.Context, effect Effect) (Effect, error) {
	result, removed, err := o.foresee(ctx)
	if len(kube.ImmutableFields(err)) > 0 {
		if o.entry.Applied != nil {
			effect.Before, _, _ = manifest.Normalize(o.entry.ID, o.entry.Applied.Manifest)
		}
		effect.Action, effect.Why = Recreate, prose.List(o.immutableFields(err), 3)+" is immutable"
		return effect, o.checkRecreate(ctx, err)
	}
	if err != nil {
		return effect, err
	}
	effect.Action, effect.After = Update, result
	if len(removed) > 0 {
		effect.Why = "others' fields are removed: " + prose.List(removed, 5)
	}
	switch {
	case o.isStranger():
		effect.Action = Adopt
	case effect.Why == "" && len(o.diff(o.live, result)) == 0:
		effect.Action = ""
	}
	return effect, nil
}

// foresee returns the object as overwrite would leave it, and names what others would lose.
func (o *operation) foresee(ctx context.Context) (result *unstructured.Unstructured, removed []string, err error) {
	wanted := o.takeover(ctx)
	result, err = o.send(ctx, dryRun)
	if err != nil && !isInvalidMerge(err) {
		return nil, nil, err
	}
	if err == nil && !o.takesAway(wanted) && !o.wouldRehearse(wanted, result) {
		return result, nil, nil
	}
	c, rehearsalErr := o.rehearse(ctx, wanted)
	if rehearsalErr != nil {
		return nil, nil, rehearsalErr
	}
	if c.result == nil && err != nil {
		return nil, nil, err
	}
	if c.result == nil {
		// All that is known is what the claim lets go of. The server may put some of it back.
		return result, o.othersLoss(c.claim, o.manifest.Object), nil
	}
	return c.result, o.othersLoss(c.claim, c.result.Object), nil
}

// othersLoss names what a write removes that git never had, with the content before the metadata.
func (o *operation) othersLoss(wanted claim, after map[string]any) []string {
	applied, theirs := o.applied(), &fields.Set{}
	for path := range wanted.fields.All() {
		if !fields.IsInDropped(path, applied, o.manifest.Object) {
			theirs.Insert(path)
		}
	}
	var content, metadata []string
	for _, name := range o.owners.Lost(theirs, after) {
		switch {
		case strings.HasSuffix(name, corev1.LastAppliedConfigAnnotation):
		case strings.HasPrefix(name, "metadata."):
			metadata = append(metadata, name)
		default:
			content = append(content, name)
		}
	}
	return slices.Concat(content, metadata)
}

// takesAway reports whether a claim has a field that the manifest lacks. A dry run of the apply does not show it go.
func (o *operation) takesAway(wanted claim) bool {
	return len(o.owners.Lost(wanted.fields, o.manifest.Object)) > 0
}

// previewRemovals runs the pruner, which in a preview stops short of each write.
func (p *previewer) previewRemovals(ctx context.Context) error {
	ending := p.plan.End(true, len(p.outcome.Problems))
	p.declare()
	p.finish(ending)
	if _, err := p.prunePass(ctx, prune.Pass{Order: p.order, Ending: ending}); err != nil {
		return fmt.Errorf("cannot tell what would be pruned: %w", err)
	}
	for _, id := range p.outcome.Deleted {
		p.effects = append(p.effects, Effect{ID: id, Action: Delete})
	}
	for _, released := range p.outcome.Released {
		p.effects = append(p.effects, Effect{ID: released.ID, Action: Release, Why: released.Why})
	}
	for _, e := range p.unit.store.SelectEventful(inventory.Entry.IsLeaving) {
		switch {
		case e.IsHeld():
			p.effects = append(p.effects, Effect{ID: e.ID, Action: Hold, Why: e.Removal.Hold})
		case e.Pause != "":
			p.effects = append(p.effects, Effect{ID: e.ID, Action: Postpone, Why: "it has left git, and is paused " + e.Pause.String()})
		case p.outcome.Undecided && !e.Newest().Hook && p.unit.view().Drops(e):
			p.effects = append(p.effects, Effect{ID: e.ID, Action: Postpone, Why: "it has left this unit, and may move to one that is not compared"})
		}
	}
	p.previewDeleteHooks()
	return nil
}

func (p *previewer) previewDeleteHooks() {
	goes := slices.ContainsFunc(p.effects, func(e Effect) bool { return e.Action == Delete || e.Action == Hold })
	moves := slices.ContainsFunc(p.unit.store.SelectEventful(inventory.Entry.IsLeaving), func(e inventory.Entry) bool {
		return !e.Removal.IsShared && !p.unit.view().Drops(e)
	})
	if !goes || moves {
		return
	}
	for _, h := range slices.DeleteFunc(p.hooksOf(policy.PreDelete, policy.PostDelete), hook.hasEnded) {
		p.effects = append(p.effects, Effect{ID: h.ID, Action: Run, Why: "it is a delete hook, and runs once no deletion is held"})
	}
}
