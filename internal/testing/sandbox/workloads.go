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
	// Filler, if set, makes each app a unit of plain files, with that many ConfigMaps beside it.
	Filler int
	// Releases, if set, makes each app a release of one chart.
	Releases Releases
}

// Releases says where a workload's releases are written.
type Releases int

// The values of Releases. Declared ones are Flux's HelmReleases, in the one kustomization of the folder cluster.
const (
	NoReleases Releases = iota
	Listed
	Declared
)

const configHead = "apiVersion: holdfast.dev/v1\nkind: Config\nunits:\n"

const helmRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: app-%d, namespace: flux-system}
spec:
  interval: 1h
  releaseName: app-%[1]d
  targetNamespace: %s
  driftDetection: {mode: enabled}
  chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}}
  values: {image: %q}
`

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

// Fill returns the ConfigMaps beside an app.
func (w Workload) Fill(i int) (manifests []string) {
	for n := range w.Filler {
		manifests = append(manifests, fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s-%d, namespace: %s}\ndata: {level: info, region: eu-west-1, retries: '%[2]d'}\n", w.Name(i), n, w.Namespace))
	}
	return manifests
}

// App returns the one file that puts an app at a version.
func (w Workload) App(i, version int) map[string]string {
	file := func(name, content string) map[string]string { return map[string]string{fmt.Sprintf(name, i): content} }
	switch {
	case w.Releases == Listed:
		return file("values/app-%d.yaml", "image: "+w.Image(version)+"\n")
	case w.Releases == Declared:
		return file("cluster/app-%d.yaml", fmt.Sprintf(helmRelease, i, w.Namespace, w.Image(version)))
	case w.Filler > 0:
		return file("apps/app-%d/app.yaml", w.Plain(i, version))
	case w.Fleet:
		return file("apps/app-%d/kustomization.yaml", fmt.Sprintf("resources: [../../base]\nnamePrefix: app-%d-\nimages: [{name: example.com/web, newTag: v%d}]\n", i, version))
	default:
		return file("apps/app-%d.yaml", w.Plain(i, version))
	}
}

// Files returns the whole repository, with every app at one version.
func (w Workload) Files(version int) map[string]string {
	files := map[string]string{}
	switch {
	case w.Releases != NoReleases:
		files = w.chartFiles()
	case w.Filler > 0:
		files["holdfast.yaml"] = configHead + "- path: apps/*\n"
	case w.Fleet:
		files["holdfast.yaml"] = configHead + "- path: apps/*\n"
		files["base/kustomization.yaml"] = "resources: [app.yaml]\n"
		files["base/app.yaml"] = strings.NewReplacer("NAMESPACE", w.Namespace, "NAME", "web", "IMAGE", "example.com/web").Replace(app)
	}
	for i := range w.Apps {
		maps.Copy(files, w.App(i, version))
		if w.Filler > 0 {
			files[fmt.Sprintf("apps/app-%d/settings.yaml", i)] = strings.Join(w.Fill(i), "---\n")
		}
	}
	return files
}

func (w Workload) chartFiles() map[string]string {
	template := strings.NewReplacer("NAMESPACE", w.Namespace, "NAME", `"{{ .Release.Name }}-web"`, "IMAGE", "{{ .Values.image }}").Replace(app)
	files := map[string]string{"chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}\n", "chart/templates/app.yaml": template}
	var units, resources strings.Builder
	for i := range w.Apps {
		fmt.Fprintf(&units, "- {name: app-%d, path: chart, namespace: %s, helm: {valuesFiles: [values/app-%[1]d.yaml]}}\n", i, w.Namespace)
		fmt.Fprintf(&resources, "- app-%d.yaml\n", i)
	}
	if w.Releases == Listed {
		files["holdfast.yaml"] = configHead + units.String()
	} else {
		files["cluster/kustomization.yaml"] = "resources:\n" + resources.String()
	}
	return files
}
