// Package vars substitutes variables inside parsed strings, so that a value
// can change neither its own type nor the structure around it.
package vars

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

const (
	// maxGrowth bounds what substitution may add to one object, and maxTotalGrowth to all of a unit's.
	maxGrowth      = 4 << 20
	maxTotalGrowth = 16 << 20
	// maxAdvised bounds the unknown names for which a near one is sought, since each is compared with all variables.
	maxAdvised = 100
)

var (
	// "$$" is matched so that it is passed over whole. A default may hold a reference.
	reference  = regexp.MustCompile(`\$\$|\$\{([A-Za-z_][\w.-]*)(?::([=-])((?:[^{}]|\$\{[^{}]*\})*?))?(?:\s*\|\s*(number|boolean|string))?\}`)
	identifier = regexp.MustCompile(`^\w+$`)
	number     = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
)

// Set is a unit's variables.
type Set struct {
	Values map[string]string
	// Strict makes a name without a value or a default an error.
	Strict bool
	// Partial is set when some values could not be read, so that no name is known to be wrong.
	Partial bool
	// Always has Envsubst run even with no variable.
	Always bool

	growth int
	// meant has the variable that each unknown name is nearly, if any.
	meant map[string]string
}

// Growth returns how many bytes Apply has put in so far.
func (s *Set) Growth() int { return s.growth }

// Finding is something to say about a reference. It never holds a value.
type Finding struct {
	// Name is the variable's.
	Name string
	Text string
}

func (f *Finding) Error() string { return "${" + f.Name + "} " + f.Text }

// Apply returns a JSON value with the references in its strings and keys
// replaced, and what looks like a mistake. An error is a *Finding.
func (s *Set) Apply(value any) (any, []Finding, error) {
	p := &pass{Set: s}
	value = p.value(value)
	if p.err != nil {
		return nil, nil, p.err
	}
	return value, p.findings, nil
}

// Text is a whole value that a variable gives, without a type.
type Text struct {
	// Path has the keys that lead to it. The place of an item in a list is "[]".
	Path []string
	// Name is the variable's.
	Name, Value string
}

// Texts returns those in a value that is still to be substituted.
func (s *Set) Texts(value any, path ...string) (found []Text) {
	switch value := value.(type) {
	case string:
		match := reference.FindStringSubmatch(value)
		if match == nil || match[0] != value || match[1] == "" || match[4] != "" {
			return nil
		}
		if text, isKnown := (&pass{Set: s}).resolve(match); isKnown && text != value {
			return []Text{{Path: slices.Clone(path), Name: match[1], Value: text}}
		}
	case []any:
		for _, item := range value {
			found = append(found, s.Texts(item, append(path, "[]")...)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, s.Texts(value[key], append(path, key)...)...)
		}
	}
	return found
}

type pass struct {
	*Set
	added    int
	seen     map[string]bool
	findings []Finding
	err      *Finding
}

func (p *pass) fail(name, format string, args ...any) {
	if p.err == nil {
		p.err = &Finding{Name: name, Text: fmt.Sprintf(format, args...)}
	}
}

func (p *pass) value(value any) any {
	switch value := value.(type) {
	case string:
		return p.scalar(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = p.value(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, written := range slices.Sorted(maps.Keys(value)) {
			key := p.text(written)
			if _, taken := value[key]; key != written && (taken || fields[key] != nil) {
				p.fail(reference.FindStringSubmatch(written)[1], "makes a key that is already there")
			}
			fields[key] = p.value(value[written])
		}
		return fields
	default:
		return value
	}
}

// scalar gives a string another type if all of it is a reference that asks for one.
func (p *pass) scalar(text string) any {
	if !strings.Contains(text, "${") {
		return text
	}
	match := reference.FindStringSubmatch(text)
	if match == nil || match[0] != text || match[4] == "" {
		return p.text(text)
	}
	name, kind := match[1], match[4]
	value, ok := p.resolve(match)
	p.grow(name, value)
	if ok && kind == "string" {
		return value
	}
	switch value = strings.TrimSpace(value); {
	case !ok && p.Partial:
		return text
	case !ok:
		p.fail(name, "has no value")
	case kind == "number" && number.MatchString(value):
		return json.Number(value)
	case kind == "boolean" && (value == "true" || value == "false"):
		return value == "true"
	default:
		p.fail(name, "is not a %s", kind)
	}
	return text
}

func (p *pass) text(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	p.noteEnvsubstForms(text)
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		match := reference.FindStringSubmatch(written)
		if match[1] == "" || p.err != nil {
			return written
		}
		if match[4] != "" {
			p.fail(match[1], "can be a %s only where it is the whole value", match[4])
		}
		value, ok := p.resolve(match)
		p.grow(match[1], value)
		if !ok {
			return written
		}
		return value
	})
}

func (p *pass) grow(name, value string) {
	p.added += len(value)
	p.growth += len(value)
	switch {
	case p.added > maxGrowth:
		p.fail(name, "makes the object larger than the limit of %d MiB", maxGrowth>>20)
	case p.growth > maxTotalGrowth:
		p.fail(name, "and the unit's other references add more than the limit of %d MiB", maxTotalGrowth>>20)
	}
}

// resolve leaves an unknown ${name:-default} alone: scripts are full of them.
func (p *pass) resolve(match []string) (value string, ok bool) {
	name, operator, fallback := match[1], match[2], match[3]
	value, known := p.Values[name]
	if !known {
		p.unknown(name, operator == "=")
	}
	if value == "" && (operator == "=" || known && operator == "-") {
		return p.text(fallback), true
	}
	return value, known
}

func (p *pass) unknown(name string, hasDefault bool) {
	advice := ""
	if !p.seen[name] {
		if nearest := p.nearest(name); nearest != "" {
			advice = "; did you mean ${" + nearest + "}?"
			p.findings = append(p.findings, Finding{Name: name, Text: "is not a variable" + advice})
		}
		if p.seen == nil {
			p.seen = map[string]bool{}
		}
		p.seen[name] = true
	}
	if p.Strict && !p.Partial && !hasDefault && (advice != "" || identifier.MatchString(name)) {
		p.fail(name, "is not a variable%s", advice)
	}
}

func (s *Set) nearest(name string) string {
	if _, isSought := s.meant[name]; isSought || len(s.meant) == maxAdvised {
		return s.meant[name]
	}
	nearest, edits := prose.Nearest(name, slices.Sorted(maps.Keys(s.Values)))
	if edits > min(len(nearest)/3, 2) {
		nearest = ""
	}
	if s.meant == nil {
		s.meant = map[string]string{}
	}
	s.meant[name] = nearest
	return nearest
}

// NameIn returns the variable that an error of Apply is about.
func NameIn(err error) string {
	if finding, ok := errors.AsType[*Finding](err); ok {
		return finding.Name
	}
	return ""
}
