package kustomize

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/hasher"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// generatorEditor makes a generated object what it would be with its variables written
// out: a Secret's values have them too, and the hash in its name follows. renamed gets the new names.
func generatorEditor(j *render.Job, edit parse.Editor, renamed map[string]string) parse.Editor {
	return func(fields map[string]any, node *yaml.Node, at parse.Locator) (map[string]any, error) {
		if !j.SubstitutesIn(fields) {
			return edit(fields, node, at)
		}
		name, withHash := hashedName(fields)
		isHashed := name == withHash
		if err := substituteInSecret(j, fields, node, at); err != nil {
			return nil, err
		}
		fields, err := edit(fields, node, at)
		if err != nil || !isHashed {
			return fields, err
		}
		if name, withHash = hashedName(fields); name != withHash && withHash != "" {
			renamed[name] = withHash
		}
		return fields, nil
	}
}

// hashedName returns an object's name, and that name with kustomize's hash of its content as its last part.
func hashedName(fields map[string]any) (name, withHash string) {
	name = (&unstructured.Unstructured{Object: fields}).GetName()
	stem := name[:max(strings.LastIndex(name, "-"), 0)]
	node, err := kyaml.FromMap(fields)
	if err != nil || node.SetName(stem) != nil {
		return name, ""
	}
	hash, err := new(hasher.Hasher).Hash(node)
	if err != nil {
		return name, ""
	}
	return name, stem + "-" + hash
}

func substituteInSecret(j *render.Job, fields map[string]any, node *yaml.Node, at parse.Locator) error {
	return parse.EditSecret(fields, func(_ string, value []byte) ([]byte, error) {
		if !utf8.Valid(value) {
			return value, nil
		}
		substituted, err := j.Substitute(string(value), node, at)
		return fmt.Append(nil, substituted), err
	})
}
