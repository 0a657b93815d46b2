package render_test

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

func TestInputPastALimitIsRefused(t *testing.T) {
	var many strings.Builder
	for range 50_001 {
		many.WriteString(`{"apiVersion":"v1","kind":"A","metadata":{"name":"a"}},`)
	}
	for want, content := range map[string]string{
		"limit of 32 MiB":        configMap("a") + "#" + strings.Repeat("x", 32<<20),
		"nested more than":       configMap("a") + "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300),
		"limit of 50000 objects": `{"apiVersion":"v1","kind":"List","items":[` + strings.TrimSuffix(many.String(), ",") + "]}",
	} {
		contains(t, summary(t, files{"app/a.yaml": content}), "app/a.yaml", want)
	}
}
