package test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// longName returns 251 characters that do not compress.
func longName(i int) string {
	var name strings.Builder
	for part := range 4 {
		fmt.Fprintf(&name, "%x", sha256.Sum256(fmt.Append(nil, i, part)))
	}
	return name.String()[:251]
}

func TestTenThousandLongNamesFitTheStoreAndAThousandFailuresTheStatus(t *testing.T) {
	w := newIsolatedWorld(t)
	all := files{}
	for i := range 10_000 {
		file, key := fmt.Sprint("valid", i/100, ".yaml"), "key"
		if i >= 9000 {
			file, key = "invalid.yaml", "not a key"
		}
		all[file] += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%s, namespace: $NS}, data: {%s: v}}\n", longName(i), key)
	}
	w.commit(all)
	w.start()
	// The wait is for progress, so that a slow machine does not fail the test.
	for _, n := range []int{3000, 6000, 9000} {
		w.awaitField("ConfigMap/c"+longName(n-1), "data/key", "v")
	}
	w.await("root", "Failed").is("Failed", "1000 objects failed")
	w.awaitText("root", "data.problems", "and 951 others")

	var since tally
	w.restart(func() {
		w.commit(files{"invalid.yaml": "", "valid0.yaml": ""})
		since = w.tally()
	}).is("Synced")
	w.await("root", "Synced", "data.kinds", `{"ConfigMap":8900}`)
	if writes := since.managedWrites(); len(writes) != 100 {
		t.Errorf("want 100 deletions after the restart, have %d writes", len(writes))
	}
}
