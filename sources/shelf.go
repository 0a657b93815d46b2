package sources

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/sources/blobs"
	"github.com/holdfast-gitops/holdfast/sources/versions"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// shelfLife bounds for how long a version that its publisher has replaced is taken for the old one.
const shelfLife = 7 * 24 * time.Hour

// Shelf is a folder that keeps charts between the runs of a command, each under its digest. Several
// processes may share one. It is only a cache, so what cannot be kept or read back is fetched.
type Shelf string

// shelved says which file a chart's name stands for.
type shelved struct{ Revision, Version, File, Hash string }

// IsPinned reports whether a chart's URL and version stand for one file.
func IsPinned(url, version string) bool {
	return versions.IsExact(version) || strings.HasPrefix(version, blobs.DigestPrefix) || strings.Contains(url, "@"+blobs.DigestPrefix)
}

// The name may have credentials in it.
func (s Shelf) folderOf(name string) string {
	return filepath.Join(string(s), fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
}

const shelfEntry = "entry.json"

// Get returns the chart that is kept under a name, if its content still has its digest.
func (s Shelf) Get(name string) (snapshot Snapshot, isKept bool) {
	dir := s.folderOf(name)
	content, err := os.ReadFile(filepath.Join(dir, shelfEntry))
	var entry shelved
	if err != nil || isExpired(dir) || json.Unmarshal(content, &entry) != nil {
		return Snapshot{}, false
	}
	found, err := blobs.NewCache(dir).OneFile(entry.File, entry.Hash, func() (io.ReadCloser, error) { return nil, fs.ErrNotExist })
	return Snapshot{Revision: entry.Revision, Version: entry.Version, Tree: found.Tree}, err == nil
}

// Put keeps a snapshot of one file.
func (s Shelf) Put(name string, snapshot Snapshot) error {
	names, listErr := snapshot.Tree.List(".")
	content, err := blobs.Content(wire.Snapshot{Tree: snapshot.Tree})
	if err := cmp.Or(listErr, err); err != nil {
		return err
	}
	s.sweep()
	dir, entry := s.folderOf(name), shelved{Revision: snapshot.Revision, Version: snapshot.Version, File: names[0], Hash: fmt.Sprintf("%x", sha256.Sum256(content))}
	if _, err := blobs.NewCache(dir).OneFile(entry.File, entry.Hash, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }); err != nil {
		return err
	}
	encoded, _ := json.Marshal(entry) // The type always encodes.
	return os.WriteFile(filepath.Join(dir, shelfEntry), encoded, 0o600)
}

func isExpired(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && time.Since(info.ModTime()) > shelfLife
}

func (s Shelf) sweep() {
	entries, _ := os.ReadDir(string(s)) // Without the folder there is nothing to tidy.
	for _, entry := range entries {
		if dir := filepath.Join(string(s), entry.Name()); isExpired(dir) {
			_ = os.RemoveAll(dir) // It is tried again with the next chart.
		}
	}
}
