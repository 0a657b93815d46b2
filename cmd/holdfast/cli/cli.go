// Package cli is the holdfast command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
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

	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errSilent) {
		fmt.Fprintln(os.Stderr, "holdfast:", prose.Line(err.Error(), maxLine))
	}
	if _, ok := errors.AsType[badState](err); ok {
		return exitBadState
	}
	return exitCouldNotRun
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "holdfast",
		Short:         "Holdfast holds a Kubernetes cluster to a git repository",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// kubectl finds a plugin, and its completion, by these names.
	switch filepath.Base(os.Args[0]) {
	case "kubectl-holdfast":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl holdfast"}
	case "kubectl_complete-holdfast":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Look", statusCommand(), getCommand(), logsCommand(), historyCommand(), traceCommand(), unmanagedCommand(), fleetCommand(), uiCommand())
	group("Steer", syncCommand(), rerunCommand(), restartCommand(), waitCommand(), approveCommand(), promoteCommand(), freezeCommand(), unfreezeCommand(),
		suspendCommand(), resumeCommand(), pauseCommand(), unpauseCommand(), rollbackCommand(), pinCommand(), unpinCommand())
	group("Before a commit", unitsCommand(), checkCommand(), diffCommand(), renderCommand(), healthCommand())
	group("Set up", installCommand(), migrateCommand(), uninstallCommand(), runCommand(), serveCommand(), pluginCommand(), versionCommand())
	return root
}

func oneArg(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		}
		return nil
	}
}

// noArgs refuses arguments without quoting them: one may be a URL with a token.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags; see %s --help", cmd.Name(), cmd.CommandPath())
	}
	return nil
}
