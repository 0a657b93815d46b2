package test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRollbackReturnsUnderTheGuardsAndDoesNotTryAgain(t *testing.T) {
	w := newWorld(t)
	good := w.deploy(files{"holdfast.yaml": units("{path: app, rollback: true, timeout: 2s}"),
		"app/a.yaml": documents(configMap("a", "1"), configMap("dropped", "1"))}).fields["applied-revision"]
	bad := w.commit(files{"app/a.yaml": documents(configMap("a", "2"), unready("web", ""), claim("data", "storageClassName: none,"))})
	w.sync()
	w.await("app", "RolledBack", "attempted-revision", bad, "applied-revision", good, "healthy-revision", good).
		is("RolledBack", "went back to "+good[:7], "web: 0 of 1 ready", "it may hold data")
	w.has("ConfigMap/a", "data/key", "1")
	w.has("ConfigMap/dropped", "data/key", "1")
	w.absent("Deployment/web")
	survived := w.survivors("PersistentVolumeClaim/data")

	w.agent.Kill()
	since, readme := w.tally(), w.commit(files{"README.md": "x"})
	w.start(fastPolls)
	w.await("", "RolledBack", "attempted-revision", readme)
	w.settle()
	w.none("write", since.managedWrites())

	// Asked, it tries again.
	w.sync()
	w.eventually(func() string { return unless(len(since.managedWrites()) > 0, "the render was not tried again") })
	w.await("app", "RolledBack")
	fixed := w.commit(files{"app/a.yaml": documents(configMap("a", "3"), claim("data", "storageClassName: none,"))})
	w.await("", "Synced", "healthy-revision", fixed)
	survived()
}

func TestAUnitThatIsRolledBackStillWantsWhatHasMovedOut(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: a, rollback: true, timeout: 2s}, {path: b}"), "a/k.yaml": kept, "a/x.yaml": configMap("x", "1"), "b/k.yaml": configMap("b", "1")}, fastPolls)
	w.await("a", "Synced", "health", "Healthy")
	survived := w.survivors("ConfigMap/x")
	w.commit(files{"a/x.yaml": unready("web", "a"), "b/x.yaml": configMap("x", "2")})
	w.awaitField("ConfigMap/x", unitLabel, "b")
	w.await("a", "RolledBack")
	w.awaitText("a", "message", "/x, which has moved to unit b")
	w.commit(files{"b/x.yaml": ""})
	w.awaitField("ConfigMap/x", "data/key", "1")
	w.has("ConfigMap/x", unitLabel, "a")
	survived()
}

func TestARollbackUndoesARecreation(t *testing.T) {
	w := newWorld(t)
	frozen := func(value string, annotations ...string) string {
		return strings.Replace(configMap("c", value, annotations...), " data:", " immutable: true, data:", 1)
	}
	w.deploy(files{"a.yaml": frozen("1")})
	w.await("root", "Synced", "health", "Healthy")
	w.push(files{"a.yaml": documents(frozen("2", recreate), unready("web", "a"))})
	w.awaitField("ConfigMap/c", "data/key", "2")
	w.ask("root", "pin", "last-healthy")
	w.awaitField("ConfigMap/c", "data/key", "1")
	w.awaitGone("Deployment/web")
}

func TestPinHoldsAUnitAtACommitAndKeepsRepairing(t *testing.T) {
	w := newWorld(t)
	old := w.commit(files{"holdfast.yaml": units("{path: app}, {path: other}"), "app/a.yaml": configMap("a", "1"), "other/a.yaml": configMap("other", "1")})
	w.deploy(files{"holdfast.yaml": units("{path: moved, name: app}, {path: other}"), "app": "", "moved/a.yaml": documents(configMap("a", "2"), configMap("new", "1"))})
	w.ask("app", "pin", "yesterday")
	w.await("app", "Failed").is("Failed", "a commit's full hash")
	w.ask("app", "pin", old)
	w.await("app", "Synced", "applied-revision", old).is("Synced", "pinned at")
	w.has("ConfigMap/a", "data/key", "1")
	w.absent("ConfigMap/new")

	head := w.commit(files{"moved/a.yaml": configMap("a", "3"), "other/a.yaml": configMap("other", "2")})
	w.restart(nil).is("Synced")
	w.await("", "Synced", "applied-revision", head)
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitField("ConfigMap/a", "data/key", "1")

	w.ask("app", "pin", "")
	w.await("app", "Synced", "applied-revision", head)
	w.has("ConfigMap/a", "data/key", "3")
}

func TestPinAtLastHealthyNeedsNoGit(t *testing.T) {
	w := newWorld(t)
	good := w.deploy(files{"a.yaml": configMap("a", "1")}).fields["applied-revision"]
	w.push(files{"a.yaml": documents(configMap("a", "2"), unready("web", ""))}).is("Synced")
	w.gitDown.Store(true)
	w.restart(nil).is("Failed", "503")
	w.ask("root", "pin", "last-healthy")
	w.await("root", "Synced", "applied-revision", good, "health", "Healthy")
	w.has("ConfigMap/a", "data/key", "1")
	w.absent("Deployment/web")

	w.ask("root", "pin", "")
	w.gitDown.Store(false)
	w.awaitField("ConfigMap/a", "data/key", "2")
}

// freeze returns a deny window that began within the last two minutes, and ends at a given time.
func freeze(until time.Time) string {
	start := time.Now().UTC().Add(-time.Minute).Truncate(time.Minute)
	return fmt.Sprintf(`windows: [{kind: deny, schedule: "%d %d %d %d *", duration: %s}]`, start.Minute(), start.Hour(), start.Day(), start.Month(), until.Sub(start))
}

func TestWindowHoldsCommitsWhileRepairGoesOn(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app}, {path: other}"), "app/a.yaml": configMap("a", "1"), "other/a.yaml": configMap("other", "1")})
	until := time.Now().Add(time.Hour).Truncate(time.Second)
	frozen := func(until time.Time) files {
		return files{"holdfast.yaml": units("{path: app, " + freeze(until) + "}, {path: other}")}
	}
	w.push(frozen(until)).is("Synced")
	held := w.push(files{"app/a.yaml": configMap("a", "2"), "other/a.yaml": configMap("other", "2")}).
		is("Waiting", "opens at "+until.UTC().Format(time.RFC3339)).fields["attempted-revision"]
	w.has("ConfigMap/other", "data/key", "2")
	w.restart(func() { w.edit("ConfigMap/a", "{data: {key: edited}}") }).is("Waiting")
	w.awaitField("ConfigMap/a", "data/key", "1")

	w.ask("app", "override-window", held)
	w.awaitField("ConfigMap/a", "data/key", "2")
	w.push(files{"app/a.yaml": configMap("a", "3")}).is("Waiting")

	w.push(files{"holdfast.yaml": units(`{path: app, windows: [{kind: allow, schedule: "0 0 31 2 *", duration: 1h}]}, {path: other}`),
		"other/a.yaml": configMap("other", "3")}).is("Failed", "holdfast.yaml:3: invalid window", "never comes")
	w.has("ConfigMap/a", "data/key", "2")
	w.has("ConfigMap/other", "data/key", "3")

	until = time.Now().Add(3 * time.Second).Truncate(time.Second)
	w.push(frozen(until))
	if w.awaitField("ConfigMap/a", "data/key", "3"); time.Now().Before(until) {
		t.Errorf("the commit was applied before the window opened")
	}
}

func TestStartedApplyFinishesInsideAFreeze(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app}"), "app/k.yaml": kept})
	w.push(files{"app/a.yaml": documents(unready("web", ""), configMap("last", "1", `holdfast.dev/wave: "1"`))}).is("Waiting", "wave 0")
	w.restart(func() {
		w.commit(files{"holdfast.yaml": units("{path: app, " + freeze(time.Now().Add(time.Hour)) + "}")})
	}).is("Waiting", "wave 0")
	w.runPodsUntil("web", "app", "state", "Synced")
	w.has("ConfigMap/last", "data/key", "1")
}

func TestRollbackSparesWhatItAdoptedAndIsNotCancelledByAnInvalidCommit(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app, rollback: true, timeout: 3s}"), "app/k.yaml": kept})
	w.create(secret("by-hand", "a: b"))
	survived := w.survivors("Secret/by-hand")
	w.push(files{"app/a.yaml": documents(secret("by-hand", "a: b"), unready("web", ""))})
	w.push(files{"app/k.yaml": configMap("kept", "2"), "app/bad.yaml": deployment("bad", "replicas: -1,", "")})
	w.awaitEvent("$NS-system", "RolledBack")
	w.awaitGone("Deployment/web")
	w.await("app", "Failed").is("Failed", "bad.yaml")
	survived()
}

func TestRollbackStopsAStuckHookAndBlocksNoLaterFixOfADependant(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: db, rollback: true, timeout: 1s}, {path: app, dependsOn: [db]}"), "db/k.yaml": kept, "app/a.yaml": configMap("a", "1")}, fastPolls)
	w.commit(files{"db/hook.yaml": job("migrate", "", "i", "holdfast.dev/hook: pre-sync"), "app/a.yaml": configMap("a", "2")})
	w.await("db", "RolledBack")
	w.awaitGone("Job/migrate")
	w.await("app", "Waiting")
	w.has("ConfigMap/a", "data/key", "1")
	w.commit(files{"app/a.yaml": configMap("a", "3")})
	w.awaitField("ConfigMap/a", "data/key", "3")
}

func TestStartedApplyFinishesWhileANewerCommitIsHeld(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app}"), "app/k.yaml": kept})
	w.push(files{"app/a.yaml": documents(unready("web", ""), configMap("last", "1", `holdfast.dev/wave: "1"`))}).is("Waiting", "wave 0")
	w.push(files{"holdfast.yaml": units("{path: app, " + freeze(time.Now().Add(time.Hour)) + "}"), "app/k.yaml": configMap("kept", "2")}).is("Waiting", "opens at")
	w.setPods("web", "Running", func() string { return unless(w.get("ConfigMap/last") != nil, "the last wave has not been applied") })
	w.has("ConfigMap/kept", "data/key", "1")
}

func TestFailedHookIsNotRunAgainInsideAFreeze(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept})
	w.push(files{"hook.yaml": job("migrate", "", "i", "holdfast.dev/hook: pre-sync")})
	w.finishJob("migrate", "Failed")
	survived := w.survivors("Job/migrate")
	w.push(files{"holdfast.yaml": settings("defaults: {" + freeze(time.Now().Add(time.Hour)) + "}")})
	w.sync()
	survived()
}
