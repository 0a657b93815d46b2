package render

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
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// unitValues returns the values that the unit gives its chart, later ones winning.
func (j *job) unitValues(ctx context.Context, h Helm) (values []worker.Value, err error) {
	for _, name := range h.ValuesFiles {
		documents, err := j.readValues(ctx, name, j.substituteInValues)
		if err != nil {
			return nil, err
		}
		values = append(values, asValues(documents)...)
	}
	for _, from := range h.ValuesFrom {
		more, err := j.valuesFrom(ctx, from)
		if err != nil {
			return nil, fmt.Errorf("helm.valuesFrom: %w", err)
		}
		values = append(values, more...)
	}
	if h.Values == nil {
		return values, nil
	}
	value, err := decodeJSON(h.Values)
	if err == nil {
		value, err = j.substituteInValues(value, &yaml.Node{}, fixed(object.Position{File: "helm.values"}))
	}
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(value)
	return slices.Concat(values, []worker.Value{{Document: yamldoc.Clean(encoded)}}, j.winningPaths(values, value)), err
}

// winningPaths returns the values with a target path that Flux writes into the unit's own.
func (j *job) winningPaths(earlier []worker.Value, own any) (winning []worker.Value) {
	fields, _ := own.(map[string]any)
	for _, value := range earlier {
		key, _, isNested := strings.Cut(value.Path, ".")
		if _, isMapping := fields[key].(map[string]any); j.unit.Foreign.Chart.PathsWin && isNested && isMapping {
			winning = append(winning, value)
		}
	}
	return winning
}

// chartDefaults returns the values that take the place of the chart's own. The worker reads those in a package.
func (j *job) chartDefaults(ctx context.Context, c chart) (defaults []worker.Defaults, err error) {
	asked := j.unit.Foreign.Chart
	for _, name := range asked.Defaults {
		file := worker.Defaults{Name: path.Join(".", name), IsOptional: asked.OptionalDefaults}
		if c.Archive == nil {
			file.Content, err = j.read(ctx, file.Name)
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

func asValues(documents [][]byte) (values []worker.Value) {
	for _, document := range documents {
		values = append(values, worker.Value{Document: document})
	}
	return values
}

func (j *job) readValues(ctx context.Context, name string, substitute substitution) ([][]byte, error) {
	content, err := j.read(ctx, name)
	if err != nil {
		return nil, err
	}
	return j.parseValues(name, content, substitute)
}

func (j *job) parseValues(name string, content []byte, substitute substitution) ([][]byte, error) {
	read := dialect(strictly)
	if j.unit.Foreign.ReadsValuesAsHelm() {
		read = j.leniently
	}
	documents, err := asJSON(name, content, read, substitute)
	if slices.ContainsFunc(documents, func(document []byte) bool { return document[0] != '{' }) {
		return nil, files.Errorf(object.Position{File: name}, "values must be a mapping")
	}
	return documents, err
}

// asJSON returns a file's documents, in a form that YAML parsers read too.
func asJSON(name string, content []byte, read dialect, substitute substitution) ([][]byte, error) {
	defer takeTurn(content)()
	documents, err := yamldoc.Parse(name, content)
	encoded := make([][]byte, len(documents))
	for i, d := range documents {
		value, err := read(d).Value(d.Root)
		if err == nil && substitute != nil {
			value, err = substitute(value, d.Root, d.At)
		}
		if err == nil {
			encoded[i], err = json.Marshal(value)
		}
		if err != nil {
			return nil, err
		}
		encoded[i] = yamldoc.Clean(encoded[i])
	}
	return encoded, err
}

func (j *job) valuesFrom(ctx context.Context, from ValuesFrom) ([]worker.Value, error) {
	if !j.canRead(from.Data) {
		j.notice("helm.valuesFrom: %s %s is in the cluster, so its values are left out here", from.Kind, from.Name)
		if from.TargetPath == "" {
			return nil, nil
		}
		return []worker.Value{{Path: from.TargetPath, Text: "REDACTED"}}, nil
	}
	data, err := j.data(ctx, from.Data)
	key := cmp.Or(from.Key, "values.yaml")
	content, found := data[key]
	switch {
	case err != nil, !found && from.Optional:
		return nil, err
	case !found:
		return nil, fmt.Errorf("the key %s of %s %s %w", key, from.Kind, from.Name, ErrAbsent)
	case from.TargetPath != "":
		if from.Kind == kindSecret {
			j.secrets.Add(string(content))
		}
		return []worker.Value{{Path: from.TargetPath, Text: string(content), IsTyped: slices.Contains(j.unit.Foreign.Chart.TypedPaths, from.TargetPath)}}, nil
	}
	name := fmt.Sprintf("%s %s, key %s", from.Kind, from.Name, key)
	documents, err := j.parseValues(name, content, nil)
	for i := 0; from.Kind == kindSecret && i < len(documents); i++ {
		values, _ := yamldoc.Values(name, documents[i]) // They have just been encoded.
		j.secrets.AddAll(values)
	}
	return asValues(documents), err
}
