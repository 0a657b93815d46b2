package catalog

import (
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/below/yamldoc"
	"github.com/holdfast-gitops/holdfast/internal/decide/desired"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// findLines gives declarations the lines that kustomize has lost, where their files leave no doubt.
func findLines(tree render.Tree, declarations []desired.Declaration) {
	parsed := map[string][]yamldoc.Document{}
	for i, d := range declarations {
		if d.At.Line > 0 || d.At.File == "" {
			continue
		}
		documents, isParsed := parsed[d.At.File]
		if !isParsed {
			// A file that is not in the tree, such as a remote base's, keeps its name alone.
			content, _ := tree.Read(d.At.File)
			documents, _ = yamldoc.Parse(d.At.File, yamldoc.Clean(content))
			parsed[d.At.File] = documents
		}
		if document := documentOf(d.ID, documents); document != nil {
			declarations[i].At.Line = document.At(document.Root).Line
		}
	}
}

// documentOf looks for the only document of a kind and name, or else of that kind, since an overlay may have renamed it.
func documentOf(id object.ID, documents []yamldoc.Document) *yamldoc.Document {
	has := func(d yamldoc.Document, value string, keys ...string) bool {
		node := yamldoc.Find(d.Root, keys...)
		return node != nil && node.Value == value
	}
	var ofKind, ofName []yamldoc.Document
	for _, d := range documents {
		if !has(d, id.Kind, "kind") {
			continue
		}
		ofKind = append(ofKind, d)
		if has(d, id.Name, "metadata", "name") {
			ofName = append(ofName, d)
		}
	}
	for _, candidates := range [][]yamldoc.Document{ofName, ofKind} {
		if len(candidates) == 1 {
			return &candidates[0]
		}
	}
	return nil
}

// locatorIn returns what finds the line of an object's field, as far as its file leaves no doubt.
func locatorIn(tree render.Tree) desired.Locator {
	// A file often has many faults, which are looked up one after the other.
	var mu sync.Mutex
	var lastFile string
	var documents []yamldoc.Document
	return func(id object.ID, at object.Position, field string) object.Position {
		mu.Lock()
		defer mu.Unlock()
		if at.File != lastFile {
			content, _ := tree.Read(at.File) // Without the file, the place stays as it is.
			documents, _ = yamldoc.Parse(at.File, yamldoc.Clean(content))
			lastFile = at.File
		}
		return locate(documents, id, at, field)
	}
}

func locate(documents []yamldoc.Document, id object.ID, at object.Position, field string) object.Position {
	for _, d := range documents {
		items := yamldoc.Find(d.Root, "items").Content
		for _, root := range slices.Concat([]*yaml.Node{d.Root}, items) {
			if root.Kind == yaml.MappingNode && d.At(root) == at {
				nearest, _ := yamldoc.Follow(root, field)
				return d.At(nearest)
			}
		}
	}
	// A tool has made the object, so only the very field shows that it was written here.
	if d := documentOf(id, documents); d != nil && at.Line == 0 {
		if node, isField := yamldoc.Follow(d.Root, field); isField {
			return d.At(node)
		}
	}
	return at
}
