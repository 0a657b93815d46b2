package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/render"
)

// Helm says how a unit's chart is rendered.
type Helm struct {
	Chart       string          `json:"chart,omitempty" doc:"An oci:// URL, the URL of a packaged chart, or a name in repo. The default is the chart at the unit's path."`
	Repo        string          `json:"repo,omitempty" doc:"The URL of a chart repository."`
	Version     string          `json:"version,omitempty" doc:"A version or a range. The default is the newest release."`
	Secret      string          `json:"secret,omitempty" doc:"The Secret in the agent's namespace with credentials for the chart."`
	Verify      *Verify         `json:"verify,omitempty" doc:"Who must have signed the chart."`
	Provider    string          `json:"provider,omitempty" enum:"aws,azure,gcp" doc:"The cloud whose identity of the agent's pod reads the chart."`
	Interval    Duration        `json:"interval,omitempty" doc:"The time between looks for a new version. The default is 10m."`
	ReleaseName string          `json:"releaseName,omitempty" doc:"The default is the unit's name."`
	ValuesFiles []string        `json:"valuesFiles,omitempty" doc:"Files with values, relative to this file. Later ones win."`
	ValuesFrom  []ValuesFrom    `json:"valuesFrom,omitempty" doc:"Values from ConfigMaps and Secrets. They win over files."`
	Values      json.RawMessage `json:"values,omitempty" doc:"Values that win over all others."`
	Mode        string          `json:"mode,omitempty" enum:"release,template" doc:"Whether templates see installs and upgrades, or always a first install."`
	CRDs        string          `json:"crds,omitempty" enum:"apply,create,skip" doc:"What is done with the chart's crds folders. With create they are never updated."`
	Hooks       *bool           `json:"hooks,omitempty" doc:"Whether the chart's hooks run. The default is true."`

	Registry Registry `json:"registry,omitzero" hidden:"true"`
}

// VarsFrom names a ConfigMap or a Secret.
type VarsFrom struct {
	ConfigMap string `json:"configMap,omitempty" doc:"The name of a ConfigMap."`
	Secret    string `json:"secret,omitempty" doc:"The name of a Secret."`
	Namespace string `json:"namespace,omitempty" doc:"Its namespace, where it is read with the unit's rights. The default is the agent's."`
	Optional  bool   `json:"optional,omitempty" doc:"Whether it may be absent."`
}

// ValuesFrom names one key of a ConfigMap or a Secret.
type ValuesFrom struct {
	VarsFrom
	Key        string `json:"key,omitempty" doc:"The key. The default is values.yaml."`
	TargetPath string `json:"targetPath,omitempty" doc:"A path such as auth.password, at which the key's text becomes a value."`
}

// Patch is as in a kustomization.
type Patch struct {
	Path    string        `json:"path,omitempty" doc:"A file with the patch, relative to this file."`
	Patch   string        `json:"patch,omitempty" doc:"A strategic merge patch or a JSON patch."`
	Target  *PatchTarget  `json:"target,omitempty" doc:"The objects to patch."`
	Options *PatchOptions `json:"options,omitempty" doc:"What the patch may change."`
}

// PatchTarget selects objects.
type PatchTarget struct {
	Group              string `json:"group,omitempty" doc:"Their API group."`
	Version            string `json:"version,omitempty" doc:"Their API version."`
	Kind               string `json:"kind,omitempty" doc:"Their kind."`
	Name               string `json:"name,omitempty" doc:"A regular expression for their name."`
	Namespace          string `json:"namespace,omitempty" doc:"A regular expression for the namespace that they name."`
	LabelSelector      string `json:"labelSelector,omitempty" doc:"A selector for their labels."`
	AnnotationSelector string `json:"annotationSelector,omitempty" doc:"A selector for their annotations."`
}

// PatchOptions lets a patch change an object's identity.
type PatchOptions struct {
	AllowNameChange bool `json:"allowNameChange,omitempty" doc:"Whether it may change the name."`
	AllowKindChange bool `json:"allowKindChange,omitempty" doc:"Whether it may change the kind."`
}

// Decryption names the keys for files that sops encrypted.
type Decryption struct {
	Secret    string `json:"secret,omitempty" doc:"The Secret with keys named *.agekey and *.asc."`
	Namespace string `json:"namespace,omitempty" doc:"Its namespace, where it is read with the unit's rights. The default is the agent's."`
	KMS       bool   `json:"kms,omitempty" doc:"Whether the pod's cloud identity may be used."`
	// IsOptional is set for the agent's usual Secret, which need not exist.
	IsOptional bool `json:"optional,omitempty" hidden:"true"`
	// IsLent is set for the platform's keys in a tenant's unit.
	IsLent bool `json:"lent,omitempty" hidden:"true"`
}

// Remote allows fetching from below a URL. It may be written as the prefix alone.
type Remote struct {
	Prefix string `json:"prefix" doc:"A URL. It matches whole path elements."`
	Secret string `json:"secret,omitempty" doc:"The Secret in the agent's namespace with credentials for it."`
}

// UnmarshalJSON accepts both forms.
func (r *Remote) UnmarshalJSON(encoded []byte) error {
	type long Remote
	if json.Unmarshal(encoded, &r.Prefix) == nil {
		return nil
	}
	return json.Unmarshal(encoded, (*long)(r))
}

func (v VarsFrom) data() render.Data {
	if v.Secret != "" {
		return render.Data{Kind: "Secret", Name: Elsewhere(v.Namespace, v.Secret), Optional: v.Optional}
	}
	return render.Data{Kind: "ConfigMap", Name: Elsewhere(v.Namespace, v.ConfigMap), Optional: v.Optional}
}

// Render returns the part of the settings that a render depends on.
func (u Unit) Render() render.Unit {
	r := render.Unit{
		Name: u.WrittenName(), Path: u.Path, Namespace: u.Namespace, Exclude: u.Exclude, Plugin: u.Plugin.render(),
		Vars: u.Vars, StrictVars: u.StrictVars, Envsubst: u.VarSyntax != "" && u.VarSyntax != "holdfast",
		TargetNamespace: u.TargetNamespace, Components: u.Components, Labels: u.Labels, Annotations: u.Annotations, Derived: u.Derived.Render,
	}
	if d := u.Decryption; d != nil {
		r.Decryption = &render.Decryption{Secret: Elsewhere(d.Namespace, d.Secret), KMS: d.KMS, IsOptional: d.IsOptional, IsLent: d.IsLent}
	}
	for _, from := range u.VarsFrom {
		r.VarsFrom = append(r.VarsFrom, from.data())
	}
	for _, remote := range u.AllowRemote {
		r.AllowRemote = append(r.AllowRemote, remote.Prefix)
	}
	for _, p := range u.Patches {
		target, _ := json.Marshal(p.Target)   // These types always encode.
		options, _ := json.Marshal(p.Options) // The type always encodes.
		r.Patches = append(r.Patches, render.Patch{Path: p.Path, Patch: p.Patch, Target: target, Options: options})
	}
	if h := u.Helm; h != nil {
		r.Helm = &render.Helm{Chart: h.Chart, Repo: h.Repo, Version: h.Version, ReleaseName: h.ReleaseName, ValuesFiles: h.ValuesFiles, Values: h.Values}
		r.Helm.AsTemplate, r.Helm.SkipHooks = h.Mode == "template", h.Hooks != nil && !*h.Hooks
		r.Helm.SkipCRDs, r.Helm.CreateCRDs = h.CRDs == "skip", h.CRDs == "create"
		for _, from := range h.ValuesFrom {
			r.Helm.ValuesFrom = append(r.Helm.ValuesFrom, render.ValuesFrom{Data: from.data(), Key: from.Key, TargetPath: from.TargetPath})
		}
	}
	return r
}

// DataSources returns the ConfigMaps and Secrets that the unit takes variables and values from.
func (u Unit) DataSources() (all []render.Data) {
	sources := slices.Concat(u.VarsFrom, u.Derived.Copied)
	for _, from := range cmp.Or(u.Helm, &Helm{}).ValuesFrom {
		sources = append(sources, from.VarsFrom)
	}
	for _, from := range sources {
		from.Optional = false
		all = append(all, from.data())
	}
	return all
}

// Uses reports whether the settings name a ConfigMap or Secret, for any purpose.
func (u Unit) Uses(input render.Data) bool {
	isCredential := input.Kind == "Secret" && slices.Contains(u.Secrets(), input.Name)
	return isCredential || slices.Contains(u.DataSources(), input)
}

// Secrets returns those without which the unit cannot be fetched or decrypted.
func (u Unit) Secrets() (names []string) {
	if u.Source != nil {
		names = append(SplitSecrets(u.Source.Secret), u.Source.Verification().Secrets()...)
	}
	if u.Helm != nil {
		names = slices.Concat(names, SplitSecrets(u.Helm.Secret), u.Helm.Verify.Secrets())
	}
	if u.Decryption != nil {
		names = append(names, Elsewhere(u.Decryption.Namespace, u.Decryption.Secret))
	}
	for _, remote := range u.AllowRemote {
		names = append(names, remote.Secret)
	}
	for _, remote := range u.Derived.Logins {
		names = append(names, SplitSecrets(remote.Secret)...)
	}
	return names
}

func (h *Helm) check() (key string, err error) {
	if h == nil {
		return "", nil
	}
	isURL := strings.Contains(h.Chart, "://")
	_, rangeErr := semver.NewConstraint(h.Version)
	switch {
	case h.Chart != "" && !isURL && h.Repo == "":
		return "chart", errors.New("must be a URL unless repo is set; for a chart in this repository, give its folder as path")
	case isURL && !isRemote(h.Chart, address.OCI, address.HTTPS, address.HTTP):
		return "chart", errors.New("must be an oci://, https:// or http:// URL")
	case h.Repo != "" && !isRemote(h.Repo, address.OCI, address.HTTPS, address.HTTP):
		return "repo", errors.New("must be an https://, http:// or oci:// URL")
	case h.Version != "" && h.Chart == "":
		return "version", errors.New("is only for a chart that is fetched")
	case h.Verify != nil && h.Chart == "":
		return "verify", errors.New("is only for a chart that is fetched")
	case h.Verify.check() != nil:
		return "verify", h.Verify.check()
	case h.Version != "" && rangeErr != nil:
		return "version", errors.New("must be a version such as 1.2.3, or a range such as 1.2.x")
	case h.ReleaseName != "" && (!isName(h.ReleaseName) || len(h.ReleaseName) > 53):
		return "releaseName", errors.New("must be at most 53 lower-case letters, digits, hyphens and dots")
	default:
		return "secret", checkSecretName(h.Secret)
	}
}

func isRemote(location string, schemes ...string) bool {
	a, _ := address.Parse(location) // What is no URL has no scheme.
	for _, scheme := range schemes {
		if a.Scheme == scheme {
			return true
		}
	}
	return false
}

func checkSecretName(name string) error {
	if name != "" && !isName(name) {
		return errors.New("must be the name of a Secret")
	}
	return nil
}

func (v VarsFrom) check() error {
	if (v.ConfigMap == "") == (v.Secret == "") || !isName(v.ConfigMap+v.Secret) {
		return errors.New("it needs either configMap or secret, with a name")
	}
	return checkNamespace(v.Namespace)
}

func checkNamespace(name string) error {
	if name != "" && !isLabel(name) {
		return fmt.Errorf("%q is no valid namespace (%s)", name, label)
	}
	return nil
}

func (p Patch) check() error {
	if (p.Path == "") == (p.Patch == "") {
		return errors.New("it needs either patch or path")
	}
	return nil
}

func (r Remote) check() error {
	if !isRemote(r.Prefix, address.HTTPS, address.HTTP, address.SSH, address.OCI) {
		return errors.New("a prefix must be a URL with a host, such as https://example.com/team or git@example.com:team")
	}
	if err := checkSecretName(r.Secret); err != nil {
		return fmt.Errorf("secret %w", err)
	}
	return nil
}

func (d *Decryption) check() error {
	if d == nil {
		return nil
	}
	if d.Secret == "" && !d.KMS || checkSecretName(d.Secret) != nil {
		return errors.New("decryption needs secret, with the name of a Secret, or kms: true")
	}
	return checkNamespace(d.Namespace)
}
