package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// The short cuts must agree with doing all the work, over a random history.
func TestChangesAndMemosAreOnlyQuicker(t *testing.T) {
	repo, random := must(sandbox.NewRepo(t.Context(), t.TempDir())), rand.New(rand.NewPCG(1, 2))
	source, initial := sources.New(sources.Options{URL: repo.Dir}), files{"app/k/kustomization.yaml": "resources: [../../base/0.yaml]"}
	for i := range 25 {
		initial[fmt.Sprintf("app/fixed-%d.yaml", i)] = configMap(fmt.Sprint("fixed-", i)) + "data: {a: '${v}'}"
	}
	must(repo.Commit(t.Context(), initial))
	before, unit, memo := must(source.Poll(t.Context())).Tree, render.Unit{Path: "app", Vars: map[string]string{}}, &render.Memo{}
	for step := range 60 {
		name := fmt.Sprintf([]string{"app/%d.yaml", "app/sub/%d.yaml", "app/%d.md", "base/%d.yaml", "other/%d.yaml"}[random.IntN(5)], random.IntN(2))
		unit.Vars["v"] = fmt.Sprint(step / 20)
		whole, _ := renderer.Render(t.Context(), before, unit, render.Environment{})
		if quick, _ := renderer.Render(t.Context(), before, unit, render.Environment{Memo: memo}); !reflect.DeepEqual(quick, whole) {
			t.Fatalf("step %d renders differently with a memo", step)
		}
		must(repo.Commit(t.Context(), files{name: []string{"", configMap(fmt.Sprint("c", step)), configMap(fmt.Sprint("d", step))}[random.IntN(3)]}))
		after := must(source.Poll(t.Context())).Tree
		if want := whole.Inputs.Unchanged(after, unit); whole.Inputs.UnchangedBy(sources.Changes(before, after), after, func() render.Unit { return unit }) != want {
			t.Fatalf("step %d changes %s: want unchanged to be %v", step, name, want)
		}
		before = after
	}
}
