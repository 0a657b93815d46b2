package explore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
	"github.com/holdfast-gitops/holdfast/sources"
)

var renderer *pipeline.Renderer

func TestMain(m *testing.M) {
	pipeline.ServeIfWorker()
	renderer = pipeline.New()
	defer renderer.Close()
	m.Run()
}

type repository map[string]string

func unit(name, spec string) string {
	return fmt.Sprintf("{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: %s}, spec: {%s}}\n---\n", name, spec)
}

func kustomization(name, spec string) string {
	return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, namespace: flux-system}, spec: {sourceRef: {kind: GitRepository, name: flux-system}, %s}}\n---\n", name, spec)
}

func application(name, project string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s},
  spec: {project: %s, source: {repoURL: "https://example.com/a", path: %[1]s}, destination: {name: in-cluster}}}`+"\n---\n", name, project)
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: flux-system}, data: {key: %q}}\n", name, value)
}

// describe explores the folder top, and returns a line for each unit.
func describe(t *testing.T, content repository) string {
	t.Helper()
	disk, dir := fstest.MapFS{}, t.TempDir()
	for name, text := range content {
		disk[name] = &fstest.MapFile{Data: []byte(text)}
	}
	tree, home := sources.Folder(dir), declared.Home{Path: "top"}
	if strings.Contains(fmt.Sprint(content), "fluxcd") {
		home.Read = []string{flux.Name}
	}
	if strings.Contains(fmt.Sprint(content), "argoproj") {
		home.Read, home.URL, home.Refs = []string{argocd.Name}, "https://example.com/a", declared.UsualRefs
	}
	copyErr := os.CopyFS(dir, disk)
	loaded, err := units.Load(tree, home)
	if err := cmp.Or(copyErr, err); err != nil {
		t.Fatal(err)
	}
	explorer := Explorer{Home: home, Render: func(ctx context.Context, spec units.Spec, home declared.Home, data Data) Outcome {
		rendered, err := units.Render(ctx, renderer, tree, spec.Unit, home, render.Environment{Offline: render.Offline{Data: data}})
		return Outcome{Rendered: rendered, Err: err}
	}}
	var text strings.Builder
	for _, u := range explorer.Explore(t.Context(), loaded) {
		fmt.Fprintf(&text, "%s<%s after%v", u.Name, u.Origin.Parent, u.DependsOn)
		for _, m := range u.Manifests {
			fmt.Fprintf(&text, " %s", m.JSON)
		}
		fmt.Fprintf(&text, " faults%v err[%v] skipped[%s] %v\n", u.Faults, u.Err, u.Skipped, slices.Concat(u.Notices, u.Remarks))
	}
	return text.String()
}

func chain(depth int) repository {
	content := repository{"top/u.yaml": unit("u1", "path: ../u1")}
	for i := 1; i <= depth; i++ {
		content[fmt.Sprintf("u%d/u.yaml", i)] = unit(fmt.Sprint("u", i+1), fmt.Sprint("path: ../u", i+1))
	}
	return content
}

func TestWhatIsDeclared(t *testing.T) {
	leaf := configMap("leaf", "${key}")
	for name, c := range map[string]struct {
		content repository
		// want are texts that the description must have, or with "!" must lack.
		want []string
	}{
		"a folder leaves out its children's": {repository{"top/u.yaml": unit("a", "path: a"), "top/a/x.yaml": leaf}, []string{"root< after[] faults[]", `a<root after[] {"apiVersion"`}},
		"a glob":                             {repository{"top/u.yaml": unit("apps", "path: ../apps/*"), "apps/a/x.yaml": leaf, "apps/b/x.yaml": leaf}, []string{"a<apps", "b<apps"}},
		"a cycle": {repository{"top/u.yaml": unit("a", "path: ../a"), "a/u.yaml": unit("b", "path: ../b"), "b/u.yaml": "\n" + unit("a", "path: ../a")},
			[]string{"b/u.yaml:2: Unit default/a: the declarations form a cycle: a -> b -> a"}},
		"twins": {repository{"top/u.yaml": unit("a", "path: ../a") + unit("b", "path: ../b"), "a/u.yaml": unit("b", "path: ../a"), "b/x.yaml": leaf},
			[]string{"a/u.yaml:1: Unit default/b: it is also declared by unit root at top/u.yaml:3"}},
		"a circle of dependencies": {repository{"top/u.yaml": unit("a", "path: ../x, dependsOn: [b]") + unit("b", "path: ../x, dependsOn: [a]"), "x/x.yaml": leaf},
			[]string{"dependsOn forms a cycle: a -> b -> a"}},
		"an unknown dependency":             {repository{"top/u.yaml": unit("a", "path: ../x, dependsOn: [b]"), "x/x.yaml": leaf}, []string{"top/u.yaml:1: Unit default/a depends on unit b, which nothing declares"}},
		"the limit on depth":                {chain(12), []string{"u10<u9", "u10/u.yaml:1: Unit default/u11: it is more than the limit of 10", "!u11<"}},
		"a name that is taken, or no label": {repository{"top/u.yaml": unit("root", "path: ../x") + unit("a.b", "path: ../x"), "x/x.yaml": leaf}, []string{"root-unit<root", "a-b<root"}},
		"a path out of the repository":      {repository{"top/u.yaml": unit("a", "path: ../..")}, []string{"leaves the repository"}},
		"a line through kustomize": {repository{"top/kustomization.yaml": "{resources: [u.yaml], namePrefix: p-}", "top/u.yaml": leaf + "---\n" + unit("a", "pth: x")},
			[]string{"top/u.yaml:3: Unit default/p-a:"}},
		"Flux's bootstrap renders its own folder": {repository{"top/sync.yaml": kustomization("flux-system", "path: ./top, postBuild: {substitute: {key: v}}"), "top/x.yaml": leaf},
			[]string{"root< after[] faults[] err[<nil>]", "flux-system<root", `"key":"v"`}},
		"variables that another unit declares": {repository{
			"top/a.yaml": kustomization("a", "path: a, dependsOn: [{name: b}], postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}") + kustomization("b", "path: b"),
			"a/x.yaml":   leaf, "b/x.yaml": configMap("vars", "found"),
		}, []string{`a<root after[b] {"apiVersion":"v1","data":{"key":"found"}`}},
		"variables that only a cluster has": {repository{
			"top/a.yaml": kustomization("a", "path: a, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"), "a/b.yaml": kustomization("b", "path: '${dir}'"),
		}, []string{"err[<nil>] skipped[its declaration has a variable without a value"}},
		"a dependency on one's own child": {repository{"top/a.yaml": kustomization("top", "path: top, dependsOn: [{name: b}]") + kustomization("b", "path: b"), "b/x.yaml": leaf},
			[]string{"top<root after[]", "b<top", "!cycle"}},
		"a base with an empty list": {repository{"top/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: []"}, []string{"err[<nil>]"}},
		"a refusal beside an unknown variable": {repository{
			"top/a.yaml": kustomization("a", "path: a, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"), "a/b.yaml": kustomization("b", "path: '${dir}', kubeConfig: {a: b}"),
		}, []string{"err[a/b.yaml:1: Kustomization flux-system/b: spec.kubeConfig"}},
		"an operator's patch of the root": {repository{"top/a.yaml": `{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system},
  spec: {sync: {url: "https://example.com/a", path: top}, kustomize: {patches: [{target: {kind: Kustomization}, patch: "[{op: add, path: /spec/no/such, value: {}}]"}]}}}`}, []string{"has a patch that cannot be applied"}},
		"a HelmRelease's values and post-renderers": {repository{
			"top/a.yaml": `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a, namespace: flux-system}, spec: {chart: {spec: {chart: ./c, sourceRef: {kind: GitRepository, name: flux-system}}},
  valuesFrom: [{kind: ConfigMap, name: v, valuesKey: key}], postRenderers: [{kustomize: {images: [{name: first, newTag: "1"}]}},
  {kustomize: {patches: [{target: {kind: Pod}, patch: "- {op: replace, path: /spec/containers/0/image, value: 'first:2'}"}]}}]}}`,
			"top/v.yaml": configMap("v", "name: a\nname: b"), "c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
			"c/templates/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: {{ .Values.name }}, image: first}]}}",
		}, []string{`"image":"first:2","name":"b"`}},
		"a chart among the generators": {repository{
			"top/kustomization.yaml": "generators: [g.yaml]", "top/g.yaml": "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: g}, name: c, valuesInline: {a: b}}",
			"top/charts/c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "top/charts/c/values.yaml": "a: a", "top/charts/c/templates/a.yaml": configMap("a", "{{ .Values.a }}"),
		}, []string{`"key":"b"`}},
		"Argo CD's parameters without an Application": {repository{"top/x.yaml": leaf, "top/.argocd-source.yaml": "kustomize: {}"}, []string{"top/.argocd-source.yaml is passed over"}},
		"a root Application whose project a sibling has": {repository{
			"top/a.yaml":      application("top", "p") + application("projects", "default"),
			"projects/p.yaml": `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: p, namespace: argocd}, spec: {sourceRepos: ["*"], destinations: [{name: "*", namespace: "*"}]}}`,
		}, []string{"top<root after[] faults[] err[<nil>] skipped[]", "projects<root"}},
		"the root's folder for another cluster": {repository{"top/a.yaml": strings.Replace(application("top", "default"), "in-cluster", "far", 1) + application("a", "default"), "a/x.yaml": leaf}, []string{"a<root"}},
		"a part of the root's folder": {repository{"top/a.yaml": strings.Replace(application("top", "default"), "path: top", "path: top, directory: {include: cm-*}", 1) + application("a", "default"), "a/x.yaml": leaf},
			[]string{"a<root"}},
		"a fault where the root Application does not read": {repository{"top/a.yaml": application("top", "default"), "top/old/x.yaml": "kind: ["},
			[]string{"root< after[] faults[] err[<nil>]", "top<root after[] faults[] err[<nil>]"}},
		"a fault where its project may be": {repository{"top/a.yaml": application("top", "p"), "top/old/x.yaml": "kind: ["}, []string{"err[top/old/x.yaml:1", "!top<root"}},
		"a slip in an Application's file":  {repository{"top/a.yaml": application("a", "default"), "a/x.yaml": strings.Replace(leaf, "metadata", "metdata", 1)}, []string{"err[a/x.yaml:1"}},
		"a namespace's metadata alone": {repository{"a/README.md": "Empty.", "top/a.yaml": strings.Replace(application("a", "default"), "in-cluster}",
			"in-cluster, namespace: a}, syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {a: b}}}", 1)}, []string{"a<root after[] faults[] err[<nil>]"}},
		"Applications in a subfolder": {repository{"top/old/a.yaml": application("a", "default"), "a/x.yaml": leaf}, []string{"top/old is read too"}},
		"another controller's object": {repository{"top/a.yaml": "{apiVersion: infra.contrib.fluxcd.io/v1, kind: Terraform, metadata: {name: a}}"}, []string{`"kind":"Terraform"`}},
		"Flux's ignored files": {repository{"top/a.yaml": kustomization("a", "path: a"), "a/x.yaml": leaf, "a/draft/y.yaml": "a: [", "a/.sourceignore": "draft/", "a/x.json": configMap("json", "")},
			[]string{`"name":"leaf"`, `!"name":"json"`, "!y.yaml"}},
	} {
		have := describe(t, c.content)
		for _, want := range c.want {
			text, mustLack := strings.CutPrefix(want, "!")
			if strings.Contains(have, text) == mustLack {
				t.Errorf("%s: want %s, have:\n%s", name, want, have)
			}
		}
	}
}
