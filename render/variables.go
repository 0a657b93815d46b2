package render

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/vars"
)

// LoadVars reads the unit's variables. It comes before any file is read.
func (j *Job) LoadVars(ctx context.Context) error {
	if j.Unit.Vars == nil && len(j.Unit.VarsFrom) == 0 && !j.Unit.StrictVars && !j.Unit.Derived.AlwaysSubstitute {
		return nil
	}
	set := &vars.Set{Values: map[string]string{}, Strict: j.Unit.StrictVars, Always: j.Unit.Derived.AlwaysSubstitute}
	for _, from := range j.Unit.VarsFrom {
		if !j.CanRead(from) {
			set.Partial = true
			j.Notice("varsFrom: %s %s is in the cluster, so its variables have no value here", from.Kind, from.Name)
			continue
		}
		data, err := j.ReadData(ctx, from)
		if err != nil {
			return fmt.Errorf("varsFrom: %w", err)
		}
		for name, value := range data {
			if set.Values[name] = string(value); from.Kind == KindSecret {
				j.Secrets.Add(string(value))
			}
		}
	}
	maps.Copy(set.Values, j.Unit.Vars)
	if j.Cluster == nil {
		maps.Copy(set.Values, j.Offline.Vars)
	}
	j.vars = set
	if j.Unit.Envsubst {
		return set.CheckForEnvsubst()
	}
	return nil
}

// Substitute is the unit's parse.Substitution.
func (j *Job) Substitute(value any, node *yaml.Node, at parse.Locator) (any, error) {
	if j.vars == nil {
		return value, nil
	}
	if j.Unit.Envsubst {
		return j.substituteInDocument(value, at(node))
	}
	value, findings, err := j.vars.Apply(value)
	if err != nil {
		return nil, &files.Error{Position: at(yamldoc.Search(node, "${"+vars.NameIn(err))), Err: err}
	}
	for _, finding := range findings {
		j.Notice("%s: %s", at(yamldoc.Search(node, "${"+finding.Name)), &finding)
	}
	return value, nil
}

// SubstituteInValues also names a variable that reads as false, and that a chart takes for true.
func (j *Job) SubstituteInValues(value any, node *yaml.Node, at parse.Locator) (any, error) {
	if j.vars != nil && !j.Unit.Envsubst {
		for _, finding := range j.vars.FalseTexts(value) {
			j.Notice("%s: %s", at(yamldoc.Search(node, "${"+finding.Name)), &finding)
		}
	}
	return j.Substitute(value, node, at)
}

// patchSubstitution is nil if the patched objects are substituted afterwards, which a chart's are not.
func (j *Job) patchSubstitution() parse.Substitution {
	if j.Unit.Derived.Scan || j.Unit.Envsubst && !j.HasChart {
		return nil
	}
	return j.Substitute
}

// SubstitutesIn reports whether an object is substituted as it is read.
func (j *Job) SubstitutesIn(fields map[string]any) bool {
	return j.vars != nil && !j.Unit.Envsubst && !isVerbatim(fields)
}

func isVerbatim(fields map[string]any) bool {
	options, _ := policy.Of(&unstructured.Unstructured{Object: fields})
	return options.Verbatim
}

// SubstituteInObject is that as a parse.Editor.
func (j *Job) SubstituteInObject(fields map[string]any, node *yaml.Node, at parse.Locator) (map[string]any, error) {
	if !j.SubstitutesIn(fields) {
		return fields, nil
	}
	value, err := j.Substitute(fields, node, at)
	fields, _ = value.(map[string]any)
	return fields, err
}

// Envsubst comes last: after the patches, and after a generator has named its object.
func (j *Job) Envsubst() error {
	if j.vars == nil || !j.Unit.Envsubst {
		return nil
	}
	for i, m := range j.Manifests {
		if !bytes.Contains(m.JSON, []byte("$")) || j.Release.Declares(m.Position.File) {
			continue
		}
		value, _ := parse.DecodeJSON(m.JSON) // A render made it.
		if fields, _ := value.(map[string]any); isVerbatim(fields) {
			continue
		}
		value, err := j.substituteInDocument(value, m.Position)
		if err != nil {
			return err
		}
		fields, _ := value.(map[string]any)
		if j.Manifests[i], err = parse.NewManifest(fields, &yaml.Node{}, parse.Fixed(m.Position)); err != nil {
			return err
		}
	}
	j.Remarks = FindRemarks(j.Manifests)
	return j.CheckUnique()
}

func (j *Job) substituteInDocument(value any, at object.Position) (any, error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		j.noticeUnset(encoded, at)
		encoded, err = j.vars.Envsubst(encoded)
	}
	if err != nil {
		return nil, &files.Error{Position: at, Err: err}
	}
	return parse.DecodeJSON(encoded)
}

// noticeUnset says what strict rules would refuse.
func (j *Job) noticeUnset(document []byte, at object.Position) {
	strict := *j.vars
	if strict.Strict || strict.Partial {
		return
	}
	strict.Strict = true
	if _, err := strict.Envsubst(document); err != nil {
		_, name, _ := strings.Cut(err.Error(), "(strict mode): ")
		j.Notice("%s: the variable %s is not set, and counts as empty", at, name)
	}
}
