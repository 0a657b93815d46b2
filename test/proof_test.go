package test

import (
	"fmt"
	"strings"
	"testing"
)

// newStages returns two clusters, of which the second goes after the first, and what lists their units.
func newStages(t *testing.T) (f fleet, staging, prod *world, listing func(stagings, prods string) files) {
	prod = newWorld(t)
	f = newFleet(prod)
	staging = f.member(shared)
	return f, staging, prod, func(stagings, prods string) files {
		return together(f.settingsOf(staging, "staging", "timeout: 5s", stagings), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", prods))
	}
}

// running is a Deployment with no pod, or with one that is never ready if its image says so.
func running(image string) string {
	manifest := strings.Replace(neverReady, "example.com/app:1", image, 1)
	return strings.Replace(manifest, "spec: {", fmt.Sprintf("spec: {replicas: %d, ", strings.Count(image, "unready")), 1)
}

const runningImage = mainContainer + "image"

func TestATagInAnOverlayMustHaveRunUpstream(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	const shop = "{name: shop, path: shop}"
	f.commit(together(listing(shop, shop), files{"staging/shop/a.yaml": running("staging.example.com/shop:1"), "prod/shop/a.yaml": running("example.com/mirror/shop:1")}))
	staging.join("staging")
	prod.join("prod")
	prod.awaitField("Deployment/bad", runningImage, "example.com/mirror/shop:1")

	f.commit(files{"prod/shop/a.yaml": running("example.com/mirror/shop:2")})
	prod.awaitText("shop", "message", "image shop:2 has not run in staging")
	f.commit(files{"staging/shop/a.yaml": running("staging.example.com/shop:2")})
	prod.awaitField("Deployment/bad", runningImage, "example.com/mirror/shop:2")
	f.awaitFleet("shop:2")
	if output := prod.cli(0, "fleet"); strings.Index(output, "staging") > strings.Index(output, "prod") {
		t.Errorf("the clusters are not in the order of promotion:\n%s", output)
	}

	t.Log("A tag that staging has rolled back stays out, also after staging alone has gone on.")
	bad := f.commit(together(listing("{name: shop, path: shop, rollback: true}", shop), files{"staging/shop/a.yaml": running("shop:unready"), "prod/shop/a.yaml": running("shop:unready")}))
	prod.awaitText("shop", "message", "image shop:unready was rolled back there", "a fix or a revert")
	prod.neverSays(prod.cli(0, "get", "shop"), "holdfast promote")
	prod.says(prod.cli(1, "promote", "--all", "--yes"), "Unit shop is left out")
	if _, stderr, code := holdfast(t, nil, "wait", "--revision="+bad, "--clusters=prod", "--url="+f.reports.url); code != 1 {
		t.Errorf("wait exits with %d: %s", code, stderr)
	}
	f.commit(together(listing(shop, shop), files{"staging/shop/a.yaml": running("shop:3")}))
	staging.awaitField("Deployment/bad", runningImage, "shop:3")
	prod.awaitText("shop", "message", "image shop:unready was rolled back there", "a fix or a revert")
	prod.has("Deployment/bad", runningImage, "example.com/mirror/shop:2")

	t.Log("An image that staging does not run at all passes.")
	f.commit(files{"prod/shop/a.yaml": running("example.com/only-here:1")})
	prod.awaitField("Deployment/bad", runningImage, "example.com/only-here:1")
}

func TestARemovalWaitsForUpstreamAndForItsSuccessor(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	const keep, lost, web, shop = "{path: ../keep}", ", {path: ../lost}", ", {path: ../web}", ", {path: ../shop}"
	f.commit(together(listing(keep+lost+web, keep+lost+web), files{"keep/a.yaml": value("keep", "1"), "lost/a.yaml": value("lost", "1"), "web/a.yaml": value("web", "1")}))
	staging.join("staging")
	prod.join("prod")
	prod.await("", "Synced")
	f.commit(listing(keep+lost+web, keep+web))
	prod.awaitText("lost", "message", "it still has that unit", "holdfast promote lost")
	prod.survivors("ConfigMap/lost")()
	prod.says(prod.cli(0, "promote", "--all", "--yes"), "Unit lost will")
	prod.awaitGone("ConfigMap/lost")

	survived := prod.survivors("ConfigMap/web")
	f.commit(together(listing(keep+shop, keep+shop), files{"shop/a.yaml": running("shop:unready")}))
	staging.awaitGone("ConfigMap/web")
	prod.awaitText("web", "message", "unit shop, which is new and may take its place")
	f.commit(files{"shop/a.yaml": running("shop:unready-too")})
	staging.awaitField("Deployment/bad", runningImage, "shop:unready-too")
	prod.sync()
	survived()
	f.commit(files{"shop/a.yaml": running("shop:1")})
	prod.awaitGone("ConfigMap/web")
	prod.has("Deployment/bad", runningImage, "shop:1")
}

func TestUpstreamProvesOnlyWhatItReallyRuns(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	const both = "{path: ../parent}, {path: ../app}"
	held := listing("{path: ../parent}, {path: ../app, prune: confirm}", both)
	f.commit(together(held, files{
		"parent/a.yaml": value("shared", "1"), "parent/child.yaml": "{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: child}, spec: {path: ../child}}",
		"child/a.yaml": running("shop:1"), "app/a.yaml": value("a", "1"), "app/needed.yaml": value("needed", "1"),
	}))
	staging.join("staging")
	prod.join("prod")
	prod.await("child", "Synced")
	prod.await("app", "Synced")
	survived := prod.survivors("ConfigMap/needed")

	f.commit(files{"parent/a.yaml": value("shared", "2"), "child/a.yaml": running("shop:unready"), "app/needed.yaml": ""})
	prod.awaitText("app", "message", "it is holding a deletion")
	prod.awaitText("parent", "message", "it is Degraded")
	prod.has("ConfigMap/shared", "data/key", "1")
	survived()
	staging.approve("app")
	prod.awaitGone("ConfigMap/needed")

	t.Log("A frozen parent freezes its child.")
	prod.cli(0, "freeze", "parent")
	prod.awaitText("child", "data.notes", "frozen")
	f.commit(files{"parent/a.yaml": value("shared", "1"), "child/a.yaml": running("shop:2")})
	prod.await("child", "Waiting", "reason", "Frozen")
	prod.cli(0, "unfreeze", "parent")
	prod.awaitField("Deployment/bad", runningImage, "shop:2")
}

func TestARevertBetweenTwoPollsIsNotProvedByWhatItReverts(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	app := func(text, more string) files { return files{"app/a.yaml": value("a", text), "app/bad.yaml": more} }
	f.commit(together(listing("{path: ../app}", "{path: ../app}"), app("first", "")))
	staging.join("staging")
	prod.start("--path=prod")
	prod.eventually(func() string { return unless(prod.sync().fields["state"] == "Synced", "it is not promoted") })
	bad := f.commit(app("bad", neverReady))
	prod.sync()
	prod.await("app", "Waiting", "attempted-revision", bad)
	staging.await("app", "Synced", "healthy-revision", f.commit(app("good", "")))
	staging.await("app", "", "applied-revision", f.commit(app("bad", neverReady)))
	prod.eventually(func() string {
		prod.sync()
		return unless(prod.field("ConfigMap/a", "data/key") != "first", "it is not promoted")
	})
	prod.has("ConfigMap/a", "data/key", "good")
	prod.absent("Deployment/bad")
}

func TestADeclaredUnitIsProvedByItsOwnDeclaration(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	web := func(namespace string) string {
		return fmt.Sprintf("{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: web, namespace: %s}, spec: {path: ../%[1]s}}", namespace)
	}
	f.commit(together(listing("{path: ../previews}", "{path: ../shops}"), files{
		"previews/a.yaml": web("preview"), "preview/a.yaml": value("preview", "1"), "shops/a.yaml": web("shop"), "shop/a.yaml": value("shop", "1")}))
	staging.join("staging")
	staging.await("web", "Synced")
	f.commit(listing("{path: ../previews}, {path: ../shops}", "{path: ../shops}"))
	prod.join("prod")
	prod.await("web", "Synced")
	f.commit(files{"shop/a.yaml": documents(value("shop", "2"), neverReady)})
	prod.awaitText("web", "message", "it is Degraded")
	prod.absent("Deployment/bad")
}

func TestASourceIsProvedWhateverItsRef(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	team := &world{t: t, name: prod.name, dir: prod.file("team")}
	team.serveRepo()
	team.commit(files{"a.yaml": value("a", "1")})
	team.git("tag", "v1")
	at := func(ref string) string {
		return fmt.Sprintf("{name: team, source: {url: %q, ref: %s, trusted: true}}", team.url, ref)
	}
	f.commit(listing(at("HEAD"), at("main")))
	staging.join("staging")
	prod.join("prod")
	prod.awaitValue("a", "1")
	team.commit(files{"a.yaml": documents(value("a", "2"), neverReady)})
	team.git("tag", "v2")
	prod.awaitText("team", "message", "image app:1 runs there, and it is Degraded")

	t.Log("Reverting staging alone does not release the tag that has failed there.")
	f.commit(listing(at("v1"), at("v2")))
	staging.awaitValue("a", "1")
	prod.awaitText("team", "message", "image app:1 was not healthy there")
	prod.absent("Deployment/bad")
	team.commit(files{"a.yaml": value("a", "3")})
	team.git("tag", "v3")
	f.commit(listing(at("v3"), at("v3")))
	prod.awaitValue("a", "3")
}

func TestAHotfixPassesWhileStagingsOverlayIsRolledBack(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	describe := func(size string) files {
		return listing("{name: shop, path: shop, rollback: true, vars: {size: '1'}}", "{name: shop, path: shop, vars: {size: '"+size+"'}}")
	}
	f.commit(together(describe("1"), files{"staging/shop/a.yaml": running("shop:1"), "prod/shop/a.yaml": documents(running("shop:1"), value("size", "${size}"))}))
	staging.join("staging")
	prod.join("prod")
	prod.awaitValue("size", "1")
	f.commit(files{"staging/shop/a.yaml": running("shop:unready")})
	staging.await("shop", "RolledBack")
	hotfix := f.commit(describe("2"))
	prod.awaitValue("size", "2")

	t.Log("A pipeline that waits for a commit does not take its revert for that.")
	wait := func(want int, args ...string) string {
		stdout, stderr, code := holdfast(t, nil, append([]string{"wait", "--clusters=prod", "--healthy", "--url=" + f.reports.url}, args...)...)
		if code != want {
			t.Errorf("wait %s exits with %d: %s%s", args, code, stdout, stderr)
		}
		return stderr
	}
	wait(0, "--revision="+hotfix)
	wait(0, "--revision="+f.commit(describe("1")))
	prod.says(wait(1, "--revision="+hotfix), "reverts")
	wait(0, "--revision="+hotfix, "--exact")
}

func TestANewClusterGetsAUnitThatTheNewestCommitRenames(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	named := func(name string) string {
		return "{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: " + name + ", namespace: shop}, spec: {path: ../web}}"
	}
	f.commit(together(listing("{path: ../top}", "{path: ../top}"), files{"top/a.yaml": named("web"), "web/a.yaml": value("web", "1")}))
	staging.join("staging")
	f.awaitFleet("top   staging  Synced  Healthy", "web   staging  Synced  Healthy")
	f.commit(files{"top/a.yaml": named("shop"), "web/bad.yaml": neverReady})
	staging.awaitGone(staging.record("web"))
	prod.join("prod")
	prod.awaitValue("web", "1")
	prod.absent("Deployment/bad")
}

func TestALostClusterComesBackAsItWas(t *testing.T) {
	f, staging, prod, listing := newStages(t)
	const all = "{path: ../pinned}, {path: ../suspended}, {path: ../waiting}, {path: ../back, timeout: 3s, rollback: true, after: {clusters: []}}"
	at := func(version string) files {
		return files{"pinned/a.yaml": value("pinned", version), "suspended/a.yaml": value("suspended", version), "waiting/a.yaml": value("waiting", version)}
	}
	f.commit(together(listing(all, all), at("1"), files{"back/a.yaml": value("back", "1")}))
	staging.join("staging")
	prod.join("prod")
	prod.await("", "Synced", "health", "Healthy")
	prod.cli(0, "suspend", "suspended", "--reason=<audit>")
	prod.await("pinned", "Synced", "healthy-revision", f.commit(together(at("2"), files{"back/a.yaml": documents(value("back", "2"), neverReady)})))
	prod.awaitValue("waiting", "2")
	prod.cli(0, "rollback", "pinned", "--previous")
	prod.await("back", "RolledBack")
	staging.stop()
	f.commit(files{"waiting/a.yaml": value("waiting", "3")})
	prod.cli(0, "freeze", "--reason=launch")
	prod.eventually(func() string {
		report := f.reports.git("show", "status/prod:report.json")
		return unless(containsAll(report, []string{"launch", `"pin"`, `"rejected"`}), "the report is %s", report)
	})
	prod.agent.Kill()

	// The same namespace is deployed to, by an agent that has nothing of the first.
	for _, name := range []string{"pinned", "suspended", "waiting", "back"} {
		prod.delete("ConfigMap/" + name)
	}
	rebuilt := f.member(shared)
	rebuilt.join("prod")
	rebuilt.await("", "", "freeze-reason", "launch")
	rebuilt.await("suspended", "Suspended", "suspend-reason", "<audit>")
	rebuilt.await("back", "RolledBack")
	rebuilt.awaitText("pinned", "data.notes", "pinned at")
	for name, version := range map[string]string{"pinned": "1", "suspended": "1", "waiting": "2", "back": "1"} {
		prod.has("ConfigMap/"+name, "data/key", version)
	}
	staging.join("staging")
	rebuilt.cli(0, "unfreeze")
	prod.awaitValue("waiting", "3")
	prod.has("ConfigMap/pinned", "data/key", "1")
	prod.absent("Deployment/bad")
}
