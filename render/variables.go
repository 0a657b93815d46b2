package render

import (
	"context"
	"fmt"
	"maps"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/below/yamldoc"
	"github.com/holdfast-gitops/holdfast/render/internal/vars"
)

func (j *job) loadVars(ctx context.Context) error {
	if j.unit.Vars == nil && len(j.unit.VarsFrom) == 0 && !j.unit.StrictVars {
		return nil
	}
	set := &vars.Set{Values: map[string]string{}, Strict: j.unit.StrictVars}
	for _, from := range j.unit.VarsFrom {
		if j.Cluster == nil {
			set.Partial = true
			j.notice("varsFrom: %s %s is in the cluster, so its variables have no value here", from.Kind, from.Name)
			continue
		}
		data, err := j.data(ctx, from)
		if err != nil {
			return fmt.Errorf("varsFrom: %w", err)
		}
		for name, value := range data {
			if set.Values[name] = string(value); from.Kind == kindSecret {
				j.secrets.Add(string(value))
			}
		}
	}
	maps.Copy(set.Values, j.unit.Vars)
	if j.Cluster == nil {
		maps.Copy(set.Values, j.Offline.Vars)
	}
	j.vars = set
	return nil
}

// substitute replaces the variables in a value that was written at node.
func (j *job) substitute(value any, node *yaml.Node, at locator) (any, error) {
	if j.vars == nil {
		return value, nil
	}
	value, nearMisses, err := j.vars.Apply(value)
	if err != nil {
		return nil, &files.Error{Position: at(yamldoc.Search(node, "${"+vars.NameIn(err))), Err: err}
	}
	for _, finding := range nearMisses {
		j.notice("%s: %s", at(yamldoc.Search(node, "${"+finding.Name)), &finding)
	}
	return value, nil
}

// substituteInObject leaves an object alone if it asks for that.
func (j *job) substituteInObject(fields map[string]any, node *yaml.Node, at locator) (map[string]any, error) {
	if j.vars == nil {
		return fields, nil
	}
	if wishes, _ := policy.Of(&unstructured.Unstructured{Object: fields}); wishes.Verbatim {
		return fields, nil
	}
	value, err := j.substitute(fields, node, at)
	fields, _ = value.(map[string]any)
	return fields, err
}
