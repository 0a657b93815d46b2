package parse

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/sops"
)

// NewManifest checks an object's identity and metadata.
func NewManifest(fields map[string]any, node *yaml.Node, at Locator) (object.Manifest, error) {
	c := checker{fields: fields, node: node, at: at}
	apiVersion := c.required("apiVersion")
	id := object.ID{Kind: c.required("kind"), Name: c.name(), Namespace: c.optional("metadata", "namespace")}
	c.textMap("metadata", "labels")
	c.textMap("metadata", "annotations")
	groupVersion, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || groupVersion.Version == "" {
		c.fail([]string{"apiVersion"}, "must be a version or group/version")
	}
	if c.err != nil {
		return object.Manifest{}, c.err
	}
	id.Group = groupVersion.Group
	if err := yamldoc.CheckObject(fields); err != nil {
		return object.Manifest{}, files.Errorf(at(node), "%s %w", id, err)
	}
	encoded, err := json.Marshal(fields)
	if isEncrypted(fields, encoded) {
		return object.Manifest{}, files.Errorf(at(yamldoc.Search(node, "ENC[AES256_GCM")),
			"%s holds a value that sops encrypted, and that was not decrypted as a whole file with the unit's decryption", id)
	}
	return object.Manifest{ID: id, Position: at(node), JSON: encoded}, err
}

// checker reads an object's fields and keeps the first fault.
type checker struct {
	fields map[string]any
	node   *yaml.Node
	at     Locator
	err    error
}

func (c *checker) fail(path []string, problem string) {
	if c.err == nil {
		c.err = files.Errorf(c.at(yamldoc.Find(c.node, path...)), "%s %s", strings.Join(path, "."), problem)
	}
}

func (c *checker) lookup(path ...string) any {
	var value any = c.fields
	for _, key := range path {
		parent, _ := value.(map[string]any)
		value = parent[key]
	}
	return value
}

func (c *checker) optional(path ...string) string {
	value := c.lookup(path...)
	text, ok := value.(string)
	if !ok && value != nil {
		c.fail(path, "must be text; put it in quotes")
	}
	return text
}

func (c *checker) required(path ...string) string {
	text := c.optional(path...)
	if text == "" {
		c.fail(path, "is missing")
	}
	return text
}

// name lets a hook have generateName instead, since each of its runs is a new object.
func (c *checker) name() string {
	isHook := slices.ContainsFunc(policy.HookKeys, func(key string) bool { return c.lookup("metadata", "annotations", key) != nil })
	if isHook && c.lookup("metadata", "name") == nil && c.lookup("metadata", "generateName") != nil {
		return c.required("metadata", "generateName")
	}
	return c.required("metadata", "name")
}

func (c *checker) textMap(path ...string) {
	value := c.lookup(path...)
	entries, ok := value.(map[string]any)
	if !ok && value != nil {
		c.fail(path, "must be a mapping")
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		c.optional(append(slices.Clip(path), key)...)
	}
}

// isEncrypted reports whether an object still holds what sops encrypted.
func isEncrypted(fields map[string]any, encoded []byte) bool {
	if sops.StaysEncrypted(fields) {
		return false
	}
	for _, key := range []string{"data", "binaryData"} {
		values, _ := fields[key].(map[string]any)
		for _, value := range values {
			text, _ := value.(string)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && sops.HasCiphertext(prose.Decode(plain)) {
				return true
			}
		}
	}
	return sops.HasCiphertext(encoded)
}
