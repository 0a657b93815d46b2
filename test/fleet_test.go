package test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// fleet is some clusters that follow one repository, each from the folder of its name.
type fleet struct {
	// world has that repository, and reports the fleet's.
	*world
	reports *world
}

func newFleet(w *world) fleet {
	reports := &world{t: w.t, name: w.name, dir: w.file("reports")}
	reports.serveRepo()
	return fleet{w, reports}
}

// member is another world for the fleet's repository. Its objects go to its own namespace, by its holdfast.yaml.
func (f fleet) member(in *sandbox.Cluster) *world {
	w := worldIn(f.t, in)
	w.repo, w.url = f.repo, f.url
	return w
}

func (f fleet) settingsOf(w *world, cluster, defaults, units string, more ...string) files {
	return files{cluster + "/holdfast.yaml": settings(fmt.Sprintf("cluster: {name: %s}\nfleet: {url: %q, %s}\ndefaults: {namespace: %s, %s}\nunits: [%s]",
		cluster, f.reports.url, strings.Join(more, ", "), w.name, defaults, units))}
}

func (w *world) join(cluster string) { w.start("--path="+cluster, "--interval=300ms") }

// value is a ConfigMap for any cluster.
func value(name, text string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %q}}", name, text)
}

// neverReady is a Deployment whose pods no node takes.
const neverReady = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: bad}, spec: {selector: {matchLabels: {app: bad}},
  template: {metadata: {labels: {app: bad}}, spec: {containers: [{name: main, image: "example.com/app:1"}]}}}}`

func (w *world) awaitValue(name, text string) {
	w.t.Helper()
	w.awaitField("ConfigMap/"+name, "data/key", text)
}

func together(parts ...files) files {
	all := files{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// signWith gives a world a Secret whose key signs its reports, and returns the public half.
func (w *world) signWith(name string) string {
	key := filepath.Join(w.dir, name)
	w.must(os.MkdirAll(w.dir, 0o700))
	w.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	w.create(secret("$NS-system/"+name, fmt.Sprintf("signing-key: %q", must(os.ReadFile(key)))))
	return string(must(os.ReadFile(key + ".pub")))
}

func TestAGoodCommitReachesProductionAndNoBadOneDoes(t *testing.T) {
	prod := newIsolatedWorld(t)
	f := newFleet(prod)
	prod.must(sharedCluster())
	staging := f.member(shared)
	prod.create(secret("$NS-system/keys", fmt.Sprintf("staging-eu.sshpub: %q", staging.signWith("signer"))))
	const soak = 3 * time.Second
	const overlay = "resources: [../../shop, own.yaml]"
	const both = "{name: shop, path: shop}, {path: ../busy}"
	f.commit(together(
		f.settingsOf(staging, "staging-eu", "timeout: 5s, rollback: true", both, "secret: signer"),
		f.settingsOf(prod, "prod", "after: {clusters: [staging-*], soak: 3s}", both, "verifySecret: keys"),
		files{
			"shop/kustomization.yaml": "resources: [a.yaml]", "shop/a.yaml": value("a", "1"), "busy/a.yaml": value("busy", "0"),
			"staging-eu/shop/kustomization.yaml": overlay, "staging-eu/shop/own.yaml": value("own", "staging"),
			"prod/shop/kustomization.yaml": overlay, "prod/shop/own.yaml": value("own", "prod"),
		}))
	prod.join("prod")
	prod.awaitText("shop", "message", "waits for staging-eu: it has no report")
	prod.absent("ConfigMap/a")
	staging.join("staging-eu")
	prod.awaitValue("a", "1")

	t.Log("A good commit goes on after its soak, while another unit changes all the time.")
	committed := time.Now()
	good := f.commit(files{"shop/a.yaml": value("a", "2")})
	prod.awaitText("shop", "message", good[:7]+" waits for staging-eu: file shop/a.yaml has been healthy for", "of 3s")
	prod.await("shop", "Waiting", "reason", "Promotion")
	pipeline, err := sandbox.Start(prod.file("wait.log"), binary, nil, "wait", "--revision="+good, "--healthy", "--clusters=prod", "--unit=shop", "--url="+f.reports.url)
	prod.must(err)
	t.Cleanup(pipeline.Kill)
	n := 0
	prod.eventually(func() string {
		n++
		f.commit(files{"busy/a.yaml": value("busy", fmt.Sprint(n))})
		return unless(prod.field("ConfigMap/a", "data/key") == "2", "it is not promoted")
	})
	if took := time.Since(committed); took < soak {
		t.Errorf("it was promoted after %s", took)
	}
	prod.awaitOutput(pipeline, "is applied and healthy in prod")

	t.Log("A change to production's overlay needs no soak of its own.")
	overlaid := f.commit(files{"prod/shop/own.yaml": value("own", "changed")})
	prod.eventually(func() string {
		if message := prod.status("shop").fields["message"]; strings.Contains(message, overlaid[:7]) && strings.Contains(message, "healthy for") {
			t.Fatal(message)
		}
		return unless(prod.field("ConfigMap/own", "data/key") == "changed", "it is not promoted")
	})

	t.Log("A commit that is unhealthy in staging stays there.")
	bad := f.commit(files{"shop/a.yaml": documents(value("a", "bad"), neverReady)})
	prod.awaitText("shop", "message", bad[:7]+" waits for staging-eu: image app:1 was rolled back there")
	_, stderr, code := holdfast(t, nil, "wait", "--revision="+bad, "--clusters=staging-*,prod", "--url="+f.reports.url)
	if code != 1 || !strings.Contains(stderr, "staging-eu: unit shop is RolledBack") {
		t.Errorf("wait exits %d: %s", code, stderr)
	}
	// A report follows its record by up to a second.
	f.awaitFleet("shop  prod        Waiting", "waits for staging-eu: image app:1 was rolled back there", "RolledBack")
	prod.says(prod.cli(0, "fleet"), "waits for staging-eu: image app:1 was rolled back there")
	prod.has("ConfigMap/a", "data/key", "2")

	t.Log("With the fleet's repository down nothing is proved, and repair goes on.")
	f.reports.gitDown.Store(true)
	f.commit(files{"shop/a.yaml": value("a", "3")})
	staging.awaitValue("a", "3")
	staging.awaitText("", "message", "503")
	prod.awaitText("shop", "message", "waits for reports:", "503")
	prod.edit("ConfigMap/a", `{"data": {"key": "by hand"}}`)
	prod.awaitValue("a", "2")

	t.Log("A report that says all is well proves nothing without staging's signature.")
	prod.cli(0, "freeze", "--reason=launch day")
	f.reports.gitDown.Store(false)
	prod.await("shop", "Waiting", "reason", "Frozen").is("Waiting", "frozen until holdfast unfreeze", "--name "+prod.name+" (launch day)")
	staging.stop()
	genuine := f.reports.git("rev-parse", "status/staging-eu")
	f.reports.git("update-ref", "refs/heads/status/staging-eu", f.reports.git("commit-tree", "-m", "Forged", genuine+"^{tree}"))
	prod.awaitText("shop", "message", "staging-eu: its report is not signed")
	prod.cli(0, "unfreeze")
	prod.sync()
	prod.has("ConfigMap/a", "data/key", "2")
	staging.join("staging-eu")
	prod.awaitValue("a", "3")
}

func (w *world) git(args ...string) string {
	w.t.Helper()
	output, err := w.repo.Git(w.t.Context(), args...)
	w.must(err)
	return output
}

func TestAStaleReportProvesNothingAndAPersonCanPromote(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	f.commit(together(f.settingsOf(staging, "staging", "", "{path: ../app}"), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", "{path: ../app}"),
		files{"app/a.yaml": value("a", "1")}))
	staging.join("staging")
	f.awaitFleet("app   staging  Synced  Healthy")
	staging.stop()
	// The same report, from yesterday.
	report := f.reports.git("show", "status/staging:report.json")
	f.reports.git("checkout", "--quiet", "status/staging")
	f.reports.commit(files{"report.json": regexp.MustCompile(`"(time|next)":"[^"]*"`).ReplaceAllString(report, `"$1":"`+time.Now().Add(-24*time.Hour).Format(time.RFC3339)+`"`)})
	prod.join("prod")
	prod.awaitText("app", "message", "waits for staging: its report is stale")
	f.awaitFleet("app   staging  -        Unknown", "its report is stale")
	prod.absent("ConfigMap/a")

	prod.says(prod.cli(0, "promote", "app", "--yes"), "its report is stale", "ConfigMap", "is Synced")
	prod.has("ConfigMap/a", "data/key", "1")
	next := f.commit(files{"app/a.yaml": value("a", "2")})
	prod.await("app", "Waiting", "attempted-revision", next)
	prod.has("ConfigMap/a", "data/key", "1")
}

func (f fleet) awaitFleet(parts ...string) {
	f.t.Helper()
	f.eventually(func() string {
		stdout, stderr, _ := holdfast(f.t, nil, "fleet", "--url="+f.reports.url)
		return unless(containsAll(stdout, parts), "want %q in %s%s", parts, stdout, stderr)
	})
}

func TestAUnitIsHeldAtTheProvedCommitWithItsSettings(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	describe := func(units string) files {
		return together(f.settingsOf(staging, "staging", "", units), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", units))
	}
	const child = "{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: child}, spec: {path: ../child, vars: {v: %s}}}"
	proved := f.commit(together(describe("{path: ../app, vars: {v: old}}, {path: ../parent}, {path: ../last, dependsOn: [app]}"), files{
		"app/a.yaml": documents(value("a", "${v}"), value("mover", "1")), "last/a.yaml": value("last", "1"),
		"parent/a.yaml": fmt.Sprintf(child, "old"), "child/a.yaml": value("child", "${v}"),
	}))
	staging.join("staging")
	f.awaitFleet("last    staging  Synced  Healthy", "child   staging  Synced  Healthy")
	f.commit(together(describe("{path: ../app, vars: {v: new}, drift: report}, {path: ../parent}, {path: ../last, dependsOn: [app]}"), files{
		"app/bad.yaml": neverReady, "parent/a.yaml": fmt.Sprintf(child, "new"), "child/bad.yaml": strings.ReplaceAll(neverReady, "bad", "worse"),
	}))
	staging.awaitValue("child", "new")

	t.Log("A new cluster starts at the proved commit, and keeps its settings through a restart.")
	prod.join("prod")
	prod.await("app", "Waiting", "applied-revision", proved, "reason", "Promotion")
	prod.await("child", "Waiting", "applied-revision", proved, "reason", "Promotion")
	prod.awaitValue("last", "1")
	prod.has("ConfigMap/a", "data/key", "old")
	prod.has("ConfigMap/child", "data/key", "old")
	version, survived := prod.field("ConfigMap/a", "metadata/resourceVersion"), prod.survivors("ConfigMap/mover", "ConfigMap/child", "ConfigMap/a")
	prod.agent.Kill()
	prod.join("prod")
	prod.sync()
	prod.has("ConfigMap/a", "metadata/resourceVersion", version)
	prod.edit("ConfigMap/a", `{"data": {"key": "by hand"}}`)
	prod.awaitValue("a", "old")
	prod.absent("Deployment/bad", "Deployment/worse")

	t.Log("A move into a new unit that is unhealthy keeps the object, and a removal waits for staging's.")
	staging.cli(0, "suspend", "last")
	f.commit(together(describe("{path: ../app, vars: {v: new}}, {path: ../parent}, {path: ../taker}"), files{
		"app/bad.yaml": "", "child/bad.yaml": "", "app/a.yaml": value("a", "${v}"),
		"taker/a.yaml": value("mover", "2"), "taker/bad.yaml": strings.ReplaceAll(neverReady, "bad", "worst"),
	}))
	prod.awaitValue("a", "new")
	prod.awaitValue("child", "new")
	prod.awaitText("last", "message", "its removal by", "waits for staging")
	prod.sync()
	prod.has("ConfigMap/mover", "data/key", "1")
	prod.uid("ConfigMap/last")
	staging.cli(0, "resume", "last")
	f.commit(files{"taker/bad.yaml": ""})
	prod.awaitValue("mover", "2")
	prod.awaitGone("ConfigMap/last")
	survived()
}

func TestAnObjectThatMovedInAnEarlierCommitIsKeptForThat(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	const both = "{path: ../giver}, {path: ../taker}"
	f.commit(together(f.settingsOf(staging, "staging", "", both), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", both),
		files{"giver/a.yaml": documents(value("a", "1"), value("mover", "1")), "taker/a.yaml": value("b", "1")}))
	staging.join("staging")
	prod.join("prod")
	prod.await("", "Synced")
	survived := prod.survivors("ConfigMap/mover")
	prod.stop()
	moved := f.commit(files{"giver/a.yaml": value("a", "2"), "taker/a.yaml": documents(value("b", "2"), value("mover", "2"), neverReady)})
	staging.await("taker", "", "applied-revision", moved)
	staging.cli(0, "freeze", "taker")
	staging.awaitText("taker", "data.notes", "frozen")
	dropped := f.commit(files{"taker/a.yaml": value("b", "3")})
	staging.await("taker", "Waiting", "attempted-revision", dropped)
	f.awaitFleet("waits for the end of a freeze")

	t.Log("Production has never rendered the commit of the move, which is still to become healthy in staging.")
	prod.join("prod")
	prod.await("giver", "Held").is("Held", "it may have moved to unit taker")
	staging.becomeHealthy("bad", "taker", moved)
	prod.awaitValue("mover", "2")
	survived()
}

func TestAWaitingChangeOutlivesAForcedPush(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	f.commit(together(f.settingsOf(staging, "staging", "", "{path: ../app}"), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", "{path: ../app}"),
		files{"app/a.yaml": value("a", "1")}))
	staging.join("staging")
	prod.join("prod")
	prod.awaitValue("a", "1")
	staging.stop()
	prod.await("app", "Waiting", "attempted-revision", f.commit(files{"app/a.yaml": value("a", "2")}))
	f.git("commit", "--amend", "--quiet", "--message=Reworded")
	staging.join("staging")
	prod.awaitValue("a", "2")
}

func TestAChainPassesOnTheChartVersionAndTheTenantsCommitThatWereProved(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	dev, staging := f.member(shared), f.member(shared)
	team := &world{t: t, name: prod.name, dir: prod.file("team")}
	team.serveRepo()
	team.commit(files{"a.yaml": value("team", "1")})
	charts := prod.file("charts")
	server := httptest.NewServer(http.FileServer(http.Dir(charts)))
	t.Cleanup(server.Close)
	publish := func(version, more string) {
		prod.must(os.MkdirAll(team.file("web/templates"), 0o700))
		prod.must(os.WriteFile(team.file("web/Chart.yaml"), []byte("{apiVersion: v2, name: web, version: "+version+"}"), 0o600))
		prod.must(os.WriteFile(team.file("web/templates/a.yaml"), []byte(documents(value("web", version), more)), 0o600))
		prod.run("helm", "package", team.file("web"), "--destination="+charts)
		prod.run("helm", "repo", "index", charts)
	}
	publish("1.0.0", "")
	units := fmt.Sprintf("{name: web, helm: {repo: %q, chart: web, version: 1.x, interval: 1s}}, {name: team, source: {url: %q, trusted: true}}", server.URL, team.url)
	f.commit(together(f.settingsOf(dev, "dev", "", strings.Replace(units, "1.x", "'>=1.0.0-0'", 1)),
		f.settingsOf(staging, "staging", "after: {clusters: [dev]}", units), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", units)))
	dev.join("dev")
	f.awaitFleet("team  dev      Synced  Healthy", "web   dev      Synced  Healthy")
	publish("1.1.0", neverReady)
	team.commit(files{"a.yaml": documents(value("team", "bad"), strings.ReplaceAll(neverReady, "bad", "worse"))})
	dev.awaitValue("web", "1.1.0")
	dev.awaitValue("team", "bad")
	staging.join("staging")
	prod.join("prod")
	prod.awaitValue("web", "1.0.0")
	prod.awaitValue("team", "1")
	prod.awaitText("web", "message", "the chart's version 1.1.0 at", "waits for staging: chart web 1.1.0 has not run in staging")
	prod.absent("Deployment/bad", "Deployment/worse")
	publish("1.2.0", "")
	team.commit(files{"a.yaml": value("team", "2")})
	prod.awaitValue("web", "1.2.0")
	prod.awaitValue("team", "2")
	prod.await("", "Synced")

	t.Log("A version that only dev may have holds no commit, and proves no other version.")
	publish("2.0.0", "")
	dev.awaitValue("web", "2.0.0")
	publish("1.3.0", "")
	staging.awaitText("web", "message", "chart web 1.3.0 has not run in dev")
	f.commit(f.settingsOf(staging, "staging", "after: {clusters: [dev]}, labels: {tier: one}", units))
	staging.awaitField("ConfigMap/web", "metadata/labels/tier", "one")
	staging.has("ConfigMap/web", "data/key", "1.2.0")
}

func TestARemoteBaseIsTakenAtTheCommitThatWasProved(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	base := &world{t: t, name: prod.name, dir: prod.file("base")}
	base.serveRepo()
	base.commit(files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": value("a", "1")})
	unit := fmt.Sprintf("{path: ../app, allowRemote: [%q]}", base.url)
	f.commit(together(f.settingsOf(staging, "staging", "", unit), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", unit),
		files{"app/kustomization.yaml": fmt.Sprintf("resources: [%q]", base.url+"//base?ref=main")}))
	staging.join("staging")
	f.awaitFleet("app   staging  Synced  Healthy")
	base.commit(files{"base/a.yaml": documents(value("a", "bad"), neverReady)})
	staging.sync()
	staging.awaitValue("a", "bad")
	prod.join("prod")
	prod.awaitValue("a", "1")
	prod.await("app", "Waiting", "reason", "Promotion")
	prod.absent("Deployment/bad")
}

// servePrometheus runs the real one, which scrapes the metric errors from a variable.
func (w *world) servePrometheus(address string, errors *atomic.Int64) {
	target := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = fmt.Fprintln(rw, "errors", errors.Load())
	}))
	w.t.Cleanup(target.Close)
	config := fmt.Sprintf("scrape_configs: [{job_name: app, scrape_interval: 200ms, static_configs: [{targets: [%q]}]}]", target.Listener.Addr())
	w.must(os.WriteFile(w.file("prometheus.yaml"), []byte(config), 0o600))
	server, err := sandbox.Start(w.file("prometheus.log"), must(sandbox.Tool("prometheus")), nil,
		"--config.file="+w.file("prometheus.yaml"), "--storage.tsdb.path="+w.file("series"), "--web.listen-address="+address)
	w.must(err)
	w.t.Cleanup(server.Kill)
}

func TestChecksFeedRollbackAndPromotion(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	address := prod.freeAddress()
	describe := func(query string) files {
		own := f.settingsOf(staging, "staging", "rollback: true, timeout: 4s", "{path: ../app, checks: [{name: errors, query: '"+query+"', max: 0.5, for: 6s}]}")
		own["staging/holdfast.yaml"] += "\nprometheus: {url: 'http://" + address + "'}"
		return together(own, f.settingsOf(prod, "prod", "after: {clusters: [staging]}", "{path: ../app}"))
	}
	first := f.commit(together(describe("sum(errors)"), files{"app/a.yaml": value("a", "1")}))
	staging.join("staging")
	prod.join("prod")
	staging.awaitText("app", "message", "check errors cannot be asked")
	prod.awaitText("app", "message", "waits for staging:", "it is Progressing")
	var errors atomic.Int64
	prod.servePrometheus(address, &errors)
	staging.await("app", "Synced", "healthy-revision", first)
	prod.awaitValue("a", "1")

	t.Log("No data rolls nothing back, and neither does a check that holds for longer than the timeout.")
	silent := f.commit(together(describe("sum(unheard_of)"), files{"app/a.yaml": value("a", "2")}))
	staging.awaitText("app", "message", "check errors has no data")
	staging.await("app", "Synced", "applied-revision", silent, "healthy-revision", first, "health", "Progressing")
	mended := f.commit(describe("sum(errors)"))
	staging.await("app", "Synced", "healthy-revision", mended)
	prod.awaitValue("a", "2")
	if history := staging.status("app").fields["data.history"]; strings.Contains(history, "RolledBack") {
		t.Errorf("it was rolled back: %s", history)
	}

	f.commit(together(describe("sum(errors"), files{"app/a.yaml": value("a", "unasked")}))
	staging.await("app", "Failed", "reason", "ConfigInvalid").is("Failed", "its query is invalid", "parse error")
	staging.await("app", "Synced", "healthy-revision", f.commit(together(describe("sum(errors)"), files{"app/a.yaml": value("a", "2")})))

	errors.Store(3)
	f.commit(files{"app/a.yaml": value("a", "3")})
	staging.await("app", "RolledBack").is("RolledBack", "check errors is 3, above 0.5")
	staging.has("ConfigMap/a", "data/key", "2")
	prod.awaitText("app", "message", "was rolled back there")
	prod.has("ConfigMap/a", "data/key", "2")
}

func TestTwoAgentsThatClaimOneNameAreReported(t *testing.T) {
	one := newWorld(t)
	f := newFleet(one)
	other := f.member(shared)
	f.commit(together(f.settingsOf(one, "one", "", "{path: ../app}"), f.settingsOf(other, "other", "", "{path: ../app}"), files{"app/a.yaml": value("a", "1")}))
	one.join("one")
	other.start("--path=other", "--interval=300ms", "--cluster=one")
	for _, w := range []*world{one, other} {
		w.awaitText("", "message", "another agent reports as the cluster one")
	}
	f.awaitFleet("Unknown", "two agents report under its name")
}

func TestPinsCanBeKeptToTheTrackedRefAndEndWhereTheWindowWas(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	old := team.commit(files{"team/a.yaml": configMap("team", "old")})
	team.git("checkout", "--quiet", "-b", "unreviewed")
	unreviewed := team.commit(files{"team/a.yaml": configMap("team", "unreviewed")})
	team.git("checkout", "--quiet", "main")
	admitted := team.commit(files{"team/a.yaml": configMap("team", "admitted")})
	describe := func(more string) files {
		return files{"holdfast.yaml": settings("defaults: {" + more + "}\nunits: [{path: own}, " + tenantUnit("team", team.url) + "]"), "own/a.yaml": configMap("own", "1")}
	}
	w.deploy(describe(freeze(time.Now().Add(-time.Second))))
	w.await("team", "Synced", "applied-revision", admitted)
	w.push(describe(freeze(time.Now().Add(time.Hour))))
	team.commit(files{"team/a.yaml": configMap("team", "held")})
	w.sync()
	w.cli(0, "pin", "team", unreviewed)
	w.has("ConfigMap/team", "data/key", "unreviewed")
	w.restart(nil)
	w.cli(0, "unpin", "team")
	w.await("team", "Waiting", "applied-revision", admitted, "reason", "Window")
	w.has("ConfigMap/team", "data/key", "admitted")

	w.push(describe("pins: merged, " + freeze(time.Now().Add(time.Hour))))
	w.says(w.cli(1, "pin", "team", unreviewed), "not on the tracked ref")
	w.has("ConfigMap/team", "data/key", "admitted")
	w.cli(0, "pin", "team", old)
	w.has("ConfigMap/team", "data/key", "old")

	t.Log("The pinned commit cannot turn the setting off.")
	w.git("checkout", "--quiet", "-b", "unreviewed")
	unreviewed = w.commit(together(describe("pins: any"), files{"own/a.yaml": configMap("own", "unreviewed")}))
	w.git("checkout", "--quiet", "main")
	w.says(w.cli(1, "pin", unreviewed), "not on the tracked ref")
	w.has("ConfigMap/own", "data/key", "1")
}

func TestAFreezeHoldsCommitsUntilItsTimeAndOutlivesItsRecord(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	w.cli(0, "freeze", "root", "--for=1h", "--reason=<audit>")
	w.awaitText("root", "message", "frozen until 20", "<audit>")
	w.delete(w.record("root"))
	w.await("root", "", "freeze-reason", "<audit>")
	w.push(files{"a.yaml": configMap("a", "2")}).is("Waiting", "since the unit is frozen")
	w.edit("ConfigMap/a", `{"data": {"key": "by hand"}}`)
	w.awaitValue("a", "1")
	w.cli(0, "promote", "root", "--yes")
	w.has("ConfigMap/a", "data/key", "2")
	w.push(files{"a.yaml": configMap("a", "3")}).is("Waiting")
	w.cli(0, "freeze", "root", "--for=1s")
	w.await("root", "Synced", "message", "")
	w.has("ConfigMap/a", "data/key", "3")
}

func TestCheckFindsGatesThatCanNeverOpen(t *testing.T) {
	t.Parallel()
	const reports = "fleet: {url: /reports}\n"
	for _, c := range []struct{ staging, prod, want string }{
		{reports + "units: [{path: ../app}]", "{clusters: [stag*], soak: 0, quorum: 100%}", "checked 1 unit"},
		{reports + "units: [{path: ../app}]", "{clusters: [stating]}", `holdfast.yaml:5: after can never open: no other cluster matches "stating" (others: staging)`},
		{reports + "units: [{path: ../app, name: other}]", "{clusters: [staging]}", "the cluster staging has no unit app"},
		{reports + "units: [{path: ../app, name: other}]", "{clusters: [staging], unit: other}", "checked 1 unit"},
		{"units: [{path: ../app}]", "{clusters: [staging]}", "the cluster staging has no fleet"},
		{reports + "units: [{path: ../app}]", "{clusters: ['*'], quorum: 2}", "its quorum is 2, and it names only 1 cluster"},
		{reports + "units: [{path: ../app, after: {clusters: [prod]}}]", "{clusters: [staging]}", "it forms a cycle: prod -> staging -> prod"},
		{reports + "units: [{path: ../app}]", "{clusters: [staging], soak: , quorum: }", "checked 1 unit"},
		{reports + "units: [{path: ../app}]", "{soak: 1h}", "clusters is missing"},
		{reports + "units: [{path: ../app}]", "{clusters: [staging], quorum: 0}", "quorum must be a number of clusters"},
	} {
		repo := must(sandbox.NewRepo(t.Context(), t.TempDir()))
		must(repo.Commit(t.Context(), files{
			"app/a.yaml": value("a", "1"), "staging/holdfast.yaml": settings("cluster: {name: staging}\n" + c.staging),
			"prod/holdfast.yaml": settings("cluster: {name: prod}\n" + reports + "defaults: {after: " + c.prod + "}\nunits: [{path: ../app}]"),
		}))
		stdout, stderr, code := holdfast(t, nil, "check", filepath.Join(repo.Dir, "prod"))
		if !strings.Contains(stdout, c.want) || (code == 0) != strings.HasPrefix(c.want, "checked") {
			t.Errorf("after: %s exits %d with %s%s, want %q", c.prod, code, stdout, stderr, c.want)
		}
	}
}
