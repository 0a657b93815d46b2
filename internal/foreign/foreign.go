// Package foreign holds the ways of rendering that only another tool's objects ask
// for. No holdfast.yaml can set them. Stores keep them, as part of a unit's settings.
package foreign

// Render is those for one unit.
type Render struct {
	// View is what the unit sees of its source.
	View View `json:"view,omitzero"`
	// Scan makes a kustomization of a folder that lacks one, as Flux does. The unit's
	// patches, components and namespace then go into the kustomization, and not over its output.
	Scan bool `json:"scan,omitempty"`
	// SparesJSON keeps the objects in JSON files, which a scan passes over, from being pruned.
	SparesJSON bool `json:"sparesJSON,omitempty"`
	// EachFolder makes the path a glob, and the render a list of its folders.
	EachFolder bool `json:"eachFolder,omitempty"`

	// Application and Set take the place of the unit's path and chart.
	Application *Application `json:"application,omitempty"`
	Set         *Set         `json:"set,omitempty"`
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

	Chart Chart `json:"chart,omitzero"`
}

// ReadsValuesAsHelm reports whether Helm's own rules for YAML hold for the unit's values, as they do under the other tool.
func (r Render) ReadsValuesAsHelm() bool {
	return r.Scan || r.Application != nil || r.Chart.IsHelmRelease
}

// Image is as in a kustomization.
type Image struct {
	Name    string `json:"name"`
	NewName string `json:"newName,omitempty"`
	NewTag  string `json:"newTag,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// Chart is those for a unit's own chart.
type Chart struct {
	// IsHelmRelease is set for a unit that Flux's kind of that name declares.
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
