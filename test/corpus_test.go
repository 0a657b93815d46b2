//go:build corpus

package test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func corpus(t *testing.T) string {
	dir := os.Getenv("HOLDFAST_CORPUS")
	if dir == "" {
		t.Fatal("HOLDFAST_CORPUS is not set")
	}
	return dir
}

func TestCorpusSyncsOnAnEmptyCluster(t *testing.T) {
	for _, c := range []struct{ name, project, path, remove, probe string }{
		{"kube-prometheus, plain", "kube-prometheus", "manifests", "", "Prometheus/monitoring/k8s"},
		{"kube-prometheus, kustomization", "kube-prometheus", ".", "", "Prometheus/monitoring/k8s"},
		{"online-boutique, plain", "online-boutique", "base", "base/kustomization.yaml", "Deployment/default/frontend"},
		{"online-boutique, kustomization", "online-boutique", ".", "", "Deployment/default/frontend"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newIsolatedWorld(t)
			w.must(os.CopyFS(w.repo.Dir, os.DirFS(filepath.Join(corpus(t), c.project))))
			if c.remove != "" {
				w.commit(files{c.remove: ""})
			}
			w.deploy(nil, "--path", c.path, fastPolls)
			w.has(c.probe, "metadata/labels/holdfast.dev~1unit", "root")
			if strings.Contains(w.log(), "SyncFailed") {
				t.Errorf("the first attempt failed")
			}
			w.settle()
			w.await("", "Synced", "drift", "")

			w.agent.Kill()
			since := w.tally()
			w.start("--path", c.path, fastPolls)
			w.awaitPolls(1)
			w.sync().is("Synced")
			w.settle()
			w.none("write after a restart", since.managedWrites())
		})
	}
}

func TestCorpusRendersAsKustomizeDoes(t *testing.T) {
	t.Parallel()
	kustomize, err := sandbox.Tool("kustomize")
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	err = filepath.WalkDir(corpus(t), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Base(path) != "kustomization.yaml" {
			return err
		}
		want, err := exec.CommandContext(t.Context(), kustomize, "build", filepath.Dir(path)).Output()
		// Most components do not build on their own, with either program.
		if have, stderr, code := holdfast(t, nil, "render", filepath.Dir(path)); have != string(want) || (code == 0) != (err == nil) {
			t.Errorf("%s renders differently: %s", path, stderr)
		}
		compared++
		return nil
	})
	if err != nil || compared == 0 {
		t.Fatalf("compared %d kustomizations: %v", compared, err)
	}
}
