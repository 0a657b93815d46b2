package test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// crash stands in for a kubelet that cannot keep an app's pod running, and returns that pod.
func (w *world) crash(app string) (pod string) {
	w.eventually(func() string { return unless(len(w.list("Pod", "$NS", "app="+app)) > 0, "there is no pod") })
	found := w.list("Pod", "$NS", "app="+app)[0]
	w.patchAs("kubelet", "Pod/"+found.GetName(), `{status: {phase: Running, containerStatuses: [{name: main, image: i, imageID: i, ready: false, restartCount: 3,
	  state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3, reason: Error}}}]}}`, "status")
	w.create(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: back-off, namespace: $NS}, type: Warning, reason: BackOff, count: 4, message: Back-off restarting failed container,
	  involvedObject: {apiVersion: v1, kind: Pod, namespace: $NS, name: %s, uid: %s}}`, found.GetName(), found.GetUID()))
	return found.GetName()
}

// shippedRole returns a kubeconfig with the rules of one of the roles in deploy/.
func (w *world) shippedRole(name string) string {
	var role struct{ Rules json.RawMessage }
	w.must(yaml.Unmarshal(must(os.ReadFile("../deploy/roles/"+name+".yaml")), &role))
	rules := strings.NewReplacer(`"holdfast"`, "$NS", `"holdfast.shop"`, "$NS.web").Replace(string(role.Rules))
	return w.ready(w.tokenFor(name, rules[1:len(rules)-1]))
}

// ready waits until a new role is in force.
func (w *world) ready(kubeconfig string) string {
	w.eventually(func() string {
		_, stderr, code := holdfast(w.t, nil, "status", "--kubeconfig="+kubeconfig, "--name="+w.name, "--namespace="+w.system())
		return unless(code == 0, "%s", stderr)
	})
	return kubeconfig
}

func (w *world) neverSays(output string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if strings.Contains(output, w.expand(part)) {
			w.t.Fatalf("want no %q in:\n%s", part, output)
		}
	}
}

func TestGetAndHistorySayWhatBrokeAndWhoDidWhat(t *testing.T) {
	w := newWorld(t)
	w.deploy(platform())
	w.await("web", "Synced", "health", "Healthy")
	w.writeFiles(files{"web/web.yaml": deployment("web", "replicas: 1,", "")})
	w.run("git", "commit", "--author=Release bot <bot@example.com>", "--all", "--message=Start the shop\n\nAt last.")
	w.sync()
	pod := w.crash("web")
	w.says(w.cli(0, "get", "web"), ". ReplicaSet", ". . Pod", pod, "container main keeps crashing", "exit code 3",
		"BackOff", "Back-off restarting", "(Start the shop, by Release bot)", "holdfast logs web", "holdfast rollback web")

	operator := w.shippedRole("operator")
	for _, command := range []string{"rollback web", "suspend web --reason=migration", "resume web", "freeze --for=1h", "unfreeze"} {
		w.cliAs(operator, 0, strings.Fields(command)...)
	}
	const by = "system:serviceaccount:$NS-system:operator"
	w.awaitEvent("$NS-system", "Suspended", w.expand("suspended (migration), by "+by))
	w.awaitText("", "data.acts", "Unfrozen")
	w.awaitText("web", "data.acts", "Resumed")
	// This is done by hand and while no agent runs, and must not pass for the operator's.
	w.restart(func() { w.ask("web", "pin", "") })
	w.awaitEvent("$NS-system", "Unpinned", "names nobody")
	w.awaitText("web", "data.acts", "Unpinned")
	history := w.cliAs(w.shippedRole("viewer"), 0, "history", "web")
	w.says(history, `"Start the shop"`, "Release bot", "was healthy", "RollbackRequested", "Suspended", "Resumed", "Frozen", "Unfrozen", "Unpinned")
	if n := strings.Count(history, w.expand(by)); n != 5 {
		t.Errorf("%d requests are the operator's, want 5:\n%s", n, history)
	}
	w.neverSays(w.cli(0, "history", "-o", "json"), "Resumed")
	w.says(w.cli(0, "history", "-o", "json", "--requests"), "Resumed")
	w.says(w.cliAs(w.file("viewer"), 2, "suspend"), "you need the right to patch")

	w.kubectl("", "scale", "deployment/web", "--namespace=$NS", "--replicas=0")
	w.awaitText("web", "drift", "spec.replicas", "names no manager", "scale to 0")
}

func TestStatusIsNotGreenWithoutAnAgent(t *testing.T) {
	w := newWorld(t)
	revision := w.deploy(platform()).fields["applied-revision"]
	w.await("web", "Synced", "health", "Healthy")
	renewed := w.field("Lease/$NS-system/$NS", "spec/renewTime")
	blind := w.ready(w.tokenFor("blind", `{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}`))
	w.says(w.cliAs(blind, 0, "status"), "cannot tell whether the agent runs", "Synced?", "Healthy?")
	w.neverSays(w.cliAs(w.shippedRole("viewer"), 0, "status"), "cannot tell", "?")
	w.eventually(func() string {
		return unless(w.field("Lease/$NS-system/$NS", "spec/renewTime") != renewed, "there is no heartbeat")
	})

	watch := w.background("status", "--watch")
	w.awaitOutput(watch, "Healthy")
	w.agent.Kill()
	w.edit("Lease/$NS-system/$NS", fmt.Sprintf("{spec: {renewTime: %q}}", time.Now().Add(-21*time.Second).UTC().Format(metav1.RFC3339Micro)))
	w.awaitOutput(watch, "the agent has stopped", "was Synced")
	for _, command := range []string{"status", "status -o json", "get web"} {
		output, _, _ := strings.Cut(w.cli(0, strings.Fields(command)...), "Objects")
		w.says(output, "Unknown")
		w.neverSays(output, "Healthy")
	}
	w.says(w.cli(1, "wait", "--healthy", "--revision="+revision, "--timeout=2s"), "no health is known", "the agent has stopped")
	w.cli(0, "wait", "--revision="+revision)
	w.delete("Lease/$NS-system/$NS")
	w.awaitOutput(watch, "the agent has been removed")
}

func TestATeamNeedsRightsOnlyOnItsOwnRecord(t *testing.T) {
	w := newWorld(t)
	w.deploy(platform())
	w.await("web", "Synced", "health", "Healthy")
	team := w.ready(w.tokenFor("own", `{apiGroups: [""], resources: [configmaps], resourceNames: [$NS.web], verbs: [get, patch]}`))
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: own, namespace: $NS}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [list]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: own, namespace: $NS},
	  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: own}, subjects: [{kind: ServiceAccount, name: own, namespace: $NS-system}]}`)
	status := w.cliAs(team, 0, "status")
	w.says(status, "web", "whose records you may read")
	w.neverSays(status, "infra", "not reported")
	w.says(w.cliAs(team, 2, "get", "infra"), "whose record you may read")
	w.says(w.cliAs(team, 2, "suspend"), "name a unit")

	bad := w.commit(files{"web/web.yaml": deployment("web", "replicas: 1,", "")})
	w.says(w.cliAs(team, 0, "sync", "web", "--wait"), "is Synced at "+bad[:7])
	w.cliAs(team, 0, "wait", "--revision="+bad)
	pod := w.crash("web")
	w.says(w.cliAs(team, 0, "get", "web"), pod, "keeps crashing")
	address := w.freeAddress()
	w.backgroundAs(team, "ui", "--listen="+address)
	w.awaitPage("http://"+address+"/units/web", pod)
	w.cliAs(team, 0, "rollback", "web")
	w.has("Deployment/web", "spec/replicas", "0")
	w.cliAs(team, 0, "unpin", "web")

	// The shipped role also knows of a commit that changes nothing of the team's.
	other := w.push(files{"infra/b.yaml": configMap("b", "1")}).fields["attempted-revision"]
	w.says(w.cliAs(team, 1, "wait", "--revision="+other, "--timeout=2s"), "the agent's record, which you may not read")
	shipped := w.shippedRole("team")
	w.neverSays(w.cliAs(shipped, 0, "wait", "--revision="+other), "cannot tell")
	w.says(w.cliAs(shipped, 2, "suspend"), "you need the right to patch")
}

func TestWaitOutlastsASuspensionThatHasEnded(t *testing.T) {
	w := newWorld(t)
	w.deploy(platform())
	w.cli(0, "suspend", "web")
	revision := w.push(files{"web/b.yaml": configMap("b", "1")}).fields["attempted-revision"]
	w.await("web", "Suspended", "attempted-revision", revision)
	w.says(w.cli(1, "wait", "--revision="+revision), "does not follow git")
	w.agent.Kill()
	w.cli(0, "resume", "web")
	waiting := w.background("wait", "--revision="+revision)
	w.awaitOutput(waiting, "web: Suspended")
	w.start()
	if code := waiting.ExitCode(); code != 0 {
		t.Errorf("exit code %d: %s", code, waiting.Output())
	}
}

func TestSyncSaysWhatItDeploysAgainAndNeedNot(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app, rollback: true, timeout: 2s}, {path: other}"), "app/a.yaml": configMap("a", "1"), "other/b.yaml": configMap("b", "1")})
	w.await("app", "Synced", "health", "Healthy")
	w.push(files{"app/a.yaml": documents(configMap("a", "2"), unready("web", ""))})
	w.await("app", "RolledBack").is("RolledBack", "holdfast sync app")
	w.awaitGone("Deployment/web")
	since := w.tally()
	w.commit(files{"other/b.yaml": configMap("b", "2")})
	w.says(w.cli(1, "sync", "--no-retry", "--wait"), "RolledBack")
	w.has("ConfigMap/b", "data/key", "2")
	w.none("retry", slices.DeleteFunc(since.managedWrites(), func(r request) bool { return r.ObjectRef.Name == "b" }))
	w.says(w.cli(0, "sync"), "unit app was rolled back", "--no-retry")
	w.awaitEvent("$NS-system", "Retried", "which was rolled back, by ")
}

const misspelt = `apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: $NS}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: $NS}
spec:
  replica: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        ports:
        - containerPort: 80
`

func TestAFaultIsPlacedAtItsField(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a.yaml": misspelt})
	w.says(w.cliAs("", 1, "check", w.repo.Dir), "a.yaml:9: Deployment $NS/web: a Deployment has no field spec.replica")
	w.start()
	w.sync().is("Failed", "a.yaml:9: ")
	mended := strings.Replace(misspelt, "replica:", "replicas:", 1)
	w.push(files{"a.yaml": strings.Replace(mended, ": 80", ": 80000", 1)}).is("Failed", "a.yaml:18: ")
	w.push(files{"a.yaml": strings.Replace(mended, ": 80", ": web", 1), "kustomization.yaml": "{namePrefix: my-, resources: [a.yaml]}"}).is("Failed", "a.yaml:18: ")
	w.says(w.cliAs("", 1, "check", w.repo.Dir), "containerPort has a value of the type string, and takes int32")
	w.commit(files{"a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {volumes: [{name: v, secret: {optional: maybe}}]}}"})
	w.says(w.cliAs("", 1, "check", w.repo.Dir), "spec.volumes.secret.optional has a value")
	w.commit(files{"a.yaml": mended, "kustomization.yaml": "", "space.yaml": namespace("$NS")})
	w.cliAs("", 0, "check", "--strict", w.repo.Dir)
	w.commit(files{"holdfast.yaml": units("{name: far, helm: {chart: 'oci://" + w.freeAddress() + "/far'}}")})
	w.says(w.cliAs("", 0, "check", w.repo.Dir), "could not check 1 unit")
	w.says(w.cliAs("", 1, "check", "--strict", w.repo.Dir), "skipped 1 unit")
}

// A ServiceAccount's token is a JWT with an expiry, which is all that the provider asks of one.
func TestAKubeconfigWithAnOIDCProviderLoads(t *testing.T) {
	w := newWorld(t)
	w.deploy(platform())
	config := must(clientcmd.LoadFromFile(w.file("kubeconfig")))
	config.AuthInfos[config.CurrentContext] = &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{"idp-issuer-url": "https://" + w.freeAddress(), "client-id": "kubectl", "id-token": w.config.BearerToken},
	}}
	w.must(clientcmd.WriteToFile(*config, w.file("oidc")))
	w.says(w.cliAs(w.file("oidc"), 0, "status"), "web")
}
