package render

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// HasOverlay reports whether the settings change what the folder or the chart gives.
func (u Unit) HasOverlay() bool {
	f := u.Derived
	hasLists := len(u.Patches)+len(u.Components)+len(f.Images)+len(f.BuildMetadata) > 0
	return hasLists || u.TargetNamespace+f.NamePrefix+f.NameSuffix != ""
}

// AddMetadata touches no selector and no template, so it restarts no pod.
func (j *Job) AddMetadata() error {
	if len(j.Unit.Labels)+len(j.Unit.Annotations) == 0 {
		return nil
	}
	for i, m := range j.Manifests {
		m.JSON = parse.WithMetadata(m, j.Unit.Labels, j.Unit.Annotations)
		if err := j.Replace(i, m); err != nil {
			return err
		}
	}
	return nil
}

// Patches returns the unit's own with their text.
func (j *Job) Patches(ctx context.Context, written []Patch) ([]types.Patch, error) {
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

func (j *Job) patchText(ctx context.Context, i int, p Patch) (text []byte, err error) {
	name, content := fmt.Sprintf("patches[%d]", i), []byte(p.Patch)
	if p.Path != "" {
		name = p.Path
		if content, err = j.Read(ctx, name); err != nil {
			return nil, err
		}
	}
	documents, err := parse.AsJSON(name, content, parse.Strictly, j.patchSubstitution())
	// The tool that declares such a unit gives kustomize the text itself, in which an unquoted off is no boolean.
	if f := j.Unit.Derived; f.Scan || len(f.Chart.PostRenderers) > 0 {
		return yamldoc.Clean(content), err
	}
	return bytes.Join(documents, []byte("\n---\n")), err
}
