package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/tool"
)

// ToolPrefixes begin the keys that other tools read on the objects that they deploy.
var ToolPrefixes = append(interop.Collect(func(t tool.Tool) []string { return t.Prefixes }), helm.Prefixes...)

// Unhonoured returns what an object asks of another tool and does not get
// from Holdfast, as `key: "value"`. The value of a key that is not known at all could be a secret, and is left out.
func Unhonoured(obj metav1.Object) (found []string) {
	for _, settings := range []map[string]string{obj.GetLabels(), obj.GetAnnotations()} {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			found = append(found, unknownRequests(key, settings[key])...)
		}
	}
	return found
}

// unknownRequests names whatever no vocabulary has, so that what a tool adds later is not dropped in silence.
func unknownRequests(written, value string) (requests []string) {
	key := strings.ToLower(written)
	if !slices.ContainsFunc(ToolPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
		return nil
	}
	known := slices.Collect(maps.Keys(meanings[key]))
	for _, v := range vocabularies {
		if slices.Contains(v.Data, key) {
			return nil
		}
		known = append(known, v.Harmless[key]...)
	}
	if len(known) == 0 {
		return []string{written}
	}
	for _, phrase := range phrasesIn(key, split(strings.ToLower(value))) {
		known = append(known, phrase.Words...)
	}
	for _, word := range split(value) {
		if !slices.Contains(known, strings.ToLower(word)) {
			requests = append(requests, fmt.Sprintf("%s: %q", written, word))
		}
	}
	return requests
}
