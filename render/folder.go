package render

import (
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
)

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
	switch chart, err := j.firstOf(dir, "Chart.yaml"); {
	case err != nil:
		return err
	case chart == "":
		return j.readPlain(ctx, dir)
	case dir == path.Clean(j.unit.Path):
		return files.Errorf(object.Position{File: chart}, "this is a Helm chart, which Holdfast does not render; commit the output of helm template instead")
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
	j.listed = append(j.listed, dir)
	names, err := candidates(j.files, j.unit, dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := j.readEntry(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) readEntry(ctx context.Context, name string) error {
	resolved, isDir, err := j.files.Resolve(name)
	// A link that dangles may have been a folder, unless its name says otherwise.
	if !hasManifestExtension(name) && (errors.Is(err, files.ErrLinkOutside) || errors.Is(err, fs.ErrNotExist) && path.Ext(name) != "") {
		j.skip(name, "a link to nothing in the repository")
		return nil
	}
	if err != nil || j.visited[resolved] || !isDir && !hasManifestExtension(name) {
		return err
	}
	// Through links, one file or folder can be met again, even inside itself.
	j.visited[resolved] = true
	if isDir {
		return j.readFolder(ctx, name)
	}
	content, err := j.files.Read(name)
	if err != nil {
		return err
	}
	manifests, foreign, err := parseManifests(name, content)
	if foreign && path.Base(name) != "holdfast.yaml" {
		j.skip(name, "not a Kubernetes manifest")
	}
	j.manifests = append(j.manifests, manifests...)
	return err
}

func (j *job) skip(name, reason string) {
	j.skipped = append(j.skipped, name+" ("+reason+")")
}

// candidates returns the entries of a plain folder that may hold manifests.
// Only they count as inputs, so that a new README changes nothing.
func candidates(reader *files.Reader, unit Unit, dir string) ([]string, error) {
	entries, err := reader.List(dir)
	if err != nil {
		return nil, err
	}
	excluded := unit.excluded()
	var names []string
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		switch {
		case strings.HasPrefix(entry.Name, "."):
		case entry.Mode.IsRegular() && !hasManifestExtension(name):
		case excluded.Match(strings.Split(name, "/"), !entry.Mode.IsRegular()):
		default:
			names = append(names, name)
		}
	}
	return names, nil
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
