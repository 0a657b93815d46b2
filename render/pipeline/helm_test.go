package pipeline_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/render"
)

var shop = files{
	"Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0, appVersion: '7', dependencies: [{name: cache, version: 1.x, condition: cache.enabled}, {name: cache, version: 1.x, alias: spare}]}",
	"values.yaml":        "{colour: blue, replicas: 1, big: 10000000, gone: {a: 1}, global: {team: a}, cache: {enabled: true}, greeting: 'hi {{ .Release.Name }}'}",
	"values.schema.json": `{"type": "object", "properties": {"replicas": {"$ref": "#/definitions/count"}}, "definitions": {"count": {"type": "integer"}}}`,
	".helmignore":        "*.bak\nnotes/\n",
	"conf/a.txt":         "a", "conf/b.bak": "b", "notes/c.txt": "c",
	"templates/old.bak":      "{{ fail \"ignored\" }}",
	"templates/NOTES.txt":    "Thanks",
	"templates/_helpers.tpl": `{{ define "shop.name" }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}`,
	"templates/empty.yaml":   "{{ if false }}x{{ end }}",
	"templates/main.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ include "shop.name" . }}, namespace: {{ .Release.Namespace }}}
data:
  values: {{ omit .Values "cache" "spare" | toJson | quote }}
  big: {{ .Values.big | quote }}
  greeting: {{ tpl .Values.greeting . }}
  files: {{ (.Files.Glob "**.{txt,bak}").AsConfig | quote }}
  cluster: "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "example.com/v1" }} {{ .Capabilities.APIVersions.Has "apps/v1" }}"
  found: {{ lookup "v1" "Secret" "a" "b" | toJson | quote }}
`,
	"templates/hook.yaml":              "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: '1'}}}",
	"crds/gadget.yaml":                 "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com, annotations: {raw: '{{ x }}'}}}",
	"charts/cache/Chart.yaml":          "{apiVersion: v2, name: cache, version: 1.2.0}",
	"charts/cache/values.yaml":         "size: 1",
	"charts/cache/templates/main.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Chart.Name }} }, data: {a: '{{ .Values.size }} {{ .Values.global.team }}'}}",
}

// helmKubeVersion is the helm program's default, which depends on how it was built.
func helmKubeVersion(t *testing.T, home sandbox.Home) string {
	dir := write(t, files{"Chart.yaml": "{apiVersion: v2, name: x, version: 1.0.0}", "templates/a.yaml": "version: {{ .Capabilities.KubeVersion.Version }}"})
	_, version, _ := strings.Cut(must(home.Run(t.Context(), dir, "helm", "template", ".")), "version: ")
	return strings.TrimSpace(version)
}

var offline = render.Offline{KubeVersion: "1.33.0", APIVersions: []string{"example.com/v1"}}

func helmTemplate(t *testing.T, home sandbox.Home, dir string, args ...string) string {
	args = append([]string{"template", "r", "--namespace=prod", "--include-crds", "--kube-version=1.33.0", "--api-versions=example.com/v1"}, args...)
	// Warnings come before the first document.
	_, documents, _ := strings.Cut(must(home.Run(t.Context(), dir, "helm", args...)), "---\n")
	return asObjects(documents)
}

func chartUnit(path string, h render.Helm) render.Unit {
	return render.Unit{Name: "r", Path: path, Namespace: "prod", Helm: &h}
}

func TestChartsRenderAsHelmDoes(t *testing.T) {
	home, env := newHome(t), render.Environment{Offline: offline}
	dir := write(t, shop.below("app").with(files{
		"one.yaml": "{colour: red, gone: null, spare: {size: 5}, list: [1, 2]}", "two.yaml": "\ufeffcolour: green\r\nlist: [3]\r\nflag: yes\r\nglobal: {team: b}",
		"app/templates/twice.yaml": configMap("twice") + "data: {a: first, a: last}",
		"app/templates/end.yaml":   configMap("end") + "data:\n  a: |\n    x\n{{- if true }}{{- end -}}",
		"inline.json":              `{"cache": {"enabled": false}, "replicas": 3}`,
	}))
	same(t, "defaults", objectsIn(t, dir, render.Unit{Name: "r", Path: "app", Namespace: "prod"}, env), helmTemplate(t, home, dir, "app"))
	values := render.Helm{ValuesFiles: []string{"one.yaml", "two.yaml"}, Values: json.RawMessage(`{"cache": {"enabled": false}, "replicas": 3}`)}
	same(t, "values", objectsIn(t, dir, chartUnit("app", values), env), helmTemplate(t, home, dir, "app", "-f=one.yaml", "-f=two.yaml", "-f=inline.json"))

	patched := chartUnit("app", render.Helm{ReleaseName: "other"})
	patched.Patches = []render.Patch{{Patch: `[{"op": "add", "path": "/data/patched", "value": "yes"}]`, Target: json.RawMessage(`{"name": "other-shop"}`)}}
	contains(t, objectsIn(t, dir, patched, env), `"patched":"yes"`)
}

func TestWhatHelmToleratesOrDropsInAChart(t *testing.T) {
	crd := func(name, version, annotations string) string {
		return "{apiVersion: apiextensions.k8s.io/" + version + ", kind: CustomResourceDefinition, metadata: {name: " + name + ", annotations: {" + annotations + "}}}\n---\n"
	}
	const helm2 = "helm.sh/hook: crd-install"
	content := shop.with(files{
		"templates/old.yaml":   crd("a.example.com", "v1", helm2) + crd("b.example.com", "v1beta1", helm2) + crd("gadgets.example.com", "v1", helm2),
		"templates/twice.yaml": configMap("twice") + "data: {a: first}\n---\n" + configMap("twice") + "data: {a: last}\n---\n" + configMap("hook"),
	})
	unit := chartUnit(".", render.Helm{})
	unit.Patches = []render.Patch{{Patch: `[{"op": "add", "path": "/patched", "value": 1}]`, Target: json.RawMessage(`{"name": "hook"}`)}}
	have := objects(t, content, unit, render.Environment{})
	contains(t, have, "a.example.com", `"a":"last"`, `"metadata":{"name":"hook"},"patched":1`, "pre-install", "{{ x }}")
	if strings.Contains(have, "b.example.com") || strings.Contains(have, "first") {
		t.Errorf("too much is rendered: %s", have)
	}
	contains(t, noticesOf(t, content, unit), "b.example.com is left out", "twice is also declared")
	if n := strings.Count(have, `"patched":1`); n != 2 {
		t.Errorf("of an object and a hook with one name, %d are patched", n)
	}
}

func TestFaultsInChartsHaveAPlace(t *testing.T) {
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer server.Close()
	outside := filepath.Join(write(t, files{"schema.json": "{}"}), "schema.json")
	for _, c := range []struct {
		more files
		want string
	}{
		{files{"templates/x.yaml": "\n{{ required \"set a name\" .Values.name }}"}, "app/templates/x.yaml:2: set a name"},
		{files{"templates/x.yaml": "\n\n{{ nope }}"}, `app/templates/x.yaml:3: function "nope" not defined`},
		{files{"templates/x.yaml": "a: [b"}, "app/templates/x.yaml: what it renders is invalid YAML"},
		{files{"templates/x.yaml": "{kind: ConfigMap, metadata: {name: x}}"}, "app/templates/x.yaml: apiVersion is missing"},
		{files{"templates/x.yaml": `{{ define "x" }}{{ include "x" . }}{{ end }}{{ include "x" . }}`}, "app/templates/x.yaml"},
		{files{"values.yaml": "{replicas: many, greeting: x}"}, "replicas"},
		{files{"values.schema.json": `{"$ref": "` + server.URL + `/schema.json"}`}, "$ref"},
		{files{"values.schema.json": `{"$ref": "file://` + outside + `"}`}, "$ref"},
		{files{"Chart.yaml": "{apiVersion: v2, name: x, version: 1.0.0, kubeVersion: '<1.20'}"}, "needs Kubernetes <1.20"},
		{files{"Chart.yaml": "apiVersion: v2\nname: x\nversion: 1.0.0\ndependencies:\n- {name: db, repository: '" + server.URL + "'}"}, "app/Chart.yaml:5: " + server.URL + " is not fetched"},
	} {
		env := fetching(t)
		contains(t, objects(t, shop.with(c.more).below("app"), render.Unit{Path: "app"}, env), c.want)
	}
	if asked.Load() {
		t.Errorf("a chart made a request that nothing allowed")
	}
}

func TestRemoteCharts(t *testing.T) {
	home, dir := newHome(t), write(t, shop.below("shop").with(files{"repo/.keep": "x"}))
	helm := func(args ...string) { must(home.Run(t.Context(), dir, "helm", args...)) }
	registry := must(sandbox.StartRegistry(t.Context(), t.TempDir(), ""))
	defer registry.Kill()
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			downloads.Add(1)
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	defer server.Close()
	repo, oci := server.URL+"/repo", "oci://"+registry.Host+"/charts"
	publish := func(versions ...string) {
		for _, version := range versions {
			helm("package", "shop", "--version="+version, "--destination=repo")
			helm("push", "repo/shop-"+version+".tgz", oci, "--plain-http")
		}
		helm("repo", "index", "repo")
	}
	publish("1.0.0", "1.2.0+build", "2.0.0", "3.0.0-rc.1")
	env, want := fetching(t), helmTemplate(t, home, dir, "repo/shop-1.0.0.tgz")
	env.Offline = offline
	var ranges []render.Inputs
	for _, h := range []render.Helm{{Chart: "shop", Repo: repo}, {Chart: "shop", Repo: oci}, {Chart: oci + "/shop"}} {
		for wanted, version := range map[string]string{"": "2.0.0", "1.0.0": "1.0.0", "1.x": "1.2.0+build", ">2.0.0-0 <4.0.0-0": "3.0.0-rc.1"} {
			h.Version = wanted
			same(t, h.Chart, objects(t, nil, chartUnit("", h), env), want)
			inputs := must(renderer.Render(t.Context(), tree(t, nil), chartUnit("", h), env)).Inputs
			if fact := inputs.Facts[0]; fact.Version != version || !strings.HasPrefix(fact.Value, "sha256:") {
				t.Errorf("%+v resolves to %+v", h, fact)
			}
			if wanted == "1.x" {
				ranges = append(ranges, inputs)
			}
		}
		h.Version = "9.x"
		contains(t, objects(t, nil, chartUnit("", h), env), `no version is in the range "9.x"`)
	}
	if n := downloads.Load(); n != 4 {
		t.Errorf("four versions, each rendered twice, took %d downloads", n)
	}
	same(t, "by URL", objects(t, nil, chartUnit("", render.Helm{Chart: repo + "/shop-1.0.0.tgz"}), env), want)
	contains(t, objects(t, nil, chartUnit("", render.Helm{Chart: "shpo", Repo: repo}), env), "the nearest is shop")

	parent := write(t, files{
		"app/Chart.yaml": "{apiVersion: v2, name: parent, version: 1.0.0, dependencies: [{name: shop, version: 1.x, repository: '" + repo + "'}, {name: lib, version: 1.0.0, repository: 'file://../lib'}]}",
		"lib/Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0}", "lib/templates/a.yaml": configMap("lib"),
	})
	have := objectsIn(t, parent, render.Unit{Name: "r", Path: "app", Namespace: "prod", AllowRemote: []string{repo}}, env)
	must(home.Run(t.Context(), parent, "helm", "dependency", "update", "app"))
	same(t, "dependencies", have, helmTemplate(t, home, parent, "app"))

	publish("1.3.0")
	for _, inputs := range ranges {
		if !must(inputs.Outdated(t.Context(), env)) {
			t.Errorf("a new version does not outdate %+v", inputs.Facts)
		}
	}
}
