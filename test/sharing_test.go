package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func TestAUnitWithAnAccountGetsNoneOfThePlatformsSecretsFromDefaults(t *testing.T) {
	w := newWorld(t)
	h := w.newHost()
	w.tenant()
	w.create(secret("$NS-system/platform", "token: hunter2"), secret("$NS-system/keys", "a.agekey: "+must(age.GenerateX25519Identity()).String()))
	w.into(h.private).commit(files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("private", "1")})
	entries := func(team string) files {
		return files{"holdfast.yaml": settings(fmt.Sprintf(`defaults: {varsFrom: [{secret: platform}], decryption: {secret: keys}, allowRemote: [{prefix: %q, secret: bot}],
  helm: {valuesFrom: [{secret: platform, key: token, targetPath: token}]}}
units: [{path: own}, {path: team, serviceAccount: $NS/team, %s}, {path: chart, serviceAccount: $NS/team}]`, h.url, team))}
	}
	w.commit(files{"own/a.yaml": configMap("own", "${token}"), "team/a.yaml": configMap("team", "${token}"),
		"chart/Chart.yaml": chartFile, "chart/templates/a.yaml": configMap("chart", "{{ .Values.token | default `none` }}")})
	w.deploy(entries(""))
	w.has("ConfigMap/own", "data/key", "hunter2")
	w.has("ConfigMap/team", "data/key", "${token}")
	w.has("ConfigMap/chart", "data/key", "none")

	w.commit(files{"team/sealed.yaml": configMap("sealed", "1")})
	w.run("sops", "--encrypt", "--in-place", "--age="+must(age.GenerateX25519Identity()).Recipient().String(), "team/sealed.yaml")
	w.push(nil).is("Failed", "the unit has no decryption")
	w.push(files{"team/sealed.yaml": "", "team/base/kustomization.yaml": "resources: [" + h.privateURL() + "]"}).is("Failed", "(401)")

	w.push(together(entries("varsFrom: [{secret: platform}]"), files{"team/base": ""})).is("Synced")
	w.has("ConfigMap/team", "data/key", "hunter2")
}

func TestAnUpgradeWritesNothingForAUnitThatLosesItsVariables(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.create(configMapWith("$NS-system/vars", "zone: eu"))
	entries := func(team string) files {
		return files{"holdfast.yaml": settings("defaults: {varsFrom: [{configMap: vars}]}\nunits: [{path: own}, {path: team, serviceAccount: $NS/team, " + team + "}]")}
	}
	w.program = must(sandbox.Tool("holdfast-89b2d90"))
	w.deploy(together(entries(""), files{"own/a.yaml": kept, "team/a.yaml": configMap("team", "${zone}")}))
	w.program = ""
	var since tally
	for range 2 {
		w.restart(func() { since = w.tally() }).is("Failed", "holdfast.yaml:3", "does not get varsFrom from defaults")
		w.none("writes", since.managedWrites())
	}
	w.push(files{"own/a.yaml": configMap("kept", "2")})
	w.has("ConfigMap/kept", "data/key", "2")
	w.has("ConfigMap/team", "data/key", "eu")

	since = w.tally()
	before := strings.TrimSpace(w.git("rev-parse", "HEAD"))
	w.push(entries("varsFrom: [{configMap: vars}]")).is("Synced")
	w.ask("team", "pin", before)
	w.awaitText("team", "message", "does not get varsFrom from defaults")
	w.none("writes", since.managedWrites())
}

func TestAnUpgradeWritesNothingForAGlobThatLosesItsVariables(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.create(configMapWith("vars", "zone: eu"))
	w.program = must(sandbox.Tool("holdfast-89b2d90"))
	w.deploy(files{
		"holdfast.yaml":              settings("defaults: {varsFrom: [{configMap: vars, namespace: '{dir}'}]}\nunits: [{path: 'apps/*', serviceAccount: '{dir}/team'}]"),
		"apps/" + w.name + "/a.yaml": configMap("team", "${zone}"),
	})
	w.program = ""
	w.restart(func() {}).is("Failed", "does not get varsFrom from defaults")
	w.has("ConfigMap/team", "data/key", "eu")
}

func TestAPinGivesAUnitWithAnAccountNoSecretThatItLacksToday(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.create(secret("$NS-system/platform", "token: hunter2"), secret("$NS-system/found", "a: b"))
	today := files{"holdfast.yaml": units("{path: team, serviceAccount: $NS/team}"), "team/a.yaml": configMap("team", "${token}")}
	w.deploy(today)
	w.git("switch", "--quiet", "--create", "unmerged")
	withSecret := w.commit(files{"holdfast.yaml": units("{path: team, varsFrom: [{secret: platform}]}")})
	renamed := w.commit(files{"holdfast.yaml": units("{path: team, name: other}"), "team/a.yaml": "", "team/Chart.yaml": chartFile,
		"team/templates/a.yaml": configMap("team", "{{ lookup `v1` `Secret` `$NS-system` `found` | len }}")})
	w.git("switch", "--quiet", "main")
	for commit, cause := range map[string]string{withSecret: "Secret platform, which is not given to it today", renamed: "forbidden"} {
		w.ask("team", "pin", commit)
		w.awaitText("team", "message", cause)
		w.has("ConfigMap/team", "data/key", "${token}")
	}
}

func TestATenantsNameStopsNoUnitOfThePlatform(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"team/u.yaml": unit("redis", "path: ../redis"), "redis/a.yaml": configMap("theirs", "1")})
	list := func(more string) string { return units("{path: 'apps/*'}, " + more + tenantUnit("team", team.url)) }
	w.deploy(files{"holdfast.yaml": list(""), "apps/web/a.yaml": documents(configMap("web", "1"), configMap("moves", "1"))})
	w.await("redis", "Synced")
	survived := w.survivors("ConfigMap/theirs", "ConfigMap/moves")

	w.push(files{"holdfast.yaml": list("{path: after, dependsOn: [redis]}, "), "after/a.yaml": configMap("after", "1"), "apps/web/a.yaml": configMap("web", "2"),
		"apps/redis/Chart.yaml": chartFile, "apps/redis/templates/a.yaml": documents(configMap("ours", "{{ .Release.Name }}"), configMap("moves", "1"))})
	w.await("", "Synced")
	w.has("ConfigMap/web", "data/key", "2")
	w.has("ConfigMap/ours", "data/key", "redis")
	w.has("ConfigMap/moves", unitLabel, "redis-listed")
	w.has("ConfigMap/theirs", unitLabel, "redis")
	w.awaitText("redis-listed", "data.notices", "holdfast.yaml calls this unit redis")
	w.awaitText("after", "data.settings", `"dependsOn":["redis-listed"]`)
	survived()

	// It keeps that name when the tenant's unit has gone.
	team.commit(files{"team/u.yaml": configMap("team", "1")})
	w.restart(nil)
	w.awaitGone(w.record("redis"))
	w.push(files{"holdfast.yaml": list("")}).is("Synced")
	w.has("ConfigMap/ours", unitLabel, "redis-listed")
}

func TestATenantUsesUpOnlyItsOwnNumberOfUnits(t *testing.T) {
	t.Parallel()
	w := &world{t: t, name: "shop", dir: t.TempDir()}
	w.serveRepo()
	w.commit(files{
		"holdfast.yaml": units("{path: own}, {path: a, serviceAccount: a/deployer}, {path: b, serviceAccount: b/deployer}"),
		"own/u.yaml":    unit("mid", "path: ../mid"), "mid/u.yaml": unit("leaf", "path: ../leaf"), "leaf/a.yaml": kept,
		"a/Chart.yaml": chartFile, "a/templates/a.yaml": "{{ range until 5000 }}\n---\n" + unit(`"u{{ . }}"`, "path: ../leaf") + "\n{{ end }}",
		"b/u.yaml": unit("of-b", "path: ../leaf"),
	})
	w.says(w.cliAs("", 1, "units", w.repo.Dir), "the account a/deployer declares more than the limit of 1000 units", "Unit/default/leaf", "Unit/default/of-b")
}

func TestAFoldersNameIsNoPartOfAQuery(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	const crafted = `x"} or revenue{a="`
	team.commit(files{"apps/web/a.yaml": configMap("web", "1"), "apps/" + crafted + "/a.yaml": configMap("crafted", "1")})
	w.commit(files{"holdfast.yaml": units(fmt.Sprintf(`{path: 'apps/*', source: {url: %q}, serviceAccount: $NS/team, checks: [{name: up, query: 'up{app="{dir}"}', min: 1}]}`, team.url)) +
		"\nprometheus: {url: '" + w.url + "'}"})
	w.start()
	w.awaitText("x-or-revenue-a", "message", "has the folder's name in its query")
	w.awaitField("ConfigMap/web", "data/key", "1")
	w.absent("ConfigMap/crafted")
}

func TestASignedSourceFetchesOnlyWhatItPins(t *testing.T) {
	w := newWorld(t)
	h := w.newHost()
	w.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", w.file("key"))
	w.create(secret("$NS-system/signers", fmt.Sprintf("a.sshpub: %q", must(os.ReadFile(w.file("key.pub"))))))
	w.publishChart(h, "dependency")
	base := w.into(h.private).commit(files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("remote", "1")})
	push := func(changes files) status {
		w.commit(changes)
		w.run("git", "-c", "gpg.format=ssh", "-c", "user.signingKey="+w.file("key"), "commit", "--allow-empty", "--gpg-sign", "--message=Signed")
		return w.sync()
	}
	w.commit(files{"holdfast.yaml": units(fmt.Sprintf("{path: app, allowRemote: [{prefix: %q, secret: bot}]}", h.url))})
	w.start("--verify-secret=signers")
	dependencies := "dependencies: [{name: db, version: 1.0.0, repository: '" + h.url + "/charts'}]"
	for _, unpinned := range []files{
		{"app/kustomization.yaml": "resources: ['" + h.privateURL() + "//base?ref=main']"},
		{"app/kustomization.yaml": "resources: ['" + h.url + "/charts/index.yaml']"},
		{"app/kustomization.yaml": "helmCharts: [{name: db, version: 1.0.0, repo: '" + h.url + "/charts'}]"},
		{"app/kustomization.yaml": "", "app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, " + dependencies + "}"},
	} {
		push(unpinned).is("Failed", "no signature covers it")
	}
	if n := h.opened.Load(); n > 0 {
		t.Errorf("it has made %d requests for what is not pinned", n)
	}
	push(files{"app/Chart.lock": dependencies}).is("Synced")
	w.has("ConfigMap/dependency", "data/key", "1")
	push(files{"app/kustomization.yaml": "resources: ['" + h.privateURL() + "//base?ref=" + base + "']"})
	w.awaitField("ConfigMap/remote", "data/key", "1")
}

func TestAUnitThatWasInWorkAtTwoDeathsIsSetAsideUntilItChanges(t *testing.T) {
	w := newWorld(t)
	reached := make(chan struct{}, 10)
	stalling := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		reached <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(stalling.Close)
	w.deploy(files{"holdfast.yaml": units(fmt.Sprintf("{path: good}, {path: bad, allowRemote: [%q]}", stalling.URL)), "good/a.yaml": configMap("good", "1"), "bad/a.yaml": kept})
	w.stop()
	w.commit(files{"bad/kustomization.yaml": "resources: [" + stalling.URL + "/a.yaml]"})
	for range 2 {
		w.start()
		<-reached
		w.agent.Kill()
	}
	w.start()
	w.await("bad", "Failed").is("Failed", "unit bad is set aside")

	// Neither another unit's commit nor a restart gives it another try.
	w.push(files{"good/a.yaml": configMap("good", "2")})
	w.has("ConfigMap/good", "data/key", "2")
	w.restart(func() { w.commit(files{"good/a.yaml": configMap("good", "3")}) }).is("Failed", "unit bad is set aside")
	w.has("ConfigMap/good", "data/key", "3")
	if len(reached) > 0 {
		t.Errorf("it was rendered again")
	}
	w.push(files{"bad/kustomization.yaml": "resources: [a.yaml]", "bad/a.yaml": configMap("kept", "2")}).is("Synced")
	w.has("ConfigMap/kept", "data/key", "2")
}
