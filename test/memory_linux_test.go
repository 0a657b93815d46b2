package test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const memoryCap = 512 << 20

// residentSize returns the memory of a process and its children that the kernel cannot take back.
func residentSize(id int) (size int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", id)) // A worker may have ended meanwhile.
	for line := range strings.Lines(string(status)) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "RssAnon:" {
			size += must(strconv.Atoi(words[1])) << 10
		}
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", id))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			// Until its exec, a child shows its parent's memory.
			if environment, _ := os.ReadFile("/proc/" + child + "/environ"); bytes.Contains(environment, []byte("HOLDFAST_RENDER_WORKER")) {
				size += residentSize(must(strconv.Atoi(child)))
			}
		}
	}
	return size
}

// capMemory kills the agent once it and its workers have more than the cap, as the kernel would. It returns the most that they have had.
func (w *world) capMemory() *atomic.Int64 {
	peak, agent := new(atomic.Int64), w.agent
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-agent.Done():
				return
			case <-time.After(10 * time.Millisecond):
			}
			if peak.Store(max(peak.Load(), int64(residentSize(agent.ID())))); peak.Load() > memoryCap {
				agent.Kill()
			}
		}
	})
	w.t.Cleanup(func() {
		agent.Kill()
		watching.Wait()
	})
	return peak
}

// bomb is the worst input for one evaluator.
type bomb struct {
	name string
	// files are the team's. declared is the spec of a Unit for its folder "bomb", if that needs more than the path.
	files    files
	declared string
	// application has the fields of an Application or a set for that folder, in place of a Unit.
	application string
	refusal     string
	prepare     func(team *world)
}

func repeated(n int, document func(i int) string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = document(i)
	}
	return documents(all...)
}

func chartOf(template string) files {
	return files{"bomb/Chart.yaml": chartFile, "bomb/templates/a.yaml": template}
}

func bombs(indexURL string) []bomb {
	long := strings.Repeat("x", 10_000)
	numbered := func(n int, value string) files {
		return files{"bomb/a.yaml": repeated(n, func(i int) string { return configMap(fmt.Sprint("c", i), value) })}
	}
	laughs := "a0: &a0 [" + long + "]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	wide := `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ $.Release.Name }}-{{ . }}"}, data: {a: [{{ repeat 99000 "{}," }}]}}`
	doubling := files{"bomb/kustomization.yaml": "resources: [../d0]", "d30/kustomization.yaml": "configMapGenerator: [{name: a, literals: [a=" + long + "]}]"}
	for i := range 30 {
		doubling[fmt.Sprintf("d%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../d%d, ../d%[1]d]", i+1)
	}
	variables := "A0=" + long + "\n"
	for i := range 9 {
		variables += fmt.Sprintf("A%d=%s\n", i+1, strings.Repeat(fmt.Sprintf("${A%d}", i), 10))
	}
	health := func(expression string) string {
		return fmt.Sprintf("healthChecks: [{apiVersion: v1, kind: Service, current: %q}]", expression)
	}
	svc := files{"bomb/a.yaml": service("judged", "ports: [{port: 80}]")}
	jq := func(query string) string {
		return fmt.Sprintf("ignoreDifferences: [{kind: ConfigMap, jqPathExpressions: [%q]}]", query)
	}
	return []bomb{
		{name: "variables in one object", files: numbered(17, strings.Repeat("${A}", 1500)), declared: "vars: {A: " + long + "}", refusal: "limit of 4 MiB"},
		{name: "variables in many objects", files: numbered(300, strings.Repeat("${A}", 90)), declared: "vars: {A: " + long + "}", refusal: "more than the limit"},
		{name: "the shell's operators", files: numbered(1, "${A//x/${A//x/${A//x/${A}}}}"), declared: "varSyntax: flux, vars: {A: " + long + "}", refusal: "more memory than the limit"},
		{name: "annotations", files: numbered(5000, "1"), declared: "annotations: {a: " + strings.Repeat(long, 20) + "}", refusal: "more than the limit"},
		{name: "aliases", files: files{"bomb/a.yaml": head + laughs}, refusal: "aliases expand"},
		{name: "aliases in kustomize", files: files{"bomb/a.yaml": head + laughs, "bomb/kustomization.yaml": "resources: [a.yaml]"}, refusal: "aliases expand"},
		{name: "many large objects", files: files{"bomb/Chart.yaml": chartFile, "bomb/templates/a.yaml": "{{ range until 2 }}\n---\n" + wide + "\n{{ end }}"}, refusal: "of the agent's memory"},
		{name: "many units", files: numbered(22, "${A}"), declared: "vars: {A: " + strings.Repeat(long, 50) + "}", refusal: "more than the limit of 32 MiB of the agent's memory"},
		{name: "values in a file", files: files{"bomb/a.yaml": head + "a: [" + strings.Repeat("{},", 240_000) + "]"}, refusal: "limit of 100000 values"},
		{name: "a large file", files: files{"bomb/a.yaml": head + "#" + strings.Repeat(long, 3000)}, refusal: "reads more than the limit"},
		{name: "bases", files: doubling, refusal: "limit"},
		{name: "a template's memory", files: chartOf(`{{ repeat 2000000000 "x" | len }}`), refusal: "more memory than the limit"},
		{name: "a template's output", files: chartOf(`{{ range until 40 }}` + "\n---\n" + configMap("c{{ . }}", "{{ repeat 500000 `x` }}") + "\n{{ end }}"), refusal: "limit"},
		{name: "a template's error", files: chartOf(`{{ repeat 10000000 "x" | fail }}`), refusal: "too long to show"},
		{name: "a chart's index", files: files{"bomb/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: db, repository: '" + indexURL + "'}]}"}, refusal: "limit"},
		{name: "folders in git", prepare: (*world).commitBillionFiles, refusal: "reads more than the limit"},
		{name: "CEL's comparisons", files: svc, declared: health("[[1]]" + strings.Repeat(".map(a, [a, a, a, a, a, a, a, a])", 14) + ".all(a, a == a)"), refusal: "over the cost limit"},
		{name: "CEL's depth", files: svc, declared: health("[1]" + strings.Repeat(".map(a, "+strings.Repeat("[", 60)+"a"+strings.Repeat("]", 60)+")", 50) + ".size() > 0"), refusal: "limit of 48 lists"},
		{name: "CEL's types", files: svc, declared: health("[1]" + strings.Repeat(".map(a, {a: a})", 40) + ".size() > 0"), refusal: "must be constants"},
		{name: "jq's memory", files: numbered(1, "1"), application: jq(`.data["x" * 1200000000 + "y" * 1200000000]`), refusal: "more memory than the limit"},
		{name: "repeated variables", files: files{"bomb/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{env: [" +
			strings.Repeat(`{name: A, value: "x$(A)$(A)"}, `, 60) + "]}]}}"}, refusal: "references expand"},
		{name: "jq's time", files: numbered(1, "2"), application: jq(`.data[last(range(1e12))]`), refusal: "longer than the limit"},
		{name: "a file of variables", files: files{"bomb/a.env": variables, "bomb/kustomization.yaml": "generators: [a.yaml]",
			"bomb/a.yaml": ksops("secretFrom: [{metadata: {name: a}, envs: [a.env]}]")}, refusal: "more memory than the limit"},
		{name: "Jsonnet", files: files{"bomb/a.jsonnet": `std.foldl(function(a, _) a + a, std.range(1, 40), "x")`}, application: "source: {directory: {recurse: true}}", refusal: "more memory than the limit"},
		{name: "a glob", files: chartOf(kept), application: "source: {helm: {valueFiles: ['" + strings.Repeat("{a,*}", 40) + "']}}", refusal: "alternatives"},
	}
}

// commitBillionFiles commits the folder bomb, in which each folder is ten copies of the next.
func (w *world) commitBillionFiles() {
	git := func(input string, args ...string) string {
		cmd := exec.CommandContext(w.t.Context(), "git", args...)
		cmd.Dir, cmd.Stdin = w.repo.Dir, strings.NewReader(input)
		return strings.TrimSpace(string(must(cmd.Output())))
	}
	entry := "100644 blob " + git("# nothing", "hash-object", "-w", "--stdin")
	for range 9 {
		var folder strings.Builder
		for i := range 10 {
			fmt.Fprintf(&folder, "%s\t%d.yaml\n", entry, i)
		}
		entry = "040000 tree " + git(folder.String(), "mktree")
	}
	root := git(git("", "ls-tree", "HEAD")+"\n"+entry+"\tbomb\n", "mktree")
	w.git("update-ref", "HEAD", w.git("commit-tree", root, "-p", "HEAD", "-m", "Bomb"))
}

func endlessIndex(rw http.ResponseWriter, _ *http.Request) {
	_, err := io.WriteString(rw, "entries:\n  db:\n")
	for versions := strings.Repeat("  - {}\n", 10_000); err == nil; {
		_, err = io.WriteString(rw, versions)
	}
}

func TestNoInputEndsTheAgentOrKeepsAnotherUnitWaiting(t *testing.T) {
	w := newWorld(t)
	index := httptest.NewServer(http.HandlerFunc(endlessIndex))
	t.Cleanup(index.Close)
	neighbour := w.tenant()
	neighbour.commit(files{"neighbour/kustomization.yaml": "resources: [a.yaml]", "neighbour/a.yaml": configMap("neighbour", "start")})
	w.create(strings.ReplaceAll(adminBinding("$NS"), "team", "bomber"), configMap("c0", "live"))
	w.program, w.env = must(plainBinary()), []string{fmt.Sprint("GOMEMLIMIT=", memoryCap)}
	w.deploy(files{"holdfast.yaml": units("{path: own}, " + tenantUnit("neighbour", neighbour.url)), "own/a.yaml": configMap("own", "start")})
	peak := w.capMemory()

	for i, b := range bombs(index.URL) {
		team := &world{t: t, name: w.name, dir: w.file(fmt.Sprint("team", i))}
		team.serveRepo()
		name, settings := w.plant(team, b, i, index.URL)
		began := time.Now()
		w.commit(together(settings, files{"own/a.yaml": configMap("own", name),
			"holdfast.yaml": units("{path: own}, " + tenantUnit("neighbour", neighbour.url) + ", " + settings["holdfast.yaml"])}))
		neighbour.commit(files{"neighbour/a.yaml": configMap("neighbour", name)})
		w.ask("", "sync-requested", name)
		w.eventually(func() string {
			if peak.Load() > memoryCap {
				t.Fatalf("%s: the agent has passed its cap", b.name)
			}
			var said string
			for n := range copies {
				said += fmt.Sprint(w.status(fmt.Sprint(name, "-", n)).fields)
			}
			return unless(strings.Contains(said, b.refusal), "%s: want %q in %.2000s", b.name, b.refusal, said)
		})
		w.awaitField("ConfigMap/own", "data/key", name)
		w.awaitField("ConfigMap/neighbour", "data/key", name)
		t.Logf("%s: refused within %s, and the peak so far is %d MiB", b.name, time.Since(began).Round(time.Millisecond), peak.Load()>>20)
	}
}

// copies is how often a bomb is declared, since those renders run together.
const copies = 4

// plant gives a tenant a bomb, and returns the platform's files with only that tenant's entry as holdfast.yaml.
func (w *world) plant(team *world, b bomb, i int, indexURL string) (name string, settings files) {
	name = fmt.Sprint("bomb", i)
	if b.application != "" {
		team.commit(b.files)
		source, rest := "", b.application
		if options, isSource := strings.CutPrefix(b.application, "source: {"); isSource {
			source, rest = strings.TrimSuffix(options, "}"), ""
		}
		application := argoObject("Application", name+"-0", fmt.Sprintf("project: team, source: {repoURL: %q, path: bomb, %s}, %s, %s, %s", team.url, source, toNS, fullyAutomated, rest))
		project := argoObject("AppProject", "team", "sourceRepos: ['*'], destinations: [{server: '*', namespace: $NS}]")
		return name, files{"holdfast.yaml": "{path: cluster, read: [argocd]}", "cluster/a.yaml": documents(project, application)}
	}
	n := copies
	if strings.Contains(b.declared, "healthChecks") {
		n = 1
	}
	team.commit(together(b.files, files{"top/a.yaml": repeated(n, func(n int) string { return unit(fmt.Sprint(name, "-", n), "path: ../bomb, "+b.declared) })}))
	if b.prepare != nil {
		b.prepare(team)
	}
	entry := fmt.Sprintf("{name: %s, path: top, namespace: $NS, source: {url: %q}, serviceAccount: $NS/bomber, allowRemote: [%q]}", name, team.url, indexURL)
	return name, files{"holdfast.yaml": entry}
}
