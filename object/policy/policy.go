// Package policy reads what an object's annotations ask for, in Holdfast's
// words or in those of other tools.
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Prune says what may happen to an object that leaves git. Of two options the
// greater, which is the more careful, wins.
type Prune int

// The values of Prune.
const (
	PruneDefault Prune = iota
	PruneAllow
	PruneConfirm
	PruneNever
)

// Apply says how an object is written. Of two options the greater wins.
type Apply int

// The values of Apply.
const (
	ApplyDefault Apply = iota
	ApplyMerge
	ApplyOnce
	ApplySkip
)

// Policy is what one object asks for.
type Policy struct {
	Prune Prune
	// WithUnit counts in addition to Prune when the object's whole unit is removed.
	WithUnit    Prune
	Apply       Apply
	Recreate    bool
	ReportDrift bool
	// ChangeUndoesDrift lets reported drift last only until the unit's next change.
	ChangeUndoesDrift bool
	// Verbatim keeps variables from being substituted.
	Verbatim bool
	// Ignore holds JSON pointers.
	Ignore []string
	Order
}

// PruneIf returns the wish that counts, given whether the object's unit is removed.
func (p Policy) PruneIf(unitRemoved bool) Prune {
	if unitRemoved {
		return max(p.Prune, p.WithUnit)
	}
	return p.Prune
}

// freeForm are Holdfast's other keys on objects.
var freeForm = []string{
	object.AnnotationIgnoreFields, object.AnnotationPauseUntil, object.AnnotationWave, object.AnnotationHook,
	object.AnnotationSource, object.AnnotationRevision, object.AnnotationDigest, object.AnnotationGenerated, object.AnnotationUnheeded, object.LabelAgent, object.LabelUnit,
}

// IsControl reports whether a label or annotation steers Holdfast, so that
// setting it by hand is a request and not drift.
func IsControl(key string) bool {
	key = strings.ToLower(key)
	return meanings[key] != nil || strings.HasPrefix(key, object.Prefix)
}

// Honoured returns the labels and annotations of other tools that steer Holdfast, as "key: value".
func Honoured(obj metav1.Object) (found []string) {
	for _, settings := range []map[string]string{obj.GetLabels(), obj.GetAnnotations()} {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			alone, _ := Of(&metav1.ObjectMeta{Annotations: map[string]string{key: settings[key]}})
			none, _ := Of(&metav1.ObjectMeta{})
			if !strings.HasPrefix(key, "hold") && !reflect.DeepEqual(alone, none) {
				found = append(found, key+": "+settings[key])
			}
		}
	}
	return found
}

// Of returns an object's policy. A wish in Holdfast's own words that cannot be
// understood is an error, and the Policy beside it asks before any deletion.
func Of(obj metav1.Object) (Policy, error) {
	obj, p := withoutUnheeded(obj)
	var fault error
	// Some tools read labels too. For the other keys a label is a slip with a clear meaning.
	for _, settings := range []map[string]string{obj.GetLabels(), obj.GetAnnotations()} {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			fault = cmp.Or(fault, p.read(strings.ToLower(key), settings[key]))
		}
	}
	fault = cmp.Or(fault, p.readOrder(obj.GetAnnotations()))
	if fault != nil {
		p.Prune = max(p.Prune, PruneConfirm)
	}
	return p, fault
}

func (p *Policy) read(key, value string) error {
	if key == object.AnnotationIgnoreFields {
		return p.readIgnored(value)
	}
	known, ours := meanings[key], strings.HasPrefix(key, object.Prefix)
	if known == nil {
		return checkSpelling(key)
	}
	words := split(strings.ToLower(value))
	for _, phrase := range phrasesIn(key, words) {
		p.add(policyOf[phrase.Meaning])
	}
	for _, word := range words {
		wish, ok := known[word]
		if !ok && ours {
			return fmt.Errorf("%s is %q, which is none of %s", key, value, prose.List(slices.Sorted(maps.Keys(known)), 5))
		}
		p.add(wish)
	}
	return nil
}

// add lets the more careful of two requests win.
func (p *Policy) add(other Policy) {
	p.Prune = max(p.Prune, other.Prune)
	p.WithUnit = max(p.WithUnit, other.WithUnit)
	p.Apply = max(p.Apply, other.Apply)
	p.Recreate = p.Recreate || other.Recreate
	p.ReportDrift = p.ReportDrift || other.ReportDrift
	p.ChangeUndoesDrift = p.ChangeUndoesDrift || other.ChangeUndoesDrift
	p.Verbatim = p.Verbatim || other.Verbatim
}

// checkSpelling refuses a near miss of one of Holdfast's keys, which would
// otherwise protect nothing in silence.
func checkSpelling(key string) error {
	if !strings.HasPrefix(key, "hold") || slices.Contains(freeForm, key) {
		return nil
	}
	if nearest, edits := prose.Nearest(key, append(slices.Sorted(maps.Keys(meanings)), freeForm...)); edits <= 2 {
		return fmt.Errorf("%s is not known; did you mean %s?", key, nearest)
	}
	return nil
}

func (p *Policy) readIgnored(value string) error {
	for _, pointer := range split(value) {
		if err := CheckPointer(pointer); err != nil {
			return fmt.Errorf("%s: %w", object.AnnotationIgnoreFields, err)
		}
		p.Ignore = append(p.Ignore, pointer)
	}
	return nil
}

// CheckPointer returns an error unless pointer is a JSON pointer to a field.
func CheckPointer(pointer string) error {
	if !strings.HasPrefix(pointer, "/") || strings.HasSuffix(pointer, "/") {
		return fmt.Errorf("%q is not a JSON pointer such as /spec/replicas", pointer)
	}
	return nil
}

func split(list string) []string {
	var words []string
	for word := range strings.SplitSeq(list, ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}
