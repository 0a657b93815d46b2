package release_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

func recordOf(t testing.TB, content string) []byte {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte(content)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
}

func TestNext(t *testing.T) {
	own := release.Release{ChartVersion: "1.0.0", Version: "1.0.0", Content: "c", Values: "v", Revision: 3, IsUpgrade: true, IsInstalled: true, Rerun: "earlier"}
	unfinished := release.Release{ChartVersion: "1.0.0", Version: "1.0.0", Content: "old", Revision: 1}
	helms := func(revision int, status, version string) release.Release {
		const form = `{"version": %d, "info": {"status": %q}, "chart": {"metadata": {"version": %q}}}`
		record, err := release.ReadRecord(recordOf(t, fmt.Sprintf(form, revision, status, version)))
		if err != nil {
			t.Fatal(err)
		}
		record.Values = "v"
		return record.Release
	}
	for name, c := range map[string]struct {
		last                         release.Release
		version, values, rerun, want string
	}{
		"new":                  {release.Release{}, "1.0.0", "v", "", "1 false 1.0.0 "},
		"unchanged":            {own, "1.0.0", "v", "", "3 true 1.0.0 "},
		"other values":         {own, "1.0.0", "w", "", "4 true 1.0.0 "},
		"rerun":                {own, "1.0.0", "v", "now", "4 true 1.0.0 "},
		"unfinished install":   {unfinished, "1.0.0", "v", "", "1 false 1.0.0 "},
		"lost store":           {release.Numbered(7), "1.0.0", "v", "", "7 true 1.0.0 adopted"},
		"adopted":              {helms(1, "deployed", "1.0.0"), "1.0.0", "v", "", "1 false 1.0.0 adopted"},
		"Flux's suffix":        {helms(2, "deployed", "1.0.0+4fda46fd8c4e"), "1.0.0", "v", "", "2 true 1.0.0+4fda46fd8c4e adopted"},
		"another build":        {helms(2, "deployed", "1.0.0+a"), "1.0.0+b", "v", "", "3 true 1.0.0+b inherited"},
		"adopted and upgraded": {helms(2, "deployed", "1.0.0+4fda46fd8c4e"), "1.1.0", "v", "", "3 true 1.1.0 inherited"},
		"Helm's has failed":    {helms(2, "failed", "1.0.0"), "1.0.0", "v", "", "3 true 1.0.0 "},
		"Helm's never began":   {helms(1, "pending-install", "1.0.0"), "1.0.0", "v", "", "1 false 1.0.0 "},
	} {
		next := release.Next(c.last, release.Release{ChartVersion: c.version, Content: "c", Values: c.values, Rerun: c.rerun})
		if have := fmt.Sprintf("%d %t %s %s", next.Revision, next.IsUpgrade, next.Version, next.Origin); have != c.want {
			t.Errorf("%s: have %q, want %q", name, have, c.want)
		}
	}
}

func FuzzReadRecord(f *testing.F) {
	f.Add(`{"version": 2, "config": null, "manifest": "---\n# Source: a/templates/b.yaml\nkind: Job\nmetadata: {name: c}\n---\n[\n"}`)
	f.Fuzz(func(t *testing.T, content string) {
		record, err := release.ReadRecord(recordOf(t, content))
		if err == nil && len(record.Names) > len(record.Objects) {
			t.Errorf("%d names for %d objects", len(record.Names), len(record.Objects))
		}
	})
}
