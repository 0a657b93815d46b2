package engine

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// UnreadValue is one that a chart is given in vain.
type UnreadValue struct {
	Keys []string
	// Meant is the nearest key that the chart has there, if any is near.
	Meant string
}

func (v UnreadValue) String() string {
	text := "no template of its chart reads the value " + strings.Join(v.Keys, ".")
	if v.Meant != "" {
		text += "; the nearest is " + v.Meant
	}
	return text
}

var (
	word   = regexp.MustCompile(`[\w-]+`)
	chain  = regexp.MustCompile(`(\.\w+)+|"[\w-]+"`)
	action = regexp.MustCompile(`(?s){{.*?}}`)
)

// vocabulary has the words of a chart and its subcharts.
type vocabulary struct {
	// named are those in template actions, and mentioned also those in its other descriptions of values.
	named, mentioned sets.Set[string]
	// steps has "a.b" for each .a.b in an action, and loose the keys that may be of any mapping, as within with or index.
	steps, loose sets.Set[string]
}

func (v vocabulary) learnActions(text []byte) {
	for _, found := range action.FindAll(text, -1) {
		v.named.Insert(word.FindAllString(string(found), -1)...)
		for _, path := range chain.FindAllString(string(found), -1) {
			keys := word.FindAllString(path, -1)
			v.loose.Insert(keys[0])
			for i := 1; i < len(keys); i++ {
				v.steps.Insert(keys[i-1] + "." + keys[i])
			}
		}
	}
}

func (v vocabulary) learn(c *helmchart.Chart) {
	for _, file := range slices.Concat(c.Templates, c.Files) {
		v.learnActions(file.Data)
	}
	// The metadata names the subcharts, and their conditions.
	described, _ := json.Marshal([]any{c.Values, c.Metadata.Dependencies}) // They came from YAML.
	v.learnActions(described)
	v.mentioned.Insert(word.FindAllString(string(described)+string(c.Schema), -1)...).Insert(c.Name())
	dependencies, _ := json.Marshal(c.Metadata.Dependencies) // They came from YAML.
	v.loose.Insert(word.FindAllString(string(dependencies)+string(c.Schema), -1)...).Insert(c.Name())
	for _, sub := range c.Dependencies() {
		v.learn(sub)
	}
}

// findUnread names a key only where the chart reads the others one by one, and has no such word anywhere.
// A mapping that is passed on whole, such as one of annotations, may have any key.
func findUnread(c *helmchart.Chart, given map[string]any) []UnreadValue {
	v := vocabulary{named: sets.New[string](), mentioned: sets.New("global", "tags"), steps: sets.New[string](), loose: sets.New("global", "tags")}
	v.learn(c)
	encoded, _ := json.Marshal(given) // They came from JSON.
	v.learnActions(encoded)
	return v.unreadIn(given, defaultsOf(c), nil)
}

func defaultsOf(c *helmchart.Chart) map[string]any {
	defaults := map[string]any{}
	maps.Copy(defaults, c.Values)
	for _, sub := range c.Dependencies() {
		all := defaultsOf(sub)
		own, _ := defaults[sub.Name()].(map[string]any)
		maps.Copy(all, own)
		defaults[sub.Name()] = all
	}
	return defaults
}

func (v vocabulary) unreadIn(given, defaults map[string]any, above []string) (unread []UnreadValue) {
	known := slices.Sorted(maps.Keys(defaults))
	isReadByKey := above == nil || len(known) > 1 && !slices.ContainsFunc(known, func(key string) bool { return !v.named.Has(key) })
	parent := "Values"
	if above != nil {
		parent = above[len(above)-1]
	}
	isStep := func(key string) bool { return v.steps.Has(parent+"."+key) || v.loose.Has(key) }
	// Where templates spell out the path of nearly every key, the same word in another place is not this value.
	spelt := slices.DeleteFunc(slices.Clone(known), func(key string) bool { return !v.steps.Has(parent + "." + key) })
	isReadByPath := len(spelt) > 2 && len(spelt)*5 >= len(known)*4
	for _, key := range slices.Sorted(maps.Keys(given)) {
		keys := append(slices.Clip(above), key)
		below, _ := given[key].(map[string]any)
		if theirs, isMapping := defaults[key].(map[string]any); isMapping {
			unread = append(unread, v.unreadIn(below, theirs, keys)...)
		}
		// People keep YAML anchors under keys such as x-common and _shared.
		isPlain := word.FindString(key) == key && !strings.HasPrefix(key, "x-") && !strings.HasPrefix(key, "_")
		isNowhere := isReadByKey && !v.named.Has(key) && !v.mentioned.Has(key)
		isElsewhere := isReadByPath && !isStep(key) && !slices.Contains(known, key)
		if isPlain && (isNowhere || isElsewhere) {
			unread = append(unread, UnreadValue{Keys: keys, Meant: prose.Meant(key, known)})
		}
	}
	return unread
}
