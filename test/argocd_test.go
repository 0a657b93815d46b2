package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	fullyAutomated = "syncPolicy: {automated: {prune: true, selfHeal: true}}"
	toNS           = "destination: {server: 'https://kubernetes.default.svc', namespace: $NS}"
)

func argoObject(kind, name, spec string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: %s, %s, spec: {%s}}", kind, meta("$NS-system/"+name, annotations), spec)
}

// application is for the folder of its name. options are more fields of its source.
func (w *world) application(name, options, spec string, annotations ...string) string {
	return argoObject("Application", name, fmt.Sprintf("source: {repoURL: %q, path: %s, %s}, %s, %s", w.url, name, options, toNS, spec), annotations...)
}

func cascading(application string) string {
	return strings.Replace(application, "metadata: {", "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io], ", 1)
}

func repositorySecret(url, token string) string {
	plain := secret("$NS-system/repo", fmt.Sprintf("url: %q, bearerToken: %s", url, token))
	return strings.Replace(plain, "metadata: {", "metadata: {labels: {argocd.argoproj.io/secret-type: repository}, ", 1)
}

var readingArgo = []string{"--path=cluster", "--read=argocd"}

func TestAnArgoCDRepositoryRunsAsItIs(t *testing.T) {
	w := newWorld(t)
	private, privateURL := w.privateRepo("team-hunter2")
	must(private.Commit(t.Context(), files{"values.yaml": "{a: lent, b: lent, c: lent}"}))
	w.create(repositorySecret(privateURL, "team-hunter2"))
	w.commit(chart(configMap("'{{ .Release.Name }}'", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d | kindOf }} {{ lookup `v1` `Secret` `$NS-system` `repo` | len }}"),
		configMap("hook", "{{ .Values.a }}", "helm.sh/hook: pre-install")))
	lent := argoObject("Application", "lent", fmt.Sprintf(`sources: [{repoURL: %q, ref: team}, {repoURL: %q, path: db, helm: {valueFiles: [$team/values.yaml, none.yaml], ignoreMissingValueFiles: true,
	  valuesObject: {b: own, c: own}, parameters: [{name: c, value: "$ARGOCD_APP_NAME,x"}, {name: d, value: "1"}]}}], %s, %s`, privateURL, w.url, toNS, fullyAutomated))
	w.deploy(files{
		"cluster/apps.yaml": documents(lent, w.application("plain", "directory: {recurse: true, exclude: 'old/*'}", fullyAutomated),
			w.application("kust", "kustomize: {namePrefix: p-, images: [example.com/app:2], replicas: [{name: web, count: 0}], commonLabels: {team: shop}}", fullyAutomated),
			strings.Replace(w.application("far", "", fullyAutomated), "https://kubernetes.default.svc", "https://far.example.com", 1)),
		"plain/deep/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "plain/old/b.yaml": configMap("old", "1"),
		"kust/kustomization.yaml": "resources: [web.yaml]", "kust/web.yaml": deployment("web", "", ""), "kust/.argocd-source-kust.yaml": "kustomize: {images: ['example.com/app:57']}",
	}, readingArgo...)
	w.awaitField("ConfigMap/lent", "data/key", "lent own lent,x int64 0")
	w.has("ConfigMap/a", unitLabel, "plain")
	w.has("Deployment/p-web", mainContainer+"image", "example.com/app:57")
	w.has("Deployment/p-web", "spec/selector/matchLabels/team", "shop")
	w.absent("ConfigMap/old", w.record("far"))
	w.awaitText("root", "data.notes", "far is not run, since it is for another cluster")

	// As in Argo CD, an install's hook runs at every change.
	must(private.Commit(t.Context(), files{"values.yaml": "{a: next}"}))
	w.sync()
	w.awaitField("ConfigMap/hook", "data/key", "next")
	if strings.Contains(w.log(), "hunter2") {
		t.Errorf("a credential has leaked")
	}
}

func TestTheTakeoverWaitsForArgoCDAndLeavesItsMarks(t *testing.T) {
	w := newIsolatedWorld(t)
	const controller, tracking = "Deployment/$NS-system/argocd-application-controller", "argocd.argoproj.io/tracking-id"
	first, second := w.application("first", "", fullyAutomated), w.application("second", "", fullyAutomated)
	w.create(deployment("$NS-system/argocd-application-controller", "replicas: 1,", ""), configMap("stray", "1"), toolsCRD("argoproj.io", "v1alpha1", "Application"))
	w.create(first, second)
	w.edit("Application/$NS-system/first", "{status: {resources: [{group: apps, kind: Deployment, namespace: $NS, name: web}, {kind: ConfigMap, namespace: $NS, name: stray}]}}")
	web := deployment("web", "replicas: 0,", "")
	w.createAs("argocd-controller", annotated(web, tracking+": 'first:apps/Deployment:$NS/web', "))
	survived, template := w.survivors("Deployment/web", "ConfigMap/stray", "Application/$NS-system/first", controller), w.field("Deployment/web", "spec/template")

	w.commit(files{"cluster/apps.yaml": documents(first, second), "first/x.yaml": web, "second/x.yaml": configMap("second", "1")})
	w.start(readingArgo...)
	w.await("first", "Waiting", "reason", "OtherTool").is("Waiting", "Argo CD still reconciles", "--replicas=0")
	w.await("second", "Waiting", "reason", "OtherTool")
	w.absent("ConfigMap/second")

	// One Application can be handed over while the controller runs.
	w.edit("Application/$NS-system/second", "{metadata: {annotations: {argocd.argoproj.io/skip-reconcile: 'true'}}}")
	w.await("second", "Synced")
	w.has("Deployment/web", unitLabel, "")

	w.edit(controller, "{spec: {replicas: 0}}")
	w.await("", "Synced")
	w.awaitText("first", "data.notices", "stray is in the inventory")
	w.has("Deployment/web", unitLabel, "first")
	w.has("Deployment/web", "metadata/annotations/"+strings.Replace(tracking, "/", "~1", 1), w.expand("first:apps/Deployment:$NS/web"))
	w.has("Deployment/web", "spec/template", template)
	survived()
}

func TestTheSyncPolicyKeepsItsMeaning(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"cluster/manual.yaml": w.application("manual", "", ""), "manual/x.yaml": configMap("manual", "1"),
		"cluster/auto.yaml": w.application("auto", "", "syncPolicy: {automated: {}}"), "auto/x.yaml": documents(configMap("auto", "1"), configMap("unpruned", "1")),
		"cluster/keeps.yaml": w.application("keeps", "", fullyAutomated), "keeps/x.yaml": configMap("keeps", "1"),
		"cluster/takes.yaml": cascading(w.application("takes", "", "syncPolicy: {automated: {}}")), "takes/x.yaml": configMap("takes", "1"),
	})
	w.start(readingArgo...)
	w.await("manual", "Waiting", "reason", "Approval")
	w.says(w.cli(1, "promote", "manual"), "add ConfigMap $NS/manual", "nothing is promoted")
	w.absent("ConfigMap/manual")
	w.cli(0, "promote", "manual", "--yes")
	w.await("", "Synced")

	survived := w.survivors("ConfigMap/unpruned", "ConfigMap/keeps")
	w.edit("ConfigMap/auto", "{data: {key: edited}}")
	w.awaitText("auto", "drift", "data.key")
	second := w.push(files{"manual/x.yaml": configMap("manual", "2"), "auto/x.yaml": configMap("auto", "1"), "cluster/keeps.yaml": "", "cluster/takes.yaml": ""}).fields["attempted-revision"]
	w.awaitGone("ConfigMap/takes", w.record("keeps"))
	w.await("manual", "Waiting", "attempted-revision", second)
	w.has("ConfigMap/manual", "data/key", "1")
	w.has("ConfigMap/auto", "data/key", "1")
	w.await("auto", "Held")
	survived()

	// A promotion is for one render, also across a restart.
	var gated struct{ Token string }
	w.must(json.Unmarshal([]byte(w.status("manual").fields["data.gated"]), &gated))
	w.agent.Kill()
	third := w.commit(files{"manual/x.yaml": configMap("manual", "3")})
	w.ask("manual", "promote", gated.Token)
	w.start(readingArgo...)
	w.await("manual", "Waiting", "attempted-revision", third)
	w.ask("", "pin", third)
	w.sync()
	w.await("manual", "Waiting", "reason", "Approval")
	w.ask("", "pin", "")
	w.sync()
	w.says(w.cli(1, "promote", "manual", second, "--yes"), "and not from")
	w.has("ConfigMap/manual", "data/key", "1")
	w.says(w.cli(0, "promote", "Application/$NS-system/manual", third, "--yes"), "update ConfigMap $NS/manual")
	w.has("ConfigMap/manual", "data/key", "3")
}

func TestAChangeThatMendsAPromotedOneCanBePromoted(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"holdfast.yaml": units("{path: app, approval: required}"), "app/x.yaml": widget("unserved", "")})
	w.start()
	w.await("app", "Waiting", "reason", "Approval")
	w.cli(1, "promote", "app", "--yes")
	w.push(files{"app/x.yaml": configMap("a", "1")})
	w.awaitText("app", "message", "holdfast promote app")
	w.absent("ConfigMap/a")
	w.cli(0, "promote", "app", "--yes")
	w.has("ConfigMap/a", "data/key", "1")

	// A promotion is used up, also for a render that comes back.
	w.cli(0, "pin", "app", w.commit(files{"app/x.yaml": configMap("a", "2")}))
	w.push(files{"app/x.yaml": configMap("a", "1")})
	w.cli(0, "unpin", "app")
	w.await("app", "Waiting", "reason", "Approval")
	w.has("ConfigMap/a", "data/key", "2")
}

func TestCredentialsServeOnlyAProjectsRepositories(t *testing.T) {
	w := newWorld(t)
	private, privateURL := w.privateRepo("platform-token")
	must(private.Commit(t.Context(), files{"base/kustomization.yaml": "resources: [x.yaml]", "base/x.yaml": w.expand(configMap("private", "1"))}))
	w.create(repositorySecret(privateURL, "platform-token"))
	project := func(repositories string) files {
		return files{"cluster/p.yaml": argoObject("AppProject", "team", "destinations: [{server: '*', namespace: $NS}], sourceRepos: ["+repositories+"]")}
	}
	w.commit(project(w.url))
	w.commit(files{"cluster/a.yaml": w.application("team", "", "project: team, "+fullyAutomated), "team/kustomization.yaml": "resources: [" + privateURL + "//base]"})
	w.start(readingArgo...)
	w.awaitText("team", "message", "(401)")
	w.push(project(w.url + ", " + privateURL))
	w.awaitField("ConfigMap/private", "data/key", "1")
}

func TestAnApplicationsChartsLookUpNothing(t *testing.T) {
	w := newWorld(t)
	w.create(secret("found", "a: b"))
	looking := func(name string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", namespace: $NS}\n" +
			`data: {key: '{{ len (lookup "v1" "Secret" "" "") }}/{{ len (lookup "v1" "Secret" "$NS" "found") }}'}`
	}
	w.deploy(files{
		"cluster/a.yaml":   documents(w.application("chart", "", fullyAutomated), w.application("built", "", fullyAutomated)),
		"chart/Chart.yaml": chartFile, "chart/templates/a.yaml": looking("chart"),
		"built/kustomization.yaml":    "helmCharts: [{name: web, releaseName: x}]",
		"built/charts/web/Chart.yaml": chartFile, "built/charts/web/values.yaml": "{}", "built/charts/web/templates/a.yaml": looking("built"),
	}, readingArgo...)
	w.awaitValue("chart", "0/0")
	w.awaitValue("built", "0/0")
}

func TestAProjectsLimitsHold(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.create(secret("$NS-system/platform", "a: hunter2"), configMap("$NS-system/moves", "1"))
	project := func(more string) string {
		return argoObject("AppProject", "team", "sourceRepos: ['*'], destinations: [{server: '*', namespace: $NS}], namespaceResourceBlacklist: [{group: '', kind: ResourceQuota}], "+more)
	}
	w.deploy(files{"cluster/p.yaml": project(""), "cluster/a.yaml": w.application("team", "", "project: team, "+fullyAutomated), "team/k.yaml": kept,
		"wide/x.yaml": configMap("$NS-system/wide", "1")}, readingArgo...)
	wide := w.application("wide", "", fullyAutomated)
	for manifest, cause := range map[string]string{
		configMap("$NS-system/wide", "1"):                              "does not permit the namespace",
		configMap("$NS-system/wide", "1", "helm.sh/hook: pre-install"): "does not permit the namespace",
		namespace("$NS-wide"):                                          "does not permit this Namespace",
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}}":   "does not permit this ResourceQuota",
		wide:                          "does not permit the namespace",
		unit("wide", "path: ../wide"): "has limits, and it would have none",
		documents(strings.ReplaceAll(wide, "$NS-system", "$NS"), strings.ReplaceAll(argoObject("AppProject", "default", "sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}]"), "$NS-system", "$NS")): "takes no Application from the namespace",
	} {
		w.push(files{"team/x.yaml": manifest})
		w.awaitText("", "message", cause)
		w.absent("ConfigMap/$NS-system/wide", "Namespace/$NS-wide", "ResourceQuota/q")
	}

	const account = "destinationServiceAccounts: [{server: '*', namespace: '*', defaultServiceAccount: team}], "
	w.push(files{"team/x.yaml": secret("s", "a: b"), "cluster/p.yaml": project(account)})
	w.awaitText("team", "message", `:team" cannot`)
	w.push(files{"team/x.yaml": ""}).is("Synced")
	w.push(files{"team/x.yaml": configMap("late", "1"), "cluster/p.yaml": project(account + `syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, applications: ["*"]}]`)})
	w.await("team", "Waiting", "reason", "Window")
	survived := w.survivors("ConfigMap/kept")
	w.push(files{"cluster/p.yaml": ""})
	w.awaitText("team", "message", "its project team is not declared")
	w.absent("ConfigMap/late", "Secret/s")
	survived()
}

func TestAnApplicationSetFollowsItsFoldersForThisCluster(t *testing.T) {
	w := newWorld(t)
	set := argoObject("ApplicationSet", "apps", fmt.Sprintf(`goTemplate: true, generators: [{matrix: {generators: [{clusters: {selector: {matchLabels: {shop: "true"}}}},
	  {git: {repoURL: %q, revision: HEAD, directories: [{path: "apps/*"}]}}]}}], template: {metadata: {name: "{{.path.basename}}-{{.name}}"},
	  spec: {project: default, source: {repoURL: %[1]q, path: "{{.path.path}}"}, destination: {name: "{{.name}}", namespace: $NS}, %s}}`, w.url, fullyAutomated))
	w.deploy(files{"cluster/holdfast.yaml": settings("cluster: {labels: {shop: true}}"), "cluster/set.yaml": set,
		"apps/a/x.yaml": configMap("a", "1"), "apps/b/x.yaml": configMap("b", "1")}, append(readingArgo, "--cluster=eu")...)
	w.has("ConfigMap/a", unitLabel, "a-eu")
	w.push(files{"apps/b": "", "apps/c/x.yaml": configMap("c", "1")})
	w.awaitField("ConfigMap/c", unitLabel, "c-eu")
	w.awaitGone("ConfigMap/b", w.record("b-eu"))
	w.says(w.cli(0, "diff", w.repo.Dir+"/cluster"), "no differences")

	survived := w.survivors("ConfigMap/a", "ConfigMap/c")
	w.push(files{"cluster/set.yaml": strings.Replace(set, "{{.name}}", "{{.name", 1)}).is("Failed", "cluster/set.yaml", "ApplicationSet apps")
	w.push(files{"cluster/set.yaml": set, "cluster/holdfast.yaml": settings("cluster: {labels: {shpo: true}}")})
	w.await("a-eu", "Held").is("Held", "renders nothing")
	survived()
}

func TestWavesOrderApplicationsAndDifferencesAreIgnored(t *testing.T) {
	w := newWorld(t)
	ignores := `, ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/pointer], managedFieldsManagers: [operator]},
	  {group: "*", kind: Deployment, jqPathExpressions: ['.spec.template.spec.containers[] | select(.name == "main") | .image']}]`
	revision := w.commit(files{
		"cluster/root.yaml": w.application("cluster", "", fullyAutomated),
		"cluster/settings.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: $NS-system, labels: {app.kubernetes.io/part-of: argocd}},
		  data: {resource.customizations.health.argoproj.io_Application: "return obj.status.health"}}`,
		"cluster/apps.yaml": documents(w.application("first", "", fullyAutomated, "argocd.argoproj.io/sync-wave: '-1'"), w.application("second", "", fullyAutomated+ignores)),
		"first/x.yaml":      unready("first", "a"),
		"second/x.yaml":     documents(configMapWith("c", "pointer: a, managed: a, key: a"), deployment("web", "replicas: 0,", "args: [a],")),
	})
	w.start(readingArgo...)
	w.await("second", "Waiting", "reason", "Dependency")
	w.becomeHealthy("first", "first", revision)
	w.await("", "Synced")

	w.patchAs("operator", "ConfigMap/c", "{data: {managed: b}}")
	w.edit("ConfigMap/c", "{data: {pointer: b, key: b}}")
	w.edit("Deployment/web", "{spec: {template: {spec: {containers: [{name: main, image: 'example.com/app:2', args: [b]}]}}}}")
	w.awaitField("ConfigMap/c", "data/key", "a")
	w.awaitField("Deployment/web", mainContainer+"args/0", "a")
	w.has("ConfigMap/c", "data/pointer", "b")
	w.has("ConfigMap/c", "data/managed", "b")
	w.has("Deployment/web", mainContainer+"image", "example.com/app:2")
}
