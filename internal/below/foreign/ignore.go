package foreign

import (
	"cmp"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/object"
)

// Ignore leaves fields of some objects to others.
type Ignore struct {
	Target Selector `json:"target,omitzero"`
	// Paths are JSON pointers. An empty one stands for the whole object, whose drift is then only reported.
	Paths []string `json:"paths,omitempty"`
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
		_, invalid := regexp.Compile(pattern)
		err = cmp.Or(err, invalid)
	}
	for _, selector := range []string{s.LabelSelector, s.AnnotationSelector} {
		_, invalid := labels.Parse(selector)
		err = cmp.Or(err, invalid)
	}
	return err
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
