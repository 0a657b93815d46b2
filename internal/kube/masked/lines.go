package masked

import (
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	gitdiff "github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// hunks returns a unified diff without its header. The library that formats it gives up early on a long file, so git's finds the edits.
func hunks(before, after string) string {
	var edits []udiff.Edit
	at := 0
	for _, part := range gitdiff.DoWithTimeout(before, after, 10*time.Second) {
		switch part.Type {
		case diffmatchpatch.DiffInsert:
			edits = append(edits, udiff.Edit{Start: at, End: at, New: part.Text})
			continue
		case diffmatchpatch.DiffDelete:
			edits = append(edits, udiff.Edit{Start: at, End: at + len(part.Text)})
		}
		at += len(part.Text)
	}
	unified, _ := udiff.ToUnified("a", "b", before, edits, udiff.DefaultContextLines) // The edits are of that text.
	_, text, _ := strings.Cut(unified, "+++ b\n")
	return text
}
