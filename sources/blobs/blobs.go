// Package blobs keeps the files of artifacts and charts on disk, by their hashes.
package blobs

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// folder has files that are named by their SHA-256. No name from an
// archive ever becomes a path on disk.
type folder string

func (b folder) path(hash string) string { return filepath.Join(string(b), filepath.Base(hash)) }

func (b folder) put(content io.Reader) (hash string, size int64, err error) {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return "", 0, err
	}
	file, err := os.CreateTemp(string(b), "partial-")
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	sum := sha256.New()
	size, err = io.Copy(io.MultiWriter(file, sum), content)
	if err = cmp.Or(err, file.Close()); err != nil {
		return "", 0, err
	}
	hash = fmt.Sprintf("%x", sum.Sum(nil))
	return hash, size, os.Rename(file.Name(), b.path(hash))
}

func (b folder) read(hash string) ([]byte, error) {
	content, err := os.ReadFile(b.path(hash))
	if err != nil || fmt.Sprintf("%x", sha256.Sum256(content)) != hash {
		return nil, errors.New("its copy in the cache is missing or damaged")
	}
	return content, nil
}

func (b folder) keepOnly(trees ...wire.Tree) {
	used := map[string]bool{}
	for _, tree := range trees {
		if t, ok := tree.(*Tree); ok {
			t.root.each(func(n *node) { used[n.hash] = true })
		}
	}
	entries, _ := os.ReadDir(string(b)) // Without the folder there is nothing to tidy.
	for _, entry := range entries {
		if !used[entry.Name()] {
			_ = os.Remove(b.path(entry.Name())) // It is tried again with the next revision.
		}
	}
}

// Tree has its names in memory, and its content in the cache.
type Tree struct {
	blobs   folder
	root    *node
	damaged atomic.Bool
}

type node struct {
	mode     fs.FileMode
	hash     string
	size     int64
	children map[string]*node
}

func newFolder() *node { return &node{mode: fs.ModeDir, children: map[string]*node{}} }

func (n *node) each(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.each(visit)
	}
}

func (b folder) newTree() *Tree { return &Tree{blobs: b, root: newFolder()} }

// add puts a node at a valid path, in place of what was there.
func (t *Tree) add(name string, n *node) error {
	parent := t.root
	for part := range strings.SplitSeq(path.Dir(name), "/") {
		if part == "." {
			break
		}
		if parent.children[part] == nil {
			parent.children[part] = newFolder()
		}
		if parent = parent.children[part]; !parent.mode.IsDir() {
			return fmt.Errorf("%.100q lies below a link or a file", name)
		}
	}
	if known := parent.children[path.Base(name)]; name != "." && (known == nil || !known.mode.IsDir() || !n.mode.IsDir()) {
		parent.children[path.Base(name)] = n
	}
	return nil
}

func (t *Tree) find(name string) (*node, error) {
	if !fs.ValidPath(name) {
		return &node{}, fs.ErrInvalid
	}
	n := t.root
	for part := range strings.SplitSeq(name, "/") {
		if part != "." {
			if n = n.children[part]; n == nil {
				return &node{}, fs.ErrNotExist
			}
		}
	}
	return n, nil
}

// Stat implements wire.Tree.
func (t *Tree) Stat(name string) (fs.FileMode, string, error) {
	n, err := t.find(name)
	return n.mode, n.hash, err
}

// List implements wire.Tree.
func (t *Tree) List(name string) ([]string, error) {
	n, err := t.find(name)
	if err == nil && !n.mode.IsDir() {
		return nil, fs.ErrNotExist
	}
	return slices.Sorted(maps.Keys(n.children)), err
}

// Read implements wire.Tree.
func (t *Tree) Read(name string) ([]byte, error) {
	switch n, err := t.find(name); {
	case err != nil:
		return nil, err
	case n.hash == "":
		return nil, wire.ErrNoFile
	case n.size > wire.MaxFileSize:
		return nil, wire.ErrFileTooLarge
	default:
		content, err := t.blobs.read(n.hash)
		if err != nil {
			t.damaged.Store(true)
		}
		return content, err
	}
}
