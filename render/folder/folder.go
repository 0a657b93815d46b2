// Package folder renders a unit's folder, by the means that its content calls for: plain manifests, kustomize or Helm.
package folder

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm"
	"github.com/holdfast-gitops/holdfast/render/jsonnet"
	"github.com/holdfast-gitops/holdfast/render/kustomize"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// reader is a render of a folder.
type reader struct {
	*render.Job
	builds []kustomize.Built
	// jsonnet is the first Jsonnet file that was met.
	jsonnet string
	// links are the files that a scan has passed over for being links.
	links []string
}

// Read adds the objects of the unit's folder to the job.
func Read(ctx context.Context, j *render.Job) error {
	return (&reader{Job: j}).readRoot(ctx, path.Clean(j.Unit.Path))
}

func (j *reader) build(ctx context.Context, kustomization string) error {
	built, err := kustomize.Build(ctx, j.Job, kustomization)
	j.builds = append(j.builds, built)
	return err
}

func (j *reader) readRoot(ctx context.Context, dir string) error {
	at := object.Position{File: dir}
	resolved, isDir, err := j.Files.Resolve(dir)
	switch j.Visited[resolved] = true; {
	case errors.Is(err, fs.ErrNotExist):
		return &files.Error{Position: at, Err: files.ErrNoFolder}
	case err != nil:
		return err
	case !isDir && j.Unit.Helm != nil && j.Unit.Helm.Chart == "" && path.Ext(dir) == ".tgz":
		return j.readPackagedChart(ctx, dir)
	case !isDir:
		return files.Errorf(at, "the path must be a folder, not a file")
	}
	if h := j.Unit.Helm; h != nil && h.Chart == "" {
		return j.readChart(ctx, dir)
	}
	if j.Unit.Derived.Scan {
		return j.readScanned(ctx, resolved)
	}
	if err := j.readFolder(ctx, dir); err != nil {
		return err
	}
	if len(j.Manifests) == 0 && j.jsonnet != "" {
		return files.Errorf(object.Position{File: j.jsonnet}, "the folder has only Jsonnet, which is evaluated only for an Application; commit its output as YAML or JSON")
	}
	return checkIndependent(dir, j.builds)
}

func (j *reader) readChart(ctx context.Context, dir string) error {
	if found, err := j.Files.Exists(path.Join(dir, helm.ChartFile)); !found {
		return cmp.Or(err, files.Errorf(object.Position{File: dir}, "the unit has helm settings without a chart, and this folder has no %s", helm.ChartFile))
	}
	c, err := helm.Load(ctx, j.Job, dir)
	if err != nil {
		return err
	}
	return helm.RenderOwn(ctx, j.Job, c)
}

func (j *reader) readPackagedChart(ctx context.Context, name string) (err error) {
	c := helm.Chart{Label: name}
	if c.Archive, err = j.Files.Read(name); err != nil {
		return err
	}
	return helm.RenderOwn(ctx, j.Job, c)
}

// readFolder adds the objects of a folder, by the means that its content calls for.
func (j *reader) readFolder(ctx context.Context, dir string) error {
	kustomization, err := j.FirstOf(dir, konfig.RecognizedKustomizationFileNames()...)
	if err != nil {
		return err
	}
	if kustomization != "" {
		content, _ := j.Files.Read(kustomization) // The build reports a failure.
		if dir != path.Clean(j.Unit.Path) && kustomize.IsComponent(kustomization, content) {
			j.Skip(dir, "a kustomize component")
			return nil
		}
		return j.build(ctx, kustomization)
	}
	switch chart, err := j.FirstOf(dir, helm.ChartFile); {
	case err != nil:
		return err
	case chart == "":
		return j.readPlain(ctx, dir)
	case dir == path.Clean(j.Unit.Path) && j.Unit.Helm == nil:
		return j.readChart(ctx, dir)
	default:
		j.Skip(dir, "a Helm chart")
		return nil
	}
}

func (j *reader) readPlain(ctx context.Context, dir string) error {
	j.Folders = append(j.Folders, dir)
	names, skipped, err := render.Candidates(j.Files.Repository, j.Unit, dir)
	if err != nil {
		return err
	}
	j.Skipped = append(j.Skipped, skipped...)
	var faults []error
	for _, name := range names {
		// After a fault the rest is read too, since it may declare a unit that has the faulty file.
		err := j.readEntry(ctx, name)
		faults = append(faults, err)
		if err != nil && !j.mayGoOnAfter(ctx, err) {
			break
		}
	}
	if !j.Offline.KeepGoing || j.IsFull() {
		return cmp.Or(faults...)
	}
	return errors.Join(faults...)
}

// mayGoOnAfter is false once a limit is reached, which more work would only pass further.
func (j *reader) mayGoOnAfter(ctx context.Context, fault error) bool {
	isCut := ctx.Err() != nil || errors.Is(fault, worker.ErrAborted)
	return !j.IsFull() && (j.Offline.KeepGoing || !isCut)
}

func (j *reader) readEntry(ctx context.Context, name string) error {
	if dir := path.Clean(j.Unit.Path); j.EvaluatesJsonnet && !j.Skims && path.Ext(name) == ".jsonnet" && path.Dir(name) == dir {
		return jsonnet.Render(ctx, j.Job, jsonnet.Program{File: name, Libraries: []string{dir}})
	}
	if render.IsJsonnet(name) {
		j.jsonnet = cmp.Or(j.jsonnet, name)
		j.Skip(name, "Jsonnet")
		return nil
	}
	resolved, isDir, err := j.Files.Resolve(name)
	// A link that dangles may have been a folder, unless its name says otherwise.
	if !parse.HasManifestExtension(name) && (errors.Is(err, files.ErrLinkOutside) || errors.Is(err, fs.ErrNotExist) && path.Ext(name) != "") {
		j.Skip(name, "a link to nothing in the repository")
		return nil
	}
	if err != nil || j.Visited[resolved] || !isDir && !parse.HasManifestExtension(name) {
		return err
	}
	if base := strings.ToLower(path.Base(name)); kustomize.IsKustomization(base) {
		return files.Errorf(object.Position{File: name}, "kustomize does not know this name; rename it to %s", base)
	}
	// Through links, one file or folder can be met again, even inside itself.
	j.Visited[resolved] = true
	if isDir && j.Skims {
		return nil
	}
	if isDir {
		return j.readFolder(ctx, name)
	}
	edit := j.Editor(ctx)
	if j.Unit.Derived.Scan {
		edit = unlessKustomizeDiffers(edit)
	}
	file, err := j.ParseFile(ctx, name, resolved, edit)
	if file.Foreign && path.Base(name) != "holdfast.yaml" {
		j.Skip(name, "not a Kubernetes manifest")
	}
	if err != nil {
		return err
	}
	return j.Add(file.Manifests, file.Remarks)
}

// checkIndependent refuses a folder whose kustomizations are variants of each
// other. Applying them all would deploy every environment to one cluster.
func checkIndependent(dir string, builds []kustomize.Built) error {
	usedBy := map[string]string{}
	for _, b := range builds {
		for _, base := range b.Bases {
			if other, ok := usedBy[base]; ok && other != b.Dir {
				return files.Errorf(object.Position{File: dir},
					"%s and %s are both built from %s, so this is a tree of environments: which one is meant? Set the path to it", other, b.Dir, base)
			}
			usedBy[base] = b.Dir
		}
	}
	return nil
}
