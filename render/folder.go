package render

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

func (j *job) readRoot(ctx context.Context, dir string) error {
	at := object.Position{File: dir}
	resolved, isDir, err := j.files.Resolve(dir)
	switch j.visited[resolved] = true; {
	case errors.Is(err, fs.ErrNotExist):
		return &files.Error{Position: at, Err: files.ErrNoFolder}
	case err != nil:
		return err
	case !isDir:
		return files.Errorf(at, "the path must be a folder, not a file")
	}
	if h := j.unit.Helm; h != nil && h.Chart == "" {
		return j.readChart(ctx, dir)
	}
	if j.unit.Foreign.Scan {
		return j.readScanned(ctx, resolved)
	}
	if err := j.readFolder(ctx, dir); err != nil {
		return err
	}
	if len(j.manifests) == 0 && j.jsonnet != "" {
		return files.Errorf(object.Position{File: j.jsonnet}, "the folder has only Jsonnet, which is not evaluated; commit its output as YAML or JSON")
	}
	return checkIndependent(dir, j.builds)
}

func (j *job) readChart(ctx context.Context, dir string) error {
	if found, err := j.files.Exists(path.Join(dir, chartFile)); !found {
		return cmp.Or(err, files.Errorf(object.Position{File: dir}, "the unit has helm settings without a chart, and this folder has no %s", chartFile))
	}
	c, err := j.loadChart(ctx, dir)
	if err != nil {
		return err
	}
	return j.renderUnitChart(ctx, c)
}

// readFolder adds the objects of a folder, by the means that its content calls for.
func (j *job) readFolder(ctx context.Context, dir string) error {
	kustomization, err := j.firstOf(dir, konfig.RecognizedKustomizationFileNames()...)
	if err != nil {
		return err
	}
	if kustomization != "" {
		content, _ := j.files.Read(kustomization) // The build reports a failure.
		if dir != path.Clean(j.unit.Path) && slices.ContainsFunc(servedFile{kustomization, content}.documents(), isComponent) {
			j.skip(dir, "a kustomize component")
			return nil
		}
		return j.kustomize(ctx, kustomization)
	}
	switch chart, err := j.firstOf(dir, chartFile); {
	case err != nil:
		return err
	case chart == "":
		return j.readPlain(ctx, dir)
	case dir == path.Clean(j.unit.Path) && j.unit.Helm == nil:
		return j.readChart(ctx, dir)
	default:
		j.skip(dir, "a Helm chart")
		return nil
	}
}

func (j *job) firstOf(dir string, names ...string) (string, error) {
	for _, name := range names {
		file := path.Join(dir, name)
		if found, err := j.files.Exists(file); found || err != nil {
			return file, err
		}
	}
	return "", nil
}

func (j *job) readPlain(ctx context.Context, dir string) error {
	j.folders = append(j.folders, dir)
	names, skipped, err := candidates(j.files.repository, j.unit, dir)
	if err != nil {
		return err
	}
	j.skipped = append(j.skipped, skipped...)
	var faults []error
	for _, name := range names {
		// After a fault the rest is read too, since it may declare a unit that has the faulty file.
		err := j.readEntry(ctx, name)
		faults = append(faults, err)
		if err != nil && !j.mayGoOnAfter(ctx, err) {
			break
		}
	}
	if !j.Offline.KeepGoing || len(j.manifests) > maxObjects {
		return cmp.Or(faults...)
	}
	return errors.Join(faults...)
}

// mayGoOnAfter is false once a limit is reached, which more work would only pass further.
func (j *job) mayGoOnAfter(ctx context.Context, fault error) bool {
	isTooLarge := len(j.manifests) > maxObjects || j.size > maxOutput
	isCut := ctx.Err() != nil || errors.Is(fault, worker.ErrAborted)
	return !isTooLarge && (j.Offline.KeepGoing || !isCut)
}

func (j *job) readEntry(ctx context.Context, name string) error {
	if slices.Contains(jsonnetExtensions, path.Ext(name)) {
		j.jsonnet = cmp.Or(j.jsonnet, name)
		j.skip(name, "Jsonnet")
		return nil
	}
	resolved, isDir, err := j.files.Resolve(name)
	// A link that dangles may have been a folder, unless its name says otherwise.
	if !hasManifestExtension(name) && (errors.Is(err, files.ErrLinkOutside) || errors.Is(err, fs.ErrNotExist) && path.Ext(name) != "") {
		j.skip(name, "a link to nothing in the repository")
		return nil
	}
	if err != nil || j.visited[resolved] || !isDir && !hasManifestExtension(name) {
		return err
	}
	if base := strings.ToLower(path.Base(name)); isKustomization(base) {
		return files.Errorf(object.Position{File: name}, "kustomize does not know this name; rename it to %s", base)
	}
	// Through links, one file or folder can be met again, even inside itself.
	j.visited[resolved] = true
	if isDir && j.Skims {
		return nil
	}
	if isDir {
		return j.readFolder(ctx, name)
	}
	file, err := j.parseFile(ctx, name, resolved)
	if file.foreign && path.Base(name) != "holdfast.yaml" {
		j.skip(name, "not a Kubernetes manifest")
	}
	if err != nil {
		return err
	}
	return j.add(file.manifests, file.remarks)
}

func (j *job) skip(name, reason string) {
	j.skipped = append(j.skipped, name+" ("+reason+")")
}

var jsonnetExtensions = []string{".jsonnet", ".libsonnet"}

// candidates returns the entries of a plain folder that may hold manifests. Only
// they count as inputs, so that a new README changes nothing.
func candidates(reader *files.Reader, unit Unit, dir string) (names, skipped []string, err error) {
	entries, err := reader.List(dir)
	excluded := unit.excluded()
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		switch {
		case entry.Name == ".git":
		case entry.Mode.IsRegular() && !hasManifestExtension(name) && !slices.Contains(jsonnetExtensions, path.Ext(name)):
		case strings.HasPrefix(entry.Name, "."):
			skipped = append(skipped, name+" (hidden)")
		case len(unit.Exclude) > 0 && excluded.Match(strings.Split(name, "/"), !entry.Mode.IsRegular()):
			skipped = append(skipped, name+" (excluded)")
		default:
			names = append(names, name)
		}
	}
	return names, skipped, err
}

func (u Unit) excludes(file string) bool {
	return len(u.Exclude) > 0 && u.excluded().Match(strings.Split(file, "/"), false)
}

func (u Unit) excluded() gitignore.Matcher {
	var domain []string
	if dir := path.Clean(u.Path); dir != "." {
		domain = strings.Split(dir, "/")
	}
	patterns := make([]gitignore.Pattern, len(u.Exclude))
	for i, pattern := range u.Exclude {
		patterns[i] = gitignore.ParsePattern(pattern, domain)
	}
	return gitignore.NewMatcher(patterns)
}

func hasManifestExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}
