package test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func platform() files {
	return files{
		"holdfast.yaml": settings("units: [{path: infra}, {path: web, dependsOn: [infra]}]"),
		"infra/a.yaml":  documents(configMap("a", "1", "helm.sh/resource-policy: keep"), secret("db", "password: correct-horse"), claim("data", "storageClassName: later,")),
		"web/web.yaml":  deployment("web", "replicas: 0,", ""),
	}
}

// background starts a command that keeps running.
func (w *world) background(args ...string) *sandbox.Process {
	return w.backgroundAs(w.cluster.Kubeconfig, args...)
}

func (w *world) backgroundAs(kubeconfig string, args ...string) *sandbox.Process {
	p, err := sandbox.Start(w.file(args[0]+".log"), w.commandLine(), []string{"GORACE=atexit_sleep_ms=0"},
		append(args, "--kubeconfig="+kubeconfig, "--name="+w.name, "--namespace="+w.system())...)
	w.must(err)
	w.t.Cleanup(p.Kill)
	return p
}

func (w *world) awaitOutput(p *sandbox.Process, parts ...string) {
	w.t.Helper()
	w.eventually(func() string { return unless(containsAll(p.Output(), parts), "want %q in %s", parts, p.Output()) })
}

func TestEveryCommandSaysWhatIsInItsWay(t *testing.T) {
	w := newWorld(t)
	revision, nobody := w.commit(platform()), w.tokenFor("nobody", "")
	aboutAUnit := []string{"get wbe", "history wbe", "sync wbe", "suspend wbe", "resume wbe", "rollback wbe", "pin wbe " + revision, "unpin wbe", "approve wbe"}
	all := append([]string{"status", "ui", "wait --revision " + revision, "diff " + w.repo.Dir, "uninstall"}, aboutAUnit...)
	for _, command := range all {
		w.says(w.cli(2, strings.Fields(command)...), "there is no agent named $NS")
		w.says(w.cliAs(nobody, 2, strings.Fields(command)...), "forbidden")
	}
	w.deploy(nil)
	for _, command := range aboutAUnit {
		w.says(w.cli(2, strings.Fields(command)...), `there is no unit "wbe"; did you mean web?`)
	}
	for _, command := range []string{"trace", "pause", "unpause"} {
		w.says(w.cli(2, command, "deploy/nothing", "-n=$NS"), "cannot read Deployment $NS/nothing")
		w.says(w.cli(2, command, "deplyo/web"), "no kind")
		w.says(w.cliAs(nobody, 2, command, "deploy/web", "-n=$NS"), "forbidden")
	}
	looker := w.tokenFor("looker", `{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}`)
	w.eventually(func() string {
		_, stderr, code := holdfast(t, nil, "status", "--kubeconfig="+looker, "--name="+w.name, "--namespace="+w.system())
		return unless(code == 0, "%s", stderr)
	})
	w.says(w.cliAs(looker, 0, "get", "infra"), "Secret: 1 object not shown (you may not list them)")
	w.cliAs(looker, 0, "history")
	w.cliAs(looker, 0, "wait", "--revision="+revision)
	w.says(w.cliAs(looker, 2, "suspend"), "you need the right to patch ConfigMaps")
	w.says(w.cliAs(looker, 2, "diff", w.repo.Dir), "the right to list Secrets")
}

func TestLooking(t *testing.T) {
	w := newWorld(t)
	revision := w.deploy(platform()).fields["applied-revision"]
	watch := w.background("status", "--watch")
	w.awaitOutput(watch, "UNIT", "infra", "Synced", revision[:7])
	w.push(files{"web/web.yaml": deployment("web", "replicas: 1,", "")})
	w.awaitOutput(watch, "Progressing", "0 of 1 ready")
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitText("infra", "data.drift", "kubectl-edit")
	w.says(w.cli(0, "get", "infra"), "PersistentVolumeClaim", "infra/a.yaml", "helm.sh/resource-policy: keep", "data.key changed by kubectl-edit")
	w.says(w.cli(0, "get", "web"), "Depends on:", "Progressing", "0 of 1 ready")
	w.says(w.cli(0, "history", "web"), revision[:7], "wrote Deployment $NS/web")
	w.says(w.cli(0, "get", "web", "-o", "yaml"), "kind: Deployment")
	var view struct {
		Units []struct{ Name, State string }
	}
	if w.must(json.Unmarshal([]byte(w.cli(0, "status", "-o", "json")), &view)); len(view.Units) != 2 || view.Units[1].Name+view.Units[1].State != "webSynced" {
		t.Errorf("status has the units %v", view.Units)
	}
	w.says(w.cli(0, "__complete", "get", "w"), "web\n")

	w.eventually(func() string { return unless(len(w.list("Pod", "$NS", "")) > 0, "there is no pod") })
	pod := "po/" + w.list("Pod", "$NS", "")[0].GetName()
	w.says(w.cli(0, "trace", pod, "-n", "$NS"), "ReplicaSet $NS/web-", "Deployment $NS/web", "web/web.yaml", w.status("web").fields["applied-revision"], w.url)
	w.create(strings.Replace(configMap("copy", "1"), "annotations", "labels: {holdfast.dev/agent: $NS, holdfast.dev/unit: web}, annotations", 1))
	w.says(w.cli(1, "trace", "cm/copy", "-n", "$NS"), "no Holdfast agent manages")
	w.says(w.cli(2, "pause", pod, "-n", "$NS"), "name that one: deployment/web")

	w.stop()
	w.annotate(w.record("web"), "holdfast.dev/message", "a\x1b[2Jb\u009bc\rd")
	for _, args := range [][]string{{"status"}, {"get", "web"}, {"status", "-o", "json"}, {"status", "-o", "yaml"}} {
		if output := w.cli(0, args...); strings.ContainsAny(output, "\x1b\u009b\r") {
			t.Errorf("%v prints a control character: %q", args, output)
		}
	}
	plugin := filepath.Join(t.TempDir(), "kubectl-holdfast")
	w.must(os.Symlink(binary, plugin))
	w.says(w.run("env", "PATH="+filepath.Dir(plugin), must(sandbox.Tool("kubectl")), "holdfast", "status", "--help"), "kubectl holdfast status")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSteering(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(platform()).fields["applied-revision"]
	w.await("web", "Synced", "healthy-revision", first)
	w.cli(0, "suspend", "web", "--reason=a migration")
	w.awaitText("web", "message", "a migration")
	w.says(w.cli(1, "sync", "web", "--wait"), "Suspended")
	w.cli(0, "suspend")
	w.says(w.cli(1, "resume", "web"), "since the whole agent is")
	w.cli(0, "resume")
	w.await("web", "Synced")

	w.cli(0, "pause", "configmap/a", "-n", "$NS", "--for=1h")
	w.awaitText("infra", "message", "is paused until 20")
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.says(w.cli(0, "get", "infra"), "paused until")
	w.cli(0, "unpause", "configmap/a", "-n", "$NS")
	w.awaitField("ConfigMap/a", "data/key", "1")

	second := w.commit(files{"web/web.yaml": deployment("web", "replicas: 1,", "")})
	w.says(w.cli(0, "sync", "--wait"), "is Synced at "+second[:7])
	w.gitDown.Store(true)
	w.cli(0, "rollback", "web")
	w.has("Deployment/web", "spec/replicas", "0")
	w.says(w.cli(1, "sync", "--wait"), "503")
	w.gitDown.Store(false)
	w.says(w.cli(1, "sync", "web", "--wait"), "unit web is behind git")
	w.says(w.cli(1, "wait", "--revision="+second), "does not follow git")
	w.cli(0, "pin", "web", second[:8])
	w.has("Deployment/web", "spec/replicas", "1")
	w.says(w.cli(1, "pin", "web", strings.Repeat("1", 40)), "no such commit")
	w.cli(0, "unpin", "web")

	w.commit(files{"infra/a.yaml": configMap("a", "1")})
	w.says(w.cli(0, "sync", "--wait"), "Held")
	survived := w.survivors("PersistentVolumeClaim/data")
	w.says(w.cli(1, "approve"), "PersistentVolumeClaim $NS/data (it may hold data)", "nothing is deleted")
	survived()
	approve := exec.CommandContext(t.Context(), binary, "approve", "infra", "--kubeconfig="+w.cluster.Kubeconfig, "--name="+w.name, "-n="+w.system())
	approve.Stdin = strings.NewReader("y\n")
	if output, err := approve.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	w.awaitGone("PersistentVolumeClaim/data")
	w.says(w.cli(0, "approve"), "no deletion is held")
}

func TestWaitingForARevision(t *testing.T) {
	w := newWorld(t)
	w.deploy(platform())
	skipped := w.commit(files{"web/web.yaml": deployment("web", "replicas: 1,", "")})
	w.commit(files{"README": "1"})
	w.commit(files{"README": "2"})
	w.says(w.cli(1, "wait", "--revision="+skipped, "--timeout=1s"), "the agent has not seen "+skipped[:7])
	healthy := w.background("wait", "--revision="+skipped[:9], "--healthy")
	w.cli(0, "sync")
	w.cli(0, "wait", "--revision="+skipped)
	w.cli(0, "wait", "--revision="+skipped, "--unit=inf*", "--healthy")
	w.says(w.cli(1, "wait", "--revision="+skipped, "--unit=web", "--healthy", "--timeout=1s"), "web: Synced, Progressing", "0 of 1 ready")
	w.says(w.cli(1, "wait", "--revision="+skipped, "--unit=nothing"), "no unit matches")
	w.awaitOutput(healthy, "web: Synced, Progressing")
	w.setPods("web", "Running", func() string {
		return unless(strings.Contains(healthy.Output(), "applied and healthy"), "wait has not ended")
	})

	broken := w.commit(files{"web/web.yaml": "kind: [\nmetadata: {}"})
	w.cli(0, "sync")
	w.says(w.cli(1, "wait", "--revision="+broken), "web/web.yaml:")
	w.says(w.cli(1, "wait", "--revision="+broken, "--unit=web"), "web/web.yaml:")
	w.cli(0, "wait", "--revision="+broken, "--unit=infra")
	unusable := w.commit(files{"holdfast.yaml": "units: ["})
	w.cli(0, "sync")
	w.says(w.cli(1, "wait", "--revision="+unusable, "--unit=infra"), "holdfast.yaml:")
}

func (w *world) writeFiles(changes files) {
	w.commit(changes)
	w.run("git", "reset", "--quiet", "HEAD~1")
}

func TestDiffShowsTheAgentsPlanAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	before := platform()
	before["infra/more.yaml"] = documents(configMap("moves", "1"), configMap("goes", "1"), job("once", "", "example.com/a:1", "holdfast.dev/recreate: 'true'"),
		namespace("$NS-gone"), configMap("$NS-gone/inside", "1"))
	before["holdfast.yaml"] = settings("units: [{path: infra}, {path: web}]")
	w.create(configMap("stranger", "1"))
	w.deploy(before, fastPolls)
	w.says(w.cli(0, "diff", w.repo.Dir), "no differences")
	w.stop()

	w.writeFiles(files{
		"infra/a.yaml":    documents(secret("db", "password: battery-staple, added: x"), configMap("new", "```\n</details>"), configMap("stranger", "2")),
		"infra/more.yaml": documents(job("once", "", "example.com/a:2", "holdfast.dev/recreate: 'true'"), widgetCRD(), widget("w", "")),
		"web/web.yaml":    documents(deployment("web", "replicas: 2,", ""), configMap("moves", "1")),
	})
	since := w.tally()
	plan := w.cliAs(w.file("kubeconfig"), 1, "diff", w.repo.Dir)
	w.says(plan, "update Deployment $NS/web", "-  replicas: 0\n+  replicas: 2\n", "create ConfigMap $NS/new", "adopt ConfigMap $NS/stranger", "create Widget $NS/w",
		"move ConfigMap $NS/moves (unit web): from unit infra", "recreate Job $NS/once", "delete ConfigMap $NS/goes", "delete Namespace $NS-gone", "release ConfigMap $NS/a",
		"hold PersistentVolumeClaim $NS/data (unit infra): it may hold data", "+  password: (hidden, changed)", "+  added: (hidden)")
	w.none("write by diff", since.where(isChange))
	offline := w.cliAs("", 1, "diff", w.repo.Dir, "--against=HEAD", "-o", "markdown")
	w.says(offline, "````diff\n# add ConfigMap $NS/new", "remove ConfigMap $NS/goes", "+  password: (hidden, changed)", "move ConfigMap $NS/moves")
	for _, value := range []string{"horse", "staple", "Y29ycmVj", "YmF0dGVy", "problem"} {
		if strings.Contains(plan+offline, value) {
			t.Errorf("%s shows in:\n%s\n%s", value, plan, offline)
		}
	}
	w.writeFiles(files{"web/web.yaml": deployment("web", "replicas: -1,", "")})
	w.says(w.cli(1, "diff", w.repo.Dir, "--unit=web"), "problem: web/web.yaml:1", "spec.replicas")
	w.writeFiles(files{"web/web.yaml": configMap("nowhere/a", "1")})
	w.says(w.cli(1, "diff", w.repo.Dir, "--unit=web"), `namespaces "nowhere" not found`)
	w.says(w.cli(2, "diff", w.repo.Dir, "--unit=wbe"), "no unit matches")
	w.says(w.cliAs("", 2, "diff", w.repo.Dir, "--against=nowhere"), `no commit "nowhere"`)
}

func TestDiffHidesASecretValueThatIsLeaving(t *testing.T) {
	w := newWorld(t)
	w.create(secret("$NS-system/vars", "word: correct-horse"))
	w.deploy(files{"holdfast.yaml": settings("defaults: {varsFrom: [{secret: vars}]}"), "a.yaml": configMap("a", "db://${word}@host")})
	w.writeFiles(files{"holdfast.yaml": settings(""), "a.yaml": configMap("a", "public")})
	w.says(w.cli(1, "diff", w.repo.Dir), "-  key: (hidden)\n")
}

func TestCheckAndDiffNeedNoClusterOrKeys(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"common/holdfast.yaml":        settings("units: [{path: ../app, dependsOn: [db], varsFrom: [{configMap: v}], decryption: {secret: k}}]"),
		"clusters/prod/holdfast.yaml": settings("include: [../../common/holdfast.yaml]\nunits: [{path: ../../db}, {name: far, helm: {chart: 'oci://" + w.freeAddress() + "/far'}}]"),
		"app/a.yaml":                  configMap("a", "${region}"), "app/s.yaml": secret("s", "password: one"),
		"db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0, kubeVersion: '>=1.30.0'}", "db/templates/a.yaml": configMap("db", "{{ randAlphaNum 9 }}"),
	})
	seal := func() {
		w.run("sops", "--encrypt", "--in-place", "--encrypted-regex=^stringData$", "--age="+must(age.GenerateX25519Identity()).Recipient().String(), "app/s.yaml")
	}
	seal()
	w.commit(nil)
	w.says(w.cliAs("", 0, "check", w.repo.Dir, "--var=region=eu"), "checked 2 units with 3 objects", "skipped: unit far in clusters/prod", "placeholders")
	w.says(w.cliAs("", 1, "check", w.repo.Dir, "--kube-version=1.29.0"), "needs Kubernetes >=1.30.0")
	w.says(w.cliAs("", 0, "diff", w.repo.Dir, "--against=HEAD"), "no differences", "not compared: unit clusters/prod/far")
	w.writeFiles(files{"app/s.yaml": secret("s", "password: two")})
	seal()
	w.says(w.cliAs("", 1, "diff", w.repo.Dir, "--against=main"), "update Secret $NS/s (unit clusters/prod/app)", "password: (hidden, changed)")

	w.commit(files{
		"app/a.yaml": "\nkind: ConfigMap\nmetadata: {name: a}", "app/b,%.yaml": "a: b\napiVersion: v1\nkind: A",
		"db/templates/a.yaml": configMap("db", "1", "holdfast.dev/prune: nevr"), "clusters/test/holdfast.yaml": settings("untis: []"),
	})
	w.says(w.cliAs("", 1, "check", w.repo.Dir), "app/a.yaml:2: apiVersion is missing", "app/b,%.yaml:1: ", "clusters/test/holdfast.yaml:3: ", "nevr", "found 4 problems")
	w.says(w.cliAs("", 1, "check", w.repo.Dir, "-o", "github"), "::error file=app/a.yaml,line=2::apiVersion is missing", "file=app/b%2C%25.yaml,")
}

func TestThePageAnswersOnlyAsLocalhost(t *testing.T) {
	w := newWorld(t)
	w.deploy(platform())
	w.says(w.cli(2, "ui", "--listen=:0"), "must be a loopback address")
	address := w.freeAddress()
	w.awaitOutput(w.background("ui", "--listen="+address), "http://"+address)
	w.awaitPage("http://"+address+"/units/infra", `"kind":"Secret"`)
	for _, c := range []struct {
		method, host string
		want         int
	}{{http.MethodGet, "localhost", 200}, {http.MethodGet, "localhost.example.com", 403}, {http.MethodPost, address, 405}} {
		request := must(http.NewRequestWithContext(t.Context(), c.method, "http://"+address, nil))
		request.Host = c.host
		reply, err := http.DefaultClient.Do(request)
		if w.must(err); reply.Body.Close() != nil || reply.StatusCode != c.want {
			t.Errorf("%v gives %s", c, reply.Status)
		}
	}
}

// A preview is not meant to write. This guard is for the day on which it tries.
func TestAPreviewsClientSendsOnlyReadsAndDryRuns(t *testing.T) {
	w := newWorld(t)
	client := must(kube.NewClient(kube.ReadOnly(w.cluster.Config))).CoreV1().ConfigMaps(w.name)
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	must(client.Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
	if _, err := client.Create(t.Context(), object, metav1.CreateOptions{}); err == nil {
		t.Error("a write was sent")
	}
	w.absent("ConfigMap/a")
}

// commandLine is this build's even beside a released agent. A benchmark gets it without the race detector.
func (w *world) commandLine() string {
	if _, isBenchmark := w.t.(*testing.B); isBenchmark {
		return must(plainBinary())
	}
	return binary
}
