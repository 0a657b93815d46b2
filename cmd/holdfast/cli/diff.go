package cli

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

type diffOptions struct {
	target
	standIns
	against  string
	units    []string
	clusters []string
	fleet    fleetAccess
	timeout  time.Duration
}

func diffCommand() *cobra.Command {
	var o diffOptions
	f := newFormat("markdown")
	cmd := &cobra.Command{
		Use:   "diff [DIR]",
		Short: "Show what the agent would do with the working tree",
		Long: "Diff runs the agent's own sync on the files on disk, with dry runs. DIR defaults to the agent's path in this repository.\n" +
			"With --against it compares the render with that at the merge base, and needs no cluster. It exits 1 on a difference, or if a cluster gave no clear plan.",
		Example: "  holdfast diff\n  holdfast diff --against origin/main -o markdown",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(o.clusters) > 0 && o.against == "" {
				return errors.New("--clusters needs --against")
			}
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
				err = show(cmd, f, report, func(out output) { printDiff(out, report, f.name == "markdown", o.against != "") })
			}
			if err == nil && report.HasNews() {
				return badState{errSilent}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.against, "against", "", "compare with the render at this ref or commit, and not with a cluster")
	cmd.Flags().StringSliceVar(&o.units, "unit", nil, "only the units with these names or globs")
	cmd.Flags().StringSliceVar(&o.clusters, "clusters", nil, "with --against, add the plans of the clusters with these names or globs, for the commit that is checked out")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 2*time.Minute, "how long to wait for those plans")
	o.fleet.addFlags(cmd)
	o.standIns.addFlags(cmd.Flags())
	f.addFlag(cmd)
	o.target.addFlags(cmd)
	return cmd
}

// errSilent sets the exit code of a command that has said all there is.
var errSilent = errors.New("")

func printDiff(o output, r diff.Report, asMarkdown, isReview bool) {
	if asMarkdown {
		o.put(strings.TrimSuffix(r.Markdown(), "\n"))
		return
	}
	if isReview {
		printLead(o, r)
	}
	changes, versions := r.Folded()
	for _, c := range changes {
		o.put(o.paint(bold, c.Title()))
		for line := range strings.Lines(c.Diff) {
			o.put(o.paint(map[byte]string{'+': green, '-': red, '@': cyan}[line[0]], strings.TrimSuffix(line, "\n")))
		}
		if c.Diff != "" {
			o.put("")
		}
	}
	if versions != "" {
		o.say("%s", versions)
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

func printLead(o output, r diff.Report) {
	for _, section := range r.Lead() {
		o.put(o.paint(bold, section.Title))
		for _, line := range section.Lines {
			o.put("  " + prose.Line(line, maxLine))
		}
		o.put("")
	}
}
