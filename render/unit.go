package render

import "encoding/json"

// Unit says what to render. Its paths are relative to the tree's root.
type Unit struct {
	// Name is the default name of a chart's release.
	Name string
	// Path is a folder. It may be empty if Helm names a chart.
	Path string
	// Namespace is that of a chart's release.
	Namespace string
	// Exclude holds gitignore patterns, relative to Path, for plain folders.
	Exclude []string
	Helm    *Helm
	Plugin  *Plugin `json:",omitempty"`
	Patches []Patch
	// TargetNamespace and Components are as in a kustomization over the unit's output.
	TargetNamespace string   `json:",omitempty"`
	Components      []string `json:",omitempty"`
	// Labels and Annotations go on every object's own metadata.
	Labels, Annotations map[string]string `json:",omitempty"`

	// Substitution is off while Vars is nil and VarsFrom is empty. Later sources
	// win, and Vars wins over all.
	Vars       map[string]string
	VarsFrom   []Data
	StrictVars bool
	// Envsubst substitutes in each object's text, last of all, with the shell's operators. Like every
	// field that was added later, it is left out of the digest while it is not set.
	Envsubst bool `json:"FluxVars,omitempty"`

	Decryption *Decryption
	// AllowRemote holds the URL prefixes that kustomizations and the dependencies
	// of charts may fetch from.
	AllowRemote []string

	Derived Derived `json:"Foreign,omitzero"`
}

// Helm says how to render a chart.
type Helm struct {
	// Chart is a URL, a name in Repo, or empty for the chart at the unit's path.
	Chart, Repo, Version string
	ReleaseName          string
	// Of these, later ones win.
	ValuesFiles []string
	ValuesFrom  []ValuesFrom
	Values      json.RawMessage
	// AsTemplate has templates see a first install, whatever the history.
	AsTemplate bool `json:",omitempty"`
	// SkipHooks and SkipCRDs leave those out. With CreateCRDs, those of the crds folders are never updated.
	SkipHooks, SkipCRDs, CreateCRDs bool `json:",omitempty"`
}

// ValuesFrom takes a chart's values from a key of a ConfigMap or Secret.
type ValuesFrom struct {
	Data
	// Key defaults to values.yaml.
	Key string
	// TargetPath, such as users[0].password, makes the key's text the value at that path.
	TargetPath string
}

// Data names a ConfigMap or a Secret of the agent's.
type Data struct {
	// Kind is ConfigMap or Secret. Name is namespace/name for one that is elsewhere.
	Kind, Name string
	// Optional lets it be absent.
	Optional bool
}

// Patch is as in a kustomization.
type Patch struct {
	Path, Patch     string
	Target, Options json.RawMessage
}

// Decryption names the keys for files that sops encrypted.
type Decryption struct {
	// Secret holds keys named *.agekey and *.asc.
	Secret string
	// KMS allows the cloud identity of the process.
	KMS bool
	// IsOptional is set for a Secret that nobody has named, and that the KMS may make needless.
	IsOptional bool `json:",omitempty"`
	// IsLent limits the keys to whole files of the unit's own repository. Anything else may be a copy of a file that was never meant for the unit.
	IsLent bool `json:",omitempty"`
}
