// Package ignore says which fields of which objects are left to others.
package ignore

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"time"

	"github.com/itchyny/gojq"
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
}

const (
	// queryTimeout bounds the queries on one object.
	queryTimeout = time.Second
	maxPaths     = 10_000
)

// CompileQuery returns the program that lists what an expression points at.
func CompileQuery(expression string) (*gojq.Code, error) {
	query, err := gojq.Parse("path(" + expression + ")")
	if err != nil {
		return nil, err
	}
	return gojq.Compile(query)
}

// Find returns the paths that the Queries have in an object. One that fails on it finds no more.
func (rule Rule) Find(live map[string]any) (paths [][]string) {
	if len(rule.Queries) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	// jq has no int64, which Kubernetes objects do.
	var plain any
	encoded, _ := json.Marshal(live) // It came from JSON.
	_ = json.Unmarshal(encoded, &plain)
	for _, expression := range rule.Queries {
		if code, err := CompileQuery(expression); err == nil {
			paths = append(paths, pathsFrom(code.RunWithContext(ctx, plain))...)
		}
	}
	return paths
}

func pathsFrom(results gojq.Iter) (paths [][]string) {
	for len(paths) < maxPaths {
		result, _ := results.Next()
		steps, _ := result.([]any)
		if len(steps) == 0 {
			break
		}
		path := make([]string, len(steps))
		for i, step := range steps {
			path[i] = fmt.Sprint(step)
		}
		paths = append(paths, path)
	}
	return paths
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
