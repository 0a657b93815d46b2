package worker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// mount is where kustomize sees the repository. It is deep, so that a path that
// climbs out stays recognisable instead of being cleaned away at "/". Remote
// bases are mounted beside it, and cannot guess its name to read from it.
var mount = "/-/-/-/-/-/-/-/-/-/-/-/-/-/-/-/" + rand.Text()

func kustomize(p *parent, dir string) toParent {
	fsys := &parentFS{FileSystem: filesys.MakeFsInMemory(), parent: p}
	objects, err := fsys.build(dir)
	outcome := toParent{Rendered: engine.Rendered{Objects: objects}}
	if fsys.setsSchema {
		p.Retire()
	}
	if err != nil {
		outcome.Err = strings.NewReplacer(mount+"/", "", mount, ".", path.Dir(mount), "..").Replace(err.Error())
	}
	// These errors go on to quote the URL, with any token in it.
	if strings.Contains(outcome.Err, ErrRemote.Error()) || strings.Contains(outcome.Err, "no 'git' program") {
		outcome.Err = ErrRemote.Error()
	}
	return outcome
}

// parentFS serves the two calls that a build makes. All others find an empty
// file system.
type parentFS struct {
	filesys.FileSystem
	parent *parent

	// top is the folder of the first kustomization that was read.
	top string
	// wantsOrigins is set if that kustomization asks for origin annotations itself.
	wantsOrigins bool
	setsSchema   bool
}

func (f *parentFS) build(dir string) ([]manifest.Built, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	// The parent keeps reads inside the repository.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(f, path.Join(mount, dir))
	if err != nil {
		return nil, err
	}
	objects := make([]manifest.Built, built.Size())
	for i, r := range built.Resources() {
		if objects[i], err = f.object(r); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (f *parentFS) object(r *resource.Resource) (manifest.Built, error) {
	file := f.top
	if origin, err := r.GetOrigin(); err == nil && origin != nil {
		file = path.Join(f.top, cmp.Or(origin.Path, origin.ConfiguredIn))
	}
	if !f.wantsOrigins {
		if err := r.SetOrigin(nil); err != nil {
			return manifest.Built{}, err
		}
	}
	if annotations := r.GetAnnotations(); annotations[AnnotationUnnamed] != "" {
		delete(annotations, AnnotationUnnamed)
		if err := cmp.Or(r.SetAnnotations(annotations), r.PipeE(yaml.Lookup("metadata"), yaml.Clear("name"))); err != nil {
			return manifest.Built{}, err
		}
	}
	encoded, err := r.MarshalJSON()
	return manifest.Built{JSON: encoded, Origin: file}, err
}

func (f *parentFS) ask(op operation, name string) (toChild, error) {
	relative, err := filepath.Rel(mount, name)
	if err != nil {
		return toChild{}, err
	}
	reply := f.parent.Ask(toParent{Op: op, Name: relative})
	if reply.Err != "" {
		return reply, errors.New(reply.Err)
	}
	return reply, nil
}

func (f *parentFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	reply, err := f.ask(opResolve, name)
	resolved := path.Join(mount, reply.Name)
	if reply.IsDir {
		return filesys.ConfirmedDir(resolved), "", err
	}
	return filesys.ConfirmedDir(path.Dir(resolved)), path.Base(resolved), err
}

func (f *parentFS) ReadFile(name string) ([]byte, error) {
	reply, err := f.ask(opRead, name)
	if err != nil || !slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
		return reply.Content, err
	}
	kustomization, err := yaml.Parse(string(reply.Content))
	if err != nil {
		return reply.Content, nil //nolint:nilerr // kustomize reports it.
	}
	f.setsSchema = f.setsSchema || kustomization.Field("openapi") != nil
	if f.top != "" {
		return reply.Content, nil
	}
	if f.top, err = filepath.Rel(mount, path.Dir(name)); err != nil {
		return nil, err
	}
	return f.trackOrigins(kustomization, reply.Content), nil
}

// trackOrigins has kustomize note each object's file. It leaves an empty or
// malformed kustomization as it is, for kustomize to refuse.
func (f *parentFS) trackOrigins(kustomization *yaml.RNode, content []byte) []byte {
	var parsed types.Kustomization
	if parsed.Unmarshal(content) != nil || parsed.CheckEmpty() != nil {
		return content
	}
	if f.wantsOrigins = slices.Contains(parsed.BuildMetadata, types.OriginAnnotations); f.wantsOrigins {
		return content
	}
	options := yaml.NewListRNode(append(parsed.BuildMetadata, types.OriginAnnotations)...)
	if kustomization.SetMapField(options, "buildMetadata") != nil {
		return content
	}
	text, err := kustomization.String()
	if err != nil {
		return content
	}
	return []byte(text)
}
