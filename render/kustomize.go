package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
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
	dir := path.Dir(kustomization)
	served := &servedFiles{reader: j.files}
	objects, err := j.workers.Kustomize(ctx, dir, served)
	// kustomize takes some failed reads for absent files, and goes on.
	if err != nil || j.files.Damaged() {
		return served.diagnose(kustomization, err)
	}
	for _, built := range objects {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(built.JSON))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		found, err := objectsIn(value, &yaml.Node{}, func(*yaml.Node) object.Position {
			return object.Position{File: built.Origin}
		})
		if err != nil {
			return cmp.Or(served.firstFault(), err)
		}
		j.manifests = append(j.manifests, found...)
	}
	j.builds = append(j.builds, build{dir: dir, bases: served.bases()})
	return nil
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
	reader *files.Reader
	read   []servedFile
	// parsed holds the kustomizations among them, once a failure needs them.
	parsed []yamldoc.Document
	// refused is the latest read that failed in a way that no build survives.
	refused error
}

type servedFile struct {
	name    string
	content []byte
}

func (s *servedFiles) Resolve(name string) (string, bool, error) {
	resolved, isDir, err := s.reader.Resolve(name)
	s.note(name, err)
	return resolved, isDir, err
}

func (s *servedFiles) Read(name string) ([]byte, error) {
	content, err := s.reader.Read(name)
	if s.note(name, err); err == nil {
		s.read = append(s.read, servedFile{name: name, content: content})
	}
	return content, err
}

// note passes over kustomize's probing: it reads every resource as a file
// first, and tries each spelling of a kustomization's name.
func (s *servedFiles) note(name string, err error) {
	probing := errors.Is(err, files.ErrIsFolder) || errors.Is(err, fs.ErrNotExist) && isKustomization(name)
	if err != nil && !probing {
		s.refused = err
	}
}

func (s *servedFiles) bases() []string {
	var dirs []string
	for _, file := range s.read {
		if isKustomization(file.name) && !slices.ContainsFunc(file.documents(), isComponent) {
			dirs = append(dirs, path.Dir(file.name))
		}
	}
	return dirs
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
