package parity

var mixedFolder = files{
	"a/x.yaml": value("x", "1"), "a/y.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}`, "a/notes.txt": "no manifest", "a/values.yaml": "replicas: 1",
	"a/deep/z.yml": value("deep", "1"), "a/deep/draft.yaml": value("draft", "1"), "a/skipped.yaml": "# +argocd:skip-file-rendering\n" + value("skipped", "1"),
}

var jsonnetFolder = files{
	"vendor/k.libsonnet": `{value(name, text):: {apiVersion: "v1", kind: "ConfigMap", metadata: {name: name}, data: {k: "is " + text}}}`,
	"a/list.jsonnet":     `function(names) [(import "k.libsonnet").value(name, std.extVar("sum")) for name in names]`,
	"a/one.jsonnet":      `(import "near.libsonnet").value("one", std.extVar("text") + (importstr "../far.txt"))`,
	"a/near.libsonnet":   `import "k.libsonnet"`,
	"a/x.yaml":           value("x", "1"), "far.txt": " and far",
}

func ofChart(helm string) string { return application("a", "source: {path: chart, helm: {"+helm+"}}") }

func atRevision(revision string) string {
	return application("a", "source: {repoURL: '$OTHER', targetRevision: '"+revision+"'}")
}

var renderScenarios = []scenario{
	steps("directory", declaring(mixedFolder, application("a", "info: [{name: team, value: shop}], revisionHistoryLimit: 1"))),
	steps("directory-options", declaring(mixedFolder, application("a", "source: {directory: {recurse: true, include: '{*.yaml,*.yml}', exclude: '*draft*'}}"))),
	steps("jsonnet-options", declaring(jsonnetFolder, application("a", `source: {directory: {jsonnet: {libs: [vendor],
		extVars: [{name: text, value: $ARGOCD_APP_NAME}, {name: sum, value: "1 + 2", code: true}], tlas: [{name: names, value: '["p", "q"]', code: true}]}}}`))),
	steps("jsonnet-error", declaring(files{"a/x.yaml": value("x", "1"), "a/main.jsonnet": "error 'no'"}, application("a", ""))),
	steps("linked-file", declaring(files{"a/x.yaml": value("x", "1"), "b/y.yaml": value("linked", "1")}, application("a", "")).andRun("ln -s ../b/y.yaml a/y.yaml")),
	steps("twice-declared", declaring(files{"a/x.yaml": value("x", "first"), "a/y.yaml": value("x", "last")}, application("a", ""))),
	steps("destination", declaring(files{"a/x.yaml": documents(configMap("a", "k: '1'"), clusterRole), "b/x.yaml": configMap("b", "k: '1'")},
		application("a", "destination: {server: null, name: in-cluster}"), application("b", "destination: {namespace: null}, "+noRetry))),
	steps("folder-is-gone", declaring(twoValues, application("a", "")), commit(files{"a": ""})),
	steps("kustomize-options", declaring(anApp, application("a", `source: {kustomize: {namePrefix: pre-, nameSuffix: -post, namespace: $NS, images: ['web=*:2'], replicas: [{name: web, count: 0}],
		components: [../part, ../gone], ignoreMissingComponents: true, patches: [{target: {kind: ConfigMap, name: x}, patch: '[{"op": "add", "path": "/data/patched", "value": "yes"}]'}]}}`))),
	steps("kustomize-metadata", declaring(anApp, application("a", `source: {kustomize: {commonLabels: {team: shop, of: $ARGOCD_APP_NAME}, labelWithoutSelector: true, labelIncludeTemplates: true,
		commonAnnotations: {project: $ARGOCD_APP_PROJECT_NAME}, commonAnnotationsEnvsubst: true}}`))),
	steps("forced-labels", declaring(anApp.with(files{"a/kustomization.yaml": "resources: [all.yaml]\ncommonLabels: {team: own}\ncommonAnnotations: {note: own}"}),
		application("a", "source: {name: main, kustomize: {commonLabels: {team: shop}, forceCommonLabels: true, commonAnnotations: {note: shop}, forceCommonAnnotations: true}}"))),
	steps("kustomize-has-no-helm", declaring(inflating, application("a", ""))),
	steps("kustomize-stays-in-its-folder", declaring(reachingOut, application("a", ""))),
	steps("parameter-files", declaring(anApp.with(files{
		"a/.argocd-source.yaml": "kustomize: {namePrefix: all-, images: ['web:2']}", "a/.argocd-source-$NS-a.yaml": "kustomize: {images: ['web:3']}",
	}), application("a", ""))),
	steps("chart", declaring(showing, application("a", "source: {path: chart}")), declaring(nil, ofChart("parameters: [{name: a, value: two}]"))),
	steps("chart-options", declaring(withCRD("1").with(files{
		"chart/values.schema.json":  `{"properties": {"a": {"type": "integer"}}}`,
		"chart/templates/more.yaml": value("seen", `{{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "far.example.com/v1" }} {{ lookup "v1" "Namespace" "" "default" | len }}`),
	}), ofChart("releaseName: named, namespace: elsewhere, kubeVersion: 1.29.3, apiVersions: [far.example.com/v1], skipCrds: true, skipSchemaValidation: true"))),
	steps("chart-values", declaring(showing.with(files{"chart/one.yaml": "{a: one, b: one, c: one}", "two.yaml": "{b: two, nested: {x: null}}", "chart/text.txt": "from a file"}),
		ofChart(`valueFiles: [one.yaml, ../two.yaml, gone.yaml], ignoreMissingValueFiles: true, values: "lost: true", valuesObject: {c: object, big: 10000000},
			parameters: [{name: count, value: "3"}, {name: text, value: "3", forceString: true}, {name: list, value: "{a,b}"}, {name: comma, value: "a,b"}, {name: 'dotted\.key', value: "true"}],
			fileParameters: [{name: file, path: text.txt}]`))),
	steps("missing-value-file", declaring(showing, ofChart("valueFiles: [gone.yaml]"))),
	steps("build-environment",
		declaring(showing, ofChart(`parameters: [{name: a, value: "$ARGOCD_APP_NAME $ARGOCD_APP_NAMESPACE $ARGOCD_APP_SOURCE_PATH $ARGOCD_APP_SOURCE_TARGET_REVISION $$ $UNKNOWN"},
			{name: b, value: "$ARGOCD_APP_REVISION $ARGOCD_APP_REVISION_SHORT $ARGOCD_APP_REVISION_SHORT_8"}]`)),
		commit(files{"README.md": "Any commit counts."})),
	steps("revision-of-a-tag", declaring(chart("../other/a", showsValues),
		application("a", "source: {repoURL: '$OTHER', targetRevision: live, helm: {parameters: [{name: a, value: 'at $ARGOCD_APP_REVISION'}]}}")).andRun("release v1; git -C ../other tag --annotate --message=Live live")),
	steps("field-in-another-case", declaring(showing.with(files{"chart/one.yaml": "a: one"}), ofChart("releasename: lost, valuefiles: [one.yaml]"))),
	steps("packaged-chart", declaring(showing.with(files{"values.yaml": "a: from git"}), application("a", `source: null, sources: [{repoURL: '$URL', targetRevision: main, ref: git},
		{repoURL: '$CHARTS', chart: shop, targetRevision: 1.x, helm: {valueFiles: [$git/values.yaml], parameters: [{name: b, value: 'at $ARGOCD_APP_REVISION'}]}}]`)).
		andRun("for v in 1.0.0 1.2.0 2.0.0; do publish chart $v; done")),
	steps("several-sources", declaring(files{"a/x.yaml": documents(value("a", "1"), value("both", "a")), "../other/b/x.yaml": documents(value("b", "1"), value("both", "b"))},
		application("a", "source: null, sources: [{repoURL: '$URL', path: a}, {repoURL: '$OTHER', path: b, targetRevision: HEAD}]")).andRun("release v1")),
	steps("version-ranges", declaring(nil, atRevision("^1")).andRun(releasesOther("v1.0.0 1.3 v1.4.0-rc.1 2026.12.20 2027.01.02")),
		declaring(nil, atRevision(">=2026.0.0")), declaring(nil, atRevision("v1.0.0"))),
	steps("branch-like-a-range", declaring(nil, atRevision("2.x")).andRun(releasesOther("v1.1.0")+"git -C ../other branch 2.x\n"+releasesOther("v3.0.0"))),
	steps("short-hash", declaring(nil, atRevision("SHORT")).andRun(releasesOther("v1 v2 v3")+`sed -i "s/SHORT/$(git -C ../other rev-parse --short v2)/" cluster/all.yaml`)),
	steps("unknown-field-of-an-object", declaring(files{"a/x.yaml": manifest("v1", "Service", own("web"), "spec: {ports: [{port: 80}], selectr: {app: web}}")}, application("a", noRetry))),
	steps("order-of-images", declaring(files{"a/kustomization.yaml": "resources: [x.yaml]\nimages: [{name: web, newName: example.com/web, newTag: '5'}]", "a/x.yaml": deployment("web", "web:1")},
		application("a", "source: {kustomize: {images: ['example.com/web:4']}}"))),
	steps("placeholder", declaring(files{"a/x.yaml": secret(own("db"), "password: '<path:kv/data/db#password>'")}, application("a", "")).
		except(refusesPlaceholder, "Secret $NS/db", "").except(refusesPlaceholder, statusKey, trouble)),
}
