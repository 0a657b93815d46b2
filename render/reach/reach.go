// Package reach finds, without a render, the units that a change cannot reach. It follows all that a render
// could read, which is more than it does read.
package reach

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm"
	"github.com/holdfast-gitops/holdfast/render/kustomize"
	"github.com/holdfast-gitops/holdfast/render/sops"
	"github.com/holdfast-gitops/holdfast/render/view"
)

// Finder looks at each name once. It is safe for concurrent use.
type Finder struct {
	// trees are compared by their hashes, and only the first is read.
	trees   []render.Tree
	words   []string
	entries memo.Map[string, entry]
	folders memo.Map[string, bool]
}

// entry is what one name is in all trees.
type entry struct {
	// isQuiet is set if it is the same in each, has none of the words, and leads nowhere but to next.
	isQuiet bool
	next    []string
}

// New returns a Finder for which no unit with one of those words is quiet.
func New(words []string, trees ...render.Tree) *Finder { return &Finder{trees: trees, words: words} }

// IsQuiet reports whether a unit certainly reads the same in all trees, and none of the words. Any doubt makes it false.
func (f *Finder) IsQuiet(unit render.Unit) bool {
	open, isAll := namesOf(unit)
	given, _ := json.Marshal([]any{unit.Helm, unit.Patches, unit.Vars}) // These types always encode.
	if !isAll || f.hasWord(given) {
		return false
	}
	for seen := sets.New[string](); len(open) > 0; {
		name := path.Clean(open[0])
		if open = open[1:]; seen.Has(name) {
			continue
		}
		seen.Insert(name)
		found, _ := f.entries.Get(name, func() (entry, error) { return f.look(name), nil })
		if !found.isQuiet {
			return false
		}
		open = append(open, found.next...)
	}
	return true
}

// namesOf returns where a unit's settings lead.
func namesOf(unit render.Unit) (names []string, isAll bool) {
	d := unit.Derived
	isComposed := len(d.View.Copies)+len(d.View.Includes) > 0
	isToolsOwn := d.Sources != nil || d.Generator != nil || d.Templates != nil
	if unit.Path == "" || unit.Plugin != nil || unit.Helm != nil && unit.Helm.Chart != "" || d.EachFolder || isComposed || isToolsOwn {
		return nil, false
	}
	names = slices.Concat([]string{unit.Path}, unit.Components, d.Chart.Defaults)
	if unit.Helm != nil {
		names = append(names, unit.Helm.ValuesFiles...)
	}
	for _, patch := range unit.Patches {
		if patch.Path != "" {
			names = append(names, patch.Path)
		}
	}
	return names, true
}

// look knows nothing of a link, a URL or a name that is missing.
func (f *Finder) look(name string) entry {
	if !fs.ValidPath(name) || path.Base(name) == ".git" || !f.isFolder(path.Dir(name)) {
		return entry{}
	}
	switch mode, err := f.stat(name); {
	case err != nil:
		return entry{}
	case mode.IsDir():
		return f.list(name)
	case mode.IsRegular():
		return f.read(name)
	default:
		return entry{}
	}
}

var errDiffers = errors.New("it differs between the trees")

func (f *Finder) stat(name string) (fs.FileMode, error) {
	mode, hash, err := f.trees[0].Stat(name)
	for _, tree := range f.trees[1:] {
		otherMode, otherHash, otherErr := tree.Stat(name)
		if errors.Is(err, fs.ErrNotExist) && errors.Is(otherErr, fs.ErrNotExist) {
			continue
		}
		if err != nil || otherErr != nil || otherMode != mode || !mode.IsDir() && otherHash != hash {
			return 0, errDiffers
		}
	}
	return mode, err
}

// isFolder reports whether the way to a folder has no link, and leaves out the same files in all trees.
func (f *Finder) isFolder(dir string) bool {
	is, _ := f.folders.Get(dir, func() (bool, error) {
		mode, err := f.stat(dir)
		ignores, ignoresErr := f.stat(path.Join(dir, view.IgnoreFile))
		ignoresAlike := ignoresErr == nil && ignores.IsRegular() || errors.Is(ignoresErr, fs.ErrNotExist)
		return err == nil && mode.IsDir() && ignoresAlike && (dir == "." || f.isFolder(path.Dir(dir))), nil
	})
	return is
}

func (f *Finder) list(dir string) (found entry) {
	var names []string
	for i, tree := range f.trees {
		listed, err := tree.List(dir)
		if listed = slices.Sorted(slices.Values(listed)); err != nil || i > 0 && !slices.Equal(listed, names) {
			return entry{}
		}
		names = listed
	}
	for _, name := range names {
		found.next = append(found.next, path.Join(dir, name))
	}
	found.isQuiet = true
	return found
}

func (f *Finder) read(name string) entry {
	content, err := f.trees[0].Read(name)
	text := prose.Decode(content)
	found := entry{isQuiet: err == nil && !sops.IsEncrypted(content) && !f.hasWord(text)}
	switch base := path.Base(name); {
	case path.Ext(base) == ".tgz":
		found.isQuiet = false
	case base == helm.ChartFile, base == "requirements.yaml":
		found.isQuiet = found.isQuiet && !bytes.Contains(text, []byte("repository"))
	case kustomize.IsKustomization(base):
		names, isAll := kustomize.NamesIn(name, content)
		found.isQuiet = found.isQuiet && isAll && !slices.ContainsFunc(names, path.IsAbs)
		for _, named := range names {
			found.next = append(found.next, path.Join(path.Dir(name), named))
		}
	}
	return found
}

func (f *Finder) hasWord(text []byte) bool {
	return slices.ContainsFunc(f.words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}
