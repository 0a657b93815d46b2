package sources

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// objects reads verified objects from a storage, which is not safe for
// concurrent use even by readers.
type objects struct {
	mu      sync.Mutex
	storage storer.EncodedObjectStorer
	damaged atomic.Bool
}

func (o *objects) read(hash plumbing.Hash) (*plumbing.MemoryObject, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	loaded, err := o.load(hash)
	if err == nil || errors.Is(err, errFileTooLarge) {
		return loaded, err
	}
	o.damaged.Store(true)
	// Not wrapped: a missing pack file must not read as fs.ErrNotExist.
	return nil, fmt.Errorf("git object %s is unreadable: %s", hash, err.Error())
}

func (o *objects) load(hash plumbing.Hash) (*plumbing.MemoryObject, error) {
	stored, err := o.storage.EncodedObject(plumbing.AnyObject, hash)
	if err != nil {
		return nil, err
	}
	if stored.Size() > maxFileSize {
		return nil, errFileTooLarge
	}
	reader, err := stored.Reader()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	loaded := &plumbing.MemoryObject{}
	loaded.SetType(stored.Type())
	if _, err := io.Copy(loaded, reader); err != nil {
		return nil, err
	}
	if loaded.Hash() != hash {
		return nil, errors.New("its content does not match its hash")
	}
	return loaded, nil
}

// gitTree is the Tree of one commit. It walks tree entries itself, because
// go-git's walkers report an unreadable subtree as absent.
type gitTree struct {
	objects *objects
	// tip is what the ref points at: the commit, or a tag of it.
	tip, commit, root plumbing.Hash

	mu      sync.Mutex
	folders map[plumbing.Hash]folder
}

type folder map[string]object.TreeEntry

func openTree(from *objects, tip plumbing.Hash) (*gitTree, error) {
	for hash := tip; ; {
		encoded, err := from.read(hash)
		if err != nil {
			return nil, err
		}
		decoded, err := object.DecodeObject(nil, encoded)
		switch found := decoded.(type) {
		case *object.Tag:
			hash = found.Target
		case *object.Commit:
			return &gitTree{objects: from, tip: tip, commit: hash, root: found.TreeHash, folders: map[plumbing.Hash]folder{}}, err
		default:
			return nil, errors.Join(errors.New("the ref does not point at a commit"), err)
		}
	}
}

// isIntact reports whether t is the tree for tip and no read of it has failed.
func (t *gitTree) isIntact(tip plumbing.Hash) bool {
	return t != nil && t.tip == tip && !t.objects.damaged.Load()
}

func (t *gitTree) Stat(name string) (fs.FileMode, string, error) {
	entry, err := t.find(name)
	if err != nil {
		return 0, "", err
	}
	switch entry.Mode {
	case filemode.Dir:
		return fs.ModeDir, "", nil
	case filemode.Symlink:
		return fs.ModeSymlink, entry.Hash.String(), nil
	case filemode.Submodule:
		return fs.ModeIrregular, "", nil
	default:
		return 0, entry.Hash.String(), nil
	}
}

func (t *gitTree) List(name string) ([]string, error) {
	entries, err := t.folder(name)
	return slices.Sorted(maps.Keys(entries)), err
}

func (t *gitTree) Read(name string) ([]byte, error) {
	entry, err := t.find(name)
	if err != nil {
		return nil, err
	}
	if !entry.Mode.IsFile() {
		return nil, errors.New("it is not a file")
	}
	blob, err := t.objects.read(entry.Hash)
	if err != nil {
		return nil, err
	}
	reader, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func (t *gitTree) find(name string) (object.TreeEntry, error) {
	if !fs.ValidPath(name) {
		return object.TreeEntry{}, fs.ErrInvalid
	}
	if name == "." {
		return object.TreeEntry{Mode: filemode.Dir, Hash: t.root}, nil
	}
	parent, err := t.folder(path.Dir(name))
	if err != nil {
		return object.TreeEntry{}, err
	}
	entry, ok := parent[path.Base(name)]
	if !ok {
		return entry, fs.ErrNotExist
	}
	return entry, nil
}

func (t *gitTree) folder(name string) (folder, error) {
	entry, err := t.find(name)
	if err != nil {
		return nil, err
	}
	if entry.Mode != filemode.Dir {
		return nil, fs.ErrNotExist
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if known, ok := t.folders[entry.Hash]; ok {
		return known, nil
	}
	encoded, err := t.objects.read(entry.Hash)
	if err != nil {
		return nil, err
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return nil, fmt.Errorf("git tree %s is malformed: %w", entry.Hash, err)
	}
	entries := make(folder, len(tree.Entries))
	for _, e := range tree.Entries {
		entries[e.Name] = e
	}
	t.folders[entry.Hash] = entries
	return entries, nil
}
