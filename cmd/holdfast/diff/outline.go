package diff

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/plans"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Section is a titled list.
type Section struct {
	Title string
	Lines []string
}

// mostNamed bounds the objects or units in one line.
const mostNamed = 4

// risky are the actions that come first, with their titles.
var risky = []struct{ action, title string }{
	{"refuse", "Would be refused"}, {"remove", "Deleted"}, {"delete", "Deleted"}, {"hold", "Deletion held for approval"},
	{"recreate", "Deleted and created again"}, {"release", "No longer managed"},
}

var topics = []struct {
	Topic
	title string
}{{Setting, "Settings"}, {Chart, "Charts"}, {Image, "Images"}, {Schema, "CRDs that take less"}, {Rights, "RBAC that widens"}, {Restart, "Pods that restart"}}

// Lead returns what a reviewer must not miss, worst first.
func (r Report) Lead() (sections []Section) {
	add := func(title string, lines []string) {
		if len(lines) > 0 {
			sections = append(sections, Section{title, lines})
		}
	}
	var answers []string
	for _, p := range r.Plans {
		answers = append(answers, p.lines()...)
	}
	add("What the clusters say", answers)
	changes, _ := r.Folded()
	for _, risk := range risky {
		var lines []string
		for _, c := range changes {
			if c.Action == risk.action {
				lines = append(lines, strings.TrimPrefix(c.Title(), c.Action+" "))
			}
		}
		add(risk.title, lines)
	}
	for _, topic := range topics {
		add(topic.title, r.linesOn(topic.Topic))
	}
	return sections
}

// linesOn says each thing once, with all that it is true of.
func (r Report) linesOn(topic Topic) (lines []string) {
	var texts []string
	subjects, units := map[string][]string{}, map[string][]string{}
	for _, h := range r.Highlights {
		if h.Topic != topic {
			continue
		}
		text := h.Text
		if topic == Restart {
			text = path.Base(h.Unit)
		}
		if units[text] == nil {
			texts = append(texts, text)
		}
		units[text], subjects[text] = appendNew(units[text], h.Unit), appendNew(subjects[text], h.Subject)
	}
	for _, text := range texts {
		where, what := "unit "+inBrief(units[text]), prose.List(subjects[text], mostNamed)
		switch topic {
		case Restart:
			text = what
		case Rights, Schema:
			text = what + " " + text
		}
		lines = append(lines, fmt.Sprintf("%s (%s)", text, where))
	}
	return lines
}

// inBrief names a unit once, if the same is meant in several clusters.
func inBrief(units []string) string {
	var clusters []string
	for _, unit := range units {
		if len(units) == 1 || path.Base(unit) != path.Base(units[0]) {
			return prose.List(units, mostNamed)
		}
		clusters = append(clusters, path.Base(path.Dir(unit)))
	}
	return path.Base(units[0]) + " in " + prose.List(clusters, mostNamed)
}

func appendNew(all []string, one string) []string {
	if one == "" || slices.Contains(all, one) {
		return all
	}
	return append(all, one)
}

// Folded returns one change for all clusters that have the same, and a line for those of version labels alone.
func (r Report) Folded() (changes []Change, versions string) {
	type key struct{ title, diff string }
	places, onlyVersions := map[key]int{}, 0
	var units [][]string
	for _, c := range r.Changes {
		if c.Brief != nil {
			c.Diff = *c.Brief
		}
		if c.Brief != nil && c.Diff == "" && c.Action == "update" {
			onlyVersions++
			continue
		}
		same := c
		same.Unit = path.Base(c.Unit)
		k := key{same.Title(), c.Diff}
		if _, isKnown := places[k]; !isKnown {
			places[k], changes, units = len(changes), append(changes, c), append(units, nil)
		}
		units[places[k]] = append(units[places[k]], c.Unit)
	}
	for i := range changes {
		changes[i].Unit = inBrief(units[i])
	}
	if onlyVersions > 0 {
		versions = "only version labels or descriptions change in " + prose.Count(onlyVersions, "object")
	}
	return changes, versions
}

// IsClear reports whether the cluster has answered for all that changes, and would refuse nothing.
func (p Plan) IsClear() bool {
	return p.Missing+p.Failure == "" && len(p.Problems)+len(p.Skipped) == 0 && !slices.ContainsFunc(p.Steps, func(s plans.Step) bool { return s.Action == rehearsal.Refuse || s.Unchecked != "" })
}

func (p Plan) lines() (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, p.Cluster+" "+fmt.Sprintf(format, args...)) }
	if p.Missing != "" {
		say("gave no plan: %s", p.Missing)
		return lines
	}
	if p.Failure != "" {
		say("could not make a plan: %s", p.Failure)
		return lines
	}
	verbs := map[rehearsal.Action]string{
		rehearsal.Refuse: "refuse", rehearsal.Remove: "delete", rehearsal.Hold: "hold the deletion of", rehearsal.Recreate: "recreate",
		rehearsal.Release: "stop managing", rehearsal.Postpone: "put off the deletion of",
	}
	var ordinary int
	var unchecked []string
	for _, s := range p.Steps {
		switch {
		case s.Unchecked != "" && s.Action == rehearsal.Remove:
			say("would delete %s (unit %s), unless a guard holds it: %s", s.Object, s.Unit, s.Unchecked)
		case verbs[s.Action] != "":
			say("%s", strings.TrimSuffix(fmt.Sprintf("would %s %s (unit %s): %s", verbs[s.Action], s.Object, s.Unit, s.Why), ": "))
		case s.Unchecked != "":
			unchecked = append(unchecked, s.Object.String())
		default:
			ordinary++
		}
	}
	for _, problem := range p.Problems {
		say("would fail: %s", problem)
	}
	for _, skipped := range p.Skipped {
		say("has no plan for %s", skipped)
	}
	for _, wait := range p.Waits {
		say("would have unit %s wait for %s", wait.Unit, wait.For)
	}
	if len(unchecked) > 0 {
		say("made no dry run of %s", prose.List(unchecked, mostNamed))
	}
	switch base := prose.Revision(p.Base); {
	case p.Omitted > 0:
		say("accepts %s on %s, and left %s out of its answer", prose.Count(ordinary, "change"), base, prose.Count(p.Omitted, "more change"))
	case ordinary > 0:
		say("accepts %s on %s", prose.Count(ordinary, "change"), base)
	case len(lines) == 0:
		say("would change nothing on %s", base)
	}
	return lines
}
