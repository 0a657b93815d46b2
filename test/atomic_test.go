package test

import "testing"

func selecting(name, selector string, annotations ...string) string {
	return "{apiVersion: v1, kind: Service, " + meta(name, annotations) + ", spec: {ports: [{port: 80}], selector: {" + selector + "}}}"
}

func TestAControllersKeyInAnAtomicMapStays(t *testing.T) {
	w := newWorld(t)
	const ref, path = "Service/web", "spec/selector"
	control := func(value string) {
		since := w.tally()
		w.patchAs("rollouts-controller", ref, "{spec: {selector: {hash: "+value+"}}}")
		since.awaitCheck("web")
		w.none("write", since.managedWrites())
	}
	w.deploy(files{"web.yaml": selecting("web", "app: web, tier: a")}, fastPolls)
	control("blue")

	w.edit(ref, "{spec: {selector: {app: edited, more: x, hash: edited}}}")
	w.awaitField(ref, path, `{"app":"web","hash":"blue","tier":"a"}`)
	w.push(files{"web.yaml": selecting("web", "app: next")}).is("Synced")
	w.has(ref, path, `{"app":"next","hash":"blue"}`)

	// By now the server says that the agent alone owns the map.
	w.restart(func() { w.commit(files{"web.yaml": selecting("web", "app: last")}) }).is("Synced")
	w.has(ref, path, `{"app":"last","hash":"blue"}`)
	control("green")
	w.patchAs("rollouts-controller", ref, "{spec: {selector: {app: wrong}}}")
	w.awaitField(ref, path, `{"app":"last","hash":"green"}`)

	control("null")
	w.edit(ref, "{spec: {selector: {hash: green}}}")
	w.awaitField(ref, path, `{"app":"last"}`)
}

func TestAtomicMapsOfOtherKindsAreKeyByKeyToo(t *testing.T) {
	w := newWorld(t)
	policy := func(labels string) string {
		return "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, " + meta("p", nil) + ", spec: {podSelector: {matchLabels: {" + labels + "}}}}"
	}
	crd := gadgetCRD(`properties: {store: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string},
	  x-kubernetes-validations: [{rule: "!('disk' in self && 'bucket' in self)"}]}}`)
	w.createAs("argocd-controller", selecting("adopted", "app: a"))
	w.patchAs("rollouts-controller", "Service/adopted", "{spec: {selector: {hash: blue}}}")
	w.deploy(files{"crd.yaml": crd, "a.yaml": documents(selecting("adopted", "app: a, gone: x"), idle("web", "nodeSelector: {a: a},", ""), policy("a: a"), gadget("g", "store: {a: a}"))})
	w.patchAs("operator", "Deployment/web", "{spec: {template: {spec: {nodeSelector: {pool: x}}}}}")
	w.patchAs("operator", "NetworkPolicy/p", "{spec: {podSelector: {matchLabels: {pool: x}}}}")
	w.patchAs("operator", "Gadget/g", "{spec: {store: {disk: x}}}")

	w.push(files{"a.yaml": documents(selecting("adopted", "app: b"), idle("web", "nodeSelector: {b: b},", ""), policy("b: b"), gadget("g", "store: {bucket: b}"))}).is("Synced")
	w.has("Service/adopted", "spec/selector", `{"app":"b","hash":"blue"}`)
	w.has("Deployment/web", podSpec+"nodeSelector", `{"b":"b","pool":"x"}`)
	w.has("NetworkPolicy/p", "spec/podSelector/matchLabels", `{"b":"b","pool":"x"}`)
	// A key that is in the way of a valid manifest goes, like any field.
	w.has("Gadget/g", "spec/store", `{"bucket":"b"}`)
}

func TestOneKeyOfAnAtomicMapCanBeIgnored(t *testing.T) {
	w := newWorld(t)
	const ignoreColour, ignorePool = "holdfast.dev/ignore-fields: /spec/selector/colour", "holdfast.dev/ignore-fields: /spec/template/spec/nodeSelector/pool"
	all := func(app string) files {
		return files{"a.yaml": documents(selecting("declared", "colour: blue, app: "+app, ignoreColour), selecting("undeclared", "app: "+app, ignoreColour), idle("web", "", "args: ["+app+"],", ignorePool))}
	}
	w.deploy(all("a"))
	w.edit("Deployment/web", "{spec: {template: {spec: {nodeSelector: {pool: x, more: x}}}}}")
	w.awaitField("Deployment/web", podSpec+"nodeSelector", `{"pool":"x"}`)
	for _, ref := range []string{"Service/declared", "Service/undeclared"} {
		w.edit(ref, "{spec: {selector: {colour: green, more: x}}}")
		w.awaitField(ref, "spec/selector", `{"app":"a","colour":"green"}`)
	}
	w.push(all("b")).is("Synced")
	w.has("Service/declared", "spec/selector", `{"app":"b","colour":"green"}`)
	w.has("Service/undeclared", "spec/selector", `{"app":"b","colour":"green"}`)
	w.has("Deployment/web", podSpec+"nodeSelector", `{"pool":"x"}`)
}
