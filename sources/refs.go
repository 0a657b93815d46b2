package sources

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/below/prose"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	rangePrefix  = "semver:"
)

var errEmptyRepository = errors.New("the repository has no commits")

// refs maps full ref names, and HEAD, to what they point at.
type refs map[string]plumbing.Hash

// resolve returns a ref's full name, which a commit lacks, and its target.
func (r refs) resolve(ref string) (name string, tip plumbing.Hash, err error) {
	if len(r) == 0 {
		return "", tip, errEmptyRepository
	}
	if plumbing.IsHash(ref) {
		return "", plumbing.NewHash(ref), nil
	}
	name, err = r.fullName(ref)
	return name, r[name], err
}

func (r refs) fullName(ref string) (string, error) {
	if constraint, ok := strings.CutPrefix(ref, rangePrefix); ok {
		tag, err := newest(r.below(tagPrefix), constraint, parseTag)
		return tagPrefix + tag, err
	}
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
	case len(ref) >= 7 && strings.Trim(ref, "0123456789abcdef") == "":
		return "", fmt.Errorf("it has no branch or tag %q, and a commit needs its full hash", ref)
	default:
		return "", fmt.Errorf("it has no branch or tag %q (branches: %s)", ref, some(r.below(branchPrefix)))
	}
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

// parseTag wants all three numbers, so that a tag such as 20260101 is no version.
func parseTag(tag string) (*semver.Version, error) {
	return semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
}

// newest returns the name with the highest version in a range.
func newest(names []string, constraint string, parse func(string) (*semver.Version, error)) (string, error) {
	within, err := semver.NewConstraint(constraint)
	if err != nil {
		return "", fmt.Errorf("%q is not a version range, such as 1.2.x or >=1.0.0", constraint)
	}
	var versions []string
	parsed := map[string]*semver.Version{}
	for _, name := range names {
		if version, err := parse(name); err == nil {
			versions, parsed[name] = append(versions, name), version
		}
	}
	slices.SortStableFunc(versions, func(a, b string) int { return parsed[b].Compare(parsed[a]) })
	if i := slices.IndexFunc(versions, func(name string) bool { return within.Check(parsed[name]) }); i >= 0 {
		return versions[i], nil
	}
	return "", fmt.Errorf("no version is in the range %q (versions: %s)", constraint, some(versions))
}
