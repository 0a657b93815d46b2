package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
)

type diffOptions struct {
	target
	standIns
	against string
	units   []string
}

func diffCommand() *cobra.Command {
	var o diffOptions
	f := newFormat("markdown")
	cmd := &cobra.Command{
		Use:   "diff [DIR]",
		Short: "Show what the agent would do with the working tree",
		Long: "Diff runs the agent's own sync on the files on disk, with dry runs. DIR defaults to the agent's path in this repository.\n" +
			"With --against it compares two renders, and needs no cluster. It exits 1 on a difference.",
		Example: "  holdfast diff\n  holdfast diff --against origin/main -o markdown",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := o.locate(cmp.Or(first(args), "."))
			if err != nil {
				return err
			}
			w, err := newWorkspace(cmd.Context(), o.standIns)
			if err != nil {
				return err
			}
			defer w.close()
			report := diff.Report{Changes: []diff.Change{}}
			if o.against != "" {
				err = o.compareRenders(cmd.Context(), w, at, &report)
			} else {
				err = o.preview(cmd, w, at, len(args) > 0, &report)
			}
			if err == nil {
				err = show(cmd, f, report, func(out output) { printDiff(out, report, f.name == "markdown") })
			}
			if err == nil && len(report.Changes)+len(report.Problems)+len(report.Drift) > 0 {
				return badState{errSilent}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.against, "against", "", "compare with the render at this ref or commit, and not with a cluster")
	cmd.Flags().StringSliceVar(&o.units, "unit", nil, "only the units with these names or globs")
	o.standIns.addFlags(cmd.Flags())
	f.addFlag(cmd)
	o.target.addFlags(cmd)
	return cmd
}

// errSilent sets the exit code of a command that has said all there is.
var errSilent = errors.New("")

func printDiff(o output, r diff.Report, asMarkdown bool) {
	if asMarkdown {
		o.put(strings.TrimSuffix(r.Markdown(), "\n"))
		return
	}
	for _, c := range r.Changes {
		o.put(o.paint(bold, c.Title()))
		for line := range strings.Lines(c.Diff) {
			o.put(o.paint(map[byte]string{'+': green, '-': red, '@': cyan}[line[0]], strings.TrimSuffix(line, "\n")))
		}
		if c.Diff != "" {
			o.put("")
		}
	}
	for _, drift := range r.Drift {
		o.say("drift: %s", drift)
	}
	for _, problem := range r.Problems {
		o.say("problem: %s", problem)
	}
	for _, skipped := range r.Skipped {
		o.say("not compared: %s", skipped)
	}
	for _, notice := range r.Notices {
		o.say("notice: %s", notice)
	}
	o.say("%s", r.Summary())
}
