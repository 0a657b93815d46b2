package walls

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/holdfast-gitops/holdfast/"

// A pattern is a package, or with "/..." also those below it.
func matches(patterns, pkg string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		parent, isTree := strings.CutSuffix(pattern, "/...")
		return pkg == parent || isTree && strings.HasPrefix(pkg, parent+"/")
	})
}

const (
	requests = "k8s.io/client-go/rest k8s.io/client-go/dynamic k8s.io/client-go/kubernetes k8s.io/client-go/kubernetes/typed/... sigs.k8s.io/controller-runtime/... net/http os"
	deciders = "agent/rollout agent/lifecycle agent/promotion agent/checks agent/status agent/engine " +
		"apply/desired apply/plan apply/prune apply/hooks apply/inventory apply/fields interop/flux/translate interop/argocd/translate"
)

// Each wall keeps some packages from importing others, but for its doors.
var walls = []struct{ why, from, to, doors string }{
	{"libraries know nothing of the product", "internal/... object", "agent/... apply/... cmd/... drift interop/... render/... sources/...", ""},
	{"sources know no other stage, nor a cluster", "sources/...", "agent/... apply/... drift render/... interop/... internal/kube k8s.io/client-go/...", ""},
	{"a render reaches a cluster only through its environment", "render/...", "agent/... apply/... drift sources/... internal/kube k8s.io/client-go/rest", ""},
	{"apply stores releases and runs, and knows no more of their makers", "apply/...", "agent/... drift render/... sources/...", "agent/promotion/proof render/helm/release"},
	{"drift only raises suspicions", "drift", "agent/... apply/... render/... sources/...", ""},
	{"nothing but the program stands on the command line", "agent/... apply/... drift interop/... render/... sources/...", "cmd/...", ""},
	{"writing one object needs no unit", "apply/write", "apply apply/desired apply/plan apply/prune apply/hooks apply/cluster", ""},
	{"deciders make no request", deciders, requests + " internal/kube apply/cluster apply/write apply/inventory/store", ""},
	{"a rollout sees promotion only as a gate and a candidate", "agent/rollout", "agent/promotion agent/promotion/fleet agent/lifecycle", ""},
	{"a sync does not know which writer it has", "apply", "apply/cluster apply/facts", ""},
	{"the other tools are reached through the lists in interop", "agent/... apply/... cmd/... drift object/... render/... sources/...", "interop/flux/... interop/argocd/...", ""},
	{"neither tool knows the other", "interop/flux/...", "interop/argocd/...", ""},
	{"neither tool knows the other", "interop/argocd/...", "interop/flux/...", ""},
	{"only whoever starts an engine migrates", "agent/lifecycle agent/rollout agent/promotion/... agent/status/... agent/units/... apply/... render/...", "agent/upgrade", ""},
}

// list returns a field of each package of the product, by the package's path in the module.
func list(t *testing.T, template string) map[string][]string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} "+template, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(output), module, "")) {
		if words := strings.Fields(line); !matches("hack/... test/... internal/testing/...", words[0]) {
			packages[words[0]] = words[1:]
		}
	}
	return packages
}

func TestWhichPackageMayImportWhich(t *testing.T) {
	packages := list(t, `{{join .Imports " "}}`)
	for _, wall := range walls {
		for from := range strings.FieldsSeq(wall.from) {
			if name := strings.TrimSuffix(from, "/..."); name != "internal" && name != "cmd" && packages[name] == nil {
				t.Errorf("%s: there is no package %s", wall.why, name)
			}
		}
		for pkg, imports := range packages {
			for _, imported := range imports {
				if matches(wall.from, pkg) && matches(wall.to, imported) && !matches(wall.doors, imported) {
					t.Errorf("%s imports %s, but %s", pkg, imported, wall.why)
				}
			}
		}
	}
}

var toolName = regexp.MustCompile(`(?i)flux|argo ?cd|argoproj|\bargo\b`)

// These say what users type: the values of --read and of varSyntax.
var mayNameATool = []string{"cmd/holdfast/cli/install.go", "cmd/holdfast/cli/run.go", "cmd/holdfast/cli/units.go", "render/vars/envsubst.go"}

func TestOnlyInteropNamesAnotherTool(t *testing.T) {
	for pkg, names := range list(t, `{{join .GoFiles " "}}`) {
		for _, name := range names {
			if file := pkg + "/" + name; !matches("interop/...", pkg) && !slices.Contains(mayNameATool, file) {
				if found := toolName.FindString(wordsOf(t, file)); found != "" {
					t.Errorf("%s names %s", file, found)
				}
			}
		}
	}
}

// wordsOf returns a file's names, texts and comments. It leaves out the paths of libraries, and tags, which have stored keys.
func wordsOf(t *testing.T, file string) string {
	t.Helper()
	parsed, err := parser.ParseFile(token.NewFileSet(), filepath.Join("..", "..", file), nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, comment := range parsed.Comments {
		words = append(words, comment.Text())
	}
	ast.Inspect(parsed, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			return false
		case *ast.Field:
			node.Tag = nil
		case *ast.Ident:
			words = append(words, node.Name)
		case *ast.BasicLit:
			words = append(words, node.Value)
		}
		return true
	})
	return strings.Join(words, " ")
}
