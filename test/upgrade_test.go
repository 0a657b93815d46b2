package test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// The releases, by their commits.
const firstRelease, secondRelease = "0a7d3ba", "89b2d90"

// useRelease has the world's agent run as a released binary, until upgrade.
func (w *world) useRelease(commit string) {
	w.t.Helper()
	var err error
	w.program, err = sandbox.Tool("holdfast-" + commit)
	w.must(err)
}

// upgrade replaces the agent with this build, and checks that it writes no
// managed object and changes no outcome or request on the records of units.
func (w *world) upgrade(units ...string) {
	w.t.Helper()
	w.upgradeWith([]string{fastPolls}, units...)
}

func (w *world) upgradeWith(flags []string, units ...string) {
	w.t.Helper()
	w.settle()
	w.stop()
	before := map[string]map[string]string{}
	for _, unit := range append(units, "") {
		before[unit] = w.standing(unit)
	}
	since := w.tally()
	w.program = binary
	w.start(flags...)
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
	// The first release did not say which entries had been healthy.
	fields["data.history"] = strings.ReplaceAll(fields["data.history"], `,"healthy":true`, "")
	return fields
}

func TestUpgradeWritesNothingAndKeepsEverything(t *testing.T) {
	for _, release := range []string{firstRelease, secondRelease} {
		t.Run(release, func(t *testing.T) { upgradeListedUnits(newWorld(t), release) })
	}
}

func upgradeListedUnits(w *world, release string) {
	w.useRelease(release)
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
		w.t.Errorf("the chart's next change gave %s", url)
	}
}

// The first release pinned each unit on its own, and left alone a unit that the commit lacks. The second went on with that.
func TestUpgradeUnderAPinOfTheAgentDeletesNothing(t *testing.T) {
	for name, between := range map[string][]string{"at once": nil, "by way of the second release": {secondRelease}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.useRelease(firstRelease)
			first := w.deploy(files{"holdfast.yaml": units("{path: a}"), "a/k.yaml": kept}, fastPolls).fields["applied-revision"]
			w.push(files{"holdfast.yaml": units("{path: a}, {path: later}"), "a/k.yaml": configMap("kept", "2"), "later/a.yaml": configMap("later", "1")})
			w.ask("", "pin", first)
			w.await("later", "Failed")
			w.awaitField("ConfigMap/kept", "data/key", "1")
			for _, release := range between {
				w.useRelease(release)
				w.restart(nil)
			}
			since := w.tally()
			w.program = binary
			w.restart(nil)
			w.await("a", "Synced", "pin", first, "applied-revision", first)
			w.await("later", "Failed", "pin", first)
			w.restart(nil)
			w.none("write of a managed object", since.managedWrites())
			w.has("ConfigMap/later", "data/key", "1")
			w.cli(0, "unpin", "a")
			w.awaitField("ConfigMap/kept", "data/key", "2")
		})
	}
}

func TestUpgradeKeepsDeclaredUnitsAReleaseAndAWaitingApproval(t *testing.T) {
	w := newWorld(t)
	w.useRelease(secondRelease)
	private, privateURL := w.privateRepo("team-hunter2")
	commitPrivately := func(value string) {
		must(private.Commit(t.Context(), files{"auto/a.yaml": w.expand(documents(configMap("auto", value), configMap("hook", "1", "argocd.argoproj.io/hook: PreSync"))), "manual/a.yaml": w.expand(configMap("manual", value))}))
	}
	commitPrivately("1")
	w.create(repositorySecret(privateURL, "team-hunter2"))
	fromPrivate := func(name, policy string) string {
		return strings.Replace(w.application(name, "", policy), w.url, privateURL, 1)
	}
	w.commit(generatingChart)
	flags := append(slices.Clone(readingArgo), fastPolls)
	w.commit(files{
		"cluster/apps.yaml":       documents(fromPrivate("auto", fullyAutomated), fromPrivate("manual", ""), unit("db", "path: ../db, namespace: $NS")),
		"db/templates/setup.yaml": configMap("setup", "1", `helm.sh/hook: "pre-install,pre-upgrade"`),
	})
	w.start(flags...)
	w.await("manual", "Waiting", "reason", "Approval")
	w.cli(0, "promote", "manual", "--yes")
	commitPrivately("2")
	w.awaitValue("auto", "2")
	w.await("auto", "Synced")
	w.await("db", "Synced")
	w.awaitText("manual", "data.gated", "update ConfigMap")
	survived := w.survivors("ConfigMap/setup", "ConfigMap/hook", "Secret/random")

	w.upgradeWith(flags, "root", "auto", "manual", "db")
	survived()
	w.has("ConfigMap/manual", "data/key", "1")
	w.await("manual", "Waiting", "reason", "Approval")
	w.cli(0, "promote", "manual", "--yes")
	w.awaitValue("manual", "2")
	commitPrivately("3")
	w.awaitValue("auto", "3")
}

func TestASoakGoesOnThroughAnUpgrade(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	gated := func(soak string) files {
		return f.settingsOf(prod, "prod", "after: {clusters: [staging], soak: "+soak+"}", "{path: ../shop}")
	}
	f.commit(together(f.settingsOf(staging, "staging", "", "{path: ../shop}"), gated("1s"), files{"shop/a.yaml": value("a", "1")}))
	for cluster, w := range map[string]*world{"staging": staging, "prod": prod} {
		w.useRelease(secondRelease)
		w.join(cluster)
	}
	prod.awaitValue("a", "1")
	f.commit(together(gated("1h"), files{"shop/a.yaml": value("a", "2")}))
	soaked := func() (seconds int) {
		_, rest, _ := strings.Cut(prod.status("shop").fields["message"], "healthy for ")
		_, _ = fmt.Sscanf(rest, "%ds", &seconds) // Before the soak it is zero.
		return seconds
	}
	prod.eventually(func() string { return unless(soaked() >= 3, "it has soaked for %d s", soaked()) })
	before, since := soaked(), prod.tally()

	for cluster, w := range map[string]*world{"staging": staging, "prod": prod} {
		w.stop()
		w.program = binary
		w.join(cluster)
	}
	prod.eventually(func() string {
		if now := soaked(); now > 0 && now < before {
			t.Fatalf("the soak went from %d s to %d s", before, now)
		}
		return unless(soaked() > before+3, "the soak stands still")
	})
	prod.has("ConfigMap/a", "data/key", "1")
	prod.none("write of a managed object", since.managedWrites())
	f.commit(gated("3s"))
	prod.awaitValue("a", "2")
}
