package render

import (
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/render/view"
)

// Derived are the ways of rendering that no holdfast.yaml can set. They follow from how a unit is declared.
// Stores keep them, and they are part of a unit's digest, so their JSON must stay as it is.
type Derived struct {
	// View is what the unit sees of its source.
	View view.View `json:"view,omitzero"`
	// Scan makes a kustomization of a folder that lacks one. The unit's
	// patches, components and namespace then go into the kustomization, and not over its output.
	Scan bool `json:"scan,omitempty"`
	// SparesJSON keeps the objects in JSON files, which a scan passes over, from being pruned.
	SparesJSON bool `json:"sparesJSON,omitempty"`
	// EachFolder makes the path a glob, and the render a list of its folders.
	EachFolder bool `json:"eachFolder,omitempty"`

	// Sources and Generator take the place of the unit's path and chart. They are in the form of the tool
	// that declares the unit, whose own package renders them: Sources to objects, and Generator to declarations.
	Sources   json.RawMessage `json:"application,omitempty"`
	Generator json.RawMessage `json:"set,omitempty"`
	// Templates do likewise, and give objects and declarations.
	Templates json.RawMessage `json:"templates,omitempty"`
	// These are as in a kustomization.
	NamePrefix    string   `json:"namePrefix,omitempty"`
	NameSuffix    string   `json:"nameSuffix,omitempty"`
	Images        []Image  `json:"images,omitempty"`
	BuildMetadata []string `json:"buildMetadata,omitempty"`
	// OptionalComponents passes over a component that does not exist.
	OptionalComponents bool `json:"optionalComponents,omitempty"`

	// AnyRemote lets kustomizations and charts fetch from anywhere.
	AnyRemote bool `json:"anyRemote,omitempty"`
	// AlwaysSubstitute does so even with no variable.
	AlwaysSubstitute bool `json:"alwaysSubstitute,omitempty"`
	// IgnoreMAC decrypts a file that was edited by hand.
	IgnoreMAC bool `json:"ignoreMAC,omitempty"`
	// Secrets are the texts in the unit's declaration that its parent took from a Secret.
	Secrets []string `json:"secrets,omitempty"`

	// Heeds, if set, begin the only keys of other tools that steer the unit's objects.
	Heeds []string `json:"heeds,omitempty"`
	// DropsUnknown leaves out the fields that a built-in kind does not have.
	DropsUnknown bool `json:"dropsUnknown,omitempty"`
	// SkipsLinks is set if its tool packs the source without links.
	SkipsLinks bool `json:"skipsLinks,omitempty"`
	// NoInflation refuses a kustomization's charts, and OwnFilesOnly its files from outside its folder.
	NoInflation  bool `json:"noInflation,omitempty"`
	OwnFilesOnly bool `json:"ownFilesOnly,omitempty"`

	Chart ChartOptions `json:"chart,omitzero"`
}

// IsBlind reports whether the lookups of all its charts find nothing, since its tool renders with helm template.
func (d Derived) IsBlind() bool { return d.Sources != nil }

// Image is as in a kustomization.
type Image struct {
	Name    string `json:"name"`
	NewName string `json:"newName,omitempty"`
	NewTag  string `json:"newTag,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// ChartOptions are those for a unit's own chart.
type ChartOptions struct {
	// IsHelmRelease is set if an object of that kind declares the unit. Helm's records of it are then always kept.
	IsHelmRelease bool `json:"isHelmRelease,omitempty"`
	// StorageNamespace is where Helm's records are, if not with the release.
	StorageNamespace string `json:"storageNamespace,omitempty"`
	// DigestInVersion ends the chart's version with the digest that it was fetched by.
	DigestInVersion bool `json:"digestInVersion,omitempty"`
	// Defaults are files that take the place of the chart's values.yaml: in the
	// repository for a chart that is there, and else in the chart.
	Defaults         []string `json:"defaults,omitempty"`
	OptionalDefaults bool     `json:"optionalDefaults,omitempty"`
	// TypedPaths are the target paths whose text is read as Helm's --set reads it.
	TypedPaths []string `json:"typedPaths,omitempty"`
	// PathsWin puts values with a target path over the unit's own, below a key that those have.
	PathsWin bool `json:"pathsWin,omitempty"`
	// SkippedHooks has any of install, upgrade and delete.
	SkippedHooks []string `json:"skippedHooks,omitempty"`
	// PostRenderers run one after the other. Each has the next so many of the unit's patches.
	PostRenderers []PostRenderer `json:"postRenderers,omitempty"`
	// UnpatchedHooks keeps the unit's patches from the chart's hooks.
	UnpatchedHooks bool `json:"unpatchedHooks,omitempty"`
	SkipSchema     bool `json:"skipSchema,omitempty"`
}

// PostRenderer is one run of kustomize over a chart's objects.
type PostRenderer struct {
	Patches int     `json:"patches,omitempty"`
	Images  []Image `json:"images,omitempty"`
}
