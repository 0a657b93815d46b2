package yamldoc

import (
	"bytes"
	"encoding/json"
	"testing"
)

// The limits hold only if no JSON has more values than are counted.
func FuzzCountValues(f *testing.F) {
	f.Add([]byte(`{"a":[1,"x,y\\",{"b":"\"["}],"":null}`))
	f.Add([]byte(`["\u0022,", [], {}]`))
	f.Add([]byte(`a: "open`))
	f.Fuzz(func(t *testing.T, text []byte) {
		rest := withoutStrings(text)
		var value any
		if json.Unmarshal(text, &value) != nil {
			return
		}
		var size extent
		size.add(value, 0)
		if values := size.values; CountValues(rest) < values {
			t.Errorf("%d of %d values are counted in %q", CountValues(rest), values, rest)
		}
		if bytes.ContainsRune(rest, '\\') {
			t.Errorf("part of a string is left in %q", rest)
		}
	})
}
