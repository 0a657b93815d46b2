package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Render does what "helm template" does. Origins and errors name files from the chart's root, which
// is written as ChartRoot. With an error, the result still says which APIs the chart has asked about.
func Render(c *Chart, lookup func(Query) ([]byte, error)) (Rendered, error) {
	r := &chartRender{Chart: c, ask: lookup, dice: &dice{Chance: c.Chance}}
	askedAPIs = map[string]bool{}
	err := r.run()
	outcome := Rendered{APIs: askedAPIs, UsedChance: r.dice.used, Drawn: r.dice.drawn, Release: r.next, Packed: r.packed, Notices: r.notices, Unread: r.unread}
	if err == nil {
		outcome.Objects, outcome.Version, outcome.Certificates = r.objects, r.loaded.Metadata.Version, r.dice.describeCertificates()
		return outcome, nil
	}
	text := err.Error()
	if r.loaded != nil && r.loaded.Metadata != nil {
		for _, folder := range []string{"/templates/", "/charts/", "/crds/"} {
			text = strings.ReplaceAll(text, r.loaded.Name()+folder, ChartRoot+folder)
		}
	}
	return outcome, errors.New(text)
}

// ChartRoot stands for a chart's folder in the names of its files.
const ChartRoot = "<chart>"

type chartRender struct {
	*Chart
	ask     func(Query) ([]byte, error)
	dice    *dice
	loaded  *helmchart.Chart
	objects []manifest.Built
	next    release.Release
	packed  release.Packed
	notices []string
	unread  []UnreadValue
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
	if base, _, _ := strings.Cut(r.loaded.Metadata.Version, "+"); r.VersionSuffix != "" {
		r.loaded.Metadata.Version = strings.TrimPrefix(base, "v") + "+" + r.VersionSuffix
	}
	if err := r.replaceDefaults(); err != nil {
		return err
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
	values, err := r.userValues()
	if err != nil {
		return nil, err
	}
	options := common.ReleaseOptions{Name: r.Release, Namespace: cmp.Or(r.Namespace, "default"), Revision: 1, IsInstall: true}
	if r.Wanted != nil {
		r.chooseRevision(values, &options)
	}
	if r.Packs {
		encoded, _ := json.Marshal(values) // They came from JSON.
		if r.packed, err = release.Pack(r.loaded, encoded); err != nil {
			return nil, err
		}
	}
	if r.FindsUnread {
		r.unread = findUnread(r.loaded, values)
	}
	// The revision goes by the values as they were given, as it did in every release.
	if err := r.giveTypes(values); err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(r.loaded, values); err != nil {
		return nil, err
	}
	r.noticeMistypedValues(values)
	offered, err := r.capabilities()
	if err != nil {
		return nil, err
	}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(r.loaded, values, options, offered.Capabilities, true)
	if err != nil {
		return nil, err
	}
	top["Capabilities"] = offered
	if r.SkipSchema {
		return top, nil
	}
	merged, _ := top["Values"].(common.Values)
	return top, checkSchema(r.loaded, merged)
}

// chooseRevision happens here, since only the loaded chart tells its version.
func (r *chartRender) chooseRevision(values map[string]any, options *common.ReleaseOptions) {
	wanted, last := *r.Wanted, r.Last
	encoded, _ := json.Marshal(values) // They came from JSON.
	wanted.Chart, wanted.ChartVersion, wanted.Values = r.loaded.Name(), r.loaded.Metadata.Version, fmt.Sprintf("%.16x", sha256.Sum256(encoded))
	if last.HelmTemplates == release.DigestOf(r.loaded.Templates) && r.meanTheSame(values, last.HelmValues) {
		last.Values = wanted.Values
	}
	r.next = release.Next(last, wanted)
	r.loaded.Metadata.Version = r.next.Version
	if wanted.AsTemplate {
		return
	}
	options.Revision, options.IsUpgrade = cmp.Or(r.next.RolledBackTo, r.next.Revision), r.next.IsUpgrade && !r.AsInstall
	options.IsInstall = !options.IsUpgrade
	r.dice.revision, r.dice.now = r.next.Revision, time.Unix(r.next.Time, 0)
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
	content, err := r.ask(Query{apiVersion, kind, namespace, name})
	if err != nil || len(content) == 0 {
		return found, err
	}
	return found, kjson.Unmarshal(content, &found)
}
