package render

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

func FuzzManifests(f *testing.F) {
	for _, seed := range []string{
		"apiVersion: v1\nkind: A\nmetadata: &m {name: a}\nb: {<<: *m}\n---\n", `{"apiVersion": "v1", "kind": "List", "items": [{}]}`, "\xff\xfea\x00", "<<<<<<< a\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		manifests, _, err := parse.Manifests("a.yaml", content, parse.AsWritten)
		if err != nil && !strings.HasPrefix(err.Error(), "a.yaml") {
			t.Errorf("the error has no place: %v", err)
		}
		for _, m := range manifests {
			if !json.Valid(m.JSON) || m.ID.Kind == "" {
				t.Errorf("%q is no object", m.JSON)
			}
		}
	})
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"https://example.com/a/b.git//c?ref=v1", "git@example.com:a/b/c", "github.com/a/b/c", "ssh://git@example.com:22/a/_git/b/c", "http://example.com/a.yaml"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reference string) {
		found, err := ParseTarget(reference)
		for _, url := range []string{found.File.URL, found.Repository.URL} {
			if a, invalid := address.Parse(url); err == nil && url != "" && invalid == nil && a.IsLocal() {
				t.Errorf("%q would read the local path %q", reference, url)
			}
		}
	})
}
