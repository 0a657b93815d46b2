// Demo runs the holdfast binary against a local control plane, and shows what it
// does. With REPO set, and perhaps REF and DIR, it syncs that repository instead
// of its own small platform.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const examplePath = "clusters/staging"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// demo is a running sandbox.
type demo struct {
	dir     string
	cluster *sandbox.Cluster
	repo    sandbox.Repo
	agent   *sandbox.Process
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	d := &demo{}
	if d.dir, err = os.MkdirTemp("", "holdfast-demo-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(d.dir) }()

	began := time.Now()
	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager on 127.0.0.1 ...")
	if d.cluster, err = sandbox.StartCluster(ctx, filepath.Join(d.dir, "cluster")); err != nil {
		return err
	}
	defer d.cluster.Stop()
	defer func() { d.agent.Kill() }()
	fmt.Printf("Up after %.1f s. The cluster has no node, so its pods stay Pending.\n\n", time.Since(began).Seconds())

	repo := os.Getenv("REPO")
	if repo == "" {
		err = d.showExamples(ctx)
	} else {
		err = d.firstSync(ctx, "--repo", repo, "--ref", os.Getenv("REF"), "--path", cmp.Or(os.Getenv("DIR"), "."))
	}
	if d.agent == nil || ctx.Err() != nil || !term.IsTerminal(int(os.Stdout.Fd())) {
		return err
	}
	if err != nil {
		fmt.Println("\nThat failed:", err)
	}
	return errors.Join(err, d.stayUp(ctx))
}

func (d *demo) stayUp(ctx context.Context) error {
	kubectl, toolErr := sandbox.Tool("kubectl")
	self, selfErr := os.Executable()
	addresses, addressErr := sandbox.FreeAddresses(ctx, 1)
	if err := errors.Join(toolErr, selfErr, addressErr); err != nil {
		return err
	}
	page, err := sandbox.Start(filepath.Join(d.dir, "ui.log"), filepath.Join(filepath.Dir(self), "holdfast"), nil, "ui", "--listen", addresses[0], "--kubeconfig", d.cluster.Kubeconfig)
	if err != nil {
		return err
	}
	defer page.Kill()
	var address string
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, address, _ = strings.Cut(page.Output(), "look, open ")
		return strings.HasSuffix(address, "\n"), nil
	}); err != nil {
		return fmt.Errorf("the page has not started: %s", page.Output())
	}
	fmt.Printf("\nThe page, with its actions, is at %s", address)
	fmt.Printf(`
The sandbox stays up until Ctrl-C, which removes it. In another terminal:

  export KUBECONFIG=%s PATH=%s:$PATH
  holdfast status
  tail -f %s
`, d.cluster.Kubeconfig, filepath.Dir(kubectl)+":"+filepath.Dir(self), filepath.Join(d.dir, "agent.log"))
	if d.repo.Dir != "" {
		fmt.Printf("  cd %s   # edit and commit: the agent follows\n", d.repo.Dir)
	}
	<-ctx.Done()
	return nil
}
