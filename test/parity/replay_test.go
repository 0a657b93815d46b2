package parity

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

var patience = flag.Duration("patience", 2*time.Minute, "the bound on every wait, which only a failure uses up")

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "holdfast-parity-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// It is built as for a release. The race detector would take several times as long over so many agents.
	binary = filepath.Join(dir, "holdfast")
	build := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-tags=disable_grpc_modules", "-o", binary, "../../cmd/holdfast")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("cannot build the binary: %v\n%s", err, output))
	}
	m.Run()
}

func TestHoldfastDoesWhatTheToolsHaveDone(t *testing.T) {
	for name, suites := range clusters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startReplayCluster(t, suites...)
			for _, of := range suites {
				recorded := of.recordings(t)
				for _, s := range of.scenarios {
					t.Run(of.tool+"/"+s.Name, func(t *testing.T) {
						t.Parallel()
						if recorded[s.Name].Scenario != of.digestOf(s) {
							t.Fatal("the scenario is not recorded as it is; run make record-parity")
						}
						replay(newStage(t, c, of, s), s, recorded[s.Name].Steps)
					})
				}
			}
		})
	}
}

// startReplayCluster has what the tools leave behind when they are stopped.
func startReplayCluster(t *testing.T, suites ...*suite) *cluster {
	c := startCluster(t)
	c.apply(t, definition("argoproj.io", "v1alpha1", "AppProject", ""))
	c.pluginDir = t.TempDir()
	for _, of := range suites {
		c.apply(t, of.installed...)
		for _, content := range of.plugins {
			sidecar, err := sandbox.Start(filepath.Join(t.TempDir(), "log"), binary, []string{"PATH=" + os.Getenv("PATH")}, "plugin", "--config", writePlugin(t, content), "--plugin-dir", c.pluginDir, "--tenants=*")
			must(t, err)
			t.Cleanup(sidecar.Kill)
		}
	}
	return c
}

func writePlugin(t *testing.T, content string) (path string) {
	path = filepath.Join(t.TempDir(), "plugin.yaml")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func replay(st *stage, s scenario, recorded []observation) {
	a := &agent{stage: st, namespace: "agent-" + st.name}
	for i, step := range s.Steps {
		st.play(step)
		if i == 0 {
			a.start()
		}
		a.poll()
		if step.Sync != "" {
			a.syncByHand(step)
		}
		compare := func() string {
			status, message := a.status()
			have := st.observe()
			have[statusKey] = status
			if lines := mismatches(have, recorded[i], step.Differs); len(lines) > 0 {
				return fmt.Sprintf("after step %d:\n%s\nHoldfast says: %s", i+1, strings.Join(lines, "\n"), message)
			}
			return ""
		}
		// Where nothing is to change, the first look may only have come too early. The agent's own poll is the clock.
		eventually(st.t, compare)
		a.poll()
		eventually(st.t, compare)
	}
}

// undecided is Holdfast's status while a unit waits or is not healthy yet. A tool that does not look at health calls that well.
const undecided = "undecided"

func mismatches(have, recorded observation, intended []difference) (lines []string) {
	both := maps.Clone(have)
	maps.Copy(both, recorded)
	for _, d := range intended {
		both[d.key] = ""
	}
	for _, key := range slices.Sorted(maps.Keys(both)) {
		i := slices.IndexFunc(intended, func(d difference) bool { return d.key == key })
		switch {
		case i >= 0:
			if has := intended[i].has; have[key] == recorded[key] || !strings.Contains(have[key], has) || has == "" && have[key] != "" {
				lines = append(lines, fmt.Sprintf("%s\n  is meant to differ from %q and to have %q, and is %q", key, recorded[key], has, have[key]))
			}
		case key == statusKey && have[key] == undecided:
		case have[key] != recorded[key]:
			lines = append(lines, fmt.Sprintf("%s\n  the tool: %s\n  Holdfast: %s", key, recorded[key], have[key]))
		}
	}
	return lines
}

// agent is Holdfast on a stage.
type agent struct {
	*stage
	namespace string
	polls     int
	// kubeconfig, if set, takes the place of the cluster's own.
	kubeconfig string
	process    *sandbox.Process
}

func (a *agent) start() {
	process, err := sandbox.Start(filepath.Join(a.dir, "agent.log"), binary, nil, "run", "--repo", a.expand("$URL"), "--ref=main", "--path=cluster", "--read", a.suite.tool,
		"--name", a.name, "--namespace", a.namespace, "--kubeconfig", cmp.Or(a.kubeconfig, a.cluster.Kubeconfig), "--cache-dir", filepath.Join(a.dir, "cache"), "--listen=127.0.0.1:0", "--interval=1h",
		"--plugin-dir", a.cluster.pluginDir, "--plugins", strings.Join(slices.Collect(maps.Keys(a.suite.plugins)), ","))
	must(a.t, err)
	a.process = process
	a.t.Cleanup(func() {
		if process.Kill(); a.t.Failed() && process == a.process {
			log := process.Output()
			a.t.Logf("the agent's log:\n%s", log[max(len(log)-3000, 0):])
		}
	})
}

func (a *agent) record(unit string) record.Record {
	found, _ := a.cluster.Client.CoreV1().ConfigMaps(a.namespace).Get(a.t.Context(), record.Name(a.name, unit), metav1.GetOptions{}) // It may not be there yet.
	return record.Read(found)
}

// poll returns once the agent has looked at all its sources, and has done what it can.
func (a *agent) poll() {
	a.polls++
	request := fmt.Sprint(a.polls)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, object.AnnotationPollRequested, request)
	eventually(a.t, func() string {
		_, err := a.cluster.Client.CoreV1().ConfigMaps(a.namespace).Patch(a.t.Context(), a.name, types.MergePatchType, patch, metav1.PatchOptions{})
		return complaintOf(err)
	})
	eventually(a.t, func() string {
		if r := a.record(""); r.PollHandled != request {
			return "the poll is not answered: " + r.Message
		}
		return ""
	})
}

func (a *agent) status() (status, message string) {
	switch r := a.record(""); {
	case r.State == record.Failed, r.State == record.RolledBack:
		return trouble, r.Message
	case r.State == record.Synced && r.Health == object.Healthy:
		return well, r.Message
	default:
		return undecided, r.Message
	}
}

// commandLine returns the arguments for a command that is to find this agent.
func (a *agent) commandLine(kubeconfig string, args ...string) []string {
	return append(args, "--name", a.name, "--namespace", a.namespace, "--kubeconfig", kubeconfig)
}

func (a *agent) command(args ...string) string {
	output, err := a.home.Run(a.t.Context(), "", binary, a.commandLine(a.cluster.Kubeconfig, args...)...)
	must(a.t, err)
	return output
}

// syncByHand does what stands for the button in Argo CD.
func (a *agent) syncByHand(s step) {
	unit := a.expand(s.Sync)
	command := func(args ...string) {
		a.command(args...)
		a.poll()
	}
	if a.record(unit).Reason == record.ReasonApproval {
		command("promote", unit, "--yes")
	}
	command("sync", unit, "--force")
	if s.Prune {
		command("approve", unit, "--yes")
	}
}
