package render

import (
	"bytes"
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
)

// annotationIndex ties a patched object to the place that it came from.
const annotationIndex = "internal.holdfast.dev/index"

func (j *job) applyOverlays(ctx context.Context) error {
	if j.unit.Foreign.Scan {
		return nil // Its overlay was in the folder's own kustomization.
	}
	for _, overlay := range j.unit.overlays() {
		if err := j.patch(ctx, overlay); err != nil {
			return err
		}
	}
	return nil
}

// patch runs the unit's objects through a kustomization that has only an overlay.
func (j *job) patch(ctx context.Context, overlay Unit) error {
	subjects := j.takeSubjects()
	objects, err := annotated(subjects, func(i int) (string, string) { return annotationIndex, strconv.Itoa(i) })
	if err != nil {
		return err
	}
	k := types.Kustomization{Resources: []string{"objects.yaml"}, SortOptions: &types.SortOptions{Order: types.FIFOSortOrder}}
	served := j.serve(ctx)
	if err := overlay.addOverlay(ctx, served, visit{dir: overlayFolder}, &k); err != nil {
		return err
	}
	kustomization, err := json.Marshal(k)
	if err != nil {
		return err
	}
	made := madeFiles{served: served, files: map[string][]byte{"kustomization.yaml": yamldoc.Clean(kustomization), "objects.yaml": objects}}
	built, err := j.workers.Kustomize(ctx, overlayFolder, made)
	if err != nil {
		served.read = append(served.read, servedFile{content: objects})
		return served.secrets().Error(fmt.Errorf("patches: %w", err))
	}
	for _, b := range built {
		value, err := decodeJSON(b.JSON)
		if err != nil {
			return err
		}
		at, edit := takePosition(value, subjects, b.Origin), editor(asWritten)
		if at.File == b.Origin {
			edit = j.editor(ctx) // It has not been read before.
		}
		found, err := objectsAt(value, at, edit)
		if err != nil {
			return err
		}
		j.manifests = append(j.manifests, found...)
	}
	j.remarks = findRemarks(j.manifests)
	return j.checkUnique()
}

// takeSubjects leaves among the manifests those that kustomize cannot take: one that it
// would drop, so that it would be pruned, and a hook that has another object's name.
func (j *job) takeSubjects() (subjects []object.Manifest) {
	owners := map[object.ID]manifest.Identity{}
	for _, m := range j.manifests {
		id := manifest.IdentityOf(m)
		if _, isTaken := owners[m.ID]; !isTaken || id.Hook == "" {
			owners[m.ID] = id
		}
	}
	j.manifests = slices.DeleteFunc(j.manifests, func(m object.Manifest) bool {
		if owners[m.ID] != manifest.IdentityOf(m) {
			j.notice("%s: the hook %s has another object's name, so no patch applies to it", m.Position, m.ID)
			return false
		}
		isSpared := j.unit.Foreign.Chart.UnpatchedHooks && manifest.IdentityOf(m).Hook != ""
		if isSpared || bytes.Contains(m.JSON, []byte(`"config.kubernetes.io/local-config":`)) {
			return false
		}
		subjects = append(subjects, m)
		return true
	})
	return subjects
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

// patches returns the unit's own with their text.
func (j *job) patches(ctx context.Context, written []Patch) ([]types.Patch, error) {
	patches := make([]types.Patch, len(written))
	for i, p := range written {
		text, err := j.patchText(ctx, i, p)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(map[string]json.RawMessage{"target": p.Target, "options": p.Options})
		if err == nil {
			err = json.Unmarshal(encoded, &patches[i])
		}
		if err != nil {
			return nil, fmt.Errorf("patches[%d]: %w", i, err)
		}
		patches[i].Patch = string(text)
	}
	return patches, nil
}

func (j *job) patchText(ctx context.Context, i int, p Patch) (text []byte, err error) {
	name, content := fmt.Sprintf("patches[%d]", i), []byte(p.Patch)
	if p.Path != "" {
		name = p.Path
		if content, err = j.read(ctx, name); err != nil {
			return nil, err
		}
	}
	documents, err := asJSON(name, content, strictly, j.patchSubstitution())
	// Flux gives kustomize the text itself, in which an unquoted off is no boolean.
	if f := j.unit.Foreign; f.Scan || len(f.Chart.PostRenderers) > 0 {
		return yamldoc.Clean(content), err
	}
	return bytes.Join(documents, []byte("\n---\n")), err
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
