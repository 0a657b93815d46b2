package sources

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
)

// archiveSource is what a Source remembers of anything but git.
type archiveSource struct {
	blobs blobs
	last  Snapshot
	// etag and indexed belong to the last index or file that was downloaded.
	etag    string
	indexed []indexedChart
}

// has reports whether the last snapshot is that revision, and no read of it has failed.
func (a *archiveSource) has(revision string) bool {
	tree, ok := a.last.Tree.(*blobTree)
	return ok && a.last.Revision == revision && !tree.damaged.Load()
}

// advance spares the snapshot before, which a render may still be reading.
func (a *archiveSource) advance(next Snapshot) Snapshot {
	if !a.has(next.Revision) || a.last.Version != next.Version {
		a.blobs.keepOnly(a.last.Tree, next.Tree)
		a.last = next
	}
	return a.last
}

// blobs is a folder of files that are named by their SHA-256. No name from an
// archive ever becomes a path on disk.
type blobs string

func blobsIn(cache string) blobs { return blobs(filepath.Join(cache, "blobs")) }

func (b blobs) path(hash string) string { return filepath.Join(string(b), filepath.Base(hash)) }

func (b blobs) put(content io.Reader) (hash string, size int64, err error) {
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

func (b blobs) read(hash string) ([]byte, error) {
	content, err := os.ReadFile(b.path(hash))
	if err != nil || fmt.Sprintf("%x", sha256.Sum256(content)) != hash {
		return nil, errors.New("its copy in the cache is missing or damaged")
	}
	return content, nil
}

func (b blobs) keepOnly(trees ...Tree) {
	used := map[string]bool{}
	for _, tree := range trees {
		if t, ok := tree.(*blobTree); ok {
			t.root.each(func(n *node) { used[n.hash] = true })
		}
	}
	entries, _ := os.ReadDir(string(b))
	for _, entry := range entries {
		if !used[entry.Name()] {
			_ = os.Remove(b.path(entry.Name())) // It is tried again with the next revision.
		}
	}
}

// blobTree is a Tree whose names are in memory and whose content is in blobs.
type blobTree struct {
	blobs   blobs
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

func (b blobs) newTree() *blobTree { return &blobTree{blobs: b, root: newFolder()} }

// add puts a node at a valid path, in place of what was there.
func (t *blobTree) add(name string, n *node) error {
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

func (t *blobTree) find(name string) (*node, error) {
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

func (t *blobTree) Stat(name string) (fs.FileMode, string, error) {
	n, err := t.find(name)
	return n.mode, n.hash, err
}

func (t *blobTree) List(name string) ([]string, error) {
	n, err := t.find(name)
	if err == nil && !n.mode.IsDir() {
		return nil, fs.ErrNotExist
	}
	return slices.Sorted(maps.Keys(n.children)), err
}

func (t *blobTree) Read(name string) ([]byte, error) {
	switch n, err := t.find(name); {
	case err != nil:
		return nil, err
	case n.hash == "":
		return nil, errNoFile
	case n.size > maxFileSize:
		return nil, errFileTooLarge
	default:
		content, err := t.blobs.read(n.hash)
		if err != nil {
			t.damaged.Store(true)
		}
		return content, err
	}
}
