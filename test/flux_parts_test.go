package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestImageAutomationGoesOnWithItsControllersAndSources(t *testing.T) {
	w := newIsolatedWorld(t)
	policy := func(versions string) string {
		return fluxObject("image.toolkit.fluxcd.io/v1", "ImagePolicy", "shop", "policy: {semver: {range: "+versions+"}}")
	}
	controller := func(name string) string {
		return withMetadata(deployment("flux-system/"+name, "replicas: 0,", ""), "labels: {app.kubernetes.io/part-of: flux, app.kubernetes.io/instance: flux-system}")
	}
	w.deploy(files{
		"cluster/flux-system/gotk-components.yaml": documents(namespace("flux-system"), controller("kustomize-controller"), controller("source-controller"), controller("image-reflector-controller"),
			strings.ReplaceAll(toolsCRD("image.toolkit.fluxcd.io", "v1", "ImagePolicy"), "policys", "policies"), toolsCRD("source.toolkit.fluxcd.io", "v1", "GitRepository")),
		"cluster/apps.yaml": documents(pruning("apps", "apps"), teamRepository("https://example.com/team.git", "branch: main")), "apps/policy.yaml": policy("1.x"), "apps/a.yaml": kept,
	}, readingFlux...)
	w.awaitField("ImagePolicy/shop", "spec/policy/semver/range", "1.x")
	w.has("GitRepository/team", "spec/ref/branch", "main")
	survived := w.survivors("Deployment/flux-system/image-reflector-controller", "Deployment/flux-system/source-controller")
	w.absent("Deployment/flux-system/kustomize-controller")
	w.push(files{"apps/policy.yaml": policy("2.x")}).is("Synced")
	w.has("ImagePolicy/shop", "spec/policy/semver/range", "2.x")
	w.push(files{"apps/policy.yaml": ""}).is("Synced")
	w.awaitGone("ImagePolicy/shop")
	survived()
}

func TestAFluxInstancesPatchesOfTheRootAreFollowed(t *testing.T) {
	w := newWorld(t)
	const patch = `[{"op": "add", "path": "/spec/postBuild", "value": {"substitute": {"region": "eu"}}}]`
	w.deploy(files{
		"cluster/instance.yaml": fluxObject("fluxcd.controlplane.io/v1", "FluxInstance", "flux-system/flux",
			fmt.Sprintf("sync: {kind: GitRepository, url: %q, ref: refs/heads/main, path: cluster}, kustomize: {patches: [{target: {kind: Kustomization}, patch: %q}]}", w.url, patch)),
		"cluster/a.yaml": documents(configMap("a", "in ${region}"), pruning("apps", "apps")), "apps/b.yaml": configMap("b", "1"),
	}, readingFlux...)
	w.has("ConfigMap/a", "data/key", "in eu")
	w.has("ConfigMap/b", "data/key", "1")
}

func TestCheckTakesASubfolderForTheArtifactsRoot(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"pushed/cluster/apps.yaml": pruning("apps", "apps"), "pushed/apps/a.yaml": configMap("a", "1")})
	for root, want := range map[string]int{"pushed": 0, ".": 1} {
		if stdout, stderr, code := holdfast(t, nil, "check", "--read=flux", "--root", filepath.Join(w.repo.Dir, root), filepath.Join(w.repo.Dir, "pushed", "cluster")); code != want {
			t.Errorf("with %s it exits with %d: %s%s", root, code, stdout, stderr)
		}
	}
}

func TestAChartsDependencyComesFromGit(t *testing.T) {
	w := newWorld(t)
	other := w.tenant()
	other.commit(files{"charts/part/Chart.yaml": "{apiVersion: v2, name: part, version: 1.2.0}", "charts/part/templates/a.yaml": configMap("part", "{{ .Values.k }}")})
	w.deploy(files{
		"holdfast.yaml":  settings(fmt.Sprintf("units: [{path: db, namespace: $NS, allowRemote: [%q]}]", other.url)),
		"db/Chart.yaml":  fmt.Sprintf("{apiVersion: v2, name: db, version: 1.0.0, dependencies: [{name: part, version: 1.x, repository: 'git+%s@charts?ref=main'}]}", other.url),
		"db/values.yaml": "part: {k: given}",
	})
	w.has("ConfigMap/part", "data/key", "given")
}
