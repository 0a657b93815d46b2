package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func unit(name, spec string) string {
	return fmt.Sprintf("{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// family has the listed unit top, which declares a and b.
func family() files {
	return files{
		"holdfast.yaml": units("{path: top, namespace: $NS}, {path: other}"),
		"top/k.yaml":    kept,
		"top/a.yaml":    unit("a", "path: ../a"),
		"top/b.yaml":    unit("b", "path: ../b, dependsOn: [a]"),
		"a/x.yaml":      documents(configMap("a", "1"), configMap("moves", "1")),
		"b/x.yaml":      configMap("b", "1"),
		"other/x.yaml":  configMap("other", "1"),
	}
}

func TestDeclaredUnitsComeChangeAndGo(t *testing.T) {
	w := newWorld(t)
	w.deploy(family())
	w.has("ConfigMap/b", unitLabel, "b")
	w.says(w.cli(0, "status"), "top", ". a ", ". b ")
	w.says(w.cli(0, "get", "top"), "Declares:", "a, b")
	w.says(w.cli(0, "get", "unit/$NS/b"), "Unit/$NS/b in unit top", "Depends on:")
	w.says(w.cli(0, "trace", "configmap/a", "-n=$NS"), "Unit/$NS/a in unit top")

	since := w.tally()
	w.restart(nil).is("Synced")
	w.none("write after a restart", since.managedWrites())

	survived := w.survivors("ConfigMap/moves", "ConfigMap/b")
	w.push(files{"top/c.yaml": unit("c", "path: ../c"), "a/x.yaml": configMap("a", "2"), "c/x.yaml": configMap("moves", "1")}).is("Synced")
	w.has("ConfigMap/moves", unitLabel, "c")
	w.has("ConfigMap/a", "data/key", "2")

	// A unit keeps its name and its objects under another parent.
	w.push(files{"top/b.yaml": "", "c/b.yaml": unit("b", "path: ../b")}).is("Synced")
	w.says(w.cli(0, "get", "b"), "in unit c")
	survived()

	w.push(files{"top/c.yaml": ""})
	w.awaitGone("ConfigMap/moves", "ConfigMap/b", w.record("b"), w.record("c"))
	w.await("", "Synced")
}

func TestABrokenParentRemovesNoChild(t *testing.T) {
	w := newWorld(t)
	w.deploy(family())
	survived := w.survivors("ConfigMap/a", "ConfigMap/b", "ConfigMap/moves")
	w.push(files{"top/b.yaml": "", "top/bad.yaml": "a: ["}).is("Failed", "top/bad.yaml")
	w.restart(func() { w.commit(files{"b/x.yaml": configMap("b", "2")}) }).is("Failed", "top/bad.yaml")
	w.awaitField("ConfigMap/b", "data/key", "2")

	w.push(files{"top/bad.yaml": "", "top/b.yaml": "\n" + unit("b", "path: ../b, prnue: false")}).is("Failed", "top/b.yaml:2", "prnue")
	w.await("b", "Failed", "reason", "DeclarationInvalid")

	// Nor does one that renders nothing, without consent.
	w.push(files{"top/b.yaml": unit("b", "path: ../b")}).is("Synced")
	w.push(files{"top/a.yaml": "", "top/b.yaml": "", "top/k.yaml": "# Nothing."})
	w.await("b", "Held").is("Held", "renders nothing")
	survived()
}

func TestAnObjectThatMovesToAUnitWhichIsHeldBackStays(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(family()).fields["applied-revision"]
	survived := w.survivors("ConfigMap/other")
	w.cli(0, "pin", "top", first)
	w.push(files{"other/x.yaml": configMap("new", "1"), "top/c.yaml": unit("c", "path: ../c"), "c/x.yaml": configMap("other", "1")})
	w.await("other", "Held").is("Held", "unit top declares")
	w.cli(0, "unpin", "top")
	w.awaitField("ConfigMap/other", unitLabel, "c")
	w.await("", "Synced")
	survived()
}

func TestAParentThatWaitsIsHealthyWhenItsChildrenAre(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{
		"holdfast.yaml": units("{path: top}, {path: after, dependsOn: [top]}"), "top/u.yaml": unit("web", "path: ../web"),
		"web/x.yaml": unready("shop", "a"), "after/x.yaml": configMap("after", "1"),
	})
	w.start()
	w.await("web", "Synced", "health", "Progressing")
	w.awaitText("top", "message", "unit web")
	w.await("after", "Waiting")
	w.absent("ConfigMap/after")
	w.becomeHealthy("shop", "web", revision)
	w.await("top", "Synced", "health", "Healthy")
	w.await("after", "Synced")
}

func TestNoChildExceedsItsParent(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	w.create(secret("$NS-system/platform", "token: platform-hunter2"), configMapWith("vars", "token: teams"), namespace("$NS-other"), configMapWith("$NS-other/vars", "token: others-hunter2"))
	team.commit(files{"team/k.yaml": kept, "team/u.yaml": unit("app", "path: ../app, varsFrom: [{configMap: vars}]"), "app/x.yaml": configMap("app", "${token}")})
	w.deploy(files{"holdfast.yaml": units("{path: platform}, " + tenantUnit("team", team.url)), "platform/k.yaml": configMap("platform", "1")})
	w.awaitField("ConfigMap/app", "data/key", "teams")
	w.edit("ConfigMap/vars", "{data: {token: rotated}}")
	w.awaitField("ConfigMap/app", "data/key", "rotated")

	team.commit(files{"wide/x.yaml": configMap("wide", "${token}"), "secret/x.yaml": secret("wide", "a: b")})
	for spec, cause := range map[string]string{
		"path: ../secret": `User "system:serviceaccount:$NS:team" cannot`,
		"path: ../wide, serviceAccount: $NS-system/$NS":                        "its account must be that of unit team",
		"path: ../wide, varsFrom: [{secret: platform}]":                        "$NS/platform",
		"path: ../wide, varsFrom: [{secret: platform, namespace: $NS-system}]": "forbidden",
		"path: ../wide, varsFrom: [{configMap: vars, namespace: $NS-other}]":   "forbidden",
		"path: ../wide, decryption: {kms: true}":                               "cloud identity",
		"path: ../wide, allowRemote: [" + w.url + "]":                          "allowRemote of unit team",
		"path: platform, source: {url: '" + w.url + "'}":                       "allowRemote of unit team",
		"path: platform, source: {url: '" + w.repo.Dir + "', trusted: true}":   "disk",
		"helm: {chart: '" + w.url + "/a.tgz'}":                                 "allowRemote of unit team",
	} {
		revision := team.commit(files{"team/wide.yaml": unit("wide", spec)})
		w.sync()
		w.await("wide", "Failed", "attempted-revision", revision)
		w.awaitText("wide", "message", w.expand(cause))
		w.absent("ConfigMap/wide", "Secret/wide")
	}

	team.commit(files{"team/wide.yaml": strings.Replace(unit("dot", "path: ../wide, varsFrom: [{secret: platform}]"), "dot", "dot, namespace: .", 1)})
	w.sync()
	w.awaitText("dot", "message", "its namespace is not valid")
	w.absent("ConfigMap/wide")

	// Nor can it take the name of one of the platform's units, and so its objects.
	team.commit(files{"team/wide.yaml": unit("platform", "path: ../wide")})
	w.sync()
	w.awaitField("ConfigMap/wide", unitLabel, "platform-unit")
	w.has("ConfigMap/platform", unitLabel, "platform")
	if strings.Contains(w.log(), "hunter2") {
		t.Errorf("a value has leaked")
	}
}

func TestTheLastPreviewGoesAndFreezesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: web}, {path: previews/*, optional: true}"), "web/x.yaml": configMap("web", "1"), "previews/pr-1/x.yaml": configMap("pr", "1")})
	w.push(files{"previews": "", "web/x.yaml": configMap("web", "2")}).is("Synced")
	w.absent("ConfigMap/pr")
	w.has("ConfigMap/web", "data/key", "2")
}

func TestAGlobInAnotherSourceGivesAUnitForEachFolder(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"apps/a/x.yaml": configMap("a", "1"), "apps/b/x.yaml": configMap("b", "1")})
	w.deploy(files{"holdfast.yaml": units(fmt.Sprintf("{path: apps/*, source: {url: %q}, serviceAccount: $NS/team}", team.url))})
	w.awaitField("ConfigMap/b", unitLabel, "b")
	team.commit(files{"apps/b": "", "apps/c/x.yaml": configMap("c", "1")})
	w.sync()
	w.awaitField("ConfigMap/c", unitLabel, "c")
	w.awaitGone("ConfigMap/b", w.record("b"))
	w.has("ConfigMap/a", unitLabel, "a")
}

func TestBothDiffsKnowChildren(t *testing.T) {
	w := newWorld(t)
	w.deploy(family())
	w.says(w.cli(0, "diff", w.repo.Dir), "no differences")
	w.writeFiles(files{"top/b.yaml": "", "top/c.yaml": unit("c", "path: ../c, labels: {team: shop}"), "a/x.yaml": configMap("a", "2"), "c/x.yaml": configMap("moves", "1")})
	w.says(w.cli(1, "diff", w.repo.Dir), "update ConfigMap $NS/a", "delete ConfigMap $NS/b", "move ConfigMap $NS/moves", "team: shop")
	w.says(w.cli(1, "diff", w.repo.Dir, "--against=HEAD"), "update ConfigMap $NS/a", "remove ConfigMap $NS/b", "move ConfigMap $NS/moves")
	w.says(w.cli(0, "render", w.repo.Dir, "--unit=Unit/$NS/c"), "name: moves")

	w.writeFiles(files{"top/bad.yaml": "a: ["})
	for _, against := range []string{"--against=", "--against=HEAD"} {
		if output := w.cli(1, "diff", w.repo.Dir, against); strings.Contains(output, w.name+"/b") {
			t.Errorf("a broken parent's child shows as removed: %s", output)
		}
	}
}

func TestUnitsAndCheckNeedNoCluster(t *testing.T) {
	w := &world{t: t, name: "shop", dir: t.TempDir()}
	t.Parallel()
	w.serveRepo()
	w.commit(files{
		"holdfast.yaml":      settings("defaults: {varsFrom: [{secret: platform}]}\nunits: [{path: team, serviceAccount: team/deployer}, {path: flux}]"),
		"team/holdfast.yaml": units("{path: x}"), "team/x/x.yaml": kept,
		"flux/db.yaml": documents(kustomization("a", "path: ./team/x"), unit("db", "helm: {chart: '"+strings.Replace(w.url, "//", "//user:hunter2@", 1)+"/db.tgz'}")),
	})
	var found []struct {
		Name, Parent, Problem, Skipped string
		DeclaredBy                     struct{ APIVersion, Kind, Name string }
	}
	output := w.cliAs("", 0, "units", w.repo.Dir, "-o=json")
	w.must(json.Unmarshal([]byte(output), &found))
	w.says(fmt.Sprint(found), "{db flux  "+w.url+"/db.tgz is not fetched by this command {holdfast.dev/v1 Unit db}}")
	if w.polls.Load() > 0 || strings.Contains(output, "hunter2") {
		t.Errorf("it has used the network, or shown a password: %s", output)
	}
	w.commit(files{"flux/db.yaml": kustomization("a", "path: ./team/x")})
	w.says(w.cliAs("", 0, "check", w.repo.Dir), "does not get varsFrom from defaults", "team/holdfast.yaml is passed over", "give unit flux read: [flux]")
	w.says(w.cliAs("", 0, "units", w.repo.Dir+"/flux", "--read=flux"), ". a ", "Kustomization/shop/a")
	w.says(w.cliAs("", 2, "units", w.repo.Dir, "--read=fulx"), "--read must be flux or argocd")
}
