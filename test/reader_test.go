package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// runAsReader runs a script in a folder, with a new cluster for each context.
func runAsReader(t *testing.T, dir, script string, env []string, contexts ...string) string {
	t.Helper()
	kubectl, err := sandbox.Tool("kubectl")
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig, home := kubeconfigWith(t, contexts), t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", home, "filippo.io/age/cmd/age-keygen").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euc", script)
	shell.Dir, shell.Env = dir, []string{
		fmt.Sprintf("PATH=%s:%s:%s:%s", filepath.Dir(binary), filepath.Dir(kubectl), home, os.Getenv("PATH")),
		"HOME=" + home, "KUBECONFIG=" + kubeconfig, "GORACE=atexit_sleep_ms=0",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com",
	}
	shell.Env = append(shell.Env, env...)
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
		var kubelet sync.WaitGroup
		kubelet.Go(func() { runPods(t.Context(), c) })
		t.Cleanup(kubelet.Wait)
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

// runPods stands in for a node, which has every image but those with the tag no-such-tag.
func runPods(ctx context.Context, c *sandbox.Cluster) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
		for i := 0; err == nil && i < len(pods.Items); i++ {
			pod, status := pods.Items[i], `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`
			if strings.HasSuffix(pod.Spec.Containers[0].Image, ":no-such-tag") {
				status = unpulled
			}
			// Its controller may have deleted it meanwhile.
			_, _ = c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
		}
	}, 300*time.Millisecond)
}
