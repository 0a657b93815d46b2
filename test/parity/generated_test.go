package parity

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	declarationsInAScenario = 10
	generatedFile           = "cluster/all.yaml"
)

// generatedScenarios are the few that are recorded. TestGeneratedDeclarationsAgree draws many more.
func generatedScenarios(tool string) []scenario {
	return []scenario{generated(tool, 1), generated(tool, 2)}
}

// material is what the generated declarations are about. No object names a namespace, since each declaration has its own.
var material = chart("chart", showsValues, strings.ReplaceAll(deployment("'{{ .Release.Name }}'", "web:1"), ", namespace: $NS", "")).with(files{
	"chart/one.yaml": "{a: one, c: [1, 2], nested: {x: null}}", "chart/two.yaml": "{a: 2.50, flag: off, nested: {deep: {er: 1e3}}}", "chart/text.txt": "two\nlines",
	"plain/x.yaml":             configMap("x", `k: "${a:=none}", j: "x${b:-}x"`),
	"plain/web.yaml":           strings.ReplaceAll(deployment("web, labels: {team: own}", "web:1"), ", namespace: $NS", ""),
	"plain/deep/y.yaml":        configMap("why", "k: 'on'"),
	"built/kustomization.yaml": "resources: [../base]\nnameSuffix: -own\nimages: [{name: web, newName: example.com/web, newTag: '5'}]\nconfigMapGenerator: [{name: made, literals: [k=1]}]\nlabels: [{pairs: {tier: own}}]",
	"base/kustomization.yaml":  "resources: [x.yaml]",
	"base/x.yaml":              documents(configMap("x", `k: "${a:=none}"`), strings.ReplaceAll(deployment("web", "web:1"), ", namespace: $NS", "")),
	"part/kustomization.yaml":  "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [x.yaml]\n",
	"part/x.yaml":              configMap("part", "k: '1'"),
})

// generated is one commit of declarations with random options.
func generated(tool string, seed uint64) scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	all := []string{configMap(own("given"), `a: map, b: "007", values.yaml: "{a: map, nested: {z: map}}", list: "{1,two}", quoted: "'1'", flag: "true"`)}
	for i := range declarationsInAScenario {
		name := fmt.Sprint("d", i)
		draw := d.application
		if tool == "flux" {
			draw = []func(string) string{d.kustomization, d.release}[d.IntN(2)]
		}
		all = append(all, namespace("$NS-"+name), draw(name))
	}
	return steps(fmt.Sprint("generated-", seed), declaring(material, all...))
}

type dice struct{ *rand.Rand }

func (d dice) one(choices ...string) string { return choices[d.IntN(len(choices))] }

// some returns about half of the items, in any order, as the inside of a list or mapping.
func (d dice) some(items ...string) string {
	var taken []string
	for _, i := range d.Perm(len(items)) {
		if d.IntN(2) == 0 {
			taken = append(taken, items[i])
		}
	}
	return strings.Join(taken, ", ")
}

func (d dice) patches() string {
	return "patches: [" + d.some(
		`{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/patched", "value": "`+d.one("yes", "1", "a b")+`"}]'}`,
		`{target: {kind: Deployment, labelSelector: team=own}, patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: any, annotations: {seen: "true"}}}'}`,
		`{target: {name: 'x.*'}, patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: any}, data: {k: null}}'}`,
		`{target: {kind: Nothing}, patch: '[{"op": "remove", "path": "/data"}]'}`) + "]"
}

const someDigest = "sha256:abcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcd"

func (d dice) images() string {
	return "images: [{name: " + d.one("web", "example.com/web", "other") + ", " + d.some("newName: mirror:5000/web", "newTag: '2'", "digest: '"+someDigest+"'") + "}]"
}

func (d dice) commonMetadata() string {
	return "commonMetadata: {" + d.some("labels: {"+d.some("team: shop", "tier: '1'")+"}", "annotations: {note: 'a: b'}") + "}"
}

func (d dice) values() string {
	return "{" + d.some("a: "+d.one("1", "'1'", "1.0", "true", "''", "[1, {k: v}]"), "big: 12345678901", "nested: {"+d.some("x: "+d.one("0", "text"), "more: {}")+"}") + "}"
}

func (d dice) kustomization(name string) string {
	return kustomization(name, "path: "+d.one("plain", "./built/", "base")+", targetNamespace: $NS-"+name+", "+d.some(
		"namePrefix: pre-", "nameSuffix: -post", d.images(), d.patches(), d.commonMetadata(), "components: [../part]", "wait: true", "force: true",
		"postBuild: {"+d.some("substitute: {"+d.some("a: "+d.one("text", "'two words'", "'a/b'"), "b: ''")+"}", "substituteFrom: [{kind: ConfigMap, name: gone, optional: true}]")+"}"))
}

func (d dice) release(name string) string {
	from := func(key, path string) string {
		return "{kind: ConfigMap, name: given, valuesKey: " + key + ", targetPath: '" + path + "'}"
	}
	return release(name, "targetNamespace: $NS-"+name+", "+d.some(
		"releaseName: "+name, "values: "+d.values(), d.commonMetadata(), "driftDetection: {mode: "+d.one("enabled", "warn")+"}",
		"valuesFrom: ["+d.some("{kind: ConfigMap, name: given}", from(d.one("a", "b", "list", "quoted", "flag"), d.one("a", "nested.z", "new.key")), from("b", `dotted\.key`))+"]",
		"postRenderers: ["+d.some("{kustomize: {"+d.images()+"}}", "{kustomize: {"+d.patches()+"}}")+"]"))
}

func (d dice) application(name string) string {
	parameter := func(key string) string {
		return "{name: '" + key + "', value: '" + d.one("1", "007", "true", "null", "a,b", "{a,1}", "", "1.5", "$ARGOCD_APP_NAME", "a=b") + "', forceString: " + d.one("true", "false") + "}"
	}
	source := d.one(
		"path: plain, directory: {"+d.some("recurse: true", "include: '"+d.one("*.yaml", "{x,web}.yaml", "deep/*")+"'", "exclude: '"+d.one("web*", "**/y.yaml")+"'")+"}",
		"path: built, kustomize: {"+d.some("namePrefix: pre-", "nameSuffix: -post", "namespace: $NS-"+name, d.patches(), "components: [../part]",
			"images: ['"+d.one("web:2", "web=mirror:5000/web", "web=*:3", "web=other:*", "example.com/web:4", "web@"+someDigest)+"']", "replicas: [{name: web, count: "+d.one("0", "'0'")+"}]",
			"commonLabels: {team: shop}", "labelWithoutSelector: true", "commonAnnotations: {note: 'of $ARGOCD_APP_NAME'}", "commonAnnotationsEnvsubst: true")+"}",
		"path: chart, helm: {"+d.some("releaseName: named", "valueFiles: ["+d.some("one.yaml", "two.yaml", "/chart/one.yaml")+"]", `values: "`+d.values()+`"`, "valuesObject: "+d.values(),
			"parameters: ["+d.some(parameter("a"), parameter("nested.x"), parameter("list[1].k"))+"]", "fileParameters: [{name: "+d.one("a", "file")+", path: text.txt}]")+"}")
	return application(name, "destination: {namespace: $NS-"+name+"}, source: {"+source+"}")
}
