package generated

import (
	"fmt"
	"regexp"
	"strings"
)

// maxSpan is the longest repetition that a regular expression may have.
const maxSpan = 1000

// span is a secret inside a longer text, such as the password in a URL.
type span struct {
	text  string
	start int
	// before and after are the rest of its line, as far as the next secret.
	before, after        string
	startsLine, endsLine bool
	whole                bool
}

// spansOf finds the secrets in text by where its two samples differ. It returns
// none if the samples do not line up with it.
func spansOf(text, a, b string) []span {
	if len(a) != len(b) {
		return nil
	}
	ranges := differences(a, b)
	if len(ranges) == 1 && ranges[0][0] == 0 && strings.Trim(a[ranges[0][1]:], "=\n") == "" {
		return []span{{text: text, whole: true}}
	}
	if len(text) != len(a) {
		return nil
	}
	spans := make([]span, len(ranges))
	for i, r := range ranges {
		lineStart, lineEnd := strings.LastIndex(a[:r[0]], "\n")+1, r[1]+strings.Index(a[r[1]:]+"\n", "\n")
		from, to := lineStart, lineEnd
		if i > 0 {
			from = max(from, ranges[i-1][1])
		}
		if i+1 < len(ranges) {
			to = min(to, ranges[i+1][0])
		}
		spans[i] = span{text: text[r[0]:r[1]], start: r[0], before: a[from:r[0]], after: a[r[1]:to], startsLine: from == lineStart, endsLine: to == lineEnd}
	}
	return spans
}

// differences returns whole words, since two hashes can begin alike by chance,
// and joins those that one hyphen divides, as in a UUID.
func differences(a, b string) (ranges [][2]int) {
	for i := 0; i < len(a); i++ {
		if a[i] == b[i] {
			continue
		}
		start, end := i, i+1
		for start > 0 && isAlphanumeric(a[start-1]) {
			start--
		}
		for end < len(a) && isAlphanumeric(a[end]) {
			end++
		}
		if n := len(ranges); n > 0 && (start <= ranges[n-1][1] || a[ranges[n-1][1]:start] == "-") {
			ranges[n-1][1] = end
		} else {
			ranges = append(ranges, [2]int{start, end})
		}
		i = end - 1
	}
	return ranges
}

func isAlphanumeric(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }

// find returns what stands in the span's place in live. The text on one side of
// it may have changed, or else its own length. It accepts only a single match.
func (s span) find(live string) (string, bool) {
	if s.whole {
		return live, true
	}
	before, after := regexp.QuoteMeta(s.before), regexp.QuoteMeta(s.after)
	if s.startsLine {
		before = "^" + before
	}
	if s.endsLine {
		after += `\r?$`
	}
	edgeBefore, edgeAfter := before, after
	if s.before != "" && s.after != "" {
		edgeBefore, edgeAfter = regexp.QuoteMeta(s.before[len(s.before)-1:]), regexp.QuoteMeta(s.after[:1])
	}
	secret := fmt.Sprintf("(.{%d})", min(len(s.text), maxSpan))
	for _, pattern := range []string{before + secret + after, before + secret + edgeAfter, edgeBefore + secret + after, before + `(\S+)` + after} {
		if expression, err := regexp.Compile("(?m)" + pattern); err == nil {
			if matches := expression.FindAllStringSubmatch(live, 2); len(matches) == 1 {
				return matches[0][1], true
			}
		}
	}
	return "", false
}
