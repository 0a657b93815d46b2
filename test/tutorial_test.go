package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// tutorialStep matches a block of commands, and the block with lines of their output if one follows.
var tutorialStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

func TestTheTutorialRunsAsWritten(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	const divider = "=== next step ==="
	steps, script := tutorialStep.FindAllStringSubmatch(string(page), -1), ""
	for _, step := range steps {
		script += step[1] + "echo " + divider + "\n"
	}
	outputs := strings.Split(runAsReader(t, script, "staging", "production"), divider)
	if len(steps) == 0 || len(outputs) != len(steps)+1 {
		t.Fatalf("the page has %d steps, and %d have run", len(steps), len(outputs)-1)
	}
	for i, step := range steps {
		for line := range strings.Lines(step[2]) {
			if !shownLine(line).MatchString(outputs[i]) {
				t.Errorf("step %d shows %q, and printed:\n%s", i+1, line, outputs[i])
			}
		}
	}
}

// shownLine lets an ellipsis stand for anything.
func shownLine(line string) *regexp.Regexp {
	return regexp.MustCompile(regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(strings.TrimSpace(line)), ".*"))
}

// runAsReader runs a script in an empty folder, with a new cluster for each context.
func runAsReader(t *testing.T, script string, contexts ...string) string {
	t.Helper()
	kubectl, err := sandbox.Tool("kubectl")
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig, home := kubeconfigWith(t, contexts), t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euc", script)
	shell.Dir, shell.Env = t.TempDir(), []string{
		fmt.Sprintf("PATH=%s:%s:%s", filepath.Dir(binary), filepath.Dir(kubectl), os.Getenv("PATH")),
		"HOME=" + home, "KUBECONFIG=" + kubeconfig, "GORACE=atexit_sleep_ms=0",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com",
	}
	// The group has the agents too, which a failed script leaves running.
	shell.SysProcAttr, shell.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	output, err := shell.CombinedOutput()
	if shell.Process != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // It fails if none is left.
	}
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	t.Logf("%s", output)
	return string(output)
}

func kubeconfigWith(t *testing.T, contexts []string) (file string) {
	t.Helper()
	merged := clientcmdapi.NewConfig()
	for _, name := range contexts {
		c, err := sandbox.StartCluster(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Stop)
		own := clientcmd.GetConfigFromFileOrDie(c.Kubeconfig)
		current := own.Contexts[own.CurrentContext]
		merged.Clusters[name], merged.AuthInfos[name] = own.Clusters[current.Cluster], own.AuthInfos[current.AuthInfo]
		merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	file = filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(*merged, file); err != nil {
		t.Fatal(err)
	}
	return file
}
