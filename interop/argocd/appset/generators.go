package appset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"dario.cat/mergo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
)

// generator has one of its first five fields.
type generator struct {
	List     *listGenerator     `json:"list"`
	Clusters *clustersGenerator `json:"clusters"`
	Git      *gitGenerator      `json:"git"`
	Matrix   *combiner          `json:"matrix"`
	Merge    *combiner          `json:"merge"`

	Selector metav1.LabelSelector `json:"selector"`
}

// withTemplate is what every generator has.
type withTemplate struct {
	Template map[string]any `json:"template"`
}

// generate returns a generator's parameters and its own template. In a matrix the second is given those of the first.
func (e *evaluation) generate(written json.RawMessage, given parameters) (all []parameters, template map[string]any, err error) {
	g, err := e.decode(written, given)
	switch {
	case err != nil:
	case g.List != nil:
		template = g.List.Template
		all, err = e.list(*g.List)
	case g.Clusters != nil:
		template = g.Clusters.Template
		all, err = e.clusters(*g.Clusters)
	case g.Git != nil:
		template = g.Git.Template
		all, err = e.git(*g.Git)
	case g.Matrix != nil:
		template = g.Matrix.Template
		all, err = e.matrix(*g.Matrix, given)
	case g.Merge != nil:
		template = g.Merge.Template
		all, err = e.merge(*g.Merge, given)
	default:
		err = errors.New("it is none of list, clusters, git, matrix and merge")
	}
	if len(all) > maxParameters {
		return nil, nil, errTooMany
	}
	return slices.DeleteFunc(all, func(p parameters) bool { return !selects(g.Selector, flatten(p)) }), template, err
}

func (e *evaluation) decode(written json.RawMessage, given parameters) (g generator, err error) {
	var fields map[string]any
	if err := json.Unmarshal(written, &fields); err != nil {
		return g, err
	}
	for _, service := range []string{"scmProvider", "pullRequest", "clusterDecisionResource", "plugin"} {
		if fields[service] != nil {
			return g, fmt.Errorf("%s calls a service, and is not evaluated; have a pipeline commit a folder or a file for each, and use git", service)
		}
	}
	// Those in a matrix or a merge are given the parameters when their turn comes.
	if len(given) > 0 && fields["matrix"] == nil && fields["merge"] == nil {
		filled, err := e.interpolate(fields, given)
		if err != nil {
			return g, err
		}
		written, _ = json.Marshal(filled) // It came from JSON.
	}
	if err := json.Unmarshal(written, &g); err != nil {
		return g, err
	}
	return g, cmp.Or(checkSelector(g.Selector), checkSelector(cmp.Or(g.Clusters, &clustersGenerator{}).Selector))
}

// interpolate fills in a generator. One of its values that needs its own parameters stays as it is.
func (e *evaluation) interpolate(fields map[string]any, given parameters) (any, error) {
	kind := "git"
	if fields["clusters"] != nil {
		kind = "clusters"
	}
	values, _, _ := unstructured.NestedStringMap(fields, kind, "values") // Decoding reports any other type.
	if values == nil {
		return e.fillAll(fields, given)
	}
	unstructured.RemoveNestedField(fields, kind, "values")
	filled, err := e.fillAll(fields, given)
	if err != nil {
		return nil, err
	}
	strict := syntax{IsGo: e.IsGo, Options: []string{"missingkey=error"}}
	for key, text := range values {
		if known, err := strict.fill(text, given); err == nil {
			values[key] = known
		}
	}
	fields, _ = filled.(map[string]any)
	return fields, unstructured.SetNestedStringMap(fields, values, kind, "values")
}

// checkSelector refuses a slip, which would match nothing and so remove Applications.
func checkSelector(selector metav1.LabelSelector) error {
	for _, r := range selector.MatchExpressions {
		needsValues, isKnown := map[metav1.LabelSelectorOperator]bool{"In": true, "NotIn": true, "Exists": false, "DoesNotExist": false}[r.Operator]
		if !isKnown || r.Key == "" || needsValues != (len(r.Values) > 0) {
			return fmt.Errorf("the selector for %q needs In or NotIn with values, or else Exists or DoesNotExist", r.Key)
		}
	}
	return nil
}

// selects takes any text for a value, which Kubernetes' own selectors do not.
func selects(selector metav1.LabelSelector, labels map[string]string) bool {
	for key, wanted := range selector.MatchLabels {
		if value, exists := labels[key]; !exists || value != wanted {
			return false
		}
	}
	return !slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		value, exists := labels[r.Key]
		isIn := exists && slices.Contains(r.Values, value)
		return !map[metav1.LabelSelectorOperator]bool{"In": isIn, "NotIn": !isIn, "Exists": exists, "DoesNotExist": !exists}[r.Operator]
	})
}

// nested returns parameters in the set's syntax.
func (e *evaluation) nested(values parameters) parameters {
	if e.IsGo {
		return values
	}
	flat := parameters{}
	for key, text := range flatten(values) {
		flat[key] = text
	}
	return flat
}

// addValues fills in each value from the parameters, but not from another value.
func (e *evaluation) addValues(to parameters, written map[string]string) (err error) {
	if len(written) == 0 {
		return nil
	}
	values := map[string]string{}
	for key, text := range written {
		if values[key], err = e.fill(text, to); err != nil {
			return fmt.Errorf("values: %w", err)
		}
	}
	maps.Copy(to, e.nested(parameters{"values": values}))
	return nil
}

type listGenerator struct {
	withTemplate
	Elements     []parameters `json:"elements"`
	ElementsYAML string       `json:"elementsYaml"`
}

func (e *evaluation) list(g listGenerator) (all []parameters, err error) {
	var more []parameters
	if err := yaml.Unmarshal([]byte(g.ElementsYAML), &more); err != nil {
		return nil, fmt.Errorf("elementsYaml: %w", err)
	}
	for _, element := range g.Elements {
		all = append(all, e.nested(element))
	}
	return append(all, more...), nil
}

type clustersGenerator struct {
	withTemplate
	Selector metav1.LabelSelector `json:"selector"`
	Values   map[string]string    `json:"values"`
	FlatList bool                 `json:"flatList"`
}

// clusters knows only the agent's own. One that nothing describes has no Secret in Argo CD either, and so matches no selector.
func (e *evaluation) clusters(g clustersGenerator) ([]parameters, error) {
	if g.FlatList {
		return nil, errors.New("flatList needs all clusters, and an agent knows only its own")
	}
	c := e.set.Cluster
	labels := map[string]string{"argocd.argoproj.io/secret-type": "cluster"}
	maps.Copy(labels, c.Labels)
	isDescribed := !reflect.DeepEqual(c, config.Cluster{})
	if !selects(g.Selector, labels) || !isDescribed && g.Selector.Size() > 0 {
		return nil, nil
	}
	name, server := application.NamesOf(c)
	values := parameters{"name": name, "nameNormalized": normalize(name), "server": server, "project": ""}
	metadata := parameters{"labels": labels}
	if len(c.Annotations) > 0 {
		metadata["annotations"] = c.Annotations
	}
	if isDescribed {
		values["metadata"] = metadata
	}
	values = e.nested(values)
	return []parameters{values}, e.addValues(values, g.Values)
}

type combiner struct {
	withTemplate
	Generators []json.RawMessage `json:"generators"`
	MergeKeys  []string          `json:"mergeKeys"`
}

func (e *evaluation) matrix(g combiner, given parameters) (all []parameters, err error) {
	if len(g.Generators) != 2 {
		return nil, errors.New("a matrix needs exactly two generators")
	}
	firsts, _, err := e.generate(g.Generators[0], given)
	if err != nil {
		return nil, err
	}
	for _, first := range firsts {
		known := maps.Clone(first)
		maps.Copy(known, given)
		seconds, _, err := e.generate(g.Generators[1], known)
		if len(all)+len(seconds) > maxParameters {
			err = errTooMany
		}
		for _, second := range seconds {
			err = cmp.Or(err, e.combine(second, first))
		}
		if err != nil {
			return nil, err
		}
		all = append(all, seconds...)
	}
	return all, nil
}

func (e *evaluation) combine(second, first parameters) error {
	for key, value := range first {
		if other, isTaken := second[key]; isTaken && !e.IsGo && fmt.Sprint(other) != fmt.Sprint(value) {
			return fmt.Errorf("both generators of a matrix give %s, with different values", key)
		}
	}
	return e.override(second, first)
}

func (e *evaluation) override(values, with parameters) (err error) {
	// The library panics, here as in Argo CD.
	defer func() {
		if recover() != nil {
			err = errors.New("a list or a file gives values or metadata that cannot be merged with another generator's; give them another key")
		}
	}()
	if e.IsGo {
		return mergo.Merge(&values, with, mergo.WithOverride)
	}
	maps.Copy(values, with)
	return nil
}

func (e *evaluation) merge(g combiner, given parameters) (base []parameters, err error) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, errors.New("a merge needs mergeKeys, and two generators or more")
	}
	var baseByKey map[string]parameters
	for i, written := range g.Generators {
		all, _, err := e.generate(written, given)
		byKey, keyErr := byMergeKey(all, g.MergeKeys)
		if err := cmp.Or(err, keyErr); err != nil {
			return nil, err
		}
		if i == 0 {
			base, baseByKey = all, byKey
			continue
		}
		for key, values := range baseByKey {
			if err := e.override(values, byKey[key]); err != nil {
				return nil, err
			}
		}
	}
	return base, nil
}

func byMergeKey(all []parameters, keys []string) (map[string]parameters, error) {
	byKey := map[string]parameters{}
	for _, values := range all {
		var parts []any
		for _, key := range keys {
			parts = append(parts, values[key])
		}
		encoded, _ := json.Marshal(parts) // They came from JSON.
		if byKey[string(encoded)] != nil {
			return nil, fmt.Errorf("a generator of a merge gives the key %s twice", encoded)
		}
		byKey[string(encoded)] = values
	}
	return byKey, nil
}
