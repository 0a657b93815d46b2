package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

var (
	repositories   = schema.GroupVersionResource{Group: "source.toolkit.fluxcd.io", Version: "v1", Resource: "gitrepositories"}
	kustomizations = schema.GroupVersionResource{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Resource: "kustomizations"}
	helmReleases   = schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}
)

const fluxSystem = "flux-system"

// flux is the controllers that a workload needs, with one GitRepository and a Kustomization for each unit.
type flux struct {
	peer
	addresses []string
}

func newFlux(t *trial) subject { return &flux{peer: newPeer(t, *fluxDir, fluxSystem)} }

func (f *flux) prepare(ctx context.Context) (err error) {
	objects := []*unstructured.Unstructured{parse(fmt.Sprintf(
		`{apiVersion: %s, kind: GitRepository, metadata: {name: flux-system, namespace: %s}, spec: {url: %q, ref: {branch: main}, interval: 1h}}`, repositories.GroupVersion(), fluxSystem, f.URL))}
	for _, dir := range f.paths {
		objects = append(objects, parse(fmt.Sprintf(`{apiVersion: %s, kind: Kustomization, metadata: {name: %s, namespace: %s},
  spec: {path: %q, prune: true, interval: 1h, retryInterval: 2s, sourceRef: {kind: GitRepository, name: flux-system}}}`, kustomizations.GroupVersion(), path.Base(dir), fluxSystem, dir)))
	}
	f.addresses, err = sandbox.FreeAddresses(ctx, 1)
	return errors.Join(err, f.install(ctx, objects))
}

func (f *flux) start() error {
	if err := os.MkdirAll(f.File("artifacts"), 0o700); err != nil {
		return err
	}
	controllers := map[string][]string{
		"source-controller":    {"--storage-path=" + f.File("artifacts"), "--storage-addr=" + f.addresses[0], "--storage-adv-addr=" + f.addresses[0]},
		"kustomize-controller": {"--concurrent=20", "--requeue-dependency=1s"},
	}
	if f.Releases == sandbox.Declared {
		controllers["source-controller"] = append(controllers["source-controller"], "--concurrent=20")
		controllers["helm-controller"] = controllers["kustomize-controller"]
	}
	for name, flags := range controllers {
		env := []string{"KUBECONFIG=" + f.SubjectKubeconfig, "RUNTIME_NAMESPACE=" + fluxSystem}
		if err := f.run(name, filepath.Join(f.dir, name), env, append(flags, "--metrics-addr=0", "--health-addr=0")...); err != nil {
			return err
		}
	}
	return nil
}

func (f *flux) sync(ctx context.Context) error {
	err := f.start()
	if close(f.started); err != nil {
		return err
	}
	if err := f.awaitApplied(ctx); err != nil || f.Releases != sandbox.Declared {
		return err
	}
	return f.awaitAll(ctx, helmReleases, f.Apps, func(release *unstructured.Unstructured) bool {
		history, _, _ := unstructured.NestedSlice(release.Object, "status", "history")
		return len(history) > 0
	})
}

func (f *flux) awaitApplied(ctx context.Context) error {
	return f.awaitAll(ctx, kustomizations, len(f.paths), func(k *unstructured.Unstructured) bool {
		revision, _, _ := unstructured.NestedString(k.Object, "status", "lastAppliedRevision")
		return revision == "main@sha1:"+f.revision
	})
}

func (f *flux) trigger(ctx context.Context, _ string) error {
	patch := control.Annotations{"reconcile.fluxcd.io/requestedAt": time.Now().Format(time.RFC3339Nano)}.Patch()
	if _, err := f.Client.Dynamic.Resource(repositories).Namespace(fluxSystem).Patch(ctx, fluxSystem, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	return f.awaitApplied(ctx)
}

// restart waits for its dry run of each object, since it renders for a while without a request.
func (f *flux) restart(ctx context.Context) error {
	from := len(f.Requests())
	if err := f.start(); err != nil {
		return err
	}
	return rig.Await(ctx, "Flux", time.Second, func(context.Context) (bool, error) {
		return len(slices.DeleteFunc(f.Requests()[from:], func(r sandbox.Request) bool { return !strings.Contains(r.URI, "dryRun") })) >= len(f.manifests), nil
	})
}
