// Package versions chooses among tags and chart versions.
package versions

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"

	"github.com/Masterminds/semver/v3"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// RangePrefix begins a ref that is a range.
const RangePrefix = "semver:"

// RevisionPrefix begins a ref that is read loosely: as a range in which 1.2 is a version too, else as a name, and else as the start of a commit's hash.
const RevisionPrefix = "revision:"

type parser func(string) (*semver.Version, error)

var threeNumbers = regexp.MustCompile(`^v?\d+\.\d+\.\d+($|[-+])`)

// parseTag wants all three numbers, so that a tag such as 20260101 is no version. They may have leading zeros, as in 2027.01.02.
func parseTag(tag string) (*semver.Version, error) {
	if !threeNumbers.MatchString(tag) {
		return nil, semver.ErrInvalidSemVer
	}
	return semver.NewVersion(tag)
}

// OfRevision returns the tag that a loose ref stands for as a range, or else that ref without its prefix.
func OfRevision(tags []string, revision string) string {
	if _, notVersion := semver.NewVersion(revision); notVersion != nil {
		if best, err := highest(tags, revision, semver.NewVersion); err == nil {
			return best[0]
		}
	}
	return revision
}

// IsExact reports whether text is one whole version.
func IsExact(text string) bool {
	_, err := parseTag(text)
	return err == nil
}

// Highest returns the tags with the highest version in a range. Several differ only in their build metadata, or by a v.
func Highest(tags []string, constraint string) ([]string, error) {
	return highest(tags, constraint, parseTag)
}

// OfIndex chooses as Helm does from a repository's index, where 1.2 is a version too.
func OfIndex(versions []string, wanted string) (string, error) {
	return ofChart(versions, wanted, semver.NewVersion)
}

// OfRegistry chooses as Helm does from a registry's tags, where only 1.2.3 is a version.
// Where Helm finds nothing, v1.2.3 counts too, since some projects tag all their charts so.
func OfRegistry(tags []string, wanted string) (string, error) {
	if version, err := ofChart(tags, wanted, semver.StrictNewVersion); err == nil {
		return version, nil
	}
	return ofChart(tags, wanted, parseTag)
}

func ofChart(names []string, wanted string, parse parser) (string, error) {
	if wanted != "" && slices.Contains(names, wanted) {
		return wanted, nil
	}
	best, err := highest(names, cmp.Or(wanted, "*"), parse)
	if err != nil {
		return "", err
	}
	return best[0], nil
}

func highest(names []string, constraint string, parse parser) (best []string, err error) {
	within, err := semver.NewConstraint(constraint)
	if err != nil {
		return nil, fmt.Errorf("%q is not a version range, such as 1.2.x or >=1.0.0", constraint)
	}
	var all semver.Collection
	nameOf := map[*semver.Version]string{}
	for _, name := range names {
		if version, err := parse(name); err == nil {
			all, nameOf[version] = append(all, version), name
		}
	}
	// This is Helm's very sort, which also decides among equal versions.
	sort.Sort(sort.Reverse(all))
	if first := slices.IndexFunc(all, within.Check); first >= 0 {
		for i := first; i < len(all) && all[i].Equal(all[first]); i++ {
			best = append(best, nameOf[all[i]])
		}
		return best, nil
	}
	listed := make([]string, len(all))
	for i, version := range all {
		listed[i] = nameOf[version]
	}
	return nil, fmt.Errorf("no version is in the range %q (versions: %s)", constraint, cmp.Or(prose.List(listed, 5), "none"))
}
