package catalog

import (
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
		declarations[i].At.Line = lineOf(d.ID, documents)
	}
}

// lineOf looks for the only document of a kind and name, or else of that kind, since an overlay may have renamed it.
func lineOf(id object.ID, documents []yamldoc.Document) int {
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
			return candidates[0].At(candidates[0].Root).Line
		}
	}
	return 0
}
