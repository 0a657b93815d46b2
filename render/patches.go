package render

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/below/manifest"
	"github.com/holdfast-gitops/holdfast/internal/below/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// annotationIndex ties a patched object to the place that it came from.
const annotationIndex = "internal.holdfast.dev/index"

// patch runs the unit's objects through a kustomization that has only its patches.
func (j *job) patch(ctx context.Context) error {
	subjects := j.takeSubjects()
	objects, err := annotated(subjects, func(i int) (string, string) { return annotationIndex, strconv.Itoa(i) })
	if err != nil {
		return err
	}
	kustomization, secrets, err := j.patchKustomization(ctx)
	if err != nil {
		return err
	}
	built, err := j.workers.Kustomize(ctx, ".", madeFiles{"kustomization.yaml": kustomization, "objects.yaml": objects})
	if err != nil {
		secrets.read = append(secrets.read, servedFile{content: objects})
		return secrets.secrets().Error(fmt.Errorf("patches: %w", err))
	}
	for _, b := range built {
		value, err := decodeJSON(b.JSON)
		if err != nil {
			return err
		}
		found, err := objectsAt(value, takePosition(value, subjects), asWritten)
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
		if bytes.Contains(m.JSON, []byte(`"config.kubernetes.io/local-config":`)) {
			return false
		}
		subjects = append(subjects, m)
		return true
	})
	return subjects
}

func takePosition(value any, subjects []object.Manifest) object.Position {
	fields, _ := value.(map[string]any)
	obj := unstructured.Unstructured{Object: fields}
	annotations := obj.GetAnnotations()
	i, err := strconv.Atoi(annotations[annotationIndex])
	if delete(annotations, annotationIndex); len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
	if err != nil || i < 0 || i >= len(subjects) {
		return object.Position{File: "patches"} // A patch has replaced all annotations.
	}
	return subjects[i].Position
}

// patchKustomization also returns the patches as files, whose secrets an error may quote.
func (j *job) patchKustomization(ctx context.Context) ([]byte, *servedFiles, error) {
	type patch struct {
		Patch   string          `json:"patch"`
		Target  json.RawMessage `json:"target,omitempty"`
		Options json.RawMessage `json:"options,omitempty"`
	}
	patches, texts := make([]patch, len(j.unit.Patches)), &servedFiles{}
	for i, p := range j.unit.Patches {
		text, err := j.patchText(ctx, i, p)
		if err != nil {
			return nil, nil, err
		}
		patches[i], texts.read = patch{string(text), p.Target, p.Options}, append(texts.read, servedFile{content: text})
	}
	encoded, err := json.Marshal(map[string]any{"resources": []string{"objects.yaml"}, "patches": patches, "sortOptions": map[string]string{"order": "fifo"}})
	return yamldoc.Clean(encoded), texts, err
}

func (j *job) patchText(ctx context.Context, i int, p Patch) (text []byte, err error) {
	name, content := fmt.Sprintf("patches[%d]", i), []byte(p.Patch)
	if p.Path != "" {
		name = p.Path
		if content, err = j.read(ctx, name); err != nil {
			return nil, err
		}
	}
	documents, err := j.asJSON(name, content, j.patchSubstitution())
	return bytes.Join(documents, []byte("\n---\n")), err
}

// madeFiles is a flat folder that exists only in memory.
type madeFiles map[string][]byte

func (madeFiles) Resolve(name string) (string, bool, error) { return name, name == ".", nil }

func (f madeFiles) Read(name string) ([]byte, error) {
	if content, ok := f[name]; ok {
		return content, nil
	}
	return nil, fs.ErrNotExist
}
