package pipeline_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/render"
)

func TestVariables(t *testing.T) {
	vars := map[string]string{"zone": "004", "flag": "yes", "count": "3", "cluster": "prod", "text": "a\nb: ${zone}"}
	for _, c := range []struct {
		written, want string
		strict        bool
	}{
		{written: "${zone}", want: `"004"`},
		{written: "${flag}", want: `"yes"`},
		{written: "${text}", want: `"a\nb: ${zone}"`},
		{written: "${size:=big}-${cluster:=x}", want: `"big-prod"`},
		{written: "${count|number}", want: `3`},
		{written: "echo ${HOME} ${a[@]} $$ $${zone} ${x:-y} $zone", want: `"echo ${HOME} ${a[@]} $$ $${zone} ${x:-y} $zone"`},
		{written: "${flag|number}", want: "${flag} is not a number"},
		{written: "${other}", strict: true, want: "${other} is not a variable"},
		{written: "${clutser}", strict: true, want: "did you mean ${cluster}?"},
	} {
		plain := files{"a.yaml": configMap("a") + "value: " + c.written}
		unit := render.Unit{Path: ".", Vars: vars, StrictVars: c.strict}
		if !strings.Contains(c.want, " is not") && !c.strict {
			c.want = `"value":` + c.want
		}
		contains(t, objects(t, plain, unit, render.Environment{}), c.want)
		contains(t, objects(t, plain.with(files{"kustomization.yaml": "resources: [a.yaml]"}), unit, render.Environment{}), c.want)
	}

	written := files{"a.yaml": configMap("a") + "value: ${zone} ${clutser}"}
	contains(t, objects(t, written, render.Unit{Path: "."}, render.Environment{}), "${zone}")
	optedOut := files{"a.yaml": configMap("a") + "  annotations: {holdfast.dev/substitute: 'false'}\nvalue: ${zone}"}
	contains(t, objects(t, optedOut, render.Unit{Path: ".", Vars: vars}, render.Environment{}), "${zone}")
	result := must(renderer.Render(t.Context(), tree(t, written), render.Unit{Path: ".", Vars: vars}, render.Environment{}))
	same(t, "notices", strings.Join(result.Notices, ""), "a.yaml:5: ${clutser} is not a variable; did you mean ${cluster}?")

	chart := chartUnit(".", render.Helm{Values: json.RawMessage(`{"colour": "${zone}", "replicas": "${count|number}"}`)})
	chart.Vars = vars
	contains(t, objects(t, shop, chart, render.Environment{}), `\"colour\":\"004\"`, `\"replicas\":3`)
}

func noticesOf(t *testing.T, content files, unit render.Unit) string {
	t.Helper()
	return strings.Join(must(renderer.Render(t.Context(), tree(t, content), unit, render.Environment{})).Notices, "\n")
}

func TestVariablesInGeneratorsGiveWhatTheirValuesWould(t *testing.T) {
	long := strings.Repeat("x", 80)
	with := func(value string) files {
		return files{"web.yaml": web, "a.env": "B=" + value, "c.txt": long + value, "kustomization.yaml": `{namePrefix: p-, resources: [web.yaml],
		  configMapGenerator: [{name: settings, literals: ["A=` + value + `"]}, {name: plain, envs: [a.env], options: {disableNameSuffixHash: true}}],
		  secretGenerator: [{name: db, envs: [a.env], files: [c.txt]}]}`}
	}
	dir := write(t, with("one"))
	built := asObjects(must(newHome(t).Run(t.Context(), dir, "kustomize", "build", ".")))
	same(t, "substituted", objects(t, with("${a}"), render.Unit{Path: ".", Vars: map[string]string{"a": "one"}}, render.Environment{}), built)
	onlySecret := files{"kustomization.yaml": `secretGenerator: [{name: db, literals: ["A=${b}"]}]`}
	contains(t, objects(t, onlySecret, render.Unit{Path: ".", StrictVars: true}, render.Environment{}), "${b} is not a variable")
}

func TestFluxSyntax(t *testing.T) {
	unit := render.Unit{Path: ".", Envsubst: true, Vars: map[string]string{"D": "example.com", "N": "3", "T": "a\nb\n"}}
	for written, want := range map[string]string{
		"${D/./-}": `"example-com"`, "${D:0:3}": `"exa"`, "${LEVEL:-info}": `"info"`, "${LEVEL=info}": `"info"`, "$${HOME}": `"${HOME}"`,
		`"${N}"`: `3`, "${T}": `"ab"`, "a${UNSET}": `"a"`, "${UNSET}": `null`, "$D": `"$D"`,
	} {
		contains(t, objects(t, files{"a.yaml": configMap("a") + "value: " + written}, unit, render.Environment{}), `"value":`+want)
	}
	generated := files{"kustomization.yaml": `secretGenerator: [{name: db, literals: ["A=${D}"]}]`}
	same(t, "a generated Secret", objects(t, generated, unit, render.Environment{}), objects(t, generated, render.Unit{Path: "."}, render.Environment{}))

	patched := unit
	patched.Patches = []render.Patch{{Patch: `[{"op": "add", "path": "/value", "value": "$${N} ${N}"}]`, Target: json.RawMessage(`{"kind": "ConfigMap"}`)}}
	disabled := configMap("b") + "  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}"
	contains(t, objects(t, files{"a.yaml": configMap("a"), "b.yaml": disabled}, patched, render.Environment{}), `"${N} 3"`, `"$${N} ${N}"`)

	plain := files{"a.yaml": configMap("a") + "value: ${D/./-} ${UNSET}"}
	unit.StrictVars = true
	contains(t, objects(t, plain, unit, render.Environment{}), "a.yaml:1", "UNSET")
	unit.Vars = map[string]string{"a-b": ""}
	contains(t, objects(t, plain, unit, render.Environment{}), `"a-b"`)
	contains(t, noticesOf(t, plain, render.Unit{Path: ".", Vars: map[string]string{"D": ""}}), "a.yaml:5: ${D} is written in a form that only Flux")
}

func TestTextInPlaceOfAChartsBooleanOrNumberIsNamed(t *testing.T) {
	unit := chartUnit(".", render.Helm{Values: json.RawMessage(`{"debug": "${off}", "cache": {"enabled": "no", "size": "2"}, "big": "50%"}`)})
	unit.Vars = map[string]string{"off": "false"}
	notices := noticesOf(t, shop, unit)
	contains(t, notices, "${off|boolean}", "cache.enabled is text where the chart has a boolean", "cache.size is text where the chart has a number")
	if strings.Contains(notices, "big") {
		t.Errorf("a percentage is named: %s", notices)
	}
}

func TestAVariableTakesTheTypeOfTheChartsDefault(t *testing.T) {
	chart := map[string]string{}
	chart["Chart.yaml"] = "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: redis, version: 1.0.0, condition: redis.enabled}]}"
	chart["values.yaml"] = "{flag: true, count: 1, text: a}"
	chart["templates/a.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {is: '{{ range list .Values.flag .Values.count .Values.text }}{{ kindOf . }}={{ . }} {{ end }}'}}"
	chart["charts/redis/Chart.yaml"] = "{apiVersion: v2, name: redis, version: 1.0.0}"
	chart["charts/redis/templates/a.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: redis}}"
	for _, c := range []struct{ flag, count, want string }{
		{"false", "10000000", "bool=false int64=10000000 string=false"},
		{"False\n", "0.5", "bool=false float64=0.5"},
		{"no", "1.10", "bool=false string=1.10"},
		{"false", "500m", "string=500m"},
		{"maybe", "1", "flag is text that cannot be read as true or false"},
		{"", "1", "flag is text that cannot be read as true or false"},
		{"false", "many", "count is text that cannot be read as a number"},
	} {
		unit := chartUnit(".", render.Helm{Values: json.RawMessage(`{"flag": "${flag}", "count": "${count}", "text": "${flag}", "redis": {"enabled": "${flag}"}}`)})
		unit.Vars = map[string]string{"flag": c.flag, "count": c.count}
		have := objects(t, chart, unit, render.Environment{})
		if contains(t, have, c.want); strings.Contains(have, `"redis"`) {
			t.Errorf("with %q the dependency is on", c.flag)
		}
	}
	chart["values.yaml"], chart["first.yaml"] = "{flag: true, count: 1, targetPort: 80}", "flag: ${word}"
	unit := chartUnit(".", render.Helm{ValuesFiles: []string{"first.yaml"}, Values: json.RawMessage(`{"flag": "mine", "count": "${word|string}", "targetPort": "${word}"}`)})
	unit.Vars = map[string]string{"word": "http"}
	contains(t, objects(t, chart, unit, render.Environment{}), "string=mine string=http")

	from := render.ValuesFrom{Data: render.Data{Kind: render.KindSecret, Name: "switches"}, Key: "flag", TargetPath: "flag"}
	cluster := secrets{"switches": {"flag": []byte("false")}}
	contains(t, objects(t, chart, chartUnit(".", render.Helm{ValuesFrom: []render.ValuesFrom{from}}), render.Environment{Cluster: cluster}), "bool=false")
}

func TestExcludeIsNotPassedOverInAKustomization(t *testing.T) {
	content := files{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": configMap("a")}
	contains(t, objects(t, content, render.Unit{Path: "app", Exclude: []string{"a.yaml"}}, render.Environment{}), "app/a.yaml: exclude matches")
	contains(t, objects(t, content, render.Unit{Path: "app", Exclude: []string{"b.yaml"}}, render.Environment{}), `"name":"a"`)
}
