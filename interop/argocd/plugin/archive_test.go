package plugin

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func FuzzUnpack(f *testing.F) {
	f.Add("link", "..", "link/outside")
	f.Add("a", "b", "../outside")
	f.Fuzz(func(t *testing.T, link, target, file string) {
		const first = `{"Dir": "."}`
		var request bytes.Buffer
		archive := tar.NewWriter(&request)
		// What the writer refuses is left out of the request.
		_ = archive.WriteHeader(&tar.Header{Name: "order", Size: int64(len(first))})
		_, _ = archive.Write([]byte(first))
		_ = archive.WriteHeader(&tar.Header{Name: link, Typeflag: tar.TypeSymlink, Linkname: target})
		_ = archive.WriteHeader(&tar.Header{Name: file})
		top := t.TempDir()
		if err := os.Mkdir(filepath.Join(top, "inside"), 0o700); err != nil {
			t.Fatal(err)
		}
		_, _ = unpack(&request, filepath.Join(top, "inside")) // Only what it leaves counts.
		if entries, err := os.ReadDir(top); err != nil || len(entries) != 1 {
			t.Errorf("beside the folder are %v, %v", entries, err)
		}
	})
}
