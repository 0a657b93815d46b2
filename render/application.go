package render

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
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// part is one source of an Argo CD Application, being rendered as its repo server would.
type part struct {
	*job
	app foreign.Application
	foreign.Source
	// root is its repository and dir its folder, in the job's space. A packaged chart has neither.
	root, dir string
	// unknown is a variable that it has used in vain.
	unknown string
}

func (j *job) readApplication(ctx context.Context, app foreign.Application) error {
	for _, source := range app.Sources {
		if !source.HasObjects() {
			continue
		}
		p := &part{job: j, app: app, Source: source}
		if err := p.render(ctx); err != nil {
			return err
		}
		if p.unknown != "" {
			return fmt.Errorf("$%s would change its objects with every commit, and is not given; write the value into git", p.unknown)
		}
	}
	j.addMetadata()
	// By itself it would hide that the sources give nothing. Theirs wins, so it comes first.
	if app.Extra != nil && len(j.manifests) > 0 {
		value, _ := decodeJSON(app.Extra) // The translator encoded it.
		extra, err := objectsAt(value, object.Position{File: "managedNamespaceMetadata"}, asWritten)
		if err != nil {
			return err
		}
		j.manifests = append(extra, j.manifests...)
	}
	j.keepLast()
	j.mapHelmHooks()
	j.remarks = findRemarks(j.manifests)
	return nil
}

func (p *part) render(ctx context.Context) (err error) {
	if p.Chart != "" {
		return p.renderPackagedChart(ctx)
	}
	if p.root, err = p.repositoryAt(ctx, p.app.Own, p.RepoURL, p.TargetRevision); err != nil {
		return err
	}
	if err := cmp.Or(p.findFolder(), p.readOverrides(ctx)); err != nil {
		return err
	}
	kustomization, err := p.firstOf(p.dir, konfig.RecognizedKustomizationFileNames()...)
	chart, chartErr := p.firstOf(p.dir, chartFile)
	isHelm, isKustomize := !reflect.ValueOf(p.Helm).IsZero(), !reflect.ValueOf(p.Kustomize).IsZero()
	switch at := (object.Position{File: p.dir}); {
	case err != nil || chartErr != nil:
		return cmp.Or(err, chartErr)
	case len(p.Plugin) > 0 && string(p.Plugin) != "null":
		return files.Errorf(at, "it needs a plugin, and none is run; commit its output")
	case isHelm && chart == "", isKustomize && kustomization == "":
		return files.Errorf(at, "the Application has options for helm or kustomize, and this folder is not of that kind")
	case p.Directory != foreign.DirectoryOptions{}, chart+kustomization == "":
		return p.readDirectory(ctx)
	case isHelm, kustomization == "":
		return p.renderFolderChart(ctx)
	default:
		return p.kustomizeWith(ctx, kustomization, p.editKustomization)
	}
}

func (p *part) findFolder() (err error) {
	if p.dir, err = p.files.join(p.root, p.Path); err != nil {
		return err
	}
	_, isDir, err := p.files.Resolve(p.dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !isDir {
		return &files.Error{Position: object.Position{File: p.dir}, Err: files.ErrNoFolder}
	}
	if err != nil || path.Clean(p.Path) != "." || !strings.HasPrefix(p.RepoURL, "oci://") {
		return err
	}
	// An artifact that is a packaged chart has it in a folder of its name.
	packaged := path.Join(p.dir, path.Base(p.RepoURL))
	if isChart, _ := p.files.Exists(path.Join(packaged, chartFile)); isChart {
		p.dir = packaged
	}
	return nil
}

// readOverrides merges the files in which Image Updater and others write an Application's parameters.
func (p *part) readOverrides(ctx context.Context) error {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + p.app.Instance + ".yaml"} {
		name = path.Join(p.dir, name)
		content, err := p.read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		patches, parseErr := p.parseValues(name, content, nil)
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
	var after foreign.Source
	if err := cmp.Or(err, json.Unmarshal(merged, &after)); err != nil {
		return err
	}
	p.Helm, p.Kustomize, p.Directory, p.Plugin = after.Helm, after.Kustomize, after.Directory, after.Plugin
	return nil
}

// expand puts in Argo CD's build environment.
func (p *part) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if strings.HasPrefix(name, "ARGOCD_APP_REVISION") {
			p.unknown = name
		}
		return map[string]string{
			"$": "$", "ARGOCD_APP_NAME": p.app.Instance, "ARGOCD_APP_NAMESPACE": p.app.Namespace, "ARGOCD_APP_PROJECT_NAME": p.app.Project,
			"ARGOCD_APP_SOURCE_REPO_URL": p.RepoURL, "ARGOCD_APP_SOURCE_PATH": p.Path, "ARGOCD_APP_SOURCE_TARGET_REVISION": p.TargetRevision,
		}[name]
	})
}

var directoryFile = regexp.MustCompile(`\.(yaml|yml|json|jsonnet)$`)

func (p *part) readDirectory(ctx context.Context) error {
	o := p.Directory
	return p.walk(p.dir, func(name string, isDir bool) (bool, error) {
		if isDir || !o.Selects(relative(p.dir, name)) || !directoryFile.MatchString(name) && !o.DisableExtensionFilter {
			return o.Recurse, nil
		}
		return false, p.readDirectoryFile(ctx, name)
	})
}

func (p *part) readDirectoryFile(ctx context.Context, name string) error {
	content, err := p.read(ctx, name)
	has := func(text string) bool { return bytes.Contains(content, []byte(text)) }
	switch {
	case err != nil:
		return err
	case has("+argocd:skip-file-rendering"):
		p.skip(p.files.display(name), "it asks for that")
		return nil
	case path.Ext(name) == ".jsonnet":
		return files.Errorf(object.Position{File: name}, "Jsonnet is not evaluated; commit its output as YAML or JSON")
	}
	manifests, isForeign, err := dialect(p.leniently).parseManifests(name, content, asWritten)
	// A fault counts once the file has any of an object's words, since what is passed over is pruned.
	mayBeMeant := has("apiVersion") || has("kind:") || has(`"kind"`)
	if isForeign || err != nil && !mayBeMeant {
		p.skip(p.files.display(name), "not a Kubernetes manifest")
		return nil
	}
	return cmp.Or(err, p.add(manifests, nil))
}

// keepLast lets the later of two objects with one name count, by which one source overrides another.
func (j *job) keepLast() {
	places, kept := map[manifest.Identity]int{}, j.manifests[:0]
	for _, m := range j.manifests {
		id := manifest.IdentityOf(m)
		id.Namespace = cmp.Or(id.Namespace, j.unit.Namespace)
		i, isTaken := places[id]
		if !isTaken {
			places[id], kept = len(kept), append(kept, m)
			continue
		}
		j.notice("%s: %s is also declared at %s, and this one counts", m.Position, m.ID, kept[i].Position)
		kept[i] = m
	}
	j.manifests = kept
}

// mapHelmHooks has the hooks of an install and of an upgrade alike run at every change.
func (j *job) mapHelmHooks() {
	const argoHook = "argocd.argoproj.io/hook"
	phases := map[string]string{
		"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync",
		"pre-delete": "PreDelete", "post-delete": "PostDelete",
	}
	for i, m := range j.manifests {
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
		if len(mapped) > 0 && annotations[argoHook] == "" {
			j.manifests[i].JSON = withMetadata(m, nil, map[string]string{argoHook: strings.Join(mapped, ",")})
		}
	}
}
