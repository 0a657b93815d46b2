// Package render turns a file tree into a complete set of objects, or into an
// error that names a file and line. It has no client for a cluster or a remote:
// what it needs of those it asks of its [Environment].
//
// Kustomizations and charts are built in child processes of the running binary,
// so a program that renders must call [ServeIfWorker] first in main.
package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
	"github.com/holdfast-gitops/holdfast/render/sops"
	"github.com/holdfast-gitops/holdfast/render/vars"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// Limits on one unit.
const (
	maxObjects = 50_000
	maxOutput  = worker.MaxOutput
)

// ServeIfWorker returns at once in an ordinary process. In a process that a
// Renderer started, it serves builds and then exits.
func ServeIfWorker() { worker.ServeIfChild() }

// Tree is a read-only file tree, as package sources provides it.
type Tree interface {
	Stat(name string) (mode fs.FileMode, hash string, err error)
	List(name string) ([]string, error)
	Read(name string) ([]byte, error)
}

// Result is a unit's render.
type Result struct {
	Manifests []object.Manifest
	// Skipped lists the files and folders that were passed over, with reasons.
	Skipped []string
	// Notices are sentences about what deserves attention and stopped nothing.
	Notices []string
	Inputs  Inputs
	Secrets Secrets
	// Release is the revision of the unit's chart. It is for the agent, and is no part of the stable API.
	Release *release.Release
}

// Renderer renders units. It is safe for concurrent use.
type Renderer struct {
	workers *worker.Pool
}

// New returns a Renderer. Close it to end its workers.
func New() *Renderer {
	return &Renderer{workers: worker.NewPool(worker.Limits{})}
}

// Close ends the workers. No render may be running.
func (r *Renderer) Close() { r.workers.Close() }

// Render renders a unit. With an error, the Result has no manifests, and has
// Inputs only if the same inputs are bound to fail again.
func (r *Renderer) Render(ctx context.Context, tree Tree, unit Unit, env Environment) (Result, error) {
	j, err := r.run(ctx, tree, unit, env)
	// A chart that was applied before revisions were counted begins with them only when it changes.
	if j.followsUncounted && env.History.Rerun == "" {
		asBefore := env
		asBefore.History = release.History{}
		if same, err := r.run(ctx, tree, unit, asBefore); err == nil && env.History.HasBegun(same.manifests) {
			same.release = nil
			return same.result(ctx, nil)
		}
	}
	return j.result(ctx, err)
}

func (r *Renderer) run(ctx context.Context, tree Tree, unit Unit, env Environment) (*job, error) {
	j := r.newJob(tree, unit, env, map[string]object.ID{})
	err := j.run(ctx)
	claimed := j.claims()
	if len(claimed) > 0 || err == nil && j.followRenames() {
		j = r.newJob(tree, unit, env, j.marked)
		for _, name := range claimed {
			j.visited[name] = true
		}
		err = j.run(ctx)
	}
	return j, err
}

func (j *job) result(ctx context.Context, err error) (Result, error) {
	err = j.explain(err)
	inputs := Inputs{Files: j.files.repository.Probed(), Folders: j.folders, ChartFolders: j.chartFolders, Facts: j.facts, IsComposed: len(j.unit.Foreign.View.Copies) > 0}
	var unreadable error
	inputs.Digest, unreadable = inputs.digest(j.files.repository, j.unit)
	switch {
	case err == nil && unreadable == nil:
		for i := 0; len(j.secrets) > 0 && i < len(j.manifests); i++ {
			j.manifests[i].Sensitive = j.manifests[i].ID.Kind == kindSecret || j.secrets.In(string(j.manifests[i].JSON))
		}
		j.noticeRemarks()
		return Result{Manifests: j.manifests, Skipped: j.skipped, Notices: j.notices, Inputs: inputs, Secrets: Secrets{j.secrets}, Release: j.release}, nil
	case err == nil:
		return Result{}, unreadable
	case unreadable != nil || j.unsure || j.files.Damaged() || ctx.Err() != nil || errors.Is(err, worker.ErrAborted):
		return Result{}, err
	default:
		return Result{Inputs: inputs}, err
	}
}

func (r *Renderer) newJob(tree Tree, unit Unit, env Environment, marked map[string]object.ID) *job {
	return &job{
		Renderer: r, unit: unit, files: &space{repository: files.NewReader(unit.Foreign.View.Over(tree)), made: map[string][]byte{}}, outside: outside{Environment: env},
		secrets: redact.Values{}, visited: map[string]bool{}, marked: marked,
	}
}

// job is one render in progress.
type job struct {
	*Renderer
	unit  Unit
	files *space
	outside

	// vars is nil while substitution is off, and keys until a file needs them.
	vars *vars.Set
	keys *sops.Keys
	// secrets holds what was decrypted or read from a Secret.
	secrets redact.Values

	folders, chartFolders []string
	visited               map[string]bool
	builds                []build
	// marked says under which name each object with generated values is live.
	marked   map[string]object.ID
	releases int
	// release is that of the unit's own chart, and followsUncounted is set if it is the first to be counted.
	release          *release.Release
	followsUncounted bool
	// hasChart is set once the unit's own chart is being rendered.
	hasChart bool
	// earlier and parsed are the plain files of the last render and of this one.
	// unusual counts decryptions and notices, which a file must have each time.
	earlier, parsed Memo
	unusual         int
	// jsonnet is the first Jsonnet file that was met.
	jsonnet string

	manifests        []object.Manifest
	remarks          []remark
	size             int
	skipped, notices []string
}

func (j *job) run(ctx context.Context) error {
	if j.unit.Foreign.EachFolder {
		return j.listFolders()
	}
	for _, secret := range j.unit.Foreign.Secrets {
		j.secrets.Add(secret)
	}
	if err := j.loadVars(ctx); err != nil {
		return err
	}
	j.openMemo()
	defer j.closeMemo()
	if set := j.unit.Foreign.Set; set != nil {
		return j.evaluateSet(ctx, *set)
	}
	if app := j.unit.Foreign.Application; app != nil {
		return j.readApplication(ctx, *app)
	}
	j.claimOwnFiles()
	if h := j.unit.Helm; h != nil && h.Chart != "" {
		if err := j.renderRemoteChart(ctx); err != nil {
			return err
		}
	}
	if h := j.unit.Helm; h == nil || h.Chart == "" || j.unit.Path != "" {
		if err := j.readRoot(ctx, path.Clean(j.unit.Path)); err != nil {
			return err
		}
	}
	if err := j.checkUnique(); err != nil {
		return err
	}
	if err := j.applyOverlays(ctx); err != nil {
		return err
	}
	if err := j.substituteAsFlux(); err != nil {
		return err
	}
	j.addMetadata()
	return nil
}

// claimOwnFiles keeps values and patches from being taken for manifests.
func (j *job) claimOwnFiles() {
	var names []string
	if j.unit.Helm != nil {
		names = slices.Clone(j.unit.Helm.ValuesFiles)
	}
	for _, patch := range j.unit.Patches {
		names = append(names, patch.Path)
	}
	for _, name := range names {
		if resolved, isDir, err := j.files.Resolve(name); err == nil && !isDir {
			j.visited[resolved] = true
		}
	}
}

func (j *job) add(manifests []object.Manifest, remarks []remark) error {
	j.remarks = append(j.remarks, remarks...)
	for _, m := range manifests {
		m.Position.File = j.files.display(m.Position.File)
		j.manifests, j.size = append(j.manifests, m), j.size+len(m.JSON)
		if len(j.manifests) > maxObjects || j.size > maxOutput {
			return files.Errorf(m.Position, "the unit has more than the limit of %d objects or %d MiB; split it", maxObjects, maxOutput>>20)
		}
	}
	return nil
}

func (j *job) notice(format string, args ...any) {
	j.unusual++
	if text := j.files.display(fmt.Sprintf(format, args...)); !slices.Contains(j.notices, text) {
		j.notices = append(j.notices, text)
	}
}

func (j *job) checkUnique() error {
	if slices.EqualFunc(j.earlier.distinct, j.manifests, func(id object.ID, m object.Manifest) bool { return id == m.ID }) {
		j.parsed.distinct = j.earlier.distinct
		return nil
	}
	ids := make([]object.ID, 0, len(j.manifests))
	first := make(map[manifest.Identity]object.Position, len(j.manifests))
	for _, m := range j.manifests {
		id := manifest.IdentityOf(m)
		if other, ok := first[id]; ok {
			return files.Errorf(m.Position, "%s is also declared at %s", m.ID, other)
		}
		first[id] = m.Position
		if id.Hook == "" {
			ids = append(ids, m.ID)
		}
	}
	if len(ids) == len(j.manifests) {
		j.parsed.distinct = ids
	}
	return nil
}

// explain is the one way out for a job's errors. It names remote files by their
// URL, and masks what tools have quoted.
func (j *job) explain(err error) error {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && j.Offline.KeepGoing && !errors.Is(err, worker.ErrAborted) {
		faults := slices.Clone(joined.Unwrap())
		for i := range faults {
			faults[i] = j.explain(faults[i])
		}
		return errors.Join(faults...)
	}
	if placed, ok := err.(*files.Error); ok { //nolint:errorlint // Only the outermost place leads the text.
		return &files.Error{Position: object.Position{File: j.files.display(placed.Position.File), Line: placed.Position.Line}, Err: j.explain(placed.Err)}
	}
	return &reworded{text: j.secrets.Text(j.files.display(err.Error())), cause: err}
}

type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.cause }
