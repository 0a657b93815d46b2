package parity

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const enoughScenarios = 60

func readManual(t *testing.T) string {
	content, err := os.ReadFile("../../docs/reference/compatibility.md")
	must(t, err)
	return string(content)
}

func scenariosOf(tool string) (all []scenario) {
	for _, of := range slices.Concat(clusters["usual"], clusters["tuned"]) {
		if of.tool == tool {
			all = append(all, of.scenarios...)
		}
	}
	return all
}

var (
	honouredRow = regexp.MustCompile("(?m)^\\| (`.*?`) \\| (?:translated|no bearing) \\|.*\\| (.*?) ?\\|$")
	lastKey     = regexp.MustCompile("(\\w+)`")
)

func TestEveryHonouredFieldNamesAScenarioThatUsesIt(t *testing.T) {
	flux, argoCD, _ := strings.Cut(readManual(t), "\n## Argo CD\n")
	for tool, text := range map[string]string{"flux": flux, "argocd": argoCD} {
		all, rows := scenariosOf(tool), honouredRow.FindAllStringSubmatch(text, -1)
		if len(all) < enoughScenarios || len(rows) == 0 {
			t.Errorf("%s has %d scenarios and %d rows", tool, len(all), len(rows))
		}
		for _, row := range rows {
			i := slices.IndexFunc(all, func(s scenario) bool { return s.Name == row[2] })
			if i < 0 {
				t.Errorf("%s: %s names no scenario, but %q", tool, row[1], row[2])
			} else if !slices.ContainsFunc(lastKey.FindAllStringSubmatch(row[1], -1), func(key []string) bool { return all[i].hasKey(key[1]) }) {
				t.Errorf("%s: the scenario %s has none of %s", tool, row[2], row[1])
			}
		}
	}
}

func (s scenario) hasKey(key string) bool {
	for _, step := range s.Steps {
		for _, content := range step.Files {
			if strings.Contains(content, `"`+key+`":`) {
				return true
			}
		}
	}
	return false
}

func TestTheManualListsEachIntendedDifference(t *testing.T) {
	shown := map[reason]bool{}
	for _, s := range slices.Concat(scenariosOf("flux"), scenariosOf("argocd")) {
		for _, step := range s.Steps {
			for _, d := range step.Differs {
				shown[d.reason] = true
			}
		}
	}
	_, list, _ := strings.Cut(readManual(t), "## Intended differences")
	list, _, _ = strings.Cut(list, "\n## ")
	for _, item := range regexp.MustCompile(`(?m)^- \*\*(.*?)[.,]?\*\*`).FindAllStringSubmatch(list, -1) {
		if !shown[reason(item[1])] {
			t.Errorf("no scenario shows that: %s", item[1])
		}
		delete(shown, reason(item[1]))
	}
	for missing := range shown {
		t.Errorf("the manual does not say: %s", missing)
	}
}
