package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// giveTypes turns a variable's text into the boolean or number that it stands for. A template takes "false" for true.
func (r *chartRender) giveTypes(values map[string]any) error {
	if len(r.Untyped) == 0 {
		return nil
	}
	defaults, err := commonutil.CoalesceValues(r.loaded, nil)
	if err != nil {
		return err
	}
	for _, untyped := range r.Untyped {
		standard, name := r.defaultAt(defaults, untyped.Path), strings.Join(untyped.Path, ".")
		if standard == nil && untyped.Name != "" && strings.EqualFold(strings.TrimSpace(untyped.Value), "false") {
			r.notices = append(r.notices, fmt.Sprintf("the chart has no default for %s, and takes any text there for true; write ${%s|boolean}", name, untyped.Name))
		}
		text, isText, _ := unstructured.NestedString(values, untyped.Path...) // A later value may have taken its place.
		if !isText || text != untyped.Value || isPortName(name, text) {
			continue
		}
		typed, wanted := inTypeOf(standard, text)
		if wanted != "" {
			return fmt.Errorf("the value %s is text that cannot be read as %s, which the chart has there; a variable that is to stay text is written ${name|string}", name, wanted)
		}
		if err := unstructured.SetNestedField(values, typed, untyped.Path...); err != nil {
			return err
		}
	}
	return nil
}

// defaultAt also knows a dependency by its alias, and takes its condition for a boolean.
func (r *chartRender) defaultAt(defaults map[string]any, path []string) any {
	standard, _, _ := unstructured.NestedFieldNoCopy(defaults, path...)
	for _, d := range r.loaded.Metadata.Dependencies {
		if slices.Contains(strings.Split(strings.ReplaceAll(d.Condition, " ", ""), ","), strings.Join(path, ".")) {
			return false
		}
		if standard == nil && len(path) > 0 && d.Alias == path[0] {
			standard, _, _ = unstructured.NestedFieldNoCopy(defaults, append([]string{d.Name}, path[1:]...)...)
		}
	}
	return standard
}

// isPortName reports whether text is the name that Kubernetes takes in place of a port's number.
func isPortName(value, text string) bool {
	return strings.HasSuffix(strings.ToLower(value), "port") && len(validation.IsValidPortName(text)) == 0
}

// measure is what Kubernetes takes in a number's place, such as 500m or 25%.
var measure = regexp.MustCompile(`^[+-]?[0-9.]+(%|[numkMGTPE]|[KMGTPE]i)?$`)

// inTypeOf names the type if the text has none such. Text stays if a number would print otherwise, as 1.10 would.
func inTypeOf(standard any, text string) (typed any, wanted string) {
	bare := strings.TrimSpace(text)
	switch standard.(type) {
	case bool:
		var truth *bool
		if yaml.Unmarshal([]byte(strings.ToLower(bare[:min(len(bare), 8)])), &truth) != nil || truth == nil {
			return nil, "true or false"
		}
		return *truth, ""
	case float64, int64:
		if whole, err := strconv.ParseInt(bare, 10, 64); err == nil && strconv.FormatInt(whole, 10) == bare {
			return whole, ""
		}
		if !measure.MatchString(bare) {
			return nil, "a number"
		}
		if number, err := strconv.ParseFloat(bare, 64); err == nil && fmt.Sprint(number) == bare {
			return number, ""
		}
	}
	return text, ""
}

func (r *chartRender) noticeMistypedValues(values map[string]any) {
	if len(values) == 0 {
		return
	}
	if defaults, err := commonutil.CoalesceValues(r.loaded, nil); err == nil {
		r.compareTypes("", values, defaults)
	}
}

// compareTypes passes over text that is no number where the default is one, such as 500m or 25%.
func (r *chartRender) compareTypes(prefix string, values, defaults map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text, isText := values[key].(string)
		_, notNumber := strconv.ParseFloat(text, 64)
		switch standard := defaults[key].(type) {
		case map[string]any:
			below, _ := values[key].(map[string]any)
			r.compareTypes(prefix+key+".", below, standard)
		case bool:
			if isText {
				r.notices = append(r.notices, fmt.Sprintf("the value %s is text where the chart has a boolean, and any text but none counts as true; leave out the quotes", prefix+key))
			}
		case float64, int64:
			if isText && notNumber == nil {
				r.notices = append(r.notices, fmt.Sprintf("the value %s is text where the chart has a number; leave out the quotes", prefix+key))
			}
		}
	}
}
