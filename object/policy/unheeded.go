package policy

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
)

// Each tool reads only its own words: to one that knows no hooks, another's hook is an ordinary object.
// A render names the other words in an annotation, so that whoever reads the manifest or the live object agrees.

// Unheeded returns the keys that would steer an object, and are neither Holdfast's nor begin with one of the prefixes.
func Unheeded(obj metav1.Object, prefixes []string) (keys []string) {
	for _, settings := range []map[string]string{obj.GetLabels(), obj.GetAnnotations()} {
		for key, value := range settings {
			isHeeded := func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) }
			if isHeeded("hold") || slices.ContainsFunc(prefixes, isHeeded) {
				continue
			}
			alone, err := Of(&metav1.ObjectMeta{Annotations: map[string]string{key: value}})
			if err != nil || !reflect.DeepEqual(alone, alone.protection()) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// SteeringWords are in the text of every object for which Unheeded may find something.
var SteeringWords = append([]string{"config.kubernetes.io/", "config.k8s.io/"}, ToolPrefixes...)

func (p Policy) protection() Policy { return Policy{Prune: p.Prune, WithUnit: p.WithUnit} }

// withoutUnheeded returns the metadata that counts, and what the rest says against pruning. That counts in anyone's words.
func withoutUnheeded(obj metav1.Object) (metav1.Object, Policy) {
	unheeded := split(obj.GetAnnotations()[object.AnnotationUnheeded])
	if len(unheeded) == 0 {
		return obj, Policy{}
	}
	rest, others := &metav1.ObjectMeta{Labels: maps.Clone(obj.GetLabels()), Annotations: maps.Clone(obj.GetAnnotations())}, Policy{}
	for _, settings := range []map[string]string{rest.Labels, rest.Annotations} {
		for _, key := range unheeded {
			if value, isSet := settings[key]; isSet {
				_ = others.read(strings.ToLower(key), value) // Only Holdfast's own words can be at fault.
				delete(settings, key)
			}
		}
	}
	return rest, others.protection()
}
