package render

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// build is a finished kustomize build.
type build struct {
	dir string
	// bases are the folders of all kustomizations in it, its own included.
	bases []string
}

func (j *job) kustomize(ctx context.Context, kustomization string) error {
	if j.unit.Foreign.Scan && j.unit.hasOverlay() {
		return j.kustomizeWith(ctx, kustomization, j.unit.addOverlay)
	}
	return j.kustomizeWith(ctx, kustomization, nil)
}

func (j *job) kustomizeWith(ctx context.Context, kustomization string, change kustomizationEdit) error {
	dir, _, err := j.files.Resolve(path.Dir(kustomization))
	if err != nil {
		return err
	}
	served := j.serve(ctx)
	if err := served.prepare(ctx, visit{dir: dir, change: change}); err != nil {
		return err
	}
	objects, err := j.workers.Kustomize(ctx, dir, served)
	// kustomize takes some failed reads for absent files, and goes on.
	if err != nil || j.files.Damaged() {
		return served.diagnose(kustomization, err)
	}
	var manifests []object.Manifest
	renamed := map[string]string{}
	for _, built := range objects {
		value, err := decodeJSON(built.JSON)
		if err != nil {
			return err
		}
		at, edit := object.Position{File: cmp.Or(served.origins[built.Origin], built.Origin)}, j.editor(ctx)
		if isKustomization(built.Origin) {
			edit = j.generatorEditor(edit, renamed)
		} else if j.unit.excludes(built.Origin) {
			return files.Errorf(at, "exclude matches this file, but does not apply to a kustomization; take it out of %s, or give the unit a patch that deletes its objects", kustomization)
		}
		found, err := objectsAt(value, at, edit)
		if err != nil {
			return served.refine(err)
		}
		manifests = append(manifests, found...)
	}
	rename(manifests, renamed)
	j.builds = append(j.builds, build{dir: dir, bases: served.bases})
	return j.add(manifests, findRemarks(manifests))
}

// checkIndependent refuses a folder whose kustomizations are variants of each
// other. Applying them all would deploy every environment to one cluster.
func checkIndependent(dir string, builds []build) error {
	usedBy := map[string]string{}
	for _, b := range builds {
		for _, base := range b.bases {
			if other, ok := usedBy[base]; ok && other != b.dir {
				return files.Errorf(object.Position{File: dir},
					"%s and %s are both built from %s, so this is a tree of environments: which one is meant? Set the path to it", other, b.dir, base)
			}
			usedBy[base] = b.dir
		}
	}
	return nil
}

// servedFiles answers a worker's questions about files, and keeps the answers
// for explaining a failure.
type servedFiles struct {
	// ctx is the build's, for the worker's reads.
	ctx context.Context
	job *job

	// These are filled before the build. made holds what to serve for a name, one
	// content for each read, and origins the charts behind those files.
	roles   map[string]role
	made    map[string][][]byte
	origins map[string]string
	parsed  []yamldoc.Document
	bases   []string
	walked  walked

	read []servedFile
	// refused is the latest read that failed in a way that no build survives.
	refused error
}

func (j *job) serve(ctx context.Context) *servedFiles {
	return &servedFiles{ctx: ctx, job: j, roles: map[string]role{}, made: map[string][][]byte{}, origins: map[string]string{}}
}

type servedFile struct {
	name    string
	content []byte
}

func (s *servedFiles) Resolve(name string) (string, bool, error) {
	resolved, isDir, err := s.job.files.Resolve(name)
	s.note(name, err)
	return resolved, isDir, err
}

func (s *servedFiles) Read(name string) ([]byte, error) {
	if queue := s.made[name]; len(queue) > 0 {
		s.made[name], s.read = queue[min(1, len(queue)-1):], append(s.read, servedFile{name: name, content: queue[0]})
		return queue[0], nil
	}
	content, err := s.job.read(s.ctx, name)
	if s.note(name, err); err != nil {
		return nil, err
	}
	switch s.roles[name] {
	case roleBytes:
	case roleEnv:
		content = prose.Decode(content)
	default:
		content = yamldoc.Clean(content)
	}
	s.read = append(s.read, servedFile{name: name, content: content})
	return content, nil
}

// note passes over kustomize's probing: it reads every resource as a file
// first, and tries each spelling of a kustomization's name.
func (s *servedFiles) note(name string, err error) {
	probing := errors.Is(err, files.ErrIsFolder) || errors.Is(err, fs.ErrNotExist) && isKustomization(name)
	if err != nil && !probing {
		s.refused = err
	}
}

// documents returns nothing for a file that is not YAML.
func (f servedFile) documents() []yamldoc.Document {
	documents, _ := yamldoc.Parse(f.name, f.content)
	return documents
}

func isComponent(d yamldoc.Document) bool {
	return strings.EqualFold(yamldoc.Find(d.Root, "kind").Value, types.ComponentKind)
}

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}
