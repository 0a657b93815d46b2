// Package proof says what a cluster has run of a unit, part by part, and which changes
// a gate lets through for that. It does no I/O and reads no clock.
package proof

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/holdfast-gitops/holdfast/internal/address"
)

// Home is the key of the agent's own repository.
const Home = "home"

// SourceKey names a source or a remote alike in every cluster, and gives nothing of it away.
func SourceKey(url, chart, ref string) string {
	plain := strings.TrimSuffix(strings.TrimSuffix(address.Redact(url), "/"), ".git")
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", plain, chart, ref)))
}

// Revisions has a revision for each source that a render depends on, by key. One is never changed.
type Revisions map[string]string

// sources returns its keys, with Home first.
func (p Revisions) sources() []string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(key string) bool { return key == Home })
	return append([]string{Home}, others...)
}

// IsKnown reports whether it has a revision for each of its sources.
func (p Revisions) IsKnown() bool {
	return p[Home] != "" && !slices.Contains(slices.Collect(maps.Values(p)), "")
}

// With returns the revisions with one revision replaced.
func (p Revisions) With(source, revision string) Revisions {
	next := Revisions{}
	maps.Copy(next, p)
	next[source] = revision
	return next
}

// History has the revisions of one tracked ref. A newer one has a higher rank, and one that is not on the ref has zero.
type History map[string]int

// NewHistory takes the revisions newest first.
func NewHistory(revisions []string) History {
	history := make(History, len(revisions))
	for i, revision := range revisions {
		history[revision] = len(revisions) - i
	}
	return history
}

// Histories has the history of each source, by key.
type Histories map[string]History

// IsAtLeast reports whether some revisions are known to be no older than others, in each source that both have.
func (l Histories) IsAtLeast(p, other Revisions) bool {
	for source, revision := range other {
		own, isShared := p[source]
		if !isShared || own == revision {
			continue
		}
		if history := l[source]; history[revision] == 0 || history[own] < history[revision] {
			return false
		}
	}
	return p != nil
}

// compare orders places that are on the histories.
func (l Histories) compare(a, b Revisions) int {
	for _, source := range a.sources() {
		if order := cmp.Compare(l[source][a[source]], l[source][b[source]]); order != 0 {
			return order
		}
	}
	return 0
}

// Version is what a chart, a remote base or a URL came to.
type Version struct {
	// Name is a chart's version, and Digest a commit or the hash of what was downloaded.
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest"`
}

// Within returns the version that a chart with a range is to have, given the proved one and the applied one. One
// outside the range says nothing of it, so it keeps what it has. If that is outside too, git has chosen, and the result is blank.
func Within(constraint string, proved, applied Version) Version {
	for _, version := range []Version{proved, applied} {
		parsed, versionErr := semver.NewVersion(version.Name)
		within, rangeErr := semver.NewConstraint(cmp.Or(constraint, "*"))
		if versionErr == nil && rangeErr == nil && within.Check(parsed) {
			return version
		}
	}
	return Version{}
}

// Versions has those of one render, by key.
type Versions map[string]Version

// Agree reports whether all remotes that both have came to the same.
func (v Versions) Agree(other Versions) bool {
	for key, version := range v {
		if theirs, isShared := other[key]; isShared && theirs.Digest != version.Digest {
			return false
		}
	}
	return true
}

// HasLowerChart reports whether any chart that both have is at a lower version here.
func (v Versions) HasLowerChart(other Versions) bool {
	for key, version := range v {
		own, ownErr := semver.NewVersion(version.Name)
		theirs, theirsErr := semver.NewVersion(other[key].Name)
		if ownErr == nil && theirsErr == nil && own.LessThan(theirs) {
			return true
		}
	}
	return false
}
