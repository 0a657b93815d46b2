package charts

import (
	"bytes"
	"testing"
)

func FuzzIndex(f *testing.F) {
	f.Add([]byte("apiVersion: v1\nentries:\n  a:\n  - version: 1.0.0\n    urls: [a.tgz]\n  b:\n  - version: 2.0.0\ngenerated: now\n"))
	f.Fuzz(func(t *testing.T, index []byte) {
		if charts, err := chartsIn(bytes.NewReader(index), "a"); err == nil && len(charts) == 0 {
			t.Errorf("no version and no error")
		}
	})
}
