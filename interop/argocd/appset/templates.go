package appset

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/gosimple/slug"
	"github.com/valyala/fasttemplate"
	"sigs.k8s.io/yaml"
)

// parameters are one Application's. They are nested for Go's templates, and else flat, with dots in their keys.
type parameters = map[string]any

// syntax says how templates are read.
type syntax struct {
	IsGo    bool     `json:"goTemplate"`
	Options []string `json:"goTemplateOptions"`
}

// checkOptions comes first, since text/template panics on one that it does not know.
func (s syntax) checkOptions() error {
	for _, option := range s.Options {
		if !slices.Contains([]string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}, option) {
			return fmt.Errorf("goTemplateOptions: %q is not known", option)
		}
	}
	return nil
}

func (s syntax) fill(text string, values parameters) (string, error) {
	switch {
	case !strings.Contains(text, "{{"):
		return text, nil
	case s.IsGo:
		return s.fillAsGo(text, values)
	}
	// A name without a value stays as it is written.
	return fasttemplate.ExecuteFuncStringWithErr(text, "{{", "}}", func(w io.Writer, tag string) (int, error) {
		if value, isText := values[strings.TrimSpace(tag)].(string); isText {
			return io.WriteString(w, value)
		}
		return io.WriteString(w, "{{"+tag+"}}")
	})
}

func (s syntax) fillAsGo(text string, values parameters) (string, error) {
	parsed, err := template.New("").Funcs(functions()).Funcs(template.FuncMap{"tpl": s.fillAsGo}).Option(s.Options...).Parse(text)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	err = parsed.Execute(&filled, values)
	return filled.String(), err
}

// fillAll returns a copy of a JSON value with every text and key filled in.
func (s syntax) fillAll(value any, values parameters) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return s.fill(value, values)
	case []any:
		items := make([]any, len(value))
		for i := 0; i < len(value) && err == nil; i++ {
			items[i], err = s.fillAll(value[i], values)
		}
		return items, err
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name, keyErr := s.fill(key, values)
			fields[name], err = s.fillAll(value[key], values)
			if err := cmp.Or(keyErr, err); err != nil {
				return nil, err
			}
		}
		return fields, nil
	default:
		return value, nil
	}
}

var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	all["normalize"], all["slugify"] = normalize, slugify
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	all["fromYaml"], all["fromYamlArray"] = fromYAML[map[string]any], fromYAML[[]any]
	return all
})

func fromYAML[T any](text string) (value T, err error) {
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

var notInName = regexp.MustCompile(`[^-a-z0-9.]`)

func normalize(name string) string {
	const longest = 253
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), longest)], "-.")
}

// slugify takes a length and whether to cut at a word, both optional, and then the text.
// The library's settings are global, and a worker does one thing at a time.
func slugify(arguments ...any) string {
	slug.MaxLength, slug.EnableSmartTruncate = 50, true
	var text string
	for _, argument := range arguments {
		switch argument := argument.(type) {
		case int:
			slug.MaxLength = argument
		case bool:
			slug.EnableSmartTruncate = argument
		case string:
			text = argument
		}
	}
	return slug.Make(normalize(text))
}

// flatten returns every scalar as text, under its path with dots.
func flatten(values parameters) map[string]string {
	flat := map[string]string{}
	var add func(path string, value any)
	add = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				add(path+"."+key, item)
			}
		case map[string]string:
			for key, item := range value {
				add(path+"."+key, item)
			}
		case []any:
			for i, item := range value {
				add(path+"."+strconv.Itoa(i), item)
			}
		default:
			flat[path[1:]] = fmt.Sprint(value)
		}
	}
	add("", values)
	return flat
}
