package blobs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// DigestPrefix begins a revision.
const DigestPrefix = "sha256:"

// ErrOtherDigest is the error of a download that is not what was expected.
var ErrOtherDigest = errors.New("the download does not match its digest")

// Cache is what a source remembers of anything but git.
type Cache struct {
	blobs folder
	Last  wire.Snapshot
}

// NewCache returns one below a source's folder.
func NewCache(dir string) *Cache { return &Cache{blobs: folder(filepath.Join(dir, "blobs"))} }

// Has reports whether the last snapshot is that revision, and no read of it has failed.
func (c *Cache) Has(revision string) bool {
	tree, ok := c.Last.Tree.(*Tree)
	return ok && c.Last.Revision == revision && !tree.damaged.Load()
}

// Advance spares the snapshot before, which a render may still be reading.
func (c *Cache) Advance(next wire.Snapshot) wire.Snapshot {
	if !c.Has(next.Revision) || c.Last.Version != next.Version {
		c.blobs.keepOnly(c.Last.Tree, next.Tree)
		c.Last = next
	}
	return c.Last
}

// Tidy drops what a poll that failed has left.
func (c *Cache) Tidy() { c.blobs.keepOnly(c.Last.Tree) }

// Content returns that of a snapshot of one file.
func Content(snapshot wire.Snapshot) ([]byte, error) {
	names, err := snapshot.Tree.List(".")
	if err != nil {
		return nil, err
	}
	return snapshot.Tree.Read(names[0])
}

// OneFile returns a snapshot of one file, which it opens only if no cached file has the hash.
func (c *Cache) OneFile(name, hash string, open func() (io.ReadCloser, error)) (wire.Snapshot, error) {
	cache := c.blobs
	if _, err := cache.read(hash); err != nil {
		stream, err := open()
		if err != nil {
			return wire.Snapshot{}, err
		}
		defer func() { _ = stream.Close() }()
		have, size, err := cache.put(io.LimitReader(stream, wire.MaxFileSize+1))
		switch {
		case err != nil:
		case size > wire.MaxFileSize:
			err = wire.ErrFileTooLarge
		case hash != "" && hash != have:
			err = ErrOtherDigest
		}
		if hash = have; err != nil {
			c.Tidy()
			return wire.Snapshot{}, err
		}
	}
	if !fs.ValidPath(name) || name == "." {
		name = "file"
	}
	tree := cache.newTree()
	return wire.Snapshot{Revision: DigestPrefix + hash, Tree: tree}, tree.add(name, &node{hash: hash})
}
