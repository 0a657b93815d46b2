package application

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/interop/argocd/plugin"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/kustomize"
)

// renderByPlugin reports whether the source is for a plugin: one that it names, or else the first that claims its folder.
func (p *part) renderByPlugin(ctx context.Context) (isPlugins bool, err error) {
	for _, name := range p.candidates() {
		d, err := p.describePlugin(ctx, name)
		isClaimed := p.Plugin != nil && p.Plugin.Name != ""
		if err == nil && !isClaimed {
			isClaimed, err = p.isClaimedBy(ctx, d)
		}
		if err != nil {
			return true, p.fault(err)
		}
		if isClaimed {
			return true, p.renderWith(ctx, d)
		}
	}
	if p.Plugin != nil {
		return true, p.fault(fmt.Errorf("it needs a plugin that claims it, and %w", render.ErrNoSidecar))
	}
	return false, nil
}

func (p *part) fault(err error) error {
	if _, isPlaced := errors.AsType[*files.Error](err); isPlaced {
		return err
	}
	return &files.Error{Position: object.Position{File: p.dir}, Err: err}
}

// candidates has those of Argo CD's settings too, since a folder that one of them claims means nothing without it.
func (p *part) candidates() []string {
	if p.Plugin != nil && p.Plugin.Name != "" {
		return []string{p.Plugin.Name}
	}
	names := slices.Clone(p.Plugins())
	for _, d := range p.app.Plugins {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p *part) hasSidecar(name string) bool { return slices.Contains(p.Plugins(), name) }

func (p *part) describePlugin(ctx context.Context, name string) (plugin.Description, error) {
	i := slices.IndexFunc(p.app.Plugins, func(d plugin.Description) bool { return d.Name == name })
	if i >= 0 && !p.hasSidecar(name) {
		return p.app.Plugins[i], nil
	}
	return plugin.Describe(ctx, p.Job, name)
}

func (p *part) isClaimedBy(ctx context.Context, d plugin.Description) (bool, error) {
	switch {
	case d.Glob != "":
		matches, err := p.matches(path.Join(p.dir, d.Glob))
		return len(matches) > 0, err
	case !d.HasCommand:
		return false, nil
	case p.hasSidecar(d.Name) && (d.Serves(p.Tenant) || !d.FindsPlaceholders):
		return p.forPlugin().IsClaimedBy(ctx, d)
	case d.FindsPlaceholders:
		return false, nil // An object that has one is refused later.
	default:
		return false, p.Doubt(fmt.Errorf("the plugin %s may claim it, and %w; if it does not, give the source an option of helm, kustomize or directory", d.Name, render.ErrNoSidecar))
	}
}

func (p *part) renderWith(ctx context.Context, d plugin.Description) error {
	switch {
	case p.hasSidecar(d.Name):
		p.isBySidecar = true
		return p.forPlugin().RenderBy(ctx, d)
	case d.Build != nil:
		return p.buildInPlaceOf(ctx, d)
	default:
		return p.fault(p.LacksSidecar(d.Name))
	}
}

// buildInPlaceOf is for a plugin that only calls kustomize build.
func (p *part) buildInPlaceOf(ctx context.Context, d plugin.Description) error {
	kustomization, err := p.FirstOf(p.dir, konfig.RecognizedKustomizationFileNames()...)
	if kustomization == "" {
		return cmp.Or(err, p.fault(fmt.Errorf("the plugin %s builds a kustomization, and this folder has none", d.Name)))
	}
	usual := p.BuildLimits
	defer func() { p.BuildLimits = usual }()
	p.BuildLimits = *d.Build
	_, err = kustomize.BuildWith(ctx, p.Job, kustomization, nil)
	return err
}

func (p *part) forPlugin() plugin.Folder {
	return plugin.Folder{Job: p.Job, Root: p.root, Dir: p.dir, App: p.describe(p.revision()), Options: p.Plugin}
}

// refusePlaceholder keeps one from taking the place of the live value.
func (app Application) refusePlaceholder(m object.Manifest) error {
	if i := slices.IndexFunc(app.Plugins, func(d plugin.Description) bool { return d.FindsPlaceholders }); i >= 0 {
		return files.Errorf(m.Position, "%s has a placeholder for the plugin %s, and %w", m.ID, app.Plugins[i].Name, render.ErrNoSidecar)
	}
	return files.Errorf(m.Position, "%s has a placeholder for a plugin, and none has rendered it; it would take the place of the live value", m.ID)
}
