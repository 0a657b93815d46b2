package kustomize

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// inflateGenerators puts resources in place of the generators that would run a program: those of charts, and those of KSOPS.
func (s *servedFiles) inflateGenerators(ctx context.Context, v visit, k *types.Kustomization) error {
	generators := k.Generators
	k.Generators = nil
	for _, generator := range generators {
		var err error
		switch name, documents := s.generatorIn(ctx, v.dir, generator); kindOf(documents) {
		case "HelmChartInflationGenerator":
			err = placedAt(name, s.inflateAll(ctx, v, k, documents))
		case "ksops":
			err = placedAt(name, s.decryptAll(ctx, v, k, documents))
		default:
			k.Generators = append(k.Generators, generator)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func placedAt(name string, err error) error {
	if err == nil {
		return nil
	}
	return &files.Error{Position: object.Position{File: name}, Err: err}
}

// generatorIn returns the documents of a generator that is a file, or is written inline. kustomize reads it too, and reports what is wrong.
func (s *servedFiles) generatorIn(ctx context.Context, dir, generator string) (name string, documents [][]byte) {
	name, content := dir, []byte(generator)
	if !strings.Contains(generator, "\n") {
		name = path.Join(dir, generator)
		content, _ = s.job.Read(ctx, name)
	}
	documents, _ = parse.AsJSON(name, content, parse.Strictly, nil)
	return name, documents
}

// kindOf returns "" unless all documents have one kind.
func kindOf(documents [][]byte) (kind string) {
	for i, document := range documents {
		var head struct{ Kind string }
		if json.Unmarshal(document, &head) != nil || i > 0 && head.Kind != kind {
			return ""
		}
		kind = head.Kind
	}
	return kind
}

func (s *servedFiles) inflateAll(ctx context.Context, v visit, k *types.Kustomization, documents [][]byte) error {
	for _, document := range documents {
		var c struct {
			types.HelmGlobals
			types.HelmChart
		}
		if err := json.Unmarshal(document, &c); err != nil {
			return err
		}
		resource, err := s.inflate(ctx, v, &c.HelmGlobals, c.HelmChart)
		if err != nil {
			return err
		}
		k.Resources = append(k.Resources, resource)
	}
	return nil
}

// inflate renders an item of helmCharts, and returns the resource that has its objects.
func (s *servedFiles) inflate(ctx context.Context, v visit, globals *types.HelmGlobals, h types.HelmChart) (string, error) {
	if h.Name == "" || strings.Contains(h.NameTemplate, "{{") {
		return "", errors.New("a chart needs a name, and its nameTemplate must be plain text")
	}
	c, err := s.findChart(ctx, v.dir, globals, h)
	if err != nil {
		return "", err
	}
	c.Release, c.Namespace = cmp.Or(h.ReleaseName, h.NameTemplate, "release-name"), cmp.Or(h.Namespace, v.namespace, s.job.Unit.Namespace)
	c.KubeVersion, c.APIVersions = h.KubeVersion, h.ApiVersions
	c.SkipCRDs, c.SkipHooks, c.SkipTests = !h.IncludeCRDs, h.SkipHooks, h.SkipTests
	documents, err := s.chartValues(ctx, v.dir, h)
	if err != nil {
		return "", err
	}
	c.Values = helm.AsValues(documents)
	c.DefaultsWin = h.ValuesMerge == "merge" && h.ValuesFile == ""
	manifests, err := helm.Render(ctx, s.job, c)
	if err != nil {
		return "", err
	}
	resource := fmt.Sprintf(".helm-chart-%d.yaml", len(s.made))
	// With this mark kustomize leaves their namespaces to the chart.
	stream, err := annotated(manifests, func(int) (string, string) { return konfig.HelmGeneratedAnnotation, "true" })
	s.made[path.Join(v.dir, resource)] = [][]byte{stream}
	s.origins[path.Join(v.dir, resource)] = c.Label
	return resource, cmp.Or(err, s.job.Count(stream))
}

// findChart prefers a copy in the repository, as kustomize does.
func (s *servedFiles) findChart(ctx context.Context, dir string, globals *types.HelmGlobals, h types.HelmChart) (helm.Chart, error) {
	home := types.HelmDefaultHome
	if globals != nil {
		home = cmp.Or(globals.ChartHome, home)
	}
	if h.Repo != "" && h.Version != "" {
		home = path.Join(home, h.Name+"-"+h.Version)
	}
	folder, err := s.job.Files.Join(dir, path.Join(home, h.Name))
	if err != nil {
		return helm.Chart{}, err
	}
	switch found, err := s.job.Files.Exists(path.Join(folder, helm.ChartFile)); {
	case err != nil:
		return helm.Chart{}, err
	case found:
		return helm.Load(ctx, s.job, folder)
	case h.Repo == "":
		return helm.Chart{}, fmt.Errorf("the chart %s has no repo, and is not in %s", h.Name, folder)
	}
	remote := helm.RemoteOf(h.Repo, h.Name, h.Version)
	if h.Devel && h.Version == "" {
		remote.Ref = ">0.0.0-0"
	}
	if err := cmp.Or(s.job.CheckAllowed(remote.URL), s.job.CheckPinned(remote)); err != nil {
		return helm.Chart{}, err
	}
	return helm.Fetch(ctx, s.job, remote)
}

func (s *servedFiles) chartValues(ctx context.Context, dir string, h types.HelmChart) (values [][]byte, err error) {
	read := func(name string) error {
		if name == "" {
			return nil
		}
		if name = path.Join(dir, name); s.job.Files.IsRemote(dir) && !s.job.Files.IsRemote(name) {
			return files.ErrOutside
		}
		documents, err := helm.ReadValues(ctx, s.job, name, nil)
		values = append(values, documents...)
		return err
	}
	// kustomize merges these into the chart's values, after which Helm fills in the defaults again.
	if h.ValuesMerge != "replace" {
		dropNulls(h.ValuesInline)
	}
	inline, err := json.Marshal(h.ValuesInline)
	if err != nil {
		return nil, err
	}
	switch mode := h.ValuesMerge; {
	case len(h.ValuesInline) == 0:
		err = read(h.ValuesFile)
	case mode == "replace":
		values = append(values, inline)
	case mode == "merge":
		values = append(values, inline)
		err = read(h.ValuesFile)
	case mode == "" || mode == "override":
		err = read(h.ValuesFile)
		values = append(values, inline)
	default:
		err = errors.New("valuesMerge must be override, merge or replace")
	}
	for _, name := range h.AdditionalValuesFiles {
		err = cmp.Or(err, read(name))
	}
	return values, err
}

func dropNulls(values map[string]any) {
	for key, value := range values {
		if nested, _ := value.(map[string]any); value == nil {
			delete(values, key)
		} else {
			dropNulls(nested)
		}
	}
}

// annotated returns manifests as a file for kustomize, each with one more annotation.
func annotated(manifests []object.Manifest, annotation func(i int) (key, value string)) ([]byte, error) {
	documents := make([][]byte, len(manifests))
	for i, m := range manifests {
		value, err := parse.DecodeJSON(m.JSON)
		if err != nil {
			return nil, err
		}
		fields, _ := value.(map[string]any)
		obj := unstructured.Unstructured{Object: fields}
		annotations := obj.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		key, text := annotation(i)
		// kustomize needs a name, which a hook may lack.
		if annotations[key] = text; obj.GetName() == "" {
			obj.SetName(obj.GetGenerateName())
			annotations[worker.AnnotationUnnamed] = "true"
		}
		obj.SetAnnotations(annotations)
		encoded, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		documents[i] = yamldoc.Clean(encoded)
	}
	return bytes.Join(documents, []byte("\n---\n")), nil
}
