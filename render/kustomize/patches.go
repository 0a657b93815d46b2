package kustomize

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// annotationIndex ties a patched object to the place that it came from.
const annotationIndex = "internal.holdfast.dev/index"

// ApplyOverlays runs the job's objects through the unit's patches, components and namespace.
func ApplyOverlays(ctx context.Context, j *render.Job) error {
	if j.Unit.Derived.Scan {
		return nil // Its overlay was in the folder's own kustomization.
	}
	for _, overlay := range overlays(j.Unit) {
		if err := patch(ctx, j, overlay); err != nil {
			return err
		}
	}
	return nil
}

// patch runs the unit's objects through a kustomization that has only an overlay.
func patch(ctx context.Context, j *render.Job, overlay render.Unit) error {
	subjects, namesakes := takeSubjects(j)
	if err := patchSome(ctx, j, overlay, subjects, ""); err != nil {
		return err
	}
	// kustomize takes each name once. So each such hook stands in for its namesake in a build of its own, where all patches find their targets.
	for _, hook := range namesakes {
		others := slices.DeleteFunc(slices.Clone(subjects), func(m object.Manifest) bool { return m.ID == hook.ID })
		if err := patchSome(ctx, j, overlay, append(others, hook), strconv.Itoa(len(others))); err != nil {
			return err
		}
	}
	j.Remarks = render.FindRemarks(j.Manifests)
	return cmp.Or(j.Recount(), j.CheckUnique())
}

// patchSome adds the patched subjects to the job's manifests, or only the one with that index.
func patchSome(ctx context.Context, j *render.Job, overlay render.Unit, subjects []object.Manifest, only string) error {
	objects, err := annotated(subjects, func(i int) (string, string) { return annotationIndex, strconv.Itoa(i) })
	if err != nil {
		return err
	}
	k := types.Kustomization{Resources: []string{"objects.yaml"}, SortOptions: &types.SortOptions{Order: types.FIFOSortOrder}}
	served := serve(ctx, j)
	if err := (&Editing{Kustomization: &k, served: served, visit: visit{dir: overlayFolder}}).addOverlay(ctx, overlay); err != nil {
		return err
	}
	kustomization, err := json.Marshal(k)
	if err != nil {
		return err
	}
	made := madeFiles{served: served, files: map[string][]byte{"kustomization.yaml": yamldoc.Clean(kustomization), "objects.yaml": objects}}
	built, err := j.Workers.Kustomize(ctx, overlayFolder, made)
	if err != nil {
		served.read = append(served.read, servedFile{content: objects})
		return served.secrets().Error(fmt.Errorf("patches: %w", err))
	}
	for _, b := range built {
		value, err := parse.DecodeJSON(b.JSON)
		if err != nil {
			return err
		}
		fields, _ := value.(map[string]any)
		if index, _, _ := unstructured.NestedString(fields, "metadata", "annotations", annotationIndex); only != "" && index != only {
			continue
		}
		at, edit := takePosition(value, subjects, b.Origin), parse.Editor(parse.AsWritten)
		if at.File == b.Origin {
			edit = j.Editor(ctx) // It has not been read before.
		}
		found, err := parse.ObjectsAt(value, at, edit)
		if err != nil {
			return err
		}
		j.Manifests = append(j.Manifests, found...)
	}
	return nil
}

// takeSubjects leaves among the manifests those that no patch is for, and those that kustomize would drop, so that
// they would be pruned. namesakes are the hooks that have another object's name.
func takeSubjects(j *render.Job) (subjects, namesakes []object.Manifest) {
	owners := map[object.ID]manifest.Identity{}
	for _, m := range j.Manifests {
		id := manifest.IdentityOf(m)
		if _, isTaken := owners[m.ID]; !isTaken || id.Hook == "" {
			owners[m.ID] = id
		}
	}
	j.Manifests = slices.DeleteFunc(j.Manifests, func(m object.Manifest) bool {
		isSpared := j.Unit.Derived.Chart.UnpatchedHooks && manifest.IdentityOf(m).Hook != ""
		if isSpared || bytes.Contains(m.JSON, []byte(`"config.kubernetes.io/local-config":`)) {
			return false
		}
		if owners[m.ID] == manifest.IdentityOf(m) {
			subjects = append(subjects, m)
		} else {
			namesakes = append(namesakes, m)
		}
		return true
	})
	return subjects, namesakes
}

func takePosition(value any, subjects []object.Manifest, origin string) object.Position {
	fields, _ := value.(map[string]any)
	obj := unstructured.Unstructured{Object: fields}
	annotations := obj.GetAnnotations()
	i, err := strconv.Atoi(annotations[annotationIndex])
	if delete(annotations, annotationIndex); len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
	if err != nil || i < 0 || i >= len(subjects) {
		if !strings.HasPrefix(origin, overlayFolder) {
			return object.Position{File: origin} // A component has added it.
		}
		return object.Position{File: "patches"} // A patch has replaced all annotations.
	}
	return subjects[i].Position
}

// overlayFolder exists only in memory.
const overlayFolder = ".holdfast-overlay"

// madeFiles serves the files of that folder, and the repository for its components.
type madeFiles struct {
	served *servedFiles
	files  map[string][]byte
}

func (f madeFiles) Resolve(name string) (string, bool, error) {
	if name == overlayFolder || path.Dir(name) == overlayFolder {
		return name, name == overlayFolder, nil
	}
	return f.served.Resolve(name)
}

func (f madeFiles) Read(name string) ([]byte, error) {
	if path.Dir(name) != overlayFolder {
		return f.served.Read(name)
	}
	if content, ok := f.files[path.Base(name)]; ok {
		return content, nil
	}
	return nil, fs.ErrNotExist
}
