// Package yamldoc parses YAML and JSON files as people save them. Its errors
// name file and line, and never quote a value.
package yamldoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Document is one non-empty document of a file.
type Document struct {
	File string
	Root *yaml.Node

	expanded *expansion
	onRepeat func(object.Position)
}

// At returns the place of one of the document's nodes.
func (d Document) At(node *yaml.Node) object.Position {
	return object.Position{File: d.File, Line: node.Line}
}

// Clean returns a YAML or JSON file as stricter parsers need it. Lines stay in place.
func Clean(content []byte) []byte {
	text := prose.Decode(content)
	if json.Valid(text) {
		text = jsonAsYAML(text)
	}
	if bytes.Contains(text, []byte("\r")) {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return text
}

// Parse returns the documents in a file.
func Parse(file string, content []byte) (documents []Document, err error) {
	if err := checkWhole(file, content); err != nil {
		return nil, err
	}
	for document, err := range Each(file, content) {
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// Each is Parse for a file that may be large: it holds one document at a time. An error comes last.
func Each(file string, content []byte) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		text := Clean(content)
		if err := cmp.Or(CheckPointer(file, text), checkMarkers(file, text), CheckSize(file, text)); err != nil {
			yield(Document{}, err)
			return
		}
		expanded := &expansion{}
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
			var node yaml.Node
			err := decoder.Decode(&node)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(Document{}, syntaxError(file, text, err))
				return
			}
			if root := node.Content[0]; root.ShortTag() != "!!null" && !yield(Document{File: file, Root: root, expanded: expanded}, nil) {
				return
			}
		}
	}
}

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|>{7}) `)

// CheckPointer returns an error if content is what Git LFS leaves in a file's place.
func CheckPointer(file string, content []byte) error {
	if bytes.HasPrefix(content, []byte("version https://git-lfs.")) {
		return files.Errorf(object.Position{File: file, Line: 1}, "this is a Git LFS pointer, not the file itself")
	}
	return nil
}

func checkMarkers(file string, text []byte) error {
	if !bytes.Contains(text, []byte("<<<<<<< ")) && !bytes.Contains(text, []byte(">>>>>>> ")) {
		return nil
	}
	if match := conflictMarker.FindIndex(text); match != nil {
		return files.Errorf(object.Position{File: file, Line: lineAt(text, match[0])}, "unresolved merge conflict")
	}
	return nil
}

func lineAt(text []byte, offset int) int {
	return bytes.Count(text[:offset], []byte("\n")) + 1
}

var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u....|\\.`)

// jsonAsYAML rewrites the little that JSON allows and the YAML parser does not:
// tabs between tokens, escaped slashes and surrogate pairs. Lines stay in place.
func jsonAsYAML(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	return jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		var decoded string
		if (len(escape) > 2 || escape[1] == '/') && json.Unmarshal([]byte(`"`+string(escape)+`"`), &decoded) == nil {
			quoted := strconv.QuoteToASCII(decoded)
			return []byte(quoted[1 : len(quoted)-1])
		}
		return escape
	})
}

var (
	parserMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

func syntaxError(file string, text []byte, err error) error {
	problem := err.Error()
	if match := parserMessage.FindStringSubmatch(problem); match != nil {
		problem = match[2]
	}
	// The anchor's name may be an unquoted password that begins with "*".
	if unknownAnchor.MatchString(problem) {
		problem = "an alias names no anchor; quote a value that begins with *"
	}
	line, content := faultyLine(text, err)
	if indent := content[:len(content)-len(bytes.TrimLeft(content, " \t"))]; bytes.Contains(indent, []byte("\t")) {
		problem = "a tab is used for indentation"
	}
	if bytes.Contains(content, []byte("\u00a0")) {
		problem += "; this line has a no-break space, which YAML does not take for a space"
	}
	return files.Errorf(object.Position{File: file, Line: line}, "invalid YAML: %s", problem)
}

// faultyLine finds the first line with which the text fails as it does whole.
// The parser's own number is often that of the enclosing block, or missing.
func faultyLine(text []byte, whole error) (int, []byte) {
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	good, bad := 0, len(ends)-1
	for bad-good > 1 {
		if middle := (good + bad) / 2; firstError(text[:ends[middle]]).Error() == whole.Error() {
			bad = middle
		} else {
			good = middle
		}
	}
	return bad, text[ends[good]:ends[bad]]
}

func firstError(text []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(&yaml.Node{}); err != nil {
			return err
		}
	}
}
