package lint

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
)

var (
	answerComment = regexp.MustCompile(`(?:^|\s)#\s*holdfast:\s*ok(?:\s+(.*?))?\s*$`)
	leadingPlace  = regexp.MustCompile(`^(.+?)(?::(\d+))?: `)
)

// Answers are the comments "# holdfast: ok" in a tree. By itself, one answers the notices about its own line, or
// the next that has more than a comment. With a text after it, it answers those that contain the text.
type Answers struct {
	tree   render.Tree
	byFile map[string][]answer
}

type answer struct {
	// first and last are the lines that it covers.
	first, last int
	text        string
}

// NewAnswers reads no file yet.
func NewAnswers(tree render.Tree) Answers { return Answers{tree, map[string][]answer{}} }

// Cover reports whether a notice is answered in the file that it begins with, or by its text in one of some others.
func (a Answers) Cover(notice string, others ...string) bool {
	if place := leadingPlace.FindStringSubmatch(notice); place != nil {
		line, _ := strconv.Atoi(place[2]) // A notice without one is about the first.
		line = max(line, 1)
		if slices.ContainsFunc(a.in(place[1]), func(one answer) bool { return one.text == "" && one.first <= line && line <= one.last }) {
			return true
		}
		others = append(slices.Clip(others), place[1])
	}
	return slices.ContainsFunc(others, func(file string) bool {
		return slices.ContainsFunc(a.in(file), func(one answer) bool { return one.text != "" && strings.Contains(notice, one.text) })
	})
}

func (a Answers) in(file string) []answer {
	if _, isRead := a.byFile[file]; !isRead {
		content, _ := a.tree.Read(file) // A notice may be about a chart, which has no file here.
		a.byFile[file] = parseAnswers(string(prose.Decode(content)))
	}
	return a.byFile[file]
}

func parseAnswers(content string) (all []answer) {
	lines := strings.Split(content, "\n")
	isBlank := func(number int) bool {
		line := strings.TrimSpace(lines[number-1])
		return line == "" || line == "---" || strings.HasPrefix(line, "#")
	}
	for i, line := range lines {
		if found := answerComment.FindStringSubmatch(line); found != nil {
			one := answer{first: i + 1, last: i + 1, text: found[1]}
			for one.last < len(lines) && isBlank(one.last) {
				one.last++
			}
			all = append(all, one)
		}
	}
	return all
}
