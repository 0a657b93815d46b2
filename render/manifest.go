package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// toolGroups are the API groups of files that configure a tool and look like objects.
var toolGroups = []string{"holdfast.dev", "kustomize.config.k8s.io", "kind.x-k8s.io", "k3d.io", "skaffold", "kpt.dev", "backstage.io", "eksctl.io"}

// largeFile is the size above which the process parses one file at a time, since that can take a hundred times the size.
const largeFile = 128 << 10

var largeParse sync.Mutex

// takeTurn returns what to call once the content is parsed.
func takeTurn(content []byte) (done func()) {
	if len(content) <= largeFile {
		return func() {}
	}
	largeParse.Lock()
	return largeParse.Unlock
}

// dialect says how a document is read where YAML parsers differ.
type dialect func(yamldoc.Document) yamldoc.Document

func strictly(d yamldoc.Document) yamldoc.Document { return d }

// leniently is for a file that Helm or Argo CD would read.
func (j *job) leniently(d yamldoc.Document) yamldoc.Document {
	return d.Lenient(func(at object.Position) { j.notice("%s: a key is given again, and this one counts", at) })
}

// parseManifests returns the objects in a file, or reports that the whole file
// belongs to another tool. What is nearly a manifest is an error, because an
// object that was passed over would be pruned.
func parseManifests(file string, content []byte, edit editor) (manifests []object.Manifest, foreign bool, err error) {
	return dialect(strictly).parseManifests(file, content, edit)
}

func (read dialect) parseManifests(file string, content []byte, edit editor) (manifests []object.Manifest, foreign bool, err error) {
	defer takeTurn(content)()
	// A document that is no object is a fault once a later one shows that the file has manifests. The first is enough.
	var waiting []yamldoc.Document
	hasObjects := false
	for document, err := range yamldoc.Each(file, content) {
		if err != nil && isOthersText(prose.Decode(content), err) {
			return nil, true, nil
		}
		if err != nil {
			return nil, false, err
		}
		hasObjects = hasObjects || resemblesObject(document.Root)
		foreign = !hasObjects
		if foreign {
			if waiting == nil && !belongsToTool(document.Root) {
				waiting = []yamldoc.Document{document}
			}
			continue
		}
		found, err := objectsOf(append(waiting, read(document)), edit)
		if err != nil {
			return nil, false, err
		}
		manifests, waiting = append(manifests, found...), nil
	}
	return manifests, foreign, nil
}

func objectsOf(documents []yamldoc.Document, edit editor) (manifests []object.Manifest, err error) {
	for _, document := range documents {
		if belongsToTool(document.Root) {
			continue
		}
		value, err := document.Value(document.Root)
		if err != nil {
			return nil, err
		}
		found, err := objectsIn(value, document.Root, document.At, edit)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, found...)
	}
	return manifests, nil
}

// isOthersText allows for other tools' comments in JSON, templates in YAML, and large tables of data.
func isOthersText(text []byte, fault error) bool {
	return (errors.Is(fault, yamldoc.ErrTooLarge) || isOthersSyntax.Match(text)) && !objectWords.Match(text)
}

var (
	isOthersSyntax = regexp.MustCompile(`(?m)^\s*(\{\{|//|/\*)`)
	objectWords    = regexp.MustCompile(`(?i)apiVersion|\bkind\b|metadata|include|template|(?m)^(<<<<<<<|=======)`)
)

// resemblesObject is true with two of the keys that objects have, one of them
// identifying. One alone is common in other tools' files.
func resemblesObject(node *yaml.Node) bool {
	if node.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(node.Content, func(item *yaml.Node) bool {
			return yamldoc.Find(item, "apiVersion") != item && yamldoc.Find(item, "metadata") != item
		})
	}
	// These are what is left of an object without its head, or without spaces after its colons.
	if metadata := yamldoc.Find(node, "metadata"); strings.HasPrefix(node.Value, "apiVersion:") || len(node.Content) == 2 && metadata != node && yamldoc.Find(metadata, "name") != metadata {
		return true
	}
	var identifying, other int
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		key := node.Content[i].Value
		if _, edits := prose.Nearest(key, []string{"apiVersion", "kind", "metadata"}); edits <= len(key)/4 {
			identifying++
		} else if slices.Contains([]string{"spec", "data", "stringData", "items", "rules", "<<"}, key) {
			other++
		}
	}
	return identifying > 0 && identifying+other > 1 && !belongsToTool(node)
}

func belongsToTool(node *yaml.Node) bool {
	group, _, _ := strings.Cut(yamldoc.Find(node, "apiVersion").Value, "/")
	declaresUnit := group == "holdfast.dev" && isMeantAsUnit(node)
	return slices.Contains(toolGroups, group) && !declaresUnit
}

// isMeantAsUnit allows for a mistyped kind. If that were passed over, its unit would be deleted.
func isMeantAsUnit(node *yaml.Node) bool {
	switch yamldoc.Find(node, "kind").Value {
	case "Unit":
		return true
	case "Config":
		return false
	default:
		return yamldoc.Find(node, "metadata") != node
	}
}

// locator gives the place of a node.
type locator func(*yaml.Node) object.Position

func fixed(at object.Position) locator {
	return func(*yaml.Node) object.Position { return at }
}

// editor changes an object before it is checked.
type editor func(fields map[string]any, node *yaml.Node, at locator) (map[string]any, error)

func asWritten(fields map[string]any, _ *yaml.Node, _ locator) (map[string]any, error) {
	return fields, nil
}

// decodeJSON keeps all digits of a number.
func decodeJSON(encoded []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// objectsAt is objectsIn for a tool's output, which has no lines.
func objectsAt(value any, at object.Position, edit editor) ([]object.Manifest, error) {
	return objectsIn(value, &yaml.Node{}, fixed(at), edit)
}

// objectsIn checks one document's value and flattens it if it is a list.
func objectsIn(value any, node *yaml.Node, at locator, edit editor) ([]object.Manifest, error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, files.Errorf(at(node), "this document is not an object with apiVersion, kind and metadata")
	}
	kind, _ := fields["kind"].(string)
	items, hasItems := fields["items"]
	list, isList := items.([]any)
	if !strings.HasSuffix(kind, "List") || !hasItems || items != nil && !isList {
		fields, err := edit(fields, node, at)
		if err != nil {
			return nil, err
		}
		manifest, err := newManifest(fields, node, at)
		return []object.Manifest{manifest}, err
	}
	var manifests []object.Manifest
	nodes := yamldoc.Deref(yamldoc.Find(node, "items"))
	for i, item := range list {
		itemNode := nodes
		if nodes.Kind == yaml.SequenceNode {
			itemNode = nodes.Content[i]
		}
		found, err := objectsIn(item, itemNode, at, edit)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, found...)
	}
	return manifests, nil
}

func newManifest(fields map[string]any, node *yaml.Node, at locator) (object.Manifest, error) {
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
	at     locator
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
