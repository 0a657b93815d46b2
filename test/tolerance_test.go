package test

import (
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Client-side kubectl apply accepts each of these, which the test shows first.
func TestRepeatedItemsAreAcceptedAndTheLastWins(t *testing.T) {
	w := newWorld(t)
	const pod = "imagePullSecrets: [{name: a}, {name: a}], hostAliases: [{ip: 192.0.2.1, hostnames: [a]}, {ip: 192.0.2.1, hostnames: [b]}],"
	const ports = "ports: [{containerPort: 53, name: a}, {containerPort: 53, protocol: UDP}, {containerPort: 53, protocol: TCP, name: b}],"
	const env = "env: [{name: P, value: /a}, {name: B, value: '$(P) $$(P)'}, {name: P, value: '$(P):/b'}, {name: C}],"
	others := []string{
		"{apiVersion: v1, kind: ServiceAccount, " + meta("a", nil) + ", secrets: [{name: a}, {name: a}]}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS, finalizers: [example.com/a, example.com/a]}}",
		"{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, " + meta("a", nil) + ", addressType: IPv4, endpoints: [{addresses: [192.0.2.1, 192.0.2.1]}]}",
		"{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: $NS.example.com}, spec: {volumeLifecycleModes: [Persistent, Persistent]}}",
		`{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: $NS}, spec: {priorityLevelConfiguration: {name: global-default},
		  rules: [{subjects: [{kind: User, user: {name: $NS}}], nonResourceRules: [{verbs: [get, get], nonResourceURLs: [/a, /a]}]}]}}`,
		gadgetCRD(`properties: {size: {type: string}}, x-kubernetes-validations: [{rule: has(self.size)}, {rule: has(self.size)}]`),
	}
	all := documents(append(others, idle("new", pod, ports+env))...)
	w.kubectl("---\n"+all, "create", "--dry-run=server", "-f-")
	w.kubectl(idle("adopted", pod, ports+env), "apply", "--field-manager=unknown", "-f-")
	template := w.field("Deployment/adopted", "spec/template")

	w.deploy(files{"a.yaml": all, "adopted.yaml": idle("adopted", pod, ports+env)})
	w.has("Deployment/new", mainContainer+"env", `[{"name":"B","value":"/a $$(P)"},{"name":"P","value":"/a:/b"},{"name":"C"}]`)
	w.has("Deployment/new", mainContainer+"ports", `[{"containerPort":53,"protocol":"UDP"},{"containerPort":53,"name":"b","protocol":"TCP"}]`)
	w.has("Deployment/new", podSpec+"hostAliases", `[{"hostnames":["a","b"],"ip":"192.0.2.1"}]`)
	w.awaitText("root", "data.notices", "a.yaml:", "and 1 more: spec.template.spec.containers[main].env[P] is there more than once", "hostAliases[192.0.2.1]", "secrets[a]")
	w.says(w.cliAs("", 0, "check", w.repo.Dir), "notice: a.yaml:", "env[P] is there more than once")

	// The adoption restarts no pod, and nor does a repair or a change outside the template.
	w.push(files{"adopted.yaml": idle("adopted", pod, ports+env, "note: a")}).is("Synced")
	w.edit("Deployment/adopted", "{metadata: {annotations: {note: b}}}")
	w.awaitField("Deployment/adopted", "metadata/annotations/note", "a")
	w.has("Deployment/adopted", "spec/template", template)
	w.patchAs("script", "Deployment/adopted", "[{op: replace, path: /"+mainContainer+"env/2/value, value: edited}]")
	w.awaitField("Deployment/adopted", mainContainer+"env", w.field("Deployment/new", mainContainer+"env"))
	w.push(files{"adopted.yaml": idle("adopted", "", "")}).is("Synced")
	for _, path := range []string{podSpec + "hostAliases", podSpec + "imagePullSecrets", mainContainer + "ports", mainContainer + "env"} {
		w.has("Deployment/adopted", path, "")
	}

	// What validation refuses stays refused.
	w.push(files{"adopted.yaml": idle("adopted", "volumes: [{name: t}, {name: t}],", "")}).is("Failed", "duplicate")
}

func TestNullInACustomResourceIsAbsentUnlessAllowed(t *testing.T) {
	w := newWorld(t)
	crd := gadgetCRD(`properties: {text: {type: string}, list: {type: array, items: {type: object, properties: {names: {type: array, items: {type: string}}}}},
	  labels: {type: object, additionalProperties: {type: string}}, policy: {type: object, properties: {a: {type: string}, b: {type: string, default: b}}},
	  maybe: {type: array, nullable: true, items: {type: string}}, values: {type: object, x-kubernetes-preserve-unknown-fields: true}}`)
	const nulls = "text: null, list: null, labels: null, policy: null, maybe: null, values: {a: null}"
	w.deploy(files{"crd.yaml": crd, "a.yaml": gadget("a", nulls), "b.yaml": gadget("b", "list: [{names: null}], labels: {a: a, b: null}, policy: {a: a}")})
	w.kubectl(gadget("oracle", nulls), "create", "-f-")
	w.has("Gadget/oracle", "spec", `{"maybe":null,"values":{"a":null}}`)
	w.has("Gadget/a", "spec", w.field("Gadget/oracle", "spec"))
	w.has("Gadget/b", "spec", `{"labels":{"a":"a"},"list":[{}],"policy":{"a":"a","b":"b"}}`)

	w.push(files{"b.yaml": gadget("b", nulls)}).is("Synced")
	w.has("Gadget/b", "spec", w.field("Gadget/oracle", "spec"))
	w.edit("Gadget/a", "{spec: {text: edited}}")
	w.awaitField("Gadget/a", "spec/text", "")
}

// Calico's API server has this rule.
const noVersionOnCreate = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    resourceRules: [{apiGroups: ["", apps, batch], apiVersions: [v1], operations: [CREATE], resources: [configmaps, deployments, jobs]}]},
  validations: [{expression: "!has(object.metadata.resourceVersion)", message: must not be set for a Create request}]}}`

func TestCreationWorksWhereAResourceVersionIsRefused(t *testing.T) {
	w := newWorld(t)
	w.create(noVersionOnCreate,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}`)
	w.eventually(func() string {
		obj, api := w.parse(configMap("probe", "1"))
		obj.SetResourceVersion("1")
		_, err := api.Apply(t.Context(), "probe", obj, metav1.ApplyOptions{FieldManager: "test", DryRun: []string{metav1.DryRunAll}})
		return unless(err != nil, "the policy is not in force")
	})
	// Someone creates this one between the agent's two tries.
	var raced atomic.Bool
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		isPlainCreate := r.Operation == admissionv1.Create && !strings.Contains(string(r.Object.Raw), "resourceVersion")
		if r.Name == "raced" && isPlainCreate && raced.CompareAndSwap(false, true) {
			w.create(configMap("raced", "theirs"))
		}
		return verdict{}
	})
	w.deploy(files{"kept.yaml": kept, "web.yaml": idle("web", "", "args: [a],"), "raced.yaml": configMap("raced", "ours", "holdfast.dev/apply: once")})
	w.has("ConfigMap/raced", "data/key", "theirs")
	w.has("ConfigMap/kept", "metadata/managedFields/0/operation", "Apply")
	w.has("ConfigMap/kept", "metadata/managedFields/1", "")
	w.has("Deployment/web", "metadata/generation", "1")

	w.commit(files{"new.yaml": configMap("new", "1"), "web.yaml": idle("web", "", "")})
	w.says(w.cli(1, "diff", w.repo.Dir), "create")
	w.sync().is("Synced")
	w.has("Deployment/web", mainContainer+"args", "")
	uid := w.uid("ConfigMap/new")
	w.delete("ConfigMap/new")
	w.awaitRecreated("ConfigMap/new", uid)
	w.push(files{"new.yaml": "", "raced.yaml": ""}).is("Synced")
	w.absent("ConfigMap/new")
	w.has("ConfigMap/raced", "data/key", "theirs")
}
