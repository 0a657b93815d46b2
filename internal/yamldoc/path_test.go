package yamldoc

import "testing"

const service = `metadata:
  labels:
    a: b
    a.b/c: d
spec:
  ports:
  - port: 80
    name: web
  - port: 443
    nameless: tls
`

func TestFollow(t *testing.T) {
	documents, err := Parse("a.yaml", []byte(service))
	if err != nil {
		t.Fatal(err)
	}
	type found struct {
		line    int
		isField bool
	}
	for path, want := range map[string]found{
		`.spec.ports[port=443,protocol="TCP"].nameless`: {10, true},
		"spec.ports[0].name":                            {8, true},
		"spec.ports[1].name":                            {9, false},
		"spec.ports[2].name":                            {6, false},
		".metadata.labels.a.b/c":                        {4, true},
		"metadata.labels[a.b/c]":                        {4, true},
		"status":                                        {1, false},
	} {
		if node, isField := Follow(documents[0].Root, path); (found{node.Line, isField}) != want {
			t.Errorf("%s is at %d (%t), want %v", path, node.Line, isField, want)
		}
	}
}

func FuzzFollow(f *testing.F) {
	f.Add(service, `.spec.ports[port=443,protocol="TCP"].nameless`)
	f.Add("&a [*a]", "[0][0]]")
	f.Fuzz(func(t *testing.T, text, path string) {
		documents, _ := Parse("a.yaml", []byte(text))
		for _, d := range documents {
			if node, _ := Follow(d.Root, path); node == nil {
				t.Error("there is no node")
			}
		}
	})
}
