package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

const (
	// maxIncrements bounds the loose objects that pile up in a store, which
	// go-git cannot repack when it is shallow.
	maxIncrements = 500
	// headFile names the store in use, its tip and its count of increments.
	headFile    = "head"
	storePrefix = "store-"
)

// cache keeps the newest snapshot of a remote in a bare store on disk. On any
// doubt it starts a new store.
type cache struct {
	root    string
	current *store
}

type store struct {
	dir        string
	objects    *objects
	tip        plumbing.Hash
	increments int
}

func openStore(dir string) *store {
	return &store{dir: dir, objects: &objects{storage: openStorage(dir)}}
}

func openStorage(dir string) *filesystem.Storage {
	return filesystem.NewStorageWithOptions(osfs.New(dir), gitcache.NewObjectLRU(8*gitcache.MiByte),
		filesystem.Options{LargeObjectThreshold: maxFileSize})
}

func (c *cache) fetch(ctx context.Context, from *remote, tip plumbing.Hash) (*gitTree, error) {
	if c.current == nil {
		c.current = c.reopen()
	}
	if s := c.current; s != nil && !s.objects.damaged.Load() && s.increments < maxIncrements {
		if tree, err := s.advance(ctx, from, tip); err == nil {
			return tree, c.record()
		} else if _, refused := errors.AsType[*statusError](err); refused || ctx.Err() != nil {
			return nil, err // A new store would fare no better.
		}
	}
	return c.fetchAfresh(ctx, from, tip)
}

func (s *store) advance(ctx context.Context, from *remote, tip plumbing.Hash) (*gitTree, error) {
	if tip != s.tip {
		have, err := openTree(s.objects, s.tip)
		if err != nil {
			return nil, err
		}
		// A thin pack cannot be stored as it is, so it becomes loose objects. A
		// second storage writes them, so that readers do not wait for the network.
		err = from.download(ctx, tip, have.commit, func(pack io.Reader) error {
			parser, err := packfile.NewParserWithStorage(packfile.NewScanner(pack), openStorage(s.dir))
			if err == nil {
				_, err = parser.Parse()
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		s.tip = tip
		s.increments++
	}
	return openTree(s.objects, tip)
}

func (c *cache) fetchAfresh(ctx context.Context, from *remote, tip plumbing.Hash) (*gitTree, error) {
	if err := os.MkdirAll(c.root, 0o700); err != nil {
		return nil, err
	}
	c.removeUnused()
	dir, err := os.MkdirTemp(c.root, storePrefix)
	if err != nil {
		return nil, err
	}
	err = from.download(ctx, tip, plumbing.ZeroHash, func(pack io.Reader) error {
		err := packfile.UpdateObjectStorage(openStorage(dir), pack)
		if _, onDisk := errors.AsType[*fs.PathError](err); err != nil && !onDisk {
			return fmt.Errorf("the server's pack is cut short or damaged: %s", err.Error())
		}
		return err
	})
	fresh := openStore(dir)
	var tree *gitTree
	if fresh.tip = tip; err == nil && fresh.objects.storage.HasEncodedObject(tip) != nil {
		err = errNotOurRef
	}
	if err == nil {
		tree, err = openTree(fresh.objects, tip)
	}
	if err != nil {
		_ = os.RemoveAll(dir) // It is tried again before the next new store.
		return nil, err
	}
	c.current = fresh
	return tree, c.record()
}

// removeUnused spares the current store, which a render may still be reading.
// What cannot be removed now is tried again before the next new store.
func (c *cache) removeUnused() {
	entries, _ := os.ReadDir(c.root)
	for _, entry := range entries {
		dir := filepath.Join(c.root, entry.Name())
		if strings.HasPrefix(entry.Name(), storePrefix) && (c.current == nil || dir != c.current.dir) {
			_ = os.RemoveAll(dir)
		}
	}
}

func (c *cache) record() error {
	line := fmt.Sprintln(filepath.Base(c.current.dir), c.current.tip, c.current.increments)
	return os.WriteFile(filepath.Join(c.root, headFile), []byte(line), 0o600)
}

// reopen returns the store of an earlier process, or nil.
func (c *cache) reopen() *store {
	line, err := os.ReadFile(filepath.Join(c.root, headFile))
	if err != nil {
		return nil
	}
	var name, tip string
	var increments int
	if _, err := fmt.Sscanln(string(line), &name, &tip, &increments); err != nil || !plumbing.IsHash(tip) {
		return nil
	}
	s := openStore(filepath.Join(c.root, filepath.Base(name)))
	s.tip, s.increments = plumbing.NewHash(tip), increments
	return s
}
