package diff

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// maxComment leaves room within the 65,536 characters of a comment on GitHub. The others keep one part from taking it all.
const (
	maxComment = 60_000
	maxSection = 2_000
	maxList    = 6_000
	maxDiff    = 6_000
)

// Summary counts the changes by action.
func (r Report) Summary() string {
	var actions, parts []string
	counts := map[string]int{}
	for _, c := range r.Changes {
		if counts[c.Action]++; counts[c.Action] == 1 {
			actions = append(actions, c.Action)
		}
	}
	for _, action := range actions {
		parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
	}
	if settings := r.linesOn(Setting); len(settings) > 0 {
		parts = append(parts, prose.Count(len(settings), "setting"))
	}
	if len(r.Problems) > 0 {
		parts = append(parts, prose.Count(len(r.Problems), "problem"))
	}
	if len(r.Drift) > 0 {
		parts = append(parts, prose.Count(len(r.Drift), "object")+" with drift that holdfast sync UNIT --force undoes")
	}
	if len(parts) == 0 {
		parts = []string{"no differences"}
	}
	if len(r.Skipped) > 0 {
		parts = append(parts, prose.Count(len(r.Skipped), "unit")+" not compared")
	}
	if doubtful := slices.DeleteFunc(slices.Clone(r.Plans), Plan.IsClear); len(doubtful) > 0 {
		parts = append(parts, fmt.Sprintf("no clear answer from %d of %s", len(doubtful), prose.Count(len(r.Plans), "cluster")))
	}
	return strings.Join(parts, ", ")
}

// waits completes the title of a change that the agent would not make at once.
var waits = map[record.Reason]string{
	record.ReasonSuspended: "once it is resumed", record.ReasonPinned: "once it is unpinned", record.ReasonRolledBack: "once it is retried",
	record.ReasonApproval: "once it is approved", record.ReasonFrozen: "once the freeze ends", record.ReasonWindow: "once a window opens",
	record.ReasonPromotion: "once it is promoted", record.ReasonPruneHeld: "once the held deletions are approved",
}

// Title is a change on one line.
func (c Change) Title() string {
	unit := "unit " + c.Unit
	if c.WaitsFor != "" {
		unit += ", " + cmp.Or(waits[c.WaitsFor], "after other units")
	}
	return prose.Line(strings.TrimSuffix(fmt.Sprintf("%s %s (%s): %s", c.Action, c.Object, unit, c.Why), ": "), 2000)
}

// Markdown has all text from manifests inside fences, in which nothing is markup.
func (r Report) Markdown() string {
	text := "### Holdfast: " + r.Summary() + "\n" + list("Problems", r.Problems, maxList)
	for _, section := range r.Lead() {
		text += list(section.Title, section.Lines, maxSection)
	}
	text += list("Drift", r.Drift, maxSection) + list("Not compared", r.Skipped, maxSection) + list("Notices", r.Notices, maxSection)
	changes, versions := r.Folded()
	var titles []string
	for _, c := range changes {
		titles = append(titles, c.Title())
	}
	text += list("Changes", appendNew(titles, versions), maxList)
	slices.SortStableFunc(changes, func(a, b Change) int { return a.rank() - b.rank() })
	omitted := 0
	for _, c := range changes {
		if block := fenced("diff", "# "+c.Title()+"\n"+shortened(c.Diff)); c.Diff != "" && len(text)+len(block) <= maxComment {
			text += block
		} else if c.Diff != "" {
			omitted++
		}
	}
	if omitted > 0 {
		text += fmt.Sprintf("\nFor length, this leaves out %s. Run `holdfast diff` to see all.\n", prose.Count(omitted, "diff"))
	}
	return text
}

// rank gives the room first to what runs, and last to whole objects and to schemas.
func (c Change) rank() int {
	switch {
	case c.Object.GroupKind() == kinds.CRD:
		return 3
	case c.Action != "update":
		return 2
	case kinds.IsWorkload(c.Object):
		return 0
	default:
		return 1
	}
}

func shortened(diff string) string {
	if len(diff) <= maxDiff {
		return diff
	}
	end := strings.LastIndex(diff[:maxDiff], "\n") + 1
	return diff[:end] + "# and " + prose.Count(strings.Count(diff[end:], "\n"), "more line") + "\n"
}

func list(title string, lines []string, room int) string {
	if len(lines) == 0 {
		return ""
	}
	var text string
	for i, line := range lines {
		if len(text) > room {
			text += "and " + prose.Count(len(lines)-i, "other") + "\n"
			break
		}
		text += prose.Line(line, 600) + "\n"
	}
	return "\n**" + title + "**\n" + fenced("text", text)
}

var backticks = regexp.MustCompile("`+")

func fenced(language, text string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	return "\n" + fence + language + "\n" + text + fence + "\n"
}
