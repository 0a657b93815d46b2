// Package engine joins the lifecycle, which decides, to the Applier, which syncs. The agent,
// holdfast diff and the simulation each run one. They differ in the apply.Writer that they
// give it, and in how they schedule its tasks.
package engine

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/upgrade"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Engine is not safe for concurrent use, but for Render and Sync.
type Engine struct {
	*lifecycle.Machine
	Applier *apply.Applier
	options Options
}

// Options are what an Engine needs beside its Applier.
type Options struct {
	Records lifecycle.Records
	// Secrets are those that the agent's flags name.
	Secrets []string
	// LastRelease returns the newest revision of a unit's release. Only Render needs it.
	LastRelease func(context.Context, *apply.Unit, release.Address) (release.Release, error)
}

// New returns an Engine whose first event must be that of Opened.
func New(applier *apply.Applier, options Options) *Engine {
	return &Engine{Machine: lifecycle.New(applier, options.Records, applier.Namespace()), Applier: applier, options: options}
}

// Opened returns the event that tells of the units' stores.
func (e *Engine) Opened() (opened lifecycle.Opened) {
	for _, u := range e.Applier.Units() {
		opened.Stores = append(opened.Stores, lifecycle.OpenedStore{Unit: u.Name(), Damage: u.Damage(), Refused: u.Refused() != nil, Status: u.Status()})
	}
	return opened
}

// Step takes in an event, and carries out what the lifecycle asks of the Applier. It returns all actions,
// since the caller has to carry out the others. None of this waits for anything.
func (e *Engine) Step(event lifecycle.Event, now time.Time) (actions []lifecycle.Action, err error) {
	actions = e.Machine.Step(event, now)
	for _, action := range actions {
		switch a := action.(type) {
		case lifecycle.Amend:
			e.Applier.Unit(a.Unit).Amend(a.Change)
		case lifecycle.Desire:
			e.Applier.Desire(a.State)
		case lifecycle.Configure:
			if failure := e.Applier.Unit(a.Unit).Configure(a.Settings); failure != nil {
				err = fmt.Errorf("unit %s: %w", a.Unit, failure)
			}
		case lifecycle.Relisted:
			e.Applier.SetCredentials(e.credentials())
		case lifecycle.Drop:
			// A unit that the same event has declared again goes on with the emptied inventory.
			if e.Unit(a.Unit) == nil {
				e.Applier.Drop(a.Unit)
			}
		}
	}
	return actions, err
}

// credentials returns the Secrets that the agent cannot work without.
func (e *Engine) credentials() []string {
	names := slices.Concat(e.options.Secrets, []string{e.Promoter.Settings.Secret, e.Promoter.Settings.VerifySecret})
	for _, u := range e.Units() {
		if u.Listing != rollout.Removed {
			names = append(append(names, u.Spec.Secrets()...), u.InForce().Secrets()...)
		}
	}
	return names
}

// Render carries out a task with the settings that its tree has. It adds to the environment
// the history of the unit's release, and the inputs that come from the desired state.
func (e *Engine) Render(task lifecycle.Render, settings config.Unit, env render.Environment, run func(render.Environment) (units.Rendered, error)) lifecycle.Rendered {
	u, cluster := e.Applier.Unit(task.Unit), &inputs.Cluster{Cluster: watchedCluster{env.Cluster, e.Applier}, Declared: task.Inputs}
	history := release.History{Rerun: task.Rerun, Last: func(ctx context.Context, at release.Address) (release.Release, error) {
		if lost := task.Recorded; lost.Revision > 0 {
			return release.Numbered(lost.Revision), nil
		}
		return e.options.LastRelease(ctx, u, at)
	}}
	result, err := upgrade.WithRelease(u.Inventory(), settings.Namespace, history, func(history release.History) (units.Rendered, error) {
		env.Cluster, env.History = cluster, history
		result, err := run(env)
		if err != nil && settings.StrictVars && e.learnOwnInputs(u, cluster, settings, env, run) {
			return run(env)
		}
		return result, err
	})
	for _, fact := range result.Inputs.Facts {
		if fact.Kind == render.FactAPI {
			cluster.Note("the API "+fact.Name, fact.Value == "true")
		}
	}
	return lifecycle.Rendered{Task: task, Settings: settings, Result: result, Outside: cluster.Outside, Err: err}
}

// learnOwnInputs is for a commit that adds a variable both to a unit's manifests and to its own ConfigMap. Only a
// lenient render shows that ConfigMap. It reports whether the cluster now answers with anything new.
func (e *Engine) learnOwnInputs(u *apply.Unit, cluster *inputs.Cluster, settings config.Unit, env render.Environment, run func(render.Environment) (units.Rendered, error)) (isNew bool) {
	own := map[object.ID]render.Data{}
	for input := range cluster.Declared {
		id := inputs.IDOf(input, e.Applier.Namespace())
		if _, isOwn := u.Inventory().Get(id); isOwn {
			own[id] = input
		}
	}
	if len(own) == 0 {
		return false
	}
	env.IsLenient, env.Memo = true, nil
	lenient, _ := run(env) // The caller has the strict one's error.
	found, declared := &desired.Render{Manifests: lenient.Manifests, Namespace: settings.Namespace}, maps.Clone(cluster.Declared)
	for id, input := range own {
		if m := found.Manifest(id); m != nil {
			data, isGits := inputs.DataOf(id, m.JSON)
			if isGits && !reflect.DeepEqual(data, declared[input].Data) {
				declared[input], isNew = inputs.Content{Data: data, Dropped: declared[input].Dropped}, true
			}
		}
	}
	cluster.Declared = declared
	return isNew
}

// watchedCluster gives a render no ConfigMap or Secret from a namespace that the agent does not watch, other than its own.
type watchedCluster struct {
	render.Cluster
	applier *apply.Applier
}

func (c watchedCluster) Data(ctx context.Context, kind, name string) (map[string][]byte, bool, error) {
	own := c.applier.Namespace()
	if namespace := inputs.IDOf(render.Data{Kind: kind, Name: name}, own).Namespace; namespace != own {
		if err := c.applier.CheckNamespace(namespace); err != nil {
			return nil, false, err
		}
	}
	return c.Cluster.Data(ctx, kind, name)
}

// Sync carries out a task. The caller adds the unit's Status to the event, at the moment that it takes that in.
func (e *Engine) Sync(ctx context.Context, task lifecycle.Sync) lifecycle.Synced {
	u, synced := e.Applier.Unit(task.Order.Unit), lifecycle.Synced{Task: task}
	switch {
	case task.Custody == custody.Returned:
		synced.Err = u.Abandon(ctx)
	case task.Custody == custody.Theirs:
	case task.Examine != nil:
		synced.Adoption, synced.Err = examine(ctx, u, task)
	default:
		synced.Outcome, synced.Err = u.Sync(ctx, task.Order)
		synced.Outcome.Locate(task.Order.Render)
	}
	if task.Retire && synced.Err == nil && !synced.Outcome.Interrupted && ctx.Err() == nil {
		synced.Retired, synced.Err = u.Destroy(ctx)
	}
	return synced
}

func examine(ctx context.Context, u *apply.Unit, task lifecycle.Sync) (rollout.Adoption, error) {
	order := task.Order
	order.Render = task.Examine
	switch changes, err := u.WouldChange(ctx, order); {
	case err != nil:
		return rollout.Unexamined, err
	case changes:
		return rollout.ChangesSomething, nil
	default:
		return rollout.ChangesNothing, nil
	}
}
