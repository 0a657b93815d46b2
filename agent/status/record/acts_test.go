package record

import (
	"fmt"
	"testing"
)

func TestAnActNamesOnlyWhoSignedIt(t *testing.T) {
	last := Requests{By: "ada", Signed: "1 holdfast.dev/suspend"}
	for name, c := range map[string]struct {
		now  Requests
		want string
	}{
		"the same person again":  {Requests{Pin: "last-healthy", By: "ada", Signed: "2 holdfast.dev/pin"}, "[sent back to the last healthy render, by ada]"},
		"by hand, with a name":   {Requests{Suspend: true, SuspendReason: "x", By: "bo", Signed: last.Signed}, "[suspended (x), by bo]"},
		"by hand, without":       {Requests{Suspend: true, By: "ada", Signed: last.Signed}, "[suspended, by an annotation that names nobody]"},
		"two people in one look": {Requests{Suspend: true, FreezeUntil: "forever", By: "bo", Signed: "2 holdfast.dev/freeze-until"}, "[suspended, by an annotation that names nobody frozen, by bo]"},
		"only a sync":            {Requests{SyncRequested: "1", By: "bo", Signed: "2 holdfast.dev/sync-requested"}, "[]"},
	} {
		if have := fmt.Sprint(c.now.ActsSince(last, Record{})); have != c.want {
			t.Errorf("%s: have %s, want %s", name, have, c.want)
		}
	}
}
