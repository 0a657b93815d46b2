package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const unitLabel = "metadata/labels/holdfast.dev~1unit"

func units(list string) string { return settings("units: [" + list + "]") }

// unready is a Deployment that stays Progressing until setPods runs its pod.
func unready(name, args string) string {
	return deployment(name, "replicas: 1,", "args: ["+args+"],")
}

func (w *world) runPodsUntil(app, unit, key, value string) {
	w.t.Helper()
	w.setPods(app, "Running", func() string {
		s := w.status(unit).fields
		return unless(s[key] == value, "want %s %q, have %q", key, value, s)
	})
}

func TestUnitsByGlobAndIncludeAreIndependent(t *testing.T) {
	w := newWorld(t)
	plain := func(value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {key: " + value + "}}"
	}
	first := w.deploy(files{
		"common/holdfast.yaml": units(`{path: ../apps/*, namespace: "$NS-{dir}", createNamespace: true}`),
		"prod/holdfast.yaml":   settings("include: [../common/holdfast.yaml]\nunits: [{name: c, namespace: $NS}]"),
		"apps/a/x.yaml":        plain("one"), "apps/b/x.yaml": plain("one"), "apps/c/x.yaml": plain("one"),
	}, "--path=prod", fastPolls).fields["applied-revision"]
	w.has("ConfigMap/$NS-a/app", unitLabel, "a")
	w.has("ConfigMap/app", unitLabel, "c")
	w.settle()

	since := w.tally()
	second := w.commit(files{"apps/a/x.yaml": "kind: [", "apps/b/x.yaml": plain("two")})
	w.await("b", "Synced", "applied-revision", second)
	w.await("", "Failed", "attempted-revision", second, "applied-revision", first).is("Failed", "unit a: apps/a/x.yaml:1")
	w.settle()
	w.none("request about the unchanged unit", since.where(func(r request) bool { return strings.HasPrefix(r.ObjectRef.Name, w.name+".c") }))
	w.await("c", "Synced", "attempted-revision", first)
}

func TestMovesKeepTheObjectWhateverTheReceiverIsDoing(t *testing.T) {
	const ref = "PersistentVolumeClaim/moved"
	moved := documents(claim("moved", "storageClassName: none,"), configMap("config", "1"))
	gated := units("{path: gate}, {path: from}, {path: to, dependsOn: [gate]}")
	for name, c := range map[string]struct {
		// obstruct keeps the receiver from applying the move, and clear lets it.
		obstruct, clear func(*world)
		giverState      string
	}{
		"receiver suspended": {func(w *world) { w.ask("to", "suspend", "true"); w.await("to", "Suspended") }, func(w *world) { w.ask("to", "suspend", "") }, "Synced"},
		"receiver broken":    {func(w *world) { w.commit(files{"to/bad.yaml": "kind: ["}) }, func(w *world) { w.push(files{"to/bad.yaml": ""}) }, "Held"},
		"receiver waiting":   {func(w *world) { w.commit(files{"gate/web.yaml": unready("web", "")}) }, func(w *world) { w.push(files{"gate/web.yaml": ""}) }, "Synced"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(files{"holdfast.yaml": gated, "gate/k.yaml": configMap("gate", "1"),
				"from/k.yaml": configMap("from", "1"), "from/x.yaml": moved, "to/k.yaml": configMap("to", "1")})
			survived := w.survivors(ref, "ConfigMap/config")
			c.obstruct(w)
			w.push(files{"from/x.yaml": "", "to/x.yaml": moved})
			w.await("from", c.giverState)
			w.restart(nil)
			// Someone repairs it all along.
			w.edit("ConfigMap/config", "{data: {key: edited}}")
			w.awaitField("ConfigMap/config", "data/key", "1")
			survived()

			c.clear(w)
			w.await("from", "Synced", "data.kinds", `{"ConfigMap":1}`, "message", "")
			w.await("to", "Synced")
			w.has(ref, unitLabel, "to")
			survived()
			w.push(files{"to/x.yaml": claim("moved", "storageClassName: none,")})
			w.awaitGone("ConfigMap/config")
		})
	}
}

func TestMoveSurvivesTheReceiversRollback(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: from}, {path: to, rollback: true, timeout: 1s}"),
		"from/k.yaml": kept, "from/x.yaml": configMap("moved", "1"), "to/k.yaml": configMap("to", "1")})
	survived := w.survivors("ConfigMap/moved")
	w.push(files{"from/x.yaml": "", "to/x.yaml": documents(configMap("moved", "2"), unready("web", ""))})
	w.await("to", "RolledBack")
	w.awaitGone("Deployment/web")
	w.has("ConfigMap/moved", "data/key", "1")
	survived()
}

func TestCrashDuringAMoveLosesNothing(t *testing.T) {
	w := newWorld(t)
	g := &guillotine{land: true}
	proxied, _ := w.proxy(g.intercept)
	from, to := "a", "b"
	w.commit(files{"holdfast.yaml": units("{path: a}, {path: b}"), "a/k.yaml": configMap("a", "1"), "b/k.yaml": configMap("b", "1"), "a/x.yaml": configMap("moved", "1")})
	w.once()
	survived := w.survivors("ConfigMap/moved")
	for n, crashed := 1, true; crashed; n++ {
		w.commit(files{from + "/x.yaml": "", to + "/x.yaml": configMap("moved", "1")})
		g.arm(n)
		w.start(proxied, "--once")
		select {
		case <-g.fallen:
		case <-w.agent.Done():
			crashed = false
		}
		w.agent.Kill()
		g.flights.Wait()
		// The move is reverted, which only the stores can have been told of.
		w.commit(files{to + "/x.yaml": "", from + "/x.yaml": configMap("moved", "1")})
		if code := w.once(); code != 0 {
			t.Fatalf("exit code %d after a crash at write %d", code, n)
		}
		w.has("ConfigMap/moved", unitLabel, from)
		survived()
	}
}

// The giver never syncs the move, so its last applied render is git's again after the revert.
func TestMoveThatIsRevertedWhileTheAgentIsDownComesBack(t *testing.T) {
	w := newWorld(t)
	moved := configMap("moved", "1")
	w.deploy(files{"holdfast.yaml": units("{path: gate}, {path: a, dependsOn: [gate]}, {path: b}"),
		"gate/k.yaml": kept, "a/k.yaml": configMap("a", "1"), "b/k.yaml": configMap("b", "1"), "a/x.yaml": moved})
	survived := w.survivors("ConfigMap/moved")
	w.push(files{"a/x.yaml": "", "b/x.yaml": moved, "gate/web.yaml": unready("web", "")})
	w.awaitField("ConfigMap/moved", unitLabel, "b")
	w.restart(func() { w.commit(files{"b/x.yaml": "", "a/x.yaml": moved, "gate/web.yaml": ""}) })
	w.awaitField("ConfigMap/moved", unitLabel, "a")
	survived()
}

func TestRenamedUnitKeepsItsObjects(t *testing.T) {
	w := newWorld(t)
	manifest, refs := configMaps("c", 15)
	w.deploy(files{"app/a.yaml": manifest})
	survived := w.survivors(refs...)
	before := "root"
	for _, name := range []string{"app", "renamed"} {
		w.push(files{"holdfast.yaml": units("{path: app, name: " + name + "}")})
		w.awaitGone(w.record(before), "Secret/$NS-system/$NS."+before+".store")
		w.await("", "Synced")
		w.has(refs[0], unitLabel, name)
		before = name
	}
	survived()
}

func TestTwoUnitsThatDeclareOneObject(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b}"), "a/k.yaml": kept, "a/x.yaml": configMap("x", "a"), "b/k.yaml": configMap("b", "1")})
	survived := w.survivors("ConfigMap/x")
	w.push(files{"b/x.yaml": configMap("x", "b")}).is("Failed", "unit b: b/x.yaml:1", "unit a owns it", "a/x.yaml")
	w.has("ConfigMap/x", "data/key", "a")
	w.push(files{"a/x.yaml": ""})
	w.await("", "Synced")
	w.has("ConfigMap/x", "data/key", "b")
	survived()
}

func TestRemovedUnitIsPrunedUnderTheGuardsAndThenGoes(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: kept}, {path: base}, {path: app, dependsOn: [base]}"),
		"kept/k.yaml": kept, "base/x.yaml": configMap("base", "1"), "app/x.yaml": documents(configMap("app", "1"), claim("data", "storageClassName: none,"))})
	survived := w.survivors("PersistentVolumeClaim/data", "ConfigMap/base")
	w.push(files{"holdfast.yaml": units("{path: kept}")})
	w.await("app", "Held")
	w.absent("ConfigMap/app")
	w.restart(nil).is("Held", "it may hold data")
	w.await("base", "Waiting").is("Waiting", "once unit app")
	survived()

	w.approve("app")
	w.awaitGone("PersistentVolumeClaim/data", "ConfigMap/base", w.record("app"), w.record("base"),
		"Secret/$NS-system/$NS.app.store", "Secret/$NS-system/$NS.base.store")
	w.await("", "Synced")
}

func TestPruneLimitCountsAcrossUnits(t *testing.T) {
	w := newWorld(t)
	initial, removal := files{"holdfast.yaml": units("{path: apps/*}"), "apps/kept/k.yaml": kept}, files{}
	var refs []string
	for i := range 4 {
		manifest, more := configMaps(fmt.Sprint("app", i, "-"), 3)
		initial[fmt.Sprint("apps/app", i, "/x.yaml")], removal[fmt.Sprint("apps/app", i)], refs = manifest, "", append(refs, more...)
	}
	w.deploy(initial)
	survived := w.survivors(refs...)
	w.push(removal).is("Held", "12 of 13 objects")
	survived()
	w.approve("")
	w.awaitGone(refs...)
	w.await("", "Synced", "data.kinds", `{"ConfigMap":1}`)
}

func TestDependantStartsWhenItsDependencyIsHealthy(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"holdfast.yaml": units(`{path: db}, {path: app, dependsOn: ["d*"]}, {path: other}`),
		"db/x.yaml": unready("db", "one"), "app/x.yaml": configMap("app", "1"), "other/x.yaml": configMap("other", "1")})
	w.start()
	w.await("app", "Waiting").is("Waiting", "unit db")
	w.await("db", "Synced", "health", "Progressing").is("Synced", "Deployment "+w.name+"/db: 0 of 1 ready")
	w.await("other", "Synced")
	w.absent("ConfigMap/app")
	polls := w.polls.Load()
	w.runPodsUntil("db", "", "healthy-revision", revision)
	if w.has("ConfigMap/app", "data/key", "1"); w.polls.Load() != polls {
		t.Errorf("the dependant waited for a poll")
	}

	// Health stays current, and an unchanged dependency blocks no fix, even after a restart.
	w.kubectl("", "delete", "pods", "--all")
	w.await("db", "Synced", "health", "Progressing", "healthy-revision", revision)
	w.restart(func() { w.commit(files{"app/x.yaml": configMap("app", "2")}) }).is("Synced")
	w.has("ConfigMap/app", "data/key", "2")

	w.push(files{"db/x.yaml": unready("db", "two"), "app/x.yaml": configMap("app", "3")}).is("Waiting")
	w.has("ConfigMap/app", "data/key", "2")
}

func TestOnceWaitsForDependencies(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"holdfast.yaml": units("{path: db}, {path: app, dependsOn: [db]}"), "db/x.yaml": unready("db", "one"), "app/x.yaml": unready("app", "")})
	w.start("--once")
	w.await("app", "Waiting")
	w.runPodsUntil("db", "app", "state", "Synced")
	if code := w.exitCode(); code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
	w.commit(files{"holdfast.yaml": units("{path: db, timeout: 1s}, {path: app, dependsOn: [db]}"), "db/x.yaml": unready("db", "two"), "app/k.yaml": kept})
	if code := w.once(); code != 1 {
		t.Errorf("exit code %d for a dependency that is never healthy, want 1", code)
	}
}

func TestHealthChecksAndTimeout(t *testing.T) {
	w := newWorld(t)
	w.create(widgetCRD())
	w.deploy(files{"holdfast.yaml": units(`{path: slow, timeout: 1s}, {path: new}, {path: checked, healthChecks: [{apiVersion: $NS.example.com/v1, kind: Widget,
		  current: "status.phase == 'Up'", failed: "status.phase == 'Down'"}]}`),
		"slow/x.yaml": unready("web", ""), "checked/x.yaml": widget("checked", ""), "new/x.yaml": widget("new", "")})
	w.await("checked", "Synced", "health", "Progressing")
	for phase, health := range map[string]string{"Up": "Healthy", "Down": "Degraded", "Other": "Progressing"} {
		w.patchAs("operator", "Widget/checked", "{status: {phase: "+phase+"}}", "status")
		w.await("checked", "Synced", "health", health)
	}
	w.await("slow", "Synced", "health", "Degraded").is("Synced", "not healthy within 1s", "0 of 1 ready")
	w.await("", "Synced", "health", "Degraded", "healthy-revision", "")
	// No controller ever reports on this one.
	w.await("new", "Synced", "health", "Healthy")
}

func TestBadConfigurationChangesNothingAndRepairGoesOn(t *testing.T) {
	w := newWorld(t)
	good := w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b}"), "a/x.yaml": configMap("a", "1"), "b/x.yaml": configMap("b", "1")}).fields["applied-revision"]
	survived := w.survivors("ConfigMap/a", "ConfigMap/b")
	w.commit(files{"a/x.yaml": configMap("a", "2")})
	for i, c := range [][2]string{
		{units("{path: a, prun: false}"), `holdfast.yaml:3: unknown key "prun"; the nearest is prune`},
		{units("{path: a, dependsOn: [b]}, {path: b, dependsOn: [a]}"), "cycle: a -> b -> a"},
		{units("{path: a}, {path: typo/*}"), "holdfast.yaml:3: path typo/*"},
		{settings("include:"), "holdfast.yaml:1: it has lost all its units"},
		{"", "holdfast.yaml:1: the file has vanished"},
	} {
		w.push(files{"holdfast.yaml": c[0]}).is("Failed", c[1])
		w.edit("ConfigMap/a", fmt.Sprintf("{data: {key: edit%d}}", i))
		w.awaitField("ConfigMap/a", "data/key", "1")
	}
	w.restart(nil).is("Failed", "has vanished")
	w.await("", "Failed", "applied-revision", good)
	survived()
	if records := w.list("ConfigMap", "$NS-system", "holdfast.dev/record"); slices.ContainsFunc(records, func(r object) bool { return strings.HasSuffix(r.GetName(), ".root") }) {
		t.Errorf("the repository became one unit")
	}
}
