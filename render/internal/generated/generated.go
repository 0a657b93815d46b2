// Package generated keeps the values that a chart makes up, such as passwords
// and certificates, from changing each time it is rendered.
//
// A chart is rendered for real, and again with samples in place of chance. A
// field that differs is generated. Its sample is its recipe, which changes only
// with what else goes into the field. A generated field keeps its live value
// until its recipe changes, and a password inside it is kept even then.
package generated

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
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

// Live returns an object as the cluster has it, or nil.
type Live func(object.Manifest) (json.RawMessage, error)

// Keep returns the real objects with their generated fields as they are live,
// and a sentence for each field whose change had to be left out.
func Keep(r Renders, live Live) (kept []object.Manifest, notices []string, err error) {
	k := &keeper{known: map[string]string{}}
	steady, a, b := index(r.Steady), index(r.A), index(r.B)
	for _, m := range r.Real {
		if steady[m.ID] == nil {
			k.newNames = append(k.newNames, m.ID.Name)
		}
	}
	subjects := map[int]*subject{}
	for i, m := range r.Real {
		if steady[m.ID] == nil || bytes.Equal(m.JSON, steady[m.ID]) && bytes.Equal(m.JSON, a[m.ID]) {
			continue
		}
		s := newSubject(m, flatten(steady[m.ID]), flatten(a[m.ID]), flatten(b[m.ID]))
		if len(s.fields) == 0 {
			continue
		}
		current, err := live(m)
		if err != nil {
			return nil, nil, err
		}
		s.setLive(current)
		subjects[i] = s
		for _, f := range s.fields {
			k.learn(f)
		}
	}
	kept = slices.Clone(r.Real)
	for _, i := range slices.Sorted(maps.Keys(subjects)) {
		for _, f := range subjects[i].fields {
			if !k.settle(f) {
				notices = append(notices, fmt.Sprintf("%s: %s holds a generated secret that could not be told from the rest, so the field stays as it is; set that secret in the values", kept[i].ID, f.path))
			}
		}
		if kept[i].JSON, err = subjects[i].encode(); err != nil {
			return nil, nil, err
		}
	}
	return kept, notices, nil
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
		if found, ok := live.leaves[f.path]; ok && found.text != "" {
			f.live, f.liveRecipe = &found, recipes[short(f.path)]
		}
	}
}

// encode puts the recipes on the object, so that they last as long as its values do.
func (s *subject) encode() (json.RawMessage, error) {
	pairs := make([]string, len(s.fields))
	for i, f := range s.fields {
		pairs[i] = short(f.path) + "=" + f.recipe
	}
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
	case f.live != nil && !f.isChanged() && (f.liveRecipe != "" || !f.hasSecret()):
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
	if f.live != nil && len(spans) == 1 && spans[0].text == f.text {
		f.set(f.live.value)
		return true
	}
	text, complete := f.text, len(spans) > 0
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
