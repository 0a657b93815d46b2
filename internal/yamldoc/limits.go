package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// These bound memory. Parsing takes about 200 bytes a value for one document at a time,
// and many objects are decoded at once while they are applied.
const (
	maxFileValues     = 2_000_000
	maxDocumentValues = 500_000
	maxObjectValues   = 100_000
	// maxObjectText is above the 3 MiB that an API server takes in one request.
	maxObjectText = 4 << 20
)

// Limits far above real manifests, which stop a circular anchor or a
// "billion laughs" document.
const (
	maxDepth        = 200
	maxAliasedNodes = 500_000
	maxAliasedBytes = 32 << 20
)

// ErrTooLarge is in the error for too many values.
var ErrTooLarge = errors.New("more than the limit")

// CheckSize refuses YAML or JSON that would take too much memory to parse, a document at a time.
func CheckSize(file string, text []byte) error {
	if len(text) <= maxDocumentValues {
		return nil
	}
	var inFile, inDocument int
	number, document := 0, object.Position{File: file}
	for line := range bytes.Lines(withoutStrings(text)) {
		number++
		if isSeparator(line) {
			inDocument, document.Line = 0, number
		}
		values := CountValues(line)
		inFile, inDocument = inFile+values, inDocument+values
		if inDocument > maxDocumentValues {
			return tooLarge(document, "one document", maxDocumentValues)
		}
	}
	if inFile > maxFileValues {
		return tooLarge(object.Position{File: file}, "it", maxFileValues)
	}
	return nil
}

// checkWhole is for a file whose documents are all held at once.
func checkWhole(file string, content []byte) error {
	if len(content) <= maxDocumentValues {
		return nil
	}
	if CountValues(withoutStrings(prose.Decode(content))) > maxDocumentValues {
		return tooLarge(object.Position{File: file}, "it", maxDocumentValues)
	}
	return nil
}

func tooLarge(at object.Position, what string, limit int) error {
	return files.Errorf(at, "%s holds %w of %d values (in YAML, commas in text count too); split it", what, ErrTooLarge, limit)
}

// withoutStrings empties those of JSON. Where YAML's strings end, only a parser can tell.
func withoutStrings(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	var rest []byte
	for i := 0; i < len(text); i++ {
		if rest = append(rest, text[i]); text[i] != '"' {
			continue
		}
		for i++; text[i] != '"'; i++ {
			if text[i] == '\\' {
				i++
			}
		}
	}
	return rest
}

func isSeparator(line []byte) bool {
	return bytes.HasPrefix(line, []byte("---")) && (len(line) == 3 || line[3] <= ' ')
}

// CountValues counts the characters of which every value needs one.
func CountValues(text []byte) (marks int) {
	for i, c := range text {
		// YAML also ends a line with some characters beyond ASCII.
		isSpaced := i+1 == len(text) || text[i+1] <= ' ' || text[i+1] == '"' || text[i+1] > '~'
		if c == ',' || c == '[' || c == '{' || isSpaced && (c == '-' || c == ':' || c == '?') {
			marks++
		}
	}
	return marks
}

// CheckObject refuses a decoded object that is too deep or too large, whichever tool has made it.
func CheckObject(fields map[string]any) error {
	var size extent
	size.add(fields, 0)
	switch {
	case size.depth > maxDepth:
		return fmt.Errorf("is nested more than %d levels deep", maxDepth)
	case size.values > maxObjectValues:
		return fmt.Errorf("holds %w of %d values", ErrTooLarge, maxObjectValues)
	case size.text > maxObjectText:
		return fmt.Errorf("holds %w of %d MiB", ErrTooLarge, maxObjectText>>20)
	default:
		return nil
	}
}

// extent is how many values are inside one, how far down they go, and how long their keys and texts are.
type extent struct{ values, depth, text int }

func (e *extent) add(value any, depth int) {
	e.depth = max(e.depth, depth)
	switch v := value.(type) {
	case string:
		e.text += len(v)
	case map[string]any:
		for key, child := range v {
			e.values++
			e.text += len(key)
			e.add(child, depth+1)
		}
	case []any:
		for _, child := range v {
			e.values++
			e.add(child, depth+1)
		}
	}
}
