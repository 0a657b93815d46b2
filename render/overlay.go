package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
)

// A unit's overlay is those of its settings that a kustomization has too.

func (u Unit) hasOverlay() bool {
	f := u.Foreign
	hasLists := len(u.Patches)+len(u.Components)+len(f.Images)+len(f.BuildMetadata) > 0
	return hasLists || u.TargetNamespace+f.NamePrefix+f.NameSuffix != ""
}

// overlays returns those that run over the unit's objects, in their order.
func (u Unit) overlays() (all []Unit) {
	renderers, rest := u.Foreign.Chart.PostRenderers, u.Patches
	if len(renderers) == 0 {
		all = append(all, u)
	}
	for _, renderer := range renderers {
		step := u
		step.Patches, step.Foreign.Images = rest[:renderer.Patches], renderer.Images
		all, rest = append(all, step), rest[renderer.Patches:]
	}
	return slices.DeleteFunc(all, func(step Unit) bool { return !step.hasOverlay() })
}

// addOverlay puts the overlay into the kustomization of a visit, where it wins.
func (u Unit) addOverlay(ctx context.Context, s *servedFiles, v visit, k *types.Kustomization) error {
	f := u.Foreign
	k.Namespace = cmp.Or(u.TargetNamespace, k.Namespace)
	k.NamePrefix, k.NameSuffix = cmp.Or(f.NamePrefix, k.NamePrefix), cmp.Or(f.NameSuffix, k.NameSuffix)
	if len(f.BuildMetadata) > 0 {
		k.BuildMetadata = f.BuildMetadata
	}
	for _, image := range f.Images {
		i := slices.IndexFunc(k.Images, func(other types.Image) bool { return other.Name == image.Name })
		if i < 0 {
			i, k.Images = len(k.Images), append(k.Images, types.Image{Name: image.Name})
		}
		k.Images[i].NewName = cmp.Or(image.NewName, k.Images[i].NewName)
		if image.NewTag+image.Digest != "" {
			k.Images[i].NewTag, k.Images[i].Digest = image.NewTag, image.Digest
		}
	}
	patches, err := s.job.patches(ctx, u.Patches)
	if err != nil {
		return err
	}
	for _, p := range patches {
		s.read = append(s.read, servedFile{content: []byte(p.Patch)}) // An error may quote its secrets.
	}
	k.Patches = append(k.Patches, patches...)
	return s.addComponents(ctx, v, k, u.Components, f.OptionalComponents)
}

func (s *servedFiles) addComponents(ctx context.Context, v visit, k *types.Kustomization, components []string, areOptional bool) error {
	for _, component := range components {
		resolved, isDir, err := s.job.files.Resolve(component)
		switch {
		case errors.Is(err, fs.ErrNotExist) && areOptional:
			continue
		case errors.Is(err, fs.ErrNotExist), err == nil && !isDir:
			return files.Errorf(object.Position{File: component}, "the unit has it as a component, and the repository has no such folder")
		case err != nil:
			return err
		}
		if err := s.prepare(ctx, visit{dir: resolved, namespace: k.Namespace, above: v.above}); err != nil {
			return err
		}
		k.Components = append(k.Components, relative(v.dir, resolved))
	}
	return nil
}

// addMetadata touches no selector and no template, so it restarts no pod.
func (j *job) addMetadata() {
	if len(j.unit.Labels)+len(j.unit.Annotations) == 0 {
		return
	}
	for i, m := range j.manifests {
		j.manifests[i].JSON = withMetadata(m, j.unit.Labels, j.unit.Annotations)
	}
}

func withMetadata(m object.Manifest, labels, annotations map[string]string) []byte {
	value, _ := decodeJSON(m.JSON) // A render made it, and has checked that it has metadata.
	fields, _ := value.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	for key, more := range map[string]map[string]string{"labels": labels, "annotations": annotations} {
		own, _ := metadata[key].(map[string]any)
		for name, text := range more {
			if own == nil {
				own = map[string]any{}
			}
			own[name], metadata[key] = text, own
		}
	}
	encoded, _ := json.Marshal(fields) // It came from JSON.
	return encoded
}
