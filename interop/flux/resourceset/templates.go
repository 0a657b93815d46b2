// Package resourceset renders the Flux Operator's ResourceSets, as its documentation describes them.
// Inputs and templates are whatever people write, and so are raw maps here.
package resourceset

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/adler32"
	"maps"
	"strconv"
	"strings"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
	"github.com/gosimple/slug"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// maxPermutations is the operator's own limit.
const maxPermutations = 10_000

// Set is what a ResourceSet renders.
type Set struct {
	// File is where it stands.
	File      string            `json:"file"`
	Resources []json.RawMessage `json:"resources,omitempty"`
	Template  string            `json:"template,omitempty"`
	// Providers has the set itself first, if it has inputs. Without any, the templates are filled once.
	Providers []Provider `json:"providers,omitzero"`
	Permutes  bool       `json:"permutes,omitempty"`
}

// Provider is an object that gives inputs, which have their built-in fields.
type Provider struct {
	Name   string  `json:"name"`
	Inputs []Input `json:"inputs"`
}

// Input is what one filling of the templates has as inputs.
type Input map[string]any

// UnmarshalJSON keeps whole numbers whole, since a template prints a large float with an exponent.
func (in *Input) UnmarshalJSON(encoded []byte) error {
	return utiljson.Unmarshal(encoded, (*map[string]any)(in))
}

// ID returns a checksum of the operator's kind.
func ID(text string) string { return strconv.FormatUint(uint64(adler32.Checksum([]byte(text))), 10) }

var evaluator = worker.NewEvaluator("ResourceSet", evaluate)

// evaluate returns the objects as JSON. Of two with one name the first counts, and resources come before the template.
func evaluate(set Set, _ worker.Ask[struct{}, struct{}]) (objects [][]byte, err error) {
	inputs, err := set.inputs()
	if err != nil {
		return nil, err
	}
	isTaken := map[object.ID]bool{}
	for i := range len(set.Resources) + 1 {
		field, text := "spec.resourcesTemplate", []byte(set.Template)
		if i < len(set.Resources) {
			field = fmt.Sprintf("spec.resources[%d]", i)
			text, _ = yaml.JSONToYAML(set.Resources[i]) // It came from YAML.
		}
		manifests, err := fill(field, string(text), inputs)
		if err != nil {
			return nil, err
		}
		for _, m := range manifests {
			if !isTaken[m.ID] && !isExcluded(m) {
				isTaken[m.ID], objects = true, append(objects, m.JSON)
			}
		}
	}
	return objects, nil
}

func isExcluded(m object.Manifest) bool {
	return manifest.Parse(m.JSON).GetAnnotations()[flux.OperatorPrefix+"reconcile"] == "disabled"
}

func (set Set) inputs() (all []Input, err error) {
	if set.Providers == nil {
		return []Input{{}}, nil
	}
	if set.Permutes && len(set.Providers) > 0 {
		return set.permutations()
	}
	for _, p := range set.Providers {
		all = append(all, p.Inputs...)
	}
	return all, nil
}

func (set Set) permutations() ([]Input, error) {
	all := []Input{{"id": ""}}
	for _, p := range set.Providers {
		key := keyOf(p.Name)
		switch _, isTaken := all[0][key]; {
		case isTaken:
			return nil, fmt.Errorf("the inputs of %s would be under the name %s, which is taken", p.Name, key)
		case len(all)*len(p.Inputs) > maxPermutations:
			return nil, fmt.Errorf("its inputs have more than the limit of %d permutations", maxPermutations)
		}
		var longer []Input
		for _, before := range all {
			for _, input := range p.Inputs {
				next := maps.Clone(before)
				next[key], next["id"] = map[string]any(input), ID(fmt.Sprintf("%v/%s=%v", before["id"], key, input["id"]))
				longer = append(longer, next)
			}
		}
		all = longer
	}
	return all, nil
}

// keyOf takes an object's name, which has no capitals or spaces.
func keyOf(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '.' }), "_")
}

func fill(field, text string, inputs []Input) (all []object.Manifest, err error) {
	var current Input
	// These functions leave out the clock, chance and the environment, so that a render depends on git alone.
	parsed, err := template.New(field).Delims("<<", ">>").Option("missingkey=error").Funcs(sprig.HermeticTxtFuncMap()).
		Funcs(template.FuncMap{"inputs": func() map[string]any { return current }, "slugify": slugify, "toYaml": toYAML, "mustToYaml": toYAML}).Parse(text)
	if err != nil {
		return nil, err
	}
	for _, current = range inputs {
		var filled bytes.Buffer
		if err := parsed.Execute(&filled, nil); err != nil {
			return nil, err
		}
		manifests, isForeign, err := parse.Manifests(field, filled.Bytes(), parse.AsWritten)
		if isForeign {
			return nil, fmt.Errorf("%s gives no Kubernetes object", field)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	return all, nil
}

// slugify gives a label's value. The library's settings are global, and a worker does one thing at a time.
func slugify(text string) string {
	slug.MaxLength, slug.EnableSmartTruncate = 63, true
	return slug.Make(text)
}

func toYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}
