// Package kustomize builds kustomizations in a worker process. It fetches their remotes and renders
// their charts beforehand, and finds the file and line behind a build that fails.
package kustomize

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
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// Built is a finished build.
type Built struct {
	Dir string
	// Bases are the folders of all kustomizations in it, its own included.
	Bases []string
}

// Build adds the objects of a kustomization to the job. A scanned folder's has the unit's overlay too.
func Build(ctx context.Context, j *render.Job, kustomization string) (Built, error) {
	if j.Unit.Derived.Scan && j.Unit.HasOverlay() {
		return BuildWith(ctx, j, kustomization, overlayOf(j.Unit))
	}
	return BuildWith(ctx, j, kustomization, nil)
}

// BuildWith is Build with an edit of the kustomization, which may be nil.
func BuildWith(ctx context.Context, j *render.Job, kustomization string, change Edit) (Built, error) {
	dir, _, err := j.Files.Resolve(path.Dir(kustomization))
	if err != nil {
		return Built{}, err
	}
	served := serve(ctx, j)
	if err := served.prepare(ctx, visit{dir: dir, change: change}); err != nil {
		return Built{}, err
	}
	objects, err := served.build(ctx, dir)
	// kustomize takes some failed reads for absent files, and goes on.
	if err != nil || j.Files.Damaged() {
		return Built{}, served.diagnose(kustomization, err)
	}
	var manifests []object.Manifest
	renamed := map[string]string{}
	for _, built := range objects {
		value, err := parse.DecodeJSON(built.JSON)
		if err != nil {
			return Built{}, err
		}
		at, edit := object.Position{File: cmp.Or(served.origins[built.Origin], built.Origin)}, j.Editor(ctx)
		if IsKustomization(built.Origin) {
			edit = generatorEditor(j, edit, renamed)
		} else if j.Unit.Excludes(built.Origin) {
			return Built{}, files.Errorf(at, "exclude matches this file, but does not apply to a kustomization; take it out of %s, or give the unit a patch that deletes its objects", kustomization)
		}
		found, err := parse.ObjectsAt(value, at, edit)
		if err != nil {
			return Built{}, served.refine(err)
		}
		manifests = append(manifests, found...)
	}
	parse.Rename(manifests, renamed)
	if j.Offline.FindsSlips {
		served.noteIdleImages(manifests)
	}
	return Built{Dir: dir, Bases: served.bases}, j.Add(manifests, render.FindRemarks(manifests))
}

// servedFiles answers a worker's questions about files, and keeps the answers
// for explaining a failure.
type servedFiles struct {
	// ctx is the build's, for the worker's reads.
	ctx context.Context
	job *render.Job

	// These are filled before the build. made holds what to serve for a name, one
	// content for each read, and origins the charts and the encrypted files behind those.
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

func serve(ctx context.Context, j *render.Job) *servedFiles {
	return &servedFiles{ctx: ctx, job: j, roles: map[string]role{}, made: map[string][][]byte{}, origins: map[string]string{}}
}

type servedFile struct {
	name    string
	content []byte
}

func (s *servedFiles) Resolve(name string) (string, bool, error) {
	if s.origins[name] != "" {
		return name, false, nil
	}
	resolved, isDir, err := s.job.Files.Resolve(name)
	s.note(name, err)
	return resolved, isDir, err
}

func (s *servedFiles) Read(name string) ([]byte, error) {
	if queue := s.made[name]; len(queue) > 0 {
		s.made[name], s.read = queue[min(1, len(queue)-1):], append(s.read, servedFile{name: name, content: queue[0]})
		return queue[0], nil
	}
	content, err := s.job.Read(s.ctx, name)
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
	probing := errors.Is(err, files.ErrIsFolder) || errors.Is(err, fs.ErrNotExist) && IsKustomization(name)
	if err != nil && !probing {
		s.refused = err
	}
}

// documents returns nothing for a file that is not YAML.
func (f servedFile) documents() []yamldoc.Document {
	documents, _ := yamldoc.Parse(f.name, f.content)
	return documents
}

// IsComponent reports whether the content of a kustomization is that of a component.
func IsComponent(name string, content []byte) bool {
	return slices.ContainsFunc(servedFile{name, content}.documents(), isComponent)
}

func isComponent(d yamldoc.Document) bool {
	return strings.EqualFold(yamldoc.Find(d.Root, "kind").Value, types.ComponentKind)
}

// IsKustomization reports whether a file has one of the names that kustomize looks for.
func IsKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}
