package test

import (
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"
)

func fluxObject(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, %s, spec: {%s}}", apiVersion, kind, meta(name, nil), spec)
}

const fromFluxSystem = "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}"

func kustomization(name, spec string) string {
	return fluxObject("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, fromFluxSystem+", "+spec)
}

func helmRelease(name, spec string) string {
	return fluxObject("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec)
}

var readingFlux = []string{"--path=cluster", "--read=flux"}

func TestAFluxRepositoryRunsAsItIs(t *testing.T) {
	w := newWorld(t)
	identity := must(age.GenerateX25519Identity())
	w.create(secret("keys", "a.agekey: "+identity.String()))
	w.commit(chart(configMap("'{{ .Release.Name }}'", "{{ .Values.replicas | kindOf }} {{ .Values.region }} {{ .Values.password }}")))
	w.commit(files{"infra/values.yaml": secret("values", "password: sealed-hunter2, replicas: '2'")})
	w.run("sops", "--encrypt", "--in-place", "--encrypted-regex=^stringData$", "--age="+identity.Recipient().String(), "infra/values.yaml")
	w.deploy(files{
		".sourceignore":      "*.draft.yaml",
		"cluster/infra.yaml": kustomization("infra", "path: ./infra, prune: true, decryption: {provider: sops, secretRef: {name: keys}}"),
		"cluster/apps.yaml": kustomization("apps", `path: ./apps, prune: true, dependsOn: [{name: infra}], targetNamespace: $NS, commonMetadata: {labels: {team: shop}},
		  postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}`),
		"infra/vars.yaml":   configMapWith("vars", "region: eu"),
		"apps/a.draft.yaml": configMap("draft", "1"),
		"apps/deep/a.yaml":  configMap("elsewhere/a", "${region}-${zone:=a}"),
		"apps/db.yaml": helmRelease("db", `targetNamespace: $NS, chart: {spec: {chart: ./db, `+fromFluxSystem+`}}, values: {region: "${region}"},
		  valuesFrom: [{kind: Secret, name: values, valuesKey: replicas, targetPath: replicas}, {kind: Secret, name: values, valuesKey: password, targetPath: password}]`),
	}, readingFlux...)
	w.has("ConfigMap/a", "data/key", "eu-a")
	w.has("ConfigMap/a", "metadata/labels/team", "shop")
	w.has("ConfigMap/$NS-db", "data/key", "int64 eu sealed-hunter2")
	w.absent("ConfigMap/draft")
	w.says(w.cli(0, "get", "HelmRelease/$NS/db"), "in unit apps")

	w.push(files{"infra/vars.yaml": configMapWith("vars", "region: us")})
	w.awaitField("ConfigMap/$NS-db", "data/key", "int64 us sealed-hunter2")
	w.push(files{"apps/db.yaml": ""})
	w.awaitGone("ConfigMap/$NS-db", w.record("db"))
	if strings.Contains(w.log(), "hunter2") || strings.Contains(w.log(), "SyncFailed") {
		t.Errorf("a value has leaked, or a unit has failed on the way")
	}
}

func TestFluxsSwitchesKeepTheirMeaning(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.deploy(files{
		"cluster/k.yaml":      kept,
		"cluster/paused.yaml": kustomization("paused", "path: ./paused, prune: true"),
		"cluster/keeps.yaml":  kustomization("keeps", "path: ./keeps, prune: false"),
		"cluster/forced.yaml": kustomization("forced", "path: ./forced, prune: true, force: true"),
		"cluster/team.yaml":   kustomization("team", "path: ./team, prune: true, serviceAccountName: team"),
		"paused/x.yaml":       configMap("paused", "1"), "keeps/x.yaml": documents(configMap("one", "1"), configMap("two", "1")),
		"forced/x.yaml": job("once", "suspend: true,", "example.com/a:1"), "team/x.yaml": configMap("team", "1"),
	}, readingFlux...)
	survived, uid := w.survivors("ConfigMap/paused", "ConfigMap/one", "ConfigMap/two"), w.uid("Job/once")
	w.push(files{
		"cluster/paused.yaml": kustomization("paused", "path: ./paused, prune: true, suspend: true"), "paused/x.yaml": configMap("paused", "2"),
		"keeps/x.yaml": configMap("one", "1"), "forced/x.yaml": job("once", "suspend: true,", "example.com/a:2"),
	})
	w.await("paused", "Suspended")
	w.has("ConfigMap/paused", "data/key", "1")
	w.awaitRecreated("Job/once", uid)

	w.push(files{"cluster/paused.yaml": "", "cluster/keeps.yaml": ""})
	w.awaitGone(w.record("paused"), w.record("keeps"))
	survived()

	w.push(files{"team/s.yaml": secret("s", "a: b")}).is("Failed", ":team\" cannot")
	w.push(files{"team/s.yaml": kustomization("wide", "path: ./keeps, serviceAccountName: admin")}).is("Failed", "its account must be that of unit team")
}

func TestAHealthCheckOnAnotherUnitCountsTowardsHealth(t *testing.T) {
	w := newWorld(t)
	checking := func(name, checked string) string {
		return kustomization(name, "path: ./"+name+", healthChecks: [{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: "+checked+"}]")
	}
	revision := w.commit(files{
		"cluster/x.yaml": documents(checking("gate", "db"), checking("lost", "nothing"), kustomization("db", "path: ./db")),
		"gate/x.yaml":    configMap("gate", "1"), "lost/x.yaml": configMap("lost", "1"), "db/x.yaml": unready("db", "a"),
	})
	w.start(readingFlux...)
	w.awaitText("gate", "message", "it waits for unit db")
	w.awaitText("lost", "message", "which nothing declares")
	w.becomeHealthy("db", "db", revision)
	w.await("gate", "Synced", "health", "Healthy")
}

func TestTheTakeoverWaitsForFluxAndLeavesItsObjects(t *testing.T) {
	w := newIsolatedWorld(t)
	const controller, marks = "Deployment/flux-system/kustomize-controller", "metadata/labels/kustomize.toolkit.fluxcd.io~1name"
	app, own := kustomization("app", "path: ./app, prune: true"), deployment("flux-system/kustomize-controller", "replicas: 1,", "")
	w.create(namespace("flux-system"), own, configMap("stray", "1"), toolsCRD("kustomize.toolkit.fluxcd.io", "v1", "Kustomization"))
	w.create(app)
	w.edit("Kustomization/app", "{status: {inventory: {entries: [{id: $NS_web_apps_Deployment, v: v1}, {id: $NS_stray__ConfigMap, v: v1}]}}}")
	web := deployment("web", "replicas: 0,", "")
	w.applyAs("kustomize-controller", strings.Replace(web, "metadata: {", "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: app}, ", 1))
	survived, template := w.survivors("Deployment/web", "ConfigMap/stray", "Kustomization/app", controller), w.field("Deployment/web", "spec/template")

	installed := strings.Replace(own, "metadata: {", "metadata: {labels: {app.kubernetes.io/part-of: flux, app.kubernetes.io/instance: flux-system}, ", 1)
	w.commit(files{"cluster/app.yaml": app, "cluster/flux.yaml": installed, "app/x.yaml": web})
	w.start(readingFlux...)
	w.await("app", "Waiting", "reason", "OtherTool").is("Waiting", "Flux still reconciles", "--replicas=0")
	w.awaitText("", "message", "Flux still reconciles")
	w.says(w.cli(1, "diff", w.repo.Dir+"/cluster"), "adopt Deployment $NS/web", "ConfigMap $NS/stray is in the inventory", "Flux still reconciles")
	w.has("Deployment/web", unitLabel, "")

	w.edit(controller, "{spec: {replicas: 0}}")
	w.await("", "Synced")
	w.awaitText("app", "data.notices", "stray is in the inventory")
	w.has("Deployment/web", unitLabel, "app")
	w.has("Deployment/web", marks, "app")
	w.has("Deployment/web", "spec/template", template)
	w.has(controller, "spec/replicas", "0")
	w.push(files{"cluster/flux.yaml": ""}).is("Synced")
	survived()
}

func TestAReleaseIsHealthyWithTheCRDsThatHelmCreated(t *testing.T) {
	w := newWorld(t)
	w.commit(chart(deployment("db", "replicas: 0,", "")))
	w.commit(files{"db/crds/w.yaml": widgetCRD()})
	w.helm("install", "db", "db")
	w.deploy(files{"cluster/db.yaml": helmRelease("db", "chart: {spec: {chart: ./db, "+fromFluxSystem+"}}")}, readingFlux...)
	w.await("db", "Synced", "health", "Healthy")
}
