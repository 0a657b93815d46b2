package folder

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/kustomize"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/space"
)

// readScanned reads a folder as one kustomization. Without a kustomization of its own it has one
// that lists each YAML file, and each folder that has a kustomization.
func (j *reader) readScanned(ctx context.Context, dir string) error {
	kustomization, err := j.FirstOf(dir, konfig.RecognizedKustomizationFileNames()...)
	if err != nil {
		return err
	}
	if kustomization != "" {
		return j.build(ctx, kustomization)
	}
	found, err := j.scan(dir)
	if err != nil {
		return err
	}
	read := j.readEach
	if j.Unit.HasOverlay() {
		read = j.buildAll
	}
	err = read(ctx, dir, found)
	for _, name := range j.links {
		if resolved, _, _ := j.Files.Resolve(name); err == nil && !slices.Contains(found, resolved) { // A link to nothing has no objects.
			err = j.spare(name, "packs no link", "put the file itself there")
		}
	}
	return err
}

// buildAll builds the kustomization that lists these files.
func (j *reader) buildAll(ctx context.Context, dir string, names []string) error {
	var k types.Kustomization
	k.Kind = types.KustomizationKind
	for _, name := range names {
		if kustomize.IsKustomization(name) {
			name = path.Dir(name)
		}
		k.Resources = append(k.Resources, "./"+space.Relative(dir, name))
	}
	kustomization := path.Join(dir, konfig.DefaultKustomizationFileName())
	j.Files.Made[kustomization], _ = json.Marshal(k) // The type always encodes.
	return j.build(ctx, kustomization)
}

// readEach gives what buildAll would, and spares the build if kustomize would leave every file as it is.
func (j *reader) readEach(ctx context.Context, dir string, names []string) error {
	before := slices.Clone(j.Manifests)
	var resources []string
	needsBuild := false
	for _, name := range names {
		isResource, err := j.readResource(ctx, name)
		if err != nil && !errors.Is(err, errNeedsBuild) {
			return err
		}
		if isResource {
			resources = append(resources, name)
		}
		needsBuild = needsBuild || err != nil
	}
	if !needsBuild {
		return nil
	}
	parsed := j.Manifests
	// The build gives all of those again.
	j.Restart(before)
	err := j.buildAll(ctx, dir, resources)
	if err != nil {
		// They may declare the unit that has the faulty file.
		j.Manifests = parsed
	}
	return err
}

var errNeedsBuild = errors.New("only kustomize can tell what it makes of this")

func (j *reader) readResource(ctx context.Context, name string) (isResource bool, err error) {
	// The names that a kustomization generates also reach the files beside it.
	if kustomize.IsKustomization(name) {
		return true, errNeedsBuild
	}
	skipped := len(j.Skipped)
	err = j.readEntry(ctx, name)
	return len(j.Skipped) == skipped, err
}

// unlessKustomizeDiffers refuses an object that kustomize may read otherwise than kubectl, or change.
func unlessKustomizeDiffers(edit parse.Editor) parse.Editor {
	return func(fields map[string]any, node *yaml.Node, at parse.Locator) (map[string]any, error) {
		metadata, _ := fields["metadata"].(map[string]any)
		annotations, _ := metadata["annotations"].(map[string]any)
		for key, value := range annotations {
			if _, isText := value.(string); !isText || kustomizesAnnotation.MatchString(key) {
				return nil, errNeedsBuild
			}
		}
		if yamldoc.IsAmbiguous(node) {
			return nil, errNeedsBuild
		}
		return edit(fields, node, at)
	}
}

var kustomizesAnnotation = regexp.MustCompile(`config\.(kubernetes|k8s)\.io/`)

// toolFiles are YAML files that configure a tool.
var toolFiles = []string{".sops.yaml", "holdfast.yaml"}

// scan returns the YAML files below a folder, with only the kustomization of a folder that has one.
func (j *reader) scan(dir string) (found []string, err error) {
	j.ChartFolders = append(j.ChartFolders, dir)
	entries, err := j.Files.List(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		if j.Visited[name] {
			continue
		}
		if !entry.Mode.IsDir() {
			switch isYAML := slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)); {
			case isYAML && entry.Mode&fs.ModeSymlink != 0 && j.Unit.Derived.SkipsLinks:
				j.links = append(j.links, name)
			case isYAML && !slices.Contains(toolFiles, entry.Name):
				found = append(found, name)
			case path.Ext(name) == ".json" && j.Unit.Derived.SparesJSON:
				err = j.spare(name, "reads no JSON file", "rename it to .yaml")
			}
			if err != nil {
				return nil, err
			}
			continue
		}
		j.Visited[name] = true
		kustomization, err := j.FirstOf(name, konfig.RecognizedKustomizationFileNames()...)
		below := []string{kustomization}
		if err == nil && kustomization == "" {
			below, err = j.scanUnlessGit(name)
		}
		if err != nil {
			return nil, err
		}
		found = append(found, below...)
	}
	return found, nil
}

// spare has a file's objects neither applied nor pruned. The unit may have applied them before its folder was scanned.
func (j *reader) spare(name, why, advice string) error {
	content, _ := j.Files.Read(name) // A tree that cannot be read fails the render by itself.
	manifests, _, err := parse.Manifests(name, content, parse.AsWritten)
	// What is no valid manifest was never applied, but what is too large now may have been.
	if errors.Is(err, yamldoc.ErrTooLarge) {
		return err
	}
	for _, m := range manifests {
		j.Notice("%s: %s %s, so its objects are neither applied nor pruned; %s", name, interop.Scanner().Title, why, advice)
		m.ID.Namespace = cmp.Or(j.Unit.TargetNamespace, m.ID.Namespace)
		if slices.ContainsFunc(j.Manifests, func(other object.Manifest) bool { return other.ID == m.ID }) {
			continue
		}
		m.JSON = parse.WithMetadata(m, nil, map[string]string{object.AnnotationApply: "skip"})
		if err := j.Add([]object.Manifest{m}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (j *reader) scanUnlessGit(dir string) ([]string, error) {
	if path.Base(dir) == ".git" {
		return nil, nil
	}
	return j.scan(dir)
}

// ListGlob renders a glob as one stand-in for each folder, which declares a unit there.
func ListGlob(j *render.Job) error {
	found, err := j.Files.Repository.Glob(".", j.Unit.Path)
	j.ChartFolders = found.Listed
	if _, isPlaced := errors.AsType[*files.Error](err); err != nil && !isPlaced {
		err = &files.Error{Position: object.Position{File: j.Unit.Path}, Err: err}
	}
	for _, dir := range found.Folders {
		id := object.ID{Group: kinds.Folder.Group, Kind: kinds.Folder.Kind, Name: dir}
		j.Manifests = append(j.Manifests, object.Manifest{ID: id, Position: object.Position{File: dir}, JSON: []byte("{}")})
	}
	return err
}
