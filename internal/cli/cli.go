// Package cli is the holdfast command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

const (
	exitBadState    = 1
	exitCouldNotRun = 2
)

// badState marks the error of a command that ran, and found something wrong.
type badState struct{ error }

func (e badState) Unwrap() error { return e.error }

// Main runs the command in os.Args and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	// The libraries' own lines repeat what is said here, and can quote objects.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())

	root := &cobra.Command{
		Use:           "holdfast",
		Short:         "Holdfast holds a Kubernetes cluster to a git repository",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), installCommand(), uninstallCommand(), renderCommand(), versionCommand())
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "holdfast:", prose.Line(err.Error(), 4000))
	if _, ok := errors.AsType[badState](err); ok {
		return exitBadState
	}
	return exitCouldNotRun
}

// noArgs refuses arguments without quoting them: one may be a URL with a token.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags; see %s --help", cmd.Name(), cmd.CommandPath())
	}
	return nil
}
