package test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func shop() files {
	return files{
		"web.yaml":    documents(deployment("web", "replicas: 0,", "env: [{name: MODE, value: before-edit}],"), service("web", "ports: [{port: 80}]")),
		"config.yaml": configMap("settings", "1"),
	}
}

func TestFirstSyncReportsOnRecordsObjectsAndEvents(t *testing.T) {
	w := newWorld(t)
	revision := w.deploy(shop()).fields["applied-revision"]
	for _, unit := range []string{"", "root"} {
		w.await(unit, "Synced", "health", "Healthy", "message", "",
			"attempted-revision", revision, "applied-revision", revision, "healthy-revision", revision)
	}
	w.has("Deployment/web", "metadata/labels", `{"holdfast.dev/agent":"$NS","holdfast.dev/unit":"root"}`)
	w.has("Deployment/web", "metadata/annotations/holdfast.dev~1source", "web.yaml")
	w.has("Deployment/web", "metadata/annotations/holdfast.dev~1revision", revision)
	w.has("Deployment/web", "spec/template/metadata/labels", `{"app":"web"}`)
	w.has("Deployment/web", "spec/template/metadata/annotations", "")
	event := w.awaitEvent("$NS-system", "Synced", revision[:7])
	if n := len(w.events("$NS-system", "")); n != 1 || string(event.InvolvedObject.UID) != w.uid(w.record("root")) {
		t.Errorf("want one Event, on the unit's record; have %d, the last on %v", n, event.InvolvedObject)
	}
}

func TestIdleAgentMakesNoRequestsAndFetchesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop(), fastPolls, "--leader-elect")
	w.await("", "Synced", "health", "Healthy")
	w.settle()
	since, fetches, log := w.tally(), w.fetches.Load(), w.log()
	w.awaitPolls(20)
	w.none("request but watches and leases", since.where(isNoWatch))
	if w.fetches.Load() != fetches || w.log() != log {
		t.Errorf("an idle agent fetched or logged")
	}
}

func TestWorkFollowsChange(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(shop(), fastPolls).fields["applied-revision"]
	w.settle()

	since := w.tally()
	readme := w.commit(files{"README.md": "hello"})
	w.await("", "Synced", "applied-revision", readme)
	w.settle()
	w.none("request for a managed object", since.managed())
	w.await("root", "Synced", "attempted-revision", first, "applied-revision", first)

	since = w.tally()
	change := w.commit(files{"config.yaml": configMap("settings", "2")})
	w.await("", "Synced", "applied-revision", change)
	w.settle()
	if writes := since.managedWrites(); len(writes) != 1 || writes[0].ObjectRef.Name != "settings" {
		t.Errorf("want one write, of settings; have %v", writes)
	}
	if all := since.where(isNoWatch); len(all) > 12 {
		t.Errorf("want at most 12 requests for one change, have %v", all)
	}
	w.has("ConfigMap/settings", "metadata/annotations/holdfast.dev~1revision", change)
	w.has("Service/web", "metadata/annotations/holdfast.dev~1revision", first)

	since = w.tally()
	w.push(files{"config.yaml": "", "moved.yaml": "# moved\n" + configMap("settings", "2")}).is("Synced")
	w.none("request for an object that only changed files", since.managed())
}

func TestKubectlIsUndoneWithoutAPoll(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop())
	polls := w.polls.Load()

	w.kubectl("", "scale", "deployment/web", "--replicas=3")
	w.awaitField("Deployment/web", "spec/replicas", "0")

	if output := w.kubectl("", "edit", "deployment/web"); !strings.Contains(output, "edited") {
		t.Fatalf("the edit changed nothing: %s", output)
	}
	w.awaitField("Deployment/web", mainContainer+"env/0/value", "before-edit")

	uid := w.uid("Service/web")
	w.kubectl("", "delete", "service/web")
	w.awaitRecreated("Service/web", uid)

	survived := w.survivors("ConfigMap/settings")
	w.kubectl("", "label", "configmap/settings", "holdfast.dev/agent-")
	w.awaitField("ConfigMap/settings", "metadata/labels/holdfast.dev~1agent", "$NS")
	survived()

	if w.polls.Load() != polls {
		t.Errorf("the agent polled git")
	}
}

func TestRestartWritesNothingAndPrunesWhatLeftMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop(), fastPolls)
	w.await("", "Synced", "health", "Healthy")
	w.settle()

	w.agent.Kill()
	since, fetches := w.tally(), w.fetches.Load()
	w.start(fastPolls)
	w.awaitPolls(1)
	w.settle()
	w.none("write after a restart", since.where(isChange))
	if w.fetches.Load() != fetches {
		t.Errorf("the agent fetched a commit that it had")
	}

	// An object that repair has just created again must still be known as ours.
	uid := w.uid("ConfigMap/settings")
	w.delete("ConfigMap/settings")
	w.awaitRecreated("ConfigMap/settings", uid)
	w.restart(func() {
		since = w.tally()
		w.commit(files{"config.yaml": ""})
	}).is("Synced")
	w.absent("ConfigMap/settings")
	if writes := since.managedWrites(); !slices.ContainsFunc(writes, func(r request) bool { return r.Verb == "delete" }) ||
		slices.ContainsFunc(writes, func(r request) bool { return r.ObjectRef.Name != "settings" }) {
		t.Errorf("want only the deletion of settings, have %v", writes)
	}
}

func TestBrokenCommitPrunesNothingAndRepairGoesOn(t *testing.T) {
	w := newWorld(t)
	good := w.deploy(shop()).fields["applied-revision"]
	survived := w.survivors("ConfigMap/settings", "Deployment/web")
	broken := w.commit(files{"config.yaml": "", "bad.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: x\n labels: {}\n"})
	w.sync().is("Failed", "bad.yaml:5: invalid YAML")
	w.await("root", "Failed", "attempted-revision", broken, "applied-revision", good)
	if !strings.Contains(w.log(), "bad.yaml:5") {
		t.Errorf("the log does not name the place")
	}
	w.edit("ConfigMap/settings", `{data: {key: edited}}`)
	w.awaitField("ConfigMap/settings", "data/key", "1")
	survived()

	mended := w.commit(files{"bad.yaml": ""})
	w.sync().is("Synced")
	w.await("root", "Synced", "applied-revision", mended)
	w.absent("ConfigMap/settings")
}

func TestWrongSourceIsNamedAndPrunesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop())
	w.stop()
	survived := w.survivors("ConfigMap/settings", "Deployment/web")
	for _, c := range []struct{ flag, want string }{
		{"--repo=" + strings.Replace(w.url, "//", "//user:hunter2@", 1) + "/typo", "not found (404)"},
		{"--repo=" + w.file("nowhere"), "no such file or directory"},
		{"--repo=ftp://127.0.0.1/repo", "unsupported kind of URL"},
		{"--ref=mian", `no branch or tag "mian" (branches: main)`},
		{"--path=typo", "typo: the repository has no such folder"},
		{"--path=../up", "leaves the repository"},
		{"--secret=missing", "missing: the Secret is not found"},
	} {
		if code := w.once(c.flag); code != 1 || !strings.Contains(w.log(), strings.ReplaceAll(c.want, `"`, `\"`)) {
			t.Errorf("%s: exit code %d, want 1 and %q in the log", c.flag, code, c.want)
		}
		w.status("").is("Failed", c.want)
	}
	survived()
	if strings.Contains(w.log(), "hunter2") {
		t.Errorf("the log has the URL's password")
	}
	if code := w.once("--repo=" + w.repo.Dir); code != 0 {
		t.Errorf("exit code %d with a local path, want 0", code)
	}
	w.status("").is("Synced")
}

func TestOnceCreatesItsNamespaceRepairsAndTellsTheOutcome(t *testing.T) {
	w := newWorld(t)
	w.commit(shop())
	if code := w.once("--namespace=$NS-new"); code != 0 {
		t.Fatalf("exit code %d, want 0", code)
	}
	w.has("ConfigMap/$NS-new/$NS", "metadata/annotations/holdfast.dev~1state", "Synced")
	w.edit("ConfigMap/settings", `{data: {key: edited}}`)
	if code := w.once("--namespace=$NS-new"); code != 0 {
		t.Fatalf("exit code %d, want 0", code)
	}
	w.has("ConfigMap/settings", "data/key", "1")
	w.commit(files{"config.yaml": configMap("Not_A_Name", "1")})
	if code := w.once("--namespace=$NS-new"); code != 1 {
		t.Fatalf("exit code %d for an invalid object, want 1", code)
	}
}

func TestSuspendStopsEveryWriteAndOutlivesARestart(t *testing.T) {
	for _, unit := range []string{"", "root"} {
		t.Run("record "+unit, func(t *testing.T) {
			w := newWorld(t)
			applied := w.deploy(shop()).fields["applied-revision"]
			w.ask(unit, "suspend", "true")
			w.await("root", "Suspended")
			since := w.tally()
			w.edit("Deployment/web", `{spec: {replicas: 2}}`)
			w.push(files{"config.yaml": "", "new.yaml": configMap("new", "1")}).is("Suspended")
			w.restart(nil).is("Suspended")
			w.await("", "Suspended", "applied-revision", applied)
			w.none("write while suspended", since.managedWrites())

			w.ask(unit, "suspend", "")
			w.awaitField("Deployment/web", "spec/replicas", "0")
			w.awaitField("ConfigMap/new", "data/key", "1")
			w.awaitGone("ConfigMap/settings")
			w.await("", "Synced")
		})
	}
}

func TestResyncComparesEveryObject(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop(), "--resync=@every 1s")
	since := w.tally()
	since.awaitCheck("settings")
	since.awaitCheck("web")
	w.none("write by a sweep that found nothing", since.managedWrites())
}

func TestDeletedRecordIsWrittenAgain(t *testing.T) {
	w := newWorld(t)
	revision := w.deploy(shop()).fields["applied-revision"]
	w.delete(w.record("root"))
	w.annotate(w.record(""), "holdfast.dev/state", "Wrong")
	w.await("root", "Synced", "applied-revision", revision)
	w.await("", "Synced", "applied-revision", revision)
}

func TestSecondAgentOfTheSameNameStopsTheFirst(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop())
	first := w.agent
	t.Cleanup(first.Kill)
	w.commit(files{"new.yaml": configMap("new", "1")})
	if code := w.once(); code != 0 {
		t.Fatalf("exit code %d, want 0", code)
	}
	w.agent = first
	w.ask("", "sync-requested", "now")
	if code := w.exitCode(); code != 2 || !strings.Contains(w.log(), "another process with this agent's name") {
		t.Errorf("the agent with an outdated store exited with %d, want 2 and the cause", code)
	}
}

// fetch gets a path from the agent's own server.
func (w *world) fetch(path string) string {
	w.t.Helper()
	addresses := regexp.MustCompile(`"address":"([^"]+)"`).FindAllStringSubmatch(w.log(), -1)
	get, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, "http://"+addresses[len(addresses)-1][1]+path, nil)
	w.must(err)
	response, err := http.DefaultClient.Do(get)
	w.must(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if w.must(err); response.StatusCode != http.StatusOK {
		w.t.Fatalf("%s answered %s", path, response.Status)
	}
	return string(body)
}

func TestProbesPassWhileGitIsDown(t *testing.T) {
	w := newWorld(t)
	w.gitDown.Store(true)
	w.start()
	w.await("", "Failed").is("Failed", "the server answered 503")
	w.fetch("/healthz")
	w.fetch("/readyz")
	revision := w.commit(shop())
	w.gitDown.Store(false)
	w.await("", "Synced", "applied-revision", revision)
}
