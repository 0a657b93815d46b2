package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func TestEveryToolsKeepKeyProtectsInGitOrLive(t *testing.T) {
	w := newWorld(t)
	keys := []string{never, "kustomize.toolkit.fluxcd.io/prune: Disabled", `argocd.argoproj.io/sync-options: "Validate=false,Prune=false"`,
		"helm.sh/resource-policy: keep", "client.lifecycle.config.k8s.io/deletion: detach", "cli-utils.sigs.k8s.io/on-remove: keep"}
	manifests, refs := []string{configMap("label", "1")}, []string{"ConfigMap/label"}
	for i, key := range keys {
		manifests = append(manifests, configMap(fmt.Sprint("git", i), "1", key), configMap(fmt.Sprint("live", i), "1", allow))
		refs = append(refs, fmt.Sprint("ConfigMap/git", i), fmt.Sprint("ConfigMap/live", i))
	}
	manifests[2] = configMap("live0", "1")
	w.deploy(files{"kept.yaml": kept, "a.yaml": documents(manifests...)})
	for i, key := range keys {
		w.edit(fmt.Sprint("ConfigMap/live", i), "{metadata: {annotations: {"+key+"}}}")
	}
	w.edit("ConfigMap/label", "{metadata: {labels: {kustomize.toolkit.fluxcd.io/prune: disabled}}}")
	survived := w.survivors(refs...)

	w.push(files{"a.yaml": ""}).is("Synced")
	survived()
	if managed := w.list("ConfigMap", "$NS", "holdfast.dev/agent"); len(managed) != 1 {
		t.Errorf("%d objects still carry the agent's label, want 1", len(managed))
	}
	w.has("ConfigMap/git0", "metadata/annotations", `{"holdfast.dev/prune":"never"}`)
	w.has("ConfigMap/git0", "data/key", "1")
}

func TestMisspeltProtectionIsAnError(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept})
	w.push(files{"a.yaml": configMap("a", "1", "holdfast.dev/prune: nevr")}).is("Failed", "a.yaml:1", `"nevr"`)
	w.push(files{"a.yaml": configMap("a", "1", "holdfast.dev/prun: never")}).is("Failed", "did you mean holdfast.dev/prune?")
}

func TestUnitThatDoesNotPruneReleases(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": settings("defaults: {prune: false}"), "a.yaml": configMap("a", "1")})
	survived := w.survivors("ConfigMap/a")
	w.push(files{"a.yaml": ""}).is("Synced")
	w.push(files{"holdfast.yaml": settings(""), "kept.yaml": kept}).is("Synced")
	survived()
}

func TestSystemNamespacesSurviveEvenConsent(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "spaces.yaml": documents(namespace("default", allow), namespace("kube-$NS", allow), namespace("$NS-system", allow))})
	survived := w.survivors("Namespace/default", "Namespace/kube-$NS", "Namespace/$NS-system")
	w.push(files{"spaces.yaml": ""}).is("Synced")
	survived()
}

func TestOnlyTheStoreProvesOwnership(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "a.yaml": documents(configMap("ours", "1"), configMap("taken", "1"))})
	w.create(strings.Replace(configMap("copy", "1"), "annotations: {}", fmt.Sprintf("labels: %s, annotations: %s",
		w.field("ConfigMap/ours", "metadata/labels"), w.field("ConfigMap/ours", "metadata/annotations")), 1))
	var survived func()
	w.restart(func() {
		w.delete("ConfigMap/taken")
		w.create(configMap("taken", "theirs"))
		survived = w.survivors("ConfigMap/copy", "ConfigMap/taken")
		w.commit(files{"a.yaml": ""})
	}).is("Synced")
	w.absent("ConfigMap/ours")
	survived()
	w.has("ConfigMap/taken", "data/key", "theirs")
}

// With git down, repair cannot know that the name has left git, and adopts the stranger.
func TestWhatRepairAdoptedWithoutGitIsNotDeleted(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("taken", "1")})
	w.gitDown.Store(true)
	w.restart(func() {
		w.commit(files{"a.yaml": ""})
		w.delete("ConfigMap/taken")
		w.create(configMap("taken", "theirs"))
	}).is("Failed")
	survived := w.survivors("ConfigMap/taken")
	w.awaitField("ConfigMap/taken", "data/key", "1")
	w.gitDown.Store(false)
	w.sync().is("Synced")
	survived()
}

func TestChangedAPIVersionIsTheSameObject(t *testing.T) {
	w := newWorld(t)
	// Events are the one kind that two API groups serve.
	const about = "{kind: Pod, namespace: $NS, name: p}"
	const fields = `eventTime: "2026-01-01T00:00:00.000000Z", reportingInstance: i, action: A, reason: R, type: Normal`
	w.deploy(files{
		"crd.yaml":    crdWith("$NS.example.com", "Widget", []string{"v1", "v2"}),
		"widget.yaml": widget("a", ""),
		"event.yaml":  fmt.Sprintf("{apiVersion: v1, kind: Event, %s, involvedObject: %s, reportingComponent: example.com/c, %s}", meta("e", nil), about, fields),
	})
	survived := w.survivors("Widget/a", "Event/e")
	w.push(files{
		"widget.yaml": strings.Replace(widget("a", ""), "/v1", "/v2", 1),
		"event.yaml":  fmt.Sprintf("{apiVersion: events.k8s.io/v1, kind: Event, %s, regarding: %s, reportingController: example.com/c, %s}", meta("e", nil), about, fields),
	}).is("Synced")
	survived()
	w.has("Event/e", "metadata/labels/holdfast.dev~1agent", "$NS")
}

func TestFailedKustomizeBuildPrunesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kustomization.yaml": "resources:\n- a.yaml\n- b.yaml\n", "a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1")})
	survived := w.survivors("ConfigMap/a", "ConfigMap/b")
	w.push(files{"b.yaml": ""}).is("Failed", "kustomization.yaml:3: b.yaml: file does not exist")
	survived()
}

func TestHalfAppliedCommitIsCleanedUpWhenReverted(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept})
	w.refuse(admissionv1.Create, "refused")
	w.push(files{"kept.yaml": configMap("kept", "2"), "new.yaml": documents(configMap("landed", "1"), configMap("refused", "1"))}).is("Failed", "not today")
	w.has("ConfigMap/landed", "data/key", "1")
	w.restart(func() { w.commit(files{"kept.yaml": kept, "new.yaml": ""}) }).is("Synced")
	w.absent("ConfigMap/landed")
	w.has("ConfigMap/kept", "data/key", "1")
}

func TestRefusedDeleteIsRetriedAlsoAfterARestart(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("a", "1")})
	refusing := w.refuse(admissionv1.Delete, "a")
	w.push(files{"a.yaml": ""}).is("Failed", "cannot delete it", "not today")
	w.restart(nil).is("Failed", "not today")
	refusing.Store(false)
	w.awaitGone("ConfigMap/a")
	w.await("", "Synced")
}

func TestStuckFinalizerIsNamedAndBlocksNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"crd.yaml": widgetCRD(), "a.yaml": documents(widget("stuck", ""), configMap("other", "1")), "web.yaml": deployment("web", "replicas: 0,", "")})
	w.patchAs("operator", "Widget/stuck", "{metadata: {finalizers: [example.com/cleanup]}}")
	w.push(files{"a.yaml": ""}).is("Synced", "Widget "+w.name+"/stuck", "example.com/cleanup")
	w.push(files{"web.yaml": "", "new.yaml": configMap("new", "1")}).is("Synced", "example.com/cleanup")
	w.absent("Deployment/web")
	w.restart(nil).is("Synced", "example.com/cleanup")
	w.has("Widget/stuck", "metadata/finalizers", `["example.com/cleanup"]`)

	w.patchAs("operator", "Widget/stuck", "{metadata: {finalizers: null}}")
	w.await("root", "Synced", "message", "")
	w.absent("Widget/stuck", "ConfigMap/other")
}

func TestCustomResourcesGoBeforeTheirOperator(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "operator.yaml": documents(
		namespace("$NS-op"), widgetCRD(), widget("a", ""), configMap("$NS-op/config", "1"),
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: $NS-op}}`,
		deployment("$NS-op/operator", "replicas: 0,", "envFrom: [{configMapRef: {name: config}}],"),
	)})
	w.patchAs("operator", "Widget/a", "{metadata: {finalizers: [example.com/cleanup]}}")
	operator := []string{"Deployment/$NS-op/operator", "ServiceAccount/$NS-op/operator", "ConfigMap/$NS-op/config", "Namespace/$NS-op", widgetCRDRef}
	survived := w.survivors(operator...)
	w.push(files{"operator.yaml": ""}).is("Synced")
	if w.get("Widget/a").GetDeletionTimestamp() == nil {
		t.Fatal("the custom resource is not being deleted")
	}
	survived()
	w.patchAs("operator", "Widget/a", "{metadata: {finalizers: null}}")
	w.awaitGone(operator...)
}

func TestOldConfigStaysUntilTheRolloutIsHealthy(t *testing.T) {
	w := newWorld(t)
	version := func(n string) files {
		return files{"app.yaml": documents(configMap("config"+n, n), secret("secret"+n, "a: b"),
			deployment("web", "replicas: 1,", fmt.Sprintf("envFrom: [{configMapRef: {name: config%s}}, {secretRef: {name: secret%[1]s}}],", n)))}
	}
	w.deploy(version("1"))
	w.setPods("web", "Running", func() string { return unless(w.status("").fields["health"] == "Healthy", "not healthy") })
	survived := w.survivors("ConfigMap/config1", "Secret/secret1")

	w.push(version("2")).is("Synced", "is kept until Deployment "+w.name+"/web")
	w.push(version("3")).is("Synced")
	w.restart(nil).is("Synced", "is kept until")
	survived()

	w.setPods("web", "Running", func() string { return unless(w.get("ConfigMap/config1") == nil, "the old ConfigMap is still there") })
	w.awaitGone("Secret/secret1", "ConfigMap/config2")
}

func TestKindThatIsGoneCountsAsDeletedAndOneThatIsDownDoesNot(t *testing.T) {
	w := newIsolatedWorld(t)
	w.create(widgetCRD(), crdWith("$NS.example.com", "Gadget", []string{"v1"}))
	gadget := `{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: a, namespace: $NS}}`
	w.deploy(files{"kept.yaml": kept, "a.yaml": documents(widget("a", ""), gadget), "space.yaml": namespace("$NS-empty")})
	served := func(on bool) {
		w.patchAs("someone", widgetCRDRef, fmt.Sprintf("[{op: replace, path: /spec/versions/0/served, value: %t}]", on))
	}
	w.restart(func() {
		w.delete("CustomResourceDefinition/gadgets.$NS.example.com")
		w.awaitGone("CustomResourceDefinition/gadgets.$NS.example.com")
		served(false)
		w.awaitUnserved("v1")
		w.commit(files{"a.yaml": ""})
	}).is("Failed", "Widget "+w.name+"/a", "not answering")
	if problems := w.status("root").fields["data.problems"]; strings.Contains(problems, "Gadget") {
		t.Errorf("a kind that is gone is still a problem: %s", problems)
	}
	served(true)
	w.await("", "Synced")
	if len(w.list("Widget", "$NS", "")) != 0 {
		t.Errorf("the object was forgotten while its API was down")
	}

	// A dead API may hide a namespace's contents.
	w.create(deadAPIService("dead.example.com"))
	w.eventually(func() string {
		_, _, err := w.cluster.Client.Discovery().ServerGroupsAndResources()
		return unless(err != nil, "discovery does not know of the dead API yet")
	})
	survived := w.survivors("Namespace/$NS-empty")
	w.push(files{"space.yaml": ""}).is("Held", "cannot be listed", "dead.example.com")
	survived()
}

// restoreFromBackup gives objects new UIDs, and keeps all else as a backup tool does.
func (w *world) restoreFromBackup(refs ...string) {
	w.t.Helper()
	for _, ref := range refs {
		backup := w.get(ref)
		w.delete(ref)
		backup.SetUID("")
		backup.SetResourceVersion("")
		encoded, err := backup.MarshalJSON()
		w.must(err)
		w.createAs("backup", string(encoded))
	}
}

func TestRestoredClusterLosesNothingAndPrunesAgain(t *testing.T) {
	const store = "Secret/$NS-system/$NS.root.store"
	for name, loseStore := range map[string]func(*world){
		"with the store":       func(w *world) { w.restoreFromBackup(store) },
		"without the store":    func(w *world) { w.delete(store) },
		"with a damaged store": func(w *world) { w.edit(store, "{data: {head: AAAA}}") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1")})
			refs := []string{"ConfigMap/kept", "ConfigMap/a", "ConfigMap/b"}
			var survived func()
			after := w.restart(func() {
				w.restoreFromBackup(refs...)
				loseStore(w)
				survived = w.survivors(refs...)
				w.commit(files{"a.yaml": ""})
			}).is("Synced")
			if said := strings.Contains(after.fields["message"], "adopted again"); said == (name == "with the store") {
				t.Errorf("the message is %q", after.fields["message"])
			}
			survived()
			w.push(files{"b.yaml": ""}).is("Synced")
			w.absent("ConfigMap/b")
			w.has("ConfigMap/a", "data/key", "1")
		})
	}
}

func TestNewerStoreFormatIsRefusedUntouched(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("a", "1")})
	var since tally
	w.restart(func() {
		w.edit("Secret/$NS-system/$NS.root.store", `{stringData: {format: "99"}}`)
		w.commit(files{"a.yaml": "", "b.yaml": configMap("b", "1")})
		since = w.tally()
	}).is("Failed", "format 99", "upgrade Holdfast")
	w.stop()
	w.none("write to an object or the store", slices.Concat(since.managedWrites(),
		since.where(func(r request) bool { return r.IsWrite() && r.ObjectRef.Resource == "secrets" })))
}
