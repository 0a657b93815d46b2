package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
)

// load connects, reads the records, and checks that a unit is there.
func (t *target) load(cmd *cobra.Command, unit string, others ...string) (*control.Client, control.View, control.Status, error) {
	client, err := t.client()
	if err != nil {
		return nil, control.View{}, control.Status{}, err
	}
	view, err := client.Load(cmd.Context(), append(others, unit)...)
	if err != nil {
		return nil, view, control.Status{}, err
	}
	if view.Heartbeat.Why != "" {
		sayTo(cmd.ErrOrStderr())("warning: %s", view.Heartbeat.Why)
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
				return watchStatus(cmd, client, f, view)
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

// standing returns a record's state and health, in words that claim no more than the heartbeat allows.
func standing(s control.Status, heartbeat control.Heartbeat) (state, health string) {
	state, health = string(s.State), string(s.Health)
	switch {
	case state == "":
		return "-", cmp.Or(health, "-")
	case heartbeat.IsDead():
		return "was " + state, health
	case heartbeat.Life == control.CannotTell:
		return state + "?", health + "?"
	default:
		return state, health
	}
}

var lives = map[control.Life]string{control.Stopped: "stopped", control.Removed: "removed", control.CannotTell: "cannot tell"}

func statusRow(s control.Status, heartbeat control.Heartbeat) []string {
	at := revision(s.AppliedRevision)
	if s.AttemptedRevision != s.AppliedRevision && s.AttemptedRevision != "" {
		at += " -> " + revision(s.AttemptedRevision)
	}
	state, health := standing(s, heartbeat)
	return []string{s.Name, state, health, at, s.Message}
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
	row := statusRow(v.Agent, v.Heartbeat)
	if v.HidesAgent() {
		row = make([]string, len(row))
	}
	o.fields("Agent", v.Namespace+"/"+v.Agent.Name, "Version", v.Agent.Settings.Version, "Cluster", v.Agent.Settings.ClusterName, "Heartbeat", lives[v.Heartbeat.Life], "Source", origin(v.Agent),
		"State", row[1], "Health", row[2], "Revision", row[3], "Message", row[4], "Last drift", v.Agent.Drift)
	rows := [][]string{statusHeader}
	for depth, u := range v.ByParent() {
		u.Name = strings.Repeat(". ", depth) + u.Name
		rows = append(rows, statusRow(u, v.Heartbeat))
	}
	o.put("")
	switch {
	case v.Scope == control.OwnRecords:
		o.table("", rows)
		o.put("\nThese are the units whose records you may read.")
	case v.Agent.State == "":
		o.put("It has not reported yet. Is its pod running?")
	case len(v.Units) == 0:
		o.put("It has no units yet.")
	default:
		o.table("", rows)
	}
}

// watchStatus prints the table, and then each row that changes.
func watchStatus(cmd *cobra.Command, client *control.Client, f format, first control.View) error {
	w := &statusWatch{cmd: cmd, format: f, last: first}
	err := client.Watch(cmd.Context(), control.Watcher{See: w.see, Lost: w.lost})
	if errors.Is(cmd.Context().Err(), context.Canceled) {
		return nil
	}
	return err
}

type statusWatch struct {
	cmd    *cobra.Command
	format format
	last   control.View
	// shown has the rows by name, once the table is out.
	shown map[string][]string
}

func (w *statusWatch) lost(err error) {
	v := w.last
	v.Heartbeat = control.Unfelt(err)
	w.see(v)
}

// see is done once nobody reads the output.
func (w *statusWatch) see(v control.View) (done bool) {
	if v.Heartbeat != w.last.Heartbeat && v.Heartbeat.Why != "" {
		sayTo(w.cmd.ErrOrStderr())("warning: %s", v.Heartbeat.Why)
	}
	agent := v.Agent
	agent.Name = "(agent)"
	before, changed := w.shown, [][]string{}
	w.last, w.shown = v, map[string][]string{}
	for _, s := range append(slices.Clip(v.Units), agent) {
		w.shown[s.Name] = statusRow(s, v.Heartbeat)
		if !slices.Equal(w.shown[s.Name], before[s.Name]) {
			changed = append(changed, statusRow(s, v.Heartbeat))
		}
	}
	for name := range before {
		if w.shown[name] == nil {
			changed = append(changed, []string{name, "(removed)"})
		}
	}
	if len(changed) == 0 {
		return false
	}
	if w.format.name == "yaml" {
		newOutput(w.cmd).put("---")
	}
	err := show(w.cmd, w.format, v, func(o output) {
		if before == nil {
			printStatus(o, v)
		} else {
			o.alignedWith(append(slices.Collect(maps.Values(w.shown)), statusHeader), "", changed)
		}
	})
	return err != nil
}
