package application

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/interop/argocd/plugin"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm"
	"github.com/holdfast-gitops/holdfast/render/kustomize"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// part is one source of an Argo CD Application, being rendered as its repo server would.
type part struct {
	*render.Job
	app Application
	Source
	// root is its repository and dir its folder, in the job's space. A packaged chart has neither.
	root, dir string
	// unknown is a variable that it has used in vain.
	unknown     string
	isBySidecar bool
}

// Render adds the objects of an Application to the job.
func Render(ctx context.Context, j *render.Job, app Application) error {
	var byPlugin []string
	for _, source := range app.Sources {
		if !source.HasObjects() {
			continue
		}
		p := &part{Job: j, app: app, Source: source}
		if err := p.read(ctx); err != nil {
			return err
		}
		if p.unknown != "" {
			return fmt.Errorf("$%s is not known for this source; write the value into git", p.unknown)
		}
		if p.isBySidecar {
			byPlugin = append(byPlugin, j.Files.Display(p.dir))
		}
	}
	if err := j.AddMetadata(); err != nil {
		return err
	}
	// By itself it would hide that the sources give nothing. Theirs wins, so it comes first.
	if app.Extra != nil && len(j.Manifests) > 0 {
		value, _ := parse.DecodeJSON(app.Extra) // The translator encoded it.
		extra, err := parse.ObjectsAt(value, object.Position{File: NamespaceSource}, parse.AsWritten)
		if err != nil {
			return err
		}
		j.Manifests = append(extra, j.Manifests...)
	}
	keepLast(j)
	if err := heedSettings(j, app, byPlugin); err != nil {
		return err
	}
	mapHelmHooks(j)
	j.Remarks = render.FindRemarks(j.Manifests)
	return nil
}

func (p *part) read(ctx context.Context) (err error) {
	if p.Chart != "" {
		return p.renderPackagedChart(ctx)
	}
	if p.root, err = p.app.Own.Locate(ctx, p.Job, p.RepoURL, p.TargetRevision); err != nil {
		return err
	}
	if err := cmp.Or(p.findFolder(), p.readOverrides(ctx)); err != nil {
		return err
	}
	isHelm, isKustomize := !reflect.ValueOf(p.Helm).IsZero(), !reflect.ValueOf(p.Kustomize).IsZero()
	hasOptions := isHelm || isKustomize || p.Directory.areSet()
	if hasOptions && p.Plugin != nil {
		return p.fault(errors.New("the source has a plugin, and also options for helm, kustomize or directory"))
	}
	if !hasOptions {
		if isPlugins, err := p.renderByPlugin(ctx); isPlugins {
			return err
		}
	}
	kustomization, err := p.FirstOf(p.dir, konfig.RecognizedKustomizationFileNames()...)
	chart, chartErr := p.FirstOf(p.dir, helm.ChartFile)
	switch at := (object.Position{File: p.dir}); {
	case err != nil || chartErr != nil:
		return cmp.Or(err, chartErr)
	case isHelm && chart == "", isKustomize && kustomization == "":
		return files.Errorf(at, "the Application has options for helm or kustomize, and this folder is not of that kind")
	case p.Directory.areSet(), chart+kustomization == "":
		return p.readDirectory(ctx)
	case isHelm, kustomization == "":
		return p.renderFolderChart(ctx)
	default:
		_, err := kustomize.BuildWith(ctx, p.Job, kustomization, p.editKustomization)
		return err
	}
}

func (p *part) findFolder() (err error) {
	if p.dir, err = p.Files.Join(p.root, p.Path); err != nil {
		return err
	}
	_, isDir, err := p.Files.Resolve(p.dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !isDir {
		return &files.Error{Position: object.Position{File: p.dir}, Err: files.ErrNoFolder}
	}
	if err != nil || path.Clean(p.Path) != "." || !strings.HasPrefix(p.RepoURL, "oci://") {
		return err
	}
	// An artifact that is a packaged chart has it in a folder of its name.
	packaged := path.Join(p.dir, path.Base(p.RepoURL))
	if isChart, _ := p.Files.Exists(path.Join(packaged, helm.ChartFile)); isChart {
		p.dir = packaged
	}
	return nil
}

// readOverrides merges the files in which Image Updater and others write an Application's parameters.
func (p *part) readOverrides(ctx context.Context) error {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + p.app.Instance + ".yaml"} {
		name = path.Join(p.dir, name)
		content, err := p.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		patches, parseErr := helm.ParseValues(p.Job, name, content, nil)
		if err := cmp.Or(err, parseErr); err != nil {
			return err
		}
		for _, patch := range patches {
			if err := p.override(patch); err != nil {
				return &files.Error{Position: object.Position{File: name}, Err: err}
			}
		}
	}
	return nil
}

func (p *part) override(patch []byte) error {
	before, _ := json.Marshal(p.Source) // The type always encodes.
	merged, err := jsonpatch.MergePatch(before, patch)
	var after Source
	if err := cmp.Or(err, json.Unmarshal(merged, &after)); err != nil {
		return err
	}
	p.Helm, p.Kustomize, p.Directory, p.Plugin = after.Helm, after.Kustomize, after.Directory, after.Plugin
	return nil
}

// revision returns the source's commit or its chart's version, or "" if it has neither.
func (p *part) revision() string {
	url := CloneURL(p.RepoURL)
	switch {
	case p.Chart != "":
		return p.FactOf(helm.RemoteOf(p.ChartRepository(), p.Chart, p.TargetRevision)).Version
	case !p.app.Own.Is(url, p.TargetRevision):
		return p.FactOf(render.Remote{Kind: render.RemoteGit, URL: url, Ref: RefOf(p.TargetRevision)}).Value
	case strings.HasPrefix(url, "oci://"):
		return ""
	default:
		// Files on disk are of no commit yet.
		return cmp.Or(p.Commit(), strings.Repeat("0", 40))
	}
}

// expand puts in Argo CD's build environment.
func (p *part) expand(text string) string {
	return os.Expand(text, func(name string) string {
		var revision string
		switch {
		case name == "$":
			return name
		// Only a source that uses the revision changes with every commit.
		case strings.HasPrefix(name, plugin.RevisionVariable):
			if revision = p.revision(); revision == "" {
				p.unknown = name
			}
		}
		return p.describe(revision).Variables()[name]
	})
}

func (p *part) describe(revision string) plugin.App {
	return plugin.App{
		Name: p.app.Instance, Namespace: p.app.Namespace, Project: p.app.Project,
		URL: p.RepoURL, Path: p.Path, TargetRevision: p.TargetRevision, Revision: revision,
	}
}

// keepLast lets the later of two objects with one name count, by which one source overrides another.
func keepLast(j *render.Job) {
	places, kept := map[manifest.Identity]int{}, j.Manifests[:0]
	for _, m := range j.Manifests {
		id := manifest.IdentityOf(m)
		id.Namespace = cmp.Or(id.Namespace, j.Unit.Namespace)
		i, isTaken := places[id]
		if !isTaken {
			places[id], kept = len(kept), append(kept, m)
			continue
		}
		j.Notice("%s: %s is also declared at %s, and this one counts", m.Position, m.ID, kept[i].Position)
		kept[i] = m
	}
	j.Manifests = kept
}

// mapHelmHooks has the hooks of an install and of an upgrade alike run at every change.
func mapHelmHooks(j *render.Job) {
	phases := map[string]string{
		"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync",
		"pre-delete": "PreDelete", "post-delete": "PostDelete",
	}
	for i, m := range j.Manifests {
		if !bytes.Contains(m.JSON, []byte(`"helm.sh/hook"`)) {
			continue
		}
		annotations := manifest.Parse(m.JSON).GetAnnotations()
		var mapped []string
		for event := range strings.SplitSeq(annotations["helm.sh/hook"], ",") {
			if phase := phases[strings.TrimSpace(event)]; phase != "" && !slices.Contains(mapped, phase) {
				mapped = append(mapped, phase)
			}
		}
		if len(mapped) > 0 && annotations[argocd.HookKey] == "" {
			j.Manifests[i].JSON = parse.WithMetadata(m, nil, map[string]string{argocd.HookKey: strings.Join(mapped, ",")})
		}
	}
}

// Locate returns the root of a repository in the job's space. It fetches any other than this one, which is the unit's own.
func (r Repository) Locate(ctx context.Context, j *render.Job, url, revision string) (string, error) {
	url = CloneURL(url)
	if r.Is(url, revision) {
		return ".", nil
	}
	return j.MountTarget(ctx, render.Target{Repository: render.Remote{Kind: render.RemoteGit, URL: url, Ref: RefOf(revision)}, Folder: "."})
}
