package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
)

func historyCommand() *cobra.Command {
	var t target
	var f format
	var acts bool
	cmd := &cobra.Command{
		Use:               "history [UNIT]",
		Short:             "List the latest syncs and requests, oldest first",
		Example:           "  holdfast history\n  holdfast history web",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: t.completeUnit,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, view, unit, err := t.load(cmd, first(args))
			if err != nil {
				return err
			}
			if first(args) == "" {
				unit.Name = ""
			}
			timeline := view.Timeline(unit.Name)
			asText := func(o output) { o.table("", historyRows(timeline)) }
			if acts {
				return show(cmd, f, timeline, asText)
			}
			return show(cmd, f, view.History(unit.Name), asText)
		},
	}
	cmd.Flags().BoolVar(&acts, "requests", false, "with -o, list requests beside the syncs, as the table does")
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

func historyRows(timeline []control.Moment) [][]string {
	rows := [][]string{{"TIME", "AGE", "UNIT", "REVISION", "STATE", "HEALTH", "BY", "SUMMARY"}}
	for _, m := range timeline {
		summary := m.Summary
		if m.Subject != "" {
			summary = `"` + m.Subject + `": ` + summary
		}
		rows = append(rows, []string{m.Time, age(m.Time), cmp.Or(m.Unit, "(agent)"), revision(m.Revision), m.What, cmp.Or(m.Health, "-"), cmp.Or(m.By, "-"), summary})
	}
	return rows
}
