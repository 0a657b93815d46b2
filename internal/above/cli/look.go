package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/above/control"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
)

// load connects, reads the records, and checks that a unit is there.
func (t *target) load(cmd *cobra.Command, unit string) (*control.Client, control.View, control.Status, error) {
	client, err := t.client()
	if err != nil {
		return nil, control.View{}, control.Status{}, err
	}
	view, err := client.Load(cmd.Context())
	if err != nil {
		return nil, view, control.Status{}, err
	}
	if warning := client.Stale(cmd.Context()); warning != "" {
		cmd.PrintErrln("warning:", warning)
	}
	status, err := view.Unit(unit)
	return client, view, status, err
}

// completeUnit completes a command's first argument.
func (t *target) completeUnit(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	if client, err := t.client(); err == nil && len(args) == 0 {
		view, _ := client.Load(cmd.Context())
		for _, u := range view.Units {
			if strings.HasPrefix(u.Name, prefix) {
				names = append(names, u.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func first(args []string) string { return append(slices.Clip(args), "")[0] }

func statusCommand() *cobra.Command {
	var t target
	var f format
	var watch bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the state and health of every unit",
		Example: "  holdfast status\n  holdfast status --watch\n  holdfast status -o json | jq '.units[] | select(.state != \"Synced\")'",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, view, _, err := t.load(cmd, "")
			if err == nil && watch {
				return watchStatus(cmd, client, f)
			} else if err != nil {
				return err
			}
			return show(cmd, f, view, func(o output) { printStatus(o, view) })
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep printing what changes")
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

var statusHeader = []string{"UNIT", "STATE", "HEALTH", "REVISION", "MESSAGE"}

func statusRow(s control.Status) []string {
	at := revision(s.AppliedRevision)
	if s.AttemptedRevision != s.AppliedRevision && s.AttemptedRevision != "" {
		at += " -> " + revision(s.AttemptedRevision)
	}
	return []string{s.Name, cmp.Or(string(s.State), "-"), cmp.Or(string(s.Health), "-"), at, s.Message}
}

func origin(s control.Status) string {
	text := s.Settings.Source
	if s.Settings.Ref != "" {
		text += ", ref " + s.Settings.Ref
	}
	if path := s.Settings.Path; path != "" && (path != "." || text == "") {
		text += ", path " + path
	}
	return strings.TrimPrefix(text, ", ")
}

func printStatus(o output, v control.View) {
	row := statusRow(v.Agent)
	o.fields("Agent", v.Namespace+"/"+v.Agent.Name, "Source", origin(v.Agent), "State", row[1], "Health", row[2], "Revision", row[3], "Message", row[4], "Last drift", v.Agent.Drift)
	rows := [][]string{statusHeader}
	for depth, u := range v.ByFamily() {
		u.Name = strings.Repeat(". ", depth) + u.Name
		rows = append(rows, statusRow(u))
	}
	switch o.put(""); {
	case v.Agent.State == "":
		o.put("It has not reported yet. Is its pod running?")
	case len(v.Units) == 0:
		o.put("It has no units yet.")
	default:
		o.table("", rows)
	}
}

// watchStatus prints the table, and then each row that changes.
func watchStatus(cmd *cobra.Command, client *control.Client, f format) error {
	var shown map[string][]string
	err := client.Watch(cmd.Context(), func(v control.View) bool {
		now, changed := map[string][]string{}, [][]string{}
		v.Agent.Name = "(agent)"
		for _, s := range append(v.Units, v.Agent) {
			if now[s.Name] = statusRow(s); !reflect.DeepEqual(now[s.Name], shown[s.Name]) {
				changed = append(changed, statusRow(s))
			}
		}
		for name := range shown {
			if now[name] == nil {
				changed = append(changed, []string{name, "(removed)"})
			}
		}
		if v.Agent.Name = client.Agent; f.name == "yaml" && len(changed) > 0 {
			newOutput(cmd).put("---")
		}
		if len(changed) > 0 && show(cmd, f, v, func(o output) {
			if shown == nil {
				printStatus(o, v)
			} else {
				o.alignedWith(append(slices.Collect(maps.Values(now)), statusHeader), "", changed)
			}
		}) != nil {
			return true
		}
		shown = now
		return false
	}, func(err error) { cmd.PrintErrln("warning:", prose.Line(err.Error(), maxLine)) })
	if errors.Is(cmd.Context().Err(), context.Canceled) {
		return nil
	}
	return err
}

func historyCommand() *cobra.Command {
	var t target
	var f format
	cmd := &cobra.Command{
		Use:               "history [UNIT]",
		Short:             "List the latest syncs, oldest first",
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
			history := view.History(unit.Name)
			return show(cmd, f, history, func(o output) { o.table("", historyRows(history)) })
		},
	}
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

func historyRows(history []control.Sync) [][]string {
	rows := [][]string{{"TIME", "AGE", "UNIT", "REVISION", "STATE", "SUMMARY"}}
	for _, s := range history {
		rows = append(rows, []string{s.Time, age(s.Time), s.Unit, revision(s.Revision), string(s.State), s.Summary})
	}
	return rows
}

func getCommand() *cobra.Command {
	var t target
	var f format
	cmd := &cobra.Command{
		Use:               "get UNIT",
		Short:             "Show a unit with its objects, problems and drift",
		Example:           "  holdfast get web\n  holdfast get web -o yaml",
		Args:              oneArg("a unit; holdfast status lists them"),
		ValidArgsFunction: t.completeUnit,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, view, unit, err := t.load(cmd, args[0])
			if err != nil {
				return err
			}
			detail := client.Detail(cmd.Context(), view, unit)
			return show(cmd, f, detail, func(o output) { printUnit(o, view, detail) })
		},
	}
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

func printUnit(o output, v control.View, u control.Detail) {
	o.fields("Unit", u.Name, "State", string(u.State), "Health", string(u.Health), "Message", u.Message, "Source", origin(u.Status),
		"Applied", u.AppliedRevision, "Attempted", strings.TrimPrefix(u.AttemptedRevision, u.AppliedRevision), "Last healthy", u.HealthyRevision,
		"Depends on", strings.Join(u.Settings.DependsOn, ", "),
		"Declared by", u.Settings.Declared(), "Declares", strings.Join(u.Children, ", "))
	o.section("Problems", u.Problems)
	if o.section("Held deletions", u.Held); len(u.Held) > 0 {
		o.put("  To delete them: " + v.Command("approve "+u.Name))
	}
	o.section("Changes that wait", u.Gated.Changes)
	o.section("Notes", slices.Concat(u.Notes, u.Notices))
	rows, honoured := [][]string{{"KIND", "NAMESPACE", "NAME", "HEALTH", "REVISION", "DETAIL"}}, []string{}
	for _, obj := range u.Objects {
		detail := cmp.Or(obj.Reason, obj.Source)
		if obj.Paused != "" {
			detail = "paused " + obj.Paused
		}
		rows = append(rows, []string{obj.Kind, cmp.Or(obj.Namespace, "-"), obj.Name, string(obj.Health), revision(obj.Revision), detail})
		if len(obj.Honoured) > 0 {
			honoured = append(honoured, obj.String()+": "+strings.Join(obj.Honoured, ", "))
		}
	}
	if len(u.Objects) > 0 {
		o.heading("Objects")
		o.table("  ", rows)
	}
	o.section("Not shown", u.Unseen)
	o.section("Other tools' annotations in force", honoured)
	var drifts, fetched []string
	for _, d := range u.Drifts[max(len(u.Drifts)-5, 0):] {
		drifts = append(drifts, d.String())
	}
	for _, f := range u.Fetched {
		fetched = append(fetched, fmt.Sprint(f.URL, " ", f.Chart, " ", f.Version, " ", f.Digest))
	}
	o.section("Latest drift", drifts)
	o.section("Fetched", fetched)
	o.section("Passed over", u.Skipped)
}
