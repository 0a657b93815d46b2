package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/explore"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// workingTree stands where a commit would.
const workingTree = "working-tree"

// rehearsal is the agent's work on the files on disk, with the user's rights.
type rehearsal struct {
	*workspace
	client  *control.Client
	applier *apply.Applier
	renders map[string]*apply.Render
	secrets map[string]render.Secrets
}

func (o *diffOptions) preview(cmd *cobra.Command, w *workspace, at place, dirIsGiven bool, report *diff.Report) error {
	ctx := cmd.Context()
	client, view, _, err := o.load(cmd, "")
	if err != nil {
		return fmt.Errorf("%w; diff --against REF needs no cluster", err)
	}
	if view.Agent.State == "" && !dirIsGiven {
		return errors.New("the agent has not reported yet, so its path is unknown; wait for its pod, or give the folder")
	}
	if agents := path.Join(".", view.Agent.Settings.Path); !dirIsGiven && at.inRepository {
		at.path = agents
	} else if at.inRepository && at.path != agents && view.Agent.State != "" {
		cmd.PrintErrln(prose.Line(fmt.Sprintf("warning: this is the plan for moving the agent from the path %s to %s; to see one unit, give --unit", agents, at.path), maxLine))
	}
	r := &rehearsal{workspace: w, client: client, renders: map[string]*apply.Render{}, secrets: map[string]render.Secrets{}}
	r.applier, err = apply.Open(ctx, client.Config, apply.Options{
		Name: client.Agent, Namespace: client.Namespace, Namespaces: view.Agent.Settings.Namespaces, Preview: true,
		InteractiveManagers: agent.Defaults().InteractiveManagers,
	})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the agent's plan needs its store, and so the right to list Secrets in %s; diff --against REF needs none", client.Namespace)
	} else if err != nil {
		return err
	}
	home := agentsHome(w.homeAt(at), view.Agent.Settings)
	commit, err := units.Read(sources.Snapshot{Tree: sources.Folder(at.root)}, home, units.Commit{}, r.known())
	if err != nil {
		return err
	}
	all := r.explore(ctx, commit, home)
	r.declare(all, commit.PruneLimit, view, report)
	if err := ctx.Err(); err != nil {
		return err
	}
	o.units = asNames(o.units, all)
	r.noteTakeover(ctx, all, o.units, report)
	var names []string
	for _, u := range r.applier.Units() {
		names = append(names, u.Name())
	}
	if err := config.CheckGlobs(o.units, names); err != nil {
		return err
	}
	for _, u := range r.applier.Units() {
		if r.renders[u.Name()] != nil && config.Selects(o.units, u.Name()) {
			// While it is suspended, drift waits too.
			status, _ := view.Unit(u.Name())
			if err := r.preview(ctx, u, status.State == record.Suspended, report); err != nil {
				return fmt.Errorf("unit %s: %w", u.Name(), err)
			}
		}
	}
	return nil
}

// agentsHome knows the repository as the agent does, so that the same sources count as its own.
func agentsHome(checkout declared.Home, agent record.Settings) declared.Home {
	if len(checkout.Read) == 0 {
		checkout.Read = agent.Read
	}
	checkout.Cluster.Name = cmp.Or(checkout.Cluster.Name, agent.Cluster)
	if len(agent.Refs) > 0 {
		checkout.URL, checkout.Refs, checkout.IsCheckout, checkout.IsVerified = agent.Source, agent.Refs, false, agent.IsVerified
	}
	return checkout
}

// known lets the catalog refuse what the agent would, such as a holdfast.yaml that has vanished.
func (r *rehearsal) known() map[string]units.Known {
	known := map[string]units.Known{}
	for _, u := range r.applier.Units() {
		var spec units.Spec
		_ = json.Unmarshal(u.Settings().Caller, &spec) // Without settings there is nothing to refuse.
		known[u.Name()] = units.Known{Spec: spec}
	}
	return known
}

// explore renders all units. Those that the commit does not list are known as removed
// first, since a renamed unit takes its release from one of them.
func (r *rehearsal) explore(ctx context.Context, commit units.Commit, home declared.Home) []*explore.Unit {
	explorer := explore.Explorer{Home: home, Namespace: r.client.Namespace, ListedTakeData: true}
	known := r.known()
	for _, u := range r.applier.Units() {
		_, isListed := commit.Digests[u.Name()]
		switch spec := known[u.Name()].Spec; {
		case isListed:
		case spec.IsDeclared():
			explorer.Earlier = append(explorer.Earlier, spec)
		default:
			u.Know(apply.Removed)
		}
	}
	explorer.Render = func(ctx context.Context, spec units.Spec, home declared.Home, data explore.Data) explore.Outcome {
		u := r.applier.Unit(spec.Name)
		if err := u.Configure(spec.Settings(commit.PruneLimit)); err != nil {
			return explore.Outcome{Err: err}
		}
		env := render.Environment{Cluster: liveCluster{r, u, data}, History: u.History(spec.Namespace)}
		return r.render(ctx, commit.Tree, home, spec, env)
	}
	return explorer.Explore(ctx, commit.Config)
}

// declare tells every unit its render, since each decides what its siblings may delete.
func (r *rehearsal) declare(all []*explore.Unit, limit config.PruneLimit, view control.View, report *diff.Report) {
	credentials, specs, remains := view.Agent.Settings.Secrets, map[string]*units.Spec{}, map[string]bool{}
	for _, found := range all {
		u := r.applier.Unit(found.Name)
		specs[found.Name], remains[found.Name] = &found.Spec, !found.IsDropped
		credentials = append(credentials, found.Spec.Secrets()...)
		for _, fault := range found.Faults {
			report.Problems = append(report.Problems, "unit "+found.Name+": "+fault.Error())
		}
		switch {
		case found.IsDropped:
			found.Spec = found.AsDropped(specs[found.Origin.Parent])
			_ = u.Configure(found.Settings(limit)) // The agent has had the same settings.
		case found.Err != nil:
			u.Know(apply.Broken)
			report.Problems = append(report.Problems, "unit "+found.Name+": "+found.Err.Error())
		case found.Skipped != "":
			r.passOver(u, found.Skipped, report)
		case found.Origin.Suspended:
			r.passOver(u, "git has it suspended", report)
		default:
			r.secrets[found.Name] = found.Result.Secrets
			r.renders[found.Name] = &apply.Render{Revision: workingTree, Manifests: found.Manifests, Declarations: found.Declarations, Namespace: found.Namespace, Release: found.Release}
			u.Declare(r.renders[found.Name])
		}
	}
	for _, u := range r.applier.Units() {
		if !remains[u.Name()] {
			u.Know(apply.Removed)
			r.renders[u.Name()] = &apply.Render{Revision: workingTree}
		}
	}
	r.applier.SetCredentials(credentials)
}

func (r *rehearsal) passOver(u *apply.Unit, why string, report *diff.Report) {
	// A new one may be a renamed one, whose objects are not going anywhere.
	if u.Progress().Revision != "" {
		u.Know(apply.AsApplied)
	}
	report.Skipped = append(report.Skipped, "unit "+u.Name()+": "+why)
}

// noteTakeover says what stands between the units and the tool that they come from.
func (r *rehearsal) noteTakeover(ctx context.Context, all []*explore.Unit, wanted []string, report *diff.Report) {
	rival, isRivalNamed := takeover.New(r.client.Client), false
	for _, u := range all {
		if r.renders[u.Name] == nil || u.IsDropped || !config.Selects(wanted, u.Name) {
			continue
		}
		if r.applier.Unit(u.Name).Progress().Revision == "" {
			report.Notices = append(report.Notices, rival.Strays(ctx, u.Spec, u.Rendered)...)
		}
		if isRivalNamed {
			continue
		}
		if why := rival.StillApplies(ctx, u.Spec); why != "" {
			report.Notices, isRivalNamed = append(report.Notices, why), true
		}
	}
}

func (r *rehearsal) preview(ctx context.Context, u *apply.Unit, everything bool, report *diff.Report) error {
	effects, problems, err := u.Preview(ctx, r.renders[u.Name()], everything)
	secrets := r.secrets[u.Name()]
	for _, e := range effects {
		departs := diff.Departing(e.Before, e.After)
		text := diff.Text(e.Before, e.After, func(value string) bool { return secrets.Holds(value) || e.WasSensitive && departs(value) })
		report.Changes = append(report.Changes, diff.Change{Unit: u.Name(), Action: string(e.Action), Object: e.ID, Why: secrets.MaskText(e.Why), Diff: text})
	}
	for _, p := range problems {
		p.Text = secrets.MaskText(p.Text)
		report.Problems = append(report.Problems, p.String())
	}
	return err
}

// liveCluster answers one unit's render.
type liveCluster struct {
	*rehearsal
	unit *apply.Unit
	// declared is what other all are about to apply.
	declared explore.Data
}

func (c liveCluster) Data(ctx context.Context, kind, name string) (map[string][]byte, bool, error) {
	if content, found := c.declared[render.Data{Kind: kind, Name: name}]; found {
		return content, true, nil
	}
	namespace := c.client.Namespace
	if strings.Contains(name, "/") {
		namespace, name, _ = strings.Cut(name, "/")
	}
	return c.client.Data(ctx, kind, namespace, name)
}

func (c liveCluster) Capabilities(ctx context.Context) (served render.Capabilities, err error) {
	if served.KubeVersion, err = c.client.Version(ctx); err == nil {
		served.APIVersions, served.Down, err = c.applier.APIs(ctx, time.Time{})
	}
	return served, err
}

func (c liveCluster) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (json.RawMessage, error) {
	return c.unit.Lookup(ctx, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
}
