package view

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/files"
)

// Include puts a folder or a file of another git repository in the place of whatever the source has at To.
type Include struct {
	URL  string `json:"url"`
	Ref  string `json:"ref"`
	From string `json:"from"`
	To   string `json:"to"`
	// View is what is seen of that repository.
	View *View `json:"view,omitempty"`
}

// grafted is a tree with one Include. While other is nil, an empty folder stands in its place.
type grafted struct {
	files.Tree
	include Include
	other   files.Tree
}

func (g grafted) inOther(name string) string {
	return path.Join(g.include.From, within(name, g.include.To))
}

func (g grafted) Stat(name string) (fs.FileMode, string, error) {
	switch isInside := isBelow(name, g.include.To); {
	case isInside && g.other != nil:
		return g.other.Stat(g.inOther(name))
	case isBelow(g.include.To, name):
		return fs.ModeDir, "", nil
	case isInside:
		return 0, "", fs.ErrNotExist
	default:
		return g.Tree.Stat(name)
	}
}

func (g grafted) Read(name string) ([]byte, error) {
	switch {
	case !isBelow(name, g.include.To):
		return g.Tree.Read(name)
	case g.other == nil:
		return nil, fs.ErrNotExist
	default:
		return g.other.Read(g.inOther(name))
	}
}

func (g grafted) List(dir string) ([]string, error) {
	switch isInside := isBelow(dir, g.include.To); {
	case isInside && g.other == nil:
		return nil, nil
	case isInside:
		return g.other.List(g.inOther(dir))
	case !isBelow(g.include.To, dir):
		return g.Tree.List(dir)
	}
	names, err := g.Tree.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	next, _, _ := strings.Cut(within(g.include.To, dir), "/")
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(names), next)))), nil
}
