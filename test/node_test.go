//go:build node

package test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func TestTheAgentOnARealNode(t *testing.T) {
	archives, _ := filepath.Glob(filepath.Join(os.Getenv("HOLDFAST_IMAGES"), "*.tar"))
	c, err := sandbox.StartNode(t.Context(), filepath.Join(scratch, "node"), archives)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	// The others need the network that the first brings.
	if t.Run("bootstrap", func(t *testing.T) { testBootstrap(t, c) }) {
		t.Run("chart", func(t *testing.T) { testChart(t, c) })
		t.Run("life", func(t *testing.T) { testLife(t, c) })
	}
}

// worldOnNode returns one whose agent is to have only what an installation gives it, and its repository's URL for a pod.
func worldOnNode(t *testing.T, c *sandbox.Cluster) (w *world, url string) {
	w = worldIn(t, c)
	w.delete("ClusterRoleBinding/$NS-admin")
	w.kubectl("", "label", "namespace", "$NS-system", "pod-security.kubernetes.io/enforce=restricted")
	git := httptest.NewUnstartedServer(w.gitHandler)
	w.must(git.Listener.Close())
	git.Listener = must(new(net.ListenConfig).Listen(t.Context(), "tcp", sandbox.NodeAddress+":0"))
	git.Start()
	t.Cleanup(git.Close)
	return w, git.URL + "/repo.git"
}

func testBootstrap(t *testing.T, c *sandbox.Cluster) {
	w, url := worldOnNode(t, c)
	w.commit(files{"a.yaml": configMap("a", "1"), "cni.yaml": fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni, namespace: $NS},
	  spec: {selector: {matchLabels: {app: cni}}, template: {metadata: {labels: {app: cni}}, spec: {hostNetwork: true, tolerations: [{operator: Exists}],
	  initContainers: [{name: install, image: "localhost/shell:one", command: [sh, -c, 'echo "$CONFIG" > /cni/pods.conflist'], env: [{name: CONFIG, value: %q}], volumeMounts: [{name: cni, mountPath: /cni}]}],
	  containers: [{name: main, image: "localhost/pause:one"}], volumes: [{name: cni, hostPath: {path: %q}}]}}}}`, sandbox.NetworkConfig, c.CNIDir())})
	flags := []string{"install", "--repo=" + url, "--image=localhost/holdfast:one"}
	w.says(w.cli(1, append(flags, "--timeout=10s")...), "the agent is not running", "give --bootstrap")
	since := w.tally()
	w.says(w.cli(0, append(flags, "--bootstrap")...), "handing over", "$NS is Synced")
	w.await("", "Synced", "health", "Healthy")
	w.says(w.field("Lease/$NS-system/$NS", "spec/holderIdentity"), w.list("Pod", "$NS-system", "")[0].GetName())
	w.none("write of a managed object by the pod", since.managedWrites())
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitValue("a", "1")
	w.cli(0, "uninstall")
}

func testChart(t *testing.T, c *sandbox.Cluster) {
	w, url := worldOnNode(t, c)
	registry := must(sandbox.StartRegistry(t.Context(), t.TempDir(), ""))
	t.Cleanup(registry.Kill)
	if output, err := exec.CommandContext(t.Context(), "make", "--directory=..", "image", "VERSION=packed", "ARCHITECTURES="+runtime.GOARCH, "IMAGE="+registry.Host+"/holdfast:packed").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	revision := w.commit(files{"built/a.yaml": configMap("a", "1"), "built/kustomization.yaml": "resources: [a.yaml]"})
	w.delete("ServiceAccount/$NS-system/$NS")
	release := []string{w.name, "--namespace=" + w.system(), "--kubeconfig=" + c.Kubeconfig, "--wait", "--timeout=3m"}
	w.run("helm", slices.Concat([]string{"install"}, release, []string{must(filepath.Abs("../deploy/chart")), "--set=networkPolicy.enabled=true,repo=" + url, "--set=image.tag=packed,image.repository=" + registry.Host + "/holdfast"})...)
	w.cli(0, "wait", "--healthy", "--revision="+revision)
	w.says(w.cli(0, "status"), "packed")
	w.says(w.cli(2, "install", "--force"), "the agent is the Helm release $NS")
	survived := w.survivors("ConfigMap/a")
	w.run("helm", append([]string{"uninstall"}, release...)...)
	survived()
}

func testLife(t *testing.T, c *sandbox.Cluster) {
	w, url := worldOnNode(t, c)
	defer func() {
		if t.Failed() {
			t.Log(w.kubectl("", "describe", "pods", "--all-namespaces"))
		}
	}()
	flags := []string{"install", "--repo=" + url, "--interval=2s", "--ha"}

	t.Log("installing, with an image that is not there and then with the real one")
	w.commit(files{
		"web.yaml":                 strings.Replace(deployment("web", "", ""), "example.com/app:1", "localhost/pause:one", 1),
		"hook.yaml":                strings.Replace(job("migrate", "", "localhost/holdfast:one", "holdfast.dev/hook: pre-sync"), "name: main,", "name: main, args: [version],", 1),
		"built/a.yaml":             configMap("a", "1"),
		"built/kustomization.yaml": "resources: [a.yaml]",
	})
	w.says(w.cli(1, append(flags, "--image=localhost/Invalid")...), "the agent is not running", "InvalidImageName")
	w.says(w.cli(0, append(flags, "--image=localhost/holdfast:one")...), "$NS is Synced")
	w.await("", "Synced", "health", "Healthy")
	w.has("Job/migrate", "status/succeeded", "1")
	w.has("Deployment/web", "status/readyReplicas", "1")
	logs, _ := filepath.Glob("/var/log/pods/*_migrate-*/main/0.log")
	printed, err := os.ReadFile(append(logs, "")[0])
	w.must(err)
	w.says(string(printed), "holdfast one (")
	w.awaitField("Deployment/$NS-system/$NS", "metadata/annotations/holdfast.dev~1health", "Healthy")
	survived := w.survivors("Deployment/web", "Pod/"+w.list("Pod", "$NS", "app=web")[0].GetName())

	t.Log("repairing drift")
	repairs := func() {
		w.edit("ConfigMap/a", "{data: {key: edited}}")
		w.awaitField("ConfigMap/a", "data/key", "1")
	}
	repairs()

	t.Log("naming why real pods do not run")
	ailing := func(container, image string) files {
		return files{"ailing.yaml": strings.Replace(workload("Deployment", "ailing", "strategy: {type: Recreate},", "", container), "example.com/app:1", image, 1)}
	}
	// Without a probe, a pod is ready for the moment that it runs.
	w.commit(ailing("args: [no-such-command], readinessProbe: {tcpSocket: {port: 1}},", "localhost/holdfast:one"))
	w.awaitText("root", "message", "container main keeps crashing", "exit code 2")
	w.eventually(func() string {
		logs := w.cli(0, "logs", "root")
		return unless(strings.Contains(logs, `unknown command "no-such-command"`), "the logs are %s", logs)
	})
	w.says(w.cli(0, "get", "root"), ". . Pod", "keeps crashing", "holdfast logs root")
	address := w.freeAddress()
	w.background("ui", "--listen="+address)
	w.awaitPage("http://"+address+"/units/root/logs/"+w.name+"/"+w.list("Pod", "$NS", "app=ailing")[0].GetName(), "no-such-command")
	w.commit(ailing("", "localhost/absent:one"))
	w.awaitText("root", "message", "cannot pull the image localhost/absent:one")
	w.commit(ailing("resources: {requests: {cpu: 1000}},", "localhost/pause:one"))
	w.awaitText("root", "message", "cannot be scheduled", "Insufficient cpu")
	w.await("", "Synced", "healthy-revision", w.commit(files{"ailing.yaml": ""}))

	t.Log("tracing a failed hook to its log")
	w.commit(files{"check.yaml": strings.Replace(job("verify", "", "localhost/holdfast:one", "holdfast.dev/hook: pre-sync"), "name: main,", "name: main, args: [no-such-check],", 1)})
	w.await("root", "Failed")
	w.says(w.cli(0, "status"), "Failed", "Job $NS/verify")
	w.says(w.cli(0, "get", "root"), ". Pod", "exit code 2", "holdfast logs root")
	w.says(w.cli(0, "logs", "root"), `unknown command "no-such-check"`)
	w.await("", "Synced", "healthy-revision", w.commit(files{"check.yaml": ""}))

	t.Log("rendering in the sidecar that migrate plan prints")
	w.addSidecar()
	w.commit(files{"holdfast.yaml": settings("units: [{name: root, path: ., exclude: [scripted]}, {path: scripted, plugin: {name: script}}]"),
		"scripted/render.sh": `echo "` + strings.ReplaceAll(configMap("scripted", "sees [$(echo /var/run/secrets/kubernetes.io/serviceaccount/tok*)]"), `"`, `'`) + `"`})
	w.awaitField("ConfigMap/scripted", "data/key", "sees [/var/run/secrets/kubernetes.io/serviceaccount/tok*]")

	t.Log("upgrading itself from git")
	w.must(sandbox.Ctr(t.Context(), "images", "tag", "localhost/holdfast:one", "localhost/holdfast:two"))
	upgrade := w.commit(files{"self.yaml": w.cli(0, append(flags, "--image=localhost/holdfast:two", "--export")...)})
	w.await("", "Synced", "healthy-revision", upgrade)
	w.eventually(func() string {
		images := w.kubectl("", "get", "pods", "--namespace=$NS-system", `--output=jsonpath={.items[*].spec.containers[?(@.name=="agent")].image}`)
		return unless(images == "localhost/holdfast:two localhost/holdfast:two", "the agent's pods have %s", images)
	})
	w.says(w.cli(2, "install"), "change it in git")

	leader := func() string {
		name, _, _ := strings.Cut(w.field("Lease/$NS-system/$NS", "spec/holderIdentity"), "_")
		return name
	}
	for _, end := range []string{"deleted", "killed"} {
		w.awaitField("Deployment/$NS-system/$NS", "status/readyReplicas", "2")
		holder, began := w.field("Lease/$NS-system/$NS", "spec/holderIdentity"), time.Now()
		if pod := "Pod/$NS-system/" + leader(); end == "deleted" {
			w.kubectl("", "delete", "pod", leader(), "--namespace=$NS-system", "--wait=false")
		} else {
			w.must(sandbox.Ctr(t.Context(), "tasks", "kill", "--signal=KILL", strings.TrimPrefix(w.field(pod, "status/containerStatuses/0/containerID"), "containerd://")))
		}
		w.eventually(func() string {
			now := w.field("Lease/$NS-system/$NS", "spec/holderIdentity")
			return unless(now != holder && now != "", "the Lease is held by %q", now)
		})
		t.Logf("another replica leads %.1f s after the leader was %s", time.Since(began).Seconds(), end)
		w.cli(0, "wait", "--healthy", "--timeout=3m", "--revision="+w.commit(files{"more.yaml": configMap("more", end)}))
		repairs()
	}

	t.Log("uninstalling")
	w.cli(0, "uninstall")
	w.absent("Deployment/$NS-system/$NS", "ClusterRoleBinding/$NS-system.$NS")
	survived()
}

// addSidecar patches the agent's Deployment as the plan for a repository with the plugin "script" says.
func (w *world) addSidecar() {
	plugin := func(namespace string) string {
		return configMapWith(namespace+"/cmp", fmt.Sprintf("plugin.yaml: %q", pluginFile("script", "generate: {command: [sh, render.sh]}")))
	}
	planned := w.file("planned")
	w.must(os.MkdirAll(planned, 0o700))
	w.must(os.WriteFile(filepath.Join(planned, "cmp.yaml"), []byte(plugin("argocd")), 0o600))
	plan, _, _ := holdfast(w.t, nil, "migrate", "plan", "--offline", "--read=argocd", "--output=json", planned)
	var findings []struct{ Code, Manifest string }
	w.must(json.Unmarshal([]byte(plan), &findings))
	i := slices.IndexFunc(findings, func(f struct{ Code, Manifest string }) bool { return f.Code == "Plugin" })
	if i < 0 {
		w.t.Fatalf("the plan has no sidecar: %s", plan)
	}
	w.create(plugin("$NS-system"))
	patch := strings.NewReplacer("AGENT_IMAGE", "localhost/holdfast:one", "PLUGIN_IMAGE", "localhost/shell:one").Replace(findings[i].Manifest)
	w.kubectl("", "patch", "deployment", "$NS", "--namespace=$NS-system", "--field-manager=installer", "--patch", patch)
	w.kubectl("", "rollout", "status", "deployment/$NS", "--namespace=$NS-system", "--timeout=3m")
}
