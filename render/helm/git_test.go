package helm

import (
	"strings"
	"testing"
)

func FuzzParseGitRepository(f *testing.F) {
	for _, seed := range []string{"git+https://example.com/a/b@charts/c?ref=v1&sparse=0", "git+ssh://git@example.com/a/b.git@", "git+file:///etc@x", "git+://"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		target, err := parseGitRepository(written)
		if scheme, _, _ := strings.Cut(strings.ToLower(target.Repository.URL), "://"); err == nil && scheme != "https" && scheme != "http" && scheme != "ssh" {
			t.Errorf("%q is fetched from %s", written, target.Repository.URL)
		}
	})
}
