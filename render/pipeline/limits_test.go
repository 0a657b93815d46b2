package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

func TestInputPastALimitIsRefused(t *testing.T) {
	many := strings.Repeat(`{"apiVersion":"v1","kind":"A","metadata":{"name":"a"}},`, 50_001)
	for want, content := range map[string]string{
		"limit of 32 MiB":                                             configMap("a") + "#" + strings.Repeat("x", 32<<20),
		"limit of 50000 objects":                                      `{"apiVersion":"v1","kind":"List","items":[` + strings.TrimSuffix(many, ",") + "]}",
		"it holds more than the limit of 2000000 values":              strings.Repeat(withValues("a", 90_000)+"---\n", 23),
		":2: one document holds more than the limit of 500000 values": "a: b\n---\n" + withValues("a", 1_999_000),
	} {
		contains(t, summary(t, files{"app/a.yaml": content}), "app/a.yaml", want)
	}
}

func withValues(name string, n int) string {
	return configMap(name) + "a: [" + strings.Repeat("0,", n-1) + "0]\n"
}

func withLevels(n int) string {
	return configMap("a") + "a: " + strings.Repeat("[", n) + strings.Repeat("]", n) + "\n"
}

// withAliases has ten to the power of levels values.
func withAliases(levels int) string {
	text := configMap("a") + "a0: &a0 x\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

func TestTheLimitsOnAnObjectHoldForEveryWayOfRendering(t *testing.T) {
	ways := map[string]func(manifest string) files{
		"plain":     func(m string) files { return files{"app/a.yaml": m} },
		"kustomize": func(m string) files { return files{"app/a.yaml": m, "app/kustomization.yaml": "resources: [a.yaml]"} },
		"helm": func(m string) files {
			return files{"app/templates/a.yaml": m, "app/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}"}
		},
	}
	for way, repository := range ways {
		t.Run(way, func(t *testing.T) {
			contains(t, summary(t, repository(withLevels(9000))), "a.yaml", "nested more than 200 levels")
			contains(t, summary(t, repository(withValues("a", 100_001))), "a.yaml", "limit of 100000 values")
			contains(t, summary(t, repository(withAliases(5))), "a.yaml", map[bool]string{true: "aliasing", false: "limit of 100000 values"}[way == "helm"])
			contains(t, summary(t, repository(withLevels(200))), "a@app/")
		})
	}
}

func TestAWorkerKeepsAHugeObjectFromItsParent(t *testing.T) {
	template := configMap("a") + `a: [{{ repeat 500000 "0," }}]`
	chart := files{"app/templates/a.yaml": template, "app/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}"}
	contains(t, summary(t, chart), "templates/a.yaml", "limit of 500000 values")
}

func TestCommasInAToolsOutputAreNoValues(t *testing.T) {
	generated := files{"app/a.csv": strings.Repeat(`\",`, 300_000) + strings.Repeat(",", 300_000), "app/kustomization.yaml": "configMapGenerator: [{name: table, files: [a.csv]}]"}
	contains(t, summary(t, generated), "@app/kustomization.yaml")
}

func TestALargeTableOfDataIsPassedOver(t *testing.T) {
	table := "[" + strings.Repeat("[1,2],", 200_000) + "0]"
	contains(t, summary(t, files{"app/a.yaml": configMap("a"), "app/data.json": table}), "a@app/a.yaml")
}

func TestEveryVisitOfAKustomizationCounts(t *testing.T) {
	repeated := files{
		"app/kustomization.yaml":  "resources: [" + strings.Repeat("../base,", 30) + "]",
		"base/kustomization.yaml": "buildMetadata: [" + strings.Repeat("a,", 10_000) + "]",
	}
	contains(t, summary(t, repeated), "base/kustomization.yaml", "limit of 250000 values")
}

func TestValuesAreHeldWholeAndSoHaveTheLimitOfOneDocument(t *testing.T) {
	values := strings.Repeat("a: ["+strings.Repeat("0,", 300_000)+"]\n---\n", 2)
	chart := files{"app/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "values.yaml": values}
	contains(t, summaryOf(t, chart, render.Unit{Path: "app", Helm: &render.Helm{ValuesFiles: []string{"values.yaml"}}}), "values.yaml", "limit of 500000 values")
}

// Its objects would otherwise be pruned.
func TestAJSONFileThatIsTooLargeToSpareFailsTheUnit(t *testing.T) {
	unit := render.Unit{Path: "app"}
	unit.Derived.Scan, unit.Derived.SparesJSON = true, true
	large := `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "a": [` + strings.Repeat("0,", 100_000) + "0]}"
	contains(t, summaryOf(t, files{"app/a.json": large, "app/b.yaml": configMap("b")}, unit), "app/a.json", "limit of 100000 values")
}

func TestARenderThatOutgrowsTheSmallLimitsGoesOnWithTheLargeOnes(t *testing.T) {
	large := func(name string) string { return configMap(name) + "data: {a: " + strings.Repeat("x", 3<<20) + "}\n" }
	all := large("a") + "---\n" + large("b") + "---\n" + large("c")
	for way, repository := range map[string]files{
		"plain":     {"app/a.yaml": all},
		"kustomize": {"app/a.yaml": all, "app/kustomization.yaml": "resources: [a.yaml]"},
		"helm": {"app/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
			"app/templates/a.yaml": "{{ range until 3 }}\n---\n" + configMap("c{{ . }}") + `data: {a: {{ repeat 3000000 "x" }} }` + "\n{{ end }}"},
	} {
		result, err := renderer.Render(t.Context(), sources.Folder(write(t, repository)), render.Unit{Name: "a", Path: "app"}, render.Environment{Tenant: "a tenant"})
		if err != nil || len(result.Manifests) != 3 {
			t.Errorf("%s gives %d objects and %v", way, len(result.Manifests), err)
		}
	}
}
