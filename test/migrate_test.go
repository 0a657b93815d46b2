package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// These tests look at the tools' objects. test/parity makes the same switch beside the real tools.

const (
	takenBy    = "metadata/annotations/holdfast.dev~1taken-by"
	fluxOwner  = "metadata/labels/kustomize.toolkit.fluxcd.io~1name"
	trackingID = "metadata/annotations/argocd.argoproj.io~1tracking-id"
	skipped    = "metadata/annotations/argocd.argoproj.io~1skip-reconcile"
)

// toolsCRD defines a kind that takes any field.
func toolsCRD(group, version, kind string) string {
	plural := strings.Replace(strings.ToLower(kind)+"s", "torys", "tories", 1)
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s}, spec: {group: %[2]s, scope: Namespaced,
	  names: {kind: %s, plural: %[1]s}, versions: [{name: %[4]s, served: true, storage: true,
	  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, group, kind, version)
}

func withMetadata(manifest, fields string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {"+fields+", ", 1)
}

const fluxController = "Deployment/gitops/kustomize-controller"

// newFluxWorld has a Flux that runs in a namespace of another name than usual.
func newFluxWorld(t *testing.T) *world {
	w := newIsolatedWorld(t)
	w.create(namespace("gitops"), deployment("gitops/kustomize-controller", "replicas: 1,", ""),
		toolsCRD("kustomize.toolkit.fluxcd.io", "v1", "Kustomization"), toolsCRD("helm.toolkit.fluxcd.io", "v2", "HelmRelease"))
	return w
}

func pruning(name, dir string) string { return kustomization(name, "prune: true, path: ./"+dir) }

// asFlux leaves what Flux does for a Kustomization of the folder of its name.
func (w *world) asFlux(name string, manifests ...string) {
	w.t.Helper()
	var entries []string
	for _, manifest := range manifests {
		obj, _ := w.parse(manifest)
		entries = append(entries, fmt.Sprintf("{id: $NS_%s_%s_%s, v: v1}", obj.GetName(), obj.GroupVersionKind().Group, obj.GetKind()))
		w.applyAs("kustomize-controller", withMetadata(manifest, "labels: {kustomize.toolkit.fluxcd.io/name: "+name+", kustomize.toolkit.fluxcd.io/namespace: $NS}"))
	}
	w.create(withMetadata(pruning(name, name), "finalizers: [finalizers.fluxcd.io]"))
	w.edit("Kustomization/"+name, "{status: {conditions: [{type: Ready, status: 'True'}], inventory: {entries: ["+strings.Join(entries, ", ")+"]}}}")
	w.commit(files{"cluster/" + name + ".yaml": pruning(name, name), name + "/x.yaml": documents(manifests...)})
}

func (w *world) managers(ref string) string { return w.field(ref, "metadata/managedFields") }

func TestASwitchFromFluxAndBackLosesNothing(t *testing.T) {
	w := newFluxWorld(t)
	data := claim("data", "storageClassName: none,")
	w.asFlux("notes", data)
	w.asFlux("shop", configMap("shop", "1"), configMap("moved", "1"))
	w.helm("install", "db", w.commitChart(configMap("db", "{{ .Values.k }}")), "--set=k=one")
	db := func(value string) string {
		return helmRelease("db", "values: {k: "+value+"}, chart: {spec: {chart: ./db, "+fromFluxSystem+"}}")
	}
	w.create(db("one"))
	w.commit(files{"cluster/db.yaml": db("one")})
	survived := w.survivors("PersistentVolumeClaim/data", "ConfigMap/shop", "ConfigMap/moved", "ConfigMap/db")
	w.start(readingFlux...)
	w.await("notes", "Waiting", "reason", "OtherTool")
	w.await("shop", "Waiting", "reason", "OtherTool")

	w.says(w.cli(1, "migrate", "start", "notes"), "Kustomization/$NS/notes", "nothing is changed")
	w.cli(0, "migrate", "start", "notes", "--yes")
	w.has("PersistentVolumeClaim/data", unitLabel, "notes")
	w.has("Kustomization/notes", "spec/suspend", "true")
	w.has("Kustomization/notes", "metadata/finalizers", "")
	w.awaitField("Kustomization/notes", "status/conditions/0/reason", "TakenOver")
	w.has("Kustomization/shop", takenBy, "")
	w.has("ConfigMap/shop", unitLabel, "")
	w.says(w.cli(1, "migrate", "finish", "--yes"), "Kustomization $NS/shop has not been taken over")

	w.cli(0, "migrate", "start", "--yes")
	w.commit(files{
		"cluster/notes.yaml": pruning("renamed", "notes"), "cluster/new.yaml": pruning("new", "new"), "cluster/db.yaml": db("two"),
		"shop/x.yaml": configMap("shop", "2"), "new/x.yaml": configMap("moved", "1"),
	})
	w.sync()
	w.awaitGone(w.record("notes"))
	w.awaitField("ConfigMap/db", "data/key", "two")
	w.await("", "Synced")

	w.cli(0, "pin", "shop", "last-healthy")
	w.says(w.cli(1, "migrate", "back", "--yes"), "unit shop is pinned")
	w.says(w.cli(1, "uninstall"), "unit shop is pinned")
	w.cli(0, "unpin", "shop")
	w.await("shop", "Synced", "reason", "Applied")

	w.agent.Kill()
	w.cli(0, "migrate", "back", "--yes")
	w.awaitGone("Kustomization/notes")
	for name, entry := range map[string]string{"renamed": "data__PersistentVolumeClaim", "shop": "shop__ConfigMap", "new": "moved__ConfigMap"} {
		w.has("Kustomization/"+name, "status/inventory/entries", w.expand(`[{"id":"$NS_`+entry+`","v":"v1"}]`))
		w.has("Kustomization/"+name, "spec/suspend", "")
	}
	w.has("PersistentVolumeClaim/data", fluxOwner, "renamed")
	w.has("ConfigMap/moved", fluxOwner, "new")
	w.has("HelmRelease/db", "spec/values/k", "two")
	w.has("HelmRelease/db", "status/history/0/version", "2")

	// An agent that comes up again leaves them alone, even while the tool is down.
	w.edit(fluxController, "{spec: {replicas: 0}}")
	w.commit(files{"shop/x.yaml": configMap("shop", "3")})
	w.start(readingFlux...)
	w.awaitText("shop", "message", "has been handed back")
	w.sync()
	w.has("ConfigMap/shop", "data/key", "2")
	if managers := w.managers("ConfigMap/shop") + w.managers("ConfigMap/db"); strings.Contains(managers, "holdfast") {
		t.Errorf("the agent still has fields: %s", managers)
	}

	w.cli(0, "migrate", "start", "--yes")
	w.awaitField("ConfigMap/shop", "data/key", "3")
	w.says(w.cli(0, "migrate", "finish", "--yes"), "Flux is retired")
	w.awaitGone(fluxController, "CustomResourceDefinition/kustomizations.kustomize.toolkit.fluxcd.io")
	w.push(files{"shop/x.yaml": configMap("shop", "4")}).is("Synced")
	survived()
}

// commitChart returns the chart's folder.
func (w *world) commitChart(manifests ...string) string {
	w.commit(chart(manifests...))
	return "db"
}

func TestAUnitThatIsBackIsTheToolsAlone(t *testing.T) {
	w := newFluxWorld(t)
	w.asFlux("shop", configMap("shop", "1"))
	w.asFlux("other", configMap("other", "1"), configMap("moved", "1"))
	w.asFlux("parent", pruning("shop", "shop"))
	w.commit(files{"cluster/shop.yaml": ""})
	w.start(readingFlux...)
	w.await("shop", "Waiting", "reason", "OtherTool")
	w.cli(0, "migrate", "start", "parent", "--yes")

	// What moves here from a unit of the tool's is no longer the tool's to prune.
	w.commit(files{"other/x.yaml": configMap("other", "1"), "shop/y.yaml": configMap("moved", "1")})
	w.sync()
	w.awaitField("ConfigMap/moved", unitLabel, "shop")
	w.has("ConfigMap/moved", fluxOwner, "")

	// The agent stands in for the parent, which stays disarmed.
	w.cli(0, "migrate", "back", "shop", "--yes")
	w.commit(files{"parent/x.yaml": pruning("shop", "shop/v2"), "shop/v2/x.yaml": configMap("shop", "2")})
	w.sync()
	w.awaitField("Kustomization/shop", "spec/path", "./shop/v2")
	w.has("Kustomization/shop", "spec/suspend", "")

	// The store is out of date from here on.
	w.agent.Kill()
	w.cli(0, "migrate", "back", "--yes")
	w.edit("Kustomization/shop", "{spec: {path: ./v3, suspend: true}}")
	w.says(w.cli(0, "migrate", "back", "--yes"), "none of these units")
	w.has("Kustomization/shop", "spec/path", "./v3")
	w.has("Kustomization/shop", "spec/suspend", "true")
}

func TestTheWayBackOpensNoGateAndKeepsNoOldArtifact(t *testing.T) {
	w := newFluxWorld(t)
	w.asFlux("shop", configMap("shop", "1"))
	const source = "GitRepository/flux-system/flux-system"
	w.create(namespace("flux-system"), toolsCRD("source.toolkit.fluxcd.io", "v1", "GitRepository"))
	w.create(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, status: {artifact: {revision: old}}}`)
	w.commit(files{"holdfast.yaml": units("{path: cluster, read: [flux], approval: required}"), "shop/x.yaml": configMap("shop", "2")})
	w.edit(fluxController, "{spec: {replicas: 0}}")
	w.start()
	w.await("cluster", "Waiting", "reason", "Approval")
	w.cli(0, "promote", "cluster", "--yes")
	w.await("shop", "Waiting", "reason", "Approval")
	w.says(w.cli(1, "migrate", "back", "--yes"), "unit shop has a change that waits at a gate")

	w.cli(0, "promote", "shop", "--yes")
	w.awaitValue("shop", "2")
	w.edit(source, "{spec: {suspend: true}}")
	w.cli(0, "migrate", "back", "--yes")
	w.has(source, "status/artifact", "")
}

func TestRootsThatShareAFolderGetNothingToPrune(t *testing.T) {
	w := newFluxWorld(t)
	for _, name := range []string{"a", "b"} {
		w.asFlux(name, configMap(name, "1"))
		w.create(pruning("root-"+name, "cluster/"+name))
		w.edit("Kustomization/root-"+name, "{status: {inventory: {entries: [{id: $NS_"+name+"_kustomize.toolkit.fluxcd.io_Kustomization, v: v1}]}}}")
		w.commit(files{"cluster/" + name + ".yaml": "", "cluster/" + name + "/x.yaml": pruning(name, name)})
	}
	w.edit(fluxController, "{spec: {replicas: 0}}")
	w.start(readingFlux...)
	w.await("", "Synced")
	w.cli(0, "suspend", "b")
	w.cli(0, "migrate", "back", "--yes")
	for _, name := range []string{"a", "b"} {
		w.has("Kustomization/root-"+name, "status/inventory/entries", "[]")
		w.has("Kustomization/"+name, fluxOwner, "")
	}
	w.has("Kustomization/a", "spec/suspend", "")
	w.has("Kustomization/b", "spec/suspend", "true")
}

func TestATakeoverWaitsWhileInDoubtAndKeepsASuspension(t *testing.T) {
	w := newFluxWorld(t)
	w.asFlux("paused", configMap("paused", "1"))
	w.asFlux("shop", configMap("shop", "1"))
	w.edit("Kustomization/paused", "{spec: {suspend: true}}")
	w.create(pruning("extra", "extra"))
	w.commit(files{"paused/x.yaml": configMap("paused", "2")})

	var findings []struct{ Level, Code, Unit, Text string }
	output := w.cli(1, "migrate", "plan", w.repo.Dir+"/cluster", "-o", "json")
	w.must(json.NewDecoder(strings.NewReader(output)).Decode(&findings))
	w.says(fmt.Sprint(findings), "blocks OnlyInCluster  Kustomization $NS/extra", "differs Suspended paused", "differs WouldChange paused")
	w.says(w.cli(0, "migrate", "plan", w.repo.Dir+"/cluster", "--offline"), "Not looked at", "--read flux")

	var isRefused atomic.Bool
	isRefused.Store(true)
	proxied, _ := w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if isRefused.Load() && strings.Contains(r.URL.Query().Get("fieldSelector"), "helm-controller") {
			rw.WriteHeader(http.StatusTooManyRequests)
			return
		}
		forward.ServeHTTP(rw, r)
	})
	w.edit(fluxController, "{spec: {replicas: 0}}")
	w.start(append(readingFlux, proxied)...)
	w.awaitText("", "message", "cannot")
	w.has("ConfigMap/shop", unitLabel, "")

	isRefused.Store(false)
	w.sync()
	w.await("shop", "Synced")
	w.has("Kustomization/shop", "spec/suspend", "true")
	w.await("paused", "Suspended")
	w.awaitText("", "data.notes", "extra is in the cluster and in no unit")
	w.has("ConfigMap/paused", "data/key", "1")
	w.cli(0, "resume", "paused")
	w.awaitField("ConfigMap/paused", "data/key", "2")
}

func TestThePlanNamesWhatEndsWithArgoCDAndRepeatsLittle(t *testing.T) {
	w := newWorld(t)
	all := files{
		"cluster/settings.yaml": configMapWith("$NS-system/argocd-notifications-cm", "service.email: 'host: example.com'"),
		"cluster/updater.yaml":  "{apiVersion: argocd-image-updater.argoproj.io/v1alpha1, kind: ImageUpdater, metadata: {name: images, namespace: $NS}}",
	}
	for _, name := range strings.Fields("a b c d e") {
		all["cluster/"+name+".yaml"] = w.application(name, "", fullyAutomated, "notifications.argoproj.io/subscribe.on-deployed.email: team")
		all[name+"/x.yaml"] = configMap(name, "1")
	}
	w.commit(all)
	w.says(w.cli(0, "migrate", "plan", w.repo.Dir+"/cluster", "--offline", "--repo", w.url),
		"the service email", "ImageUpdater $NS/images raises images", "and 2 more like these", "Would be lost: 6", "--ref main")
}

func TestASwitchFromArgoCDAndBackLosesNothing(t *testing.T) {
	w := newIsolatedWorld(t)
	w.create(deployment("$NS-system/argocd-application-controller", "replicas: 1,", ""), toolsCRD("argoproj.io", "v1alpha1", "Application"))
	app := func(name string) string { return "Application/$NS-system/" + name }
	asArgoCD := func(name, policy, manifest string) {
		obj, _ := w.parse(manifest)
		w.createAs("argocd-controller", annotated(manifest, fmt.Sprintf("argocd.argoproj.io/tracking-id: '%s:/%s:$NS/%s', ", name, obj.GetKind(), obj.GetName())))
		w.create(cascading(w.application(name, "", policy)))
		w.commit(files{"cluster/" + name + ".yaml": cascading(w.application(name, "", policy)), name + "/x.yaml": manifest})
	}
	asArgoCD("files", fullyAutomated, claim("data", "storageClassName: none,"))
	asArgoCD("manual", "", configMap("manual", "1"))
	w.commit(files{"manual/hook.yaml": job("hook", "", "i", "argocd.argoproj.io/hook: PreSync")})
	survived := w.survivors("PersistentVolumeClaim/data", "ConfigMap/manual")
	w.start(readingArgo...)
	w.await("manual", "Waiting", "reason", "OtherTool")
	w.cli(0, "migrate", "start", "--yes")

	// An adoption that changes nothing needs no approval, and runs no hook.
	w.await("manual", "Synced")
	w.absent("Job/hook")
	w.has(app("files"), skipped, "true")
	w.has(app("files"), "metadata/finalizers", "")

	w.push(files{"cluster/files.yaml": strings.Replace(cascading(w.application("files", "", fullyAutomated)), "name: files", "name: storage", 1)})
	w.awaitGone(w.record("files"))
	w.await("", "Synced")
	w.cli(0, "migrate", "back", "--yes")
	w.awaitGone(app("files"))
	w.has("PersistentVolumeClaim/data", trackingID, w.expand("storage:/PersistentVolumeClaim:$NS/data"))
	w.has(app("storage"), skipped, "")
	w.has(app("storage"), "metadata/finalizers/0", "resources-finalizer.argocd.argoproj.io")
	w.awaitText("storage", "message", "has been handed back")
	survived()
}

func TestHelmsRecordStaysTrue(t *testing.T) {
	w := newWorld(t)
	dir := w.commitChart(configMap("db", "{{ .Values.k }}"), "{{ if eq .Values.k `two` }}\n"+configMap("added", "1")+"\n{{ end }}")
	w.helm("install", "db", dir, "--set=k=one")
	unit := func(value string) files { return chartUnits("{path: db, helm: {values: {k: " + value + "}}}") }
	history := func() string {
		var revisions []struct {
			Revision int
			Status   string
		}
		w.must(json.Unmarshal([]byte(w.helm("history", "db", "-o", "json")), &revisions))
		return fmt.Sprint(revisions)
	}
	w.deploy(unit("one"))
	w.says(history(), "[{1 deployed}]")
	w.push(unit("two")).is("Synced")
	w.says(history(), "[{1 superseded} {2 deployed}]")
	w.says(w.helm("get", "values", "db"), "k: two")

	w.agent.Kill()
	survived := w.survivors("ConfigMap/db")
	w.helm("upgrade", "db", dir, "--set=k=three")
	w.has("ConfigMap/db", "data/key", "three")
	w.absent("ConfigMap/added")
	survived()
}
