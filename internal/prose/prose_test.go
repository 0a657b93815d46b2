package prose

import (
	"slices"
	"strings"
	"testing"
)

func TestLineIsOneSafeLineThatKeepsBothEnds(t *testing.T) {
	if have := Line(" a\r\n\x1b[31mb\u202e\xff ", 100); have != "a [31mb ?" {
		t.Errorf("have %q", have)
	}
	if have := Line("place "+strings.Repeat("é", 100)+" cause", 30); have != "place … cause" {
		t.Errorf("have %q", have)
	}
	if have := Line(strings.Repeat("é", 100), 20); have != "ééé … ééé" {
		t.Errorf("have %q", have)
	}
}

func TestList(t *testing.T) {
	for n, want := range []string{"", "a", "a and b", "a, b and c", "a, b, c and 1 more"} {
		if have := List([]string{"a", "b", "c", "d"}[:n], 3); have != want {
			t.Errorf("have %q, want %q", have, want)
		}
	}
}

func TestLineCutsBetweenWords(t *testing.T) {
	words := strings.Fields("the quick brown foxes jumped over seventeen lazy dogs yesterday")
	for limit := 25; limit < 60; limit++ {
		for _, word := range strings.Fields(Line(strings.Join(words, " "), limit)) {
			if word != "…" && !slices.Contains(words, word) {
				t.Errorf("at %d it leaves %q", limit, word)
			}
		}
	}
}
