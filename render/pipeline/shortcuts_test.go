package pipeline_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/reach"
	"github.com/holdfast-gitops/holdfast/render/worker"
	"github.com/holdfast-gitops/holdfast/sources"
)

// keptObject returns the very bytes that a memo has of a file which never changes, or nil.
func keptObject(t *testing.T, memo *render.Memo) *byte {
	j := render.NewJob(t.Context(), &worker.Client{}, sources.Folder(t.TempDir()), render.Unit{}, render.Environment{Memo: memo})
	j.OpenMemo()
	for _, built := range j.EarlierBuild("app").Objects {
		if built.Origin == "app/20.yaml" {
			return &built.JSON[0]
		}
	}
	return nil
}

func TestABuildOfTheChangedFilesEqualsAWholeOne(t *testing.T) {
	random, content := rand.New(rand.NewPCG(3, 4)), files{"app/kustomization.yaml": "resources:\n"}
	version := func(i int) string {
		name, value := fmt.Sprint("n", i), fmt.Sprintf("data: {a: '%d', b: off}\n", random.IntN(1000))
		binding := "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: " + name + ", namespace: a}, subjects: [{kind: ServiceAccount, name: n3}]}\n"
		account := "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + ", namespace: b}}\n"
		others := []string{"", "kind: [", configMap(name) + "metadata: {labels: [a]}", configMap("n7"), configMap(name + "-renamed"), configMap(name), strings.Replace(configMap(name), "{name", "{annotations: {config.kubernetes.io/local-config: 'true'}, name", 1)}
		if random.IntN(5) == 0 {
			return others[random.IntN(len(others))]
		}
		return configMap(name) + value + binding + account
	}
	for i := range 25 {
		content["app/kustomization.yaml"] += fmt.Sprintf("- %d.yaml\n", i)
		content[fmt.Sprintf("app/%d.yaml", i)] = configMap(fmt.Sprint("n", i))
	}
	unit, memo, partial := render.Unit{Path: "app"}, &render.Memo{}, 0
	for step := range 80 {
		i := random.IntN(4)
		next, kept := content.with(files{fmt.Sprintf("app/%d.yaml", i): version(i)}), keptObject(t, memo)
		tree := sources.Folder(write(t, next))
		whole, wholeErr := renderer.Render(t.Context(), tree, unit, render.Environment{})
		quick, quickErr := renderer.Render(t.Context(), tree, unit, render.Environment{Memo: memo})
		if !reflect.DeepEqual(quick, whole) || fmt.Sprint(quickErr) != fmt.Sprint(wholeErr) {
			t.Fatalf("step %d gives %v and %v, and without a memo %v and %v", step, quick, quickErr, whole, wholeErr)
		}
		if wholeErr == nil && !strings.Contains(fmt.Sprint(next), "local-config") {
			if content = next; kept != nil && kept == keptObject(t, memo) {
				partial++
			}
		}
	}
	if partial < 20 {
		t.Errorf("only %d builds were partial", partial)
	}
}

func TestAChartGetsNoSchemaOfAnother(t *testing.T) {
	for i := range 12 {
		wanted := []string{"integer", "string"}[i%2]
		have := objects(t, shop.with(files{"values.schema.json": `{"properties": {"replicas": {"$ref": "count.json"}}}`, "count.json": `{"type": "` + wanted + `"}`}), chartUnit(".", render.Helm{}), render.Environment{})
		if strings.Contains(have, "do not meet the schema") != (wanted == "string") {
			t.Fatalf("with the type %s: %s", wanted, have)
		}
	}
}

// Each file is changed in turn. The render is the oracle.
func TestAQuietUnitRendersTheSame(t *testing.T) {
	const patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {%s: MARK}}"
	content := shop.below("chart").with(files{
		"app/kustomization.yaml": `{bases: [../base], components: [../component], patches: [{path: ../p/a.yaml}], patchesStrategicMerge: [../p/b.yaml],
  configMapGenerator: [{name: g, files: [key=../p/file, ../p/plain], envs: [../p/env]}], replacements: [{path: ../p/replace.yaml}]}`,
		"base/kustomization.yaml": "resources: [../p/object.yaml]", "component/kustomization.yaml": "{kind: Component, patches: [{path: ../p/c.yaml}]}",
		"plugin/kustomization.yaml": "{resources: [../base], transformers: [t.yaml]}", "plugin/t.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: ../p/d.yaml}",
		"p/object.yaml": configMap("a") + "data: {own: MARK}", "p/file": "MARK", "p/plain": "MARK", "p/env": "A=MARK", "p/values.yaml": "colour: MARK", "p/unused": "MARK",
		"p/replace.yaml":    "{source: {name: a, fieldPath: data.own}, targets: [{select: {name: a}, fieldPaths: [data.MARK], options: {create: true}}]}",
		"plain/deep/a.yaml": configMap("a") + "data: {own: MARK}",
	})
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		content["p/"+key+".yaml"] = fmt.Sprintf(patch, key)
	}
	units := []render.Unit{
		{Path: "app"}, {Path: "plugin"}, {Path: "linked"}, {Path: "plain", Patches: []render.Patch{{Path: "p/e.yaml"}}}, {Path: "plain", Components: []string{"component"}},
		chartUnit("chart", render.Helm{ValuesFiles: []string{"p/values.yaml"}}),
	}
	writeAll := func(content files) string {
		dir := write(t, content)
		if err := errors.Join(os.Mkdir(dir+"/linked", 0o700), os.Symlink("../p/object.yaml", dir+"/linked/a.yaml")); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	before, quiet := writeAll(content), 0
	for name, text := range content {
		if !strings.Contains(text, "MARK") {
			continue
		}
		after := writeAll(content.with(files{name: strings.ReplaceAll(text, "MARK", "CHANGED")}))
		finder := reach.New(nil, sources.Folder(after), sources.Folder(before))
		for _, unit := range units {
			if was := objectsIn(t, before, unit, render.Environment{}); !strings.Contains(was, "MARK") {
				t.Fatalf("%s does not render: %s", unit.Path, was)
			} else if finder.IsQuiet(unit) {
				quiet++
				same(t, name+" in "+unit.Path, objectsIn(t, after, unit, render.Environment{}), was)
			}
		}
	}
	if quiet < 30 {
		t.Errorf("only %d units were quiet", quiet)
	}
}
