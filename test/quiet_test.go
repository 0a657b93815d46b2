package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func TestControllersAreLeftAloneAndTheAgentStaysQuiet(t *testing.T) {
	w := newWorld(t)
	var stamps atomic.Int64
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if r.Name != "mutated" {
			return verdict{}
		}
		return verdict{patch: fmt.Sprintf(`[{"op": "replace", "path": "/%simage", "value": "mirror.example.com/app:1"},
			{"op": "add", "path": "/metadata/annotations/stamp", "value": "%d"}]`, mainContainer, stamps.Add(1))}
	})
	w.create(volume("$NS"), `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-part, labels: {into: $NS}},
	  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	manifests := func(version string) files {
		note := "version: v" + version
		return files{"a.yaml": documents(
			widgetCRD(), widget("a", "size: s", note), deployment("mutated", "replicas: 0,", "", note),
			deployment("spelt", "replicas: 0, strategy: {},", `resources: {limits: {cpu: "0.5", memory: 1024Mi}}, env: [], args: null,`, note),
			service("web", `clusterIP: "", externalIPs: [], ports: [{port: 80}]`, note),
			claim("data", `storageClassName: $NS, volumeName: "",`, note),
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, `+meta("$NS", []string{note})+`,
			  aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $NS}}]}, rules: []}`,
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, `+meta("$NS", []string{note})+`,
			  webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1", caBundle: ""}}]}`,
		)}
	}
	w.deploy(manifests("1"), fastPolls, "--resync=@every 1s")
	since := w.tally()
	w.patchAs("cainjector", "ValidatingWebhookConfiguration/$NS", "[{op: add, path: /webhooks/0/clientConfig/caBundle, value: Y2E=}]")
	w.patchAs("operator", "Deployment/spelt", "{metadata: {annotations: {seen: x}, finalizers: [example.com/f]}, spec: {minReadySeconds: 5}}")
	w.edit("Service/web", "{metadata: {finalizers: [example.com/by-hand]}}")
	filledIn := func() {
		w.awaitField("PersistentVolumeClaim/data", "spec/volumeName", "$NS")
		w.awaitField("ClusterRole/$NS", "rules/0/verbs/0", "get")
		w.has("ValidatingWebhookConfiguration/$NS", "webhooks/0/clientConfig/caBundle", "Y2E=")
		w.has("Deployment/spelt", "spec/minReadySeconds", "5")
		w.has("Service/web", "metadata/finalizers/0", "example.com/by-hand")
	}
	filledIn()
	for round := range 2 {
		w.patchAs("operator", "Widget/a", fmt.Sprintf("{status: {round: %d}}", round), "status")
		sweep := w.tally()
		for _, name := range []string{"a", "mutated", "spelt", "web", "data", "$NS"} {
			sweep.awaitCheck(name)
		}
	}
	w.none("write", since.managedWrites())
	w.await("root", "Synced", "drift", "")

	address := w.field("Service/web", "spec/clusterIP")
	w.push(manifests("2")).is("Synced")
	filledIn()
	w.has("Service/web", "spec/clusterIP", address)
}

func TestStatusUpdatesCostNoRequest(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(widgetCRD(), widget("a", "size: s"))}, fastPolls)
	w.patchAs("operator", "Widget/a", "{status: {round: first}}", "status")
	w.settle()
	since := w.tally()
	for round := range 20 {
		w.patchAs("operator", "Widget/a", fmt.Sprintf("{status: {round: %d}, metadata: {annotations: {round: r%[1]d}}}", round), "status")
		w.patchAs("operator", "Widget/a", fmt.Sprintf("{metadata: {annotations: {round: r%d}}}", round))
	}
	w.settle()
	w.none("request", since.where(isNoWatch))
}

func (w *world) autoscale(ref string, replicas int) {
	w.t.Helper()
	w.patchAs("kube-controller-manager", ref, fmt.Sprintf("{spec: {replicas: %d}}", replicas), "scale")
}

func TestReplicasBelongToAnAutoscalerInGitOrNot(t *testing.T) {
	w := newWorld(t)
	apps := func(replicas, args string) string {
		return documents(deployment("in-git", replicas, args), deployment("outside", replicas, args))
	}
	w.deploy(files{"apps.yaml": apps("replicas: 2,", ""), "hpa.yaml": autoscaler("in-git")})
	w.create(autoscaler("outside"))
	since := w.tally()
	for _, name := range []string{"in-git", "outside"} {
		w.autoscale("Deployment/"+name, 3)
		since.awaitCheck(name)
	}
	w.none("write", since.managedWrites())
	w.push(files{"apps.yaml": apps("replicas: 1,", "args: [new],")}).is("Synced")
	w.has("Deployment/in-git", "spec/replicas", "3")
	w.has("Deployment/outside", "spec/replicas", "3")

	w.push(files{"hpa.yaml": ""}).is("Synced")
	w.awaitField("Deployment/in-git", "spec/replicas", "1")
}

func TestHandingReplicasOverNeverDropsThem(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"apps.yaml": documents(deployment("dropped", "replicas: 3,", ""), deployment("handed", "replicas: 3,", ""), deployment("lowered", "replicas: 3,", ""))})
	for _, args := range []string{"", "args: [new],"} {
		w.push(files{"apps.yaml": documents(deployment("dropped", "", args), deployment("handed", "replicas: null,", args), autoscaler("handed"),
			deployment("lowered", "replicas: 1,", args), autoscaler("lowered"))}).is("Synced")
		for _, name := range []string{"dropped", "handed", "lowered"} {
			w.has("Deployment/"+name, "spec/replicas", "3")
		}
	}
	w.kubectl("", "scale", "deployment/dropped", "--replicas=2")
	w.awaitField("Deployment/dropped", "spec/replicas", "3")
}

func TestFinishedJobThatItsTTLDeletedRunsAgainOnlyWhenChanged(t *testing.T) {
	w := newWorld(t)
	const ttl = "ttlSecondsAfterFinished: 0,"
	w.deploy(files{"job.yaml": job("migrate", ttl, "v1")}, fastPolls)
	// Deleted before it has finished, it is drift like any other.
	uid := w.uid("Job/migrate")
	w.delete("Job/migrate")
	w.awaitRecreated("Job/migrate", uid)

	w.setPods("migrate", "Succeeded", func() string { return unless(w.get("Job/migrate") == nil, "the Job has not been cleaned up") })
	w.await("", "Synced", "health", "Healthy")
	w.push(files{"kept.yaml": kept}).is("Synced")
	w.agent.Kill()
	w.start(fastPolls)
	w.awaitPolls(1)
	w.settle()
	w.absent("Job/migrate")

	w.push(files{"job.yaml": job("migrate", ttl, "v2")}).is("Synced")
	w.has("Job/migrate", mainContainer+"image", "v2")
}

func TestVanishedBoundClaimIsReportedAndCreatedOnlyOnRequest(t *testing.T) {
	w := newWorld(t)
	const ref = "PersistentVolumeClaim/data"
	w.create(volume("$NS"))
	w.deploy(files{"a.yaml": claim("data", "storageClassName: $NS,")}, fastPolls)
	w.awaitField(ref, "status/phase", "Bound")
	w.delete(ref)
	w.awaitText("root", "message", "has vanished", "holdfast sync")
	w.await("root", "Synced", "health", "Degraded")

	w.agent.Kill()
	revision := w.commit(files{"a.yaml": claim("data", "storageClassName: $NS,", "note: changed")})
	w.start(fastPolls)
	w.await("", "Synced", "applied-revision", revision)
	w.settle()
	w.absent(ref)

	w.sync()
	w.awaitField(ref, "metadata/annotations/note", "changed")
}

func TestIgnoredFieldsAreSetOnceAndThenOthers(t *testing.T) {
	w := newWorld(t)
	manifests := func(value string) string {
		return documents(
			configMap("annotated", value, `holdfast.dev/ignore-fields: "/data/key, /metadata/labels/a~1b"`),
			configMap("untouched", value, "holdfast.dev/ignore-fields: /data"),
			configMap("by-unit", value), configMap("other", value),
			deployment("web", "replicas: 0,", "args: [v"+value+"], env: [{name: A, value: v"+value+"}],", "holdfast.dev/ignore-fields: /"+mainContainer+"env/*/value"),
		)
	}
	w.deploy(files{"a.yaml": manifests("1"),
		"holdfast.yaml": settings("defaults: {ignoreFields: [{kind: ConfigMap, name: by-*, paths: [/data]}, {kind: Secret, paths: [/data]}]}")})
	since := w.tally()
	w.edit("ConfigMap/annotated", "{data: {key: theirs}, metadata: {labels: {a/b: theirs}}}")
	w.edit("ConfigMap/by-unit", "{data: {key: null, added: theirs}}")
	w.edit("Deployment/web", "[{op: replace, path: /"+mainContainer+"env/0/value, value: theirs}]")
	for _, name := range []string{"annotated", "by-unit", "web"} {
		since.awaitCheck(name)
	}
	w.none("write", since.managedWrites())

	w.push(files{"a.yaml": manifests("2")}).is("Synced")
	w.has("ConfigMap/annotated", "data/key", "theirs")
	w.has("ConfigMap/annotated", "metadata/labels/a~1b", "theirs")
	w.has("ConfigMap/untouched", "data/key", "1")
	w.has("ConfigMap/by-unit", "data", `{"added":"theirs"}`)
	w.has("ConfigMap/other", "data/key", "2")
	w.has("Deployment/web", mainContainer+"env/0/value", "theirs")
	w.has("Deployment/web", mainContainer+"args/0", "v2")
}

// watches counts the agent's open watches of managed objects of one resource.
func (w *world) watches(resource string) (open int) {
	for _, r := range (tally{w: w}).all() {
		if r.Verb == "watch" && r.ObjectRef.Resource == resource && strings.Contains(r.URI, "labelSelector") {
			open += map[string]int{"ResponseStarted": 1, "ResponseComplete": -1}[r.Stage]
		}
	}
	return open
}

func TestWatchesFollowTheKindsInUse(t *testing.T) {
	w := newWorld(t)
	expect := func(configMaps, services int) {
		w.eventually(func() string {
			return unless(w.watches("configmaps") == configMaps && w.watches("services") == services && w.watches("secrets") == 0, "other watches are open")
		})
	}
	w.deploy(files{"kept.yaml": kept})
	expect(1, 0)
	w.push(files{"a.yaml": documents(service("a", "ports: [{port: 80}]"), service("b", "ports: [{port: 80}]"))})
	expect(1, 1)
	w.push(files{"a.yaml": ""})
	expect(1, 0)
}

func TestWatchSurvivesItsCRDBeingInstalledAgain(t *testing.T) {
	w := newWorld(t)
	w.create(widgetCRD())
	w.deploy(files{"a.yaml": widget("a", "size: s")})
	uid := w.uid("Widget/a")
	w.delete(widgetCRDRef)
	w.awaitGone(widgetCRDRef)
	w.awaitText("root", "message", "Widget", "does not serve")
	w.create(widgetCRD())
	w.awaitRecreated("Widget/a", uid)
	w.await("root", "Synced", "message", "")
	w.edit("Widget/a", "{spec: {size: l}}")
	w.awaitField("Widget/a", "spec/size", "s")
}

func TestAgentSurvivesAnAPIServerRestart(t *testing.T) {
	w := newIsolatedWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")}, fastPolls)
	w.cluster.StopAPIServer()
	revision := w.commit(files{"b.yaml": configMap("b", "1")})
	w.eventually(func() string {
		return unless(strings.Contains(w.log(), "the cluster is unreachable"), "the log does not say why")
	})
	w.must(w.cluster.StartAPIServer(t.Context()))
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitField("ConfigMap/a", "data/key", "1")
	w.await("", "Synced", "applied-revision", revision, "message", "")
}
