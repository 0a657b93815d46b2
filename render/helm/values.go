package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/vars"
)

// unitValues returns the values that the unit gives its chart, later ones winning.
func unitValues(ctx context.Context, j *render.Job, h render.Helm) (values []engine.Value, err error) {
	for _, name := range h.ValuesFiles {
		documents, err := ReadValues(ctx, j, name, j.SubstituteInValues)
		if err != nil {
			return nil, err
		}
		values = append(values, AsValues(documents)...)
	}
	for _, from := range h.ValuesFrom {
		more, err := valuesFrom(ctx, j, from)
		if err != nil {
			return nil, fmt.Errorf("helm.valuesFrom: %w", err)
		}
		values = append(values, more...)
	}
	if h.Values == nil {
		return values, nil
	}
	value, err := parse.DecodeJSON(h.Values)
	if err == nil {
		value, err = j.SubstituteInValues(value, &yaml.Node{}, parse.Fixed(object.Position{File: "helm.values"}))
	}
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(value)
	return slices.Concat(values, []engine.Value{{Document: yamldoc.Clean(encoded)}}, winningPaths(j, values, value)), err
}

// winningPaths returns the values with a target path that are written into the unit's own.
func winningPaths(j *render.Job, earlier []engine.Value, own any) (winning []engine.Value) {
	fields, _ := own.(map[string]any)
	for _, value := range earlier {
		key, _, isNested := strings.Cut(value.Path, ".")
		if _, isMapping := fields[key].(map[string]any); j.Unit.Derived.Chart.PathsWin && isNested && isMapping {
			winning = append(winning, value)
		}
	}
	return winning
}

// chartDefaults returns the values that take the place of the chart's own. The worker reads those in a package.
func chartDefaults(ctx context.Context, j *render.Job, c Chart) (defaults []engine.Defaults, err error) {
	asked := j.Unit.Derived.Chart
	for _, name := range asked.Defaults {
		file := engine.Defaults{Name: path.Join(".", name), IsOptional: asked.OptionalDefaults}
		if c.Archive == nil {
			file.Content, err = j.Read(ctx, file.Name)
		}
		if errors.Is(err, fs.ErrNotExist) && file.IsOptional {
			continue
		}
		if err != nil {
			return nil, err
		}
		defaults = append(defaults, file)
	}
	return defaults, nil
}

// AsValues takes documents of values, as JSON.
func AsValues(documents [][]byte) (values []engine.Value) {
	for _, document := range documents {
		values = append(values, engine.Value{Document: document})
	}
	return values
}

// ReadValues is ParseValues for a file.
func ReadValues(ctx context.Context, j *render.Job, name string, substitute parse.Substitution) ([][]byte, error) {
	content, err := j.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	return ParseValues(j, name, content, substitute)
}

// ParseValues returns the documents of a file of values as JSON. It reads YAML by Helm's rules.
func ParseValues(j *render.Job, name string, content []byte, substitute parse.Substitution) ([][]byte, error) {
	documents, err := parse.AsJSON(name, content, j.Leniently, substitute)
	if slices.ContainsFunc(documents, func(document []byte) bool { return document[0] != '{' }) {
		return nil, files.Errorf(object.Position{File: name}, "values must be a mapping")
	}
	return documents, err
}

func valuesFrom(ctx context.Context, j *render.Job, from render.ValuesFrom) ([]engine.Value, error) {
	if !j.CanRead(from.Data) {
		j.Notice("helm.valuesFrom: %s %s is in the cluster, so its values are %s", from.Kind, from.Name, render.LeftOutOffline)
		if from.TargetPath == "" {
			return nil, nil
		}
		return []engine.Value{{Path: from.TargetPath, Text: "REDACTED"}}, nil
	}
	data, err := j.ReadData(ctx, from.Data)
	key := cmp.Or(from.Key, "values.yaml")
	content, found := data[key]
	switch {
	case err != nil, !found && from.Optional:
		return nil, err
	case !found:
		return nil, fmt.Errorf("the key %s of %s %s %w", key, from.Kind, from.Name, render.ErrAbsent)
	case from.TargetPath != "":
		if from.Kind == render.KindSecret {
			j.Secrets.Add(string(content))
		}
		isTyped := slices.Contains(j.Unit.Derived.Chart.TypedPaths, from.TargetPath)
		if !isTyped {
			j.Untyped = append(j.Untyped, vars.Text{Path: strings.Split(from.TargetPath, "."), Value: string(content)})
		}
		return []engine.Value{{Path: from.TargetPath, Text: string(content), IsTyped: isTyped}}, nil
	}
	name := fmt.Sprintf("%s %s, key %s", from.Kind, from.Name, key)
	documents, err := ParseValues(j, name, content, nil)
	for i := 0; from.Kind == render.KindSecret && i < len(documents); i++ {
		values, _ := yamldoc.Values(name, documents[i]) // They have just been encoded.
		j.Secrets.AddAll(values)
	}
	return AsValues(documents), err
}
