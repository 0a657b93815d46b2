//go:build record

package parity

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

var (
	afresh    = flag.Bool("afresh", false, "also record the scenarios that have not changed")
	firstSeed = flag.Uint64("seed", 1000, "the first seed of the generated scenarios")
	drawn     = flag.Int("declarations", 200, "how many declarations are generated for each tool")
)

// realTool is Flux or Argo CD, running.
type realTool interface {
	// begin points the tool at a scenario's repository.
	begin(*stage)
	// reconcile has the tool look at all of a scenario once.
	reconcile(*stage)
	state(*stage) toolState
	syncByHand(*stage, step)
}

// toolState is what a tool says of a scenario's objects.
type toolState struct {
	complaints []string
	// progress changes with whatever the tool does, and isBusy is set while it means to do more.
	progress string
	isBusy   bool
}

var starters = map[string]func(*testing.T, *cluster, *suite) realTool{"flux": startFlux, "argocd": startArgoCD}

func startTool(t *testing.T, of *suite) (*cluster, realTool) {
	c := startCluster(t)
	return c, starters[of.tool](t, c, of)
}

func TestRecord(t *testing.T) {
	for _, of := range slices.Concat(clusters["usual"], clusters["tuned"]) {
		t.Run(of.tool+"-"+of.name, func(t *testing.T) { recordSuite(t, of) })
	}
}

func recordSuite(t *testing.T, of *suite) {
	var mu sync.Mutex
	before, after := of.recordings(t), map[string]recording{}
	var due []scenario
	for _, s := range of.scenarios {
		if after[s.Name] = before[s.Name]; *afresh || before[s.Name].Scenario != of.digestOf(s) {
			due = append(due, s)
		}
	}
	t.Cleanup(func() {
		content, err := yaml.Marshal(after)
		must(t, err)
		must(t, os.WriteFile(of.file(), append([]byte("# What the real tool has done, written by make record-parity.\n"), content...), 0o600))
	})
	if len(due) == 0 {
		return
	}
	c, tool := startTool(t, of)
	for _, s := range due {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			observations := recordScenario(newStage(t, c, of, s), tool, s)
			mu.Lock()
			defer mu.Unlock()
			after[s.Name] = recording{Scenario: of.digestOf(s), Steps: observations}
		})
	}
}

func TestGeneratedDeclarationsAgree(t *testing.T) {
	for _, of := range clusters["usual"] {
		t.Run(of.tool, func(t *testing.T) {
			theirs, tool := startTool(t, of)
			// With selfHeal the root would sync for ever, since Argo CD drops a child's empty fields.
			if argo, isArgo := tool.(*realArgoCD); isArgo {
				argo.rootPolicy = "syncPolicy: {automated: {selfHeal: false}}"
			}
			ours := startReplayCluster(t, of)
			for i := range uint64(*drawn / declarationsInAScenario) {
				s := generated(of.tool, *firstSeed+i)
				t.Run(s.Name, func(t *testing.T) {
					t.Parallel()
					defer func() {
						if t.Failed() {
							t.Logf("the declarations:\n%s", s.Steps[0].Files[generatedFile])
						}
					}()
					recorded := recordScenario(newStage(t, theirs, of, s), tool, s)
					replay(newStage(t, ours, of, s), s, recorded)
				})
			}
		})
	}
}

// Neither tool says when it is done, so it counts as done once some rounds in a row have changed nothing.
const (
	pauseBetweenRounds       = 2 * time.Second
	quietRounds, stuckRounds = 2, 8
)

func recordScenario(st *stage, tool realTool, s scenario) (all []observation) {
	for i, step := range s.Steps {
		st.play(step)
		if i == 0 {
			tool.begin(st)
		}
		seen, state := settle(st, tool)
		if step.Sync != "" {
			tool.syncByHand(st, step)
			seen, state = settle(st, tool)
		}
		if seen[statusKey] = well; len(state.complaints) > 0 {
			seen[statusKey] = trouble
			st.t.Logf("after step %d the tool says %.400q", i+1, state.complaints)
		}
		all = append(all, seen)
	}
	return all
}

func settle(st *stage, tool realTool) (seen observation, state toolState) {
	deadline := time.Now().Add(3 * *patience)
	for same := 0; same < quietRounds || state.isBusy && same < stuckRounds; same++ {
		if time.Now().After(deadline) {
			st.t.Fatalf("the tool does not come to rest: %s %s", state.progress, state.complaints)
		}
		tool.reconcile(st)
		time.Sleep(pauseBetweenRounds)
		now, next := st.observe(), tool.state(st)
		if !maps.Equal(now, seen) || next.progress != state.progress {
			same = 0
		}
		seen, state = now, next
	}
	// A complaint counts only if it lasts, since an object is not ready while it is being looked at.
	for i := 0; i < stuckRounds && len(state.complaints) > 0; i++ {
		time.Sleep(pauseBetweenRounds)
		state = tool.state(st)
	}
	return st.observe(), state
}

// installFrom applies the CRDs in the folder that a variable names and then the suite's settings, and returns that folder.
func installFrom(t *testing.T, c *cluster, of *suite, variable string) string {
	dir := os.Getenv(variable)
	names, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if must(t, err); dir == "" || len(names) == 0 {
		t.Fatalf("%s must name a folder with the tool's programs and its CRDs", variable)
	}
	for _, name := range names {
		content, err := os.ReadFile(name)
		must(t, err)
		c.apply(t, string(content))
	}
	c.apply(t, of.installed...)
	return dir
}

func startProgram(t *testing.T, path string, env []string, args ...string) {
	dir := t.TempDir()
	env = slices.Concat(sandbox.Home(dir).Env(), env, []string{"TMPDIR=" + dir})
	// A program's helpers lie beside it.
	env[slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, "PATH=") })] += string(os.PathListSeparator) + filepath.Dir(path)
	process, err := sandbox.Start(filepath.Join(dir, "log"), path, env, args...)
	must(t, err)
	t.Cleanup(func() {
		select {
		case <-process.Done():
			log := process.Output()
			t.Errorf("%s has ended: %s", path, log[max(len(log)-3000, 0):])
		default:
			process.Kill()
		}
	})
}

func (st *stage) api(resource, namespace string) dynamic.ResourceInterface {
	parsed, _ := schema.ParseResourceArg(resource)
	return st.cluster.Client.Dynamic.Resource(*parsed).Namespace(namespace)
}

// list returns those of a tool's objects that are the scenario's.
func (st *stage) list(resource string) []unstructured.Unstructured {
	all, err := st.api(resource, "").List(st.t.Context(), metav1.ListOptions{})
	must(st.t, err)
	return slices.DeleteFunc(all.Items, func(obj unstructured.Unstructured) bool {
		return scenarioName.FindString(obj.GetNamespace()+obj.GetName()) != st.name
	})
}

// ask puts an annotation on objects, and waits until each is answered or gone.
func (st *stage) ask(resource string, objects []unstructured.Unstructured, key, value string, isAnswered func(*unstructured.Unstructured) bool) {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, key, value)
	for _, obj := range objects {
		if _, err := st.api(resource, obj.GetNamespace()).Patch(st.t.Context(), obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
			must(st.t, err)
		}
	}
	ctx, cancel := context.WithTimeout(st.t.Context(), *patience)
	defer cancel()
	for _, obj := range objects {
		for ; ; time.Sleep(pauseBetweenRounds / 5) {
			now, err := st.api(resource, obj.GetNamespace()).Get(ctx, obj.GetName(), metav1.GetOptions{})
			if apierrors.IsNotFound(err) || err == nil && isAnswered(now) {
				break
			}
			if err != nil {
				st.t.Fatalf("%s %s is not reconciled: %v", resource, obj.GetName(), err)
			}
		}
	}
}

func textAt(obj map[string]any, path ...string) string {
	found, isThere, _ := unstructured.NestedFieldNoCopy(obj, path...)
	if !isThere {
		return ""
	}
	return fmt.Sprint(found)
}

func conditionsOf(obj unstructured.Unstructured) (all []map[string]any) {
	items, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, item := range items {
		all = append(all, item.(map[string]any))
	}
	return all
}
