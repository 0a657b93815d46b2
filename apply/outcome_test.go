package apply

import (
	"testing"

	"github.com/holdfast-gitops/holdfast/object"
)

func TestARenderThatIsUsedAgainHasItsNewContent(t *testing.T) {
	for name, change := range map[string]func(*Render){
		"manifests": func(r *Render) { r.Manifests = []object.Manifest{{JSON: []byte(`{"b":2}`)}} },
		"namespace": func(r *Render) { r.Namespace = "other" },
	} {
		r := &Render{Revision: "same", Manifests: []object.Manifest{{JSON: []byte(`{"a":1}`)}}}
		before := r.complete("")
		if r.complete("") != before {
			t.Errorf("%s: an unchanged render is another target", name)
		}
		change(r)
		if r.complete("").Fingerprint() == before.Fingerprint() {
			t.Errorf("%s: the change is lost", name)
		}
	}
}
