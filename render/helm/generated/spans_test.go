package generated

import (
	"strings"
	"testing"
)

func FuzzSpans(f *testing.F) {
	f.Add("db://u:x7Yz@h", "db://u:bbbb@h", "db://u:cccc@h", "db://u:live@other")
	f.Fuzz(func(t *testing.T, text, a, b, live string) {
		for _, s := range spansOf(text, a, b) {
			if found, ok := s.find(live); !strings.HasPrefix(text[s.start:], s.text) || ok && !strings.Contains(live, found) {
				t.Errorf("the span %+v finds %q", s, found)
			}
		}
	})
}
