package limits

import (
	"strings"
	"testing"

	"github.com/gobwas/glob"
)

func TestGlobAgreesWithArgoCDsLibrary(t *testing.T) {
	patterns := []string{"", "*", "**", "team-*", "*-prod", "team-?", "{a,team-*}", "[a-c]*", "[!t]*", "[at]*", "a.b", `a\*`, "[", "https://h/*", "https://h/**", "*/*.yaml"}
	texts := []string{"a", "a.b", "axb", "a*", "team-a", "team-a-prod", "https://h/a", "https://h/a/b", "a/b.yaml"}
	for _, separators := range [][]rune{nil, {'/'}} {
		for _, pattern := range patterns {
			oracle, err := glob.Compile(pattern, separators...)
			for _, text := range texts {
				if want := err == nil && oracle.Match(text); Glob(pattern, text, separators...) != want {
					t.Errorf("%q on %q with the separators %q: want %t", pattern, text, separators, want)
				}
			}
		}
	}
}

// With backtracking, this test does not end.
func TestGlobEndsOnManyWildcards(t *testing.T) {
	if Glob(strings.Repeat("*a?", 3000)+"b", strings.Repeat("a", 253)) {
		t.Error("it matches")
	}
}
