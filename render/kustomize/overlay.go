package kustomize

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/space"
)

// A unit's overlay is those of its settings that a kustomization has too.

// overlays returns those that run over the unit's objects, in their order.
func overlays(u render.Unit) (all []render.Unit) {
	renderers, rest := u.Derived.Chart.PostRenderers, u.Patches
	if len(renderers) == 0 {
		all = append(all, u)
	}
	for _, renderer := range renderers {
		step := u
		step.Patches, step.Derived.Images = rest[:renderer.Patches], renderer.Images
		all, rest = append(all, step), rest[renderer.Patches:]
	}
	return slices.DeleteFunc(all, func(step render.Unit) bool { return !step.HasOverlay() })
}

// overlayOf puts a unit's overlay into a kustomization, where it wins.
func overlayOf(u render.Unit) Edit {
	return func(ctx context.Context, k *Editing) error { return k.addOverlay(ctx, u) }
}

func (k *Editing) addOverlay(ctx context.Context, u render.Unit) error {
	s, f := k.served, u.Derived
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
	patches, err := s.job.Patches(ctx, u.Patches)
	if err != nil {
		return err
	}
	for _, p := range patches {
		s.read = append(s.read, servedFile{content: []byte(p.Patch)}) // An error may quote its secrets.
	}
	k.Patches = append(k.Patches, patches...)
	return k.AddComponents(ctx, u.Components, f.OptionalComponents)
}

// AddComponents takes folders in the job's space.
func (k *Editing) AddComponents(ctx context.Context, components []string, areOptional bool) error {
	s, v := k.served, k.visit
	for _, component := range components {
		resolved, isDir, err := s.job.Files.Resolve(component)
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
		k.Components = append(k.Components, space.Relative(v.dir, resolved))
	}
	return nil
}
