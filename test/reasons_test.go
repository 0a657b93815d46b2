package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// These tests are about the four rules of deletion, in their order.

func TestAVariableIsOfTheSameCommitAsItsManifests(t *testing.T) {
	w := newWorld(t)
	naming := func(variable string) files {
		filler, _ := configMaps("a", 30)
		return files{
			"cluster/vars.yaml": documents(filler, configMapWith("vars", variable+": shop")), "own/vars.yaml": configMapWith("own-vars", variable+": shop"),
			"child/a.yaml": configMap("'child${"+variable+"}'", "1"), "own/a.yaml": configMap("'own${"+variable+"}'", "1"), "beside/a.yaml": configMap("'beside${"+variable+"}'", "1"),
		}
	}
	reading := func(name, spec string) string {
		return kustomization(name, "path: ./"+name+", prune: true, postBuild: {substituteFrom: [{kind: ConfigMap, "+spec+"}]}")
	}
	w.deploy(together(naming("APP"), files{"cluster/units.yaml": documents(reading("child", "name: vars"), reading("own", "name: own-vars, optional: true"), reading("beside", "name: own-vars"))}), readingFlux...)
	for _, name := range []string{"child", "own", "beside"} {
		w.awaitValue(name+"shop", "1")
		w.await(name, "Synced")
	}
	survived, since := w.survivors("ConfigMap/childshop", "ConfigMap/ownshop", "ConfigMap/besideshop"), w.tally()
	w.push(naming("NAME"))
	w.awaitField("ConfigMap/own-vars", "data/NAME", "shop")
	w.delete("ConfigMap/vars")
	w.awaitField("ConfigMap/vars", "data/NAME", "shop")
	w.sync()
	survived()
	w.none("write of another object than the variables", slices.DeleteFunc(since.managedWrites(), func(r request) bool { return strings.HasSuffix(r.ObjectRef.Name, "vars") }))
}

func TestWhatGoesOnlyForWantOfAnInputIsHeld(t *testing.T) {
	w := newWorld(t)
	values := secret("$NS-system/values", "values.yaml: 'cache: true'")
	w.create(values)
	w.deploy(together(chart(kept, "{{ if .Values.cache }}\n"+service("cache", "ports: [{port: 6379}]")+"\n{{ end }}"),
		files{"holdfast.yaml": units("{path: db, helm: {valuesFrom: [{secret: values, optional: true}]}}")}))
	survived := w.survivors("Service/cache")
	w.delete("Secret/$NS-system/values")
	w.await("db", "Held").is("Held", "only because Secret values is absent")
	w.restart(nil)
	w.create(values)
	w.await("db", "Synced")
	survived()

	w.edit("Secret/$NS-system/values", "{stringData: {values.yaml: 'cache: false'}}")
	w.awaitGone("Service/cache")
}

func TestAUnitThatGoesOnlyForWantOfAnInputIsHeld(t *testing.T) {
	w := newWorld(t)
	values := secret("$NS-system/values", "values.yaml: 'child: true'")
	w.create(values)
	w.deploy(together(chart(kept, "{{ if .Values.child }}\n"+kustomization("child", "path: ./child, prune: true")+"\n{{ end }}"), files{
		"cluster/unit.yaml": unit("db", "path: ../db, helm: {valuesFrom: [{secret: values, optional: true}]}"), "child/a.yaml": configMap("a", "1"),
	}), readingFlux...)
	w.awaitValue("a", "1")
	survived := w.survivors("ConfigMap/a")
	w.delete("Secret/$NS-system/values")
	w.await("child", "Held").is("Held", "its unit goes only because Secret", "values is absent")
	w.create(values)
	w.await("child", "Synced")
	survived()

	w.edit("Secret/$NS-system/values", "{stringData: {values.yaml: 'child: false'}}")
	w.awaitGone("ConfigMap/a")
}

func TestADeclaredInputThatIsLeftToTheClusterMayBeAbsentToo(t *testing.T) {
	w := newWorld(t)
	w.deploy(together(chart(kept, "{{ if .Values.cache }}\n"+service("cache", "ports: [{port: 6379}]")+"\n{{ end }}"), files{
		"holdfast.yaml": units("{path: values}, {path: db, helm: {valuesFrom: [{secret: values, optional: true}]}}"),
		"values/a.yaml": secret("$NS-system/values", "values.yaml: 'cache: true'"),
	}))
	w.awaitField("Service/cache", unitLabel, "db")
	survived := w.survivors("Service/cache")
	w.cli(0, "suspend", "values")
	w.delete("Secret/$NS-system/values")
	w.await("db", "Held").is("Held", "only because Secret values is absent")
	survived()
}

func TestAnObjectMovesToANewFolderOfAGenerator(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"apps/a/k.yaml": kept, "apps/a/x.yaml": configMap("x", "1")})
	set := argoObject("ApplicationSet", "set", fmt.Sprintf(`generators: [{git: {repoURL: %q, revision: main, directories: [{path: apps/*}]}}],
	  template: {metadata: {name: "{{path.basename}}"}, spec: {source: {repoURL: %[1]q, targetRevision: HEAD, path: "{{path}}"}, %s, %s}}`, team.url, toNS, fullyAutomated))
	w.deploy(files{"cluster/set.yaml": set}, append(slices.Clone(readingArgo), fastPolls)...)
	w.awaitValue("x", "1")
	survived := w.survivors("ConfigMap/x")
	team.commit(files{"apps/a/x.yaml": "", "apps/b/x.yaml": configMap("x", "1")})
	w.awaitField("ConfigMap/x", unitLabel, "b")
	survived()
}

func TestALostNamespaceLineDeletesNothing(t *testing.T) {
	w := newWorld(t)
	inNamespace := func(line string) files {
		return files{"own/kustomization.yaml": line + "resources: [a.yaml]", "theirs/kustomization.yaml": line + "resources: [a.yaml]"}
	}
	w.deploy(together(inNamespace("namespace: $NS\n"), files{
		"cluster/units.yaml": documents(unit("own", "path: ../own"), kustomization("theirs", "path: ./theirs, prune: true")),
		"own/a.yaml":         value("$NS-own", "1"), "theirs/a.yaml": value("$NS-theirs", "1"),
	}), readingFlux...)
	survived := w.survivors("ConfigMap/$NS-own", "ConfigMap/$NS-theirs")
	w.push(inNamespace(""))
	w.await("own", "Held").is("Held", "no longer names its namespace")
	w.await("theirs", "Failed").is("Failed", "names no namespace")
	w.absent("ConfigMap/default/$NS-theirs")
	survived()
	stdout, stderr, _ := holdfast(t, nil, "check", w.repo.Dir+"/cluster", "--read=flux")
	w.says(stdout+stderr, "theirs/a.yaml", "names no namespace")
}

func TestAUnitThatIsReplacedByOneThatCannotBeReadKeepsItsObjects(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"team/x.yaml": configMap("x", "1")})
	from := func(name, ref string) files {
		return files{"holdfast.yaml": units(fmt.Sprintf("{path: own}, {name: %s, path: team, source: {url: %q, ref: %s}, serviceAccount: $NS/team}", name, team.url, ref))}
	}
	w.deploy(files{"holdfast.yaml": units("{path: own}, {path: old}"), "own/k.yaml": documents(kept, configMap("spare", "1")), "old/x.yaml": configMap("x", "1")})
	survived := w.survivors("ConfigMap/x")
	w.push(from("new", "mian"))
	w.await("old", "Held").is("Held", "unit new, which cannot read its source")

	t.Log("That holds no deletion of a later commit, and outlasts a restart and a second mistake.")
	w.push(files{"own/k.yaml": kept})
	w.awaitGone("ConfigMap/spare")
	w.restart(nil)
	w.push(from("newer", "mainn"))
	w.awaitText("old", "message", "unit newer, which cannot read its source")
	w.push(from("newer", "main"))
	w.awaitField("ConfigMap/x", unitLabel, "newer")
	survived()
}

func TestAnObjectMovesToAnyUnitThatMayWriteIt(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"a/k.yaml": configMap("a", "1"), "a/x.yaml": configMap("spelt", "1"), "b/k.yaml": configMap("b", "1")})
	listed := fmt.Sprintf("{path: from}, {path: to, serviceAccount: $NS/team}, {name: a, path: a, source: {url: %q, trusted: true}}, {name: b, path: b, source: {url: %[1]q, ref: main, interval: 1h, trusted: true}}", team.url)
	moved := documents(configMap("allowed", "1"), secret("forbidden", "a: b"))
	w.deploy(files{"holdfast.yaml": units(listed), "from/k.yaml": kept, "from/x.yaml": moved, "to/k.yaml": configMap("to", "1")}, fastPolls)
	w.awaitValue("spelt", "1")
	survived := w.survivors("ConfigMap/allowed", "ConfigMap/spelt")
	team.commit(files{"a/x.yaml": "", "b/x.yaml": configMap("spelt", "1")})
	w.awaitField("ConfigMap/spelt", unitLabel, "b")

	t.Log("An account's rights may come after the move.")
	w.push(files{"from/x.yaml": "", "to/x.yaml": moved})
	w.awaitText("from", "data.held", "forbidden (it has moved to unit to, whose account may not write it")
	w.push(files{"to/x.yaml": configMap("allowed", "1")})
	w.awaitGone("Secret/forbidden")
	w.awaitField("ConfigMap/allowed", unitLabel, "to")
	survived()
}

func TestAKustomizationWithTheWrongVersionIsNotPassedOver(t *testing.T) {
	w := newWorld(t)
	declaration := kustomization("app", "path: ./app, prune: true")
	w.deploy(files{"cluster/k.yaml": kept, "cluster/app.yaml": declaration, "app/a.yaml": configMap("app", "1")}, readingFlux...)
	w.push(files{"cluster/app.yaml": strings.Replace(declaration, "kustomize.toolkit.fluxcd.io/v1", "kustomize.config.k8s.io/v1beta1", 1)}).is("Failed", "cluster/app.yaml", "apiVersion")
	w.await("app", "Synced")
	w.has("ConfigMap/app", "data/key", "1")
}

func TestWhatADeclaredObjectNeedsIsHeld(t *testing.T) {
	w := newWorld(t)
	reading := deployment("web", "replicas: 0,", "envFrom: [{secretRef: {name: login}}],")
	w.deploy(files{"holdfast.yaml": units("{path: secrets}, {path: web}"), "secrets/k.yaml": kept, "secrets/login.yaml": secret("login", "a: b"), "web/web.yaml": reading})
	w.push(files{"secrets/login.yaml": ""})
	w.await("secrets", "Held").is("Held", "/web of unit web needs it")
	stdout, stderr, _ := holdfast(t, nil, "check", w.repo.Dir)
	w.says(stdout+stderr, "needs Secret $NS/login, which no unit declares")
	w.restart(nil)
	w.await("secrets", "Held")
	w.push(files{"web/web.yaml": deployment("web", "replicas: 0,", "")})
	w.awaitGone("Secret/login")
}

func TestCheckNamesEachMissingObjectOnceAndNoneThatAnOperatorMakes(t *testing.T) {
	w := newWorld(t)
	ingress := func(name, annotations string) string {
		return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, namespace: $NS, annotations: {%s}}, spec: {tls: [{secretName: %[1]s-tls}]}}", name, annotations)
	}
	reading := "envFrom: [{secretRef: {name: login}}],"
	w.commit(files{"a.yaml": documents(ingress("issued", "cert-manager.io/cluster-issuer: acme"), ingress("plain", ""),
		deployment("one", "replicas: 0,", reading), deployment("two", "replicas: 0,", reading))})
	stdout, stderr, _ := holdfast(t, nil, "check", w.repo.Dir)
	for secret, want := range map[string]int{"/issued-tls": 0, "/plain-tls": 1, "/login": 1} {
		if have := strings.Count(stdout+stderr, secret+", which no unit declares"); have != want {
			t.Errorf("%d notices name %s, want %d:\n%s", have, secret, want, stdout+stderr)
		}
	}
}

func TestAGeneratedKeyOutlastsARevisionThatDropsIt(t *testing.T) {
	w := newWorld(t)
	at := func(values string) files {
		return files{"holdfast.yaml": units("{path: db, namespace: $NS, rollback: true, timeout: 2s, helm: {values: {" + values + "}}}")}
	}
	w.deploy(together(at("note: first"), chart(`apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {holdfast.dev/prune: {{ .Values.prune | default "confirm" }} } }
data:
  note: {{ .Values.note | b64enc }}
  {{ if not .Values.drop }}password: {{ randAlphaNum 20 | b64enc }}{{ end }}`, "{{ if .Values.fail }}\n"+unready("web", "")+"\n{{ end }}")))
	password := w.decoded("Secret/db", "password")
	isStill := func(note string) {
		t.Helper()
		if haveNote, have := w.decoded("Secret/db", "note"), w.decoded("Secret/db", "password"); haveNote != note || have != password {
			t.Errorf("at %s the password is %q, want %q at %s", haveNote, have, password, note)
		}
	}
	w.push(at("note: dropped, drop: true"))
	isStill("dropped")
	w.push(at("note: reverted"))
	isStill("reverted")

	password = "rotated"
	w.edit("Secret/db", "{stringData: {password: rotated}}")
	w.push(at("note: failing, drop: true, fail: true"))
	w.await("db", "RolledBack")
	w.awaitGone("Deployment/web")
	isStill("reverted")

	password = ""
	w.push(at("note: allowed, drop: true, prune: allow"))
	isStill("allowed")
}

func TestAChartKeepsItsAuthorityAndLeavesItsHooks(t *testing.T) {
	w := newWorld(t)
	authority := func(name string, days int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {version: {{ .Chart.Version | quote }} } }, stringData: {ca: {{ (genCA "ca" %d).Cert | quote }} } }`, name, days)
	}
	version := func(text string) files {
		return files{"db/Chart.yaml": strings.Replace(chartFile, "1.0.0", text, 1), "aged/Chart.yaml": strings.Replace(chartFile, "1.0.0", text, 1)}
	}
	w.deploy(together(chart(authority("ca", 365), configMap("setup", "1", "helm.sh/hook: pre-install")), version("1.0.0"),
		files{"holdfast.yaml": units("{path: db, namespace: $NS}, {path: aged, namespace: $NS}"), "aged/templates/ca.yaml": authority("aged", 0)}))
	kept, aged := w.decoded("Secret/ca", "ca"), w.decoded("Secret/aged", "ca")
	for _, next := range []string{"1.1.0", "1.2.0"} {
		w.push(version(next))
		w.has("Secret/ca", "metadata/labels/version", next)
		if w.decoded("Secret/ca", "ca") != kept || w.decoded("Secret/aged", "ca") == aged {
			t.Errorf("at %s the authority that lasts is replaced, or that which has run out is not", next)
		}
	}
	w.push(files{"holdfast.yaml": units("{path: aged, namespace: $NS}")})
	w.awaitGone("Secret/ca", w.record("db"))
	w.has("ConfigMap/setup", unitLabel, "")
}

func TestWhatGitCannotBringBackIsHeld(t *testing.T) {
	w := newWorld(t)
	named := func(release string) files {
		return files{"holdfast.yaml": units("{path: db, helm: {releaseName: " + release + "}}, {path: edge, wait: false}")}
	}
	w.deploy(together(named("one"), chart(configMap("'{{ .Release.Name }}-db'", "1")), files{
		"edge/k.yaml": documents(kept, widgetCRD()),
		"edge/gone.yaml": documents(service("public", "type: LoadBalancer, ports: [{port: 80}]"),
			strings.Replace(widget("database", ""), "metadata: {", "metadata: {finalizers: [finalizer.apiextensions.crossplane.io], ", 1)),
	}))
	w.push(named("two"))
	w.await("db", "Held").is("Held", "one-db", "/one, whose data")
	w.approve("db")
	w.awaitGone("ConfigMap/one-db")
	w.push(files{"edge/gone.yaml": ""})
	w.awaitText("edge", "data.held", "address would be lost", "Crossplane would destroy")
}

func TestOrdinaryRemovalsNeedNoConsent(t *testing.T) {
	w := newWorld(t)
	generated := func(value string) string {
		return "{namespace: $NS, resources: [web.yaml], configMapGenerator: [{name: settings, literals: [a=" + value + "]}]}"
	}
	w.deploy(together(chart(kept, deployment("db", "replicas: 0,", "envFrom: [{secretRef: {name: db-old}}],"), secret("db-old", "a: b")), files{
		"holdfast.yaml":          units("{path: app}, {path: db}, {path: web}"),
		"app/all.yaml":           documents(deployment("app", "replicas: 0,", "envFrom: [{secretRef: {name: app}}],"), secret("app", "a: b"), service("app", "ports: [{port: 80}]")),
		"web/kustomization.yaml": generated("1"), "web/web.yaml": deployment("web", "replicas: 0,", "envFrom: [{configMapRef: {name: settings}}],"),
	}))
	settings := "ConfigMap/" + w.field("Deployment/web", mainContainer+"envFrom/0/configMapRef/name")
	w.push(together(chart(kept, deployment("db", "replicas: 0,", "envFrom: [{secretRef: {name: db-new}}],"), secret("db-new", "a: b")), files{
		"holdfast.yaml": units("{path: db}, {path: web}"), "db/Chart.yaml": strings.Replace(chartFile, "1.0.0", "2.0.0", 1), "web/kustomization.yaml": generated("2"),
	}))
	w.awaitGone("Deployment/app", "Secret/app", "Service/app", "Secret/db-old", settings)
	if held := w.events("$NS-system", "PruneHeld"); len(held) > 0 {
		t.Errorf("something was held: %s", held[0].Message)
	}
}

func TestWavesArePrunedInReverse(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"k.yaml": kept, "a.yaml": documents(configMap("network", "1", "holdfast.dev/wave: '1'"), configMap("database", "1", "holdfast.dev/wave: '2'"))})
	w.patchAs("operator", "ConfigMap/database", "{metadata: {finalizers: [example.com/backup]}}")
	w.push(files{"a.yaml": ""})
	w.awaitText("root", "data.notes", "network is kept until", "database is gone")
	w.has("ConfigMap/network", "data/key", "1")
	w.patchAs("operator", "ConfigMap/database", "{metadata: {finalizers: null}}")
	w.awaitGone("ConfigMap/database", "ConfigMap/network")
}

func TestASuspensionAndARollbackOutlastARename(t *testing.T) {
	w := newWorld(t)
	named := func(suffix string) files {
		return files{"holdfast.yaml": units("{name: a" + suffix + ", path: a}, {name: b" + suffix + ", path: b, rollback: true, timeout: 1s}")}
	}
	w.deploy(together(named(""), files{"a/a.yaml": configMap("a", "1"), "b/b.yaml": configMap("b", "1")}), fastPolls)
	w.push(files{"b/b.yaml": documents(configMap("b", "2"), unready("web", ""))})
	w.await("b", "RolledBack")
	w.awaitValue("b", "1")
	w.awaitGone("Deployment/web")
	w.cli(0, "suspend", "a")
	w.edit("ConfigMap/a", "{data: {key: hotfix}}")
	w.commit(named("2")) // A request for a sync would try again what was rolled back.
	w.await("a2", "Waiting", "reason", "Handover")
	w.await("b2", "Waiting", "reason", "Handover")
	w.has("ConfigMap/a", "data/key", "hotfix")
	w.has("ConfigMap/b", "data/key", "1")
	w.absent("Deployment/web")

	survived := w.survivors("ConfigMap/a", "ConfigMap/b")
	w.ask("a", "suspend", "")
	w.commit(files{"b/b.yaml": configMap("b", "2")})
	w.awaitField("ConfigMap/a", unitLabel, "a2")
	w.awaitValue("b", "2")
	survived()
}

func TestARemovedChildOfASuspendedAndRenamedParentGoes(t *testing.T) {
	w := newWorld(t)
	top := func(name string) files {
		return files{"top/a.yaml": documents(unit(name, "path: ../m"), unit("b", "path: ../b"))}
	}
	w.deploy(together(top("m"), files{
		"holdfast.yaml": units("{path: top}"), "a/a.yaml": configMap("a", "1"), "b/a.yaml": configMap("b", "1"), "m/a.yaml": documents(configMap("m", "1"), unit("a", "path: ../a")),
	}))
	w.push(files{"b/bad.yaml": "kind: [", "m/a.yaml": configMap("m", "1")})
	w.await("a", "Held")
	w.cli(0, "suspend", "m")
	w.push(top("m2"))
	w.push(files{"b/bad.yaml": ""})
	w.ask("m", "suspend", "")
	last := w.commit(files{"b/c.yaml": configMap("c", "1")})
	w.sync()
	w.awaitGone("ConfigMap/a", w.record("a"), w.record("m"))
	w.await("", "Synced", "applied-revision", last)
}
