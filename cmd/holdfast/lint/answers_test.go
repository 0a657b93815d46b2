package lint

import (
	"strings"
	"testing"
)

func FuzzAnswers(f *testing.F) {
	for _, seed := range []string{"# holdfast: ok", "a: b # holdfast: ok Secret a\r\n", "# holdfast: ok\n\n---\n# more\nkind: A"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, a := range parseAnswers(content) {
			if lines := strings.Count(content, "\n") + 1; a.first < 1 || a.last < a.first || a.last > lines || a.text != strings.Trim(a.text, " \r") {
				t.Errorf("%+v in %d lines", a, lines)
			}
		}
	})
}
