package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// commands times what a pipeline runs, on a checkout whose last commit changes one Deployment.
func commands(w sandbox.Workload) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		if err := t.commitApps(ctx, w); err != nil {
			return err
		}
		if _, err := t.Repo.Commit(ctx, w.App(7, 2)); err != nil {
			return err
		}
		for _, c := range []struct {
			args     []string
			exitCode int
		}{{[]string{"check"}, 0}, {[]string{"units"}, 0}, {[]string{"diff", "--against=HEAD~"}, 1}} {
			var times []time.Duration
			for range *runs {
				cmd, began := t.command(ctx, c.args...), time.Now()
				if err := cmd.Run(); cmd.ProcessState.ExitCode() != c.exitCode {
					return errors.Join(fmt.Errorf("holdfast %s does not exit with %d", c.args[0], c.exitCode), err)
				}
				times = append(times, time.Since(began))
			}
			t.note(c.args[0], "%.2f s", slices.Sorted(slices.Values(times))[len(times)/2].Seconds())
		}
		return nil
	}
}

// command returns one that takes the trial's repository as its folder.
func (t *trial) command(ctx context.Context, args ...string) *exec.Cmd {
	self, _ := os.Executable()
	where := []string{t.Repo.Dir}
	if t.Releases == sandbox.Declared {
		where = []string{filepath.Join(t.Repo.Dir, t.paths[0]), "--read=flux"}
	}
	return exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), "holdfast"), slices.Concat(args, where)...)
}
