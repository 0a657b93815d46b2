// Package application renders Argo CD's Applications and ApplicationSets, as its repo server would.
package application

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/interop/argocd/plugin"
	"github.com/holdfast-gitops/holdfast/render/jsonnet"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/versions"
)

// Application is what an Argo CD Application renders. Its sources keep their own
// form, since files beside the manifests may change them.
type Application struct {
	// Name is the Application's. Instance has its namespace too, if that is not Argo CD's.
	Name     string   `json:"name"`
	Instance string   `json:"instance"`
	Project  string   `json:"project"`
	Sources  []Source `json:"sources"`
	// Namespace is the destination's, which may be empty.
	Namespace string `json:"namespace,omitempty"`
	// Own is the repository that the unit's tree is of.
	Own Repository `json:"own"`
	// Extra is an object to add, unless the sources have it.
	Extra json.RawMessage `json:"extra,omitempty"`

	// The rest come from Argo CD's own settings. TrackingLabel, if set, is given to each object, with the Instance.
	TrackingLabel string               `json:"trackingLabel,omitempty"`
	Excluded      []Filter             `json:"excluded,omitempty"`
	Included      []Filter             `json:"included,omitempty"`
	Plugins       []plugin.Description `json:"plugins,omitempty"`
}

// Repository is one at a revision, which may have several names.
type Repository struct {
	URL  string   `json:"url,omitempty"`
	Refs []string `json:"refs,omitempty"`
}

// Is reports whether a URL and a revision, as Argo CD writes them, stand for the repository.
func (r Repository) Is(url, revision string) bool {
	own, ownErr := address.Parse(r.URL)
	other, otherErr := address.Parse(url)
	isSame := r.URL != "" && ownErr == nil && otherErr == nil && own.IsSameRepository(other)
	return isSame && slices.ContainsFunc(r.Refs, func(ref string) bool { return shortRef(ref) == shortRef(RefOf(revision)) })
}

func shortRef(ref string) string {
	for _, prefix := range []string{"refs/heads/", "refs/tags/", versions.RangePrefix, versions.RevisionPrefix} {
		ref = strings.TrimPrefix(ref, prefix)
	}
	return cmp.Or(ref, declared.Head)
}

var shortHash = regexp.MustCompile(`^[0-9a-f]{7,39}$`)

// RefOf returns Holdfast's form of a targetRevision.
func RefOf(revision string) string {
	_, notRange := semver.NewConstraint(revision)
	_, notVersion := semver.NewVersion(revision)
	switch {
	case revision == declared.Head:
		return ""
	case notRange == nil && notVersion != nil, shortHash.MatchString(revision):
		return versions.RevisionPrefix + revision
	default:
		return revision
	}
}

// Source is one of an Application's.
type Source struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision,omitempty"`
	Path           string `json:"path,omitempty"`
	Chart          string `json:"chart,omitempty"`
	// Ref is the name by which other sources take values from this one.
	Ref string `json:"ref,omitempty"`

	Helm      HelmOptions      `json:"helm,omitzero"`
	Kustomize KustomizeOptions `json:"kustomize,omitzero"`
	Directory DirectoryOptions `json:"directory,omitzero"`
	Plugin    *plugin.Options  `json:"plugin,omitempty"`
}

// ChartRepository returns the URL of a chart's repository. One without a scheme is a registry.
func (s Source) ChartRepository() string {
	if strings.Contains(s.RepoURL, "://") {
		return s.RepoURL
	}
	return "oci://" + s.RepoURL
}

// HasObjects is false for a source that only lends its files to others.
func (s Source) HasObjects() bool { return s.Path != "" || s.Chart != "" || s.Ref == "" }

// HelmOptions are those of a source that is a chart.
type HelmOptions struct {
	ReleaseName string   `json:"releaseName,omitempty"`
	Namespace   string   `json:"namespace,omitempty"`
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
	// Of these, later ones win. ValuesObject takes the place of Values.
	ValueFiles     []string        `json:"valueFiles,omitempty"`
	Values         string          `json:"values,omitempty"`
	ValuesObject   json.RawMessage `json:"valuesObject,omitempty"`
	Parameters     []Parameter     `json:"parameters,omitempty"`
	FileParameters []Parameter     `json:"fileParameters,omitempty"`

	IgnoreMissingValueFiles bool `json:"ignoreMissingValueFiles,omitempty"`
	SkipCRDs                bool `json:"skipCrds,omitempty"`
	SkipSchemaValidation    bool `json:"skipSchemaValidation,omitempty"`
}

// Parameter is an argument of Helm's --set, --set-string or, with a Path, --set-file.
type Parameter struct {
	Name        string `json:"name"`
	Value       string `json:"value,omitempty"`
	Path        string `json:"path,omitempty"`
	ForceString bool   `json:"forceString,omitempty"`
}

// KustomizeOptions are edits of a source's kustomization.
type KustomizeOptions struct {
	NamePrefix string        `json:"namePrefix,omitempty"`
	NameSuffix string        `json:"nameSuffix,omitempty"`
	Namespace  string        `json:"namespace,omitempty"`
	Images     []string      `json:"images,omitempty"`
	Replicas   []Replica     `json:"replicas,omitempty"`
	Patches    []types.Patch `json:"patches,omitempty"`
	Components []string      `json:"components,omitempty"`

	CommonLabels      map[string]string `json:"commonLabels,omitempty"`
	CommonAnnotations map[string]string `json:"commonAnnotations,omitempty"`

	CommonAnnotationsEnvsubst bool `json:"commonAnnotationsEnvsubst,omitempty"`
	IgnoreMissingComponents   bool `json:"ignoreMissingComponents,omitempty"`
	LabelWithoutSelector      bool `json:"labelWithoutSelector,omitempty"`
	LabelIncludeTemplates     bool `json:"labelIncludeTemplates,omitempty"`
}

// Replica sets a workload's count, which may be written as text.
type Replica struct {
	Name  string      `json:"name"`
	Count json.Number `json:"count"`
}

// DirectoryOptions are those of a plain folder.
type DirectoryOptions struct {
	Recurse                bool   `json:"recurse,omitempty"`
	Include                string `json:"include,omitempty"`
	Exclude                string `json:"exclude,omitempty"`
	DisableExtensionFilter bool   `json:"disableExtensionFilter,omitempty"`

	Jsonnet JsonnetOptions `json:"jsonnet,omitzero"`
}

// JsonnetOptions are for each Jsonnet file of a folder. Libs are relative to the repository's root.
type JsonnetOptions struct {
	TLAs    []jsonnet.Variable `json:"tlas,omitempty"`
	ExtVars []jsonnet.Variable `json:"extVars,omitempty"`
	Libs    []string           `json:"libs,omitempty"`
}

// areSet reports whether the source says that it is a plain folder.
func (o DirectoryOptions) areSet() bool {
	j := o.Jsonnet
	return o.Recurse || o.DisableExtensionFilter || o.Include+o.Exclude != "" || len(j.TLAs)+len(j.ExtVars)+len(j.Libs) > 0
}

// Selects takes a file's name below the folder.
func (o DirectoryOptions) Selects(name string) bool {
	return (o.Include == "" || limits.Glob(o.Include, name)) && !limits.Glob(o.Exclude, name)
}

// Set is an ApplicationSet, to be evaluated for one cluster.
type Set struct {
	Spec json.RawMessage `json:"spec"`
	// File and Namespace are where it stands, and so where its Applications do.
	File      string         `json:"file"`
	Namespace string         `json:"namespace"`
	Cluster   config.Cluster `json:"cluster"`
	Own       Repository     `json:"own"`
}

var slashedSCPForm = regexp.MustCompile(`^(git@[^/:@]+)/`)

// CloneURL mends git@host/path, which Argo CD takes for the git@host:path of a repository that it knows.
func CloneURL(url string) string { return slashedSCPForm.ReplaceAllString(url, "$1:") }

// These are Argo CD's names for the cluster that it runs in.
const (
	LocalName   = "in-cluster"
	LocalServer = "https://kubernetes.default.svc"
)

// NamesOf returns a cluster's, with those defaults.
func NamesOf(c config.Cluster) (name, server string) {
	return cmp.Or(c.Name, LocalName), strings.TrimSuffix(cmp.Or(c.Server, LocalServer), "/")
}
