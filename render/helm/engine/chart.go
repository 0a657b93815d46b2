// Package engine runs Helm's own template engine on one chart. It keeps state for the whole
// process, and cannot be stopped from within, so only a worker process calls it.
package engine

import (
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
	"github.com/holdfast-gitops/holdfast/render/vars"
)

// Chart is a Helm chart with all that its render depends on.
type Chart struct {
	// Archive is the packaged chart. Without it, Files are the chart's.
	Archive []byte
	Files   map[string][]byte
	// Of the Values, later ones win.
	Values   []Value
	Defaults []Defaults
	// Untyped are the texts among them that take the type of the chart's default.
	Untyped []vars.Text
	// VersionSuffix takes the place of the build metadata in the chart's version.
	VersionSuffix string
	// DefaultsWin puts the chart's own values over the first of them.
	DefaultsWin        bool
	Release, Namespace string
	// KubeVersion defaults to Helm's. APIVersions add to Helm's defaults, unless Exact.
	KubeVersion string
	APIVersions []string
	Exact       bool

	SkipCRDs, SkipHooks, SkipTests, SkipSchema bool
	Chance                                     Chance

	// Wanted is set for a unit's own chart. It is rendered as the revision after Last, which the worker completes.
	Wanted *release.Release
	Last   release.Release
	// Packs asks for Rendered.Packed.
	Packs bool
	// AsInstall has templates see an install, whatever the revision.
	AsInstall bool
	// FindsUnread asks for Rendered.Unread.
	FindsUnread bool
}

// Value is a JSON document of values, or else one text at a path in Helm's syntax.
type Value struct {
	Document   []byte
	Path, Text string
	// IsTyped has the text read as --set does, or as --set-string if it is in quotes.
	IsTyped bool
	// Set and SetString are arguments of those flags, in place of all the above.
	Set, SetString string
	// File is one in a packaged chart, likewise. It may be missing if IsOptional.
	File       string
	IsOptional bool
}

// Defaults is a file that stands in for a chart's values.yaml. In a packaged chart it is found by its name.
type Defaults struct {
	Name       string
	Content    []byte
	IsOptional bool
}

// Rendered is the outcome of a render.
type Rendered struct {
	Objects []manifest.Built
	// APIs holds the answers that the chart got from Capabilities.APIVersions.Has.
	APIs map[string]bool
	// UsedChance is set if it called a function whose result varies.
	UsedChance bool
	// Drawn are the passwords that it drew, in order.
	Drawn []string
	// Version is the chart's, as its templates see it.
	Version string
	// Certificates describes those that it generated.
	Certificates string
	// Release is the revision that was rendered, if one was wanted.
	Release release.Release
	Packed  release.Packed
	// Notices are sentences about the chart's values, and about what it renders in vain.
	Notices []string
	Unread  []UnreadValue
}

// Query is the arguments of Helm's lookup.
type Query struct{ APIVersion, Kind, Namespace, Name string }
