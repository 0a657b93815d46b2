package git

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources/versions"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
)

var errEmptyRepository = errors.New("the repository has no commits")

// refs maps full ref names, and HEAD, to what they point at.
type refs map[string]plumbing.Hash

// prefixesFor returns what the refs begin with that one may stand for. HEAD tells the default branch.
func prefixesFor(ref string) []string {
	switch {
	case ref == "", ref == "HEAD", plumbing.IsHash(ref):
		return []string{"HEAD"}
	case strings.HasPrefix(ref, versions.RangePrefix):
		return []string{"HEAD", tagPrefix}
	case strings.HasPrefix(ref, versions.RevisionPrefix):
		return []string{"HEAD", branchPrefix, tagPrefix}
	default:
		return []string{"HEAD", ref, branchPrefix + ref, tagPrefix + ref}
	}
}

// candidates returns the full names that a ref may stand for. A commit has none, and only a range has several.
func (r refs) candidates(ref string) ([]string, error) {
	if revision, isLoose := strings.CutPrefix(ref, versions.RevisionPrefix); isLoose {
		ref = versions.OfRevision(r.below(tagPrefix), revision)
	}
	constraint, isRange := strings.CutPrefix(ref, versions.RangePrefix)
	switch {
	case len(r) == 0:
		return nil, errEmptyRepository
	case plumbing.IsHash(ref):
		return nil, nil
	case isRange:
		tags, err := versions.Highest(r.below(tagPrefix), constraint)
		for i := range tags {
			tags[i] = tagPrefix + tags[i]
		}
		return tags, err
	default:
		name, err := r.fullName(ref)
		return []string{name}, err
	}
}

func (r refs) fullName(ref string) (string, error) {
	if ref == "" {
		ref = "HEAD"
	}
	_, isFull := r[ref]
	_, isBranch := r[branchPrefix+ref]
	_, isTag := r[tagPrefix+ref]
	switch {
	case isFull:
		return ref, nil
	case isBranch && isTag:
		return "", fmt.Errorf("%q is both a branch and a tag: choose refs/heads/%[1]s or refs/tags/%[1]s", ref)
	case isBranch:
		return branchPrefix + ref, nil
	case isTag:
		return tagPrefix + ref, nil
	case ref == "HEAD":
		return "", fmt.Errorf("its default branch does not exist, so name a ref (branches: %s)", some(r.below(branchPrefix)))
	case isShortHash(ref):
		return "", fmt.Errorf("it has no branch or tag %q, and a commit needs its full hash", ref)
	default:
		return "", fmt.Errorf("it has no branch or tag %q (branches: %s)", ref, some(r.below(branchPrefix)))
	}
}

func isShortHash(ref string) bool {
	return len(ref) >= 7 && strings.Trim(ref, "0123456789abcdef") == ""
}

func (r refs) below(prefix string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			names = append(names, short)
		}
	}
	return names
}

func (r refs) tips() []plumbing.Hash {
	tips := slices.Collect(maps.Values(r))
	plumbing.HashesSort(tips)
	return slices.Compact(tips)
}

func some(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return prose.List(names, 5)
}
