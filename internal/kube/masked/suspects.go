package masked

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	credentialsName  = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|pwd|secret|token|credentials?|(api|access|secret|private|license|encryption)[_.-]?key)$`)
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
			for key, inner := range value {
				if text, isText := inner.(string); isText && credentialsName.MatchString(key) {
					named.Insert(text)
				}
				walk(inner)
			}
		case []any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	walk([]any{stripped(before), stripped(after)})
	return func(text string) bool { return named.Has(text) || credentialsValue.MatchString(text) }
}
