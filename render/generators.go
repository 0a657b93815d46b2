package render

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/hasher"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// generatorEditor makes a generated object what it would be with its variables written
// out: a Secret's values have them too, and the hash in its name follows. renamed gets the new names.
func (j *job) generatorEditor(edit editor, renamed map[string]string) editor {
	return func(fields map[string]any, node *yaml.Node, at locator) (map[string]any, error) {
		if !j.substitutesIn(fields) {
			return edit(fields, node, at)
		}
		name, withHash := hashedName(fields)
		isHashed := name == withHash
		if err := j.substituteInSecret(fields, node, at); err != nil {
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

func (j *job) substituteInSecret(fields map[string]any, node *yaml.Node, at locator) error {
	return editSecret(fields, func(_ string, value []byte) ([]byte, error) {
		if !utf8.Valid(value) {
			return value, nil
		}
		substituted, err := j.substitute(string(value), node, at)
		return fmt.Append(nil, substituted), err
	})
}

// editSecret changes the decoded values in a Secret's data. Planning reports one that is no base64.
func editSecret(fields map[string]any, edit func(key string, value []byte) ([]byte, error)) error {
	if fields["kind"] != kindSecret || fields["apiVersion"] != "v1" {
		return nil
	}
	data, _ := fields["data"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		encoded, _ := data[key].(string)
		value, undecodable := base64.StdEncoding.DecodeString(encoded)
		if undecodable != nil {
			continue
		}
		edited, err := edit(key, value)
		if err != nil {
			return err
		}
		if !slices.Equal(edited, value) {
			data[key] = wrapped(base64.StdEncoding.EncodeToString(edited))
		}
	}
	return nil
}

// wrapped breaks long base64 into lines as kustomize does, since the hash covers that.
func wrapped(encoded string) string {
	const width = 70
	if len(encoded) <= width {
		return encoded
	}
	var lines strings.Builder
	for line := range slices.Chunk([]byte(encoded), width) {
		lines.WriteString(string(line) + "\n")
	}
	return lines.String()
}
