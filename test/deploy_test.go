package test

import (
	"os"
	"strings"
	"testing"
)

// The agent manages its own manifests here, and a commit then drops them all.
func TestInstallManifestsApplyAndTheAgentNeverDeletesItself(t *testing.T) {
	w := newIsolatedWorld(t)
	w.must(os.CopyFS(w.file("repo/base"), os.DirFS("../deploy")))
	w.create(namespace("holdfast-system"), secret("holdfast-system/git", "bearerToken: token"))
	flags := []string{"--name=holdfast", "--namespace=holdfast-system", "--secret=git"}
	w.commit(files{
		"kustomization.yaml": `{resources: [base, more.yaml], namespace: holdfast-system,
		  patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/envFrom", "value": [{"configMapRef": {"name": "holdfast-flags"}}]}]'}],
		  configMapGenerator: [{name: holdfast-flags, literals: [HOLDFAST_REPO=https://example.com/x.git], options: {disableNameSuffixHash: true}}]}`,
		"more.yaml": documents(secret("git", "bearerToken: token"), configMap("other", "1"),
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: extra}}`,
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: extra},
			  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: extra}, subjects: [{kind: ServiceAccount, name: holdfast, namespace: holdfast-system}]}`),
	})
	if code := w.once(flags...); code != 0 {
		t.Fatalf("exit code %d, want 0", code)
	}
	w.eventually(func() string {
		return unless(len(w.list("Pod", "holdfast-system", "")) == 1, "the restricted Pod Security level admits no pod")
	})

	survived := w.survivors("Namespace/holdfast-system", "Deployment/holdfast-system/holdfast", "ServiceAccount/holdfast-system/holdfast",
		"ClusterRoleBinding/holdfast-system.holdfast", "ClusterRoleBinding/extra", "ClusterRole/extra", "Secret/holdfast-system/git",
		"ConfigMap/holdfast-system/holdfast-flags", "Secret/holdfast-system/holdfast.root.store")
	w.commit(files{"kustomization.yaml": "", "more.yaml": "", "base": "", "kept.yaml": configMap("kept", "1")})
	if code := w.once(flags...); code != 0 || !strings.Contains(w.log(), "the agent itself needs it") {
		t.Fatalf("exit code %d, want 0 and the reason in the log", code)
	}
	survived()
	w.absent("ConfigMap/holdfast-system/other")

	w.commit(files{"store.yaml": secret("holdfast-system/holdfast.root.store", "head: gone")})
	if code := w.once(flags...); code != 1 || !strings.Contains(w.log(), "its own status or store") {
		t.Errorf("exit code %d for a manifest over the store, want 1 and the reason", code)
	}
}
