package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

var applications = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}

const argoSystem = "argocd"

// argoCD is Redis, the repo server and the application controller, with an Application for each unit.
type argoCD struct{ peer }

func newArgoCD(t *trial) subject { return &argoCD{newPeer(t, *argoDir, argoSystem)} }

func (a *argoCD) prepare(ctx context.Context) error {
	const own = "namespace: " + argoSystem + ", labels: {app.kubernetes.io/part-of: argocd}"
	objects := []*unstructured.Unstructured{
		parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, " + own + "}}"),
		parse("{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, " + own + "}, stringData: {server.secretkey: unused}}"),
		parse(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default, ` + own + `},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}]}}`),
	}
	for _, dir := range a.paths {
		objects = append(objects, parse(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, %s},
  spec: {project: default, source: {repoURL: %q, targetRevision: main, path: %q}, destination: {name: in-cluster, namespace: %s},
  syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [ServerSideApply=true, ApplyOutOfSyncOnly=true]}}}`,
			path.Base(dir), own, a.URL, dir, rig.Namespace)))
	}
	// It takes its own namespace from the kubeconfig.
	config, err := clientcmd.LoadFromFile(a.SubjectKubeconfig)
	if err != nil {
		return err
	}
	config.Contexts[config.CurrentContext].Namespace = argoSystem
	return errors.Join(clientcmd.WriteToFile(*config, a.SubjectKubeconfig), a.install(ctx, objects))
}

func (a *argoCD) start(ctx context.Context) error {
	addresses, err := sandbox.FreeAddresses(ctx, 4)
	redis, redisErr := exec.LookPath("redis-server")
	kustomize, kustomizeErr := sandbox.Tool("kustomize")
	if err := errors.Join(err, redisErr, kustomizeErr); err != nil {
		return err
	}
	port := func(i int) string { return addresses[i][strings.LastIndex(addresses[i], ":")+1:] }
	run := func(name string, args ...string) error {
		return a.run(name, filepath.Join(a.dir, "argocd"), []string{
			"ARGOCD_BINARY_NAME=argocd-" + name, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "KUBECONFIG=" + a.SubjectKubeconfig, "HOME=" + a.Dir,
			"ARGOCD_PLUGINSOCKFILEPATH=" + a.Dir, "ARGOCD_ASK_PASS_SOCK=" + a.File("ask"), "PATH=" + filepath.Dir(kustomize) + ":" + a.dir + ":" + os.Getenv("PATH"),
		}, append(args, "--redis="+addresses[0])...)
	}
	return errors.Join(
		a.run("redis", redis, nil, "--bind", "127.0.0.1", "--port", port(0), "--save", ""),
		run("repo-server", "--address=127.0.0.1", "--port="+port(1), "--metrics-address=127.0.0.1", "--metrics-port="+port(2), "--disable-tls", "--client-ca-path="),
		run("application-controller", "--repo-server="+addresses[1], "--repo-server-plaintext", "--metrics-port="+port(3), "--app-resync=3600"),
	)
}

func (a *argoCD) sync(ctx context.Context) error {
	err := a.start(ctx)
	if close(a.started); err != nil {
		return err
	}
	return a.awaitApplied(ctx)
}

func (a *argoCD) awaitApplied(ctx context.Context) error {
	return a.awaitAll(ctx, applications, len(a.paths), func(app *unstructured.Unstructured) bool {
		sync, _, _ := unstructured.NestedMap(app.Object, "status", "sync")
		return sync["status"] == "Synced" && sync["revision"] == a.revision
	})
}

// trigger does what its webhook does for Applications that name no paths to watch.
func (a *argoCD) trigger(ctx context.Context, _ string) error {
	patch := control.Annotations{"argocd.argoproj.io/refresh": "normal"}.Patch()
	for _, dir := range a.paths {
		if _, err := a.Client.Dynamic.Resource(applications).Namespace(argoSystem).Patch(ctx, path.Base(dir), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return a.awaitApplied(ctx)
}

func (*argoCD) drifted(context.Context, string) error { return nil }
