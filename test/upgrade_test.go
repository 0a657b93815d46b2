package test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// useRelease has the world's agent run as the released binary, until upgrade.
func (w *world) useRelease() {
	w.t.Helper()
	var err error
	w.program, err = sandbox.Tool("holdfast-0a7d3ba")
	w.must(err)
}

// upgrade replaces the agent with this build, and checks that it writes no
// managed object and changes no outcome or request on the records of units.
func (w *world) upgrade(units ...string) {
	w.t.Helper()
	w.settle()
	w.stop()
	before := map[string]map[string]string{}
	for _, unit := range append(units, "") {
		before[unit] = w.standing(unit)
	}
	since := w.tally()
	w.program = binary
	w.start(fastPolls)
	w.awaitPolls(2)
	w.settle()
	w.none("write of a managed object", since.managedWrites())
	for unit, want := range before {
		if have := w.standing(unit); !maps.Equal(have, want) {
			w.t.Errorf("the record of %q went from %q to %q", unit, want, have)
		}
	}
}

// standing returns what people and pipelines rely on in a record.
func (w *world) standing(unit string) map[string]string {
	relied := []string{"state", "health", "attempted-revision", "applied-revision", "healthy-revision", "held-prune", "data.held", "data.history",
		"sync-handled", "sync-requested", "suspend", "suspend-reason", "pin", "override-window"}
	fields := w.status(unit).fields
	maps.DeleteFunc(fields, func(key, _ string) bool { return !slices.Contains(relied, key) })
	return fields
}

func TestUpgradeFromTheReleaseWritesNothingAndKeepsEverything(t *testing.T) {
	w := newWorld(t)
	w.useRelease()
	team := w.tenant()
	team.commit(files{"team/a.yaml": configMap("team", "1")})
	platform := func(windows string) string {
		return units("{path: db, namespace: $NS}, {path: held}, {path: pinned}, {path: stopped}, {path: frozen, " + windows + "}, " + tenantUnit("team", team.url))
	}
	w.commit(generatingChart)
	first := w.deploy(files{
		"holdfast.yaml":           platform(""),
		"db/templates/setup.yaml": configMap("setup", "1", `helm.sh/hook: "pre-install,pre-upgrade"`),
		"held/k.yaml":             kept, "held/data.yaml": claim("data", "storageClassName: none,"),
		"pinned/a.yaml": configMap("pinned", "1"), "stopped/a.yaml": configMap("stopped", "1"), "frozen/a.yaml": configMap("frozen", "1"),
	}, fastPolls).fields["applied-revision"]
	w.ask("stopped", "suspend", "true")
	w.ask("stopped", "suspend-reason", "a migration")
	w.ask("pinned", "pin", first)
	w.await("stopped", "Suspended")
	w.awaitText("pinned", "message", "pinned at")
	w.push(files{
		"holdfast.yaml": platform(freeze(time.Now().Add(time.Hour))), "held/data.yaml": "",
		"pinned/a.yaml": configMap("pinned", "2"), "stopped/a.yaml": configMap("stopped", "2"), "frozen/a.yaml": configMap("frozen", "2"),
	})
	w.await("frozen", "Waiting")
	w.await("team", "Synced")
	token := w.await("held", "Held").fields["held-prune"]
	password, survived := w.decoded("Secret/random", "password"), w.survivors("ConfigMap/setup", "Secret/random", "PersistentVolumeClaim/data")

	w.upgrade("db", "held", "pinned", "stopped", "frozen", "team")
	survived()

	// What the release left still works.
	w.ask("held", "approve-prune", token)
	w.awaitGone("PersistentVolumeClaim/data")
	w.ask("pinned", "pin", "")
	w.ask("stopped", "suspend", "")
	w.awaitField("ConfigMap/pinned", "data/key", "2")
	w.awaitField("ConfigMap/stopped", "data/key", "2")
	w.has("ConfigMap/frozen", "data/key", "1")
	w.push(files{"db/values.yaml": "{host: two, note: a}"})
	if url := w.decoded("Secret/random", "url"); url != "db://user:"+password+"@two/x" {
		t.Errorf("the chart's next change gave %s", url)
	}
}

// The release pinned each unit on its own, and left alone a unit that the commit lacks.
func TestUpgradeUnderAPinOfTheAgentDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.useRelease()
	first := w.deploy(files{"holdfast.yaml": units("{path: a}"), "a/k.yaml": kept}, fastPolls).fields["applied-revision"]
	w.push(files{"holdfast.yaml": units("{path: a}, {path: later}"), "a/k.yaml": configMap("kept", "2"), "later/a.yaml": configMap("later", "1")})
	w.ask("", "pin", first)
	w.await("later", "Failed")
	w.awaitField("ConfigMap/kept", "data/key", "1")
	w.upgrade("a", "later")
	w.restart(nil)
	w.has("ConfigMap/later", "data/key", "1")
}
