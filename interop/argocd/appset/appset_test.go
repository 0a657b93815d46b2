package appset

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
)

var repository = map[string]Found{
	"apps/*": {"apps/a": nil, "apps/B_2": nil, "apps/old": nil}, "apps/old": {"apps/old": nil},
	"prod/*.yaml": {"prod/eu.yaml": []byte("[{zone: {id: 1}}, {zone: {id: 2}}]")},
}

// names evaluates a spec, and returns a field of each Application's metadata.
func names(spec string) (string, error) {
	encoded, err := yaml.YAMLToJSON([]byte("{" + spec + "}"))
	if err != nil {
		return "", err
	}
	cluster := config.Cluster{Name: "Prod_1", Labels: map[string]string{"env": "prod"}, Annotations: map[string]string{"url": "https://a"}}
	applications, err := Evaluate(application.Set{Spec: encoded, Cluster: cluster}, func(s Search) (Found, error) { return repository[s.Pattern], nil })
	var all []string
	for _, application := range applications {
		obj := manifest.Parse(application)
		project, _, _ := unstructured.NestedString(obj.Object, "spec", "project")
		all = append(all, obj.GetName()+project+strings.Repeat("+", len(obj.GetFinalizers())))
	}
	return strings.Join(all, " "), err
}

func named(template string) string { return `, template: {metadata: {name: '` + template + `'}}` }

const folders = "{git: {directories: [{path: apps/old, exclude: true}, {path: apps/*}]}}"

// A name ends in "+" if the Application has a finalizer.
var cases = map[string]string{
	"generators: [{list: {elements: [{a: x, values: {b: z}}]}}]" + named("{{ a }}-{{values.b}}-{{c}}"):                              "x-z-{{c}}+",
	"generators: [{list: {elementsYaml: '[{a: x}]'}}], syncPolicy: {preserveResourcesOnDeletion: true}" + named("{{a}}"):            "x",
	"generators: [{list: {elements: [{a: x}, {a: z}]}, selector: {matchLabels: {a: z}}}]" + named("{{a}}"):                          "z+",
	"generators: [{list: {elements: [{}], template: {metadata: {name: own}}}}]" + named("base"):                                     "own+",
	"generators: [{clusters: {values: {v: '{{metadata.labels.env}}'}}}]" + named("{{nameNormalized}}-{{values.v}}"):                 "prod-1-prod+",
	"generators: [{clusters: {selector: {matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}}}]" + named("a"):          "",
	"generators: [" + folders + "]" + named("{{path[0]}}-{{path.basenameNormalized}}"):                                              "apps-b-2+ apps-a+",
	"generators: [" + folders + "], goTemplate: true" + named("{{ index .path.segments 1 | upper }}"):                               "B_2+ A+",
	"generators: [{git: {files: [{path: prod/*.yaml}], pathParamPrefix: p}}]" + named("{{p.path}}-{{p.path.filename}}-{{zone.id}}"): "prod-eu.yaml-1+ prod-eu.yaml-2+",
	`generators: [{matrix: {generators: [{clusters: {}}, {git: {files: [{path: "{{.metadata.labels.env}}/*.yaml"}], values: {own: "{{.zone.id}}", first: "{{.name}}"}}}]}}],
  goTemplate: true, goTemplateOptions: [missingkey=error]` + named("{{.values.first}}-{{.values.own}}"): "Prod_1-1+ Prod_1-2+",
	"generators: [{merge: {mergeKeys: [name], generators: [{clusters: {values: {v: a}}}, {list: {elements: [{name: Prod_1, values.v: b}, {name: x}]}}]}}]" + named("{{values.v}}"): "b+",
	`generators: [{list: {elements: [{s: A long Name}]}}], goTemplate: true, templatePatch: "{metadata: {name: {{ slugify 6 .s }} }, spec: {project: other}}"` + named("a"):        "a-long+",

	"generators: [{clusters: {selector: {matchExpressions: [{key: env, operator: in, values: [prod]}]}}}]" + named("a"):                                                           "needs In or NotIn",
	"goTemplate: true, generators: [{merge: {mergeKeys: [name], generators: [{clusters: {values: {v: a}}}, {list: {elements: [{name: Prod_1, values: {v: b}}]}}]}}]" + named("a"): "cannot be merged",
	"generators: [{pullRequest: {github: {}}}]" + named("a"):                                                            "pullRequest calls a service",
	"generators: [{matrix: {generators: [{list: {elements: [{a: x}]}}, {list: {elements: [{a: z}]}}]}}]" + named("a"):   "both generators of a matrix give a",
	"generators: [{list: {elements: [{}]}}], goTemplate: true, goTemplateOptions: [missingkey=error]" + named("{{.a}}"): "no entry for key",
	"generators: [{list: {elements: [{}]}}], goTemplate: true" + named(`{{ env "HOME" }}`):                              `"env" not defined`,
}

func TestEvaluate(t *testing.T) {
	for spec, want := range cases {
		have, err := names(spec)
		if err == nil && have != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: want %q, have %q and %v", spec, want, have, err)
		}
	}
}

// It leaves out Go's templates, whose only bound is the worker's.
func FuzzEvaluate(f *testing.F) {
	for spec := range cases {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		spec = strings.ReplaceAll(spec, "goTemplate: true", "")
		first, firstErr := names(spec)
		if second, err := names(spec); second != first || (err == nil) != (firstErr == nil) {
			t.Errorf("it gives %q, and then %q", first, second)
		}
	})
}
