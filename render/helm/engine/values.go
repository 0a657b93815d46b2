package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
)

// userValues merges the values that the chart is given. A path into a list comes
// last, since a later document would replace the whole list.
func (r *chartRender) userValues() (values map[string]any, err error) {
	rank := func(v Value) int { return min(strings.Count(v.Path, "["), 1) }
	given := slices.SortedStableFunc(slices.Values(r.Values), func(a, b Value) int { return cmp.Compare(rank(a), rank(b)) })
	values = map[string]any{}
	for i, value := range given {
		if value.File != "" {
			value.Document, err = r.packaged(value.File, value.IsOptional)
		}
		if err != nil {
			return nil, err
		}
		if values, err = value.over(values); err != nil {
			return nil, err
		}
		if i == 0 && r.DefaultsWin {
			values = loader.MergeMaps(values, r.loaded.Values)
		}
	}
	return values, nil
}

// pathEscaper keeps a path from being taken for several, or for one with its value.
var pathEscaper = strings.NewReplacer(",", `\,`, "=", `\=`)

func (v Value) over(values map[string]any) (map[string]any, error) {
	if argument := v.Set + v.SetString; argument != "" {
		// Helm's own error quotes the value.
		if name, _, _ := strings.Cut(argument, "="); cmp.Or(strvals.ParseInto(v.Set, values), strvals.ParseIntoString(v.SetString, values)) != nil {
			return nil, fmt.Errorf("the parameter %s is not one that Helm's --set can read", name)
		}
		return values, nil
	}
	if v.Path == "" {
		more, err := loader.LoadValues(bytes.NewReader(v.Document))
		return loader.MergeMaps(values, more), err
	}
	into := values
	if !strings.Contains(v.Path, "[") {
		into = map[string]any{} // Merged, it can take the place of what is no mapping.
	}
	if err := v.set(into); err != nil {
		return nil, fmt.Errorf("targetPath %s: %w", v.Path, err)
	}
	return loader.MergeMaps(values, into), nil
}

func (v Value) set(into map[string]any) error {
	assignment := pathEscaper.Replace(v.Path) + "="
	if !v.IsTyped {
		// As with --set-file, the text never meets the parser.
		return strvals.ParseIntoFile(assignment+"text", into, func([]rune) (any, error) { return v.Text, nil })
	}
	parse, text := strvals.ParseInto, v.Text
	if len(text) > 1 && text[0] == text[len(text)-1] && strings.ContainsAny(text[:1], `'"`) {
		parse, text = strvals.ParseIntoString, strings.Trim(text, `'"`)
	}
	if parse(assignment+text, into) != nil {
		return errors.New("Helm's --set cannot read its value; put that in quotes, or set literal") //nolint:staticcheck // Helm is a name. Its own error quotes the value.
	}
	return nil
}

// packaged returns a file of values in the chart itself.
func (r *chartRender) packaged(name string, isOptional bool) ([]byte, error) {
	i := slices.IndexFunc(r.loaded.Raw, func(raw *common.File) bool { return raw.Name == name })
	switch {
	case i >= 0:
		return r.loaded.Raw[i].Data, nil
	case isOptional:
		return nil, nil
	default:
		return nil, fmt.Errorf("it has no values file %s", name)
	}
}

func (r *chartRender) replaceDefaults() (err error) {
	if len(r.Defaults) == 0 {
		return nil
	}
	r.loaded.Values = map[string]any{}
	for _, file := range r.Defaults {
		if r.Archive != nil {
			file.Content, err = r.packaged(file.Name, file.IsOptional)
		}
		if err != nil {
			return err
		}
		more, err := loader.LoadValues(bytes.NewReader(file.Content))
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		r.loaded.Values = loader.MergeMaps(r.loaded.Values, more)
	}
	return nil
}

// meanTheSame compares values with those of Helm's record, over the chart's defaults and
// as text: the same thing is often given in another way on a command line.
func (r *chartRender) meanTheSame(values map[string]any, recorded []byte) bool {
	theirs, err := loader.LoadValues(bytes.NewReader(recorded))
	if err != nil {
		return false
	}
	a, errA := commonutil.CoalesceValues(r.loaded, values)
	b, errB := commonutil.CoalesceValues(r.loaded, theirs)
	return errA == nil && errB == nil && fmt.Sprint(a) == fmt.Sprint(b)
}
