//go:build record

package parity

import "strings"

// story is what happens in git around a switch.
type story struct {
	// controllers are the names of the tool's workloads, in the namespace home.
	home        string
	controllers []string
	// first are the units that are taken over before the rest.
	first   []string
	install step
	// split comes while both have apps, week while the agent has all, and after once the tool has all again.
	split, week, after chapter
}

// chapter is a commit, with a part of each line of the observation that it changes.
type chapter struct {
	step    step
	changes observation
}

var stories = map[string]story{"flux": fluxStory, "argocd": argoStory}

const keptPassword = `{{ $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata: {name: "{{ .Release.Name }}"}
data: {password: "{{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 12 | b64enc }}{{ end }}"}
`

// releasesOwn has an object only while the value b is "more".
func releasesOwn(more ...string) files {
	return chart("chart", append(more, configMap("'{{ .Release.Name }}'", "k: '{{ .Values.a }}'"), deployment("'{{ .Release.Name }}'", "web:1"),
		"{{ if eq .Values.b `more` }}\n"+configMap("'{{ .Release.Name }}-more'", "k: '1'")+"{{ end }}")...)
}

var (
	plainApps = files{
		"a/x.yaml": value("a", "1"), "a/web.yaml": deployment("a", "web:1"), "b/x.yaml": value("b", "1"), "b/moved.yaml": value("moved", "1"),
		"c/x.yaml": value("c", "1"), "d/x.yaml": value("d", "1"),
	}
	bothChange = files{"a/x.yaml": value("a", "2"), "b/x.yaml": value("b", "2")}
	aWeek      = files{"b/moved.yaml": "", "c/moved.yaml": value("moved", "1"), "c/x.yaml": configMap(own("c"), "k: '1', added: '1'"), "e/x.yaml": value("e", "1"), "e/y.yaml": value("dropped", "1")}
	afterwards = files{"a/x.yaml": value("a", "3"), "c/x.yaml": value("c", "1"), "c/moved.yaml": "", "e/y.yaml": ""}
)

const (
	firstOf     = `#1 {"data":{"k":"1"}}`
	secondValue = `#1 {"data":{"k":"2"}}`
)

func changesAnd(common, more observation) observation {
	return observation(files(common).with(files(more)))
}

var (
	splitChanges = observation{"ConfigMap $NS/a": secondValue, "ConfigMap $NS/b": secondValue}
	weekChanges  = observation{
		"ConfigMap $NS/c": `#1 {"data":{"added"`, "ConfigMap $NS/d": "", "ConfigMap $NS/e": firstOf, "ConfigMap $NS/dropped": firstOf,
		"ConfigMap $NS/db": secondValue, "ConfigMap $NS/db-more": firstOf,
	}
	afterChanges = observation{
		"ConfigMap $NS/a": `#1 {"data":{"k":"3"}}`, "ConfigMap $NS/c": firstOf, "ConfigMap $NS/moved": "", "ConfigMap $NS/dropped": "",
		"ConfigMap $NS/db": `#1 {"data":{"k":"3"}}`, "ConfigMap $NS/db-more": "",
	}
)

func fluxAfterTheWeek(values string) []string {
	return []string{
		kustomization("renamed", "path: ./a"), kustomization("b", "dependsOn: [{name: renamed}]"), kustomization("c", ""), kustomization("e", ""),
		release("db", "values: {"+values+"}"), release("still", "commonMetadata: {labels: {team: shop}}"), release("new", ""),
	}
}

var fluxStory = story{
	home: "gitops", controllers: []string{"kustomize-controller", "helm-controller"}, first: []string{"a", "db"},
	install: declaring(plainApps.with(releasesOwn(keptPassword, helmHook("'{{ .Release.Name }}-installs'", "pre-install", "ok"), helmHook("'{{ .Release.Name }}-upgrades'", "pre-upgrade", "ok"))),
		kustomization("a", ""), kustomization("b", "dependsOn: [{name: a}]"), kustomization("c", ""), kustomization("d", ""),
		release("db", ""), release("still", "commonMetadata: {labels: {team: shop}}")),
	split: chapter{commit(bothChange), splitChanges},
	week: chapter{declaring(aWeek, fluxAfterTheWeek("a: 2, b: more")...), changesAnd(weekChanges, observation{
		"ConfigMap $NS/new": "#1", "Deployment $NS/new": "#1", "Secret $NS/new": "#1", "Job $NS/new-installs": "#1", "Job $NS/db-upgrades": "#1", orderKey: "db-upgrades",
	})},
	after: chapter{declaring(afterwards, fluxAfterTheWeek("a: 3")...), changesAnd(afterChanges, observation{"Job $NS/db-upgrades": "#2", orderKey: "db-upgrades"})},
}

func cascading(name, spec string) string { return applicationWith(name, inArgoCD+cascades, spec) }

func database(values string) string {
	return cascading("db", "source: {path: chart, helm: {releaseName: db, valuesObject: {"+values+"}}}")
}

func setOf(environments ...string) string {
	set := applicationSet("{{env}}", "1", "generators: [{list: {elements: [{env: "+strings.Join(environments, "}, {env: ")+"}]}}]")
	return strings.Replace(set, `"path":"chart"`, `"path":"small"`, 1)
}

func smallChart(text string) files {
	return chart("small", configMap("'{{ .Release.Name }}'", "k: '"+text+"'"))
}

func argoAfterTheWeek(values string, environments ...string) []string {
	return []string{cascading("renamed", "source: {path: a}"), cascading("b", ""), cascading("c", ""), cascading("e", ""), database(values), setOf(environments...)}
}

var argoStory = story{
	home: "argocd", controllers: []string{"argocd-application-controller"}, first: []string{"$NS-a", "$NS-dev"},
	install: declaring(plainApps.with(smallChart("1")).with(releasesOwn(argoHook("syncs", "PreSync", "ok"))),
		cascading("a", ""), cascading("b", ""), cascading("c", ""), cascading("d", ""), database(""), setOf("dev", "prod", "old")),
	split: chapter{commit(bothChange.with(smallChart("2"))), changesAnd(splitChanges, observation{
		"ConfigMap $NS/$NS-dev": secondValue, "ConfigMap $NS/$NS-prod": secondValue, "ConfigMap $NS/$NS-old": secondValue,
	})},
	week: chapter{declaring(aWeek, argoAfterTheWeek("a: 2, b: more", "dev", "prod", "new")...), changesAnd(weekChanges, observation{
		"ConfigMap $NS/$NS-old": "", "ConfigMap $NS/$NS-new": secondValue, "Job $NS/syncs": "#2", orderKey: "syncs syncs",
	})},
	after: chapter{declaring(afterwards, argoAfterTheWeek("a: 3", "dev", "prod")...), changesAnd(afterChanges, observation{
		"ConfigMap $NS/$NS-new": "", "Job $NS/syncs": "#3", orderKey: "syncs syncs syncs",
	})},
}
