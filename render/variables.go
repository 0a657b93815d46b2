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
	"github.com/holdfast-gitops/holdfast/render/vars"
)

func (j *job) loadVars(ctx context.Context) error {
	if j.unit.Vars == nil && len(j.unit.VarsFrom) == 0 && !j.unit.StrictVars && !j.unit.Foreign.AlwaysSubstitute {
		return nil
	}
	set := &vars.Set{Values: map[string]string{}, Strict: j.unit.StrictVars, Always: j.unit.Foreign.AlwaysSubstitute}
	for _, from := range j.unit.VarsFrom {
		if !j.canRead(from) {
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
	if j.unit.FluxVars {
		return set.CheckForFlux()
	}
	return nil
}

// substitution replaces the variables in a value that was written at node.
type substitution func(value any, node *yaml.Node, at locator) (any, error)

func (j *job) substitute(value any, node *yaml.Node, at locator) (any, error) {
	if j.vars == nil {
		return value, nil
	}
	if j.unit.FluxVars {
		return j.substituteInDocument(value, at(node))
	}
	value, findings, err := j.vars.Apply(value)
	if err != nil {
		return nil, &files.Error{Position: at(yamldoc.Search(node, "${"+vars.NameIn(err))), Err: err}
	}
	for _, finding := range findings {
		j.notice("%s: %s", at(yamldoc.Search(node, "${"+finding.Name)), &finding)
	}
	return value, nil
}

// substituteInValues also names a variable that reads as false, and that a chart takes for true.
func (j *job) substituteInValues(value any, node *yaml.Node, at locator) (any, error) {
	if j.vars != nil && !j.unit.FluxVars {
		for _, finding := range j.vars.FalseTexts(value) {
			j.notice("%s: %s", at(yamldoc.Search(node, "${"+finding.Name)), &finding)
		}
	}
	return j.substitute(value, node, at)
}

// patchSubstitution is nil if the patched objects are substituted afterwards, which a chart's are not.
func (j *job) patchSubstitution() substitution {
	if j.unit.Foreign.Scan || j.unit.FluxVars && !j.hasChart {
		return nil
	}
	return j.substitute
}

// substitutesIn reports whether an object is substituted as it is read.
func (j *job) substitutesIn(fields map[string]any) bool {
	return j.vars != nil && !j.unit.FluxVars && !isVerbatim(fields)
}

func isVerbatim(fields map[string]any) bool {
	wishes, _ := policy.Of(&unstructured.Unstructured{Object: fields})
	return wishes.Verbatim
}

func (j *job) substituteInObject(fields map[string]any, node *yaml.Node, at locator) (map[string]any, error) {
	if !j.substitutesIn(fields) {
		return fields, nil
	}
	value, err := j.substitute(fields, node, at)
	fields, _ = value.(map[string]any)
	return fields, err
}

// substituteAsFlux comes last, as in Flux: after the patches, and after a generator has named its object.
func (j *job) substituteAsFlux() error {
	if j.vars == nil || !j.unit.FluxVars {
		return nil
	}
	for i, m := range j.manifests {
		if !bytes.Contains(m.JSON, []byte("$")) || j.release.Declares(m.Position.File) {
			continue
		}
		value, _ := decodeJSON(m.JSON) // A render made it.
		if fields, _ := value.(map[string]any); isVerbatim(fields) {
			continue
		}
		value, err := j.substituteInDocument(value, m.Position)
		if err != nil {
			return err
		}
		fields, _ := value.(map[string]any)
		if j.manifests[i], err = newManifest(fields, &yaml.Node{}, fixed(m.Position)); err != nil {
			return err
		}
	}
	j.remarks = findRemarks(j.manifests)
	return j.checkUnique()
}

func (j *job) substituteInDocument(value any, at object.Position) (any, error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		j.noticeUnset(encoded, at)
		encoded, err = j.vars.ApplyAsFlux(encoded)
	}
	if err != nil {
		return nil, &files.Error{Position: at, Err: err}
	}
	return decodeJSON(encoded)
}

// noticeUnset says what strict rules, which are newer Flux's default, would refuse.
func (j *job) noticeUnset(document []byte, at object.Position) {
	strict := *j.vars
	if strict.Strict || strict.Partial {
		return
	}
	strict.Strict = true
	if _, err := strict.ApplyAsFlux(document); err != nil {
		_, name, _ := strings.Cut(err.Error(), "(strict mode): ")
		j.notice("%s: the variable %s is not set, and counts as empty", at, name)
	}
}
