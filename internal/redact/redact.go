// Package redact keeps the values of Secrets out of text that others wrote:
// the API server, admission webhooks and kustomize all quote their input.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	mask = "[redacted]"
	// A shorter value is masked only as a whole word. Masking it inside other
	// words would hide the cause, and reveal the value by what is missing.
	shortValue = 6
)

// Values is a set of secret values, in each spelling that a message may use.
type Values map[string]struct{}

// Add adds a value, whether it is plain or base64.
func (v Values) Add(value string) {
	v.addSpellings(value)
	v.addSpellings(url.QueryEscape(value))
	// Helm reads every number as a float.
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		v.addSpellings(fmt.Sprint(number))
	}
	v.addSpellings(base64.StdEncoding.EncodeToString([]byte(value)))
	if plain, err := base64.StdEncoding.DecodeString(value); err == nil && utf8.Valid(plain) {
		v.addSpellings(string(plain))
	}
}

func (v Values) addSpellings(value string) {
	for _, part := range append(strings.Split(value, "\n"), value) {
		// Punctuation alone, such as a line of a JSON file, says nothing.
		if part = strings.TrimSpace(part); len(part) < shortValue && !strings.ContainsFunc(part, isWordRune) {
			continue
		}
		asJSON, _ := json.Marshal(part) // A string always encodes.
		asGo := strconv.Quote(part)
		v[part], v[string(asJSON[1:len(asJSON)-1])], v[asGo[1:len(asGo)-1]] = struct{}{}, struct{}{}, struct{}{}
	}
}

// AddAll adds every scalar in a JSON value.
func (v Values) AddAll(value any) {
	switch value := value.(type) {
	case nil:
	case string:
		v.Add(value)
	case []any:
		for _, item := range value {
			v.AddAll(item)
		}
	case map[string]any:
		for _, item := range value {
			v.AddAll(item)
		}
	default:
		text, _ := json.Marshal(value) // A scalar that came from JSON encodes.
		v.Add(string(text))
	}
}

// AddSecret adds the values of obj if it is a Secret, and those of the copy
// that kubectl keeps in an annotation.
func (v Values) AddSecret(obj map[string]any) {
	if obj["kind"] != "Secret" {
		return
	}
	for key, value := range obj {
		// Any other key may be a misspelt "data".
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, key) {
			v.AddAll(value)
		}
	}
	metadata, _ := obj["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	if text, ok := annotations["kubectl.kubernetes.io/last-applied-configuration"].(string); ok {
		v.addSpellings(text)
		var lastApplied map[string]any
		if json.Unmarshal([]byte(text), &lastApplied) == nil {
			v.AddSecret(lastApplied)
		}
	}
}

// AddContent adds every value of an object but those that identify it.
func (v Values) AddContent(obj map[string]any) {
	metadata, _ := obj["metadata"].(map[string]any)
	v.AddAll(metadata["labels"])
	v.AddAll(metadata["annotations"])
	for key, value := range obj {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata"}, key) {
			v.AddAll(value)
		}
	}
}

// mangled matches values that a library cut short or printed as bytes, which
// no search for the value would find.
var mangled = regexp.MustCompile("`[^`]*\\.\\.\\.`|\\[\\d{1,3}( \\d{1,3}){3,}\\]|\\[\\]byte\\{[^}]*\\}")

// Text returns text with every value masked.
func (v Values) Text(text string) string {
	if len(v) == 0 {
		return text
	}
	// Longest first, so that a value inside another leaves no remains. NUL
	// stands in for the mask, which a later value could be part of.
	for _, value := range slices.SortedFunc(maps.Keys(v), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	}) {
		if len(value) < shortValue {
			text = replaceWord(text, value, "\x00")
		} else {
			text = strings.ReplaceAll(text, value, "\x00")
		}
	}
	return strings.ReplaceAll(mangled.ReplaceAllString(text, mask), "\x00", mask)
}

var base64Word = regexp.MustCompile(`[A-Za-z0-9+/]{8,}=*`)

// JSON returns a valid document with every scalar masked that holds a value.
func (v Values) JSON(document json.RawMessage) json.RawMessage {
	if len(v) == 0 {
		return document
	}
	var value any
	_ = json.Unmarshal(document, &value)
	masked, _ := json.Marshal(v.masked(value)) // It came from JSON.
	return masked
}

func (v Values) masked(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = v.masked(item)
		}
	case []any:
		for i, item := range value {
			value[i] = v.masked(item)
		}
	default:
		if text := fmt.Sprint(value); v.In(text) {
			return v.Text(text)
		}
	}
	return value
}

// In reports whether text holds any of the values.
// Words in base64 count as what they stand for.
func (v Values) In(text string) bool {
	for _, word := range base64Word.FindAllString(text, -1) {
		if plain, err := base64.StdEncoding.DecodeString(word); err == nil {
			text += "\n" + string(plain)
		}
	}
	for value := range v {
		if strings.Contains(text, value) && (len(value) >= shortValue || replaceWord(text, value, "") != text) {
			return true
		}
	}
	return false
}

func replaceWord(text, word, with string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		left, _ := utf8.DecodeLastRuneInString(out.String())
		right, _ := utf8.DecodeRuneInString(after)
		if isWordRune(left) || isWordRune(right) {
			out.WriteString(word)
		} else {
			out.WriteString(with)
		}
		text = after
	}
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Error returns err with its text masked. Callers can still branch on it with
// errors.Is and errors.As, and must not print what they unwrap.
func (v Values) Error(err error) error {
	if len(v) == 0 {
		return err
	}
	return Error(err, v.Text)
}

// Error is Values.Error with another mask.
func Error(err error, mask func(text string) string) error {
	if err == nil {
		return nil
	}
	return &maskedError{text: mask(err.Error()), cause: err}
}

type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }
