package test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// becomeHealthy stands in for a kubelet until a unit is healthy at a commit.
func (w *world) becomeHealthy(app, unit, revision string) {
	w.t.Helper()
	w.setPods(app, "Running", func() string {
		return unless(w.status(unit).fields["healthy-revision"] == revision, "unit %s is not healthy at %s", unit, revision)
	})
}

// ail gives each of an app's pods a status, until a unit's message has all parts.
func (w *world) ail(app, status, unit string, parts ...string) {
	w.t.Helper()
	w.eventually(func() string {
		for _, pod := range w.list("Pod", "$NS", "app="+app) {
			// Its controller may have deleted it meanwhile.
			_, _ = w.cluster.Client.CoreV1().Pods(w.name).Patch(w.t.Context(), pod.GetName(), types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
		}
		have := w.status(unit).fields["message"]
		return unless(containsAll(have, parts), "want a message with %q, have %q", parts, have)
	})
}

const (
	crashing = `{"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [{"name": "main", "restartCount": 4,
	  "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 42, "message": "from the log"}}}]}`
	unpulled = `{"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}`
	exited   = `{"phase": "Failed", "containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": 3, "message": "from the log"}}}]}`
)

func release(n int) files {
	return files{"web/a.yaml": deployment("web", "replicas: 1,", fmt.Sprintf("args: [v%d],", n))}
}

func TestIllHealthNamesItsCause(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"holdfast.yaml":  units("{path: account}, {path: set}, {path: crash}, {path: wave}, {path: hook}"),
		"account/a.yaml": workload("Deployment", "account", "", admin, ""), "set/a.yaml": workload("StatefulSet", "set", "", admin, ""),
		"crash/a.yaml": deployment("crash", "", ""), "wave/a.yaml": documents(deployment("wave", "", ""), configMap("later", "1", `holdfast.dev/wave: "1"`)),
		"hook/a.yaml": documents(kept, job("migrate", "", "v1", "holdfast.dev/hook: pre-sync", "argocd.argoproj.io/hook-delete-policy: HookFailed")),
	})
	w.start(fastPolls)
	w.awaitText("account", "message", "0 of 1 ready", `serviceaccount "admin" not found`)
	w.awaitText("set", "message", "0 of 1 ready", `serviceaccount "admin" not found`)
	w.ail("crash", crashing, "crash", "container main keeps crashing", "exit code 42")
	w.ail("wave", unpulled, "wave", "wave 0 is not healthy yet", "cannot pull the image example.com/app:1")
	w.ail("migrate", exited, "hook", "the hook failed", "container main ended with exit code 3")
	w.says(w.cli(0, "logs", "crash"), "Deployment $NS/crash, pod crash-", "container main, before its last restart", "exit code 42")
	w.says(w.cliAs(w.tokenFor("nobody", ""), 2, "logs", "crash"), "forbidden")
	if strings.Contains(w.log(), "from the log") || strings.Contains(w.cli(0, "status"), "from the log") {
		t.Errorf("a container's output has left the cluster")
	}
	w.none("watch or log of a pod", tally{w: w}.where(func(r request) bool { return r.ObjectRef.Resource == "pods" && r.Verb != "list" }))
}

func TestAHealthyUnitCostsNoLookAndARollbackSaysWhy(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: web, rollback: true, timeout: 8s}"), "web/a.yaml": kept}, fastPolls)
	w.settle()
	w.none("look at pods or events", tally{w: w}.where(func(r request) bool {
		return r.Verb == "list" && (r.ObjectRef.Resource == "pods" || r.ObjectRef.Resource == "events")
	}))
	w.commit(release(1))
	w.ail("web", unpulled, "web", "went back to", "cannot pull the image example.com/app:1")
}

func TestAHotfixProvesNothing(t *testing.T) {
	for _, way := range []string{"pause", "suspend", "report"} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t)
			version := func(n, replicas int) files {
				drift := map[string]string{"report": "holdfast.dev/drift: report"}[way]
				return files{"web/a.yaml": deployment("web", fmt.Sprintf("replicas: %d,", replicas), fmt.Sprintf("args: [v%d],", n), drift), "next/a.yaml": configMap("next", fmt.Sprint(n))}
			}
			w.commit(files{"holdfast.yaml": units("{path: web}, {path: next, dependsOn: [web]}")})
			good := w.deploy(version(1, 0), fastPolls).fields["applied-revision"]
			bad := w.commit(version(2, 1))
			w.await("web", "Synced", "applied-revision", bad)
			switch way {
			case "pause":
				w.cli(0, "pause", "deploy/web", "-n", w.name)
			case "suspend":
				w.ask("web", "suspend", "true")
				w.await("web", "Suspended")
			}
			w.edit("Deployment/web", "{spec: {replicas: 0}}")
			w.awaitField("Deployment/web", "status/replicas", "")
			w.settle()
			w.await("web", "", "healthy-revision", good, "health", "Progressing")
			w.cli(1, "wait", "--healthy", "--unit=web", "--timeout=1s", "--revision="+bad)
			w.restart(nil)
			w.await("next", "Waiting")
			w.await("web", "", "healthy-revision", good)
			w.has("ConfigMap/next", "data/key", "1")
		})
	}
}

func TestAScaleToZeroUnderAnAutoscalerProvesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(deployment("web", "", ""), autoscaler("web"))})
	w.kubectl("", "scale", "deployment/web", "--replicas=0")
	w.awaitField("Deployment/web", "spec/replicas", "1")
	w.await("root", "Synced", "health", "Progressing", "healthy-revision", "")

	// Once the release has worked, that is how people switch the autoscaler off.
	w.becomeHealthy("web", "root", w.status("root").fields["applied-revision"])
	since := w.tally()
	w.kubectl("", "scale", "deployment/web", "--replicas=0")
	since.awaitCheck("web")
	w.awaitField("Deployment/web", "status/replicas", "")
	w.has("Deployment/web", "spec/replicas", "0")
}

func TestAFailedJobStaysFailedWhenItsTTLHasRemovedIt(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"holdfast.yaml": units("{path: job, drift: report}, {path: next, dependsOn: [job]}"),
		"job/a.yaml": job("once", "ttlSecondsAfterFinished: 0,", "example.com/a:1"), "next/a.yaml": configMap("next", "1")})
	w.start()
	w.ail("once", exited, "job", "Job "+w.name+"/once", "its TTL has removed it")
	w.absent("Job/once")
	w.stop()
	w.start()
	w.await("job", "Synced", "health", "Degraded", "healthy-revision", "")
	w.await("next", "Waiting")
	w.absent("Job/once", "ConfigMap/next")

	w.ask("job", "sync-requested", "again")
	w.setPods("once", "Succeeded", func() string {
		return unless(w.status("job").fields["healthy-revision"] == revision, "it is not healthy")
	})
	w.await("next", "Synced")
}

func TestRollbackLeavesAReleaseThatCrashesLater(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"holdfast.yaml": units("{path: web}")})
	var commits []string
	for n := range 3 {
		commits = append(commits, w.commit(release(n)))
		if n == 0 {
			w.start(fastPolls)
		}
		w.becomeHealthy("web", "web", commits[n])
	}
	w.await("web", "Synced", "applied-revision", w.commit(release(3)))
	// The pods must not become ready while they are still the bad release's.
	revert := w.commit(release(2))
	w.await("web", "Synced", "applied-revision", revert)
	w.becomeHealthy("web", "web", revert)
	w.becomeHealthy("web", "web", w.commit(files{"web/a.yaml": "# The same.\n" + release(2)["web/a.yaml"]}))
	w.ail("web", crashing, "web", "exit code 42")

	w.says(w.cli(0, "rollback", "web"), "pinned at "+commits[1])
	w.has("Deployment/web", mainContainer+"args/0", "v1")
	w.awaitText("web", "message", "pinned at", "ready")
	// Asking again on the way leads neither further nor to the broken release.
	w.says(w.cli(0, "rollback", "web"), "pinned at "+commits[1])
	w.says(w.cli(0, "rollback", "web", "--previous"), "pinned at "+commits[0])
	w.says(w.cli(1, "rollback", "web", "--previous"), "no healthy render before")
}

func TestWaitNamesTheCommitThatIsHealthy(t *testing.T) {
	w := newWorld(t)
	idleWeb := files{"web/a.yaml": deployment("web", "replicas: 0,", "")}
	w.commit(files{"holdfast.yaml": units("{path: web}, {path: other}"), "other/a.yaml": kept})
	good := w.deploy(idleWeb).fields["applied-revision"]
	w.await("", "Synced", "healthy-revision", good)
	bad := w.push(release(1)).fields["applied-revision"]
	unseen := w.commit(release(2))
	reverted := w.push(idleWeb).fields["applied-revision"]
	w.await("", "Synced", "healthy-revision", reverted)
	w.push(files{"other/a.yaml": configMap("kept", "2")})

	if said := w.cli(0, "wait", "--healthy", "--unit=web", "--revision="+bad); !strings.HasPrefix(said, reverted[:7]+" is applied and healthy") {
		t.Errorf("wait said %q", said)
	}
	w.says(w.cli(0, "wait", "--healthy", "--revision="+bad), "it comes after "+bad[:7])
	w.says(w.cli(1, "wait", "--exact", "--healthy", "--revision="+bad), "before its render of "+bad[:7]+" was healthy")
	w.says(w.cli(1, "wait", "--exact", "--revision="+unseen), "not known to have applied")
	w.cli(0, "wait", "--exact", "--revision="+bad)
	w.cli(0, "wait", "--exact", "--healthy", "--unit=other", "--revision="+bad)
	w.cli(0, "wait", "--exact", "--healthy", "--revision="+good)
	w.cli(0, "wait", "--exact", "--healthy", "--revision="+reverted)

	withIllUnit := w.push(files{"holdfast.yaml": units("{path: web}, {path: other}, {path: ill}"), "ill/a.yaml": deployment("ill", "", "")})
	w.await("", "Synced", "healthy-revision", w.push(files{"holdfast.yaml": units("{path: web}, {path: other}")}).fields["attempted-revision"])
	w.says(w.cli(1, "wait", "--exact", "--healthy", "--revision="+withIllUnit.fields["attempted-revision"]), "before every unit was done")
}

func TestAFightOverAnUnchangedObjectRollsNothingBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app, rollback: true, timeout: 1s}"), "app/a.yaml": configMap("a", "1"), "app/b.yaml": configMap("b", "1")}, fastPolls)
	fight := func() { w.patchAs("rival", "ConfigMap/b", "{data: {key: mine}}") }
	w.eventually(func() string {
		fight()
		return unless(strings.Contains(w.status("app").fields["drift"], "fight"), "there is no fight yet")
	})
	revision := w.commit(files{"app/a.yaml": configMap("a", "2")})
	w.eventually(func() string {
		fight()
		return unless(w.status("app").fields["healthy-revision"] == revision, "the commit is not proved")
	})
}

func TestAPausedObjectExcusesNoFailedHook(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app, rollback: true, timeout: 2s}"), "app/a.yaml": configMap("a", "1"), "app/b.yaml": kept}, fastPolls)
	w.cli(0, "pause", "configmap/kept", "-n", w.name)
	w.awaitText("app", "data.notes", "is paused")
	w.commit(files{"app/a.yaml": documents(configMap("a", "2"), job("migrate", "", "v1", "holdfast.dev/hook: sync"))})
	w.await("app", "RolledBack")
}

func TestAPauseForAPersonStopsTheRollbacksClock(t *testing.T) {
	w := newWorld(t)
	const check = `{apiVersion: "*.example.com/v1", kind: "*", current: "spec.size == 's'", paused: "!has(status.promoted) && spec.size == 'l'", message: "'size ' + spec.size"}`
	w.create(widgetCRD())
	w.deploy(files{"holdfast.yaml": units("{path: app, rollback: true, timeout: 2s, healthChecks: [" + check + "]}"), "app/a.yaml": widget("a", "size: s")}, fastPolls)
	w.commit(files{"app/a.yaml": widget("a", "size: l")})
	w.awaitText("app", "message", "size l")
	w.awaitPolls(15)
	w.agent.Kill()
	w.start(fastPolls)
	w.awaitPolls(15)
	w.await("app", "Synced", "health", "Progressing")
	w.has("Widget/a", "spec/size", "l")
	w.patchAs("operator", "Widget/a", "{status: {promoted: true}}", "status")
	w.await("app", "RolledBack")
}

func TestUnknownIsDegradedInTimeAndNothingAppliedIsNotHealthy(t *testing.T) {
	w := newWorld(t)
	w.create(widgetCRD())
	w.commit(files{"holdfast.yaml": units("{path: odd, timeout: 2s}, {path: refused}"), "odd/a.yaml": widget("a", ""), "refused/a.yaml": service("a", "ports: [{port: 70000}]")})
	w.start()
	w.await("refused", "Failed", "health", "Unknown")
	w.await("odd", "Synced")
	w.patchAs("operator", "Widget/a", "{status: {conditions: broken}}", "status")
	w.awaitText("odd", "message", "not healthy within", "status.conditions is not a list")
	w.await("odd", "Synced", "health", "Degraded")
}

func TestAnObjectsOwnWordsHoldNoSecret(t *testing.T) {
	w := newWorld(t)
	w.create(widgetCRD(), secret("$NS-system/vars", "token: correct-horse"))
	w.deploy(files{"holdfast.yaml": units("{path: app, varsFrom: [{secret: vars}]}"), "app/a.yaml": widget("a", `size: "${token}"`)})
	w.patchAs("operator", "Widget/a", "{status: {phase: Failed, message: 'cannot use correct-horse'}}", "status")
	w.awaitText("app", "message", "cannot use [redacted]")
	w.restart(func() { w.patchAs("operator", "Widget/a", "{status: {message: 'still correct-horse'}}", "status") })
	w.awaitText("app", "message", "still [redacted]")
}

func TestUpgradeRollsNothingBackAndBlocksNothingThatWasHealthy(t *testing.T) {
	w := newWorld(t)
	w.useRelease(firstRelease)
	w.create(widgetCRD())
	const idleCheck = "{apiVersion: v1, kind: Secret, current: 'true'}"
	dependsOnWidget := "config.kubernetes.io/depends-on: $NS.example.com/namespaces/$NS/Widget/a"
	w.commit(files{"holdfast.yaml": units("{path: base, rollback: true, timeout: 1s}, {path: next, dependsOn: [base], healthChecks: [" + idleCheck + "]}"), "base/k.yaml": kept, "next/a.yaml": configMap("next", "0")})
	w.deploy(nil, fastPolls)
	w.create(widget("a", ""))
	w.patchAs("operator", "Widget/a", "{status: {phase: Failed}}", "status")
	healthy := w.commit(files{"base/a.yaml": widget("a", ""), "next/a.yaml": configMap("next", "1", dependsOnWidget)})
	w.await("", "Synced", "healthy-revision", healthy)
	w.settle()
	w.stop()

	since := w.tally()
	w.program = binary
	w.start(fastPolls)
	w.await("base", "Synced", "health", "Degraded", "healthy-revision", healthy)
	w.awaitPolls(10)
	w.none("write of a managed object", since.managedWrites())
	w.await("next", "Synced", "applied-revision", w.commit(files{"next/a.yaml": configMap("next", "2", dependsOnWidget)}))
	w.await("base", "Synced", "applied-revision", healthy)
	// What the release had seen healthy is a way back too.
	w.await("next", "Synced", "health", "Healthy")
	w.says(w.cli(0, "rollback", "next", "--previous"), "pinned at "+healthy)
}

func TestHealthJudgesAFile(t *testing.T) {
	w := newWorld(t)
	const sealed = `{"apiVersion": "bitnami.com/v1alpha1", "kind": "SealedSecret", "metadata": {"name": "a", "namespace": "b"},
	  "status": {"conditions": [{"type": "Synced", "status": "False", "message": "no key could decrypt"}]}}`
	file := w.file("objects.yaml")
	for _, content := range []string{
		sealed + "\n" + `{"apiVersion": "v1", "kind": "Secret"}`,
		"\ufeff# Saved on Windows.\r\n---\r\n" + strings.ReplaceAll(sealed, "\t", " ") + "\r\n---\r\napiVersion: v1\r\nkind: Secret\r\n---\r\n",
		`{"apiVersion": "v1", "kind": "List", "items": [` + sealed + `, {"apiVersion": "v1", "kind": "Secret"}]}`,
	} {
		w.must(os.WriteFile(file, []byte(content), 0o600))
		var have []map[string]string
		w.must(json.Unmarshal([]byte(w.cliAs("", 0, "health", "-f", file, "-o", "json")), &have))
		want := "[map[apiVersion:bitnami.com/v1alpha1 health:Degraded kind:SealedSecret name:a namespace:b reason:no key could decrypt] map[apiVersion:v1 health:Healthy kind:Secret name: namespace: reason:]]"
		if fmt.Sprint(have) != want {
			t.Errorf("%q gave %v", content, have)
		}
	}
	w.deploy(files{"holdfast.yaml": units(`{path: a, healthChecks: [{apiVersion: bitnami.com/v1alpha1, kind: "*", current: "false", message: "'mine'"}]}`), "a/k.yaml": kept})
	w.says(w.cliAs("", 0, "health", "-f", file, "--unit=a", w.repo.Dir), "SealedSecret b/a", "Progressing", "mine")
	w.says(w.cli(0, "health", "-f", file, "--unit=a"), "mine")
	w.says(w.cliAs("", 2, "health", "-f", file, "--unit=b", w.repo.Dir), `no unit "b"`)
	w.must(os.WriteFile(file, []byte("kind: A\napiVersion: v1\n---\nname: x"), 0o600))
	w.says(w.cliAs("", 2, "health", "-f", file), "document 2", "apiVersion and kind")
	w.commit(files{"holdfast.yaml": units(`{path: a, healthChecks: [{apiVersion: bitnami.com, kind: SealedSecret, current: "false"}]}`)})
	w.says(w.cliAs("", 1, "check", w.repo.Dir), "holdfast.yaml:3", "can match nothing")
}
