package test

import (
	"os"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// cli runs a command about the world's agent, as the administrator.
func (w *world) cli(want int, args ...string) string {
	w.t.Helper()
	return w.cliAs(w.cluster.Kubeconfig, want, args...)
}

func (w *world) cliAs(kubeconfig string, want int, args ...string) string {
	w.t.Helper()
	for i := range args {
		args[i] = w.expand(args[i])
	}
	stdout, stderr, code := holdfast(w.t, []string{"KUBECONFIG=" + kubeconfig, "HOLDFAST_NAME=" + w.name, "HOLDFAST_NAMESPACE=" + w.system()}, args...)
	if code != want {
		w.t.Fatalf("holdfast %v: exit code %d, want %d\n%s%s", args, code, want, stdout, stderr)
	}
	return stdout + stderr
}

func (w *world) says(output string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, w.expand(part)) {
			w.t.Fatalf("want %q in:\n%s", part, output)
		}
	}
}

func TestInstallUpgradeAndUninstall(t *testing.T) {
	w := newWorld(t)
	const agent, binding = "Deployment/$NS-new/$NS", "ClusterRoleBinding/$NS-new.$NS"
	install := func(want int, args ...string) string {
		t.Helper()
		return w.cli(want, append([]string{"install", "--namespace=$NS-new", "--timeout=0"}, args...)...)
	}
	w.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", w.file("key"))
	w.says(install(2, "--repo=https://example.com/x.git"), "--image")
	w.says(install(2, "--repo=.", "--image=i"), "not a local path")
	w.says(install(2, "--repo=https://example.com/x.git", "--image=i", "--monitoring"), "install its CRD")
	w.absent("Namespace/$NS-new")

	all := []string{"--repo=https://git:hunter2@example.com/x.git", "--path=prod", "--image=example.com/holdfast:1", "--ha",
		"--verify-key-file=" + w.file("key.pub"), "--sops-key-file=" + w.file("key"), "--webhook-token-file=" + w.file("key.pub")}
	w.says(install(2, append(all, "--export", "--suspended")...), "does not go with --export")
	exported := install(0, append(all, "--export", "--monitoring")...)
	w.says(exported, "kind: PodDisruptionBudget", "name: $NS-webhook", `job="$NS-metrics"`, "left out: the Secret $NS-new/$NS-git")
	if strings.Contains(exported, "holdfast-system") || strings.Contains(exported+install(0, append(all, "--suspended")...)+w.field(agent, "spec")+w.field(agent, "metadata"), "hunter2") {
		t.Errorf("a password or the default namespace shows:\n%s", exported)
	}
	w.has("ConfigMap/$NS-new/$NS", "metadata/annotations/holdfast.dev~1suspend", "true")
	w.says(w.cli(2, "diff", "--namespace=$NS-new"), "has not reported yet")
	w.has("Namespace/$NS-new", "metadata/labels/pod-security.kubernetes.io~1enforce", "restricted")
	w.eventually(func() string {
		return unless(len(w.list("Pod", "$NS-new", "")) == 2, "the restricted level admits no two pods")
	})
	w.edit("Secret/$NS-new/$NS-signers", "{stringData: {old.sshpub: x}}")
	w.kubectl("", "set", "env", "--namespace=$NS-new", "deployment/$NS", "HOLDFAST_REF=hotfix")
	install(0, "--ref=", "--verify-key-file="+w.file("key.pub"))
	if have := w.field(agent, "spec") + w.field("Secret/$NS-new/$NS-signers", "data"); strings.Contains(have, "hotfix") || strings.Contains(have, "old.sshpub") {
		t.Errorf("something old stays: %s", have)
	}
	w.survivors(binding)
	kept := w.survivors("Secret/$NS-new/$NS-git", "Secret/$NS-new/$NS-signers", "Secret/$NS-new/$NS-sops", "ConfigMap/$NS-new/$NS", "Namespace/$NS-new")

	w.says(install(1, "--image=example.com/holdfast:2", "--ha=false", "--timeout=2s"), "the agent is not running", "available")
	w.says(w.field(agent, "spec/template"), "holdfast:2", `"prod"`, "$NS-signers", "HOLDFAST_WEBHOOK_LISTEN")
	w.absent("PodDisruptionBudget/$NS-new/$NS")

	w.cli(0, "uninstall", "--namespace=$NS-new")
	w.absent(agent, binding, "Service/$NS-new/$NS-webhook", "ServiceAccount/$NS-new/$NS")
	kept()
	w.cli(0, "uninstall", "--namespace=$NS-new", "--purge")
	w.absent("Secret/$NS-new/$NS-git", "ConfigMap/$NS-new/$NS")
	w.says(w.cli(2, "uninstall", "--namespace=$NS-new"), "there is no agent")

	w.create(strings.Replace(deployment("web", "", ""), "annotations", "labels: {app.kubernetes.io/instance: web}, annotations", 1))
	survived := w.survivors("Deployment/web")
	w.cli(2, "uninstall", "--namespace=$NS", "--name=web")
	survived()
	w.says(w.cli(0, "install", "--export", "--repo=https://example.com/x.git", "--image=i", "--name=123", "--namespace=shop"), "name: shop\n", "name: shop.123\n", `name: "123"`)
}

// Azure DevOps and Bitbucket hand out clone URLs with a user and no password.
func TestInstallingAgainKeepsTheCredentials(t *testing.T) {
	w := newWorld(t)
	const repo, stored = "--repo=https://org@example.com/x.git", "Secret/$NS-system/$NS-git"
	install := func(want int, args ...string) string {
		t.Helper()
		return w.cli(want, append([]string{"install", "--image=i", "--timeout=0"}, args...)...)
	}
	has := func(login string) {
		t.Helper()
		if have := w.decoded(stored, "username") + ":" + w.decoded(stored, "password"); have != login {
			t.Fatalf("the login is %s, want %s", have, login)
		}
	}
	for name, content := range map[string][]byte{"one": []byte("one"), "two": []byte("two"), "ca": w.cluster.Config.CAData} {
		w.must(os.WriteFile(w.file(name), content, 0o600))
	}
	install(0, "--repo=https://first-token@example.com/x.git")
	install(0, "--repo=https://second-token@example.com/x.git")
	has("second-token:x-oauth-basic")
	install(0, repo, "--password-file="+w.file("one"))
	install(0, repo)
	install(0, repo, "--ca-file="+w.file("ca"))
	has("org:one")
	install(0, "--password-file="+w.file("two"))
	has("org:two")
	w.says(w.decoded(stored, "ca.crt"), "CERTIFICATE")

	w.says(install(0, "--repo=https://example.org/x.git"), "given for another host")
	install(0, "--repo=https://third-token@example.net/x.git")
	has("third-token:x-oauth-basic")
	w.run("COSIGN_PASSWORD=", "cosign", "generate-key-pair", "--output-key-prefix="+w.file("cosign"))
	w.says(install(2, "--repo=oci://example.com/x", "--verify-identity=issuer=a,subject=b", "--verify-key-file="+w.file("cosign.pub")), "does not go with")

	w.says(install(2, repo, "--secret=mine", "--password-file="+w.file("one")), "--secret names a Secret of yours")
	install(0, repo, "--secret=mine")
	install(0, repo)
	pod := w.field("Deployment/$NS-system/$NS", "spec/template")
	w.says(pod, `"mine"`)
	// OpenShift's restricted-v2 admits only a user from the namespace's own range.
	if strings.Contains(pod, "runAsUser") {
		t.Errorf("the pod asks for a user: %s", pod)
	}
}

func TestAConfinedAgentNeedsNoClusterWideRights(t *testing.T) {
	w := newWorld(t)
	w.create(namespace("$NS-b"))
	w.delete("ClusterRoleBinding/$NS-admin")
	w.awaitReadable("namespaces", false)
	w.cli(0, "install", "--repo="+w.url, "--image=i", "--watch-namespaces=$NS,$NS-b", "--timeout=0")
	w.awaitReadable("namespaces", false)
	if bindings := w.list("ClusterRoleBinding", "", "app.kubernetes.io/instance=$NS"); len(bindings) > 0 {
		t.Fatalf("it is bound by %s", bindings[0].GetName())
	}
	w.deploy(files{"a.yaml": documents(configMap("a", "1"), configMap("$NS-b/b", "1"), deployment("web", "replicas: 0,", ""))},
		"--watch-namespaces=$NS,$NS-b", "--leader-elect", "--deployment=$NS")
	w.await("", "Synced", "health", "Healthy", "message", "")
	w.awaitField("Deployment/$NS-system/$NS", "metadata/annotations/holdfast.dev~1state", "Synced")
	w.edit("ConfigMap/$NS-b/b", "{data: {key: edited}}")
	w.awaitField("ConfigMap/$NS-b/b", "data/key", "1")
	w.push(files{"a.yaml": documents(configMap("a", "1"), configMap("default/$NS", "1"))}).is("Failed", "manages only objects in", "--watch-namespaces")
	w.push(files{"a.yaml": configMap("a", "1")}).is("Synced")
	w.absent("ConfigMap/$NS-b/b", "Deployment/web")

	w.stop()
	w.survivors("RoleBinding/$NS-b/$NS-system.$NS")
	w.delete("Deployment/$NS-system/$NS")
	w.cli(0, "uninstall")
	w.absent("RoleBinding/$NS-b/$NS-system.$NS")
	w.cli(0, "install", "--timeout=0")
	w.absent("ClusterRoleBinding/$NS-system.$NS")
	w.survivors("RoleBinding/$NS-b/$NS-system.$NS")
}

// tokenFor returns a kubeconfig for a new ServiceAccount with the given rules in the agent's namespace.
func (w *world) tokenFor(name, rules string) string {
	w.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: `+name+`, namespace: $NS-system}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: `+name+`, namespace: $NS-system}, rules: [`+rules+`]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: `+name+`, namespace: $NS-system},
		  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: `+name+`}, subjects: [{kind: ServiceAccount, name: `+name+`}]}`)
	token, err := w.cluster.Client.CoreV1().ServiceAccounts(w.system()).CreateToken(w.t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.must(err)
	config := *w.config
	config.BearerToken = token.Status.Token
	w.must(sandbox.WriteKubeconfig(w.file(name), &config))
	return w.file(name)
}

func TestTheInstallManifestsBuildWithKustomize(t *testing.T) {
	w := newWorld(t)
	w.must(os.CopyFS(w.file("repo/deploy"), os.DirFS("../deploy")))
	w.commit(files{"all/kustomization.yaml": "{resources: [../deploy], components: [../deploy/components/ha, ../deploy/components/webhook, ../deploy/components/monitoring]}"})
	w.says(w.run("kustomize", "build", "all"), "replicas: 2", "containerPort: 9292", "kind: ServiceMonitor", "holdfast.json")
	if confined := w.run("kustomize", "build", "deploy/confined"); strings.Contains(confined, "Cluster") || !strings.Contains(confined, "kind: Deployment") {
		t.Errorf("the confined variant is:\n%s", confined)
	}
}
