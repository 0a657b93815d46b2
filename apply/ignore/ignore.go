// Package ignore says which fields of which objects are left to others.
package ignore

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/object"
)

// Rule leaves fields of some objects to others.
type Rule struct {
	Target Selector `json:"target,omitzero"`
	// Paths are JSON pointers. An empty one stands for the whole object, whose drift is then only reported.
	Paths []string `json:"paths,omitempty"`
	// Queries are jq's path expressions, and Managers stand for the fields that they own.
	Queries  []string `json:"queries,omitempty"`
	Managers []string `json:"managers,omitempty"`
	// YieldsToGit has such a field written when git changes it.
	YieldsToGit bool `json:"yieldsToGit,omitempty"`
}

// Selector is the target of a kustomize patch. The zero value selects every object.
type Selector struct {
	// These are regular expressions for the whole text.
	Group     string `json:"group,omitempty"`
	Version   string `json:"version,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`

	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Check returns what is wrong with it.
func (s Selector) Check() (err error) {
	for _, pattern := range []string{s.Group, s.Version, s.Kind, s.Name, s.Namespace} {
		err = cmp.Or(err, CheckRegexp(pattern))
	}
	for _, selector := range []string{s.LabelSelector, s.AnnotationSelector} {
		_, invalid := labels.Parse(selector)
		err = cmp.Or(err, invalid)
	}
	return err
}

// maxRegexpLength bounds the time and memory of compiling one.
const maxRegexpLength = 1024

// CheckRegexp returns what is wrong with a regular expression that a user has written.
func CheckRegexp(pattern string) error {
	if len(pattern) > maxRegexpLength {
		return fmt.Errorf("it has more than the limit of %d characters", maxRegexpLength)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err == nil && expandedSize(parsed) > 2*maxRegexpLength {
		return errors.New("its counted repeats make it too large")
	}
	return err
}

// expandedSize is about how many steps an expression is compiled to.
func expandedSize(r *syntax.Regexp) (size int) {
	if size = 1; r.Op == syntax.OpLiteral {
		size = len(r.Rune)
	}
	for _, part := range r.Sub {
		size += expandedSize(part) * max(1, r.Min, r.Max)
	}
	return size
}

// Selects is false for every object if Check fails.
func (s Selector) Selects(id object.ID, obj *unstructured.Unstructured) bool {
	isOfKind := matches(s.Kind, id.Kind) && matches(s.Group, id.Group) && matches(s.Version, obj.GroupVersionKind().Version)
	isNamed := matches(s.Name, id.Name) && matches(s.Namespace, id.Namespace)
	isMarked := selects(s.LabelSelector, obj.GetLabels()) && selects(s.AnnotationSelector, obj.GetAnnotations())
	return isOfKind && isNamed && isMarked
}

func matches(pattern, text string) bool {
	if pattern == "" {
		return true
	}
	matched, _ := regexp.MatchString("^(?:"+pattern+")$", text)
	return matched
}

func selects(selector string, marks map[string]string) bool {
	parsed, err := labels.Parse(selector)
	return err == nil && parsed.Matches(labels.Set(marks))
}

// Fields leaves fields to others, once they have been set at creation.
type Fields struct {
	// Kind and Name select objects. Empty selects all, and Name may be a glob.
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	// Paths are JSON pointers.
	Paths []string `json:"paths"`
}

// Selects reports whether the paths are meant for an object.
func (f Fields) Selects(id object.ID) bool {
	named, _ := path.Match(f.Name, id.Name)
	return (f.Kind == "" || f.Kind == id.Kind) && (f.Name == "" || named)
}
