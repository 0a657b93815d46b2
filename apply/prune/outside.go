package prune

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:embed outside.yaml
var outsideYAML []byte

// outsider is an item of outside.yaml, which explains the fields.
type outsider struct {
	Project                        string
	Groups, Kinds, Finalizers, Has []string
	Unless                         []condition
	Only                           *condition
}

type condition struct{ Path, Is, Lacks []string }

var outsiders = sync.OnceValue(func() (all []outsider) {
	if err := yaml.UnmarshalStrict(outsideYAML, &all); err != nil {
		panic(err) // The file is part of the program, and a test reads it.
	}
	return all
})

// OutsideOf names the project that would destroy something outside the cluster along with a live object, or returns "".
func OutsideOf(live *unstructured.Unstructured) string {
	for _, o := range outsiders() {
		isOrphaned := slices.ContainsFunc(o.Unless, func(c condition) bool { return c.holdsFor(live) }) || o.Only != nil && !o.Only.holdsFor(live)
		if o.covers(live) && !isOrphaned {
			return o.Project
		}
	}
	return ""
}

func (o outsider) covers(live *unstructured.Unstructured) bool {
	if slices.ContainsFunc(live.GetFinalizers(), func(name string) bool { return slices.Contains(o.Finalizers, name) }) {
		return true
	}
	_, has, _ := unstructured.NestedFieldNoCopy(live.Object, o.Has...)
	return has && matchesAny(o.Groups, live.GroupVersionKind().Group) && (o.Kinds == nil || matchesAny(o.Kinds, live.GetKind()))
}

func matchesAny(globs []string, text string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		isMatch, _ := path.Match(glob, text) // They are all valid.
		return isMatch
	})
}

func (c condition) holdsFor(live *unstructured.Unstructured) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object, c.Path...)
	if items, isList := value.([]any); isList && c.Lacks != nil {
		return !slices.ContainsFunc(items, func(item any) bool { return slices.Contains(c.Lacks, fmt.Sprint(item)) })
	}
	return slices.Contains(c.Is, fmt.Sprint(value))
}
