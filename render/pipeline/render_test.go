package pipeline_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
	"github.com/holdfast-gitops/holdfast/sources"
)

var renderer *pipeline.Renderer

func TestMain(m *testing.M) {
	pipeline.ServeIfWorker()
	renderer = pipeline.New()
	defer renderer.Close()
	m.Run()
}

// files maps names to content, or to "-> target" for a symbolic link.
type files map[string]string

func tree(t *testing.T, content files) render.Tree { return sources.Folder(write(t, content)) }

func write(t *testing.T, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
}

// summary renders the folder "app", and lists each object with its place.
func summary(t *testing.T, content files, exclude ...string) string {
	t.Helper()
	return summaryOf(t, content, render.Unit{Path: "app", Exclude: exclude})
}

func summaryOf(t *testing.T, content files, unit render.Unit) string {
	t.Helper()
	result, err := renderer.Render(t.Context(), tree(t, content), unit, render.Environment{})
	if err != nil {
		if len(result.Manifests) > 0 {
			t.Errorf("a failed render has objects")
		}
		return err.Error()
	}
	var lines []string
	for _, m := range result.Manifests {
		lines = append(lines, m.ID.Name+"@"+m.Position.String())
	}
	return strings.Join(append(lines, result.Skipped...), ", ")
}

func TestPlainFolder(t *testing.T) {
	have := summary(t, files{
		"app/a.yaml": "# top\n" + configMap("a") + "--- # next\n---\n" + configMap("b"), "app/é dir/c.YML": configMap("c"),
		"app/list.json":       `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [` + "\n" + `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "d"}}]}`,
		"app/linked.yaml":     "-> ../shared/e.yaml",
		"shared/e.yaml":       configMap("e"),
		"app/loop":            "-> .",
		"app/k/resource.yaml": configMap("f"), "app/k/kustomization.yaml": "{resources: [resource.yaml], namePrefix: k-}",
		"app/.hidden/x.yaml": "[", "app/README.md": "[", "app/empty.yaml": "# nothing", "app/old/x.yaml": "[", "app/x.draft.yaml": "[",
		"app/chart/Chart.yaml": "apiVersion: v2\nname: x", "app/chart/templates/x.yaml": "{{ x }}",
		"app/values.yaml": "kind: web\nreplicas: 2", "app/kind.yaml": "{apiVersion: kind.x-k8s.io/v1alpha4, kind: Cluster}",
	}, "old/", "*.draft.yaml")
	want := "a@app/a.yaml:2, b@app/a.yaml:8, k-f@app/k/resource.yaml, e@app/linked.yaml:1, d@app/list.json:2, c@app/é dir/c.YML:1, " +
		"app/.hidden (hidden), app/old (excluded), app/x.draft.yaml (excluded), app/chart (a Helm chart), app/kind.yaml (not a Kubernetes manifest), app/values.yaml (not a Kubernetes manifest)"
	if have != want {
		t.Errorf("have %s\nwant %s", have, want)
	}
}

func TestFilesAsSavedGiveTheSameObject(t *testing.T) {
	const clean = "apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\nspec:\n  big: 12345678901234567890123\n  day: 2026-01-02\n  flag: true\n  text: |\n    a/é😀\n"
	const want = `{"apiVersion":"v1","kind":"Thing","metadata":{"name":"a"},"spec":{"big":12345678901234567890123,"day":"2026-01-02","flag":true,"text":"a/é😀\n"}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16,
		"markers":   "---  \n" + clean + "...\n---\n",
		"merge key": strings.Replace(clean, "  flag: true", "  <<: {flag: yes, day: loses}", 1),
		"JSON":      strings.NewReplacer(`,"`, ",\n\t\"", "/é😀", `\/\u00e9\ud83d\ude00`).Replace(want),
	} {
		result, err := renderer.Render(t.Context(), tree(t, files{"a.yaml": content}), render.Unit{Path: "."}, render.Environment{})
		if err != nil || len(result.Manifests) != 1 || string(result.Manifests[0].JSON) != want {
			t.Errorf("%s: %v, %v", name, err, result.Manifests)
		}
		// kustomize has 64 bits for an integer, and its own reading of dates and of "yes".
		shorter := strings.NewReplacer("12345678901234567890123", "9007199254740993", "2026-01-02", "monday", "yes", "true")
		if name == "UTF-16" {
			content = must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(shorter.Replace(clean)))
		}
		built := files{"é a.YML": shorter.Replace(content), "kustomization.yaml": "\ufeffresources:\r\n- é a.YML"}
		if have := objects(t, built, render.Unit{Path: "."}, render.Environment{}); have != shorter.Replace(want) {
			t.Errorf("%s under kustomize: %s", name, have)
		}
	}
}

func TestNearMissesFailWithFileAndLine(t *testing.T) {
	bomb := configMap("a") + "x0: &x0 [a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 10; i++ {
		bomb += fmt.Sprintf("x%d: &x%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*x%d,", i-1), 9))
	}
	for content, want := range map[string]string{
		"apiversion: v1\nkind: ConfigMap\nmetadata: {name: a}":     "1: apiVersion is missing",
		"metadata:\n  name: a":                                     "1: apiVersion is missing",
		"apiVersion: v1\nknid: ConfigMap\nmetadata: {name: a}":     "1: kind is missing",
		"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  mame: a":    "4: metadata.name is missing",
		configMap("a") + "---\ndata: {a: b}":                       "6: apiVersion is missing",
		configMap("a") + "  labels:\n    version: 1.0":             "6: metadata.labels.version must be text",
		configMap("a") + "kind: Secret":                            `5: duplicate key "kind"`,
		configMap("a") + "data:\n\ta: b":                           "6: invalid YAML: a tab",
		configMap("a") + "data:\n  a: b\n  c: d\n e: f\n  g: h\n":  "8: invalid YAML",
		configMap("a") + "<<<<<<< HEAD\n":                          "5: unresolved merge conflict",
		configMap("a") + "data: {{ .Values }}":                     "5: a key must be text",
		"version https://git-lfs.github.com/spec/v1\noid sha256:0": "1: this is a Git LFS pointer",
	} {
		plain := files{"app/a.yaml": content}
		built := files{"app/a.yaml": content, "app/kustomization.yaml": "resources: [a.yaml]"}
		if have := summary(t, plain); !strings.HasPrefix(have, "app/a.yaml:"+want) {
			t.Errorf("%q gives %q, want %q", content, have, want)
		}
		if have := summary(t, built); !strings.Contains(have, "app/a.yaml:"+want) {
			t.Errorf("under kustomize %q gives %q, want %q", content, have, want)
		}
	}
	for content, want := range map[string]string{
		configMap("a") + "data: &a {a: *a}": "app/a.yaml:5: nested more than",
		bomb:                                "aliases expand to more than",
		configMap("a") + "---\n" + configMap("a"): "app/a.yaml:6: ConfigMap a is also declared at app/a.yaml:1",
	} {
		if have := summary(t, files{"app/a.yaml": content}); !strings.Contains(have, want) {
			t.Errorf("%q gives %q, want %q", content, have, want)
		}
	}
}

func TestKustomize(t *testing.T) {
	base := files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("a"), "b.yaml": configMap("b")}
	const k = "app/kustomization.yaml"
	for _, c := range []struct {
		more files
		want string
	}{
		{files{k: "{resources: [../base, ../b.yaml], namePrefix: x-}"}, "x-a@base/a.yaml, x-b@b.yaml"},
		{files{k: "resources: [link]", "app/link": "-> ../base"}, "a@app/link/a.yaml"},
		{files{k: "configMapGenerator: [{name: g, files: [x.yaml], options: {disableNameSuffixHash: true}}]", "app/x.yaml": "{{ ["}, "g@app/kustomization.yaml"},
		{files{k: "resources:\n- ../base\n- gone.yaml"}, "app/kustomization.yaml:3: app/gone.yaml: file does not exist"},
		{files{k: "resources:\n- ../../up"}, "app/kustomization.yaml:2: ../up: the path leaves the repository"},
		{files{k: "resources: [link]", "app/link": "-> /etc"}, "a symbolic link points outside"},
		{files{k: "resources: [http://127.0.0.1:1/x.yaml]"}, "add it or a prefix of it to the unit's allowRemote"},
		{files{k: "resources: [ssh://git@127.0.0.1:1/org/repo.git//dir]"}, "add it or a prefix of it to the unit's allowRemote"},
		{files{k: "resources: [../base]\nnamePrefix: [\n"}, "app/kustomization.yaml:2: invalid YAML"},
		{files{k: "resourcse: [../base]"}, `unknown field "resourcse"`},
		{files{k: "# nothing"}, "kustomization.yaml is empty"},
		{files{k: "resources: [c.yaml]", "app/c.yaml": configMap("c") + "data: &a {a: *a}"}, "app/c.yaml:5: nested more than"},
		{files{"app/prod/kustomization.yaml": "resources: [../../base]", "app/test/kustomization.yaml": "{resources: [../../base], namePrefix: t-}"}, "tree of environments"},
		{files{"app/main.jsonnet": "{}"}, "app/main.jsonnet: the folder has only Jsonnet"},
		{files{k: "generators: [g.yaml]", "app/g.yaml": `{apiVersion: x/v1, kind: G, metadata: {name: g, annotations: {config.kubernetes.io/function: "exec: {path: /bin/true}"}}}`}, "plugin"},
		{files{k: "transformers: [g.yaml]", "app/g.yaml": `{apiVersion: x/v1, kind: G, metadata: {name: g, annotations: {config.kubernetes.io/function: "container: {image: x}"}}}`}, "plugin"},
		{files{"app/kustomization.YAML": "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}"}, "rename it to kustomization.yaml"},
		{files{"app/a.yaml": "apiVersion:v1\nkind:ConfigMap"}, "app/a.yaml:1: "},
		{files{"app/tsconfig.json": "{\n// comment\n\"a\": [1,]\n\"b\"}"}, "app/tsconfig.json (not a Kubernetes manifest)"},
		{files{}, "app: the repository has no such folder"},
	} {
		all := maps.Clone(base)
		maps.Copy(all, c.more)
		if have := summary(t, all); !strings.Contains(have, c.want) {
			t.Errorf("%q gives %q, want %q", c.more, have, c.want)
		}
	}
}

func TestInputsChangeExactlyWhenTheRenderCould(t *testing.T) {
	plain := files{"app/a.yaml": configMap("a"), "other/b.yaml": configMap("b")}
	built := files{"app/kustomization.yml": "resources: [../other/b.yaml]", "app/a.yaml": configMap("a"), "other/b.yaml": configMap("b")}
	for _, c := range []struct {
		before, change files
		unchanged      bool
	}{
		{plain, files{"app/README.md": "x", "app/.ci.yaml": "x", "other/b.yaml": "x"}, true},
		{plain, files{"app/a.yaml": configMap("x")}, false},
		{plain, files{"app/new/x.yaml": configMap("x")}, false},
		{plain, files{"app/Kustomization": "x"}, false},
		{built, files{"app/a.yaml": "x", "app/new.yaml": "x"}, true},
		{built, files{"other/b.yaml": configMap("x")}, false},
		{built, files{"app/kustomization.yaml": "x"}, false},
		{files{"app/kustomization.yaml": "resources: [late.yaml]"}, files{"app/README.md": "x"}, true},
		{files{"app/kustomization.yaml": "resources: [late.yaml]"}, files{"app/late.yaml": "x"}, false},
	} {
		unit, after := render.Unit{Path: "app"}, maps.Clone(c.before)
		maps.Copy(after, c.change)
		result, _ := renderer.Render(t.Context(), tree(t, c.before), unit, render.Environment{})
		if result.Inputs.Unchanged(tree(t, after), unit) != c.unchanged {
			t.Errorf("after %q, want unchanged to be %v", c.change, c.unchanged)
		}
		if result.Inputs.Unchanged(tree(t, c.before), render.Unit{Path: "app", Exclude: []string{"x"}}) {
			t.Errorf("the unit's settings are no input")
		}
	}
}

func TestOnlyWhatIsNoManifestIsPassedOver(t *testing.T) {
	have := summary(t, files{
		"app/holdfast.yaml": "{apiVersion: holdfast.dev/v1, kind: Config}", "app/self/holdfast.yaml": configMap("a"),
		"app/LICENSE": "-> /nowhere", "app/README.md": "-> gone.md",
		"app/optional/kustomization.yaml": "{kind: Component, resources: [b.yaml]}", "app/optional/b.yaml": configMap("b"),
	})
	want := "a@app/self/holdfast.yaml:1, app/LICENSE (a link to nothing in the repository), " +
		"app/README.md (a link to nothing in the repository), app/optional (a kustomize component)"
	if have != want {
		t.Errorf("have %s\nwant %s", have, want)
	}
	if have := summary(t, files{"app/manifests": "-> ../gone"}); !strings.Contains(have, "app/manifests: file does not exist") {
		t.Errorf("a link that may have been a folder gives %q", have)
	}
}
