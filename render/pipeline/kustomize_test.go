package pipeline_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/render"
)

const web = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: main, image: example.com/web:1, envFrom: [{configMapRef: {name: settings}}]}
`

const gadget = "{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}, spec: {parts: [{name: a, size: 1}, {name: b, size: 2}]}}"

const gadgetSchema = `{"definitions": {"v1.Gadget": {"type": "object", "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Gadget"}],
"properties": {"spec": {"type": "object", "properties": {"parts": {"type": "array", "items": {"type": "object"},
"x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}}}`

func kustomizeBuild(t *testing.T, home sandbox.Home, dir string) string {
	return asObjects(must(home.Run(t.Context(), dir, "kustomize", "build", "--load-restrictor=LoadRestrictionsNone", "--enable-helm", "app")))
}

func TestKustomizationsRenderAsKustomizeDoes(t *testing.T) {
	const k = "app/kustomization.yaml"
	const patchGadget = "patches: [{patch: '{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}, spec: {parts: [{name: b, size: 3}]}}'}]"
	home, base := newHome(t), files{
		"base/kustomization.yaml": "{resources: [web.yaml], configMapGenerator: [{name: settings, literals: [a=1]}]}", "base/web.yaml": web,
		"gadget.yaml": gadget,
	}.with(shop.below("app/charts/shop"))
	// In this order, so that a schema that leaked would show.
	for _, more := range []files{
		{k: "{resources: [../base], namespace: prod, namePrefix: p-, images: [{name: example.com/web, newTag: '2'}], replicas: [{name: web, count: 3}], labels: [{pairs: {a: b}, includeSelectors: true}]}"},
		{k: "{resources: [../base], components: [../extra]}", "extra/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, configMapGenerator: [{name: settings, behavior: merge, literals: [b=2]}]}"},
		{k: "{secretGenerator: [{name: s, envs: [s.env], files: [blob=b.bin]}], configMapGenerator: [{name: c, files: [crlf.txt, b.bin]}]}", "app/s.env": "A=1\r\nB=two words\r\n", "app/b.bin": "\xff\xfe\x00\x01", "app/crlf.txt": "\ufeffa\r\nb\r\n"},
		{k: "{resources: [../base, ../gadget.yaml], replacements: [{source: {kind: Gadget, fieldPath: metadata.name}, targets: [{select: {kind: Deployment}, fieldPaths: [metadata.annotations.from], options: {create: true}}]}]}"},
		{k: "{resources: [link], patches: [{path: p.yaml, target: {kind: Deployment}}]}", "app/link": "-> ../base", "app/p.yaml": "- {op: add, path: /spec/paused, value: true}"},
		{k: "{resources: [../gadget.yaml], openapi: {path: schema.json}, " + patchGadget + "}", "app/schema.json": gadgetSchema},
		{k: "{resources: [../gadget.yaml], " + patchGadget + "}"},
		{k: "{bases: [../base], commonLabels: {a: b}, patchesStrategicMerge: [p.yaml]}", "app/p.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}"},
		{k: "{resources: [../base], transformers: [t.yaml], buildMetadata: [originAnnotations]}", "app/t.yaml": "{apiVersion: builtin, kind: PrefixSuffixTransformer, metadata: {name: t}, suffix: -x, fieldSpecs: [{path: metadata/name}]}"},
		{k: "{namespace: prod, helmCharts: [{name: shop, releaseName: r, includeCRDs: true, valuesFile: v.yaml, valuesInline: {colour: red, gone: null}}], namePrefix: p-}", "app/v.yaml": "{colour: green, replicas: 4}"},
		{k: "{helmCharts: [{name: shop, releaseName: r, namespace: other, skipHooks: true, kubeVersion: 1.30.0, apiVersions: [example.com/v1], additionalValuesFiles: [v.yaml]}]}", "app/v.yaml": "cache: {enabled: false}"},
	} {
		dir := write(t, base.with(more))
		env := render.Environment{Offline: render.Offline{KubeVersion: helmKubeVersion(t, home)}}
		same(t, more[k], objectsIn(t, dir, render.Unit{Path: "app"}, env), kustomizeBuild(t, home, dir))
	}
}

func TestDeprecationsAreNotices(t *testing.T) {
	content := files{"kustomization.yaml": "resources: [a.yaml]\ncommonLabels: {a: b}", "a.yaml": configMap("a")}
	result := must(renderer.Render(t.Context(), tree(t, content), render.Unit{Path: "."}, render.Environment{}))
	same(t, "notices", strings.Join(result.Notices, "\n"), "kustomization.yaml:2: commonLabels is deprecated; use labels")
}

func TestRemoteBasesAndURLs(t *testing.T) {
	repo := must(sandbox.NewRepo(t.Context(), t.TempDir()))
	must(repo.Commit(t.Context(), files{"deploy/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web, "thief/kustomization.yaml": "resources: [../../private.yaml]"}))
	must(repo.Git(t.Context(), "tag", "v1"))
	mux := http.NewServeMux()
	mux.Handle("/repo.git/", must(repo.Handler()))
	mux.Handle("/", http.FileServer(http.Dir(write(t, files{"files/a.yaml": configMap("a")}))))
	server := httptest.NewServer(mux)
	defer server.Close()

	env, unit := fetching(t), render.Unit{Path: "app", AllowRemote: []string{server.URL + "/repo", server.URL + "/files"}}
	using := func(resources string) files {
		return files{"app/kustomization.yaml": "namePrefix: x-\nresources: [" + strings.ReplaceAll(resources, "URL", server.URL) + "]", "private.yaml": configMap("private")}
	}
	both := using("'URL/repo.git//deploy?ref=main', URL/files/a.yaml")
	same(t, "remotes", objects(t, both, unit, env), kustomizeBuild(t, newHome(t), write(t, both)))
	contains(t, objects(t, using("URL/files-of-others/a.yaml"), unit, env), "app/kustomization.yaml:2: ", "allowRemote")
	contains(t, objects(t, using("URL/repo.git//thief"), unit, env), "leaves the repository")
	contains(t, objects(t, using("'URL/repo.git//deploy?ref=v2'"), unit, env), `no branch or tag "v2"`)

	moving := must(renderer.Render(t.Context(), tree(t, both), unit, env)).Inputs
	fixed := must(renderer.Render(t.Context(), tree(t, using("'URL/repo.git//deploy?ref=v1'")), unit, env)).Inputs
	must(repo.Commit(t.Context(), files{"more": "x"}))
	if !must(moving.Outdated(t.Context(), env)) || must(fixed.Outdated(t.Context(), env)) {
		t.Errorf("a commit must outdate the render of its branch, and no other")
	}
	server.Close()
	if outdated, err := moving.Outdated(t.Context(), env); outdated || err == nil {
		t.Errorf("with the remote down, Outdated gives %v, %v", outdated, err)
	}
}
