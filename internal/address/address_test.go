package address

import (
	"strings"
	"testing"
)

func TestWithin(t *testing.T) {
	prefix, _ := Parse("https://example.com/team")
	for text, want := range map[string]bool{
		"https://example.com/team/a": true, "https://u:p@EXAMPLE.com:443/team.git": true,
		"https://example.com/team-b": false, "http://example.com/team/a": false, "https://example.com.other.test/team": false,
		"https://example.com/team/../b": false, "https://example.com/team/%2e%2e/b": false, "https://example.com@other.test/team": false,
	} {
		if a, _ := Parse(text); a.Within(prefix) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("a/b?#%", "example.com/x?y")
	f.Fuzz(func(t *testing.T, noise, rest string) {
		const password = "hunter2"
		text := "https://user:" + noise + password + noise + "@" + rest
		_, err := Parse(text)
		if !strings.Contains(rest, password) && (strings.Contains(Redact(text), password) || err != nil && strings.Contains(err.Error(), password)) {
			t.Errorf("%q shows its password", text)
		}
	})
}
