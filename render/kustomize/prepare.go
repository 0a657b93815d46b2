package kustomize

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/space"
)

// Before a build, its kustomizations are walked in kustomize's own order. Their
// URLs are fetched and their charts rendered, and they are rewritten to name the
// results. So a worker needs no network, and never waits for one.

// These bound a walk through bases that include each other many times. Each visit counts, since each is kept.
const (
	maxKustomizations      = 10_000
	maxKustomizationValues = 250_000
	maxKustomizationBytes  = 32 << 20
)

// walked is what the kustomizations of a build add up to.
type walked struct{ visits, values, bytes int }

func (w *walked) add(content []byte) error {
	w.visits++
	w.values += yamldoc.CountValues(content)
	w.bytes += len(content)
	switch {
	case w.visits > maxKustomizations:
		return fmt.Errorf("the build has more than the limit of %d kustomizations", maxKustomizations)
	case w.values > maxKustomizationValues || w.bytes > maxKustomizationBytes:
		return fmt.Errorf("the build's kustomizations hold more than the limit of %d values or %d MiB", maxKustomizationValues, maxKustomizationBytes>>20)
	default:
		return nil
	}
}

// role is what a file is to a build.
type role int

const (
	// roleBytes is a generator's file, which must arrive exactly.
	roleBytes role = iota
	roleEnv
	roleYAML
	// roleResource may also be a folder.
	roleResource
)

var references = []struct {
	keys string
	role role
}{
	{"resources", roleResource}, {"bases", roleResource}, {"generators", roleResource}, {"components", roleResource},
	{"transformers", roleResource}, {"validators", roleResource},
	{"crds", roleYAML}, {"configurations", roleYAML}, {"openapi path", roleYAML}, {"replacements path", roleYAML},
	{"patches path", roleYAML}, {"patchesJson6902 path", roleYAML}, {"patchesStrategicMerge", roleYAML},
	{"configMapGenerator envs", roleEnv}, {"configMapGenerator env", roleEnv}, {"configMapGenerator files", roleBytes},
	{"secretGenerator envs", roleEnv}, {"secretGenerator env", roleEnv}, {"secretGenerator files", roleBytes},
	{"helmCharts valuesFile", roleYAML}, {"helmCharts additionalValuesFiles", roleYAML},
}

var successors = [][2]string{
	{"bases", "resources"}, {"commonLabels", "labels"}, {"imageTags", "images"}, {"vars", "replacements"},
	{"patchesJson6902", "patches"}, {"patchesStrategicMerge", "patches"}, {"helmChartInflationGenerator", "helmCharts"},
}

// visit is one kustomization on the way down from a build's own.
type visit struct {
	dir string
	// namespace is the nearest that one of them sets, for charts.
	namespace string
	above     []string
	// change is set for the one that the unit's own settings go into.
	change Edit
}

// Edit changes a build's own kustomization before kustomize reads it.
type Edit func(context.Context, *Editing) error

// Editing is the kustomization that an Edit changes.
type Editing struct {
	*types.Kustomization
	served *servedFiles
	visit  visit
}

// Locate returns the name in the job's space of a folder that the kustomization is to name. It fetches a URL.
func (k *Editing) Locate(ctx context.Context, reference string) (string, error) {
	if render.IsURL(reference) {
		return k.served.fetch(ctx, reference, roleResource)
	}
	return k.served.job.Files.Join(k.visit.dir, reference)
}

// prepare leaves to kustomize every fault that it reports well itself.
func (s *servedFiles) prepare(ctx context.Context, v visit) error {
	name, _ := s.job.FirstOf(v.dir, konfig.RecognizedKustomizationFileNames()...)
	if name == "" || slices.Contains(v.above, v.dir) {
		return nil
	}
	content, err := s.job.Read(ctx, name)
	if err != nil {
		return err
	}
	if err := s.walked.add(content); err != nil {
		return &files.Error{Position: object.Position{File: name}, Err: err}
	}
	documents, err := yamldoc.Parse(name, content)
	if err != nil || len(documents) == 0 {
		return err
	}
	d := documents[0]
	if s.isRewrittenByTool(v.above) {
		d = s.job.Leniently(d)
	}
	k, err := s.decode(d, s.isRewrittenByTool(v.above))
	if err != nil {
		return err
	}
	s.noteDeprecations(d)
	if s.parsed = append(s.parsed, d); !isComponent(d) && !s.job.Files.IsRemote(name) {
		s.bases = append(s.bases, v.dir)
	}
	v.namespace, v.above = cmp.Or(k.Namespace, v.namespace), append(slices.Clip(v.above), v.dir)
	for _, r := range references {
		for _, node := range yamldoc.Select(d.Root, strings.Fields(r.keys)...) {
			if err := s.follow(ctx, v, d, node, r.role); err != nil {
				return err
			}
		}
	}
	return s.rewrite(ctx, v, d)
}

func (s *servedFiles) noteDeprecations(d yamldoc.Document) {
	for _, pair := range successors {
		if key := yamldoc.FindKey(d.Root, pair[0]); key != d.Root {
			s.job.Notice("%s: %s is deprecated; use %s", d.At(key), pair[0], pair[1])
		}
	}
}

// isRewrittenByTool reports whether a kustomization with those above it is the one that the unit's tool reads
// loosely and writes again, so that kustomize never sees a key that it does not know.
func (s *servedFiles) isRewrittenByTool(above []string) bool {
	return s.job.Unit.Derived.Scan && len(above) == 0
}

func (s *servedFiles) decode(d yamldoc.Document, dropsUnknown bool) (k types.Kustomization, err error) {
	value, err := d.Value(d.Root)
	if err != nil {
		return k, err
	}
	encoded, _ := json.Marshal(value) // It is a JSON value.
	if err = k.Unmarshal(encoded); err == nil {
		k.FixKustomization()
		return k, nil
	}
	if _, unknown, ok := strings.Cut(err.Error(), "unknown field "); ok && dropsUnknown && json.Unmarshal(encoded, &k) == nil {
		s.job.Notice("%s: a kustomization has no field %s, so that is left out", d.At(yamldoc.Search(d.Root, strings.Trim(unknown, `"`))), unknown)
		k.FixKustomization()
		return k, nil
	}
	at := d.Root
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		at = yamldoc.Find(d.Root, strings.Split(mistyped.Field, ".")...)
	} else if _, unknown, ok := strings.Cut(err.Error(), `unknown field "`); ok {
		at = yamldoc.Search(d.Root, strings.TrimSuffix(unknown, `"`))
	}
	return k, files.Errorf(d.At(at), "%s", strings.TrimPrefix(err.Error(), "invalid Kustomization: json: "))
}

// follow notes the role of the file that a node names, fetches it if it is
// remote, and walks into it if it is a folder.
func (s *servedFiles) follow(ctx context.Context, v visit, d yamldoc.Document, node *yaml.Node, as role) error {
	if node.Kind != yaml.ScalarNode || node.Value == "" || strings.Contains(node.Value, "\n") {
		return nil // It is written inline.
	}
	key, reference := "", node.Value
	if before, after, ok := strings.Cut(reference, "="); ok && as == roleBytes && !render.IsURL(reference) {
		key, reference = before+"=", after
	}
	name := path.Join(v.dir, reference)
	if render.IsURL(reference) {
		var err error
		if name, err = s.fetch(ctx, reference, as); err != nil {
			return &files.Error{Position: d.At(node), Err: err}
		}
		node.Value = key + space.Relative(v.dir, name)
	} else if err := s.checkReach(v.dir, name); err != nil {
		return &files.Error{Position: d.At(node), Err: err}
	}
	if known, seen := s.roles[name]; !seen || as < known {
		s.roles[name] = as
	}
	if as != roleResource {
		return nil
	}
	if resolved, isDir, err := s.job.Files.Resolve(name); err == nil && isDir {
		return s.prepare(ctx, visit{dir: resolved, namespace: v.namespace, above: v.above})
	}
	return nil
}

// checkReach refuses a file or a folder that the unit's tool would not give to the kustomization in a folder.
func (s *servedFiles) checkReach(dir, name string) error {
	skipsLinks, limits := s.job.Unit.Derived.SkipsLinks, s.job.BuildLimits
	if !skipsLinks && !limits.OwnFilesOnly {
		return nil
	}
	switch resolved, isDir, err := s.job.Files.Resolve(name); {
	case err != nil:
		return nil //nolint:nilerr // kustomize reports it.
	case skipsLinks && resolved != name && !s.job.Files.IsRemote(name):
		return fmt.Errorf("%s is reached through a link, and the unit's tool packs none", name)
	case limits.OwnFilesOnly && !isDir && dir != "." && !strings.HasPrefix(resolved, dir+"/"):
		return fmt.Errorf("%s is outside the kustomization's folder, which needs --load-restrictor LoadRestrictionsNone among the build options of the unit's tool", name)
	default:
		return nil
	}
}

func (s *servedFiles) fetch(ctx context.Context, reference string, as role) (string, error) {
	if as != roleResource && strings.HasPrefix(reference, "http") {
		return s.job.MountFile(ctx, render.Remote{Kind: render.RemoteFile, URL: reference})
	}
	t, err := render.ParseTarget(reference)
	if err != nil {
		return "", err
	}
	return s.job.MountTarget(ctx, t)
}

// rewrite queues what kustomize is to read as this kustomization on this visit.
// Its charts may render differently on another, under another namespace.
func (s *servedFiles) rewrite(ctx context.Context, v visit, d yamldoc.Document) error {
	k, err := s.decode(d, s.isRewrittenByTool(v.above[1:]))
	if err != nil {
		return err
	}
	if len(k.HelmCharts) > 0 && s.job.BuildLimits.NoInflation {
		return files.Errorf(d.At(yamldoc.FindKey(d.Root, "helmCharts")), "helmCharts needs --enable-helm among the build options of the unit's tool")
	}
	for i, chart := range k.HelmCharts {
		resource, err := s.inflate(ctx, v, k.HelmGlobals, chart)
		if _, placed := errors.AsType[*files.Error](err); err != nil && !placed {
			nodes := append(yamldoc.Select(d.Root, "helmCharts"), d.Root)
			err = &files.Error{Position: d.At(nodes[min(i, len(nodes)-1)]), Err: err}
		}
		if err != nil {
			return err
		}
		k.Resources = append(k.Resources, resource)
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	if err := s.inflateGenerators(ctx, v, &k); err != nil {
		return err
	}
	if v.change != nil {
		if err := v.change(ctx, &Editing{Kustomization: &k, served: s, visit: v}); err != nil {
			return err
		}
	}
	// A scanned folder's own kustomization may be empty.
	if s.job.Unit.Derived.Scan && len(v.above) == 1 && len(k.Resources) == 0 {
		k.BuildMetadata = []string{types.OriginAnnotations}
	}
	encoded, err := json.Marshal(k)
	// Encoding drops an empty list, which alone makes a kustomization valid.
	var rewritten types.Kustomization
	if rewritten.Unmarshal(encoded) == nil && rewritten.CheckEmpty() != nil {
		return nil //nolint:nilerr // kustomize judges the file as it was written.
	}
	s.made[d.File] = append(s.made[d.File], yamldoc.Clean(encoded))
	return err
}
