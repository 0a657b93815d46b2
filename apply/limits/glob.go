package limits

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gobwas/glob/syntax"
	"github.com/gobwas/glob/syntax/ast"
)

// Glob matches a text: * stops only at the separators, and a faulty pattern matches nothing.
// The library's own matcher backtracks without bound, and a regular expression does not.
func Glob(pattern, text string, separators ...rune) bool {
	if !strings.ContainsAny(pattern, `*?[]{}\`) {
		return pattern == text
	}
	tree, err := syntax.Parse(pattern)
	if err != nil {
		return false
	}
	anyOne := "."
	if len(separators) > 0 {
		anyOne = class(true, literal(string(separators)))
	}
	isMatch, _ := regexp.MatchString("(?s)^"+expression(tree, anyOne)+"$", text) // With an error it is false.
	return isMatch
}

func expression(node *ast.Node, anyOne string) string {
	var parts []string
	for _, child := range node.Children {
		parts = append(parts, expression(child, anyOne))
	}
	switch value := node.Value.(type) {
	case ast.Text:
		return literal(value.Text)
	case ast.List:
		return class(value.Not, literal(value.Chars))
	case ast.Range:
		return class(value.Not, literal(string(value.Lo))+"-"+literal(string(value.Hi)))
	}
	switch node.Kind {
	case ast.KindSingle:
		return anyOne
	case ast.KindAny:
		return anyOne + "*"
	case ast.KindSuper:
		return ".*"
	case ast.KindAnyOf:
		return "(?:" + strings.Join(parts, "|") + ")"
	default:
		return strings.Join(parts, "")
	}
}

func class(isNegated bool, members string) string {
	if isNegated {
		return "[^" + members + "]"
	}
	return "[" + members + "]"
}

// literal has a form that means the same in a class and outside.
func literal(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		fmt.Fprintf(&escaped, `\x{%x}`, r)
	}
	return escaped.String()
}
