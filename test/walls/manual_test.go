package walls

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/manual"
)

var (
	link     = regexp.MustCompile(`\]\(([^)#\s]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInURL = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// anchorsOf names headings as GitHub does.
func anchorsOf(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(notInURL.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsLinked(t *testing.T) {
	pages, linked := manual.Pages(t, "../.."), map[string]bool{"../../README.md": true}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			linked[target], linked[filepath.Join(target, "README.md")] = true, true
			switch _, err := os.Stat(target); {
			case strings.HasPrefix(match[1], "https://"):
			case err != nil, match[2] != "" && !slices.Contains(anchorsOf(read(t, target)), match[2]):
				t.Errorf("%s has the broken link %s", page, match[0])
			}
		}
	}
	for _, page := range pages {
		if !linked[page] {
			t.Errorf("nothing links to %s", page)
		}
	}
}

func TestTroubleshootingHasEveryReason(t *testing.T) {
	page := read(t, "../../docs/troubleshooting.md")
	reasons := regexp.MustCompile(` Reason = "(\w+)"`).FindAllStringSubmatch(read(t, "../../agent/status/record/reason.go"), -1)
	for _, reason := range reasons {
		if !strings.Contains(page, "\n| `"+reason[1]+"` | ") {
			t.Errorf("it has no entry for %s", reason[1])
		}
	}
	if len(reasons) < 20 {
		t.Errorf("only %d reasons were found", len(reasons))
	}
}
