package test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// chart returns the files of the chart "db" with these objects.
func chart(manifests ...string) files {
	return files{"db/Chart.yaml": chartFile, "db/templates/all.yaml": documents(manifests...)}
}

// chartUnits lists a unit that stays, so that the others can be removed.
func chartUnits(more string) files {
	return files{"holdfast.yaml": settings("defaults: {namespace: $NS}\nunits: [{path: keep}, " + more + "]"), "keep/a.yaml": kept}
}

const lookedUpPassword = `{{ $old := (lookup "v1" "Secret" .Release.Namespace "db").data | default dict }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: {{ $old.password | default (randAlphaNum 12 | b64enc) }}, tag: {{ .Values.tag | default "a" | b64enc }} }}`

func TestAdoptionRendersAsHelmsRecordSaysAndHelmCanTakeItBack(t *testing.T) {
	w := newWorld(t)
	w.finishJobs()
	w.commit(chart(
		deployment("web", "replicas: 0,", `args: ["{{ .Chart.Version }}", "{{ .Values.tag }}"],`),
		"{{ if .Release.IsInstall }}\n"+job("seed", "ttlSecondsAfterFinished: 0,", "i")+"\n{{ end }}",
		job("once-{{ randAlpha 6 | lower }}", "", "i"), configMap("upgraded", "1", helmHook("pre-upgrade")...)))
	w.run("helm", "package", "db", "--version=1.0.0+4fda46fd8c4e", "--destination="+w.dir)
	w.helm("install", "db", w.file("db-1.0.0+4fda46fd8c4e.tgz"), "--set=tag=1")
	w.awaitGone("Job/seed")
	template, jobs := w.field("Deployment/web", "spec/template"), w.list("Job", "$NS", "")

	w.deploy(chartUnits(`{path: db, helm: {values: {tag: "1"}}}`))
	w.has("Deployment/web", "spec/template", template)
	w.absent("ConfigMap/upgraded")
	if now := w.list("Job", "$NS", ""); len(now) != 1 || now[0].GetUID() != jobs[0].GetUID() {
		t.Errorf("the adoption ran a Job")
	}
	w.push(chartUnits(`{path: db, helm: {values: {tag: "2"}}}`))
	w.await("db", "Synced", "data.release", `{"name":"db","revision":2}`)
	w.has("Deployment/web", mainContainer+"args", `["1.0.0+4fda46fd8c4e","2"]`)
	w.has("ConfigMap/upgraded", "data/key", "1")

	w.stop()
	w.helm("upgrade", "db", "db", "--set=tag=3", "--server-side=true", "--force-conflicts")
	w.has("Deployment/web", mainContainer+"args/1", "3")
}

func TestAdoptionIsAnUpgradeOnlyIfTheChartDiffers(t *testing.T) {
	for way, want := range map[string]string{"after a rollback": "1 false", "with another template": "4 true"} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t)
			w.commit(chart(configMap("app", "{{ .Release.Revision }} {{ .Release.IsUpgrade }}")))
			w.helm("install", "db", "db")
			w.helm("upgrade", "db", "db", "--set=a=b")
			w.helm("rollback", "db", "1")
			if want == "4 true" {
				w.commit(files{"db/templates/more.yaml": configMap("more", "1")})
			}
			w.deploy(chartUnits("{path: db}"))
			w.push(files{"db/values-staging.yaml": "a: b", "db/README.md": "Notes"})
			w.has("ConfigMap/app", "data/key", want)
		})
	}
}

func TestLeftoversDoNotMakeAnInstallAnUpgrade(t *testing.T) {
	w := newWorld(t)
	w.commit(chart(configMap("app", "{{ .Release.IsInstall }}"), configMap("left", "1", "helm.sh/resource-policy: keep"),
		configMap("installed", "1", helmHook("pre-install", "helm.sh/hook-delete-policy: before-hook-creation")...), configMap("upgraded", "1", helmHook("pre-upgrade")...)))
	w.helm("install", "db", "db", "--no-hooks")
	w.helm("upgrade", "db", "db", "--no-hooks")
	w.delete("ConfigMap/app")
	w.deploy(chartUnits("{path: db}"))
	w.has("ConfigMap/app", "data/key", "true")
	w.has("ConfigMap/installed", "data/key", "1")
	w.absent("ConfigMap/upgraded")
}

// serveChart packages the chart, and returns its URL.
func (w *world) serveChart() string {
	w.run("helm", "package", "db", "--destination="+w.file("served"))
	server := httptest.NewServer(http.FileServer(http.Dir(w.file("served"))))
	w.t.Cleanup(server.Close)
	return server.URL + "/db-1.0.0.tgz"
}

func TestWhatIsBesideAChartGoesFirstAndIsNoInputOfIt(t *testing.T) {
	w := newWorld(t)
	w.commit(chart(configMap("app", "{{ .Release.Revision }} {{ now | unixEpoch }}"), widgetCRD(),
		job("a", "", "i", helmHook("pre-install,pre-upgrade")...), job("b", "", "i", helmHook("pre-install,pre-upgrade")...)))
	w.commit(chartUnits(`{name: root, path: beside, helm: {chart: "` + w.serveChart() + `"}}`))
	w.commit(files{"beside/a.yaml": documents(secret("token", "key: one"), widget("a", ""))})
	w.start()
	w.awaitText("root", "message", "hook Job "+w.name+"/a")
	w.uid("Secret/token")
	w.absent("Job/b", "ConfigMap/app")
	w.finishJob("a", "Succeeded")
	w.finishJob("b", "Succeeded")
	w.await("root", "Synced")
	w.awaitText("root", "data.history", "wrote Secret")

	app, survived := w.field("ConfigMap/app", "data/key"), w.survivors("Job/a", "Job/b")
	w.push(files{"beside/a.yaml": secret("token", "key: two")}).is("Synced")
	w.has("ConfigMap/app", "data/key", app)
	survived()
}

func TestAPreUpgradeHookMayClearTheWay(t *testing.T) {
	w := newWorld(t)
	web := strings.ReplaceAll(deployment("web", "replicas: 0,", ""), "app: web", "app: {{ .Values.app }} ")
	w.commit(chart(web, job("clear", "", "i", helmHook("pre-upgrade")...)))
	w.deploy(chartUnits("{name: root, path: db, helm: {values: {app: old}}}"), fastPolls)
	w.commit(chartUnits("{name: root, path: db, helm: {values: {app: new}}}"))
	w.awaitText("root", "message", "hook Job")
	w.delete("Deployment/web")
	w.awaitPolls(5)
	w.absent("Deployment/web")
	w.finishJob("clear", "Succeeded")
	w.awaitField("Deployment/web", "spec/selector/matchLabels/app", "new")
	w.await("root", "Synced")
	uid := w.uid("Deployment/web")
	w.delete("Deployment/web")
	w.awaitRecreated("Deployment/web", uid)
}

func TestAHookWithAnOrdinaryObjectsNameDeletesNothingAndGivesWay(t *testing.T) {
	w := newWorld(t)
	w.finishJobs()
	w.commit(chart(configMap("a", "ordinary"), configMap("b", "ordinary"), claim("data", "storageClassName: none,", helmHook("pre-install,pre-upgrade")...),
		configMap("a", "hook", helmHook("pre-upgrade,post-upgrade", "helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'")...),
		job("j", "", "ordinary"), job("j", "", "hook", helmHook("pre-install")...), job("later", "", "i", helmHook("post-upgrade")...)))
	w.deploy(chartUnits("{path: db}"))
	w.has("Job/j", mainContainer+"image", "ordinary")
	survived := w.survivors("ConfigMap/a", "Job/j", "PersistentVolumeClaim/data")
	w.cli(0, "rerun", "db", "--wait")
	w.uid("Job/later")
	survived()
	w.has("ConfigMap/a", "data/key", "ordinary")
}

func TestWithoutWaitAPostInstallHookRunsForPodsThatNeedIt(t *testing.T) {
	w := newWorld(t)
	w.finishJobs()
	w.commit(chart(unready("web", ""), job("seed", "", "i", helmHook("post-install")...)))
	w.commit(files{"next/a.yaml": configMap("next", "1")})
	w.commit(chartUnits("{path: db, timeout: 1s}, {path: next, dependsOn: [db]}"))
	w.start()
	w.awaitText("db", "message", "wait: false")
	w.absent("Job/seed", "ConfigMap/next")
	w.push(chartUnits("{path: db, wait: false}, {path: next, dependsOn: [db]}"))
	w.await("next", "Synced")
	w.has("Job/seed", "status/succeeded", "1")
}

func TestReleasesShareTheirCRDs(t *testing.T) {
	w := newWorld(t)
	w.commit(chart(configMap("{{ .Release.Name }}", "1"), configMap("hook-{{ .Release.Name }}", "1", helmHook("pre-install")...)))
	w.commit(files{"db/crds/a.yaml": widgetCRD()})
	const a, b = "{name: a, path: db}, ", "{name: b, path: db, helm: {hooks: false}}, "
	w.deploy(chartUnits(a + b))
	w.absent("ConfigMap/hook-b")
	if strings.Contains(w.log(), "SyncFailed") {
		t.Errorf("one of the releases failed at first")
	}
	if _, stderr, code := holdfast(t, nil, "check", w.repo.Dir); code != 0 {
		t.Errorf("check says %s", stderr)
	}
	survived := w.survivors(widgetCRDRef)
	owner, stays := w.field(widgetCRDRef, "metadata/labels/holdfast.dev~1unit"), a
	if owner == "a" {
		stays = b
	}
	w.restart(func() { w.commit(chartUnits(stays)) })
	w.awaitGone(w.record(owner))
	survived()
	w.awaitField(widgetCRDRef, "metadata/labels/holdfast.dev~1unit", map[string]string{"a": "b", "b": "a"}[owner])

	w.push(files{"db/crds/a.yaml": widgetCRD("colour")}).is("Synced")
	const colour = "spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/colour/type"
	w.has(widgetCRDRef, colour, "string")
	w.commit(files{"db/crds/a.yaml": widgetCRD()})
	w.push(chartUnits("{name: c, path: db, helm: {crds: create, releaseName: c}}")).is("Synced")
	w.has(widgetCRDRef, colour, "string")
	w.push(chartUnits("{name: c, path: db, helm: {crds: skip, releaseName: c}}")).is("Held", "crds folder")
	survived()
}

func TestAGeneratedPasswordBelongsToTheCluster(t *testing.T) {
	w := newWorld(t)
	w.commit(chart(lookedUpPassword, configMap("app", "{{ .Release.IsInstall }}")))
	w.deploy(chartUnits("{path: db}"), fastPolls)
	has := func(key, want string) {
		t.Helper()
		w.eventually(func() string { return unless(w.decoded("Secret/db", key) == want, "%s is not %s", key, want) })
	}
	rotate := func(manager, password string) {
		t.Helper()
		w.patchAs(manager, "Secret/db", "{stringData: {password: "+password+", tag: edited}}")
		w.eventually(func() string {
			return unless(w.decoded("Secret/db", "tag") != "edited", "the other key is not repaired")
		})
		has("password", password)
	}
	rotate("kubectl-patch", "first")
	w.push(chartUnits("{path: db, helm: {values: {tag: b}}}")).is("Synced")
	has("tag", "b")
	rotate("rotator", "second")
	w.patchAs("rotator", "Secret/db", "{stringData: {password: third}}")
	w.settle()
	uid := w.uid("Secret/db")
	w.restart(func() { w.delete("Secret/db") })
	w.awaitRecreated("Secret/db", uid)
	has("password", "third")

	w.push(chartUnits("")).is("Held", "generated password")
	w.absent("ConfigMap/app")
	w.push(chartUnits("{path: db}")).is("Synced")
	w.has("ConfigMap/app", "data/key", "true")
	has("password", "third")
}

func TestRenamingAUnitDoesNotReplaceItsRelease(t *testing.T) {
	w := newWorld(t)
	w.finishJobs()
	w.commit(chart(configMap("{{ .Release.Name }}", "{{ .Release.Revision }}"), job("wipe", "", "i", helmHook("pre-delete")...), job("migrate", "", "i", helmHook("pre-upgrade")...)))
	w.deploy(chartUnits("{name: old, path: db}"))
	w.cli(0, "rerun", "old", "--wait")
	w.push(chartUnits("{name: old, path: db, timeout: 9m}"))
	survived := w.survivors("ConfigMap/old")
	w.push(chartUnits("{name: new, path: db}"))
	w.await("new", "Waiting").is("Waiting", "helm.releaseName: old")
	w.awaitText("old", "data.held", "helm.releaseName: old")
	w.absent("ConfigMap/new")

	w.push(chartUnits("{name: new, path: db, helm: {releaseName: old}}"))
	w.awaitGone(w.record("old"))
	w.await("new", "Synced")
	survived()
	w.has("ConfigMap/old", "data/key", "2")
	w.none("run of the delete hook", tally{w: w}.where(func(r request) bool { return r.ObjectRef.Name == "wipe" && r.IsWrite() }))
}

func TestDeleteHooksRunOnlyOnceTheDeletionsAreAllowed(t *testing.T) {
	w := newWorld(t)
	hooks := w.watchHooks()
	objects := documents(configMap("app", "1"), claim("data", "storageClassName: none,"),
		job("drain", "", "i", "argocd.argoproj.io/hook: PreDelete", "helm.sh/hook: pre-delete"), job("sweep", "", "i", "argocd.argoproj.io/hook: PostDelete", "helm.sh/hook: post-delete"))
	w.commit(files{"app/a.yaml": objects})
	w.deploy(chartUnits("{name: root, path: app}"))
	w.writeFiles(chartUnits(""))
	w.says(w.cli(1, "diff", w.repo.Dir), "drain", "it is a delete hook")
	w.push(chartUnits("")).is("Held")
	w.uid("ConfigMap/app")
	w.absent("Job/drain")

	w.approve("root")
	w.finishJob("drain", "Failed")
	w.awaitText("root", "data.held", "a pre-delete hook fails")
	w.uid("PersistentVolumeClaim/data")
	w.restart(nil)
	w.finishJob("drain", "Succeeded")
	w.awaitGone("ConfigMap/app")
	w.await("root", "Held")
	w.absent("Job/sweep")
	w.approve("root")
	w.finishJob("sweep", "Succeeded")
	w.awaitGone("Job/sweep", "Job/drain", w.record("root"))
	if ran := hooks(); !slices.Equal(ran, []string{"drain", "drain", "sweep"}) {
		t.Errorf("the hooks were %q", ran)
	}
}

func TestNoDeleteHookRunsForWhatGitDeclaresAgain(t *testing.T) {
	w := newWorld(t)
	w.commit(chart(configMap("app", "1"), job("backup", "", "i", helmHook("pre-delete")...), job("wipe", "", "i", helmHook("pre-delete")...)))
	w.commit(files{"ill/a.yaml": unready("ill", "")})
	w.deploy(chartUnits("{path: ill}, {name: root, path: db}"), fastPolls)
	survived := w.survivors("ConfigMap/app")
	w.commit(chartUnits("{path: ill}"))
	w.awaitText("root", "message", "hook Job")
	w.commit(chartUnits("{path: ill}, {name: again, path: db, dependsOn: [ill], helm: {releaseName: root}}"))
	w.await("again", "Waiting")
	w.finishJobs()
	w.runPodsUntil("ill", "again", "state", "Synced")
	w.awaitGone(w.record("root"))
	survived()
	w.none("run of the second hook", tally{w: w}.where(func(r request) bool { return r.ObjectRef.Name == "wipe" && r.IsWrite() }))
}

func TestTheDeleteHookOfARevisionThatWasRolledBackDoesNotRun(t *testing.T) {
	w := newWorld(t)
	w.commit(chart(configMap("app", "1")))
	w.deploy(chartUnits("{path: db, rollback: true, timeout: 1s}"))
	w.push(chart(configMap("app", "1"), unready("web", ""), job("wipe", "", "i", helmHook("pre-delete")...)))
	w.await("db", "RolledBack")
	w.push(chartUnits(""))
	w.awaitGone(w.record("db"))
}

func TestApprovalGetsPastAFailedDeleteHook(t *testing.T) {
	w := newWorld(t)
	w.finishJobs()
	w.commit(chart(configMap("app", "1"), job("drain", "", "fail", helmHook("pre-delete")...)))
	w.deploy(chartUnits("{path: db}"))
	w.push(chartUnits(""))
	w.awaitText("db", "data.held", "a pre-delete hook fails")
	w.ask("db", "approve-prune", w.status("db").fields["held-prune"])
	w.awaitGone("ConfigMap/app", "Job/drain", w.record("db"))
}

func TestAChartFromTheReleaseBecomesAnUpgradeOnlyAtItsNextChange(t *testing.T) {
	w := newWorld(t)
	w.useRelease(firstRelease)
	w.commit(chart(configMap("app", "{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Values.tag }}"), job("after", "", "i", helmHook("post-upgrade")...)))
	w.commit(files{"db/crds/a.yaml": widgetCRD()})
	w.deploy(chartUnits("{name: root, path: db, helm: {values: {tag: a}}}"), fastPolls)
	w.commit(chartUnits("{name: root, path: db, helm: {values: {tag: b}}}"))
	w.awaitText("root", "message", "hook Job")
	survived := w.survivors("Job/after")
	w.upgrade("root")
	w.finishJob("after", "Succeeded")
	w.push(chartUnits("{name: root, path: db, timeout: 9m, helm: {values: {tag: b}}}")).is("Synced")
	survived()
	w.has("ConfigMap/app", "data/key", "1 false b")
	w.commit(chartUnits("{name: root, path: db, helm: {values: {tag: c}}}"))
	w.awaitField("ConfigMap/app", "data/key", "2 true c")
}

func TestBothDiffsFollowAVariableOfTheSameRepository(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{
		"holdfast.yaml": units("{path: vars}, {path: app, dependsOn: [vars], varsFrom: [{configMap: vars}]}"),
		"vars/a.yaml":   configMap("$NS-system/vars", "Berlin"), "app/a.yaml": configMap("web", "in ${key}"),
	})
	w.writeFiles(files{"vars/a.yaml": configMap("$NS-system/vars", "Lisbon")})
	w.says(w.cli(1, "diff", w.repo.Dir), "in Berlin", "in Lisbon")
	stdout, stderr, _ := holdfast(t, nil, "diff", w.repo.Dir, "--against=HEAD")
	w.says(stdout+stderr, "in Berlin", "in Lisbon")
}
