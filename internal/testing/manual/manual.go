// Package manual holds parts of the docs to the code that they are made from.
package manual

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the parts of the docs that are made from code")

// Holds checks the text of a page that follows the line which ends in begin, up to the next comment.
func Holds(t *testing.T, page, begin, text string) {
	t.Helper()
	const end = "<!--"
	have, err := os.ReadFile(page)
	before, rest, hasBegin := strings.Cut(string(have), begin+"\n")
	_, after, hasEnd := strings.Cut(rest, end)
	if err != nil || !hasBegin || !hasEnd {
		t.Fatalf("%s has no place for the text: %v", page, err)
	}
	Is(t, page, before+begin+"\n"+text+"\n"+end+after)
}

// Is checks a whole file.
func Is(t *testing.T, page, want string) {
	t.Helper()
	have, _ := os.ReadFile(page) // One that is missing is out of date.
	switch {
	case *update:
		if err := os.WriteFile(page, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	case string(have) != want:
		t.Errorf("%s is out of date; run this test with -update", page)
	}
}

// Decodes reports whether a type reads the field at a path of JSON keys, which passes through lists.
func Decodes(in reflect.Type, path []string) bool {
	if len(path) == 0 {
		return true
	}
	for in.Kind() == reflect.Pointer || in.Kind() == reflect.Slice {
		in = in.Elem()
	}
	return slices.ContainsFunc(reflect.VisibleFields(in), func(f reflect.StructField) bool {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		return name == path[0] && Decodes(f.Type, path[1:])
	})
}

// Pages returns all the Markdown files that users read, below the repository's root.
func Pages(t *testing.T, root string) (pages []string) {
	t.Helper()
	for _, glob := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(root, glob)) // The globs are valid.
		if pages = append(pages, found...); found == nil {
			t.Fatalf("there is no %s", glob)
		}
	}
	return pages
}
