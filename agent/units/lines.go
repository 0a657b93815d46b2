package units

import (
	"slices"
	"sync"
	"weak"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// findLines gives declarations the lines that kustomize has lost, where their files leave no doubt.
func findLines(tree render.Tree, declarations []desired.Declaration) {
	byFile := map[string][]*desired.Declaration{}
	for i, d := range declarations {
		if d.At.Line == 0 && d.At.File != "" {
			byFile[d.At.File] = append(byFile[d.At.File], &declarations[i])
		}
	}
	for name, inFile := range byFile {
		file := readIndexed(tree, name)
		for _, d := range inFile {
			if document := file.documentOf(d.ID); document != nil {
				d.At.Line = document.At(document.Root).Line
			}
		}
	}
}

// indexedFile has a file's documents by their kind and name, and by their kind alone.
type indexedFile struct {
	documents []yamldoc.Document
	index     map[object.ID][]yamldoc.Document
}

// readIndexed finds nothing in a file that is not in the tree, such as a remote base's, nor in one too large to hold whole.
func readIndexed(tree render.Tree, name string) indexedFile {
	content, _ := tree.Read(name) // A message then only lacks its line.
	documents, _ := yamldoc.Parse(name, content)
	file := indexedFile{documents: documents, index: map[object.ID][]yamldoc.Document{}}
	for _, d := range documents {
		id := object.ID{Kind: yamldoc.Find(d.Root, "kind").Value}
		file.index[id] = append(file.index[id], d)
		if id.Name = yamldoc.Find(d.Root, "metadata", "name").Value; id.Name != "" {
			file.index[id] = append(file.index[id], d)
		}
	}
	return file
}

// documentOf looks for the only document of a kind and name, or else of that kind, since an overlay may have renamed it.
func (f indexedFile) documentOf(id object.ID) *yamldoc.Document {
	for _, key := range []object.ID{{Kind: id.Kind, Name: id.Name}, {Kind: id.Kind}} {
		if candidates := f.index[key]; len(candidates) == 1 {
			return &candidates[0]
		}
	}
	return nil
}

// locatorIn returns what finds the line of an object's field, as far as its file leaves no doubt.
func locatorIn(tree render.Tree) desired.Locator {
	// A file often has many faults, which are looked up one after the other. It is held
	// weakly, since a render lives long and a parsed file can be a hundred times its size.
	var mu sync.Mutex
	var lastFile string
	var last weak.Pointer[indexedFile]
	return func(id object.ID, at object.Position, field string) object.Position {
		mu.Lock()
		defer mu.Unlock()
		file := last.Value()
		if file == nil || at.File != lastFile {
			file = new(readIndexed(tree, at.File))
			lastFile, last = at.File, weak.Make(file)
		}
		return file.locate(id, at, field)
	}
}

func (f indexedFile) locate(id object.ID, at object.Position, field string) object.Position {
	for _, d := range f.documents {
		items := yamldoc.Find(d.Root, "items").Content
		for _, root := range slices.Concat([]*yaml.Node{d.Root}, items) {
			if root.Kind == yaml.MappingNode && d.At(root) == at {
				nearest, _ := yamldoc.Follow(root, field)
				return d.At(nearest)
			}
		}
	}
	// A tool has made the object, so only the very field shows that it was written here.
	if d := f.documentOf(id); d != nil && at.Line == 0 {
		if node, isField := yamldoc.Follow(d.Root, field); isField {
			return d.At(node)
		}
	}
	return at
}
