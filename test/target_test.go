package test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// turnstile keeps some of the agent's requests in admission until it is opened.
type turnstile struct {
	w       *world
	waiting atomic.Int64
	open    func()
}

func (w *world) turnstile(stops func(*admissionv1.AdmissionRequest) bool) *turnstile {
	opened := make(chan struct{})
	s := &turnstile{w: w, open: sync.OnceFunc(func() { close(opened) })}
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if r.UserInfo.Username == w.user() && stops(r) {
			s.waiting.Add(1)
			<-opened
		}
		return verdict{}
	})
	w.t.Cleanup(s.open)
	return s
}

// await returns once n requests have come to a stop.
func (s *turnstile) await(n int64) {
	s.w.t.Helper()
	s.w.eventually(func() string {
		return unless(s.waiting.Load() >= n, "only %d of %d requests have come", s.waiting.Load(), n)
	})
}

func writesValue(value string) func(*admissionv1.AdmissionRequest) bool {
	return func(r *admissionv1.AdmissionRequest) bool {
		return !*r.DryRun && strings.Contains(string(r.Object.Raw), `"key":"`+value+`"`)
	}
}

// withValue returns n ConfigMaps like those of configMaps, with another value.
func withValue(prefix string, n int, value string) string {
	manifest, _ := configMaps(prefix, n)
	return strings.ReplaceAll(manifest, `key: "1"`, `key: "`+value+`"`)
}

func TestPinOfTheAgentIsAResetOfItsBranch(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b}, {path: c, name: before}, {path: removed}"),
		"a/k.yaml": configMap("a", "1"), "a/x.yaml": configMap("x", "1"), "b/k.yaml": configMap("b", "1"),
		"c/k.yaml": configMap("renamed", "1"), "removed/k.yaml": configMap("removed", "1")}).fields["applied-revision"]
	survived := w.survivors("ConfigMap/x", "ConfigMap/renamed")
	second := w.commit(files{"holdfast.yaml": units("{path: a}, {path: b}, {path: c, name: after}, {path: added}"),
		"a/x.yaml": "", "b/x.yaml": configMap("x", "2"), "removed": "", "added/k.yaml": configMap("added", "1")})
	w.sync()
	w.awaitGone("ConfigMap/removed", w.record("before"), w.record("removed"))

	fetches := w.fetches.Load()
	w.cli(0, "pin", first)
	w.has("ConfigMap/x", unitLabel, "a")
	w.has("ConfigMap/x", "data/key", "1")
	w.has("ConfigMap/renamed", unitLabel, "before")
	w.has("ConfigMap/removed", "data/key", "1")
	w.absent("ConfigMap/added")
	survived()
	if n := w.fetches.Load() - fetches; n != 1 {
		t.Errorf("the pin took %d fetches", n)
	}

	// The branch is not followed, whatever it holds, and pipelines are told so.
	third := w.commit(files{"holdfast.yaml": "units: ["})
	w.restart(nil).is("Synced", "pinned at")
	w.says(w.cli(1, "wait", "--revision", third), "pinned")
	w.says(w.cli(1, "wait", "--revision", third, "--unit", "a"), "pinned")
	w.says(w.cli(1, "sync", "--wait"), "pinned")

	w.run("git", "reset", "--hard", second)
	w.cli(0, "unpin")
	w.awaitField("ConfigMap/x", unitLabel, "b")
	w.awaitField("ConfigMap/renamed", unitLabel, "after")
	w.awaitGone("ConfigMap/removed")
	w.await("", "Synced", "applied-revision", second, "message", "")
	survived()
}

func TestOwnerKeepsAnObjectThatTwoTargetsDeclare(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b}"),
		"a/k.yaml": configMap("a", "1"), "a/x.yaml": configMap("x", "1"), "b/k.yaml": configMap("b", "1")}).fields["applied-revision"]
	survived := w.survivors("ConfigMap/x")
	w.cli(0, "pin", "a", first)
	w.push(files{"a/x.yaml": "", "b/x.yaml": configMap("x", "2"), "b/k.yaml": configMap("b", "2")})
	w.await("b", "Waiting", "reason", "Handover").is("Waiting", "ConfigMap "+w.name+"/x", "unit a")
	w.has("ConfigMap/x", "data/key", "1")
	w.has("ConfigMap/b", "data/key", "2")

	w.cli(0, "unpin", "a")
	w.awaitField("ConfigMap/x", unitLabel, "b")

	// A unit that goes back keeps what has moved in, and one that goes back for it waits.
	w.cli(0, "pin", "b", first)
	w.has("ConfigMap/b", "data/key", "1")
	survived()
	w.cli(0, "unpin", "b")
	w.await("b", "Synced", "message", "")
	w.says(w.cli(1, "pin", "a", first), "ConfigMap $NS/x", "unit b")
	w.cli(0, "pin", "b", first)
	w.awaitField("ConfigMap/x", unitLabel, "a")
	w.await("", "Synced")
	survived()
}

func TestPinOfAUnitFollowsItsFolderAcrossARename(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(files{"holdfast.yaml": units("{path: app}"), "app/a.yaml": configMap("a", "1")}).fields["applied-revision"]
	w.push(files{"holdfast.yaml": units("{path: app, name: renamed}"), "app/a.yaml": configMap("a", "2")})
	w.awaitGone(w.record("app"))
	w.cli(0, "pin", "renamed", first)
	w.has("ConfigMap/a", "data/key", "1")
}

func TestRevertDuringAMoveKeepsTheObjectAndEndsTheSync(t *testing.T) {
	w := newWorld(t)
	moved := configMap("x", "1")
	w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b, dependsOn: [a]}"),
		"a/many.yaml": withValue("c", 60, "1"), "a/x.yaml": moved, "b/k.yaml": kept}, fastPolls)
	survived := w.survivors("ConfigMap/x")
	writes := w.turnstile(writesValue("2"))
	w.commit(files{"a/many.yaml": withValue("c", 60, "2"), "a/x.yaml": "", "b/x.yaml": moved})
	writes.await(1)
	revert := w.commit(files{"a/many.yaml": withValue("c", 60, "1"), "a/x.yaml": moved, "b/x.yaml": ""})
	w.await("b", "", "attempted-revision", revert)
	writes.open()
	w.await("", "Synced", "applied-revision", revert)
	survived()
	if n := writes.waiting.Load(); n > 16 {
		t.Errorf("%d objects of the reverted commit were written", n)
	}
}

// The receiver's render fails only once the giver has begun to prune.
func TestNewsDuringAPruneStopsItAtTheNextObject(t *testing.T) {
	w := newWorld(t)
	manifest, refs := configMaps("c", 60)
	w.deploy(files{"holdfast.yaml": settings("pruneLimit: {count: 100}\nunits: [{path: a}, {path: b}]"),
		"a/k.yaml": kept, "a/many.yaml": manifest, "b/k.yaml": configMap("b", "1")}, fastPolls)
	deletions := w.turnstile(func(r *admissionv1.AdmissionRequest) bool { return r.Operation == admissionv1.Delete })
	w.commit(files{"a/many.yaml": ""})
	deletions.await(16)
	w.commit(files{"b/many.yaml": manifest, "b/bad.yaml": "kind: ["})
	w.await("b", "Failed")
	deletions.open()
	w.await("a", "Held").is("Held", "44 deletions", "may have moved to unit b")
	if left := len(w.list("ConfigMap", "$NS", "holdfast.dev/unit=a")); left != len(refs)-16+1 {
		t.Errorf("%d objects are left", left)
	}
}

func TestPinDuringTheDryRunsOfABadCommitStopsIt(t *testing.T) {
	w := newWorld(t)
	good := w.deploy(files{"a.yaml": withValue("c", 3, "1"), "dropped.yaml": configMap("dropped", "1")}, fastPolls).fields["applied-revision"]
	w.await("root", "Synced", "healthy-revision", good)
	survived := w.survivors("ConfigMap/dropped")
	dryRuns := w.turnstile(func(r *admissionv1.AdmissionRequest) bool { return *r.DryRun })
	since := w.tally()
	w.commit(files{"a.yaml": withValue("c", 3, "bad"), "dropped.yaml": ""})
	dryRuns.await(1)
	w.ask("root", "pin", "last-healthy")
	w.awaitText("root", "data.notes", "pinned at")
	dryRuns.open()
	w.await("root", "Synced", "applied-revision", good, "healthy-revision", good)
	w.none("write", since.managedWrites())
	survived()
}

func TestSuspendAndResumeWithinOneSyncSkipsNoObject(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": withValue("c", 40, "1"), "old.yaml": configMap("old", "1")}, fastPolls)
	first := make(chan struct{})
	var one atomic.Bool
	// One write stays in flight throughout, and the others return during the suspension.
	writes := w.turnstile(func(r *admissionv1.AdmissionRequest) bool {
		if !writesValue("2")(r) {
			return false
		}
		if one.CompareAndSwap(false, true) {
			return true
		}
		<-first
		return false
	})
	release := sync.OnceFunc(func() { close(first) })
	t.Cleanup(release)
	since := w.tally()
	revision := w.commit(files{"a.yaml": withValue("c", 40, "2"), "old.yaml": ""})
	writes.await(1)
	w.ask("root", "suspend", "true")
	w.await("root", "Suspended")
	release()
	w.settle()
	w.ask("root", "suspend", "")
	w.await("root", "Syncing")
	writes.open()
	w.await("root", "Synced", "applied-revision", revision)
	for _, live := range w.list("ConfigMap", "$NS", "holdfast.dev/agent") {
		w.has("ConfigMap/"+live.GetName(), "data/key", "2")
	}
	if all := since.managedWrites(); all[len(all)-1].Verb != "delete" {
		t.Errorf("it pruned before it had written every object: %v", all)
	}
}

func TestNameThatATenantHoldsStopsNoWaveAndNoDependant(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"team/x.yaml": configMap("x", "theirs")})
	w.deploy(files{"holdfast.yaml": units("{path: platform}, {path: app, dependsOn: [platform]}, " + tenantUnit("team", team.url)),
		"platform/k.yaml": kept, "platform/old.yaml": configMap("old", "1"), "app/a.yaml": configMap("app", "1")})
	w.await("team", "Synced")
	w.push(files{"platform/x.yaml": configMap("x", "ours"), "platform/old.yaml": configMap("new", "1", `holdfast.dev/wave: "1"`), "app/a.yaml": configMap("app", "2")})
	w.await("platform", "Failed").is("Failed", "unit team owns it")
	w.has("ConfigMap/new", "data/key", "1")
	w.absent("ConfigMap/old")
	w.awaitField("ConfigMap/app", "data/key", "2")
	w.has("ConfigMap/x", "data/key", "theirs")
}

func TestWhatAGuardCannotReadHolds(t *testing.T) {
	for name, c := range map[string]struct {
		// broken ends the path of the requests that fail.
		broken, victim string
	}{
		"an owner":                    {"/configmaps/parent", "PersistentVolumeClaim/grandchild"},
		"the claims":                  {"/persistentvolumeclaims", "PersistentVolumeClaim/grandchild"},
		"a kind that has not listed":  {"/services", "Service/declared"},
		"the contents of a namespace": {"/secrets", "Secret/$NS-a/protected"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(files{"kept.yaml": documents(kept, service("declared", "ports: [{port: 80}]")), "a.yaml": documents(configMap("top", "1"), namespace("$NS-a", allow))})
			w.stop()
			w.create(configMap("parent", "1"), claim("grandchild", ""), "{apiVersion: v1, kind: Secret, "+meta("$NS-a/protected", []string{never})+"}")
			if strings.HasPrefix(c.victim, "Service") {
				w.own("Service/declared", "top")
			} else {
				w.own("PersistentVolumeClaim/grandchild", "parent")
				w.own("ConfigMap/parent", "top")
			}
			survived := w.survivors(c.victim, "ConfigMap/top", "Namespace/$NS-a")
			var mended atomic.Bool
			proxied, _ := w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
				if !mended.Load() && strings.HasSuffix(r.URL.Path, c.broken) && !strings.Contains(r.URL.Path, w.system()) {
					http.Error(rw, "broken", http.StatusInternalServerError)
					return
				}
				forward.ServeHTTP(rw, r)
			})
			w.start(proxied)
			w.push(files{"a.yaml": ""}).is("Held", "2 deletions", "cannot be")
			survived()

			// It looks again unasked.
			mended.Store(true)
			w.eventually(func() string {
				held := w.status("root").fields["data.held"]
				return unless(!strings.Contains(held, "cannot be") && containsAll(held, []string{"it owns", "marked never"}), "held: %s", held)
			})
			survived()
		})
	}
}

func TestGoingBackCarriesOutNoDeletionThatWasHeld(t *testing.T) {
	w := newWorld(t)
	few, many := withValue("few", 2, "1"), withValue("many", 10, "1")
	list := "{path: a, rollback: true, timeout: 3s}, {path: b}"
	w.deploy(files{"holdfast.yaml": units(list + ", {path: c}"), "a/k.yaml": kept, "a/few.yaml": few, "b/k.yaml": configMap("b", "1"), "b/many.yaml": many,
		"c/data.yaml": documents(configMap("c", "1", "holdfast.dev/prune: confirm"))})
	survived := w.survivors("ConfigMap/few0", "ConfigMap/c")
	held := w.push(files{"holdfast.yaml": units(list), "a/few.yaml": "", "b/many.yaml": ""}).is("Held").fields["applied-revision"]
	w.await("a", "Held", "healthy-revision", held)

	bad := w.commit(files{"holdfast.yaml": units(list + ", {path: c}"), "a/few.yaml": few, "b/many.yaml": many,
		"a/bad.yaml": deployment("bad", "replicas: 1,", ""), "c/bad.yaml": deployment("worse", "replicas: 1,", "")})
	w.sync()
	w.awaitText("a", "message", "went back", "never approved")
	w.says(w.cli(1, "wait", "--revision", bad), "RolledBack")

	// The empty render of a unit that was removed is none to go back to.
	w.cli(0, "rollback", "c")
	w.await("c", "Synced", "reason", "Pinned")
	survived()
}

func TestAUnitThatComesBackBehindAGateKeepsItsLastHealthyRender(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(files{"holdfast.yaml": units("{path: a}, {path: c}"), "a/k.yaml": kept, "c/c.yaml": configMap("c", "1", "holdfast.dev/prune: confirm")})
	w.await("c", "Synced", "healthy-revision", first.fields["applied-revision"])
	w.push(files{"holdfast.yaml": units("{path: a}")}).is("Held")
	w.push(files{"holdfast.yaml": units("{path: a}, {path: c, approval: required}"), "c/c.yaml": configMap("c", "2")})
	w.await("c", "", "reason", "Approval")

	w.cli(0, "rollback", "c")
	w.await("c", "Synced", "reason", "Pinned", "applied-revision", first.fields["applied-revision"])
}

func TestDiffRefusesWhatTheAgentWouldAndGuessesNoDeletion(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"team/a.yaml": configMap("team", "1")})
	named := func(name string) files {
		return files{"holdfast.yaml": units(fmt.Sprintf("{name: %s, path: team, source: {url: %q}, serviceAccount: $NS/team}", name, team.url))}
	}
	w.deploy(named("before"))
	w.await("before", "Synced")
	w.writeFiles(named("after"))
	w.says(w.cli(1, "diff", w.repo.Dir), "postpone ConfigMap $NS/team", "not compared")
	w.run("git", "rm", "--force", "holdfast.yaml")
	w.says(w.cli(2, "diff", w.repo.Dir), "the file has vanished")
}
