package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// A store is replaced once it has grown by its first size and this much more.
	maxGrowth = 8 << 20
	// maxFailures is how often in a row adding to a store may fail before a new one is tried.
	maxFailures = 3
	// headFile names the store in use, its tip, its size and its first size.
	headFile    = "head"
	storePrefix = "store-"
)

// cache keeps the newest snapshot of a remote on disk. On any doubt it starts a new store.
type cache struct {
	root  string
	limit int64

	store     *store
	objects   *objects
	tip       plumbing.Hash
	firstSize int64
	failures  int
}

func (c *cache) fetch(ctx context.Context, from *remote, tip plumbing.Hash) (*commitTree, error) {
	if c.store == nil {
		c.reopen()
	}
	if c.store != nil && !c.objects.damaged.Load() && (tip == c.tip || c.store.size < 2*c.firstSize+maxGrowth) {
		tree, err := c.advance(ctx, from, tip)
		_, onDisk := errors.AsType[*fs.PathError](err)
		if err == nil {
			c.failures = 0
			return tree, c.record()
		}
		// A whole snapshot would fare no better on a link that fails.
		if c.failures++; !onDisk && !errors.Is(err, errLacksBase) && !errors.Is(err, errNoSuchCommit) && !c.objects.damaged.Load() && c.failures < maxFailures {
			return nil, err
		}
	}
	c.failures = 0
	tree, err := c.fetchAfresh(ctx, from, tip)
	if c.store != nil && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		c.objects.damaged.Store(true)
		c.store = nil // Its room is needed.
		return c.fetchAfresh(ctx, from, tip)
	}
	return tree, err
}

func (c *cache) advance(ctx context.Context, from *remote, tip plumbing.Hash) (*commitTree, error) {
	have, err := openTree(c.objects, c.tip)
	if err != nil || tip == c.tip {
		return have, err
	}
	if err := c.download(ctx, from, c.store, tip, have.commit); err != nil {
		return nil, err
	}
	c.tip = tip
	return openTree(c.objects, tip)
}

func (c *cache) download(ctx context.Context, from *remote, into *store, tip, have plumbing.Hash) error {
	err := from.download(ctx, tip, have, func(pack io.Reader) error { return into.add(pack, c.limit) })
	if _, arrived := into.find(tip); err == nil && !arrived {
		return errNoSuchCommit
	}
	return err
}

func (c *cache) fetchAfresh(ctx context.Context, from *remote, tip plumbing.Hash) (*commitTree, error) {
	if err := os.MkdirAll(c.root, 0o700); err != nil {
		return nil, err
	}
	c.removeUnused()
	file, err := os.CreateTemp(c.root, storePrefix)
	if err != nil {
		return nil, err
	}
	_ = file.Close() // It is empty.
	fresh, err := openStore(file.Name(), 0)
	if err == nil {
		err = c.download(ctx, from, fresh, tip, plumbing.ZeroHash)
	}
	if err != nil {
		c.removeUnused()
		return nil, err
	}
	c.store, c.objects, c.tip, c.firstSize = fresh, &objects{loader: fresh}, tip, fresh.size
	if err := c.record(); err != nil {
		return nil, err
	}
	return openTree(c.objects, tip)
}

// removeUnused spares the current store, which a render may still be reading.
// What cannot be removed now is tried again before the next new store.
func (c *cache) removeUnused() {
	entries, _ := os.ReadDir(c.root) // Without the folder there is nothing to tidy.
	for _, entry := range entries {
		name := filepath.Join(c.root, entry.Name())
		if isStore, _ := filepath.Match(storePrefix+"*", entry.Name()); isStore && (c.store == nil || name != c.store.path) {
			_ = os.RemoveAll(name) // What stays only takes room.
		}
	}
}

func (c *cache) record() error {
	line := fmt.Sprintln(filepath.Base(c.store.path), c.tip, c.store.size, c.firstSize)
	return os.WriteFile(filepath.Join(c.root, headFile), []byte(line), 0o600)
}

// reopen takes up the store of an earlier process, if there is one.
func (c *cache) reopen() {
	line, _ := os.ReadFile(filepath.Join(c.root, headFile)) // Without it, the commit is fetched anew.
	var name, tip string
	var size int64
	if _, err := fmt.Sscanln(string(line), &name, &tip, &size, &c.firstSize); err != nil {
		return
	}
	if s, err := openStore(filepath.Join(c.root, filepath.Base(name)), size); err == nil {
		c.store, c.objects, c.tip = s, &objects{loader: s}, plumbing.NewHash(tip)
	}
}
