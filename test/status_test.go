package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestWaitCountsAUnitOfAnotherSourceThatTheCommitChanges(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"web/a.yaml": configMap("web", "1")})
	team.git("tag", "good")
	team.commit(release(1))
	team.git("tag", "ill")
	at := func(ref string) files {
		return files{"holdfast.yaml": units(fmt.Sprintf("{path: own}, {name: web, path: web, timeout: 2s, source: {url: %q, ref: %s, trusted: true}}", team.url, ref))}
	}
	good := w.commit(together(at("good"), files{"own/a.yaml": kept}))
	w.start(fastPolls)
	w.await("", "Synced", "healthy-revision", good)
	w.cli(0, "wait", "--healthy", "--timeout=1m", "--unit=web", "--revision="+good)
	for _, ref := range []string{"missing", "ill"} {
		bad := w.commit(at(ref))
		w.says(w.cli(1, "wait", "--healthy", "--timeout=1m", "--revision="+bad), "holdfast: unit web is")
		w.stop()
		w.start(fastPolls)
		w.cli(1, "wait", "--healthy", "--timeout=1m", "--unit=web", "--revision="+bad)
		w.await("", "", "healthy-revision", good)
	}

	t.Log("Once the unit has been healthy, its team's faults hold up no commit of the platform's.")
	team.git("branch", "live", "good")
	w.cli(0, "wait", "--healthy", "--timeout=1m", "--keep-waiting", "--revision="+w.commit(at("live")))
	team.git("switch", "--quiet", "live")
	team.commit(files{"web/a.yaml": "kind: ["})
	w.ask("web", "sync-requested", "now")
	w.await("web", "Failed")
	w.cli(0, "wait", "--healthy", "--timeout=1m", "--revision="+w.commit(files{"own/a.yaml": configMap("kept", "2")}))
}

// inbox is a receiver of notifications, which has their bodies by path.
type inbox struct {
	w      *world
	url    string
	mu     sync.Mutex
	bodies map[string][]string
}

func (w *world) newInbox() *inbox {
	box := &inbox{w: w, bodies: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		box.mu.Lock()
		defer box.mu.Unlock()
		box.bodies[r.URL.Path] = append(box.bodies[r.URL.Path], string(body))
	}))
	w.t.Cleanup(server.Close)
	box.url = server.URL
	w.create(secret("$NS-system/hook", "token: t, url: '"+server.URL+"/hook'"), secret("$NS-system/host", "token: t, url: '"+server.URL+"'"))
	return box
}

// awaitLast returns all that a path has been sent, once the last has the parts.
func (box *inbox) awaitLast(path string, parts ...string) (all string) {
	box.w.t.Helper()
	box.w.eventually(func() string {
		box.mu.Lock()
		defer box.mu.Unlock()
		sent := box.bodies[path]
		all = strings.Join(sent, "\n")
		return unless(len(sent) > 0 && containsAll(sent[len(sent)-1], parts), "want %q at %s, have %q", parts, path, box.bodies)
	})
	return all
}

func TestNotificationsWaitForHealthAndTellOfRemovals(t *testing.T) {
	w := newWorld(t)
	box, team := w.newInbox(), w.tenant()
	teams := team.commit(files{"team/a.yaml": configMap("team", "1")})
	listing := func(more string) files {
		return files{"holdfast.yaml": settings("notifications: [{type: webhook, secret: hook}, {type: gitea, secret: host, units: [web, team]}]\n" +
			"units: [{path: web, timeout: 3s}" + more + "]")}
	}
	ill := w.commit(together(listing(", "+tenantUnit("team", team.url)), release(1)))
	w.start(fastPolls)
	box.awaitLast("/repos/repo/statuses/"+teams, "success")
	if all := box.awaitLast("/repos/repo/statuses/"+ill, "failure"); strings.Contains(all, "success") {
		t.Errorf("a Deployment that was never ready had a success: %s", all)
	}
	fix := w.commit(release(2))
	w.becomeHealthy("web", "web", fix)
	box.awaitLast("/repos/repo/statuses/"+fix, "success")
	box.awaitLast("/hook", `"health":"Healthy"`, `"author":`, `"subject":`, "/repo/commit/"+fix)

	removal := w.commit(listing(""))
	box.awaitLast("/hook", `"state":"Removed"`, `"unit":"team"`, "revert "+removal[:7])
	w.awaitText("", "data.history", "Removed")
	w.restart(nil)
	w.says(w.cli(0, "history"), "unit team is removed: deleted ConfigMap $NS/team", "revert "+removal[:7])
}

func TestAClaimIsNotHealthyWithoutItsClass(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": claim("data", "storageClassName: $NS-late,")})
	w.awaitText("root", "message", "its StorageClass "+w.name+"-late is not found")
	w.await("root", "Synced", "health", "Progressing")
	w.create(storageClass("$NS-late"))
	w.await("root", "Synced", "health", "Healthy")
}

func TestAJobThatWentUnseenProvesNothing(t *testing.T) {
	w := newWorld(t)
	revision := w.deploy(files{"a.yaml": job("once", "ttlSecondsAfterFinished: 0,", "v1")}).fields["applied-revision"]
	w.stop()
	w.setPods("once", "Failed", func() string { return unless(w.get("Job/once") == nil, "the Job has not been cleaned up") })
	w.start()
	w.awaitText("root", "message", "before its result was seen")
	w.await("root", "Synced", "health", "Degraded", "healthy-revision", "")
	w.cli(0, "sync", "root")
	w.setPods("once", "Succeeded", func() string {
		return unless(w.status("root").fields["healthy-revision"] == revision, "it is not healthy")
	})
}

func TestAUnitWhoseFirstHookFailsIsNotHealthy(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a.yaml": documents(kept, job("first", "", "v1", "holdfast.dev/hook: pre-sync"))})
	w.start()
	w.setPods("first", "Failed", func() string { return unless(w.status("root").fields["state"] == "Failed", "it has not failed") })
	w.await("root", "Failed", "health", "Unknown")
}

func TestANewRevisionCreatesAJobAgainThatItsTTLHasRemoved(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(files{"holdfast.yaml": units("{path: chart, namespace: $NS}"), "chart/Chart.yaml": chartFile,
		"chart/templates/job.yaml": job("once", "ttlSecondsAfterFinished: 0,", "v1"), "chart/templates/a.yaml": configMap("a", "1")}).fields["applied-revision"]
	w.setPods("once", "Succeeded", func() string { return unless(w.get("Job/once") == nil, "the Job has not been cleaned up") })
	w.await("chart", "Synced", "healthy-revision", first)
	w.push(files{"README.md": "No part of the chart."})
	w.absent("Job/once")
	w.push(files{"chart/templates/a.yaml": configMap("a", "2")})
	w.has("Job/once", mainContainer+"image", "v1")
}

func TestRecreationKeepsAControllersKeyInASelector(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": service("web", "ports: [{port: 80}]", recreate)})
	w.patchAs("rollouts-controller", "Service/web", "{spec: {selector: {hash: blue}}}")
	w.push(files{"a.yaml": service("web", "clusterIP: None, ports: [{port: 80}]", recreate)}).is("Synced")
	w.has("Service/web", "spec/clusterIP", "None")
	w.has("Service/web", "spec/selector", `{"app":"web","hash":"blue"}`)
}

func TestForceUndoesDriftThatIsOnlyReported(t *testing.T) {
	w := newWorld(t)
	all := documents(configMap("edited", "1"), configMap("deleted", "1"), configMap("paused", "1"))
	revision := w.deploy(files{"holdfast.yaml": units("{path: app, drift: report}"), "app/a.yaml": all}).fields["applied-revision"]
	w.cli(0, "pause", "configmap/paused", "-n", "$NS")
	for _, name := range []string{"edited", "paused"} {
		w.edit("ConfigMap/"+name, "{data: {key: by hand}}")
	}
	w.delete("ConfigMap/deleted")
	w.awaitText("app", "data.standingDrift", "edited", `"name":"deleted"`)
	w.says(w.cli(0, "sync", "app", "--wait"), "differs from git: ConfigMap $NS/edited")
	w.says(w.cli(0, "wait", "--revision="+revision), "ConfigMap $NS/deleted was deleted")
	w.says(w.cli(1, "diff", w.repo.Dir), "drift: unit app: ConfigMap $NS/edited", "--force")
	w.cli(2, "sync", "--force")

	w.cli(0, "sync", "app", "--force", "--wait")
	w.has("ConfigMap/edited", "data/key", "1")
	w.has("ConfigMap/deleted", "data/key", "1")
	w.has("ConfigMap/paused", "data/key", "by hand")
	w.says(w.cli(0, "history", "app"), "Forced")

	t.Log("It counts once, and what is made again by hand is not missing.")
	w.delete("ConfigMap/deleted")
	w.await("app", "Synced", "health", "Degraded")
	w.cli(0, "sync", "app", "--wait")
	w.create(configMap("deleted", "by hand"))
	w.await("app", "Synced", "health", "Healthy")
	w.has("ConfigMap/deleted", "data/key", "by hand")
}

func TestRestartUnmanagedAndVersion(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(kept, deployment("web", "replicas: 0,", ""), service("web", "ports: [{port: 80}]"))})
	const template = "spec/template/metadata/annotations"
	for _, args := range [][]string{{"restart", "root"}, {"restart", "deploy/web", "-n", "$NS"}} {
		before := w.field("Deployment/web", template)
		since := w.tally()
		w.says(w.cli(0, args...), "Deployment $NS/web is restarted")
		w.sync()
		w.none("writes", since.managedWrites())
		if after := w.field("Deployment/web", template); after == before || !strings.Contains(after, "restartedAt") {
			t.Errorf("%v has left the template with %s", args, after)
		}
	}
	w.says(w.cli(2, "restart", "configmap/kept", "-n", "$NS"), "cannot be restarted")

	w.createAs("helm", deployment("stray", "replicas: 1,", ""))
	// Other tests have APIs that do not answer, which sets the exit code.
	stdout, _, _ := holdfast(t, []string{"KUBECONFIG=" + w.cluster.Kubeconfig}, "unmanaged", "-n", w.name, "-o", "json")
	var strays []struct{ APIVersion, Kind, Namespace, Name, Manager string }
	w.must(json.Unmarshal([]byte(stdout), &strays))
	if have, want := fmt.Sprint(strays), w.expand("[{apps/v1 Deployment $NS stray helm}]"); have != want {
		t.Errorf("have %s, want %s", have, want)
	}
	w.says(w.cli(0, "status"), "Version", strings.Fields(w.cli(0, "version"))[1])
}

func TestARollbackByHandShowsInTheHistoryAndOnTheCommit(t *testing.T) {
	w := newWorld(t)
	box := w.newInbox()
	listing := settings("notifications: [{type: gitea, secret: host, states: [Synced]}]\nunits: [{path: web}]")
	good := w.deploy(files{"holdfast.yaml": listing, "web/a.yaml": deployment("web", "replicas: 0,", "")}).fields["applied-revision"]
	w.await("web", "Synced", "healthy-revision", good)
	bad := w.push(release(1)).fields["applied-revision"]
	w.cli(0, "rollback", "web")
	lines := strings.Split(strings.TrimSpace(w.cli(0, "history", "web")), "\n")
	w.says(lines[len(lines)-1], "RolledBack", "from "+bad[:7]+" to "+good[:7])
	box.awaitLast("/repos/repo/statuses/"+good, "success")
	if all := box.awaitLast("/repos/repo/statuses/"+bad, "failure"); strings.Contains(all, "success") {
		t.Errorf("the commit that was left had a success: %s", all)
	}
}

func TestAFreezeInsideADenyWindowNamesTheTimeAtWhichBothAreOpen(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app}"), "app/a.yaml": configMap("a", "1")})
	w.cli(0, "freeze", "app", "--for=1h")
	began := time.Now().UTC().Truncate(time.Hour)
	window := fmt.Sprintf("{path: app, windows: [{kind: deny, schedule: '0 %d * * *', duration: 10h}]}", began.Hour())
	w.push(files{"holdfast.yaml": units(window), "app/a.yaml": configMap("a", "2")}).
		is("Waiting", "frozen until", "both are open at "+began.Add(10*time.Hour).Format(time.RFC3339))
}

func TestWaitForClustersCountsAUnitOfAnotherSourceThatTheCommitChanges(t *testing.T) {
	w := newWorld(t)
	f, team := newFleet(w), w.tenant()
	team.commit(files{"web/a.yaml": configMap("web", "1")})
	team.git("tag", "good")
	at := func(ref string) files {
		return f.settingsOf(w, "prod", "", fmt.Sprintf("{path: ../own}, {name: web, path: web, source: {url: %q, ref: %s, trusted: true}}", team.url, ref))
	}
	good := w.commit(together(at("good"), files{"own/a.yaml": kept}))
	w.join("prod")
	w.await("", "Synced", "healthy-revision", good)
	w.cli(0, "wait", "--clusters=prod", "--healthy", "--timeout=1m", "--revision="+good)
	w.says(w.cli(0, "fleet"), strings.Fields(w.cli(0, "version"))[1])

	bad := w.commit(at("missing"))
	w.eventually(func() string {
		return unless(strings.Contains(w.cli(0, "fleet"), "Failed"), "the report lacks the failure")
	})
	w.says(w.cli(1, "wait", "--clusters=prod", "--healthy", "--timeout=3s", "--revision="+bad), "unit web is Failed")
	w.stop()
	if code := w.once("--path=prod"); code != 1 {
		t.Errorf("a single sync exited with %d", code)
	}
}
