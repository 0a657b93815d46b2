package render

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/vars"
)

// NotKnownOffline ends the notice for variables that only a cluster has.
const NotKnownOffline = "its variables have no value here"

// LoadVars reads the unit's variables. It comes before any file is read.
func (j *Job) LoadVars(ctx context.Context) error {
	if j.Unit.Vars == nil && len(j.Unit.VarsFrom) == 0 && !j.Unit.StrictVars && !j.Unit.Derived.AlwaysSubstitute {
		return nil
	}
	set := &vars.Set{Values: map[string]string{}, Strict: j.Unit.StrictVars && !j.IsLenient, Always: j.Unit.Derived.AlwaysSubstitute}
	for _, from := range j.Unit.VarsFrom {
		if !j.CanRead(from) {
			set.Partial = true
			j.Notice("varsFrom: %s %s is in the cluster, so %s", from.Kind, from.Name, NotKnownOffline)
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
		j.envsubst = func(documents ...[]byte) ([]vars.Substituted, error) {
			return j.Workers.Envsubst(ctx, j.Unit.Name, *set, documents)
		}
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
	before := j.vars.Growth()
	value, findings, err := j.vars.Apply(value)
	if err == nil {
		err = j.meter.take(j.vars.Growth() - before)
	}
	if err != nil {
		return nil, &files.Error{Position: at(yamldoc.Search(node, "${"+vars.NameIn(err))), Err: err}
	}
	for _, finding := range findings {
		j.Notice("%s: %s", at(yamldoc.Search(node, "${"+finding.Name)), &finding)
	}
	return value, nil
}

// SubstituteInValues also notes the values that are a variable's text.
func (j *Job) SubstituteInValues(value any, node *yaml.Node, at parse.Locator) (any, error) {
	if j.vars != nil && !j.Unit.Envsubst {
		j.Untyped = append(j.Untyped, j.vars.Texts(value)...)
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
	options, _ := policy.Of(&unstructured.Unstructured{Object: fields}) // Planning refuses a faulty one.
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
	var places []int
	var documents [][]byte
	for i, m := range j.Manifests {
		if j.vars.Changes(m.JSON) && !j.Release.Declares(m.Position.File) && !isVerbatim(manifest.Parse(m.JSON).Object) {
			places, documents = append(places, i), append(documents, m.JSON)
		}
	}
	if len(documents) == 0 {
		return nil
	}
	results, err := j.envsubst(documents...)
	if err != nil {
		return files.Errorf(object.Position{File: j.Unit.Path}, "cannot substitute its variables: %w", err)
	}
	for i, result := range results {
		if err := j.replaceSubstituted(places[i], result); err != nil {
			return err
		}
	}
	j.Remarks = FindRemarks(j.Manifests)
	return j.CheckUnique()
}

func (j *Job) replaceSubstituted(i int, result vars.Substituted) error {
	at := j.Manifests[i].Position
	value, err := j.takeSubstituted(result, at)
	if err != nil {
		return err
	}
	fields, _ := value.(map[string]any)
	substituted, err := parse.NewManifest(fields, &yaml.Node{}, parse.Fixed(at))
	if err != nil {
		return err
	}
	return j.Replace(i, substituted)
}

func (j *Job) substituteInDocument(value any, at object.Position) (any, error) {
	encoded, err := json.Marshal(value)
	if err != nil || !j.vars.Changes(encoded) {
		return value, err
	}
	results, err := j.envsubst(encoded)
	if err != nil {
		return nil, &files.Error{Position: at, Err: err}
	}
	return j.takeSubstituted(results[0], at)
}

func (j *Job) takeSubstituted(result vars.Substituted, at object.Position) (any, error) {
	if result.Unset != "" {
		j.Notice("%s: the variable %s is not set, and counts as empty", at, result.Unset)
	}
	if result.Fault != "" {
		return nil, files.Errorf(at, "%s", result.Fault)
	}
	if err := cmp.Or(j.Count(result.JSON), yamldoc.CheckSize(at.File, result.JSON)); err != nil {
		return nil, err
	}
	return parse.DecodeJSON(result.JSON)
}
