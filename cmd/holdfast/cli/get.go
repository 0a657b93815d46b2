package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

func getCommand() *cobra.Command {
	var t target
	var f format
	cmd := &cobra.Command{
		Use:               "get UNIT",
		Short:             "Show a unit with its problems, and its objects down to their pods",
		Example:           "  holdfast get web\n  holdfast get web -o yaml",
		Args:              oneArg("a unit; holdfast status lists them"),
		ValidArgsFunction: t.completeUnit,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, view, unit, err := t.load(cmd, args[0])
			if err != nil {
				return err
			}
			detail := view.Detail(unit, client.Inventory(cmd.Context(), view, unit))
			return show(cmd, f, detail, func(o output) { printUnit(o, detail) })
		},
	}
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

// recentMoments is how much of a unit's history and drift is shown beside the rest.
const recentMoments = 5

func printUnit(o output, u control.Detail) {
	state, health := standing(u.Status, u.Heartbeat)
	o.fields("Unit", u.Name, "Heartbeat", lives[u.Heartbeat.Life], "State", state, "Health", health, "Message", u.Message, "Source", origin(u.Status),
		"Applied", commitOf(u, u.AppliedRevision), "Attempted", commitOf(u, strings.TrimPrefix(u.AttemptedRevision, u.AppliedRevision)), "Last healthy", commitOf(u, u.HealthyRevision),
		"Depends on", strings.Join(u.Settings.DependsOn, ", "), "Needed by", prose.List(u.Dependants, 20),
		"Declared by", u.Settings.Declared(), "Declares", strings.Join(u.Children, ", "))
	o.section("Problems", u.Problems)
	o.section("Held deletions", u.Held)
	for _, gated := range []record.Gated{u.GatedEarlier, u.Gated} {
		o.section("Changes that wait, from "+revision(gated.Revision), changesOf(gated))
	}
	o.section("Notes", slices.Concat(u.Notes, u.Notices))
	printObjects(o, u.Objects)
	o.section("Not shown", u.Unseen)
	o.section("Drift that stands", prose.Texts(u.Standing))
	o.section("Latest drift", prose.Texts(u.Drifts[max(len(u.Drifts)-recentMoments, 0):]))
	var fetched []string
	for _, f := range u.Fetched {
		fetched = append(fetched, fmt.Sprint(f.URL, " ", f.Chart, " ", f.Version, " ", f.Digest))
	}
	o.section("Fetched", fetched)
	o.section("Passed over", u.Skipped)
	if len(u.Timeline) > 0 {
		o.heading("Latest history")
		o.table("  ", historyRows(u.Timeline[max(len(u.Timeline)-recentMoments, 0):]))
	}
	o.section("What you can run", u.Commands)
}

// commitOf adds a commit's subject and author, if the history has them.
func commitOf(u control.Detail, revision string) string {
	for _, past := range u.History {
		if past.Revision == revision && past.Subject != "" {
			return fmt.Sprintf("%s (%s, by %s)", revision, past.Subject, past.Author)
		}
	}
	return revision
}

func changesOf(gated record.Gated) []string {
	if more := gated.Count - len(gated.Changes); more > 0 {
		return append(slices.Clip(gated.Changes), fmt.Sprintf("and %d more, which holdfast diff shows", more))
	}
	return gated.Changes
}

// objectTable gathers the rows of a tree of objects, and what is too long for a row.
type objectTable struct {
	rows                       [][]string
	causes, warnings, honoured []string
}

func printObjects(o output, objects []control.Object) {
	if len(objects) == 0 {
		return
	}
	t := objectTable{rows: [][]string{{"KIND", "NAMESPACE", "NAME", "HEALTH", "REVISION", "DETAIL"}}}
	for _, obj := range objects {
		t.add(obj, 0)
	}
	o.heading("Objects")
	o.table("  ", t.rows)
	// A terminal cuts the last column.
	if o.width > 0 {
		o.section("Causes", t.causes)
	}
	o.section("Newest warnings", t.warnings)
	o.section("Other tools' annotations in force", t.honoured)
}

func (t *objectTable) add(obj control.Object, depth int) {
	detail := cmp.Or(obj.Reason, obj.Source)
	if obj.Paused != "" {
		detail = "paused " + obj.Paused
	}
	t.rows = append(t.rows, []string{strings.Repeat(". ", depth) + obj.Kind, cmp.Or(obj.Namespace, "-"), obj.Name, string(obj.Health), revision(obj.Revision), detail})
	if obj.Health != object.Healthy && len(obj.Owned) == 0 {
		t.causes = append(t.causes, obj.String()+": "+obj.Reason)
	}
	for _, w := range obj.Warnings {
		t.warnings = append(t.warnings, fmt.Sprintf("%s: %s, %s ago: %s", obj.ID, w.Reason, age(w.Time.Format(time.RFC3339)), w.Message))
	}
	if len(obj.Honoured) > 0 {
		t.honoured = append(t.honoured, obj.String()+": "+strings.Join(obj.Honoured, ", "))
	}
	for _, child := range obj.Owned {
		t.add(child, depth+1)
	}
	if obj.MoreOwned > 0 {
		t.rows = append(t.rows, []string{fmt.Sprintf("%sand %d more", strings.Repeat(". ", depth+1), obj.MoreOwned)})
	}
}
