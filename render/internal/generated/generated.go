// Package generated keeps the values that a chart makes up, such as passwords
// and certificates, from changing each time it is rendered.
//
// A chart is rendered for real, and again with samples in place of chance. A
// field that differs is generated. Its sample is its recipe, which changes only
// with what else goes into the field. A generated field keeps its live value
// until its recipe changes, and a password inside it is kept even then.
//
// A password that shows in some field can be pinned: the chart is rendered once
// more with the live one in its place, so that all it derives from that fits.
package generated

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/object"
)

// Renders are one chart's objects, rendered in several ways.
type Renders struct {
	Real []object.Manifest
	// Steady differs from Real only in having samples.
	Steady []object.Manifest
	// A and B have samples, and are rendered as if the release were not installed
	// yet. They differ from each other only in their passwords.
	A, B []object.Manifest
}

// Live returns an object as the cluster has it, or nil, and a mark for its annotation.
type Live func(object.Manifest) (current json.RawMessage, mark string, err error)

// Findings are the generated fields of a render.
type Findings struct {
	keeper
	real     []object.Manifest
	subjects map[object.ID]*subject
}

// Find compares the renders with each other, and with the cluster.
func Find(r Renders, live Live) (*Findings, error) {
	found := &Findings{keeper: keeper{known: map[string]string{}}, real: r.Real, subjects: map[object.ID]*subject{}}
	steady, a, b := index(r.Steady), index(r.A), index(r.B)
	for _, m := range r.Real {
		if steady[m.ID] == nil {
			found.newNames = append(found.newNames, m.ID.Name)
			continue
		} else if bytes.Equal(m.JSON, steady[m.ID]) && bytes.Equal(m.JSON, a[m.ID]) {
			continue
		}
		s := newSubject(m, flatten(steady[m.ID]), flatten(a[m.ID]), flatten(b[m.ID]))
		if len(s.fields) == 0 {
			continue
		}
		current, mark, err := live(m)
		if err != nil {
			return nil, err
		}
		s.setLive(current)
		found.subjects[m.ID], s.mark = s, mark
		for _, f := range s.fields {
			found.learn(f)
		}
	}
	return found, nil
}

// Pins returns, by their place among the drawn values, the passwords that are
// known: the live ones, and new ones as they were drawn.
func (found *Findings) Pins(drawn []string) map[int]string {
	pins, lost := map[int]string{}, map[int]bool{}
	for _, s := range found.subjects {
		for _, f := range s.fields {
			for _, span := range spansOf(f.text, f.a, f.b) {
				if i := slices.Index(drawn, span.text); i >= 0 && f.hasSecret() && !slices.Contains(drawn[i+1:], span.text) {
					pins[i], lost[i] = cmp.Or(found.known[span.text], span.text), lost[i] || f.live != nil && found.known[span.text] == ""
				}
			}
		}
	}
	maps.DeleteFunc(pins, func(i int, _ string) bool { return lost[i] })
	return pins
}

// Keep returns the real objects with their generated fields as they are live,
// and a sentence for each field that could not be made to fit. unpinned are the
// findings from before any password was pinned.
func (found *Findings) Keep(unpinned *Findings) (kept []object.Manifest, notices []string, err error) {
	kept = slices.Clone(found.real)
	for i, m := range kept {
		s, earlier := found.subjects[m.ID], unpinned.subjects[m.ID]
		if s == nil && earlier == nil {
			continue
		} else if s == nil {
			s = &subject{root: flatten(m.JSON).root, mark: earlier.mark}
		}
		for _, f := range s.fields {
			if !found.settle(f) {
				notices = append(notices, fmt.Sprintf("%s: %s holds a generated secret that could not be told from the rest, so the field stays as it is; set that secret in the values", m.ID, f.path))
			}
		}
		if kept[i].JSON, err = s.encode(cmp.Or(earlier, s).fields); err != nil {
			return nil, nil, err
		}
	}
	return kept, notices, nil
}

var markPattern = regexp.MustCompile(`"` + object.AnnotationGenerated + `":"[^"]*@(\w+)"`)

// MarkOf returns the mark of an object that Keep made, whatever its name has become.
func MarkOf(m object.Manifest) string {
	if match := markPattern.FindSubmatch(m.JSON); match != nil {
		return string(match[1])
	}
	return ""
}

func index(manifests []object.Manifest) map[object.ID]json.RawMessage {
	byID := make(map[object.ID]json.RawMessage, len(manifests))
	for _, m := range manifests {
		byID[m.ID] = m.JSON
	}
	return byID
}

// subject is an object with generated fields.
type subject struct {
	root   map[string]any
	fields []*field
	mark   string
}

type field struct {
	path string
	leaf
	// a and b are its samples.
	a, b string
	// live is nil if the live object lacks the field.
	live *leaf
	// liveRecipe is empty for an object that Holdfast did not make.
	recipe, liveRecipe string
}

func newSubject(m object.Manifest, steady, a, b document) *subject {
	actual := flatten(m.JSON)
	s := &subject{root: actual.root}
	for _, path := range slices.Sorted(maps.Keys(actual.leaves)) {
		f := &field{path: path, leaf: actual.leaves[path]}
		sample, paired := steady.leaves[path]
		f.a, f.b = cmp.Or(a.leaves[path].text, sample.text), b.leaves[path].text
		// A checksum of what lookup finds now was one of random values at the install.
		if paired && (f.text != sample.text || f.isAnnotation() && f.a != f.b && f.b != "") {
			f.recipe, s.fields = short(f.a), append(s.fields, f)
		}
	}
	return s
}

func short(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

func (f *field) isAnnotation() bool { return strings.Contains(f.path, "metadata.annotations.") }

func (s *subject) setLive(current json.RawMessage) {
	live, recipes := flatten(current), map[string]string{}
	for pair := range strings.FieldsSeq(live.leaves["metadata.annotations."+object.AnnotationGenerated].text) {
		path, recipe, _ := strings.Cut(pair, "=")
		recipes[path] = recipe
	}
	for _, f := range s.fields {
		path := f.path
		if list, _, isItem := strings.Cut(listItem.ReplaceAllString(path, "\x00"), "\x00"); isItem && len(recipes) > 0 && recipes[short(path)] != f.recipe {
			// Items without a name move.
			if recipes[short(path)] == "" {
				path = ""
			}
			for _, other := range slices.Sorted(maps.Keys(live.leaves)) {
				if strings.HasPrefix(other, list) && recipes[short(other)] == f.recipe {
					path = other
					break
				}
			}
		}
		if found, ok := live.leaves[path]; ok && found.text != "" {
			f.live, f.liveRecipe = &found, recipes[short(path)]
		}
	}
}

var listItem = regexp.MustCompile(`\[\d+\]`)

// encode puts the recipes on the object, so that they last as long as its values do.
func (s *subject) encode(unpinned []*field) (json.RawMessage, error) {
	recipes := map[string]string{}
	for _, f := range slices.Concat(unpinned, s.fields) {
		recipes[f.path] = short(f.path) + "=" + f.recipe
	}
	pairs := append(slices.Sorted(maps.Values(recipes)), "@"+s.mark)
	metadata, _ := s.root["metadata"].(map[string]any) // Every manifest has it.
	annotations, ok := metadata["annotations"].(map[string]any)
	if !ok {
		annotations = map[string]any{}
	}
	annotations[object.AnnotationGenerated], metadata["annotations"] = strings.Join(pairs, " "), annotations
	return json.Marshal(s.root)
}

type keeper struct {
	// known maps what was generated just now to what the cluster has in its place.
	known map[string]string
	// newNames are those of objects whose very name is generated.
	newNames []string
}

func (f *field) hasSecret() bool { return f.a != f.b && !f.isAnnotation() }
func (f *field) isChanged() bool { return f.liveRecipe != "" && f.liveRecipe != f.recipe }

// agreesWithLive reports whether the live field has all lines that are not generated.
func (f *field) agreesWithLive() bool {
	sample, live := strings.Split(f.a, "\n"), strings.Split(f.live.text, "\n")
	return !slices.ContainsFunc(strings.Split(f.text, "\n"), func(line string) bool { return slices.Contains(sample, line) && !slices.Contains(live, line) })
}

func (k *keeper) learn(f *field) {
	switch {
	case f.live == nil:
	case f.hasSecret():
		for _, s := range spansOf(f.text, f.a, f.b) {
			if found, ok := s.find(f.live.text); ok && k.known[s.text] == "" {
				k.known[s.text] = found
			}
		}
	case !f.isChanged():
		k.known[f.text] = f.live.text
	}
}

// settle gives a field its value, and reports false if that leaves a change out.
func (k *keeper) settle(f *field) bool {
	switch {
	case slices.ContainsFunc(k.newNames, func(name string) bool { return strings.Contains(f.text, name) }):
	case f.live != nil && !f.isChanged() && (f.liveRecipe != "" || !f.hasSecret() && f.agreesWithLive()):
		f.set(f.live.value)
	case !f.hasSecret():
		if known, ok := k.known[f.text]; ok && f.live == nil {
			f.set(known)
		}
	default:
		return k.splice(f)
	}
	return true
}

// splice puts the live secrets into a field that is new or has changed around them.
func (k *keeper) splice(f *field) bool {
	spans := spansOf(f.text, f.a, f.b)
	text, complete := f.text, len(spans) > 0 && (f.live == nil || !spans[0].whole)
	for _, s := range slices.Backward(spans) {
		known, ok := k.known[s.text]
		if complete = complete && ok; ok {
			text = text[:s.start] + known + text[s.start+len(s.text):]
		}
	}
	if f.live != nil && !complete {
		changed := f.isChanged()
		f.set(f.live.value)
		f.recipe = cmp.Or(f.liveRecipe, f.recipe)
		return !changed
	}
	if text != f.text {
		f.set(text)
	}
	return true
}
