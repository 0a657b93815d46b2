// Package render has what all renderers share: a unit's settings, its Environment, and the Job
// through which a render reads files and notes all that it depends on. Nothing here has a
// client for a cluster or a remote. Package pipeline chooses among the renderers and runs them.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/sops"
	"github.com/holdfast-gitops/holdfast/render/space"
	"github.com/holdfast-gitops/holdfast/render/vars"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// Limits on one unit, beside those of its workers.
const (
	maxObjects = 50_000
	maxNotices = 1000
)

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
	// UnreadValues is set only with Offline.FindsSlips.
	UnreadValues []engine.UnreadValue
	Inputs       Inputs
	Secrets      Secrets
	// Release is the revision of the unit's chart.
	Release *release.Release
	// Chart is set if Helm has records of that.
	Chart release.Packed
}

// Job is one render in progress.
type Job struct {
	// Untyped are the texts among the values of the unit's chart whose source could give them no type.
	Untyped []vars.Text
	Unit    Unit
	Files   *space.Space
	Workers *worker.Client
	// BuildLimits are for the next kustomization.
	BuildLimits KustomizeLimits
	outside

	// Manifests are the objects so far, and Remarks what they ask for in vain.
	Manifests []object.Manifest
	Remarks   []Remark
	// Secrets holds what was decrypted or read from a Secret.
	Secrets redact.Values
	// Folders were searched for manifests, and ChartFolders for any file.
	Folders, ChartFolders []string
	// Visited has the files and folders that are not to be read as manifests again, or at all.
	Visited map[string]bool
	// Skipped and UnreadValues are as in a Result.
	Skipped      []string
	UnreadValues []engine.UnreadValue

	// Release is that of the unit's own chart, and HasChart is set once that is being rendered. Charts counts all.
	Release  *release.Release
	Packed   release.Packed
	HasChart bool
	Charts   int
	// Marked says under which name each object with generated values is live.
	Marked map[string]object.ID

	// vars is nil while substitution is off, and keys until a file needs them.
	vars *vars.Set
	// envsubst is set with vars, for a unit that has those rules.
	envsubst func(documents ...[]byte) ([]vars.Substituted, error)
	keys     *sops.Keys
	// earlier and parsed are the plain files of the last render and of this one.
	// unusual counts decryptions and notices, which a file must have each time.
	earlier, parsed Memo
	unusual         int
	// tree is the unit's source, before its view.
	tree Tree
	// commit is the tree's, and usesCommit is set once the objects rest on it.
	commit     string
	usesCommit bool
	size       int
	notices    []string
}

// KustomizeLimits refuse a kustomization's charts, and its files from outside its folder.
type KustomizeLimits struct{ NoInflation, OwnFilesOnly bool }

// NewJob reads nothing yet.
func NewJob(ctx context.Context, workers *worker.Client, tree Tree, unit Unit, env Environment) *Job {
	m := newMeter(ctx, workers)
	j := &Job{
		Unit: unit, Workers: workers, tree: metered{tree, m}, commit: commitOf(tree), outside: outside{Environment: env, meter: m},
		Files:   &space.Space{Repository: files.NewReader(unit.Derived.View.Over(metered{tree, m})), Made: map[string][]byte{}},
		Secrets: redact.Values{}, Visited: map[string]bool{}, Marked: map[string]object.ID{},
	}
	j.BuildLimits = KustomizeLimits{NoInflation: unit.Derived.NoInflation, OwnFilesOnly: unit.Derived.OwnFilesOnly}
	for _, secret := range unit.Derived.Secrets {
		j.Secrets.Add(secret)
	}
	return j
}

// Result ends the Job. With an error there are no manifests, and Inputs only if the same inputs are bound to fail again.
func (j *Job) Result(ctx context.Context, err error) (Result, error) {
	// Some readers pass over a file that they cannot read.
	if j.meter.err != nil {
		return Result{}, j.explain(&files.Error{Position: object.Position{File: cmp.Or(j.Unit.Path, j.Unit.Name)}, Err: j.meter.err})
	}
	j.meter.used = 0 // The digest looks at the same names again.
	err = j.explain(err)
	inputs := Inputs{Files: j.Files.Repository.Probed(), Folders: j.Folders, ChartFolders: j.ChartFolders, Facts: j.facts, IsComposed: len(j.Unit.Derived.View.Copies) > 0}
	if j.usesCommit {
		inputs.Commit = j.commit
	}
	var unreadable error
	own := j.withoutIncluded(&inputs)
	inputs.Digest, unreadable = inputs.digest(own, j.Unit)
	switch {
	case err == nil && unreadable == nil:
		for i := 0; len(j.Secrets) > 0 && i < len(j.Manifests); i++ {
			j.Manifests[i].Sensitive = j.Manifests[i].ID.Kind == KindSecret || j.Secrets.In(string(j.Manifests[i].JSON))
		}
		j.noticeRemarks()
		return Result{Manifests: j.Manifests, Skipped: j.Skipped, Notices: j.notices, UnreadValues: j.UnreadValues, Inputs: inputs, Secrets: Secrets{j.Secrets}, Release: j.Release, Chart: j.Packed}, nil
	case err == nil:
		return Result{}, unreadable
	case unreadable != nil || j.unsure || j.Files.Damaged() || ctx.Err() != nil || errors.Is(err, worker.ErrAborted):
		return Result{}, err
	default:
		return Result{Inputs: inputs}, err
	}
}

// Commit returns the hash of the unit's own tree, or "" if that is no commit. The render then lasts only as long as that.
func (j *Job) Commit() string {
	j.usesCommit = true
	return j.commit
}

// FactOf returns what a remote has been found to be, once it has been fetched.
func (j *Job) FactOf(remote Remote) Fact {
	if i := slices.IndexFunc(j.facts, func(f Fact) bool { return f.Remote == remote }); i >= 0 {
		return j.facts[i]
	}
	return Fact{}
}

// Restart goes back to the objects that the Job had before others, which are to be read in another way.
func (j *Job) Restart(before []object.Manifest) { j.Manifests, j.Remarks, j.size = before, nil, 0 }

// IsFull reports whether the Job has passed a limit, which more work would only pass further.
func (j *Job) IsFull() bool { return len(j.Manifests) > maxObjects || j.size > j.Workers.Size }

// Add takes in objects, up to the limits on a unit.
func (j *Job) Add(manifests []object.Manifest, remarks []Remark) error {
	j.Remarks = append(j.Remarks, remarks...)
	for _, m := range manifests {
		m.Position.File = j.Files.Display(m.Position.File)
		j.Manifests, j.size = append(j.Manifests, m), j.size+len(m.JSON)
		if j.IsFull() {
			return j.tooLarge(m.Position)
		}
	}
	return nil
}

// AddDocuments takes in the objects that a worker has made as JSON.
func (j *Job) AddDocuments(documents [][]byte, at object.Position) error {
	for _, document := range documents {
		value, _ := parse.DecodeJSON(document) // The worker encoded it.
		found, err := parse.ObjectsAt(value, at, parse.AsWritten)
		if err := cmp.Or(err, j.Add(found, nil)); err != nil {
			return err
		}
	}
	return nil
}

// Recount holds the objects to the limits on a unit, after a tool has changed them all.
func (j *Job) Recount() error {
	j.size = 0
	for _, m := range j.Manifests {
		if j.size += len(m.JSON); j.IsFull() {
			return j.tooLarge(m.Position)
		}
	}
	return nil
}

// Replace gives an object other content, up to the limits on a unit.
func (j *Job) Replace(i int, with object.Manifest) error {
	j.size += len(with.JSON) - len(j.Manifests[i].JSON)
	if j.Manifests[i] = with; j.IsFull() {
		return j.tooLarge(with.Position)
	}
	return nil
}

func (j *Job) tooLarge(at object.Position) error {
	if len(j.Manifests) > maxObjects {
		return files.Errorf(at, "the unit has more than the limit of %d objects; split it", maxObjects)
	}
	return files.Errorf(at, "the unit has %w", j.Workers.PassSize())
}

// Notice notes a sentence about what deserves attention and stops nothing.
func (j *Job) Notice(format string, args ...any) {
	j.unusual++
	if len(j.notices) == maxNotices {
		return
	}
	if text := j.Files.Display(fmt.Sprintf(format, args...)); !slices.Contains(j.notices, text) {
		j.notices = append(j.notices, text)
	}
}

// CheckUnique refuses an object that is declared twice.
func (j *Job) CheckUnique() error {
	if slices.EqualFunc(j.earlier.distinct, j.Manifests, func(id object.ID, m object.Manifest) bool { return id == m.ID }) {
		j.parsed.distinct = j.earlier.distinct
		return nil
	}
	ids := make([]object.ID, 0, len(j.Manifests))
	first := make(map[manifest.Identity]object.Position, len(j.Manifests))
	for _, m := range j.Manifests {
		id := manifest.IdentityOf(m)
		if other, ok := first[id]; ok {
			return files.Errorf(m.Position, "%s is also declared at %s", m.ID, other)
		}
		first[id] = m.Position
		if id.Hook == "" {
			ids = append(ids, m.ID)
		}
	}
	if len(ids) == len(j.Manifests) {
		j.parsed.distinct = ids
	}
	return nil
}

// explain is the one way out for a Job's errors. It names remote files by their
// URL, and masks what tools have quoted.
func (j *Job) explain(err error) error {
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
		return &files.Error{Position: object.Position{File: j.Files.Display(placed.Position.File), Line: placed.Position.Line}, Err: j.explain(placed.Err)}
	}
	return &reworded{text: j.Secrets.Text(j.Files.Display(err.Error())), cause: err}
}

type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.cause }
