package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func idle(name, pod, container string, annotations ...string) string {
	return workload("Deployment", name, "replicas: 0,", pod, container, annotations...)
}

const admin = "serviceAccountName: admin,"

func TestADroppedServiceAccountGoesInOneRollout(t *testing.T) {
	w := newWorld(t)
	w.applyAs("kustomize-controller", idle("flux", admin, ""))
	w.createAs("terraform", idle("unknown", admin, ""))
	w.deploy(files{"a.yaml": documents(idle("ours", admin, ""), idle("flux", "", ""), idle("unknown", admin, "")), "alias.yaml": idle("alias", "serviceAccount: a,", "")})
	w.has("Deployment/flux", podSpec+"serviceAccountName", "admin")
	w.has("Deployment/ours", "metadata/generation", "1")

	w.commit(files{"a.yaml": documents(idle("ours", "", ""), idle("flux", "", "args: [new],"), idle("unknown", "", ""))})
	w.says(w.cli(1, "diff", w.repo.Dir), "-      serviceAccountName: admin", "-      serviceAccount: admin")
	w.sync().is("Synced")
	for _, name := range []string{"ours", "flux", "unknown"} {
		w.has("Deployment/"+name, podSpec+"serviceAccountName", "")
		w.has("Deployment/"+name, podSpec+"serviceAccount", "")
	}
	w.has("Deployment/ours", "metadata/generation", "2")

	// Here only the reply shows that the old name has won.
	w.push(files{"alias.yaml": idle("alias", "serviceAccount: b,", "")}).is("Synced")
	w.has("Deployment/alias", podSpec+"serviceAccountName", "b")

	w.kubectl("", "set", "serviceaccount", "deployment/ours", "admin")
	w.awaitField("Deployment/ours", podSpec+"serviceAccountName", "")
}

func TestARolesRulesGoWhenItBeginsOrCeasesToBeAggregated(t *testing.T) {
	w := newWorld(t)
	role := func(fields string) files {
		return files{"a.yaml": "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-role}, " + fields + "}"}
	}
	const ref, from = "ClusterRole/$NS-role", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {%s: 'true'}}]}"
	w.deploy(role(fmt.Sprintf(from, "rbac.authorization.k8s.io/aggregate-to-edit")))
	w.eventually(func() string { return unless(w.field(ref, "rules/0/verbs/0") != "", "nothing is aggregated") })
	w.push(role("")).is("Synced")
	w.has(ref, "rules/0/verbs/0", "")
	w.push(role("rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]")).is("Synced")
	w.push(role(fmt.Sprintf(from, "example.com/nothing"))).is("Synced")
	w.has(ref, "rules/0/verbs/0", "")
}

func TestADroppedFieldGoesAlsoIfAScriptOwnsIt(t *testing.T) {
	w := newWorld(t)
	const report = "holdfast.dev/drift: report"
	w.deploy(files{"a.yaml": configMapWith("a", "key: a, same: a, taken: a", report)})
	w.patchAs("script", "ConfigMap/a", "{data: {same: edited, taken: theirs}}")
	w.patchAs("script", "ConfigMap/a", "{data: {same: a}}")
	w.push(files{"a.yaml": configMapWith("a", "key: a", report)}).is("Synced")
	// To drop a field is also how people leave it to whoever sets it.
	w.has("ConfigMap/a", "data", `{"key":"a","taken":"theirs"}`)
}

func TestAFieldThatTheServerKeepsIsResetOrNamed(t *testing.T) {
	w := newWorld(t)
	const port = "ports: [{port: 80}],"
	w.deploy(files{
		"headless.yaml": service("headless", port+"clusterIP: None"),
		"dual.yaml":     service("dual", port+"ipFamilyPolicy: PreferDualStack"),
		"fixed.yaml":    service("fixed", "type: NodePort, clusterIP: 10.96.0.21, ports: [{port: 80, nodePort: 30021}]"),
	})
	w.push(files{"dual.yaml": service("dual", port), "fixed.yaml": service("fixed", "type: NodePort, "+port)}).is("Synced")
	w.has("Service/dual", "spec/ipFamilyPolicy", "SingleStack")
	w.has("Service/fixed", "spec/clusterIP", "10.96.0.21")
	w.has("Service/fixed", "spec/ports/0/nodePort", "30021")
	w.edit("Service/dual", "{spec: {ipFamilyPolicy: PreferDualStack}}")
	w.awaitField("Service/dual", "spec/ipFamilyPolicy", "SingleStack")

	survived, uid := w.survivors("Service/headless"), w.uid("Service/headless")
	w.push(files{"headless.yaml": service("headless", port)}).is("Failed", "spec.clusterIP is immutable", "holdfast.dev/recreate")
	w.push(files{"kept.yaml": kept}).is("Failed", "spec.clusterIP is immutable")
	w.absent("ConfigMap/kept")
	w.push(files{"headless.yaml": service("headless", port+"type: LoadBalancer")}).is("Failed", "spec.clusterIPs is immutable")
	survived()
	w.push(files{"headless.yaml": service("headless", port, recreate)}).is("Synced")
	w.awaitRecreated("Service/headless", uid)
	if w.field("Service/headless", "spec/clusterIP") == "None" {
		t.Errorf("the Service is still headless")
	}
}

func TestAFieldThatAWebhookKeepsIsNamedAndOneThatItAddsStays(t *testing.T) {
	w := newWorld(t)
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		switch {
		case r.Kind.Kind == "Deployment" && r.Operation == admissionv1.Create:
			return verdict{patch: `[{"op": "add", "path": "/spec/template/spec/hostname", "value": "` + r.Name + `"}]`}
		case r.Name == "a" && strings.Contains(string(r.OldObject.Raw), `"sticky":"x"`):
			return verdict{patch: `[{"op": "add", "path": "/data/sticky", "value": "x"}]`}
		}
		return verdict{}
	})
	w.deploy(files{"web.yaml": idle("web", admin, ""), "a.yaml": configMapWith("a", "key: a, sticky: x")})
	w.push(files{"web.yaml": idle("web", "", "")}).is("Synced")
	w.has("Deployment/web", podSpec+"serviceAccountName", "")
	w.has("Deployment/web", podSpec+"hostname", "web")

	w.push(files{"a.yaml": configMapWith("a", "key: a")}).is("Failed", "data.sticky is immutable")
	w.restart(nil).is("Failed", "data.sticky is immutable")
}

func TestWithoutDryRunsTheWriteGoesOnAndNamesItsDoubt(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"web.yaml": idle("web", admin, "")})
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if *r.DryRun {
			return verdict{refusal: "no dry runs"}
		}
		return verdict{}
	})
	w.push(files{"web.yaml": idle("web", "", "args: [new],")}).is("Synced", "still has its earlier spec.template.spec.serviceAccountName", "no dry runs")
	w.has("Deployment/web", mainContainer+"args/0", "new")
}

func TestOnlyWhatIsInTheWayGivesWay(t *testing.T) {
	w := newWorld(t)
	const at = "/" + mainContainer
	budget := func(spec string) string {
		return "{apiVersion: policy/v1, kind: PodDisruptionBudget, " + meta("budget", nil) + ", spec: {" + spec + " selector: {}}}"
	}
	union := gadgetCRD(`properties: {size: {type: string}, note: {type: string}, disk: {type: string}, bucket: {type: string}},
	  x-kubernetes-validations: [{rule: "!has(self.disk) || !has(self.bucket)", message: "one store only"}]`)
	w.deploy(files{"crd.yaml": union, "a.yaml": documents(
		idle("probe", "", ""), idle("limit", "", "resources: {requests: {cpu: 1}},"), idle("variable", "", "env: [{name: A}],"), budget(""), gadget("g", "size: s"),
		idle("merged", "volumes: [{name: t}],", "", "holdfast.dev/apply: merge"), workload("StatefulSet", "db", "replicas: 0,", "", ""),
	)})
	w.patchAs("operator", "Deployment/probe", "[{op: add, path: "+at+"livenessProbe, value: {httpGet: {port: 80}, periodSeconds: 7}}, {op: add, path: "+at+"workingDir, value: /w}]")
	w.patchAs("operator", "Deployment/limit", "[{op: add, path: "+at+"resources/limits, value: {cpu: 1}}, {op: add, path: "+at+"workingDir, value: /w}]")
	w.patchAs("operator", "Deployment/variable", "[{op: add, path: "+at+"env/0/value, value: x}, {op: add, path: "+at+"env/-, value: {name: B}}]")
	w.patchAs("operator", "PodDisruptionBudget/budget", "{spec: {minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}}")
	w.applyAs("operator", gadget("g", "disk: d, note: m"))
	survived := w.survivors("Deployment/probe", "Gadget/g", "StatefulSet/db")

	w.commit(files{"a.yaml": documents(
		idle("probe", "", "livenessProbe: {tcpSocket: {port: 80}},"), idle("limit", "", "resources: {requests: {cpu: 2}},"),
		idle("variable", "", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],"), budget("maxUnavailable: 1,"), gadget("g", "size: s, bucket: b"),
		idle("merged", "volumes: [{name: t, configMap: {name: c}}],", "", "holdfast.dev/apply: merge"),
		workload("StatefulSet", "db", "replicas: 0, updateStrategy: {type: OnDelete},", "", ""),
	)})
	w.says(w.cli(1, "diff", w.repo.Dir), "others' fields are removed: spec.disk", "-      - emptyDir: {}")
	w.sync().is("Synced")
	survived()
	w.has("Deployment/probe", mainContainer+"livenessProbe/httpGet", "")
	w.has("Deployment/probe", mainContainer+"livenessProbe/periodSeconds", "7")
	w.has("Deployment/probe", mainContainer+"workingDir", "/w")
	w.has("Deployment/limit", mainContainer+"resources", `{"requests":{"cpu":"2"}}`)
	w.has("Deployment/limit", mainContainer+"workingDir", "/w")
	w.has("Deployment/variable", mainContainer+"env/0/value", "")
	w.has("Deployment/variable", mainContainer+"env/1/name", "B")
	w.has("PodDisruptionBudget/budget", "spec", `{"maxUnavailable":1,"selector":{},"unhealthyPodEvictionPolicy":"AlwaysAllow"}`)
	w.has("Gadget/g", "spec", `{"bucket":"b","note":"m","size":"s"}`)
	w.has("Deployment/merged", podSpec+"volumes/0/emptyDir", "")
	w.has("StatefulSet/db", "spec/updateStrategy", `{"type":"OnDelete"}`)
}

func TestNothingGivesWayToAnInvalidManifestOrInAnIgnoredField(t *testing.T) {
	w := newWorld(t)
	const ignore = "holdfast.dev/ignore-fields: /spec/template/spec/containers/*/resources/limits"
	w.deploy(files{"a.yaml": idle("a", "", "resources: {requests: {cpu: 1}},"), "b.yaml": idle("b", "", "resources: {requests: {cpu: 1}},", ignore, recreate)})
	for _, ref := range []string{"Deployment/a", "Deployment/b"} {
		w.patchAs("operator", ref, "[{op: add, path: /"+mainContainer+"resources/limits, value: {cpu: 1}}]")
	}
	survived := w.survivors("Deployment/b")
	w.push(files{"a.yaml": idle("a", "dnsPolicy: Typo,", "resources: {requests: {cpu: 2}},")}).is("Failed", "Typo")
	w.push(files{"a.yaml": idle("a", "", "resources: {requests: {cpu: 1}},"), "b.yaml": idle("b", "", "resources: {requests: {cpu: 2}},", ignore, recreate)}).is("Failed", "cpu limit")
	w.has("Deployment/a", mainContainer+"resources/limits/cpu", "1")
	w.has("Deployment/b", mainContainer+"resources/limits/cpu", "1")
	survived()
}

func TestDiffNamesOnlyWhatAnAdoptionRemoves(t *testing.T) {
	w := newWorld(t)
	objects := func(stale string) []string {
		return []string{
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS, labels: {team: a}}, data: {key: a, " + stale + "}}",
			service("web", "ports: [{port: 80}]"), idle("web", "", "ports: [{containerPort: 80}],"),
		}
	}
	for _, manifest := range objects("stale: b") {
		w.createAs("helm", manifest)
	}
	w.deploy(files{"kept.yaml": kept})
	w.commit(files{"a.yaml": documents(objects("")...)})
	out := w.cli(1, "diff", w.repo.Dir)
	w.says(out, "others' fields are removed: data.stale", "-  stale: b")
	if n := strings.Count(out, "removed"); n != 1 {
		t.Errorf("%d objects are said to lose fields:\n%s", n, out)
	}
}

func TestNoMoreOfAnInjectedContainerGoesThanIsInTheWay(t *testing.T) {
	w := newWorld(t)
	const shared = "volumes: [{name: shared, emptyDir: {}}],"
	w.deploy(files{"web.yaml": idle("web", shared, "")})
	w.patchAs("injector", "Deployment/web", `[{op: add, path: /`+podSpec+`volumes/-, value: {name: own, emptyDir: {}}},
	  {op: add, path: /`+podSpec+`initContainers, value: [{name: injected, image: i, volumeMounts: [{name: own, mountPath: /a}, {name: shared, mountPath: /b}]}]}]`)
	w.push(files{"web.yaml": workload("Deployment", "web", "replicas: 0, strategy: {type: Recreate},", "terminationGracePeriodSeconds: 5,", "")}).is("Synced")
	w.has("Deployment/web", podSpec+"initContainers/0/volumeMounts", `[{"mountPath":"/a","name":"own"}]`)
	w.awaitEvent("$NS-system", "FieldsRemoved", "initContainers[injected].volumeMounts[/b] of injector")
}

func TestWhatOthersHaveFilledInOutlastsTheChangesBesideIt(t *testing.T) {
	w := newWorld(t)
	large := strings.Repeat("x", 600_000)
	account := func(fields string, annotations ...string) string {
		return "{apiVersion: v1, kind: ServiceAccount, " + meta("a", annotations) + ", " + fields + "}"
	}
	w.deploy(files{"large.yaml": configMapWith("large", "key: a"), "a.yaml": documents(
		service("web", "type: NodePort, ports: [{name: http, port: 80}]"), idle("dns", "", "ports: [{containerPort: 53}],"),
		account("imagePullSecrets: []", "holdfast.dev/ignore-fields: /imagePullSecrets"),
	)})
	nodePort := w.field("Service/web", "spec/ports/0/nodePort")
	w.patchAs("operator", "ConfigMap/large", "{data: {only: "+large+"}}")
	w.patchAs("operator", "ServiceAccount/a", "{imagePullSecrets: [{name: theirs}]}")
	w.patchAs("operator", "Deployment/dns", "[{op: add, path: /"+mainContainer+"ports/-, value: {containerPort: 53, protocol: UDP}}]")

	w.push(files{"a.yaml": documents(service("web", "type: NodePort, externalTrafficPolicy: Local, ports: [{name: web, port: 80}]"), idle("dns", "", ""), account(""))}).is("Synced")
	w.has("Service/web", "spec/ports/0/nodePort", nodePort)
	w.has("ServiceAccount/a", "imagePullSecrets/0/name", "theirs")
	w.has("Deployment/dns", mainContainer+"ports", `[{"containerPort":53,"protocol":"UDP"}]`)
	w.push(files{"large.yaml": configMapWith("large", "key: "+large)}).is("Failed", "Too long")
	w.has("ConfigMap/large", "data/only", large)
}

func TestAnAdoptionThatRestartsThePodsTakesTheLeftoversAlong(t *testing.T) {
	w := newWorld(t)
	const cpu = "resources: {requests: {cpu: 0.5}},"
	w.applyAs("kustomize-controller", idle("changed", admin, ""))
	w.applyAs("kustomize-controller", idle("respelt", admin, cpu))
	w.deploy(files{"a.yaml": documents(idle("changed", "", "args: [new],"), idle("respelt", "", cpu))})
	w.has("Deployment/changed", podSpec+"serviceAccountName", "")
	w.has("Deployment/respelt", podSpec+"serviceAccountName", "admin")
}

func TestAWriteThatLandedUnseenAndWasRevertedLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"web.yaml": idle("web", "", "")})
	var killed atomic.Bool
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if r.Name == "web" && !*r.DryRun && killed.CompareAndSwap(false, true) {
			w.agent.Send(syscall.SIGSTOP)
		}
		return verdict{}
	})
	w.commit(files{"web.yaml": idle("web", admin, "")})
	w.ask("", "sync-requested", "now")
	w.awaitField("Deployment/web", podSpec+"serviceAccountName", "admin")
	w.agent.Kill()
	w.commit(files{"web.yaml": idle("web", "", "")})
	if code := w.once(); code != 0 {
		t.Errorf("the agent exited with %d", code)
	}
	w.has("Deployment/web", podSpec+"serviceAccountName", "")
}
