package sandbox

import (
	"fmt"
	"maps"
	"strings"
)

// Workload is a repository of apps, each a ServiceAccount, a Service, a Deployment
// at no replicas, and an Ingress.
type Workload struct {
	Apps      int
	Namespace string
	// Fleet makes each app a unit and an overlay of one base, and not a plain file.
	Fleet bool
}

const app = `apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME, namespace: NAMESPACE}
---
apiVersion: v1
kind: Service
metadata: {name: NAME, namespace: NAMESPACE}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, namespace: NAMESPACE}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: NAME
      containers:
      - name: main
        image: IMAGE
        ports: [{containerPort: 8080}]
        resources: {requests: {cpu: 10m, memory: 32Mi}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: NAME, namespace: NAMESPACE}
spec:
  rules:
  - http:
      paths: [{path: /, pathType: Prefix, backend: {service: {name: NAME, port: {name: http}}}}]
`

// Name is that of an app's objects.
func (Workload) Name(i int) string { return fmt.Sprintf("app-%d-web", i) }

// Image is that of an app at a version.
func (Workload) Image(version int) string { return fmt.Sprint("example.com/web:v", version) }

// Plain returns an app's objects as they are rendered.
func (w Workload) Plain(i, version int) string {
	return strings.NewReplacer("NAMESPACE", w.Namespace, "NAME", w.Name(i), "IMAGE", w.Image(version)).Replace(app)
}

// App returns the one file that puts an app at a version.
func (w Workload) App(i, version int) map[string]string {
	if !w.Fleet {
		return map[string]string{fmt.Sprintf("apps/app-%d.yaml", i): w.Plain(i, version)}
	}
	return map[string]string{fmt.Sprintf("apps/app-%d/kustomization.yaml", i): fmt.Sprintf(
		"resources: [../../base]\nnamePrefix: app-%d-\nimages: [{name: example.com/web, newTag: v%d}]\n", i, version)}
}

// Files returns the whole repository, with every app at one version.
func (w Workload) Files(version int) map[string]string {
	files := map[string]string{}
	if w.Fleet {
		files["holdfast.yaml"] = "apiVersion: holdfast.dev/v1\nkind: Config\nunits:\n- path: apps/*\n"
		files["base/kustomization.yaml"] = "resources: [app.yaml]\n"
		files["base/app.yaml"] = strings.NewReplacer("NAMESPACE", w.Namespace, "NAME", "web", "IMAGE", "example.com/web").Replace(app)
	}
	for i := range w.Apps {
		maps.Copy(files, w.App(i, version))
	}
	return files
}
