package vars

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzApply(f *testing.F) {
	for _, seed := range []string{"${a}", "${b:=${a}} $$ ${c:-d}", "${a|number}", "${a[@]}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = (&Set{Values: map[string]string{"a": "1"}, Strict: true}).Apply(map[string]any{text: text, "1": 1})
		(&Set{Values: map[string]string{"a": "1"}}).EnvsubstAll([][]byte{[]byte(strconv.Quote(text))})
		// Without a value, a default or a type there is nothing to replace.
		if have, _, err := (&Set{}).Apply(text); !strings.Contains(text, ":=") && !strings.Contains(text, "|") && (err != nil || have != text) {
			t.Errorf("%q becomes %q, %v", text, have, err)
		}
	})
}
