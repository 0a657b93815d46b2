package desired

import (
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// Stores hold these values, so they must never change.
func TestDigestsOfFormat1(t *testing.T) {
	a, b := object.Manifest{JSON: []byte(`{"a":1}`)}, object.Manifest{JSON: []byte(`{"b":2}`)}
	if have := manifest.Digest(a.JSON); have != "015abd7f5cc57a2dd94b7590f04ad808" {
		t.Errorf("a manifest's digest is %s", have)
	}
	for _, manifests := range [][]object.Manifest{{a, b}, {b, a}} {
		if have := (&Render{Namespace: "shop", Manifests: manifests}).Fingerprint(); have != "97773a0fa182f67b308b7f41acabe328" {
			t.Errorf("a render's fingerprint is %s", have)
		}
	}
}
