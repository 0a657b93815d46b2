// Package render turns a file tree into a complete set of objects, or into an
// error that names a file and line. It never touches a cluster.
//
// Kustomizations are built in child processes of the running binary, so a
// program that renders must call [ServeIfWorker] first in main.
package render

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/internal/worker"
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

// Unit says what to render.
type Unit struct {
	// Path is a folder, relative to the tree's root.
	Path string
	// Exclude holds gitignore patterns, relative to Path, for plain folders.
	Exclude []string
}

// Result is a unit's render.
type Result struct {
	Manifests []object.Manifest
	// Skipped lists the files and folders that were passed over, with reasons.
	Skipped []string
	Inputs  Inputs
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
func (r *Renderer) Render(ctx context.Context, tree Tree, unit Unit) (Result, error) {
	j := &job{workers: r.workers, files: files.NewReader(tree), unit: unit, visited: map[string]bool{}}
	err := j.run(ctx)
	inputs, unreadable := newInputs(j.files, unit, j.files.Probed(), j.listed)
	switch {
	case err == nil && unreadable == nil:
		return Result{Manifests: j.manifests, Skipped: j.skipped, Inputs: inputs}, nil
	case err == nil:
		return Result{}, unreadable
	case errors.Is(err, worker.ErrAborted) || j.files.Damaged():
		return Result{}, err
	default:
		return Result{Inputs: inputs}, err
	}
}

// job is one render in progress.
type job struct {
	workers *worker.Pool
	files   *files.Reader
	unit    Unit

	listed    []string
	visited   map[string]bool
	builds    []build
	manifests []object.Manifest
	skipped   []string
}

func (j *job) run(ctx context.Context) error {
	dir := path.Clean(j.unit.Path)
	at := object.Position{File: dir}
	resolved, isDir, err := j.files.Resolve(dir)
	switch j.visited[resolved] = true; {
	case errors.Is(err, fs.ErrNotExist):
		return files.Errorf(at, "the repository has no such folder")
	case err != nil:
		return err
	case !isDir:
		return files.Errorf(at, "the path must be a folder, not a file")
	}
	if err := j.readFolder(ctx, dir); err != nil {
		return err
	}
	if err := checkIndependent(dir, j.builds); err != nil {
		return err
	}
	return checkUnique(j.manifests)
}

func checkUnique(manifests []object.Manifest) error {
	first := make(map[object.ID]object.Position, len(manifests))
	for _, m := range manifests {
		if other, ok := first[m.ID]; ok {
			return files.Errorf(m.Position, "%s is also declared at %s", m.ID, other)
		}
		first[m.ID] = m.Position
	}
	return nil
}
