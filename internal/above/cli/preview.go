package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/catalog"
	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/control"
	"github.com/holdfast-gitops/holdfast/internal/above/diff"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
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
	// faults say why units do not render.
	faults map[string]error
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
	r := &rehearsal{workspace: w, client: client, renders: map[string]*apply.Render{}, secrets: map[string]render.Secrets{}, faults: map[string]error{}}
	r.applier, err = apply.Open(ctx, client.Config, apply.Options{
		Name: client.Agent, Namespace: client.Namespace, Namespaces: view.Agent.Settings.Namespaces, Preview: true,
		InteractiveManagers: agent.Defaults().InteractiveManagers,
	})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the agent's plan needs its store, and so the right to list Secrets in %s; diff --against REF needs none", client.Namespace)
	} else if err != nil {
		return err
	}
	commit, err := catalog.Read(sources.Snapshot{Tree: sources.Folder(at.root)}, at.path, catalog.Commit{}, r.known())
	if err != nil {
		return err
	}
	if err := r.declare(ctx, commit.Tree, commit.Config, view, report); err != nil {
		return err
	}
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

// known lets the catalog refuse what the agent would, such as a holdfast.yaml that has vanished.
func (r *rehearsal) known() map[string]catalog.Known {
	known := map[string]catalog.Known{}
	for _, u := range r.applier.Units() {
		var spec catalog.Spec
		_ = json.Unmarshal(u.Settings().Caller, &spec) // Without settings there is nothing to refuse.
		known[u.Name()] = catalog.Known{File: spec.File, HealthChecks: spec.HealthChecks}
	}
	return known
}

// declare tells every unit its render, since each decides what its siblings may delete.
func (r *rehearsal) declare(ctx context.Context, tree render.Tree, loaded config.Config, view control.View, report *diff.Report) error {
	credentials := view.Agent.Settings.Secrets
	for _, u := range r.applier.Units() {
		if !slices.ContainsFunc(loaded.Units, func(spec config.Unit) bool { return spec.Name == u.Name() }) {
			u.Know(apply.Removed)
			r.renders[u.Name()] = &apply.Render{Revision: workingTree}
		}
	}
	var rendered []config.Unit
	for _, spec := range loaded.Units {
		u := r.applier.Unit(spec.Name)
		if credentials = append(credentials, spec.Secrets()...); u.Configure(spec.Settings(loaded.PruneLimit)) != nil || spec.Source != nil {
			// A new one may be a renamed one, whose objects are not going anywhere.
			if u.Progress().Revision != "" {
				u.Know(apply.AsApplied)
			}
			report.Skipped = append(report.Skipped, "unit "+spec.Name+": it has its own source")
			continue
		}
		rendered = append(rendered, spec)
	}
	r.renderAll(ctx, tree, rendered)
	for _, spec := range rendered {
		u := r.applier.Unit(spec.Name)
		if err := errors.Join(r.faults[spec.Name], loaded.Blocked[spec.Name]); err != nil {
			u.Know(apply.Broken)
			delete(r.renders, spec.Name)
			report.Problems = append(report.Problems, "unit "+spec.Name+": "+err.Error())
			continue
		}
		u.Declare(r.renders[spec.Name])
	}
	r.applier.SetCredentials(credentials)
	return ctx.Err()
}

// renderAll renders a unit again when another turns out to declare its variables or values.
func (r *rehearsal) renderAll(ctx context.Context, tree render.Tree, units []config.Unit) {
	given := map[string]map[render.Data]map[string][]byte{}
	for range maxRounds {
		declared := declaredData{}
		for _, made := range r.renders {
			declared.add(made.Manifests, made.Namespace)
		}
		for _, spec := range units {
			used := declared.usedBy(spec, r.client.Namespace)
			if before, isRendered := given[spec.Name]; !isRendered || !reflect.DeepEqual(before, used) {
				given[spec.Name] = used
				r.render(ctx, tree, spec, used)
			}
		}
	}
}

func (r *rehearsal) render(ctx context.Context, tree render.Tree, spec config.Unit, declared map[render.Data]map[string][]byte) {
	u := r.applier.Unit(spec.Name)
	env := render.Environment{Fetcher: r.workspace, Cluster: liveCluster{r, u, declared}, History: u.History(spec.Namespace)}
	result, err := r.renderer.Render(ctx, tree, spec.Render(), env)
	r.faults[spec.Name], r.secrets[spec.Name] = err, result.Secrets
	r.renders[spec.Name] = &apply.Render{Revision: workingTree, Manifests: result.Manifests, Namespace: spec.Namespace, Release: result.Release}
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
	// declared is what other units are about to apply.
	declared map[render.Data]map[string][]byte
}

func (c liveCluster) Data(ctx context.Context, kind, name string) (map[string][]byte, bool, error) {
	if content, found := c.declared[render.Data{Kind: kind, Name: name}]; found {
		return content, true, nil
	}
	if kind == "Secret" {
		secret, err := c.client.CoreV1().Secrets(c.client.Namespace).Get(ctx, name, metav1.GetOptions{})
		return secret.Data, err == nil, ctrlclient.IgnoreNotFound(err)
	}
	configMap, err := c.client.CoreV1().ConfigMaps(c.client.Namespace).Get(ctx, name, metav1.GetOptions{})
	return cluster.DataOf(configMap), err == nil, ctrlclient.IgnoreNotFound(err)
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
