// Package test runs the built binary against a real control plane and a real
// git server, and looks only at what a user could.
package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

var (
	scratch string
	binary  string
	// shared is the cluster of all tests that keep to their own names.
	shared        *sandbox.Cluster
	sharedCluster = sync.OnceValue(func() (err error) {
		shared, err = sandbox.StartCluster(context.Background(), filepath.Join(scratch, "cluster"))
		return err
	})
)

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if scratch, err = os.MkdirTemp("", "holdfast-test-"); err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	binary = filepath.Join(scratch, "holdfast")
	if output, err := exec.CommandContext(context.Background(), "go", "build", "-race", "-o", binary, "../cmd/holdfast").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("cannot build the binary: %w\n%s", err, output)
	}
	defer func() {
		if shared != nil {
			shared.Stop()
		}
	}()
	return m.Run(), nil
}

// plainBinary is built as the image has it. The race detector would multiply its memory and its time.
var plainBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "plain")
	build := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-tags=disable_grpc_modules", "-o", path, "../cmd/holdfast")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})
