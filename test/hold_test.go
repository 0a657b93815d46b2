package test

import (
	"fmt"
	"strings"
	"testing"
)

const (
	never = "holdfast.dev/prune: never"
	allow = "holdfast.dev/prune: allow"
)

// kept keeps a unit from rendering nothing.
var kept = configMap("kept", "1")

func TestEmptyRenderIsHeldAndDeclaringAgainCancels(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	survived := w.survivors("ConfigMap/a")
	held := w.push(files{"a.yaml": ""}).is("Held", "ConfigMap "+w.name+"/a", "renders nothing")
	if held.fields["applied-revision"] != held.fields["attempted-revision"] {
		t.Errorf("a held commit does not count as applied: %q", held.fields)
	}
	w.awaitEvent("$NS-system", "PruneHeld", "renders nothing")
	w.edit("ConfigMap/a", `{data: {key: edited}}`)
	w.awaitField("ConfigMap/a", "data/key", "1")

	w.push(files{"a.yaml": configMap("a", "1")}).is("Synced")
	w.await("root", "Synced", "held-prune", "")
	survived()
}

func TestTheCommandInTheMessageReleasesTheHold(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	_, command, _ := strings.Cut(w.push(files{"a.yaml": ""}).is("Held").fields["message"], "run: holdfast ")
	if _, stderr, code := holdfast(t, []string{"KUBECONFIG=" + w.cluster.Kubeconfig}, append(strings.Fields(command), "--yes")...); code != 0 {
		t.Fatalf("%q exits %d: %s", command, code, stderr)
	}
	w.awaitGone("ConfigMap/a")
	w.await("root", "Synced", "approve-prune", "", "held-prune", "")
}

func TestPruneLimitHoldsThroughLaterCommitsAndRestarts(t *testing.T) {
	w := newWorld(t)
	most, refs := configMaps("most", 9)
	few, moreRefs := configMaps("few", 3)
	w.deploy(files{"kept.yaml": kept, "most.yaml": most, "few.yaml": few})
	survived := w.survivors(append(refs, moreRefs...)...)

	first := w.push(files{"most.yaml": "", "few.yaml": "", "kept.yaml": configMap("kept", "2")}).is("Held", "12 deletions", "pruneLimit").fields["held-prune"]
	w.has("ConfigMap/kept", "data/key", "2")
	if token := w.push(files{"kept.yaml": kept}).is("Held").fields["held-prune"]; token != first {
		t.Errorf("a commit that does not touch the hold changed its token")
	}
	w.restart(nil).is("Held", "12 deletions")
	// Three alone would be under the limit.
	w.push(files{"most.yaml": most}).is("Held", "3 deletions")

	w.ask("root", "approve-prune", first)
	w.await("root", "Held", "approve-prune", "")
	w.awaitEvent("$NS-system", "ApprovalRefused")
	survived()

	w.approve("")
	w.awaitGone(moreRefs...)
	w.await("", "Synced", "held-prune", "")
	w.has(refs[0], "data/key", "1")
}

func TestPruneLimitNeedsBothCountAndPercent(t *testing.T) {
	w := newWorld(t)
	a, aRefs := configMaps("a", 3)
	b, bRefs := configMaps("b", 3)
	c, _ := configMaps("c", 2)
	w.deploy(files{"holdfast.yaml": settings("pruneLimit: {count: 2, percent: 40}"), "kept.yaml": kept, "a.yaml": a, "b.yaml": b, "c.yaml": c})
	w.push(files{"a.yaml": ""}).is("Synced") // 3 of 9
	w.absent(aRefs...)
	w.push(files{"c.yaml": ""}).is("Synced") // 2 of 6
	survived := w.survivors(bRefs...)
	w.push(files{"b.yaml": ""}).is("Held", "3 of 4")
	survived()
}

func TestWhatHoldsDataNeedsConsent(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "data.yaml": documents(
		claim("data", ""), claim("allowed", "", allow), claim("allowed-live", ""), volume("$NS"),
		configMap("confirm", "1", "holdfast.dev/prune: confirm"), configMap("argo", "1", "argocd.argoproj.io/sync-options: Prune=confirm"),
		configMap("owner", "1"), configMap("grandparent", "1"), configMap("plain", "1"),
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: $NS}, spec: {replicas: 0, selector: {matchLabels: {app: db}},
		  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
		  volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
		  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}}}`,
	)})
	w.create(claim("child", ""), claim("grandchild", ""), configMap("parent", "1"))
	w.own("PersistentVolumeClaim/child", "owner")
	w.own("PersistentVolumeClaim/grandchild", "parent")
	w.own("ConfigMap/parent", "grandparent")
	held := []string{"PersistentVolumeClaim/data", "PersistentVolume/$NS", "ConfigMap/confirm", "ConfigMap/argo",
		"ConfigMap/owner", "ConfigMap/grandparent", "StatefulSet/db"}
	survived := w.survivors(held...)

	w.push(files{"data.yaml": "", "holdfast.yaml": settings("pruneLimit: {count: 100}")}).is("Held", "8 deletions")
	w.awaitText("root", "data.held", "it may hold data", "it owns PersistentVolumeClaim "+w.name+"/grandchild", "need confirmation")
	w.awaitGone("ConfigMap/plain", "PersistentVolumeClaim/allowed")

	w.annotate("PersistentVolumeClaim/allowed-live", "holdfast.dev/prune", "allow")
	w.awaitGone("PersistentVolumeClaim/allowed-live")
	w.awaitText("root", "message", "7 deletions")
	survived()

	// Deleting a held object by hand is consent too.
	w.delete("ConfigMap/argo")
	w.awaitText("root", "message", "6 deletions")
	w.approve("root")
	w.awaitGone(held...)
	w.await("root", "Synced")
}

// own makes a ConfigMap the owner of an object.
func (w *world) own(ref, owner string) {
	w.t.Helper()
	w.patchAs("operator", ref, fmt.Sprintf(`{metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: %s, uid: %q}]}}`, owner, w.uid("ConfigMap/"+owner)))
}

func TestNamespaceIsHeldOnlyForWhatIsNotPrunedWithIt(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "spaces.yaml": documents(
		namespace("$NS-clean"), deployment("$NS-clean/web", "replicas: 1,", ""), service("$NS-clean/web", "ports: [{port: 80}]"),
		namespace("$NS-shared"), configMap("$NS-shared/ours", "1"),
		namespace("$NS-data"), claim("$NS-data/data", ""),
	)})
	w.create(secret("$NS-shared/theirs", "a: b"))
	w.eventually(func() string { return unless(len(w.list("Pod", "$NS-clean", "")) == 1, "no pod yet") })
	survived := w.survivors("Namespace/$NS-shared", "Secret/$NS-shared/theirs", "Namespace/$NS-data", "PersistentVolumeClaim/$NS-data/data")

	w.push(files{"spaces.yaml": ""}).is("Held", "3 deletions")
	w.awaitText("root", "data.held", "it holds Secret "+w.name+"-shared/theirs", "it holds PersistentVolumeClaim")
	w.absent("ConfigMap/$NS-shared/ours")
	w.awaitGone("Namespace/$NS-clean")
	survived()

	w.approve("root")
	w.awaitGone("Namespace/$NS-shared", "Namespace/$NS-data")
}

func TestConsentForANamespaceIsNoneForAProtectedObjectInIt(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "space.yaml": documents(namespace("$NS-a", allow), claim("$NS-a/data", "", never))})
	survived := w.survivors("Namespace/$NS-a", "PersistentVolumeClaim/$NS-a/data")
	w.push(files{"space.yaml": ""}).is("Held", "marked never to be pruned")
	w.approve("root")
	survived()
}

func TestANamespaceIsHeldForADefaultAccountThatGitDeclares(t *testing.T) {
	w := newWorld(t)
	account := "{apiVersion: v1, kind: ServiceAccount, " + meta("$NS-a/default", nil) + ", imagePullSecrets: [{name: registry}]}"
	w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b, dependsOn: [a]}"), "a/kept.yaml": kept, "a/space.yaml": namespace("$NS-a"), "b/account.yaml": account})
	survived := w.survivors("Namespace/$NS-a", "ServiceAccount/$NS-a/default")
	w.push(files{"a/space.yaml": ""}).is("Held", "it holds ServiceAccount")
	survived()
}

func TestCRDIsHeldForInstancesThatAreNotPrunedWithIt(t *testing.T) {
	w := newWorld(t)
	gadgets := crdWith("$NS.example.com", "Gadget", []string{"v1"})
	w.deploy(files{"kept.yaml": kept, "crds.yaml": documents(widgetCRD(), widget("ours", ""),
		gadgets, `{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: ours, namespace: $NS}}`)})
	w.create(widget("theirs", ""))
	survived := w.survivors(widgetCRDRef, "Widget/theirs")
	w.push(files{"crds.yaml": ""}).is("Held", "1 deletion", "it holds Widget "+w.name+"/theirs")
	w.absent("Widget/ours")
	w.awaitGone("CustomResourceDefinition/gadgets.$NS.example.com")
	survived()
}

func TestOtherToolsRootObjectsAreHeld(t *testing.T) {
	w := newWorld(t)
	var crds, roots, refs []string
	for group, kind := range map[string]string{"helm.toolkit.fluxcd.io": "HelmRelease", "kustomize.toolkit.fluxcd.io": "Kustomization", "argoproj.io": "Application"} {
		crds = append(crds, crdWith(group, kind, []string{"v1"}))
		roots = append(roots, fmt.Sprintf("{apiVersion: %s/v1, kind: %s, %s}", group, kind, meta("root", nil)))
		refs = append(refs, kind+"/root")
	}
	w.deploy(files{"crds.yaml": documents(crds...), "roots.yaml": documents(roots...)})
	survived := w.survivors(refs...)
	w.push(files{"roots.yaml": ""}).is("Held", "3 deletions", "uninstalls")
	survived()
}

func TestRemovalsAreHeldWhileAnApplyFailsAndCanBeApproved(t *testing.T) {
	w := newWorld(t)
	const port = "type: NodePort, ports: [{port: 80, nodePort: 30001}]"
	w.deploy(files{"kept.yaml": kept, "service.yaml": service("old", port)})
	uid := w.uid("Service/old")
	w.push(files{"service.yaml": service("new", port), "kept.yaml": configMap("kept", "2")}).is("Failed", "already allocated", "1 deletion held")
	w.has("Service/old", "metadata/uid", uid)
	w.has("ConfigMap/kept", "data/key", "2")

	w.approve("root")
	w.await("root", "Synced")
	w.has("Service/new", "spec/ports/0/nodePort", "30001")
	w.absent("Service/old")
}
