package rehearsal

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxRounds allows for units that wait for each other, as when an object moves.
const maxRounds = 6

// revision stands where the change's commit would.
const revision = "rehearsal"

// Stage is the cluster on which a change is rehearsed.
type Stage struct {
	Server  Server
	Options apply.Options
	// Credentials are the Secrets that the agent needs.
	Credentials []string
	// Inventories are the rehearsal's own, and Desired has the units that those are of.
	Inventories []*inventory.Inventory
	Desired     *desired.State
	// Confine, if set, puts right the settings that a change may not choose.
	Confine func(Pair, *apply.Settings)
}

// rehearsal is one run.
type rehearsal struct {
	Stage
	delta   Delta
	limit   config.PruneLimit
	applier *apply.Applier
	writer  *writer
	pairs   map[string]Pair
	byUnit  map[string][]*Change
}

// Offline rehearses on a cluster that has exactly what git had before. It sets each change's Action and Why.
func Offline(ctx context.Context, d Delta, limit config.PruneLimit) error {
	if !slices.ContainsFunc(d.Changes, func(c *Change) bool { return c.Action == Remove || len(c.immutableFields()) > 0 }) {
		return nil
	}
	r := newRehearsal(Stage{Server: newPaper(d), Desired: &desired.State{}, Options: apply.Options{Namespace: config.AgentNamespace}}, d, limit)
	var names []string
	var before []desired.Unit
	for _, p := range d.Units {
		if u := p.Before; u != nil {
			unit, err := r.configure(p, u.Spec, &desired.Render{Revision: "before", Manifests: u.Manifests, Declarations: u.Declarations, Namespace: u.Namespace})
			if err != nil {
				return err
			}
			names, before = append(names, u.Name), append(before, unit)
		}
	}
	r.Desired = r.Desired.With(before...)
	if err := r.sync(ctx, names); err != nil {
		return err
	}
	return r.run(ctx)
}

// Live rehearses on a cluster as it is, which may be behind git. It sets each change's Action and Why.
func Live(ctx context.Context, stage Stage, d Delta, limit config.PruneLimit) error {
	return newRehearsal(stage, d, limit).run(ctx)
}

func newRehearsal(stage Stage, d Delta, limit config.PruneLimit) *rehearsal {
	r := &rehearsal{Stage: stage, delta: d, limit: limit, writer: &writer{Server: stage.Server}, pairs: map[string]Pair{}, byUnit: map[string][]*Change{}}
	var stores []apply.Saved
	for _, inv := range stage.Inventories {
		stores = append(stores, apply.Saved{Inventory: inv, Store: apply.Unsaved{}})
	}
	options := stage.Options
	options.IsDryRun = true
	options.Signals = apply.Signals{Sync: func(string) {}, Poll: func() {}, Repair: func(object.ID) {}, Status: func(string) {}, Kinds: func() {}}
	r.applier = apply.New(r.writer, stores, options)
	r.applier.SetCredentials(stage.Credentials)
	for _, p := range d.Units {
		r.pairs[p.Last().Name] = p
	}
	for _, c := range d.Changes {
		r.byUnit[c.Last().Unit.Name] = append(r.byUnit[c.Last().Unit.Name], c)
		if c.Action == Move {
			r.byUnit[c.Before.Unit.Name] = append(r.byUnit[c.Before.Unit.Name], c)
		}
	}
	return r
}

func (r *rehearsal) run(ctx context.Context) error {
	touched := sets.KeySet(r.byUnit).Difference(r.delta.Unknown)
	for _, p := range r.delta.Units {
		if dropper, _ := r.dropperOf(p); dropper != nil && !r.delta.Unknown.Has(dropper.Name) {
			touched.Insert(dropper.Name)
		}
	}
	var names []string
	var changed []desired.Unit
	for _, p := range r.delta.Units {
		if name := p.Last().Name; touched.Has(name) {
			unit, err := r.unitAfter(p)
			if err != nil {
				return err
			}
			names, changed = append(names, name), append(changed, unit)
		}
	}
	r.Desired = r.Desired.With(changed...)
	r.writer.watch(r.delta.Changes)
	err := r.sync(ctx, names)
	for _, changes := range r.byUnit {
		qualifyRemovals(changes)
	}
	return err
}

// qualifyRemovals says of one unit's deletions what they depend on, since the writer takes every write for done.
func qualifyRemovals(changes []*Change) {
	isStopped, added := false, sets.New[object.ID]()
	for _, c := range changes {
		if isStopped = isStopped || c.Action == Refuse; c.Action == Add {
			added.Insert(c.After.ID)
		}
	}
	for _, c := range changes {
		switch {
		case c.Action != Remove:
		case isStopped:
			c.Why = "once the unit has nothing that is refused"
		case kinds.IsCustom(c.Before.ID) && added.Has(c.Before.ID):
			c.Why = "it goes to another namespace, if its kind has one"
		}
	}
}

// dropperOf returns the nearest unit that stays above a removed one, and the declaration that it has dropped.
func (r *rehearsal) dropperOf(p Pair) (*explore.Unit, object.ID) {
	for p.After == nil && p.Before != nil {
		parent := r.pairs[p.Before.Origin.Parent]
		if parent.After != nil {
			return parent.After, p.Before.Origin.ID
		}
		p = parent
	}
	return nil, object.ID{}
}

// specAfter gives a removed unit the settings with which it goes.
func (r *rehearsal) specAfter(p Pair) units.Spec {
	if p.After != nil || !p.Before.IsDeclared() {
		return p.Last().Spec
	}
	if parent, isKnown := r.pairs[p.Before.Origin.Parent]; isKnown {
		return p.Before.AsDropped(new(r.specAfter(parent)))
	}
	return p.Before.AsDropped(nil)
}

func (r *rehearsal) unitAfter(p Pair) (desired.Unit, error) {
	spec, target := r.specAfter(p), &desired.Render{Revision: revision, Namespace: p.Last().Namespace}
	if p.After != nil {
		target.Manifests, target.Declarations = r.manifestsAfter(p.After), p.After.Declarations
	}
	unit, err := r.configure(p, spec, target)
	unit.Change, unit.Removed = unit.Change.With(revision), p.After == nil
	unit.Hierarchy.NeedsConsent = unit.Removed && spec.Origin.NeedsConsent
	if dropper, dropped := r.dropperOf(p); dropper != nil {
		unit.Hierarchy.Dropper, unit.Hierarchy.Dropped = dropper.Name, dropped
	}
	return unit, err
}

// manifestsAfter puts a unit's changes on what it has applied, which has the values that a rehearsal's render lacks.
func (r *rehearsal) manifestsAfter(u *explore.Unit) (all []object.Manifest) {
	changed := sets.New[object.ID]()
	for _, c := range r.byUnit[u.Name] {
		changed.Insert(c.IDs()...)
		if c.After != nil && c.After.Unit == u {
			all = append(all, c.After.Manifest)
		}
	}
	r.applier.InventoryOf(u.Name).Each(func(e *inventory.Entry) {
		if v := e.Newest(); !v.Hook && !e.IsLeaving() && !changed.Has(e.ID) {
			all = append(all, object.Manifest{ID: e.ID, JSON: v.Manifest, Position: object.Position{File: v.Source}, Sensitive: v.Sensitive})
		}
	})
	return all
}

// IDs returns the two that the object may have in an inventory.
func (c *Change) IDs() []object.ID {
	placed := c.Last().placed()
	return []object.ID{placed, {Group: placed.Group, Kind: placed.Kind, Name: placed.Name}}
}

func (r *rehearsal) configure(p Pair, spec units.Spec, target *desired.Render) (desired.Unit, error) {
	settings := spec.Settings(r.limit)
	// Those would be read from the cluster, and only say when a change is made.
	settings.DependsOn, settings.Awaits = nil, nil
	if r.Confine != nil {
		r.Confine(p, &settings)
	}
	if err := r.applier.Unit(spec.Name).Configure(settings); err != nil {
		return desired.Unit{}, fmt.Errorf("unit %s: %w", spec.Name, err)
	}
	// The units of a change are all of one repository.
	unit := desired.Unit{Name: spec.Name, Rules: settings.Rules(), Newest: desired.Of(target), Target: desired.Of(target)}
	unit.Hierarchy = desired.Hierarchy{Parent: spec.Origin.Parent, ParentSource: spec.Origin.ParentSource, ParentUser: config.User(spec.Origin.Account), MayBeEmpty: spec.Optional}
	return unit, nil
}

// sync goes on for as long as a round changes an inventory.
func (r *rehearsal) sync(ctx context.Context, names []string) error {
	r.applier.Desire(r.Desired)
	for round, steps := 0, int64(-1); round < maxRounds && steps != r.writer.steps.Load(); round++ {
		steps = r.writer.steps.Load()
		for _, name := range names {
			unit := r.Desired.Unit(name)
			outcome, err := r.applier.Unit(name).Sync(ctx, plan.Order{Unit: name, Turn: unit.Turn, Render: unit.Target.Render, Current: true, NoHooks: true, NoWait: true})
			if err != nil {
				return fmt.Errorf("unit %s: %w", name, err)
			}
			for _, problem := range outcome.Problems {
				r.writer.conclude(problem.ID, Refuse, problem.Text)
			}
			for _, e := range r.applier.InventoryOf(name).SelectEventful(inventory.Entry.IsLeaving) {
				if e.IsHeld() {
					r.writer.conclude(e.ID, Hold, e.Removal.Hold)
				} else {
					r.writer.conclude(e.ID, Postpone, "it is paused, or waits for another unit")
				}
			}
		}
	}
	return ctx.Err()
}
