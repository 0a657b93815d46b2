// Package prose shapes the sentences that people read in status and logs.
package prose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// List joins items as "a, b and c", naming at most limit of them.
func List(items []string, limit int) string {
	switch n := len(items); {
	case n > limit:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), n-limit)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	default:
		return strings.Join(items, "")
	}
}

// Count returns "1 object" or "2 objects".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// longestWord is the most that a cut gives up to stay between words.
const longestWord = 80

// Line turns text from anywhere into one line of at most limit bytes, without
// control characters. It cuts from the middle, because an error names its
// place first and its cause last, and between words unless one is very long.
func Line(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), isGap), " ")
	if len(text) <= limit {
		return text
	}
	const ellipsis = " … "
	half := (limit - len(ellipsis)) / 2
	head, tail := text[:half], text[len(text)-half:]
	if gap := strings.LastIndexByte(text[:half+1], ' '); gap > 0 && half-gap <= longestWord {
		head = text[:gap]
	}
	if gap := strings.IndexByte(text[len(text)-half-1:], ' '); gap >= 0 && gap <= longestWord {
		tail = tail[gap:]
	}
	return strings.ToValidUTF8(head+ellipsis+tail, "")
}

func isGap(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// Nearest returns the known word with the fewest edits from word, and their
// number. Letter case does not count.
func Nearest(word string, known []string) (nearest string, edits int) {
	for _, candidate := range known {
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); nearest == "" || d < edits {
			nearest, edits = candidate, d
		}
	}
	return nearest, edits
}

// Meant returns the known word that word is most likely a slip for, or "" if all are far off.
func Meant(word string, known []string) string {
	nearest, edits := Nearest(word, known)
	if edits > max(1, (len(word)+1)/3) {
		return ""
	}
	return nearest
}

// Hint ends a sentence about an unknown word: with the one that was meant, or else with those that there are.
func Hint(word string, known []string) string {
	const mostListed = 40
	if meant := Meant(word, known); meant != "" {
		return "; the nearest is " + meant
	}
	if len(known) == 0 || len(known) > mostListed {
		return ""
	}
	return "; the known ones are " + List(slices.Sorted(slices.Values(known)), mostListed)
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b.
func distance(a, b string) int {
	// The work is the product of the lengths, and nobody mistypes a word that long.
	const longest = 256
	if a != b && max(len(a), len(b)) > longest {
		return max(len(a), len(b))
	}
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, row[j]+1, last[j+1]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// Revision shortens a commit's hash or a digest.
func Revision(revision string) string {
	revision = strings.TrimPrefix(revision, "sha256:")
	return revision[:min(len(revision), 7)]
}

// IsRevision reports whether text is a revision, or enough of it.
func IsRevision(text, revision string) bool {
	text = strings.TrimPrefix(strings.ToLower(text), "sha256:")
	return len(text) >= 7 && strings.HasPrefix(strings.TrimPrefix(revision, "sha256:"), text)
}

// Decode returns a file as UTF-8 without a byte order mark. Content without such
// a mark is returned as it is.
func Decode(content []byte) []byte {
	text, _, err := transform.Bytes(textunicode.BOMOverride(encoding.Nop.NewDecoder()), content)
	if err != nil {
		return content
	}
	return text
}

// EscapeControls writes as \uXXXX the characters that steer a terminal, but for
// tabs and line feeds.
func EscapeControls(text []byte) (escaped []byte) {
	for _, r := range string(text) {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// Texts returns each item as it prints.
func Texts[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}

// Span writes a time as people do: 1h, and not 1h0m0s.
func Span(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Elapsed is Span in whole minutes, or seconds at first, since each change of a message costs a write.
func Elapsed(d time.Duration) string {
	if d >= time.Minute {
		d = d.Truncate(time.Minute)
	}
	return Span(d.Truncate(time.Second))
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord returns text as one word of a POSIX shell's command line.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
