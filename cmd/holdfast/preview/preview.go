// Package preview finds out what the agent would do with the files on disk. It runs the
// agent's engine with the dry-run writer, and with the user's rights.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/engine"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/agent/upgrade"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/cluster"
	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// workingTree stands where a commit would.
const workingTree = "working-tree"

// Options say what to preview.
type Options struct {
	// Client has the user's rights, and Agent is what the agent's record says of its flags.
	Client *control.Client
	Agent  record.Settings
	// Tree has the files that stand for the agent's repository.
	Tree render.Tree
	Home declared.Home
	// Units are the names, globs and declarations of the units to show. Empty means all.
	Units []string
	// Poll reads a unit's own source, and Render renders a tree with the user's keys.
	Poll   func(context.Context, config.Source) (sources.Snapshot, error)
	Render func(context.Context, render.Tree, config.Unit, declared.Home, render.Environment) (units.Rendered, error)
}

// preview is one run of the engine. Only the signals of its syncs come from other goroutines.
type preview struct {
	Options
	engine  *engine.Engine
	dryRun  *cluster.DryRun
	records records

	mu sync.Mutex
	// due are the units that want a task.
	due           sets.Set[string]
	failedRepairs []string

	// renders has the last render of each unit's newest files.
	renders map[string]units.Rendered
	// seen has all units that there have been, and before the state in which the agent has each.
	seen   sets.Set[string]
	before map[string]inventory.Meta
	// unread says why a unit's own source has not been read.
	unread map[string]error
	// waits has the reason for which each unit would stay as it is for now.
	waits            map[string]record.Reason
	isPastFirstStage bool
	changes          []diff.Change
}

// Run changes nothing in the cluster.
func Run(ctx context.Context, options Options) (diff.Report, error) {
	p := &preview{Options: options, due: sets.New[string](), seen: sets.New[string](), before: map[string]inventory.Meta{}, renders: map[string]units.Rendered{}, unread: map[string]error{}, waits: map[string]record.Reason{}}
	if err := p.open(ctx); err != nil {
		return diff.Report{}, err
	}
	if err := p.takeUpTree(); err != nil {
		return diff.Report{}, err
	}
	standing := p.standingDrift()
	report, err := p.runStages(ctx)
	report.Drift = standing
	return report, err
}

// standingDrift returns what the agent has found unlike git, and leaves so.
func (p *preview) standingDrift() (found []string) {
	for _, unit := range slices.Sorted(maps.Keys(p.records.byUnit)) {
		if !p.isCompared(unit) {
			continue
		}
		for _, drift := range record.Read(p.records.Get(unit)).Standing {
			found = append(found, "unit "+unit+": "+drift.String())
		}
	}
	return found
}

// open reads the agent's records and stores.
func (p *preview) open(ctx context.Context) (err error) {
	name, namespace := p.Client.Agent, p.Client.Namespace
	managers := fields.Managers{Ours: fields.AgentManager(namespace, name), Interactive: *cmp.Or(p.Agent.InteractiveManagers, &fields.UsualInteractive)}
	var stores []apply.Saved
	p.dryRun, stores, err = cluster.OpenDryRun(ctx, p.Client.Config, cluster.Options{Name: name, Namespace: namespace, Managers: managers})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the agent's plan needs its store, and so the right to list Secrets in %s; diff --against REF needs none", namespace)
	} else if err != nil {
		return err
	}
	p.dryRun.IsWanted = p.isCompared
	upgrade.Stores(stores, namespace)
	for _, saved := range stores {
		p.before[saved.Inventory.Name()] = saved.Inventory.Meta()
	}
	applier := apply.New(p.dryRun, stores, apply.Options{
		Name: name, Namespace: namespace, Namespaces: p.Agent.Namespaces, Managers: managers, IsDryRun: true,
		Signals: apply.Signals{Sync: p.queue, Poll: func() {}, Repair: func(object.ID) {}, Status: func(string) {}, Kinds: func() {}},
	})
	if p.records, err = readRecords(ctx, p.Client); err != nil {
		return err
	}
	p.engine = engine.New(applier, engine.Options{Records: &p.records, Secrets: p.Agent.Secrets, LastRelease: p.dryRun.LastRelease})
	_, err = p.step(p.engine.Opened())
	return err
}

// takeUpTree gives the engine the files as a commit that changes every unit, since another unit may need what one declares.
func (p *preview) takeUpTree() error {
	known := p.engine.Known()
	commit, err := units.Read(sources.Snapshot{Revision: workingTree, Tree: p.Tree}, p.Home, units.Commit{}, known)
	if err != nil {
		return err
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(known)), slices.Collect(maps.Keys(commit.Digests))) {
		commit.Changed[name] = true
	}
	_, err = p.step(lifecycle.Polled{Round: p.engine.NextRound(), Home: p.Home, Head: workingTree, Commit: &commit, IsSettled: func(string) bool { return false }})
	return err
}

// step returns the task that an event has called for, if any. What the agent would try again later is not tried again.
func (p *preview) step(event lifecycle.Event) (task lifecycle.Action, err error) {
	actions, err := p.engine.Step(event, time.Now())
	for _, action := range actions {
		switch a := action.(type) {
		case lifecycle.Render, lifecycle.Sync:
			task = a
		case lifecycle.Queue:
			if a.After == 0 {
				p.queue(a.Unit)
			}
		}
	}
	return task, err
}

func (p *preview) queue(unit string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due.Insert(unit)
}

// isSelected reports whether the user has asked for a unit.
func (p *preview) isSelected(u *rollout.Unit) bool {
	return config.Selects(p.Units, u.Name) || slices.ContainsFunc(p.Units, record.DeclarationOf(u.Spec.Origin).Is)
}

func (p *preview) isCompared(name string) bool {
	u := p.engine.Unit(name)
	return u != nil && p.isSelected(u) && (p.unread[name] == nil || u.Listing == rollout.Removed)
}
