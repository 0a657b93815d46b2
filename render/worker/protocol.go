// Package worker runs kustomize, Helm and ApplicationSets in child processes of the running
// binary. None can be stopped from within. kustomize also keeps a
// process-wide schema, has paths that exit or overflow the stack, and reaches
// for the network and for git. A child confines all that: it reads files and
// the cluster through its parent, and can be killed.
package worker

import (
	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/interop/argocd/appset"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// childVariable marks a process as a worker. Its value is the memory limit.
const childVariable = "HOLDFAST_RENDER_WORKER"

// exitOutOfMemory is the exit code of a child that passed its memory limit.
const exitOutOfMemory = 3

// MaxOutput is the most that one build may return, in bytes.
const MaxOutput = 256 << 20

// AnnotationUnnamed marks an object whose generateName stands in for a name
// while kustomize has it.
const AnnotationUnnamed = "internal.holdfast.dev/unnamed"

// Object is one object that a build made.
type Object struct {
	JSON []byte
	// Origin is the file that declares it, or the kustomization that generates it.
	Origin string
}

// Chart is a Helm chart with all that its render depends on.
type Chart struct {
	// Archive is the packaged chart. Without it, Files are the chart's.
	Archive []byte
	Files   map[string][]byte
	// Of the Values, later ones win.
	Values   []Value
	Defaults []Defaults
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
	// AsInstall has templates see an install, whatever the revision.
	AsInstall bool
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

// Rendered is the outcome of a build. Most fields are for charts.
type Rendered struct {
	Objects []Object
	// APIs holds the answers that the chart got from Capabilities.APIVersions.Has.
	APIs map[string]bool
	// UsedChance is set if it called a function whose result varies.
	UsedChance bool
	// Drawn are the passwords that it drew, in order.
	Drawn []string
	// Certificates describes those that it generated.
	Certificates string
	// Release is the revision that was rendered, if one was wanted.
	Release release.Release
	// Notices are sentences about the chart's values, and about what it renders in vain.
	Notices []string
}

// Query is the arguments of Helm's lookup.
type Query struct{ APIVersion, Kind, Namespace, Name string }

// toChild starts a build, or answers the child's last question.
type toChild struct {
	Chart   *Chart
	Set     *foreign.Set
	Found   appset.Found
	Name    string
	IsDir   bool
	Content []byte
	Err     string
}

// toParent is a question, or the build's outcome.
type toParent struct {
	Op     operation
	Name   string
	Query  Query
	Search appset.Search
	Rendered
	Err string
	// Spent is set when the build changed state that later builds would inherit.
	Spent bool
}

type operation int

const (
	opResolve operation = iota + 1
	opRead
	opLookup
	opSearch
	opDone
)
