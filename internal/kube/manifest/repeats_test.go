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

func TestRepeatsThatWouldGrowWithoutBoundAreRefused(t *testing.T) {
	for item, times := range map[string]int{`{"name":"A","value":"x$(A)$(A)"},`: 60, `{"name":"A"},`: 300} {
		if _, _, err := manifest.Normalize(pod, withEnv(strings.Repeat(item, times)+`{"name":"B"}`)); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%d times %s gave %v", times, item, err)
		}
	}
}

func TestNoHostPortIsLost(t *testing.T) {
	for ports, isRefused := range map[string]bool{
		`{"containerPort":80,"hostPort":1},{"containerPort":80,"hostPort":2}`:                  true,
		`{"containerPort":80,"hostPort":1},{"containerPort":80}`:                               true,
		`{"containerPort":80},{"containerPort":80,"hostPort":1}`:                               false,
		`{"containerPort":80,"hostPort":1},{"containerPort":80,"hostPort":1}`:                  false,
		`{"containerPort":80,"hostPort":1},{"containerPort":80,"hostPort":2,"protocol":"UDP"}`: false,
	} {
		if _, _, err := manifest.Normalize(pod, []byte(`{"spec":{"containers":[{"ports":[`+ports+`]}]}}`)); (err != nil) != isRefused {
			t.Errorf("%s gave %v", ports, err)
		}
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
