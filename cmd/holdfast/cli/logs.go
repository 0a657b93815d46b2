package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

func logsCommand() *cobra.Command {
	var t target
	var f format
	var lines int64
	cmd := &cobra.Command{
		Use:               "logs UNIT",
		Short:             "Show the logs of a unit's failing pods and hooks",
		Long:              "Logs reads pods and their logs with your own rights. The agent never reads a log.",
		Example:           "  holdfast logs web\n  holdfast logs web --tail 500",
		Args:              oneArg("a unit; holdfast status lists them"),
		ValidArgsFunction: t.completeUnit,
		RunE: func(cmd *cobra.Command, args []string) error {
			if lines < 1 {
				return errors.New("--tail must be at least 1")
			}
			client, view, status, err := t.load(cmd, args[0])
			if err != nil {
				return err
			}
			inventory := client.Inventory(cmd.Context(), view, status)
			for _, unseen := range inventory.Unseen {
				sayTo(cmd.ErrOrStderr())("warning: %s", unseen)
			}
			if inventory.PodsUnread != nil {
				return fmt.Errorf("cannot list the pods of unit %s: %w", status.Name, inventory.PodsUnread)
			}
			logs := client.Logs(cmd.Context(), inventory.Objects, lines)
			return show(cmd, f, logs, func(o output) { printLogs(o, args[0], logs) })
		},
	}
	cmd.Flags().Int64Var(&lines, "tail", 50, "how many lines of each container")
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

func printLogs(o output, unit string, logs []control.Log) {
	if len(logs) == 0 {
		o.say("no pod of unit %s is failing", unit)
	}
	for _, l := range logs {
		title := fmt.Sprintf("%s, pod %s", l.Of, l.Pod)
		if l.Container != "" {
			title += ", container " + l.Container
		}
		if l.Previous {
			title += ", before its last restart"
		}
		o.heading(title)
		o.fields("Cause", l.Cause, "No log", l.Unread)
		for line := range strings.Lines(l.Text) {
			o.put("  " + string(prose.EscapeControls([]byte(strings.TrimRight(line, "\r\n")))))
		}
	}
}
