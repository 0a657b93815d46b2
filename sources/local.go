package sources

import (
	"errors"
	"os"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
)

// pollLocal reads a repository in place, since go-git's file transport runs
// the git binary. It opens the repository anew each time, because a storage
// never notices packs that were written after it was opened.
func (s *Source) pollLocal(path string) (*gitTree, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, errors.Unwrap(err)
	}
	repo, err := git.PlainOpenWithOptions(path, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if errors.Is(err, git.ErrRepositoryNotExists) {
		return nil, errors.New("it is not the top folder of a git repository")
	}
	if err != nil {
		return nil, err
	}
	all, err := localRefs(repo)
	if err != nil {
		return nil, err
	}
	tip, err := all.resolve(s.options.Ref)
	if err != nil {
		return nil, err
	}
	if s.last.isIntact(tip) {
		return s.last, nil
	}
	return openTree(&objects{storage: repo.Storer}, tip)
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
