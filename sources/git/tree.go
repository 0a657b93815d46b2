package git

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// loader reads git objects, and is safe for concurrent use.
type loader interface {
	load(plumbing.Hash) (plumbing.ObjectType, []byte, error)
}

// objects checks what a loader reads.
type objects struct {
	loader
	damaged atomic.Bool
}

func (o *objects) content(hash plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	kind, content, err := o.load(hash)
	if err == nil && plumbing.ComputeHash(kind, content) != hash {
		err = errors.New("its content does not match its hash")
	}
	if err == nil || errors.Is(err, wire.ErrFileTooLarge) {
		return kind, content, err
	}
	o.damaged.Store(true)
	// Not wrapped: a missing file must not read as fs.ErrNotExist.
	return 0, nil, fmt.Errorf("git object %s is unreadable: %s", hash, err.Error())
}

func (o *objects) read(hash plumbing.Hash) (*plumbing.MemoryObject, error) {
	kind, content, err := o.content(hash)
	loaded := &plumbing.MemoryObject{}
	loaded.SetType(kind)
	_, _ = loaded.Write(content) // Memory takes it.
	return loaded, err
}

// commitTree is the Tree of one commit. It walks tree entries itself, because
// go-git's walkers report an unreadable subtree as absent.
type commitTree struct {
	objects *objects
	// tip is what the ref points at: the commit, or a tag of it.
	tip, commit, root plumbing.Hash
	parents           []plumbing.Hash
	time, tagged      time.Time
	subject, author   string
	modules           *modules
	// opener, if set, takes the place of modules.
	opener Opener
	// urls returns those of the submodules, by their path.
	urls    func() (map[string]string, error)
	folders *folderCache
}

type folder map[string]object.TreeEntry

// These bound the memory of one commit's folders. An entry takes about 30 bytes in git, and 150 here.
const (
	maxFolderSize    = 4 << 20
	maxCachedEntries = 200_000
)

type folderCache struct {
	mu      sync.Mutex
	byHash  map[plumbing.Hash]folder
	entries int
}

func openTree(from *objects, tip plumbing.Hash) (*commitTree, error) {
	var tagged time.Time
	for hash := tip; ; {
		encoded, err := from.read(hash)
		if err != nil {
			return nil, err
		}
		decoded, err := object.DecodeObject(nil, encoded)
		switch found := decoded.(type) {
		case *object.Tag:
			hash, tagged = found.Target, found.Tagger.When
		case *object.Commit:
			subject, _, _ := strings.Cut(strings.TrimSpace(found.Message), "\n")
			tree := &commitTree{
				objects: from, tip: tip, commit: hash, root: found.TreeHash, parents: found.ParentHashes, folders: &folderCache{},
				time: found.Committer.When, tagged: tagged, subject: prose.Line(subject, maxSubject), author: prose.Line(found.Author.Name, maxSubject),
			}
			tree.urls = sync.OnceValues(func() (map[string]string, error) { return Submodules(tree) })
			return tree, err
		default:
			return nil, errors.Join(errors.New("the ref does not point at a commit"), err)
		}
	}
}

// maxSubject keeps a commit's words to what a history can repeat.
const maxSubject = 120

// Authorship makes the tree a files.Commit.
func (t *commitTree) Authorship() (subject, author string) { return t.subject, t.author }

// Hash implements files.Commit.
func (t *commitTree) Hash() string { return t.commit.String() }

// isIntact reports whether t is the tree for tip and no read of it has failed.
func (t *commitTree) isIntact(tip plumbing.Hash) bool {
	return t != nil && t.tip == tip && !t.objects.damaged.Load()
}

// place is where a name leads: to an entry of this tree, or into a submodule.
type place struct {
	object.TreeEntry
	// module is the submodule's path, and inner the name within it.
	module, inner string
}

func (t *commitTree) Stat(name string) (fs.FileMode, string, error) {
	switch p, err := t.find(name); {
	case err != nil:
		return 0, "", err
	case p.Mode == filemode.Dir, p.inner == ".":
		return fs.ModeDir, "", nil
	case p.module != "":
		sub, err := t.submodule(p.module, p.Hash.String())
		if err != nil {
			return 0, "", err
		}
		return sub.Stat(p.inner)
	case p.Mode == filemode.Symlink:
		return fs.ModeSymlink, p.Hash.String(), nil
	default:
		return 0, p.Hash.String(), nil
	}
}

func (t *commitTree) List(name string) ([]string, error) {
	switch p, err := t.find(name); {
	case err != nil:
		return nil, err
	case p.module != "":
		sub, err := t.submodule(p.module, p.Hash.String())
		if err != nil {
			return nil, err
		}
		return sub.List(p.inner)
	default:
		entries, err := t.folder(p.TreeEntry)
		return slices.Sorted(maps.Keys(entries)), err
	}
}

func (t *commitTree) Read(name string) ([]byte, error) {
	switch p, err := t.find(name); {
	case err != nil:
		return nil, err
	case p.Mode == filemode.Dir, p.inner == ".":
		return nil, wire.ErrNoFile
	case p.module != "":
		sub, err := t.submodule(p.module, p.Hash.String())
		if err != nil {
			return nil, err
		}
		return sub.Read(p.inner)
	default:
		_, content, err := t.objects.content(p.Hash)
		return content, err
	}
}

func (t *commitTree) find(name string) (place, error) {
	if !fs.ValidPath(name) {
		return place{}, fs.ErrInvalid
	}
	p := place{TreeEntry: object.TreeEntry{Mode: filemode.Dir, Hash: t.root}}
	for rest := name; rest != "" && name != "."; {
		entries, err := t.folder(p.TreeEntry)
		if err != nil {
			return place{}, err
		}
		var part string
		var found bool
		part, rest, _ = strings.Cut(rest, "/")
		if p.TreeEntry, found = entries[part]; !found {
			return place{}, fs.ErrNotExist
		}
		if p.Mode == filemode.Submodule {
			p.module, p.inner = path.Clean(strings.TrimSuffix(name, rest)), path.Clean(rest)
			break
		}
	}
	return p, nil
}

func (t *commitTree) folder(entry object.TreeEntry) (folder, error) {
	if entry.Mode != filemode.Dir {
		return nil, fs.ErrNotExist
	}
	cache := t.folders
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if known, ok := cache.byHash[entry.Hash]; ok {
		return known, nil
	}
	encoded, err := t.objects.read(entry.Hash)
	if err != nil {
		return nil, err
	}
	if encoded.Size() > maxFolderSize {
		return nil, fmt.Errorf("a folder's list of names is larger than the limit of %d MiB", maxFolderSize>>20)
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return nil, fmt.Errorf("git tree %s is malformed: %w", entry.Hash, err)
	}
	entries := make(folder, len(tree.Entries))
	for _, e := range tree.Entries {
		entries[e.Name] = e
	}
	if cache.byHash == nil || cache.entries > maxCachedEntries {
		cache.byHash, cache.entries = map[plumbing.Hash]folder{}, 0
	}
	cache.byHash[entry.Hash] = entries
	cache.entries += len(entries)
	return entries, nil
}
