package masked

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	credentialsName  = regexp.MustCompile(`(?i)pass(w|phrase|$)|pwd|secret|token|credential|[a-z_.-]key$`)
	credentialsValue = regexp.MustCompile(`(?i)://[^/\s]*:[^/\s]*@|(passw(or)?d|secret|token)["']?\s*[=:]`)
)

// Suspects returns a test for the values that look like credentials, in objects that are no Secrets. It is
// for readers who may be let into neither git nor the objects. Either object may be nil.
func Suspects(before, after *unstructured.Unstructured) func(string) bool {
	named := sets.New[string]()
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			if name, isText := value["name"].(string); isText && value["value"] != nil && credentialsName.MatchString(name) {
				named.Insert(fmt.Sprint(value["value"]))
			}
			walk(slices.Collect(maps.Values(value)))
		case []any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	for _, fields := range []map[string]any{stripped(before), stripped(after)} {
		walk(fields)
		data, _ := fields["data"].(map[string]any)
		for key, value := range data {
			if credentialsName.MatchString(key) {
				named.Insert(fmt.Sprint(value))
			}
		}
	}
	return func(text string) bool { return named.Has(text) || credentialsValue.MatchString(text) }
}
