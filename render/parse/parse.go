// Package parse turns files and the output of tools into manifests. What is nearly a
// manifest is an error with its place, because an object that is passed over would be pruned.
package parse

import (
	"bytes"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

const kustomizeGroup = "kustomize.config.k8s.io"

// toolGroups are the API groups of files that configure a tool and look like objects.
var toolGroups = []string{"holdfast.dev", kustomizeGroup, "kind.x-k8s.io", "k3d.io", "skaffold", "kpt.dev", "backstage.io", "eksctl.io"}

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

// Dialect says how a document is read where YAML parsers differ.
type Dialect func(yamldoc.Document) yamldoc.Document

// Strictly refuses a key that is given twice.
func Strictly(d yamldoc.Document) yamldoc.Document { return d }

// Manifests returns the objects in a file, or reports that the whole file
// belongs to another tool.
func Manifests(file string, content []byte, edit Editor) (manifests []object.Manifest, foreign bool, err error) {
	return Dialect(Strictly).Manifests(file, content, edit)
}

// Manifests is the function of that name in another dialect.
func (read Dialect) Manifests(file string, content []byte, edit Editor) (manifests []object.Manifest, foreign bool, err error) {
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

func objectsOf(documents []yamldoc.Document, edit Editor) (manifests []object.Manifest, err error) {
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
	declaresUnit := group == "holdfast.dev" && isMeantAsUnit(node) || group == kustomizeGroup && yamldoc.Find(node, "spec") != node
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

// Locator gives the place of a node.
type Locator func(*yaml.Node) object.Position

// Fixed gives every node one place.
func Fixed(at object.Position) Locator {
	return func(*yaml.Node) object.Position { return at }
}

// Editor changes an object before it is checked.
type Editor func(fields map[string]any, node *yaml.Node, at Locator) (map[string]any, error)

// AsWritten changes nothing.
func AsWritten(fields map[string]any, _ *yaml.Node, _ Locator) (map[string]any, error) {
	return fields, nil
}

// DecodeJSON keeps all digits of a number.
func DecodeJSON(encoded []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// ObjectsAt is objectsIn for a tool's output, which has no lines.
func ObjectsAt(value any, at object.Position, edit Editor) ([]object.Manifest, error) {
	return objectsIn(value, &yaml.Node{}, Fixed(at), edit)
}

// objectsIn checks one document's value and flattens it if it is a list.
func objectsIn(value any, node *yaml.Node, at Locator, edit Editor) ([]object.Manifest, error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, files.Errorf(at(node), "this document is not an object with apiVersion, kind and metadata")
	}
	kind, _ := fields["kind"].(string)
	// Passed over, it would have the unit deleted that it is meant to declare.
	if version, _ := fields["apiVersion"].(string); strings.HasPrefix(version, kustomizeGroup+"/") && fields["spec"] != nil {
		return nil, files.Errorf(at(node), "this %s has a spec, and the apiVersion of kustomize's own files, which have none; give it the apiVersion of its controller", kind)
	}
	items, hasItems := fields["items"]
	list, isList := items.([]any)
	if !strings.HasSuffix(kind, "List") || !hasItems || items != nil && !isList {
		fields, err := edit(fields, node, at)
		if err != nil {
			return nil, err
		}
		manifest, err := NewManifest(fields, node, at)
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

// AsJSON returns a file's documents, in a form that YAML parsers read too.
func AsJSON(name string, content []byte, read Dialect, substitute Substitution) ([][]byte, error) {
	defer takeTurn(content)()
	documents, err := yamldoc.Parse(name, content)
	encoded := make([][]byte, len(documents))
	for i, d := range documents {
		value, err := read(d).Value(d.Root)
		if err == nil && substitute != nil {
			value, err = substitute(value, d.Root, d.At)
		}
		if err == nil {
			encoded[i], err = json.Marshal(value)
		}
		if err != nil {
			return nil, err
		}
		encoded[i] = yamldoc.Clean(encoded[i])
	}
	return encoded, err
}

// HasManifestExtension reports whether a file may hold manifests, by its name.
func HasManifestExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// Substitution replaces the variables in a value that was written at node.
type Substitution func(value any, node *yaml.Node, at Locator) (any, error)
