package pipeline_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// These tests are about what only Flux's and Argo CD's objects ask for.

var ownRepository = application.Repository{URL: "https://example.com/fleet", Refs: []string{declared.Head}}

func applicationOf(source application.Source) render.Unit {
	source.RepoURL = ownRepository.URL
	unit := render.Unit{Name: "r", Namespace: "prod"}
	unit.Derived.Sources = must(json.Marshal(application.Application{Name: "r", Instance: "r", Sources: []application.Source{source}, Own: ownRepository}))
	return unit
}

func TestAFolderOfFluxsIsReadAsKustomizeReadsIt(t *testing.T) {
	const annotated = "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, annotations: {%s}}}"
	home, unit := newHome(t), render.Unit{Path: "app"}
	unit.Derived.Scan = true
	for _, other := range []files{
		{"app/b.yaml": configMap("b")},
		{"app/b.yaml": configMap("b") + "data: {mode: off, yes: y}"},
		{"app/b.yaml": configMap("b") + "data: {since: 2030-01-01}"},
		{"app/b.yaml": fmt.Sprintf(annotated, "scrape: true, port: 9090")},
		{"app/b.yaml": fmt.Sprintf(annotated, "config.kubernetes.io/local-config: 'true'")},
		{"app/b/kustomization.yaml": "configMapGenerator: [{name: settings, literals: [a=1]}]"},
	} {
		content, second := other.with(files{"app/a.yaml": web}), "b"
		if other["app/b.yaml"] != "" {
			second = "b.yaml"
		}
		want := kustomizeBuild(t, home, write(t, content.with(files{"app/kustomization.yaml": "resources: [a.yaml, " + second + "]"})))
		same(t, fmt.Sprint(other), objects(t, content, unit, render.Environment{}), want)
	}

	const patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {mode: off}}"
	content := files{"app/a.yaml": configMap("a")}
	unit.Patches = []render.Patch{{Patch: patch}}
	want := kustomizeBuild(t, home, write(t, content.with(files{"app/kustomization.yaml": "{resources: [a.yaml], patches: [{patch: '" + patch + "'}]}"})))
	same(t, "a patch", objects(t, content, unit, render.Environment{}), want)
}

// helm-controller's internal/postrender/combined.go gives each one the output of the last.
func TestPostRenderersRunInTurn(t *testing.T) {
	unit := chartUnit(".", render.Helm{})
	unit.Patches = []render.Patch{{Patch: "- {op: replace, path: /spec/template/spec/containers/0/image, value: example.com/web:9}", Target: json.RawMessage(`{"name": "web"}`)}}
	mirror := []render.Image{{Name: "example.com/web", NewName: "mirror.example.com/web"}}
	content := files{"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "templates/web.yaml": web}
	for want, renderers := range map[string][]render.PostRenderer{
		`"example.com/web:9"`:        {{Images: mirror}, {Patches: 1}},
		`"mirror.example.com/web:9"`: {{Patches: 1}, {Images: mirror}},
	} {
		unit.Derived.Chart.PostRenderers = renderers
		contains(t, objects(t, content, unit, render.Environment{}), want)
	}
}

// The order of the files is that of getResolvedValueFiles in Argo CD's repo server.
func TestAnApplicationsValuesAreReadAsHelmReadsThem(t *testing.T) {
	const own = "colour: red\ncolour: green\nbase: &base {x: 1}\nmerged: {x: 2, <<: *base}\ny: n"
	home, env := newHome(t), render.Environment{Offline: offline}
	dir := write(t, shop.with(files{"e/a.yaml": "last: a", "e/b.yaml": "last: b", "e/z.yaml": "last: z", "own.yaml": own}).below("app"))
	for written, resolved := range map[string]string{"a b a": "a b", "z *": "z a b", "* a": "b z a", "* *": "a b z"} {
		options := application.HelmOptions{Values: own}
		for name := range strings.FieldsSeq(written) {
			options.ValueFiles = append(options.ValueFiles, "e/"+name+".yaml")
		}
		flag := "-f=app/e/" + strings.ReplaceAll(resolved, " ", ".yaml,app/e/") + ".yaml,app/own.yaml"
		want := helmTemplate(t, home, dir, "app", flag, "--show-only=templates/main.yaml")
		contains(t, objectsIn(t, dir, applicationOf(application.Source{Path: "app", Helm: options}), env), want)
	}

	twice := applicationOf(application.Source{Path: "app", Helm: application.HelmOptions{Values: own}})
	contains(t, fmt.Sprint(must(renderer.Render(t.Context(), sources.Folder(dir), twice, env)).Notices), "Application r:2: a key is given again")
	plugin := applicationOf(application.Source{Path: "app", Helm: application.HelmOptions{ValueFiles: []string{"s3://bucket/own.yaml"}, IgnoreMissingValueFiles: true}})
	contains(t, objectsIn(t, dir, plugin, env), `the scheme "s3" needs a Helm plugin`)
}

func TestAListedUnitsValuesAreReadAsHelmReadsThem(t *testing.T) {
	dir := write(t, shop.below("app").with(files{"own.yaml": "base: &base {x: 1}\nmerged: {x: 2, <<: *base, y: 3}\na: 1\na: 2"}))
	want := helmTemplate(t, newHome(t), dir, "app", "-f=own.yaml", "--show-only=templates/main.yaml")
	contains(t, objectsIn(t, dir, chartUnit("app", render.Helm{ValuesFiles: []string{"own.yaml"}}), render.Environment{Offline: offline}), want)
}

func TestTheLastOfTwoKeysCountsInAnApplicationsFolder(t *testing.T) {
	text := configMap("a") + "data: {a: first}\ndata: {b: last}"
	same(t, "objects", objects(t, files{"app/a.yaml": text}, applicationOf(application.Source{Path: "app"}), render.Environment{}), asObjects(text))
}

func TestAGitGeneratorFindsTheFilesThatGitLists(t *testing.T) {
	repo := must(sandbox.NewRepo(t.Context(), t.TempDir()))
	must(repo.Commit(t.Context(), files{"e/config.yaml": "{}", "e/a.yaml": "{}", "e/x/config.yaml": "{}", "e/x/y/config.yaml": "{}", "ee/a.yaml": "{}"}))
	for _, pattern := range []string{"e/**/config.yaml", "e/*.yaml", "e", "e/", "./e/x", "e/{a,config}.yaml", "*/[!c].yaml", "e?a.yaml", "e/x*", "e/*/y", "."} {
		spec := fmt.Sprintf(`{"generators": [{"git": {"repoURL": %q, "files": [{"path": %q}]}}], "template": {"metadata": {"name": "{{path}}/{{path.filename}}"}}}`, ownRepository.URL, pattern)
		var unit render.Unit
		unit.Derived.Generator = must(json.Marshal(application.Set{Spec: json.RawMessage(spec), Own: ownRepository}))
		var have []string
		for _, m := range must(renderer.Render(t.Context(), sources.Folder(repo.Dir), unit, render.Environment{})).Manifests {
			have = append(have, m.ID.Name)
		}
		slices.Sort(have)
		if want := strings.Fields(must(repo.Git(t.Context(), "ls-files", "--", pattern))); !slices.Equal(have, want) {
			t.Errorf("%s finds %v, and git %v", pattern, have, want)
		}
	}
}
