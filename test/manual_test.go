package test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A block of sh in the manual is run here, and a block of text after it has lines of its output. A block of bash
// needs a git host, a registry or a node: its flags are checked with the commands, and make e2e-node runs its like.

// manualStep matches a block of commands, and the block with lines of their output if one follows.
var manualStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

const starter, starterReports = "../examples/starter", "ssh://git@example.com/reports.git"

func stepsOf(page string) [][]string {
	return manualStep.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1)
}

// runSteps runs them in one shell, and returns its folder.
func runSteps(t *testing.T, steps [][]string, env ...string) (dir string) {
	const divider = "=== next step ==="
	script := ""
	for _, step := range steps {
		script += step[1] + "echo " + divider + "\n"
	}
	dir = t.TempDir()
	outputs := strings.Split(runAsReader(t, dir, script, env, "staging", "production"), divider)
	if len(steps) == 0 || len(outputs) != len(steps)+1 {
		t.Fatalf("there are %d steps, and %d have run", len(steps), len(outputs)-1)
	}
	for i, step := range steps {
		for line := range strings.Lines(step[2]) {
			if !shownLine(line).MatchString(outputs[i]) {
				t.Errorf("the manual shows %q after\n%s\nand that printed:\n%s", line, step[1], outputs[i])
			}
		}
	}
	return dir
}

// shownLine lets an ellipsis stand for anything.
func shownLine(line string) *regexp.Regexp {
	return regexp.MustCompile(regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(strings.TrimSpace(line)), ".*"))
}

func TestTheTutorialAndTheGuidesRunAsWritten(t *testing.T) {
	t.Parallel()
	var hasHeard atomic.Bool
	charts := t.TempDir()
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(charts)))
	mux.HandleFunc("/slack", func(_ http.ResponseWriter, r *http.Request) {
		hasHeard.CompareAndSwap(false, containsAll(string(must(io.ReadAll(r.Body))), []string{"banner", "Tell chat"}))
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	publish := fmt.Sprintf("(cd %q && helm create podinfo && helm package podinfo --version 6.9.0 && helm repo index .)\n", charts)

	tutorial := stepsOf("../docs/tutorial.md")
	steps := append([][]string{{"", publish, ""}}, tutorial[:len(tutorial)-1]...)
	for _, guide := range must(filepath.Glob("../docs/guides/*.md")) {
		steps = append(steps, stepsOf(guide)...)
	}
	dir := runSteps(t, append(steps, tutorial[len(tutorial)-1]), "CHART_REPO="+server.URL, "SLACK_WEBHOOK_URL="+server.URL+"/slack")
	if !hasHeard.Load() {
		t.Error("chat has not heard of the commit")
	}

	// Each copy has its own key, and the workflows need a git host.
	notBuilt := []string{"README.md", ".github", ".sops.yaml", "secrets"}
	err := fs.WalkDir(os.DirFS(starter), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || slices.Contains(notBuilt, strings.Split(name, "/")[0]) {
			return err
		}
		built, err := exec.CommandContext(t.Context(), "git", "-C", filepath.Join(dir, "platform"), "show", "HEAD^{/Add production}:"+name).Output()
		want := strings.ReplaceAll(string(must(os.ReadFile(filepath.Join(starter, name)))), starterReports, filepath.Join(dir, "reports.git"))
		if string(built) != want {
			t.Errorf("the tutorial's %s is not the starter's:\n%s", name, built)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestTheStarterRunsAsItsReadmeSays(t *testing.T) {
	t.Parallel()
	before := fmt.Sprintf("git init --quiet --bare reports.git; reports=$PWD/reports.git; cp -R %q platform; cd platform; git init --quiet\n", must(filepath.Abs(starter)))
	const after = `git add . && git commit --quiet --message Start
for cluster in staging production; do
  kubectl --context $cluster create namespace holdfast-system
  kubectl --context $cluster -n holdfast-system create secret generic holdfast-sops --from-file=../platform.agekey
  holdfast run --context $cluster --repo . --path clusters/$cluster --interval 1s --listen 127.0.0.1:0 --cache-dir ../$cluster &
done
holdfast wait --url "$reports" --clusters staging,production --revision "$(git rev-parse HEAD)" --healthy
kubectl --context production -n shop get deployment/shop configmap/banner secret/database
kill $(jobs -p); wait
`
	runSteps(t, slices.Concat([][]string{{"", before, ""}}, stepsOf(starter+"/README.md"), [][]string{{"", after, "deployment.apps/shop … 2/2"}}))
}
