package parity

import (
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"
)

// In these, metadata is a name that more fields may follow, as in "a, labels: {team: shop}".

func documents(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

func manifest(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s\n", apiVersion, kind, metadata, rest)
}

// declaration is an object of a tool's, whose spec is laid over some defaults.
func declaration(apiVersion, kind, metadata, defaults, spec string) string {
	asJSON := func(fields string) []byte {
		encoded, err := yaml.YAMLToJSON([]byte("{" + strings.ReplaceAll(fields, "\t", " ") + "}"))
		if err != nil {
			panic(fmt.Sprintf("%s %s: %v", kind, metadata, err))
		}
		return encoded
	}
	merged, _ := jsonpatch.MergePatch(asJSON(defaults), asJSON(spec)) // Both are mappings.
	sorted, _ := yaml.YAMLToJSON(merged)                              // The merge leaves its keys in any order.
	return manifest(apiVersion, kind, metadata, "spec: "+string(sorted))
}

// own puts an object into the scenario's namespace.
func own(metadata string) string { return metadata + ", namespace: $NS" }

func marked(metadata, annotations string) string {
	return metadata + ", annotations: {" + annotations + "}"
}

func namespace(metadata string) string { return manifest("v1", "Namespace", metadata, "") }

func configMap(metadata, data string) string {
	return manifest("v1", "ConfigMap", metadata, "data: {"+data+"}")
}

// value is a ConfigMap in the scenario's namespace, with one key.
func value(metadata, text string) string { return configMap(own(metadata), "k: '"+text+"'") }

func secret(metadata, data string) string {
	return manifest("v1", "Secret", metadata, "stringData: {"+data+"}")
}

func service(metadata, spec string) string {
	return manifest("v1", "Service", own(metadata), "spec: {ports: [{port: 80}], "+spec+"}")
}

// deployment has no pod.
func deployment(metadata, image string) string { return deploymentWith(metadata, "web", 0, image) }

// deploymentWith has pods that become ready, unless their image has "unready" in it.
func deploymentWith(metadata, app string, replicas int, image string) string {
	return manifest("apps/v1", "Deployment", own(metadata), fmt.Sprintf(
		"spec: {replicas: %d, selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: '%s'}]}}}", replicas, app, image))
}

// job succeeds, unless its image is "fails", or is "fails-once" and no earlier pod had it.
func job(metadata, image string) string {
	return manifest("batch/v1", "Job", own(metadata),
		"spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: '"+image+"'}]}}}")
}

func widget(metadata, spec string) string {
	return manifest("example.com/v1", "Widget", own(metadata), "spec: {"+spec+"}")
}

var clusterRole = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS", "rules: []")

// account is a ServiceAccount with one of Kubernetes' own roles in the scenario's namespace.
func account(name, role string) string {
	return documents(manifest("v1", "ServiceAccount", own(name), ""), manifest("rbac.authorization.k8s.io/v1", "RoleBinding", own(name),
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "+role+"}\nsubjects: [{kind: ServiceAccount, name: "+name+", namespace: $NS}]"))
}

func definition(group, version, kind, metadata string) string {
	plural := strings.ToLower(kind) + "s"
	return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group+metadata, fmt.Sprintf(
		"spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [{name: %s, served: true, storage: true, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", group, kind, plural, version))
}

// ownDefinition is a CRD of the scenario's, whose label tells its editions apart.
func ownDefinition(edition string) string {
	return definition("$NS.example.com", "v1", "Gadget", ", labels: {edition: '"+edition+"'}")
}

// chart is the chart "shop" in a folder. Its values are a, b and nested.
func chart(dir string, templates ...string) files {
	return files{
		dir + "/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
		dir + "/values.yaml":        "{a: default, b: default, nested: {x: 1, z: 2}}",
		dir + "/templates/all.yaml": documents(templates...),
	}
}

// showsValues is a template whose ConfigMap has all that its chart was given.
const showsValues = `apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data:
  values: {{ toJson .Values | quote }}
  types: "{{ range $key, $value := .Values }}{{ $key }}={{ kindOf $value }} {{ end }}"
  release: "{{ .Release.Namespace }} {{ .Chart.Version }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}"
`

func helmHook(name, events, image string) string {
	return job(marked(name, "helm.sh/hook: '"+events+"'"), image)
}
