package sources

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

var errEmptyRepository = errors.New("the repository has no commits")

// refs maps full ref names, and HEAD, to what they point at.
type refs map[string]plumbing.Hash

func (r refs) resolve(ref string) (plumbing.Hash, error) {
	if len(r) == 0 {
		return plumbing.ZeroHash, errEmptyRepository
	}
	if ref == "" {
		ref = "HEAD"
	}
	if plumbing.IsHash(ref) {
		return plumbing.NewHash(ref), nil
	}
	if hash, ok := r[ref]; ok {
		return hash, nil
	}
	branch, isBranch := r["refs/heads/"+ref]
	tag, isTag := r["refs/tags/"+ref]
	switch {
	case isBranch && isTag:
		return plumbing.ZeroHash, fmt.Errorf("%q is both a branch and a tag: choose refs/heads/%[1]s or refs/tags/%[1]s", ref)
	case isBranch:
		return branch, nil
	case isTag:
		return tag, nil
	case ref == "HEAD":
		return plumbing.ZeroHash, fmt.Errorf("its default branch does not exist, so name a ref (branches: %s)", r.branches())
	default:
		return plumbing.ZeroHash, fmt.Errorf("it has no branch or tag %q (branches: %s)", ref, r.branches())
	}
}

func (r refs) branches() string {
	var names []string
	for name := range r {
		if short, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			names = append(names, short)
		}
	}
	if len(names) == 0 {
		return "none"
	}
	slices.Sort(names)
	return prose.List(names, 5)
}
