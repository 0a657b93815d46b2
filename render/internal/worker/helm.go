package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// helm does what "helm template" does. Origins and errors name files from the
// chart's root, which is written as ChartRoot.
func helm(p *parent, c *Chart) toParent {
	r := &chartRender{Chart: c, parent: p, dice: &dice{Chance: c.Chance}}
	askedAPIs = map[string]bool{}
	err := r.run()
	outcome := toParent{Op: opDone, Rendered: Rendered{APIs: askedAPIs, UsedChance: r.dice.used, Drawn: r.dice.drawn}}
	if err != nil {
		outcome.Err = err.Error()
		if r.loaded != nil && r.loaded.Metadata != nil {
			for _, folder := range []string{"/templates/", "/charts/", "/crds/"} {
				outcome.Err = strings.ReplaceAll(outcome.Err, r.loaded.Name()+folder, ChartRoot+folder)
			}
		}
		return outcome
	}
	outcome.Objects, outcome.Certificates = r.objects, r.loaded.Metadata.Version+r.dice.describeCertificates()
	return outcome
}

// ChartRoot stands for a chart's folder in the names of its files.
const ChartRoot = "<chart>"

type chartRender struct {
	*Chart
	parent  *parent
	dice    *dice
	loaded  *helmchart.Chart
	objects []Object
}

func (r *chartRender) run() error {
	if err := r.load(); err != nil {
		return err
	}
	top, err := r.scope()
	if err != nil {
		return err
	}
	functions := r.dice.functions()
	functions["lookup"] = r.lookup
	rendered, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), r.loaded, top)
	if err != nil {
		return err
	}
	maps.DeleteFunc(rendered, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	return r.collect(rendered)
}

func (r *chartRender) load() (err error) {
	if r.Archive != nil {
		r.loaded, err = loader.LoadArchive(bytes.NewReader(r.Archive))
	} else {
		var files []*archive.BufferedFile
		for _, name := range slices.Sorted(maps.Keys(r.Files)) {
			files = append(files, &archive.BufferedFile{Name: name, Data: r.Files[name]})
		}
		r.loaded, err = loader.LoadFiles(files)
	}
	if err != nil {
		return err
	}
	if r.loaded.Metadata.Type == "library" {
		return errors.New("a library chart cannot be installed")
	}
	for _, wanted := range r.loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(r.loaded.Dependencies(), func(c *helmchart.Chart) bool { return c.Name() == wanted.Name }) {
			return fmt.Errorf("it depends on the chart %s, which is not in its charts folder", wanted.Name)
		}
	}
	return nil
}

// scope returns what templates see as ".".
func (r *chartRender) scope() (common.Values, error) {
	values := map[string]any{}
	for i, document := range r.Values {
		more, err := loader.LoadValues(bytes.NewReader(document))
		if err != nil {
			return nil, err
		}
		if values = loader.MergeMaps(values, more); i == 0 && r.DefaultsWin {
			values = loader.MergeMaps(values, r.loaded.Values)
		}
	}
	if err := chartutil.ProcessDependencies(r.loaded, values); err != nil {
		return nil, err
	}
	offered, err := r.capabilities()
	if err != nil {
		return nil, err
	}
	// Always a first install: anything else would make a render depend on those before it.
	options := common.ReleaseOptions{Name: r.Release, Namespace: cmp.Or(r.Namespace, "default"), Revision: 1, IsInstall: true}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(r.loaded, values, options, offered.Capabilities, true)
	if err != nil {
		return nil, err
	}
	top["Capabilities"] = offered
	merged, _ := top["Values"].(common.Values)
	return top, checkSchema(r.loaded, merged)
}

// capabilities are Helm's, with the questions about APIs noted.
type capabilities struct {
	*common.Capabilities
	APIVersions apiVersions
}

type apiVersions []string

// askedAPIs is a variable because templates range over the list, which so can
// have no fields. A child renders one chart at a time.
var askedAPIs map[string]bool

func (v apiVersions) Has(api string) bool {
	askedAPIs[api] = slices.Contains(v, api)
	return askedAPIs[api]
}

func (r *chartRender) capabilities() (*capabilities, error) {
	offered := &capabilities{Capabilities: common.DefaultCapabilities.Copy(), APIVersions: slices.Clone(r.APIVersions)}
	if r.KubeVersion != "" {
		version, err := common.ParseKubeVersion(r.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("the Kubernetes version: %w", err)
		}
		offered.KubeVersion = *version
	}
	if wanted := r.loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, offered.KubeVersion.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, not %s", wanted, offered.KubeVersion.Version)
	}
	if !r.Exact {
		offered.APIVersions = slices.Concat([]string(common.DefaultVersionSet), r.APIVersions)
		return offered, nil
	}
	// Helm installs crds/ before it renders.
	for _, crd := range r.crds() {
		for _, document := range releaseutil.SplitManifests(string(crd.File.Data)) {
			offered.APIVersions = append(offered.APIVersions, DefinedAPIs([]byte(document))...)
		}
	}
	return offered, nil
}

// DefinedAPIs returns what a CRD adds to a chart's capabilities.
func DefinedAPIs(manifest []byte) (apis []string) {
	var crd struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct{ Name string }
		}
	}
	_ = yaml.Unmarshal(manifest, &crd) // What is no CRD defines nothing.
	for _, version := range crd.Spec.Versions {
		apis = append(apis, crd.Spec.Group+"/"+version.Name, crd.Spec.Group+"/"+version.Name+"/"+crd.Spec.Names.Kind)
	}
	return apis
}

func (r *chartRender) crds() []helmchart.CRD {
	if r.SkipCRDs {
		return nil
	}
	// Helm loads subcharts in no fixed order.
	crds := r.loaded.CRDObjects()
	slices.SortStableFunc(crds, func(a, b helmchart.CRD) int {
		return cmp.Or(strings.Count(a.Filename, "/charts/")-strings.Count(b.Filename, "/charts/"), strings.Compare(a.Filename, b.Filename))
	})
	return crds
}

func (r *chartRender) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	found := map[string]any{}
	reply := r.parent.ask(toParent{Op: opLookup, Query: Query{apiVersion, kind, namespace, name}})
	switch {
	case reply.Err != "":
		return found, errors.New(reply.Err)
	case len(reply.Content) == 0:
		return found, nil
	default:
		return found, kjson.Unmarshal(reply.Content, &found)
	}
}

func (r *chartRender) collect(rendered map[string]string) error {
	hooks, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	for _, crd := range r.crds() {
		documents := releaseutil.SplitManifests(string(crd.File.Data))
		for i := range len(documents) {
			err = cmp.Or(err, r.add(crd.Filename, documents[fmt.Sprint("manifest-", i)]))
		}
	}
	for _, m := range manifests {
		err = cmp.Or(err, r.add(m.Name, m.Content))
	}
	for _, hook := range hooks {
		// A hook that never runs here may share its name with one that does.
		twinned := slices.ContainsFunc(hooks, func(other *release.Hook) bool {
			return other != hook && other.Kind == hook.Kind && other.Name == hook.Name
		})
		if twinned && !slices.ContainsFunc(hook.Events, func(e release.HookEvent) bool {
			return strings.HasSuffix(e.String(), "-install") || strings.HasSuffix(e.String(), "-upgrade")
		}) {
			continue
		}
		if !r.SkipHooks && (!r.SkipTests || !slices.Contains(hook.Events, release.HookTest)) {
			err = cmp.Or(err, r.add(hook.Path, hook.Manifest))
		}
	}
	return err
}

// add lets the last of two equal keys win, as Helm does. Many charts rely on it.
func (r *chartRender) add(file, document string) error {
	encoded, err := yaml.YAMLToJSON([]byte(strings.TrimSuffix(document, "\n") + "\n"))
	if err != nil {
		return fmt.Errorf("YAML parse error on %s: %w", file, err)
	}
	if _, name, _ := strings.Cut(file, "/"); string(encoded) != "null" {
		r.objects = append(r.objects, Object{JSON: encoded, Origin: name})
	}
	return nil
}
