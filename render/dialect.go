package render

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// ReadAsItsTool gives each object the meaning that it has for the tool which declares the unit. It comes last.
func (j *Job) ReadAsItsTool() error {
	if j.Unit.Derived.Heeds == nil {
		return nil
	}
	for i, m := range j.Manifests {
		if j.Unit.Derived.DropsUnknown {
			m.JSON = j.withoutUnknownFields(m)
		}
		m.JSON = withUnheeded(m, j.Unit.Derived.Heeds)
		if err := j.Replace(i, m); err != nil {
			return err
		}
	}
	return nil
}

func withUnheeded(m object.Manifest, heeded []string) []byte {
	if !slices.ContainsFunc(policy.SteeringWords, func(word string) bool { return bytes.Contains(m.JSON, []byte(word)) }) {
		return m.JSON
	}
	keys := policy.Unheeded(manifest.Parse(m.JSON), heeded)
	if len(keys) == 0 {
		return m.JSON
	}
	return parse.WithMetadata(m, nil, map[string]string{object.AnnotationUnheeded: strings.Join(keys, ",")})
}

func (j *Job) withoutUnknownFields(m object.Manifest) []byte {
	unknown := slices.DeleteFunc(manifest.Misfits(m), func(misfit manifest.Misfit) bool { return !misfit.IsUnknown })
	if len(unknown) == 0 {
		return m.JSON
	}
	value, _ := parse.DecodeJSON(m.JSON) // A render made it.
	for _, misfit := range unknown {
		removeField(value, misfit.Field)
		j.Notice("%s: %s: %s, so that is left out", m.Position, m.ID, j.Secrets.Text(misfit.Text))
	}
	encoded, _ := json.Marshal(value) // It came from JSON.
	return encoded
}

// removeField takes a path such as spec.ports[0].colour, whose last key may have dots in it.
func removeField(node any, path string) {
	switch node := node.(type) {
	case map[string]any:
		if _, isHere := node[path]; isHere {
			delete(node, path)
		} else if end := strings.IndexAny(path, ".["); end > 0 {
			removeField(node[path[:end]], strings.TrimPrefix(path[end:], "."))
		}
	case []any:
		index, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if i, err := strconv.Atoi(index); err == nil && i < len(node) {
			removeField(node[i], strings.TrimPrefix(rest, "."))
		}
	}
}
