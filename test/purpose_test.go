package test

import (
	"fmt"
	"strings"
	"testing"
)

// These tests are about deleting with regard to what an object is for.

func syncOptions(options string) string { return `argocd.argoproj.io/sync-options: "` + options + `"` }

func TestArgoCDsDeleteOptionsCountWhenTheUnitGoes(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{
		"holdfast.yaml": units("{path: other}, {path: del}"), "other/k.yaml": kept,
		"del/early.yaml": configMap("early", "1", syncOptions("Delete=false")),
		"del/a.yaml": documents(configMap("keep", "1", syncOptions("ServerSideApply=true,Delete=false")), configMap("ask", "1", syncOptions("Delete=confirm")),
			configMap("live", "1"), configMap("plain", "1"), namespace("$NS-a"), configMap("$NS-a/inside", "1", syncOptions("Delete=false"))),
	})
	w.annotate("ConfigMap/live", "argocd.argoproj.io/sync-options", "Delete=false")
	// Argo CD prunes such an object when it leaves git by itself.
	w.push(files{"del/early.yaml": ""}).is("Synced")
	w.absent("ConfigMap/early")

	survived, asked := w.survivors("ConfigMap/keep", "ConfigMap/live", "ConfigMap/$NS-a/inside", "Namespace/$NS-a"), w.survivors("ConfigMap/ask")
	w.push(files{"holdfast.yaml": units("{path: other}"), "del/a.yaml": ""}).is("Held")
	w.awaitGone("ConfigMap/plain")
	asked()
	w.approve("del")
	w.awaitGone("ConfigMap/ask")
	w.awaitText("del", "data.held", "no consent overrides")
	survived()
}

func TestArgoCDsDeleteOptionsCountForAUnitThatAnObjectWasMovingTo(t *testing.T) {
	w := newWorld(t)
	moving := documents(configMap("keep", "1", syncOptions("Delete=false")), configMap("ask", "1", syncOptions("Delete=confirm")), configMap("live", "1"))
	w.deploy(files{"holdfast.yaml": units("{path: a}"), "a/k.yaml": kept, "a/x.yaml": moving})
	w.annotate("ConfigMap/live", "argocd.argoproj.io/sync-options", "Delete=false")
	survived := w.survivors("ConfigMap/keep", "ConfigMap/ask", "ConfigMap/live")
	w.push(files{"holdfast.yaml": units("{path: a}, {path: b, approval: required}"), "a/x.yaml": "", "b/x.yaml": moving})
	w.awaitText("a", "message", "until unit b takes it over")
	w.push(files{"holdfast.yaml": units("{path: a}"), "b/x.yaml": ""})
	w.awaitText("a", "data.held", "/ask", "confirmation")
	for _, ref := range []string{"ConfigMap/keep", "ConfigMap/live"} {
		w.awaitField(ref, "metadata/annotations/holdfast.dev~1prune", "never")
	}
	survived()
}

func TestOtherToolsRequestsAreHonouredOrNamed(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(
		configMap("free", "1", "helm.toolkit.fluxcd.io/driftDetection: disabled"), configMap("last", "1", syncOptions("PruneLast=true, ServerSideApply=true")),
	)})
	w.awaitText("root", "data.notices", "a.yaml:3: ConfigMap "+w.name+"/last", `sync-options: \"PruneLast=true\" is not honoured`)
	since := w.tally()
	w.edit("ConfigMap/free", "{data: {key: edited}}")
	w.awaitText("root", "drift", "/free", "not repaired")
	w.none("write", since.managedWrites())
}

func TestRecreateKeepsThePodsThatTheNewObjectAdopts(t *testing.T) {
	w := newWorld(t)
	db := func(size string) string {
		return workload("StatefulSet", "db", `replicas: 1, volumeClaimTemplates: [{metadata: {name: data},
		  spec: {accessModes: [ReadWriteOnce], storageClassName: none, resources: {requests: {storage: `+size+`}}}}],`, "", "", recreate)
	}
	narrowed, renamed := workload("Deployment", "narrowed", "", "", "", recreate), workload("Deployment", "renamed", "", "", "", recreate)
	podOf := func(app string) (ref string) {
		w.eventually(func() string {
			for _, pod := range w.list("Pod", "$NS", "app="+app) {
				ref = "Pod/" + pod.GetName()
			}
			return unless(ref != "", "%s has no pod", app)
		})
		return ref
	}
	w.deploy(files{"db.yaml": db("1Gi"), "web.yaml": documents(narrowed, renamed)})
	survived, stray := w.survivors(podOf("db"), podOf("narrowed"), "PersistentVolumeClaim/data-db-0"), podOf("renamed")
	uids := map[string]string{"StatefulSet/db": w.uid("StatefulSet/db"), "Deployment/narrowed": w.uid("Deployment/narrowed")}

	w.push(files{"db.yaml": db("2Gi"), "web.yaml": documents(
		strings.Replace(narrowed, "matchLabels: {", "matchLabels: {tier: back, ", 1), strings.ReplaceAll(renamed, "app: renamed", "app: other"),
	)})
	w.await("", "Synced")
	for ref, uid := range uids {
		w.awaitRecreated(ref, uid)
	}
	w.awaitField("Pod/db-0", "metadata/ownerReferences/0/uid", w.uid("StatefulSet/db"))
	w.awaitGone(stray)
	survived()
}

// A StatefulSet that comes back smaller may delete the claims of its other pods.
func TestAWorkloadIsCreatedAgainAtTheScaleThatOthersHaveSet(t *testing.T) {
	w := newWorld(t)
	const ignoring = "holdfast.dev/ignore-fields: /spec/replicas"
	version := func(service string, replicas int) files {
		spec := fmt.Sprintf("replicas: %d, serviceName: %s,", replicas, service)
		return files{"a.yaml": documents(workload("StatefulSet", "auto", spec, "", "", recreate), strings.Replace(autoscaler("auto"), "Deployment", "StatefulSet", 1),
			workload("StatefulSet", "ignored", spec, "", "", recreate, ignoring), workload("StatefulSet", "plain", spec, "", "", recreate))}
	}
	w.deploy(version("a", 1))
	for _, ref := range []string{"StatefulSet/auto", "StatefulSet/ignored"} {
		w.patchAs("kube-controller-manager", ref, "{spec: {replicas: 3}}", "scale")
	}
	w.push(version("b", 2))
	for ref, want := range map[string]string{"StatefulSet/auto": "3", "StatefulSet/ignored": "3", "StatefulSet/plain": "2"} {
		w.awaitField(ref, "spec/serviceName", "b")
		w.has(ref, "spec/replicas", want)
	}
	w.await("", "Synced")
	for _, ref := range []string{"StatefulSet/auto", "StatefulSet/ignored"} {
		uid := w.uid(ref)
		w.delete(ref)
		w.awaitRecreated(ref, uid)
		w.has(ref, "spec/replicas", "3")
	}
}

func TestAnIngressWithAFinalizerKeepsItsController(t *testing.T) {
	w := newWorld(t)
	ingress := "{apiVersion: networking.k8s.io/v1, kind: Ingress, " + meta("web", nil) + ", spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}"
	finalized := func(manifest string) string {
		return strings.Replace(manifest, "metadata: {", "metadata: {finalizers: [example.com/balancer], ", 1)
	}
	w.deploy(files{"kept.yaml": kept, "a.yaml": documents(finalized(ingress), finalized(service("a", "ports: [{port: 80}]")), deployment("controller", "replicas: 0,", ""))})
	survived := w.survivors("Deployment/controller")
	w.push(files{"a.yaml": ""}).is("Synced", "is kept until")
	for _, ref := range []string{"Ingress/web", "Service/a"} {
		w.eventually(func() string {
			return unless(w.field(ref, "metadata/deletionTimestamp") != "", "%s is not being deleted", ref)
		})
		survived()
		w.patchAs("controller", ref, "{metadata: {finalizers: null}}")
	}
	w.awaitGone("Deployment/controller")
}

func TestAPinnedUnitsIngressKeepsNothingOfItsSiblings(t *testing.T) {
	w := newWorld(t)
	balanced := strings.Replace(service("a", "ports: [{port: 80}]"), "metadata: {", "metadata: {finalizers: [example.com/balancer], ", 1)
	first := w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b}"), "a/k.yaml": kept, "a/s.yaml": balanced,
		"b/k.yaml": configMap("b", "1"), "b/x.yaml": configMap("x", "1")}).fields["applied-revision"]
	w.cli(0, "pin", "a", first)
	w.push(files{"a/s.yaml": "", "b/x.yaml": ""})
	w.awaitGone("ConfigMap/x")
}

func TestAFinalizerKeepsItsConfigurationUntilItIsDone(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "crd.yaml": widgetCRD(), "later.yaml": configMap("later", "1"),
		"a.yaml": documents(widget("db", "size: s"), secret("credentials", "key: a"), configMap("settings", "1"), service("backend", "ports: [{port: 80}]"))})
	w.patchAs("operator", "Widget/db", "{metadata: {finalizers: [example.com/clean-up]}}")
	// Once the agent reports this repair, it has seen the finalizer.
	w.edit("Widget/db", "{spec: {size: edited}}")
	w.awaitText("root", "drift", "spec.size", "repaired")
	needed := []string{"Secret/credentials", "ConfigMap/settings", "Service/backend"}
	survived := w.survivors(needed...)
	w.push(files{"a.yaml": ""}).is("Synced", "is kept until Widget")
	w.push(files{"later.yaml": ""}).is("Synced")
	w.absent("ConfigMap/later")
	survived()
	w.patchAs("operator", "Widget/db", "{metadata: {finalizers: null}}")
	w.awaitGone(needed...)
}

func TestGeneratedNamesThatAreReplacedAreNoMassDeletion(t *testing.T) {
	w := newWorld(t)
	generating := func(n int, value string) files {
		text := "namespace: $NS\nresources: [kept.yaml]\nconfigMapGenerator:\n"
		for i := range n {
			text += fmt.Sprintf("- {name: c%d, literals: [level=%s]}\n", i, value)
		}
		return files{"kustomization.yaml": text, "kept.yaml": kept}
	}
	w.deploy(generating(12, "a"))
	w.push(generating(12, "b")).is("Synced")
	if left := len(w.list("ConfigMap", "$NS", "holdfast.dev/agent")); left != 13 {
		t.Errorf("want 13 ConfigMaps, have %d", left)
	}
	w.push(generating(1, "c")).is("Held", "11 of 13 objects")
}
