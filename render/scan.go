package render

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// readScanned reads a folder as Flux does. Without a kustomization of its own it has one
// that lists each YAML file, and each folder that has a kustomization.
func (j *job) readScanned(ctx context.Context, dir string) error {
	kustomization, err := j.firstOf(dir, konfig.RecognizedKustomizationFileNames()...)
	if err != nil {
		return err
	}
	if kustomization != "" {
		return j.kustomize(ctx, kustomization)
	}
	found, err := j.scan(dir)
	if err != nil {
		return err
	}
	if j.unit.hasOverlay() {
		return j.buildAll(ctx, dir, found)
	}
	return j.readEach(ctx, dir, found)
}

// buildAll builds the kustomization that lists these files.
func (j *job) buildAll(ctx context.Context, dir string, names []string) error {
	var k types.Kustomization
	k.Kind = types.KustomizationKind
	for _, name := range names {
		if isKustomization(name) {
			name = path.Dir(name)
		}
		k.Resources = append(k.Resources, "./"+relative(dir, name))
	}
	kustomization := path.Join(dir, konfig.DefaultKustomizationFileName())
	j.files.made[kustomization], _ = json.Marshal(k) // The type always encodes.
	return j.kustomize(ctx, kustomization)
}

// readEach gives what buildAll would, and spares the build if kustomize would leave every file as it is.
func (j *job) readEach(ctx context.Context, dir string, names []string) error {
	before := slices.Clone(j.manifests)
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
	parsed := j.manifests
	// The build gives all of those again.
	j.manifests, j.remarks, j.size = before, nil, 0
	err := j.buildAll(ctx, dir, resources)
	if err != nil {
		// They may declare the unit that has the faulty file.
		j.manifests = parsed
	}
	return err
}

var errNeedsBuild = errors.New("only kustomize can tell what it makes of this")

func (j *job) readResource(ctx context.Context, name string) (isResource bool, err error) {
	// The names that a kustomization generates also reach the files beside it.
	if isKustomization(name) {
		return true, errNeedsBuild
	}
	skipped := len(j.skipped)
	err = j.readEntry(ctx, name)
	return len(j.skipped) == skipped, err
}

// unlessKustomizeDiffers refuses an object that kustomize may read otherwise than kubectl, or change.
func unlessKustomizeDiffers(edit editor) editor {
	return func(fields map[string]any, node *yaml.Node, at locator) (map[string]any, error) {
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

// toolFiles are YAML files that Flux leaves out by default, and Holdfast's own.
var toolFiles = []string{".sops.yaml", "holdfast.yaml"}

// scan returns the YAML files below a folder, with only the kustomization of a folder that has one.
func (j *job) scan(dir string) (found []string, err error) {
	j.chartFolders = append(j.chartFolders, dir)
	entries, err := j.files.List(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		if j.visited[name] {
			continue
		}
		if !entry.Mode.IsDir() {
			if slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) && !slices.Contains(toolFiles, entry.Name) {
				found = append(found, name)
			}
			if path.Ext(name) == ".json" && j.unit.Foreign.SparesJSON {
				err = j.spare(name)
			}
			if err != nil {
				return nil, err
			}
			continue
		}
		j.visited[name] = true
		kustomization, err := j.firstOf(name, konfig.RecognizedKustomizationFileNames()...)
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

// spare has a file's objects neither applied nor pruned. The unit may have applied them before it read Flux.
func (j *job) spare(name string) error {
	content, _ := j.files.Read(name) // A tree that cannot be read fails the render by itself.
	manifests, _, err := parseManifests(name, content, asWritten)
	// What is no valid manifest was never applied, but what is too large now may have been.
	if errors.Is(err, yamldoc.ErrTooLarge) {
		return err
	}
	for _, m := range manifests {
		j.notice("%s: Flux reads no JSON file, so its objects are neither applied nor pruned; rename it to .yaml", name)
		m.JSON = withMetadata(m, nil, map[string]string{object.AnnotationApply: "skip"})
		j.manifests = append(j.manifests, m)
	}
	return nil
}

func (j *job) scanUnlessGit(dir string) ([]string, error) {
	if path.Base(dir) == ".git" {
		return nil, nil
	}
	return j.scan(dir)
}

// listFolders renders a glob as one stand-in for each folder, which declares a unit there.
func (j *job) listFolders() error {
	found, err := j.files.repository.Glob(".", j.unit.Path)
	j.chartFolders = found.Listed
	if _, isPlaced := errors.AsType[*files.Error](err); err != nil && !isPlaced {
		err = &files.Error{Position: object.Position{File: j.unit.Path}, Err: err}
	}
	for _, dir := range found.Folders {
		id := object.ID{Group: kinds.Folder.Group, Kind: kinds.Folder.Kind, Name: dir}
		j.manifests = append(j.manifests, object.Manifest{ID: id, Position: object.Position{File: dir}, JSON: []byte("{}")})
	}
	return err
}
