package application

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/holdfast-gitops/holdfast/object"
)

func TestAPlaceholderIsFoundAnywhereInAnEncodedValue(t *testing.T) {
	for value, want := range map[string]bool{"<path:kv/db#password>": true, "postgres://app:<path:kv/db#password>@db": true, "a <path> of #1": false} {
		encoded := fmt.Appendf(nil, `{"data": {"a": "no base64", "url": %q}}`, base64.StdEncoding.EncodeToString([]byte(value)))
		if have := hasPlaceholder(object.Manifest{ID: object.ID{Kind: "Secret"}, JSON: encoded}); have != want {
			t.Errorf("%s has one: %t", value, have)
		}
	}
}
