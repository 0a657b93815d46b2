package yamldoc

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/object"
)

func TestALenientDocumentIsReadAsByHelmsLibrary(t *testing.T) {
	const anchors = "a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\n"
	for text, repeats := range map[string]int{
		"a: {b: 1}\nc: 2\na: {d: 3}":                1,
		anchors + "c: {p: 3, <<: *a}":               0,
		anchors + "c: {<<: *a, p: 3}":               0,
		anchors + "c: {<<: *a, p: 3, p: 4}":         1,
		anchors + "c: {<<: [*a, *b]}":               0,
		anchors + "c: {<<: *a, <<: *b}":             0,
		"{y: 1, 'n': 2, Off: 3, 0x10: 4, 1.50: 5}":  0,
		"{a: yes, b: 'no', c: 2030-01-01, d: 0o17}": 0,
	} {
		documents, err := Parse("values.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		noticed := 0
		value, err := documents[0].Lenient(func(object.Position) { noticed++ }).Value(documents[0].Root)
		have, _ := json.Marshal(value)
		want, _ := yaml.YAMLToJSON([]byte(text))
		if string(have) != string(want) || noticed != repeats {
			t.Errorf("%q gives %s with %d repeats (%v), want %s with %d", text, have, noticed, err, want, repeats)
		}
	}
}
