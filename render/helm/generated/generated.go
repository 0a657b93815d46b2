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
//
// Noise, such as a time or a random annotation, has the release's revision in its recipe.
package generated

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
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
	// Revision is the release's, or zero if none are counted. Drawn are the random texts of Real.
	Revision int
	Drawn    []string
	// LooksUp is set if the chart asks the cluster for objects, as for its own Secret.
	LooksUp bool
}

// Live returns an object as the cluster has it, or nil, and a mark for its annotation.
type Live func(object.Manifest) (current json.RawMessage, mark string, err error)

// Findings are the generated fields of a render.
type Findings struct {
	keeper
	real     []object.Manifest
	subjects map[manifest.Identity]*subject
}

// Find compares the renders with each other, and with the cluster.
func Find(r Renders, live Live) (*Findings, error) {
	found := &Findings{keeper: keeper{known: map[string]string{}}, real: r.Real, subjects: map[manifest.Identity]*subject{}}
	steady, a, b := index(r.Steady), index(r.A), index(r.B)
	for _, m := range r.Real {
		id := manifest.IdentityOf(m)
		if steady[id] == nil {
			found.newNames = append(found.newNames, m.ID.Name)
			continue
		}
		if bytes.Equal(m.JSON, steady[id]) && bytes.Equal(m.JSON, a[id]) {
			continue
		}
		if s := newSubject(m, flatten(steady[id]), flatten(a[id]), flatten(b[id]), r.Revision > 0); len(s.fields) > 0 {
			found.subjects[id] = s
		}
	}
	found.dateNoise(r.Revision, r.Drawn)
	for _, m := range r.Real {
		s := found.subjects[manifest.IdentityOf(m)]
		if s == nil {
			continue
		}
		current, mark, err := live(m)
		if err != nil {
			return nil, err
		}
		s.setLive(current)
		s.mark = mark
		for _, f := range s.fields {
			found.learn(f)
		}
	}
	if r.LooksUp && r.Revision > 0 {
		found.followRotation()
	}
	return found, nil
}

// passwordsKey stands among an object's recipes for the passwords that its checksums were made with.
const passwordsKey = "passwords"

// followRotation lets a checksum change once the chart finds another password than it was made with.
func (found *Findings) followRotation() {
	var passwords []string
	for id, s := range found.subjects {
		for _, f := range s.fields {
			if !f.hasSecret() || id.GroupKind() != kinds.Secret {
				continue
			}
			passwords = append(passwords, cmp.Or(f.live, &f.leaf).text)
		}
	}
	slices.Sort(passwords)
	now := manifest.Short(strings.Join(passwords, " "))
	for _, s := range found.subjects {
		for _, f := range s.fields {
			if !f.isAnnotation() || f.a == f.b {
				continue
			}
			s.passwords = now
			isRotated := s.livePasswords != "" && s.livePasswords != now
			f.isLookedUp = isRotated && f.isSteady
		}
	}
}

// dateNoise has a random annotation made anew with each revision. One that only
// follows a password, as a checksum does, stays with that.
func (found *Findings) dateNoise(revision int, drawn []string) {
	var annotations, secrets []*field
	for _, s := range found.subjects {
		for _, f := range s.fields {
			if f.hasSecret() {
				secrets = append(secrets, f)
			} else if f.a != f.b && f.b != "" {
				annotations = append(annotations, f)
			}
		}
	}
	for _, f := range annotations {
		hasOwnDraw := slices.ContainsFunc(drawn, func(text string) bool {
			isSecret := slices.ContainsFunc(secrets, func(secret *field) bool { return strings.Contains(secret.text, text) })
			return strings.Contains(f.text, text) && !isSecret
		})
		if revision > 1 && (hasOwnDraw || len(secrets) == 0) {
			f.recipe = manifest.Short(fmt.Sprint(f.a, revision))
		}
	}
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
		s, earlier := found.subjects[manifest.IdentityOf(m)], unpinned.subjects[manifest.IdentityOf(m)]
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

func index(manifests []object.Manifest) map[manifest.Identity]json.RawMessage {
	byID := make(map[manifest.Identity]json.RawMessage, len(manifests))
	for _, m := range manifests {
		byID[manifest.IdentityOf(m)] = m.JSON
	}
	return byID
}

// subject is an object with generated fields.
type subject struct {
	root   map[string]any
	fields []*field
	mark   string
	// passwords is a digest of the chart's, if the object has a checksum of some.
	passwords, livePasswords string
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
	// isLookedUp is set if the chart itself has found the live value, which it would otherwise make up.
	isLookedUp bool
	// isSteady is set if chance has no part in it now.
	isSteady bool
}

func newSubject(m object.Manifest, steady, a, b document, marksLookups bool) *subject {
	actual := flatten(m.JSON)
	s := &subject{root: actual.root}
	for _, path := range slices.Sorted(maps.Keys(actual.leaves)) {
		f := &field{path: path, leaf: actual.leaves[path]}
		sample, paired := steady.leaves[path]
		f.a, f.b = cmp.Or(a.leaves[path].text, sample.text), b.leaves[path].text
		// What lookup finds now, and a checksum of that, was random at the install.
		wasRandom := f.a != f.b && f.b != ""
		f.isSteady = f.text == sample.text
		f.isLookedUp = marksLookups && wasRandom && f.isSteady && m.ID.GroupKind() == kinds.Secret && !f.isAnnotation()
		if paired && (!f.isSteady || wasRandom && f.isAnnotation() || f.isLookedUp) {
			f.recipe, s.fields = manifest.Short(f.a), append(s.fields, f)
		}
	}
	return s
}

func (f *field) isAnnotation() bool { return strings.Contains(f.path, "metadata.annotations.") }

func (s *subject) setLive(current json.RawMessage) {
	live := flatten(current)
	recipes := manifest.Recipes(live.leaves["metadata.annotations."+object.AnnotationGenerated].text)
	s.livePasswords = recipes[passwordsKey]
	for _, f := range s.fields {
		path := f.path
		if list, _, isItem := strings.Cut(listItem.ReplaceAllString(path, "\x00"), "\x00"); isItem && len(recipes) > 0 && recipes[manifest.Short(path)] != f.recipe {
			// Items without a name move.
			if recipes[manifest.Short(path)] == "" {
				path = ""
			}
			for _, other := range slices.Sorted(maps.Keys(live.leaves)) {
				if strings.HasPrefix(other, list) && recipes[manifest.Short(other)] == f.recipe {
					path = other
					break
				}
			}
		}
		if found, ok := live.leaves[path]; ok && found.text != "" {
			f.live, f.liveRecipe = &found, recipes[manifest.Short(path)]
		}
	}
}

var listItem = regexp.MustCompile(`\[\d+\]`)

// encode puts the recipes on the object, so that they last as long as its values do.
func (s *subject) encode(unpinned []*field) (json.RawMessage, error) {
	recipes := map[string]string{}
	for _, f := range slices.Concat(unpinned, s.fields) {
		recipes[f.path] = manifest.Short(f.path) + "=" + f.recipe
	}
	if s.passwords != "" {
		recipes[passwordsKey] = passwordsKey + "=" + s.passwords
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
