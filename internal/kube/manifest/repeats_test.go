package manifest_test

import (
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

var pod = object.ID{Kind: "Pod", Name: "p"}

func withEnv(items string) []byte { return []byte(`{"spec":{"containers":[{"env":[` + items + `]}]}}`) }

func TestAVariableThatNeedsAnEarlierValueFromIsRefused(t *testing.T) {
	const first = `{"name":"A","valueFrom":{}},`
	if _, _, err := manifest.Normalize(pod, withEnv(first+`{"name":"A","value":"a"},{"name":"B","value":"$(A)"}`)); err != nil {
		t.Errorf("a reference to the last one gave %v", err)
	}
	if _, _, err := manifest.Normalize(pod, withEnv(first+`{"name":"A","value":"$(A):b"}`)); err == nil || !strings.Contains(err.Error(), "another name") {
		t.Errorf("a reference to the first one gave %v", err)
	}
}

func FuzzDropRepeats(f *testing.F) {
	f.Add(withEnv(`{"name":"A","value":"$$"},{"name":"A","value":"$(A)"},{"name":["A"]},{"name":["A"]},null,1`))
	f.Add([]byte(`{"metadata":{"finalizers":["a","a",{},{}]},"ports":[{"containerPort":1},{"containerPort":1.0,"protocol":"TCP"}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		obj := manifest.Parse(content)
		_ = manifest.DropRepeats(pod, obj) // Even with an error, none is left.
		if left := manifest.Repeats(pod, obj); len(left) > 0 {
			t.Errorf("%v is still repeated", left)
		}
	})
}
