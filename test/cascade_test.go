package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestNamespaceStaysWhenWhatIsInItCannotBeRead(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "a.yaml": documents(namespace("$NS-a"), claim("$NS-a/data", ""), namespace("$NS-b", allow), claim("$NS-b/data", ""))})
	w.stop()
	survived := w.survivors("Namespace/$NS-a", "Namespace/$NS-b")
	proxied, _ := w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/persistentvolumeclaims/data") {
			http.Error(rw, "broken", http.StatusInternalServerError)
			return
		}
		forward.ServeHTTP(rw, r)
	})
	w.start(proxied)
	w.push(files{"a.yaml": ""}).is("Failed", "cannot delete it")
	survived()
}

func TestWhatACommitAddsDoesNotExcuseWhatItRemovesAfterACrash(t *testing.T) {
	w := newWorld(t)
	old, refs := configMaps("old", 15)
	added, _ := configMaps("new", 60)
	w.deploy(files{"a.yaml": old})
	w.stop()
	survived := w.survivors(refs...)
	g := &guillotine{land: true}
	proxied, _ := w.proxy(g.intercept)
	g.arm(10)
	w.commit(files{"a.yaml": added})
	w.start(proxied)
	<-g.fallen
	w.restart(g.flights.Wait).is("Held", "15 of 15")
	survived()
}

func TestGarbageCollectionDoesNotBypassTheGuards(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": documents(kept, secret("declared", "a: b")), "a.yaml": documents(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}`,
		configMap("sealed", "1"), configMap("parent", "1"), configMap("protected", "1", never))})
	w.create(namespace("$NS-owned"))
	w.patchAs("operator", "Namespace/$NS-owned", fmt.Sprintf(
		`{metadata: {ownerReferences: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $NS, uid: %q}]}}`, w.uid("ClusterRole/$NS")))
	w.own("Secret/declared", "sealed")
	w.own("ConfigMap/protected", "parent")
	survived := w.survivors("Namespace/$NS-owned", "Secret/declared", "ConfigMap/protected")
	w.restart(func() { w.commit(files{"a.yaml": ""}) }).is("Held")
	w.awaitText("root", "data.held", "it owns Namespace", "it owns Secret")
	w.sync()
	w.absent("ConfigMap/parent")
	w.has("ConfigMap/protected", "metadata/ownerReferences", "")
	survived()
}

func TestMergedObjectIsNotDeletedAfterALostStore(t *testing.T) {
	w := newWorld(t)
	w.create(configMap("theirs", "1"))
	w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("theirs", "2", "holdfast.dev/apply: merge")})
	survived := w.survivors("ConfigMap/theirs")
	w.restart(func() { w.delete("Secret/$NS-system/$NS.root.store") }).is("Synced")
	w.push(files{"a.yaml": ""}).is("Synced")
	survived()
}

func TestHoldForAFailingApplyShowsTheOtherReasonsAndSlipsNothingThrough(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1"), "b.yaml": documents(configMap("b", "1"), claim("data", ""))})
	survived := w.survivors("ConfigMap/a", "ConfigMap/b")
	w.push(files{"b.yaml": configMap("nowhere/b", "1")}).is("Failed", "it may hold data; not every object")
	w.push(files{"a.yaml": "", "b.yaml": configMap("local", "1", `config.kubernetes.io/local-config: "true"`)}).is("Held", "3 deletions", "renders nothing")
	survived()
}

func TestProtectionThatWasNeverWrittenStillShelters(t *testing.T) {
	w := newWorld(t)
	const once = "holdfast.dev/apply: once"
	w.deploy(files{"kept.yaml": kept, "a.yaml": documents(namespace("$NS-a", allow), claim("$NS-a/data", "", once))})
	w.push(files{"a.yaml": documents(namespace("$NS-a", allow), claim("$NS-a/data", "", once, never))}).is("Synced")
	survived := w.survivors("Namespace/$NS-a")
	w.push(files{"a.yaml": ""}).is("Held", "marked never to be pruned")
	survived()
}

func TestOperatorThatLeavesACommitLaterWaitsToo(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"crd.yaml": widgetCRD(), "widget.yaml": widget("a", ""), "operator.yaml": documents(deployment("operator", "replicas: 0,", ""),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, `+meta("operator", nil)+`, rules: [{apiGroups: [$NS.example.com], resources: [widgets], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, `+meta("operator", nil)+`,
		  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}, subjects: [{kind: ServiceAccount, name: default}]}`)})
	w.patchAs("operator", "Widget/a", "{metadata: {finalizers: [example.com/cleanup]}}")
	survived := w.survivors("Deployment/operator", "Role/operator", "RoleBinding/operator")
	w.push(files{"widget.yaml": ""}).is("Synced")
	w.push(files{"operator.yaml": ""}).is("Synced", "whose finalizer may need it")
	survived()
	w.annotate("Deployment/operator", "holdfast.dev/prune", "allow")
	w.awaitGone("Deployment/operator", "Role/operator")
}
