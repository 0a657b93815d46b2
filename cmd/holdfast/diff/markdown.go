package diff

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// maxComment leaves room within the 65,536 characters of a comment on GitHub.
const maxComment = 60_000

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
	var titles []string
	for _, c := range r.Changes {
		titles = append(titles, c.Title())
	}
	text := "### Holdfast: " + r.Summary() + "\n" + list("Problems", r.Problems) + list("Changes", titles) + list("Drift", r.Drift) + list("Not compared", r.Skipped) + list("Notices", r.Notices)
	omitted := 0
	for _, c := range r.Changes {
		if block := fenced("diff", "# "+c.Title()+"\n"+c.Diff); c.Diff != "" && len(text)+len(block) <= maxComment {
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

func list(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var text string
	for i, line := range lines {
		if len(text) > maxComment/4 {
			text += "and " + prose.Count(len(lines)-i, "other") + "\n"
			break
		}
		text += prose.Line(line, 2000) + "\n"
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
