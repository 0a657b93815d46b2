// Package view shows a source with some files left out or moved, without copying any.
package view

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/holdfast-gitops/holdfast/internal/files"
)

// IgnoreFile lists what is left out of a source, in its folder and below.
const IgnoreFile = sourceignore.IgnoreFile

// View is what a unit sees of its source. The zero value is the source as it is.
type View struct {
	// Ignores leaves out what .sourceignore files do, and then the Patterns.
	Ignores  bool   `json:"ignores,omitempty"`
	Patterns string `json:"patterns,omitempty"`
	// Only, if set, are the only folders whose files are there.
	Only []string `json:"only,omitempty"`
	// Copies, if set, make another tree of parts of that one. Later ones win.
	Copies []Copy `json:"copies,omitempty"`
	// Includes put parts of other repositories into the source, before anything is left out. Later ones win.
	Includes []Include `json:"includes,omitempty"`
}

// Over returns the view of a tree, for one goroutine. Each of the Includes is an empty folder in it.
func (v View) Over(tree files.Tree) files.Tree {
	return v.OverAll(tree, make([]files.Tree, len(v.Includes)))
}

// OverAll is Over with a tree for each of the Includes.
func (v View) OverAll(tree files.Tree, included []files.Tree) files.Tree {
	for i, include := range v.Includes {
		tree = grafted{Tree: tree, include: include, other: included[i]}
	}
	if v.Ignores {
		tree = &filtered{Tree: tree, view: v, own: sourceignore.ReadPatterns(strings.NewReader(v.Patterns), nil), patterns: map[string][]gitignore.Pattern{}}
	}
	if len(v.Copies) > 0 {
		tree = &composed{source: tree, copies: v.Copies}
	}
	return tree
}

// filtered hides files. It judges each by itself, since a pattern may bring one back into an ignored folder.
type filtered struct {
	files.Tree
	view View
	own  []gitignore.Pattern
	// patterns has, for each folder, those of its file and of the files above it.
	patterns map[string][]gitignore.Pattern
}

func (f *filtered) patternsIn(dir string) (all []gitignore.Pattern, err error) {
	if known, ok := f.patterns[dir]; ok {
		return known, nil
	}
	var domain []string
	if dir != "." {
		domain = strings.Split(dir, "/")
		if all, err = f.patternsIn(path.Dir(dir)); err != nil {
			return nil, err
		}
	}
	content, err := f.Read(path.Join(dir, IgnoreFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all = slices.Concat(all, sourceignore.ReadPatterns(bytes.NewReader(content), domain))
	if len(all)+len(f.own) > files.MaxPatterns {
		return nil, fmt.Errorf("more than the limit of %d patterns say what to ignore", files.MaxPatterns)
	}
	f.patterns[dir] = all
	return f.patterns[dir], nil
}

func (f *filtered) Stat(name string) (fs.FileMode, string, error) {
	mode, hash, err := f.Tree.Stat(name)
	if err != nil || mode.IsDir() {
		return mode, hash, err
	}
	patterns, err := f.patternsIn(path.Dir(name))
	if err != nil {
		return 0, "", err
	}
	patterns = slices.Concat(patterns, f.own)
	if len(patterns) == 0 {
		patterns = sourceignore.DefaultPatterns(nil)
	}
	isLeftOut := len(f.view.Only) > 0 && !slices.ContainsFunc(f.view.Only, func(dir string) bool { return isBelow(name, path.Clean(dir)) })
	if isLeftOut || sourceignore.NewMatcher(patterns).Match(strings.Split(name, "/"), false) {
		return 0, "", fs.ErrNotExist
	}
	return mode, hash, nil
}

func (f *filtered) List(dir string) ([]string, error) {
	names, err := f.Tree.List(dir)
	if err != nil {
		return nil, err
	}
	return existing(f, dir, names)
}

// existing returns those of the names that a folder has.
func existing(tree files.Tree, dir string, names []string) (found []string, err error) {
	for _, name := range names {
		_, _, err := tree.Stat(path.Join(dir, name))
		switch {
		case err == nil:
			found = append(found, name)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return found, nil
}

// isBelow reports whether name is dir, or inside it.
func isBelow(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// within returns a name as seen from a folder that it is below.
func within(name, dir string) string {
	if dir == "." {
		return name
	}
	return path.Join(".", strings.TrimPrefix(name, dir))
}
