package test

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

const recreate = `holdfast.dev/recreate: "true"`

func invalidCommit() files {
	return files{
		"kept.yaml":  configMap("kept", "2"),
		"typo.yaml":  deployment("typo", "replica: 1,", ""),
		"range.yaml": "\n" + service("range", "ports: [{port: 70000}]"),
		"old.yaml":   "",
	}
}

func TestPreflightReportsEveryInvalidObjectAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "old.yaml": configMap("old", "1")})
	since := w.tally()
	w.push(invalidCommit()).is("Failed", "typo.yaml:1", ".spec.replica: field not declared in schema", "range.yaml:2", "70000")
	w.none("write", since.managedWrites())
	uid := w.uid("ConfigMap/old")
	w.delete("ConfigMap/old")
	w.awaitRecreated("ConfigMap/old", uid)
}

func TestOnErrorContinueAppliesTheRest(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": settings("defaults: {onError: continue}"), "kept.yaml": kept, "old.yaml": configMap("old", "1")})
	survived := w.survivors("ConfigMap/old")
	w.push(invalidCommit()).is("Failed", "typo.yaml", "range.yaml")
	w.has("ConfigMap/kept", "data/key", "2")
	survived()
}

func TestPreflightNeverBlocksAValidCommit(t *testing.T) {
	w := newWorld(t)
	quota := func(n int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, %s, spec: {hard: {count/deployments.apps: "%d"}}}`, meta("quota", nil), n)
	}
	w.deploy(files{"quota.yaml": quota(0)})
	w.awaitField("ResourceQuota/quota", "status/hard/count~1deployments.apps", "0")
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if *r.DryRun {
			return verdict{refusal: "no dry runs", code: 422}
		}
		return verdict{}
	})
	revision := w.commit(files{"quota.yaml": quota(1), "more.yaml": documents(
		deployment("web", "replicas: 0,", ""), configMap("a", "1"), namespace("$NS-new"), configMap("$NS-new/a", "1"),
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, namespace: $NS}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: $NS}, spec: {serviceAccountName: runner, containers: [{name: c, image: i}]}}`,
	)})
	w.sync()
	w.await("", "Synced", "applied-revision", revision)

	// Repair gets by without its dry run too.
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitField("ConfigMap/a", "data/key", "1")
}

func TestNewCRDFieldAndItsFirstUseInOneCommit(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"crd.yaml": widgetCRD(), "a.yaml": widget("a", "size: s")})
	w.push(files{"crd.yaml": widgetCRD("colour"), "a.yaml": widget("a", "size: s, colour: red")}).is("Synced")
	w.has("Widget/a", "spec/colour", "red")
}

func TestKindInstalledLaterNeedsNoCommit(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"kept.yaml": kept, "a.yaml": widget("a", "size: s")})
	w.start()
	w.await("", "Failed").is("Failed", "a.yaml:1", "does not serve the kind Widget")
	w.has("ConfigMap/kept", "data/key", "1")
	w.create(widgetCRD())
	w.await("", "Synced")
	w.has("Widget/a", "spec/size", "s")
}

func TestPermissionGrantedLaterNeedsNoCommit(t *testing.T) {
	w := newWorld(t)
	role := func(resources string) string {
		return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS},
		  rules: [{apiGroups: [""], resources: [configmaps, secrets, events], verbs: ["*"]},
		    {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}, %s]}`, resources)
	}
	w.applyAs("admin", role(""))
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
	  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}, subjects: [{kind: ServiceAccount, name: $NS, namespace: $NS-system}]}`)
	w.delete("ClusterRoleBinding/$NS-admin")
	w.awaitReadable("services", false)
	w.awaitReadable("secrets", true)
	w.commit(files{"kept.yaml": kept, "a.yaml": configMap("a", "1"), "service.yaml": service("web", "ports: [{port: 80}]")})
	w.start()
	w.await("", "Failed").is("Failed", "forbidden")

	// Without the right to watch, that kind's drift goes unseen, and no other's.
	w.applyAs("admin", role(`{apiGroups: [""], resources: [services], verbs: [get, create, patch]}`))
	w.await("", "Synced")
	w.awaitText("", "message", "Service objects", "cannot be watched")
	w.edit("ConfigMap/kept", "{data: {key: edited}}")
	w.awaitField("ConfigMap/kept", "data/key", "1")
	w.push(files{"a.yaml": ""}).is("Synced")
	w.absent("ConfigMap/a")

	w.edit("Service/web", "{spec: {selector: {app: other}}}")
	w.applyAs("admin", role(`{apiGroups: [""], resources: [services], verbs: ["*"]}`))
	w.awaitField("Service/web", "spec/selector/app", "web")
	w.await("", "Synced", "message", "")
}

func TestImmutableFieldIsNamedAndRecreatedOnlyOnRequest(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"job.yaml": job("migrate", "", "v1")})
	survived, uid := w.survivors("Job/migrate"), w.uid("Job/migrate")
	w.push(files{"job.yaml": job("migrate", "", "v2")}).is("Failed", "spec.template is immutable", "holdfast.dev/recreate")
	w.push(files{"kept.yaml": kept}).is("Failed", "spec.template is immutable")
	w.absent("ConfigMap/kept")

	// The update fails only for immutability, and a create would fail too.
	w.push(files{"kept.yaml": "", "job.yaml": job("migrate", "completionMode: Indexed, parallelism: 2,", "v2", recreate)}).is("Failed")
	survived()

	w.push(files{"job.yaml": job("migrate", "", "v2", recreate)}).is("Synced")
	w.awaitRecreated("Job/migrate", uid)
	w.has("Job/migrate", mainContainer+"image", "v2")
}

func TestRecreateDeletesOnlyWhatIsSafeToReplace(t *testing.T) {
	w := newWorld(t)
	w.create(job("stranger", "", "v1"))
	w.deploy(files{"holdfast.yaml": settings("defaults: {onError: continue}"), "a.yaml": documents(
		claim("data", "storageClassName: a,", recreate, allow), job("protected", "", "v1", recreate, never),
		job("unwelcome", "", "v1", recreate), configMap("webhook", "1", recreate), service("invalid", "ports: [{port: 80}]", recreate),
	)})
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		switch {
		case r.Name == "webhook" && r.Operation == admissionv1.Update:
			return verdict{refusal: "field is immutable", code: 422}
		case r.Name == "unwelcome" && r.Operation == admissionv1.Create:
			return verdict{refusal: "no new jobs"}
		}
		return verdict{}
	})
	survived := w.survivors("PersistentVolumeClaim/data", "Job/protected", "Job/unwelcome", "Job/stranger", "ConfigMap/webhook", "Service/invalid")
	w.push(files{"a.yaml": documents(
		claim("data", "storageClassName: b,", recreate, allow), job("protected", "", "v2", recreate, never),
		job("unwelcome", "", "v2", recreate), configMap("webhook", "2", recreate), service("invalid", "ports: [{port: 80, name: immutable_name}]", recreate),
		job("stranger", "", "v2", recreate),
	)}).is("Failed", "6 objects")
	w.awaitText("root", "data.problems", "it may hold data", "never to be pruned", "replacement would be refused", "did not create it")
	survived()
}

func TestStrategyRecreateGetsPastTheDefaultedBlock(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "web.yaml": deployment("web", "replicas: 0,", "")})
	survived := w.survivors("Deployment/web")
	w.push(files{"kept.yaml": configMap("kept", "2"), "web.yaml": deployment("web", "replicas: 0, strategy: {type: Recreate},", "")}).is("Synced")
	w.has("Deployment/web", "spec/strategy", `{"type":"Recreate"}`)
	survived()
}

func TestStaleManagedFieldsVersionIsMended(t *testing.T) {
	w := newWorld(t)
	w.applyAs("admin", crdWith("$NS.example.com", "Widget", []string{"v1", "v1alpha1"}, "size"))
	w.deploy(files{"a.yaml": strings.Replace(widget("a", "size: s"), "/v1", "/v1alpha1", 1)})
	w.stop()
	w.applyAs("admin", widgetCRD())
	w.awaitUnserved("v1alpha1")
	w.restart(func() { w.commit(files{"a.yaml": widget("a", "size: l")}) }).is("Synced")
	w.has("Widget/a", "spec/size", "l")
}

func TestTakeoverRestartsNothingAndLaterRemovalsWork(t *testing.T) {
	app := func(env, probe, data string) string {
		return documents(deployment("web", "replicas: 0,", "env: [{name: A, value: a}, "+env+"], "+probe),
			fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, %s, data: {key: a, %s}}", meta("config", nil), data))
	}
	const env, probe = "{name: B, value: b}", "livenessProbe: {httpGet: {port: 80}},"
	each := func(do func(*world, string, string), manager string) func(*world, string) {
		return func(w *world, manifests string) {
			for manifest := range strings.SplitSeq(manifests, "\n---\n") {
				do(w, manager, manifest)
			}
		}
	}
	for name, install := range map[string]func(*world, string){
		"kubectl apply":               func(w *world, manifests string) { w.kubectl("---\n"+manifests, "apply", "-f-") },
		"kubectl apply --server-side": func(w *world, manifests string) { w.kubectl("---\n"+manifests, "apply", "--server-side", "-f-") },
		"Helm":                        each((*world).createAs, "helm"),
		"Flux":                        each((*world).applyAs, "kustomize-controller"),
		"Argo CD":                     each((*world).createAs, "argocd-controller"),
		"Config Sync":                 each((*world).applyAs, "configsync.gke.io"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			// Git never has the key "stale", nor this pull policy.
			install(w, app(env, probe+"imagePullPolicy: Always,", "extra: b, stale: c"))
			survived, template := w.survivors("Deployment/web", "ConfigMap/config"), w.field("Deployment/web", "spec/template")

			w.deploy(files{"app.yaml": app(env, probe, "extra: b")})
			w.has("Deployment/web", "spec/template", template)
			w.has("ConfigMap/config", "data", `{"extra":"b","key":"a"}`)
			w.has("ConfigMap/config", "metadata/managedFields/1", "")

			w.push(files{"app.yaml": app("", "", "")}).is("Synced")
			w.has("ConfigMap/config", "data", `{"key":"a"}`)
			w.has("Deployment/web", mainContainer+"env", `[{"name":"A","value":"a"}]`)
			w.has("Deployment/web", mainContainer+"livenessProbe", "")
			survived()
		})
	}
}

func TestTakeoverKeepsWhatCannotOrMustNotGo(t *testing.T) {
	w := newWorld(t)
	w.kubectl(secret("filled", "password: by-hand, dropped: x"), "apply", "-f-")
	w.applyAs("kustomize-controller", claim("data", "storageClassName: a,"))
	w.applyAs("kustomize-controller", deployment("web", "replicas: 3,", ""))
	w.deploy(files{"a.yaml": documents(claim("data", ""), deployment("web", "", "")), "secret.yaml": secret("filled", "dropped: x")})
	w.push(files{"secret.yaml": secret("filled", "")}).is("Synced")
	w.has("Secret/filled", "data", `{"password":"YnktaGFuZA=="}`)
	w.has("Secret/filled", "metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration", "")
	w.has("PersistentVolumeClaim/data", "spec/storageClassName", "a")
	w.has("Deployment/web", "spec/replicas", "3")
}

func TestApplyModes(t *testing.T) {
	w := newWorld(t)
	const merge, once, skip = "holdfast.dev/apply: merge", "holdfast.dev/apply: once", "holdfast.dev/apply: skip"
	w.kubectl(`{apiVersion: v1, kind: ConfigMap, metadata: {name: merged}, data: {theirs: x}}`, "apply", "-f-")
	w.create(configMap("once-found", "theirs"))
	all := func(value, laterSkipped string) string {
		return documents(configMap("merged", value, merge), configMap("merge-made", value, merge), configMap("once-made", value, once),
			configMap("once-found", value, once), configMap("skipped", value, skip), configMap("later-skipped", value, laterSkipped))
	}
	w.deploy(files{"kept.yaml": kept, "a.yaml": all("1", "")})
	w.edit("ConfigMap/merge-made", "{data: {key: edited, added: x}}")
	w.edit("ConfigMap/once-made", "{data: {key: edited}}")
	w.awaitField("ConfigMap/merge-made", "data", `{"added":"x","key":"1"}`)

	w.push(files{"a.yaml": all("2", skip)}).is("Synced")
	w.has("ConfigMap/merged", "data", `{"key":"2","theirs":"x"}`)
	w.has("ConfigMap/once-made", "data/key", "edited")
	w.has("ConfigMap/once-found", "data/key", "theirs")
	w.has("ConfigMap/later-skipped", "data/key", "1")
	w.absent("ConfigMap/skipped")

	survived := w.survivors("ConfigMap/merged", "ConfigMap/once-found", "ConfigMap/later-skipped")
	w.push(files{"a.yaml": ""}).is("Synced")
	w.absent("ConfigMap/merge-made", "ConfigMap/once-made")
	survived()
}

func TestAnotherAgentsObjectIsRefusedUntilReleased(t *testing.T) {
	first := newWorld(t)
	second := sharedWorld(t)
	first.deploy(files{"kept.yaml": kept, "a.yaml": configMap("a", "1", never)})
	survived := first.survivors("ConfigMap/a")
	second.commit(files{"a.yaml": configMap(first.name+"/a", "2")})
	second.start()
	second.await("", "Failed").is("Failed", "managed by the Holdfast agent "+first.system()+"/"+first.name)
	first.has("ConfigMap/a", "data/key", "1")

	first.push(files{"a.yaml": ""}).is("Synced")
	second.sync().is("Synced")
	first.has("ConfigMap/a", "data/key", "2")
	survived()
}

func TestManifestsAsPeopleWriteThem(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{
		"holdfast.yaml": settings("defaults: {namespace: $NS}"),
		"exported.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: exported, uid: abc, resourceVersion: "5", creationTimestamp: null}}`,
		"scoped.yaml":   `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, namespace: stamped}}`,
		"secret.yaml":   secret("s", "a: one, b: two"),
		"policy.yaml":   `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p}, spec: {podSelector: {}, ingress: [{}]}}`,
	})
	w.has("NetworkPolicy/p", "spec/ingress", "[{}]")
	survived := w.survivors("ClusterRole/$NS", "ConfigMap/exported")
	w.push(files{"secret.yaml": secret("s", "a: one"), "exported.yaml": configMap("exported", "1"),
		"scoped.yaml": `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}`}).is("Synced")
	w.has("Secret/s", "data", `{"a":"b25l"}`)
	survived()
	w.push(files{"twin.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: exported}}`}).is("Failed", "twin.yaml:1", "exported.yaml:1")
}

func TestPreflightSeesPastANewNamespaceAndAnOldLimitRange(t *testing.T) {
	w := newWorld(t)
	limits := func(cpu string) string {
		return `{apiVersion: v1, kind: LimitRange, ` + meta("limits", nil) + `, spec: {limits: [{type: Container, default: {cpu: ` + cpu + `}}]}}`
	}
	w.deploy(files{"limits.yaml": limits("100m")})
	w.push(files{"a.yaml": documents(namespace("$NS-new"), service("$NS-new/web", "ports: [{port: 70000}]"))}).is("Failed", "70000")
	w.absent("Namespace/$NS-new")
	revision := w.commit(files{"limits.yaml": limits("900m"),
		"a.yaml": `{apiVersion: v1, kind: Pod, ` + meta("p", nil) + `, spec: {containers: [{name: c, image: i, resources: {requests: {cpu: 500m}}}]}}`})
	w.sync()
	w.await("", "Synced", "applied-revision", revision)
}

func TestRecreateKeepsOthersKeysAndReusesItsOwnPort(t *testing.T) {
	w := newWorld(t)
	version := func(secretType, address, serviceName string) files {
		return files{"a.yaml": documents(
			`{apiVersion: v1, kind: Secret, `+meta("shell", []string{recreate})+`, type: `+secretType+`}`,
			service("fixed", "type: NodePort, clusterIP: "+address+", ports: [{port: 80, nodePort: 30002}]", recreate),
			`{apiVersion: apps/v1, kind: StatefulSet, `+meta("db", nil)+`, spec: {replicas: 0, serviceName: `+serviceName+`, selector: {matchLabels: {app: db}},
			  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}}}`,
		)}
	}
	w.commit(files{"holdfast.yaml": settings("defaults: {onError: continue}")})
	w.deploy(version("Opaque", "10.96.0.11", "a"))
	w.patchAs("operator", "Secret/shell", "{stringData: {token: x}}")
	survived := w.survivors("Secret/shell")
	w.push(version("example.com/other", "10.96.0.12", "b")).is("Failed", "2 objects", "keys that git has never declared", "spec.serviceName is immutable")
	w.has("Service/fixed", "spec/clusterIP", "10.96.0.12")
	survived()
}
