// Package release numbers the revisions of a unit's chart, as Helm would. Its
// type is part of the store's format.
package release

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// Release is one revision of a chart's installation.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// IsNamed is set if the name is the user's choice, and not just the unit's.
	IsNamed bool `json:"named,omitempty"`
	// AsTemplate is set if templates always see a first install.
	AsTemplate bool `json:"asTemplate,omitempty"`

	// Chart is the chart's name, and Source the folder or URL with which the files of its objects begin.
	Chart  string `json:"chart"`
	Source string `json:"source"`
	// FormerChart is the name of the last revision's chart, if that was another.
	FormerChart string `json:"formerChart,omitempty"`
	// ChartVersion is the chart's own. Templates see Version, which may have a suffix.
	ChartVersion string `json:"chartVersion"`
	Version      string `json:"version"`
	// Content and Values are digests of all that makes a new revision when it changes.
	Content string `json:"content"`
	Values  string `json:"values"`
	// Rerun is the newest request to run the hooks again, which makes a new revision too.
	Rerun string `json:"rerun,omitempty"`

	// Revision is zero for a release that does not exist.
	Revision int `json:"revision"`
	// RolledBackTo is the revision that templates see instead, after Helm has gone back to it.
	RolledBackTo int    `json:"rolledBackTo,omitempty"`
	IsUpgrade    bool   `json:"upgrade,omitempty"`
	Origin       Origin `json:"origin,omitempty"`
	// IsInstalled is set once some revision has been applied whole.
	IsInstalled bool `json:"installed,omitempty"`
	// Time is what the revision's templates get for now, in Unix seconds.
	Time int64 `json:"time"`
	// CertifiedAt is the Version with which the chart last made its certificates, if that is an earlier one.
	CertifiedAt string `json:"certifiedAt,omitempty"`
	// Names holds the names that the revision has made up, by NameKey.
	Names map[string]string `json:"names,omitempty"`

	// Storage is the namespace of Helm's records, which are kept true. HasNoRecord is set once it is known that there are none.
	Storage     string `json:"storage,omitempty"`
	HasNoRecord bool   `json:"noRecord,omitempty"`

	// These are from Helm's own record, and are never stored: its values, and a digest of its templates.
	HelmValues    json.RawMessage `json:"-"`
	HelmTemplates string          `json:"-"`
}

// Origin says who made a revision.
type Origin string

// The values of Origin.
const (
	Own Origin = ""
	// Adopted is one that Helm or another unit made, and Inherited the one after such.
	Adopted   Origin = "adopted"
	Inherited Origin = "inherited"
)

// Address names a release. Storage is the namespace of Helm's records of it.
type Address struct{ Name, Namespace, Storage string }

// History tells a render what is known of its unit's release. With the zero value, every render is a first install.
type History struct {
	// Last returns the newest revision, which is the zero value if there is none.
	Last func(context.Context, Address) (Release, error)
	// Rerun is the newest request to run the hooks again.
	Rerun string
}

// Next returns the revision that a chart is rendered as. The last one is any of these:
//
//	none, or uninstalled     Revision is zero
//	the unit's, or another's Content is set
//	Helm's, deployed         Adopted with no Content, and with Values only if nothing differs
//	Helm's, failed           Own with no Content, so that nothing is like it
//	that of a lost store     Adopted with nothing but its number
func Next(last, wanted Release) Release {
	next := wanted
	next.Rerun = cmp.Or(wanted.Rerun, last.Rerun)
	next.Version = last.versionFor(wanted.ChartVersion)
	switch {
	case last.Revision == 0:
		next.Revision = 1
	case last.isLike(next):
		next.Revision, next.IsUpgrade, next.Origin, next.IsInstalled = last.Revision, last.IsUpgrade, last.Origin, last.IsInstalled
		next.Time, next.Names, next.RolledBackTo, next.FormerChart = last.Time, last.Names, last.RolledBackTo, last.FormerChart
	case !last.IsInstalled:
		next.Revision = last.Revision // An install that never finished begins again.
	default:
		next.Revision, next.IsUpgrade, next.IsInstalled = last.Revision+1, true, true
		if last.isHelms() {
			next.Origin = Inherited
		}
		if last.Chart != next.Chart {
			next.FormerChart = last.Chart
		}
	}
	return next
}

// Numbered returns a revision of which only the number is known.
func Numbered(revision int) Release {
	return Release{Revision: revision, IsUpgrade: revision > 1, Origin: Adopted, IsInstalled: true}
}

// isHelms reports whether all that is known of a revision is what Helm records, or less.
func (r Release) isHelms() bool { return r.Origin == Adopted && r.Content == "" }

func (r Release) isLike(wanted Release) bool {
	switch {
	case !r.isHelms():
		return r.Content == wanted.Content && r.Values == wanted.Values && r.Rerun == wanted.Rerun
	case r.Version == "":
		return true // Only its number is known.
	default:
		return r.Values == wanted.Values && r.Version == r.versionFor(wanted.ChartVersion)
	}
}

// digestSuffix is the digest or commit that a controller may put in place of a version's build metadata.
var digestSuffix = regexp.MustCompile(`^[0-9a-f]{12}`)

// versionFor keeps such a suffix for as long as the chart's version stays, since pods carry it as a label.
func (r Release) versionFor(chartVersion string) string {
	base, suffix, _ := strings.Cut(r.Version, "+")
	ownBase, ownSuffix, _ := strings.Cut(chartVersion, "+")
	isDecorated := r.isHelms() && base == ownBase && (ownSuffix == "" || digestSuffix.MatchString(suffix))
	if isDecorated || r.ChartVersion == chartVersion {
		return r.Version
	}
	return chartVersion
}

// Key tells one revision from any other. It is empty for nil.
func (r *Release) Key() string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%s/%s %d %s %s %s", r.Namespace, r.Name, r.Revision, r.Content, r.Values, r.Rerun)
}

// Is reports whether r, which may be nil, is a revision of the named release.
func (r *Release) Is(name, namespace string) bool {
	return r != nil && r.Name == name && r.Namespace == namespace
}

// Declares reports whether a file is the chart's. The release may be nil.
func (r *Release) Declares(file string) bool {
	return r != nil && strings.HasPrefix(file, r.Source+"/")
}

// Shares reports whether a file is in one of the chart's crds folders, whose objects releases share.
func (r *Release) Shares(file string) bool { return r != nil && IsInCRDs(r.Source, file) }

var crdsFolder = regexp.MustCompile(`^(charts/[^/]+/)*crds/`)

// IsInCRDs reports whether a file is in a crds folder of the chart at source, or of a subchart.
func IsInCRDs(source, file string) bool {
	inChart, ok := strings.CutPrefix(file, source+"/")
	return ok && crdsFolder.MatchString(inChart)
}

// SourceOf returns the chart of a file that looks like a template.
func SourceOf(file string) (source string, isTemplate bool) {
	source, _, isTemplate = strings.Cut(file, "/templates/")
	return source, isTemplate
}

// Namer gives objects keys that stay when their names change. It takes them in the chart's order.
type Namer map[string]int

// NameKey returns the key of the next object of a kind in a template, which is named from the chart's root.
func (n Namer) NameKey(template, kind string) string {
	key := template + " " + kind
	n[key]++
	return fmt.Sprintf("%s %d", key, n[key])
}
