package parity

var (
	showing = chart("chart", showsValues)
	// hooked runs a Job, whose image is the value b, before each install and upgrade.
	hooked = chart("chart", value("ordered", "{{ .Values.a }}"), helmHook("before", "pre-install,pre-upgrade", "{{ .Values.b }}"))
	rolled = chart("chart", deploymentWith("web", "web", 1, "{{ .Values.a }}"))
	// threeValues changes one of its ConfigMaps with the value a.
	threeValues = chart("chart", value("changed", "{{ .Values.a }}"), value("edited", "1"), value("deleted", "1"), value("added", "1"))
	withCRD     = func(edition string) files {
		return showing.with(files{"chart/crds/x.yaml": ownDefinition(edition), "chart/Chart.yaml": "{apiVersion: v2, name: shop, version: " + edition + ".0.0}"})
	}
)

const threeChangesByHand = "edit cm/edited " + byHand + "; edit cm/added " + addedByHand + "; kubectl delete cm/deleted"

var releaseScenarios = []scenario{
	steps("release", declaring(showing, release("a", "maxHistory: 2, persistentClient: true, values: {a: 1, nested: {x: null, more: [1.5, 10000000]}}")),
		declaring(nil, release("a", "values: {a: two}")), declaring(nil)),
	steps("release-names", declaring(showing, release("a", "targetNamespace: $NS-made, install: {createNamespace: true}"), release("b", "releaseName: named, targetNamespace: $NS, storageNamespace: $NS"),
		release("a-name-that-is-so-long-that-helm-would-not-take-it", "targetNamespace: $NS"))),
	steps("values-from", declaring(showing, configMap(own("values"), `values.yaml: "{a: map, b: map, nested: {x: map}}", count: "3", list: "{one,two}"`), secret(own("values"), `other: "{b: secret}", flag: "false", text: "'007'"`),
		release("a", `values: {a: inline}, valuesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: values, valuesKey: other}, {kind: Secret, name: gone, optional: true},
			{kind: ConfigMap, name: values, valuesKey: count, targetPath: count}, {kind: ConfigMap, name: values, valuesKey: list, targetPath: list},
			{kind: Secret, name: values, valuesKey: flag, targetPath: nested.flag}, {kind: Secret, name: values, valuesKey: text, targetPath: text}]`))),
	steps("missing-values", declaring(showing, release("a", "valuesFrom: [{kind: ConfigMap, name: gone}]"))),
	steps("values-files", declaring(chart("chart", value("x", "{{ toJson .Values }}")).with(files{"prod.yaml": "{a: prod}", "chart/more.yaml": "{c: more}"}),
		release("a", "chart: {spec: {valuesFiles: [./prod.yaml, chart/more.yaml, gone.yaml], ignoreMissingValuesFiles: true}}"))),
	steps("chart-changes-without-its-version", declaring(chart("chart", value("x", "1")), release("a", "chart: {spec: {reconcileStrategy: ChartVersion}}")),
		commit(chart("chart", value("x", "2"))).except(followsFiles, "ConfigMap $NS/x", `"2"`)),
	steps("chart-follows-each-revision", declaring(chart("chart", value("x", "1")), release("a", "chart: {spec: {reconcileStrategy: Revision}}")), commit(chart("chart", value("x", "2")))),
	steps("packaged-chart-in-git", declaring(showing, release("a", "chart: {spec: {chart: ./shop-1.2.3.tgz}}")).andRun("helm package chart --version 1.2.3; rm -r chart")),
	steps("chart-name-changes",
		declaring(chart("chart", deploymentWith("web", "old", 0, "web")).with(chart("new", deploymentWith("web", "new", 0, "web"))).with(files{"new/Chart.yaml": "{apiVersion: v2, name: new, version: 1.0.0}"}), release("a", "")),
		declaring(nil, release("a", "chart: {spec: {chart: ./new}}, upgrade: {chartNameChangeStrategy: Reinstall}"))),
	steps("post-renderers", declaring(chart("chart", deployment("web", "web:1"), helmHook("hook", "pre-install", "web:1")), release("a", `commonMetadata: {labels: {team: shop}}, postRenderers: [
		{kustomize: {images: [{name: web, newName: mirror/web}], patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"a": "1"}}]'}]}},
		{kustomize: {images: [{name: mirror/web, newTag: "2"}]}}]`))),
	steps("crds-are-created", declaring(withCRD("1"), release("a", "install: {crds: Create, serverSideApply: true}")), commit(withCRD("2"))),
	steps("crds-are-created-once", declaring(withCRD("1"), release("a", "install: {serverSideApply: false}")), commit(withCRD("2"))),
	steps("crds-are-left-by-an-upgrade", declaring(withCRD("1"), release("a", "upgrade: {crds: Skip}")), commit(withCRD("2"))),
	steps("crds-are-replaced", declaring(withCRD("1"), release("a", "upgrade: {crds: CreateReplace}")), commit(withCRD("2")), declaring(nil)),
	steps("crds-are-skipped", declaring(withCRD("1"), release("a", "install: {crds: Skip}"))),
	steps("hooks", declaring(chart("chart", value("ordered", "{{ .Values.a }}"), helmHook("before", "pre-install,pre-upgrade", "ok"), helmHook("installed", "post-install", "ok"),
		helmHook("upgraded", "post-upgrade", "ok"), helmHook("tested", "test", "ok"),
		job(marked("earliest", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-1', helm.sh/hook-delete-policy: hook-succeeded"), "ok")), release("a", "")),
		declaring(nil, release("a", "values: {a: two}"))),
	steps("disabled-hooks", declaring(hooked, release("a", "install: {disableHooks: true}")), declaring(nil, release("a", "values: {a: two}, install: {disableHooks: true}"))),
	steps("delete-hook", declaring(chart("chart", value("x", "1"), job(marked("last", "helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded"), "ok"),
		value(marked("kept", "helm.sh/resource-policy: keep"), "1")), release("a", "uninstall: {keepHistory: true, timeout: 1m}")), declaring(nil)),
	steps("words-in-a-release", declaring(chart("chart", othersWords("{{ .Values.a }}")), release("a", "")), declaring(nil, release("a", "values: {a: two}"))),
	steps("schema", declaring(showing.with(files{"chart/values.schema.json": `{"properties": {"a": {"type": "integer"}}}`}), release("a", ""), release("b", "install: {disableSchemaValidation: true}"))),
	steps("failed-hook", declaring(hooked, release("a", "values: {b: fails-once}"))),
	steps("install-is-retried", declaring(hooked, release("a", "values: {b: fails-once}, install: {remediation: {retries: 2}}"))),
	steps("retries-run-out", declaring(hooked, release("a", "values: {b: fails}, install: {remediation: {retries: 2}}"))),
	steps("retry-on-failure", declaring(hooked, release("a", "values: {b: fails-once}, install: {strategy: {name: RetryOnFailure, retryInterval: 1s}}"))),
	steps("upgrade-is-retried", declaring(hooked, release("a", "")), declaring(nil, release("a", "values: {a: two, b: fails-once}, upgrade: {remediation: {retries: -1}}"))),
	steps("rollback", declaring(rolled, release("a", "")), declaring(nil, release("a", "values: {a: unready}, timeout: 5s, upgrade: {remediation: {remediateLastFailure: true}}"))),
	steps("no-rollback", declaring(rolled, release("a", "")), declaring(nil, release("a", "values: {a: unready}, upgrade: {timeout: 5s}"))),
	steps("failed-install-is-uninstalled", declaring(rolled, release("a", "values: {a: unready}, timeout: 5s, install: {remediation: {remediateLastFailure: true}}")).
		except(neverUninstalls, "Deployment $NS/web", "unready")),
	steps("release-depends-on", declaring(rolled.with(chart("other", showsValues)), release("a", "values: {a: unready}, timeout: 5s"), release("b", "chart: {spec: {chart: ./other}}, dependsOn: [{name: a}]"))),
	steps("disabled-wait", declaring(rolled.with(chart("other", showsValues)), release("a", "values: {a: unready}, install: {disableWait: true}"),
		release("b", `chart: {spec: {chart: ./other}}, dependsOn: [{name: a}]`), release("c", `chart: {spec: {chart: ./other}}, dependsOn: [{name: a, readyExpr: "dep.metadata.name == 'z'"}]`))),
	steps("upgrade-undoes-drift", declaring(threeValues, release("a", "")), run(threeChangesByHand), declaring(nil, release("a", "values: {a: two}"))),
	steps("drift-detection", declaring(threeValues.with(files{"chart/templates/more.yaml": value("ignored", "1")}),
		release("a", "driftDetection: {mode: enabled, ignore: [{paths: [/data/k], target: {name: ignored}}]}")), run(threeChangesByHand+"; edit cm/ignored "+byHand)),
	steps("release-is-suspended", declaring(showing, release("a", "")), declaring(nil, release("a", "suspend: true, values: {a: two}")), declaring(nil)),
	steps("release-with-its-own-account",
		declaring(showing.with(files{"a/x.yaml": release("shop", "serviceAccountName: helm")}), account("team", "cluster-admin"), account("helm", "edit"), kustomization("a", "serviceAccountName: team"))),
	steps("private-dependency", declaring(files{
		"chart/Chart.yaml": "{apiVersion: v2, name: top, version: 1.0.0, dependencies: [{name: shop, version: 1.x, repository: '$PRIVATE'}]}",
	}.with(chart("../part", showsValues)), secret(own("login"), "username: u, password: p"), source("HelmRepository", "private", "url: '$PRIVATE', secretRef: {name: login}"), release("a", "")).
		andRun("publish ../part 1.2.0")),
}
