package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
)

const twoVariables = "env: [{name: A, value: a}, {name: B, value: b}],"

func TestHandEditsAreUndoneAndNamed(t *testing.T) {
	w := newWorld(t)
	const env = "/" + mainContainer + "env"
	web := func(name string) string { return deployment(name, "replicas: 0,", twoVariables) }
	const ports = "ports: [{name: http, port: 80}, {name: https, port: 443}]"
	cases := []struct{ ref, manifest, manager, patch, path, named string }{
		{"Deployment/changed", web("changed"), "script", "[{op: replace, path: " + env + "/0/value, value: x}]", "spec", "containers[main].env[A].value changed by script"},
		{"Deployment/removed", web("removed"), "script", "[{op: remove, path: " + env + "/1}]", "spec", "env[B] changed"},
		{"Deployment/reordered", web("reordered"), "script", "[{op: move, from: " + env + "/1, path: " + env + "/0}]", "spec", "containers[main].env changed"},
		{"Deployment/added", web("added"), "kubectl-set", "[{op: add, path: " + env + "/-, value: {name: C, value: c}}]", "spec", "env[C] changed by kubectl-set"},
		{"Deployment/defaulted", web("defaulted"), "k9s", "{spec: {revisionHistoryLimit: 1}}", "spec", "spec.revisionHistoryLimit changed by k9s"},
		{"Deployment/unscaled", deployment("unscaled", "", ""), "kubectl", "{spec: {replicas: 0}}", "spec", "spec.replicas changed by kubectl"},
		{"Service/port", service("port", ports), "kubectl-edit", "[{op: replace, path: /spec/ports/0/port, value: 81}]", "spec", "spec.ports[http].port changed by kubectl-edit"},
		{"Service/scripted", service("scripted", ports), "script", "[{op: replace, path: /spec/ports/0/port, value: 81}]", "spec", "spec.ports[http].port changed"},
		{"Service/swapped", service("swapped", ports), "script", "[{op: move, from: /spec/ports/1, path: /spec/ports/0}]", "spec", "spec.ports changed"},
		{"Service/selector", service("selector", ports), "kubectl-edit", "{spec: {selector: {more: x}}}", "spec", "spec.selector.more changed by kubectl-edit"},
		{"Secret/edited", secret("edited", "a: b"), "script", "{stringData: {a: c}}", "data", "data.a changed by script"},
		{"ConfigMap/labelled", configMap("labelled", "1"), "Lens", "{metadata: {labels: {team: x}}}", "metadata/labels", "metadata.labels.team changed by Lens"},
		{"ConfigMap/wiped", configMap("wiped", "1"), "script", "{metadata: {managedFields: [{}]}}", "metadata/managedFields/0/fieldsV1", "metadata.managedFields changed"},
	}
	all := files{}
	for i, c := range cases {
		all[fmt.Sprint(i, ".yaml")] = c.manifest
	}
	w.deploy(all)
	for _, c := range cases {
		survived, before := w.survivors(c.ref), w.field(c.ref, c.path)
		w.patchAs(c.manager, c.ref, c.patch)
		name := strings.Replace(c.ref, "/", " "+w.name+"/", 1)
		if event := w.awaitEvent("$NS", "DriftRepaired", name+":", c.named); string(event.InvolvedObject.UID) != w.uid(c.ref) {
			t.Errorf("the Event for %s is on %v", c.ref, event.InvolvedObject)
		}
		w.has(c.ref, c.path, before)
		survived()
	}
	w.awaitText("root", "drift", "ConfigMap "+w.name+"/wiped", time.Now().UTC().Format("2006-"), "repaired")
	w.awaitText("root", "data.drift", `"managers":["kubectl-set"]`)
	if want := `holdfast_drift_total{kind="Deployment",manager="k9s",outcome="repaired",unit="root"} 1`; !strings.Contains(w.fetch("/metrics"), want) {
		t.Errorf("the metrics lack %s", want)
	}
}

func TestInteractiveManagersAreConfigurable(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")}, "--interactive-managers=portal-*")
	w.edit("ConfigMap/a", "{data: {kubectl: x}}")
	w.patchAs("portal-v2", "ConfigMap/a", "{data: {portal: x}}")
	w.awaitField("ConfigMap/a", "data", `{"key":"1","kubectl":"x"}`)
}

func TestWhatPeopleSetBeforeAdoptionStays(t *testing.T) {
	w := newWorld(t)
	w.kubectl("", "create", "configmap", "a", "--from-literal=key=1", "--from-literal=earlier=x")
	w.deploy(files{"a.yaml": configMap("a", "1")})
	w.restart(func() { w.edit("ConfigMap/a", "{data: {later: x}}") })
	w.awaitField("ConfigMap/a", "data", `{"earlier":"x","key":"1"}`)
	w.push(files{"a.yaml": "{apiVersion: v1, kind: ConfigMap, " + meta("a", nil) + "}"}).is("Synced")
	w.has("ConfigMap/a", "data", `{"earlier":"x"}`)
}

func TestRolloutUndoIsUndoneAndRolloutRestartIsNot(t *testing.T) {
	w := newWorld(t)
	const revision, restartedAt = "metadata/annotations/deployment.kubernetes.io~1revision", "spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt"
	w.deploy(files{"web.yaml": deployment("web", "replicas: 0,", "args: [one],")})
	w.awaitField("Deployment/web", revision, "1")
	w.push(files{"web.yaml": deployment("web", "replicas: 0,", "args: [two],")}).is("Synced")
	w.awaitField("Deployment/web", revision, "2")
	w.kubectl("", "rollout", "undo", "deployment/web")
	w.awaitEvent("$NS", "DriftRepaired", "args")
	w.has("Deployment/web", mainContainer+"args/0", "two")

	since := w.tally()
	w.kubectl("", "rollout", "restart", "deployment/web")
	since.awaitCheck("web")
	w.none("write", since.managedWrites())
	restarted := w.field("Deployment/web", restartedAt)
	w.edit("Deployment/web", "{spec: {template: {metadata: {annotations: {note: x}}}}}")
	w.awaitField("Deployment/web", "spec/template/metadata/annotations/note", "")
	w.push(files{"web.yaml": deployment("web", "replicas: 0,", "args: [three],")}).is("Synced")
	if restarted == "" || w.field("Deployment/web", restartedAt) != restarted {
		t.Errorf("restartedAt was removed")
	}
}

func TestSecondEditAfterOneThatWasChangedBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	var since tally
	w.restart(func() {
		w.patchAs("script", "ConfigMap/a", "{data: {key: edited}}")
		w.patchAs("script", "ConfigMap/a", `{data: {key: "1"}}`)
		since = w.tally()
	})
	since.awaitCheck("a")
	w.none("write", since.managedWrites())
	// The script now owns the field, so this edit changes no field set.
	w.patchAs("script", "ConfigMap/a", "{data: {key: again}}")
	w.awaitField("ConfigMap/a", "data/key", "1")
}

func TestRepairNeedsNeitherGitNorAGoodCommit(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": settings("defaults: {ignoreFields: [{name: c, paths: [/data]}]}"),
		"a.yaml": documents(configMap("a", "1"), configMap("b", "1"), configMap("c", "1"))})
	w.push(files{"bad.yaml": "kind: ["}).is("Failed")
	w.gitDown.Store(true)
	w.sync().is("Failed", "503")
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitField("ConfigMap/a", "data/key", "1")

	var since tally
	w.restart(func() {
		w.must(os.RemoveAll(w.file("cache")))
		w.edit("ConfigMap/a", "{data: {key: edited}}")
		w.edit("ConfigMap/c", "{data: {key: edited}}")
		w.delete("ConfigMap/b")
		since = w.tally()
	}).is("Failed", "503")
	w.awaitField("ConfigMap/a", "data/key", "1")
	w.awaitField("ConfigMap/b", "data/key", "1")
	since.awaitCheck("c")
	w.has("ConfigMap/c", "data/key", "edited")
	w.status("root").is("Failed", "bad.yaml")
}

func TestDeletedNamespaceComesBackWithItsContents(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(namespace("$NS-a"), configMap("$NS-a/a", "1"), deployment("$NS-a/web", "replicas: 0,", ""), claim("$NS-a/unbound", ""))})
	uid := w.uid("Namespace/$NS-a")
	w.delete("Namespace/$NS-a")
	w.awaitRecreated("Namespace/$NS-a", uid)
	for _, ref := range []string{"ConfigMap/$NS-a/a", "Deployment/$NS-a/web", "PersistentVolumeClaim/$NS-a/unbound"} {
		w.awaitRecreated(ref, "")
	}
	w.awaitText("root", "data.drift", `"deleted":true`)
}

func TestRepairNeverUndoesASync(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(configMap("a", "0"), configMap("only0", "1"))}, "--resync=@every 1s")
	var written []string
	record := make(chan string, 1000)
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if !*r.DryRun && r.UserInfo.Username == w.user() && r.Name == "a" {
			_, value, _ := strings.Cut(string(r.Object.Raw), `"data":{"key":"`)
			record <- value[:1]
		}
		return verdict{}
	})
	for i := 1; i <= 9; i++ {
		w.commit(files{"a.yaml": documents(configMap("a", fmt.Sprint(i)), configMap(fmt.Sprint("only", i), "1"))})
		w.ask("", "sync-requested", fmt.Sprint("race", i))
		w.edit("ConfigMap/a", fmt.Sprintf("{metadata: {labels: {edit%d: x}}}", i))
		w.await("", "Synced", "sync-handled", fmt.Sprint("race", i))
	}
	w.tally().awaitCheck("a")
	for len(record) > 0 {
		if written = append(written, <-record); len(written) > 1 && written[len(written)-1] < written[len(written)-2] {
			t.Errorf("an old manifest was put over a new one: %v", written)
		}
	}
	if managed := w.list("ConfigMap", "$NS", "holdfast.dev/agent"); len(managed) != 2 || len(written) < 9 {
		t.Errorf("want 2 objects after at least 9 writes, have %d after %d", len(managed), len(written))
	}
}

func TestReportModeNamesDriftAndClearsWhenItEnds(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1", "holdfast.dev/drift: report"), "b.yaml": configMap("b", "1")})
	since := w.tally()
	w.edit("ConfigMap/a", "{data: {key: edited, added: x}}")
	w.awaitText("root", "drift", "data.added and data.key changed by kubectl-edit", "not repaired")
	w.awaitEvent("$NS", "DriftDetected", "data.key")
	w.edit("ConfigMap/a", `{data: {key: "1", added: null}}`)
	w.await("root", "Synced", "drift", "")

	w.push(files{"holdfast.yaml": settings("defaults: {drift: report}")}).is("Synced")
	w.delete("ConfigMap/b")
	w.awaitText("root", "drift", "was deleted", "not repaired")
	w.none("write", since.managedWrites())
	w.push(files{"holdfast.yaml": settings("")})
	w.awaitField("ConfigMap/b", "data/key", "1")
}

func TestPauseKeepsEverythingOffAnObject(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1"), "c.yaml": configMap("c", "1")})
	w.edit("ConfigMap/a", "{metadata: {annotations: {holdfast.dev/pause-until: forever}}, data: {key: incident}}")
	w.edit("ConfigMap/b", "{metadata: {annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}}}")
	w.awaitText("root", "message", "ConfigMap "+w.name+"/a is paused")
	survived := w.survivors("ConfigMap/b")
	// This pause is made while the agent is down, and the sync must still see it.
	w.restart(func() {
		w.annotate("ConfigMap/c", "holdfast.dev/pause-until", "tomorrow")
		w.commit(files{"kept.yaml": configMap("kept", "2"), "a.yaml": configMap("a", "2"), "b.yaml": "", "c.yaml": configMap("c", "2")})
	}).is("Synced", "/a is paused", "/b is paused", "not an RFC 3339 time")
	w.restart(nil).is("Synced", "/a is paused")
	w.has("ConfigMap/kept", "data/key", "2")
	w.has("ConfigMap/a", "data/key", "incident")
	w.has("ConfigMap/c", "data/key", "1")
	survived()

	w.annotate("ConfigMap/a", "holdfast.dev/pause-until", time.Now().Add(2*time.Second).Format(time.RFC3339))
	w.annotate("ConfigMap/b", "kustomize.toolkit.fluxcd.io/reconcile", "")
	w.annotate("ConfigMap/c", "holdfast.dev/pause-until", "")
	w.awaitField("ConfigMap/a", "data/key", "2")
	w.awaitField("ConfigMap/c", "data/key", "2")
	w.awaitGone("ConfigMap/b")
	w.await("root", "Synced", "message", "")
	if w.field("ConfigMap/a", "metadata/annotations/holdfast.dev~1pause-until") == "" {
		t.Errorf("the agent's own apply removed the annotation")
	}
}

func TestPauseOfAnUnchangedObjectEndsByItself(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	until := time.Now().Add(3 * time.Second).Truncate(time.Second)
	w.edit("ConfigMap/a", fmt.Sprintf("{metadata: {annotations: {holdfast.dev/pause-until: %q}}, data: {key: incident}}", until.Format(time.RFC3339)))
	w.awaitField("ConfigMap/a", "data/key", "1")
	if time.Now().Before(until) {
		t.Errorf("the object was repaired during its pause")
	}
}

func TestFightIsNamedSlowedAndDelaysNothingElse(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1")})
	since, began := w.tally(), time.Now()
	repairs := func() int {
		return len(since.where(func(r request) bool { return r.IsWrite() && r.ObjectRef.Name == "a" }))
	}
	w.eventually(func() string {
		w.patchAs("rival", "ConfigMap/a", "{data: {key: mine}}")
		return unless(repairs() >= 8, "the agent has stopped repairing")
	})
	// The waits before the sixth, seventh and eighth repair double from 250 ms at least.
	if fought := time.Since(began); fought < 1750*time.Millisecond {
		t.Errorf("eight repairs within %s", fought)
	}
	w.awaitText("root", "message", "data.key changed by rival", "holdfast.dev/ignore-fields")
	w.awaitText("root", "drift", "fight")
	w.awaitEvent("$NS", "DriftFight", "rival")

	w.patchAs("rival", "ConfigMap/a", "{data: {key: mine}}")
	w.edit("ConfigMap/b", "{data: {key: edited}}")
	w.awaitField("ConfigMap/b", "data/key", "1")
	w.push(files{"a.yaml": configMap("a", "1", "holdfast.dev/ignore-fields: /data/key")}).is("Synced")
	w.await("root", "Synced", "message", "")
}

func TestAThousandDriftsAreAllRepairedWithBoundedNoise(t *testing.T) {
	w := newWorld(t)
	manifest, _ := configMaps("c", 1000)
	w.deploy(files{"a.yaml": manifest})
	since, began := w.tally(), time.Now()
	w.kubectl("", "delete", "--raw", "/api/v1/namespaces/$NS/configmaps?labelSelector=holdfast.dev/agent")
	w.eventually(func() string {
		n := len(since.managedWrites())
		return unless(n >= 1000, "%d objects have been repaired", n)
	})
	w.eventually(func() string {
		n := len(w.list("ConfigMap", "$NS", "holdfast.dev/agent"))
		return unless(n == 1000, "%d objects exist", n)
	})
	seconds := int(time.Since(began).Seconds()) + 2
	records := since.where(func(r request) bool {
		return r.IsWrite() && r.ObjectRef.Resource == "configmaps" && r.ObjectRef.Namespace == w.system()
	})
	if events := len(w.events("$NS", "")); events == 0 || events > 50+seconds || len(records) > 2*seconds {
		t.Errorf("%d Events and %d status writes in %d s", events, len(records), seconds)
	}
}
