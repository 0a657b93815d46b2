package yamldoc

import (
	"bytes"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/object"
)

// These bound memory. Parsing takes about 200 bytes a value for one document at a time,
// and many objects are decoded at once while they are applied.
const (
	maxFileValues     = 2_000_000
	maxDocumentValues = 500_000
	maxObjectValues   = 100_000
)

// Limits far above real manifests, which stop a circular anchor or a
// "billion laughs" document.
const (
	maxDepth        = 200
	maxAliasedNodes = 500_000
	maxAliasedBytes = 32 << 20
)

// CheckSize refuses YAML or JSON that would take too much memory to parse.
func CheckSize(file string, text []byte) error {
	if len(text) <= maxDocumentValues {
		return nil
	}
	var inFile, inDocument int
	number, document := 0, object.Position{File: file}
	for line := range bytes.Lines(text) {
		number++
		if isSeparator(line) {
			inDocument, document.Line = 0, number
		}
		marks := countMarks(line)
		inFile, inDocument = inFile+marks, inDocument+marks
		if inDocument > maxDocumentValues {
			return files.Errorf(document, "one document holds more than the limit of %d values; split it", maxDocumentValues)
		}
	}
	if inFile > maxFileValues {
		return files.Errorf(object.Position{File: file}, "it holds more than the limit of %d values; split it", maxFileValues)
	}
	return nil
}

func isSeparator(line []byte) bool {
	return bytes.HasPrefix(line, []byte("---")) && (len(line) == 3 || line[3] <= ' ')
}

// countMarks counts the characters of which every value needs one.
func countMarks(line []byte) (marks int) {
	for i, c := range line {
		// YAML also ends a line with some characters beyond ASCII.
		isSpaced := i+1 == len(line) || line[i+1] <= ' ' || line[i+1] == '"' || line[i+1] > '~'
		if c == ',' || c == '[' || c == '{' || isSpaced && (c == '-' || c == ':' || c == '?') {
			marks++
		}
	}
	return marks
}

// CheckObject refuses a decoded object that is too deep or too large, whichever tool has made it.
func CheckObject(fields map[string]any) error {
	values, depth := measure(fields)
	if depth > maxDepth {
		return fmt.Errorf("is nested more than %d levels deep", maxDepth)
	}
	if values > maxObjectValues {
		return fmt.Errorf("holds more than the limit of %d values", maxObjectValues)
	}
	return nil
}

// measure returns how many values are inside one, and how far down they go.
func measure(value any) (values, depth int) {
	add := func(child any) {
		inside, below := measure(child)
		values, depth = values+1+inside, max(depth, 1+below)
	}
	switch v := value.(type) {
	case map[string]any:
		for _, child := range v {
			add(child)
		}
	case []any:
		for _, child := range v {
			add(child)
		}
	}
	return values, depth
}
