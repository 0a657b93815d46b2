// Package pipeline turns a file tree into a complete set of objects, or into an error that names a file and line.
//
// Kustomizations and charts are built in child processes of the running binary,
// so a program that renders must call [ServeIfWorker] first in main.
package pipeline

import (
	"cmp"
	"context"

	"github.com/holdfast-gitops/holdfast/interop/renderers"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/folder"
	"github.com/holdfast-gitops/holdfast/render/helm"
	"github.com/holdfast-gitops/holdfast/render/kustomize"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// ServeIfWorker returns at once in an ordinary process. In a process that a
// Renderer started, it serves builds and then exits.
func ServeIfWorker() { worker.ServeIfChild() }

// Renderer renders units. It is safe for concurrent use.
type Renderer struct {
	workers *worker.Pool
}

// New returns a Renderer. Close it to end its workers.
func New() *Renderer {
	return &Renderer{workers: worker.NewPool()}
}

// Close ends the workers. No render may be running.
func (r *Renderer) Close() { r.workers.Close() }

// Render renders a unit. With an error, the Result has no manifests, and has
// Inputs only if the same inputs are bound to fail again.
func (r *Renderer) Render(ctx context.Context, tree render.Tree, unit render.Unit, env render.Environment) (result render.Result, err error) {
	err = r.workers.Do(ctx, env.Tenant, func(ctx context.Context, workers *worker.Client) (err error) {
		result, err = renderWith(ctx, workers, tree, unit, env)
		return err
	})
	return result, err
}

// Survey returns inputs for a unit that is not to be rendered. They are blank if they cannot be told.
func (r *Renderer) Survey(ctx context.Context, tree render.Tree, unit render.Unit, env render.Environment, earlier render.Inputs) (inputs render.Inputs) {
	_ = r.workers.Do(ctx, env.Tenant, func(ctx context.Context, workers *worker.Client) error {
		j := render.NewJob(ctx, workers, tree, unit, env)
		j.Survey(ctx, earlier)
		result, err := j.Result(ctx, nil)
		inputs = result.Inputs
		return err
	})
	return inputs
}

func renderWith(ctx context.Context, workers *worker.Client, tree render.Tree, unit render.Unit, env render.Environment) (render.Result, error) {
	first := render.NewJob(ctx, workers, tree, unit, env)
	err := run(ctx, first)
	// Only a render shows which files are those of declared units, and which objects a patch has renamed.
	claimed := folder.Claims(first)
	if len(claimed) == 0 && (err != nil || !helm.FollowRenames(first)) {
		return first.Result(ctx, err)
	}
	second := render.NewJob(ctx, workers, tree, unit, env)
	second.Marked = first.Marked
	for _, name := range claimed {
		second.Visited[name] = true
	}
	return second.Result(ctx, run(ctx, second))
}

func run(ctx context.Context, j *render.Job) error {
	if err := j.FetchIncludes(ctx); err != nil {
		return err
	}
	if j.Unit.Derived.EachFolder {
		return folder.ListGlob(j)
	}
	if err := j.LoadVars(ctx); err != nil {
		return err
	}
	j.OpenMemo()
	defer j.CloseMemo()
	if isTools, err := renderers.Render(ctx, j); isTools {
		if err != nil {
			return err
		}
		return j.ReadAsItsTool()
	}
	if err := read(ctx, j); err != nil {
		return err
	}
	if err := kustomize.ApplyOverlays(ctx, j); err != nil {
		return err
	}
	if err := j.Envsubst(); err != nil {
		return err
	}
	if err := j.AddMetadata(); err != nil {
		return err
	}
	return j.ReadAsItsTool()
}

// read adds the objects of the unit's chart and of its folder. It may have both.
func read(ctx context.Context, j *render.Job) error {
	if j.Unit.Plugin != nil {
		return cmp.Or(renderers.ReadByPlugin(ctx, j), j.CheckUnique())
	}
	folder.ClaimOwnFiles(j)
	hasRemoteChart := j.Unit.Helm != nil && j.Unit.Helm.Chart != ""
	if hasRemoteChart {
		if err := helm.RenderRemote(ctx, j); err != nil {
			return err
		}
	}
	if !hasRemoteChart || j.Unit.Path != "" {
		if err := folder.Read(ctx, j); err != nil {
			return err
		}
	}
	return j.CheckUnique()
}
