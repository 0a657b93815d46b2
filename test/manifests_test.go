package test

import (
	"fmt"
	"strings"
)

// These builders return manifests in YAML's flow style. Each extra argument is
// one annotation, as "key: value".

func meta(name string, annotations []string) string {
	namespace := "$NS"
	if before, after, ok := strings.Cut(name, "/"); ok {
		namespace, name = before, after
	}
	return fmt.Sprintf("metadata: {name: %s, namespace: %s, annotations: {%s}}", name, namespace, strings.Join(annotations, ", "))
}

func documents(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

func settings(body string) string { return "apiVersion: holdfast.dev/v1\nkind: Config\n" + body }

func namespace(name string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: {%s}}}", name, strings.Join(annotations, ", "))
}

func configMap(name, value string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, %s, data: {key: %q}}", meta(name, annotations), value)
}

func configMapWith(name, data string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, %s, data: {%s}}", meta(name, annotations), data)
}

// configMaps returns n ConfigMaps named prefix0, prefix1 and so on, with their references.
func configMaps(prefix string, n int) (manifest string, refs []string) {
	manifests := make([]string, n)
	for i := range manifests {
		manifests[i], refs = configMap(fmt.Sprint(prefix, i), "1"), append(refs, fmt.Sprint("ConfigMap/", prefix, i))
	}
	return documents(manifests...), refs
}

func secret(name, stringData string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, %s, stringData: {%s}}", meta(name, nil), stringData)
}

// deployment takes more fields for its spec and its container, each followed by a comma.
func deployment(name, spec, container string, annotations ...string) string {
	app := name[strings.Index(name, "/")+1:]
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, %s, spec: {%s selector: {matchLabels: {app: %s}},
	  template: {metadata: {labels: {app: %[3]s}}, spec: {containers: [{%s name: main, image: "example.com/app:1"}]}}}}`,
		meta(name, annotations), spec, app, container)
}

// workload takes more fields for its spec, its pod and its container, each followed by a comma.
func workload(kind, name, spec, pod, container string, annotations ...string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, %s, spec: {%s selector: {matchLabels: {app: %s}},
	  template: {metadata: {labels: {app: %[4]s, tier: back}}, spec: {%s containers: [{%s name: main, image: "example.com/app:1"}]}}}}`,
		kind, meta(name, annotations), spec, name, pod, container)
}

const podSpec = "spec/template/spec/"

const mainContainer = "spec/template/spec/containers/0/"

func service(name, spec string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, %s, spec: {selector: {app: web}, %s}}", meta(name, annotations), spec)
}

func job(name, spec, image string, annotations ...string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, %s, spec: {%s backoffLimit: 0,
	  template: {metadata: {labels: {app: %s}}, spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}}}`,
		meta(name, annotations), spec, name, image)
}

func claim(name, spec string, annotations ...string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, %s,
	  spec: {%s accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, meta(name, annotations), spec)
}

func storageClass(name string) string {
	return "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: " + name + "}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}"
}

func volume(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s},
	  spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /nowhere}}}`, name)
}

func autoscaler(target string) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, %s,
	  spec: {minReplicas: 1, maxReplicas: 20, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}}`, meta(target, nil), target)
}

// crdWith defines a namespaced kind. Each version has a spec with the given string fields.
func crdWith(group, kind string, versions []string, fields ...string) string {
	var properties, served []string
	for _, field := range fields {
		properties = append(properties, field+": {type: string}")
	}
	for i, version := range versions {
		served = append(served, fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
		  spec: {type: object, properties: {%s}}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}`,
			version, i == 0, strings.Join(properties, ", ")))
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %ss.%s},
	  spec: {group: %[2]s, scope: Namespaced, names: {kind: %s, plural: %[1]ss}, versions: [%[4]s]}}`,
		strings.ToLower(kind), group, kind, strings.Join(served, ", "))
}

// gadgetCRD defines a namespaced kind whose spec has the given schema.
func gadgetCRD(spec string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NS.example.com},
	  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
	    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, ` + spec + `}}}}}]}}`
}

func gadget(name, spec string) string {
	return strings.Replace(widget(name, spec), "Widget", "Gadget", 1)
}

const widgetCRDRef = "CustomResourceDefinition/widgets.$NS.example.com"

func widgetCRD(fields ...string) string {
	return crdWith("$NS.example.com", "Widget", []string{"v1"}, append(fields, "size")...)
}

func widget(name, spec string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: $NS.example.com/v1, kind: Widget, %s, spec: {%s}}", meta(name, annotations), spec)
}

// deadAPIService registers an API whose backend never comes.
func deadAPIService(group string) string {
	return fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%s}, spec: {group: %[1]s, version: v1,
	  groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: $NS, name: nowhere}}}`, group)
}
