package git

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

var sha256Format = regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*sha256`)

// OpenLocal opens a repository in place, since go-git's file transport runs the git binary.
// That is done for each use, because a storage never notices packs that were written after it was opened.
func OpenLocal(path string) (*git.Repository, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, errors.Unwrap(err)
	}
	for _, name := range []string{".git/config", "config"} {
		if config, _ := os.ReadFile(filepath.Join(path, name)); sha256Format.Match(config) { // Opening it reports what cannot be read.
			return nil, errSHA256
		}
	}
	repo, err := git.PlainOpenWithOptions(path, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if errors.Is(err, git.ErrRepositoryNotExists) {
		return nil, errors.New("it is not the top folder of a git repository")
	} else if err != nil {
		return nil, err
	}
	// A clone may borrow objects from anywhere on the disk, and go-git looks only inside it unless told.
	if stored, ok := repo.Storer.(*filesystem.Storage); ok {
		repo.Storer = filesystem.NewStorageWithOptions(stored.Filesystem(), gitcache.NewObjectLRUDefault(), filesystem.Options{AlternatesFS: osfs.New("/")})
	}
	return repo, nil
}

func (s *Source) pollLocal(context.Context) (*commitTree, error) {
	repo, err := OpenLocal(s.Address.Path)
	if err != nil {
		return nil, err
	}
	all, err := localRefs(repo)
	if err != nil {
		return nil, err
	}
	if head, err := repo.Reference(plumbing.HEAD, false); err == nil {
		s.head = head.Target().String()
	}
	stored := &localObjects{storage: repo.Storer}
	tip, err := s.choose(all, func([]plumbing.Hash) (loader, error) { return stored, nil })
	if err != nil {
		return nil, err
	}
	if s.last.isIntact(tip) {
		return s.last, nil
	}
	if _, err := repo.Storer.EncodedObject(plumbing.AnyObject, tip); err != nil && s.chosen == "" {
		return nil, errNoSuchCommit
	}
	return openTree(&objects{loader: stored}, tip)
}

func localRefs(repo *git.Repository) (refs, error) {
	iter, err := repo.References()
	if err != nil {
		return nil, err
	}
	all := refs{}
	return all, iter.ForEach(func(ref *plumbing.Reference) error {
		if ref.Type() == plumbing.HashReference {
			all[ref.Name().String()] = ref.Hash()
			return nil
		}
		target, err := repo.Reference(ref.Name(), true)
		if errors.Is(err, plumbing.ErrReferenceNotFound) {
			return nil // HEAD names a branch without commits.
		}
		if err == nil {
			all[ref.Name().String()] = target.Hash()
		}
		return err
	})
}

// localObjects reads a storage, which is not safe for concurrent use even by readers.
type localObjects struct {
	mu      sync.Mutex
	storage storer.EncodedObjectStorer
}

func (o *localObjects) load(hash plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if size, err := o.storage.EncodedObjectSize(hash); err == nil && size > wire.MaxFileSize {
		return 0, nil, wire.ErrFileTooLarge
	}
	stored, err := o.storage.EncodedObject(plumbing.AnyObject, hash)
	if err != nil {
		return 0, nil, err
	}
	reader, err := stored.Reader()
	if err != nil {
		return 0, nil, err
	}
	content, err := io.ReadAll(reader)
	return stored.Type(), content, errors.Join(err, reader.Close())
}
