package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/render"
)

type kustomizationSpec struct {
	common
	patches
	SourceRef               reference      `json:"sourceRef"`
	Path                    string         `json:"path"`
	Prune                   bool           `json:"prune"`
	DeletionPolicy          string         `json:"deletionPolicy"`
	Force                   bool           `json:"force"`
	Wait                    bool           `json:"wait"`
	HealthChecks            []healthCheck  `json:"healthChecks"`
	Ignore                  []ignore.Rule  `json:"ignore"`
	NamePrefix              string         `json:"namePrefix"`
	NameSuffix              string         `json:"nameSuffix"`
	Images                  []render.Image `json:"images"`
	Components              []string       `json:"components"`
	IgnoreMissingComponents bool           `json:"ignoreMissingComponents"`
	BuildMetadata           []string       `json:"buildMetadata"`
	PostBuild               *postBuild     `json:"postBuild"`
	Decryption              *struct {
		Provider  string    `json:"provider"`
		SecretRef reference `json:"secretRef"`
	} `json:"decryption"`
}

// patches has the forms of the beta versions too.
type patches struct {
	Patches        []patch           `json:"patches"`
	StrategicMerge []json.RawMessage `json:"patchesStrategicMerge"`
	JSON6902       []struct {
		Patch  json.RawMessage     `json:"patch"`
		Target *config.PatchTarget `json:"target"`
	} `json:"patchesJson6902"`
}

type patch struct {
	Patch  string              `json:"patch"`
	Target *config.PatchTarget `json:"target"`
}

type postBuild struct {
	Substitute         map[string]string `json:"substitute"`
	SubstituteFrom     []dataReference   `json:"substituteFrom"`
	SubstituteStrategy string            `json:"substituteStrategy"`
}

func (t *translation) kustomization() error {
	spec, refusal := decode[kustomizationSpec](t, t.Declaration)
	u := &t.unit
	u.Prune, u.Removal = config.PruneIf(spec.Prune), map[string]declared.Removal{"Orphan": declared.Keep, "Delete": declared.Delete, "WaitForTermination": declared.Delete}[spec.DeletionPolicy]
	// The account and the source are wanted even of a unit that fails, since they say which deletions it holds.
	if err := cmp.Or(refusal, t.takeCommon(spec.common, t.lockdown.kustomizeAccount), t.takeFiles(spec.SourceRef, t.ID.Namespace)); err != nil {
		return err
	}
	u.Path, u.Wait = inSource(spec.Path), new(spec.Wait)
	if !spec.Wait {
		t.takeHealthChecks(spec.HealthChecks)
	}
	u.Derived.Manner.SharesObjects = true
	u.Namespace, u.TargetNamespace = cmp.Or(spec.TargetNamespace, u.Namespace), spec.TargetNamespace
	u.Derived.Recreate, u.NeedsNamespaces = spec.Force, spec.TargetNamespace == ""
	if !u.IsConfined() {
		u.Derived.Namespace = flux.Namespace
	}
	t.takeOverlay(spec)
	return cmp.Or(t.takeIgnored(spec.Ignore), t.takePostBuild(spec.PostBuild), t.takeDecryption(spec))
}

// inSource joins a path to the source's root as Flux does, so that it cannot lead out.
func inSource(name string) string { return path.Join(".", path.Join("/", name)) }

func (t *translation) takeOverlay(spec kustomizationSpec) {
	u, r := &t.unit, &t.unit.Derived.Render
	r.Scan, r.NamePrefix, r.NameSuffix, r.Images, r.BuildMetadata = true, spec.NamePrefix, spec.NameSuffix, spec.Images, spec.BuildMetadata
	r.Heeds, r.DropsUnknown, r.SkipsLinks = flux.KustomizationWords, true, true
	r.OptionalComponents = spec.IgnoreMissingComponents
	r.AnyRemote = t.parentFetchesAnything() && !t.lockdown.noRemoteBases
	for _, component := range spec.Components {
		u.Components = append(u.Components, path.Join(u.Path, component))
	}
	t.takePatches(spec.patches)
}

// parentFetchesAnything is false for a parent that is held to its allowRemote.
func (t *translation) parentFetchesAnything() bool {
	p := t.Parent
	return p.Derived.Render.AnyRemote || !p.IsConfined() && len(p.AllowRemote) == 0
}

func (t *translation) takePatches(all patches) {
	add := func(text string, target *config.PatchTarget) {
		t.unit.Patches = append(t.unit.Patches, config.Patch{Patch: text, Target: target})
	}
	for _, p := range all.StrategicMerge {
		add(string(p), nil)
	}
	for _, p := range all.Patches {
		add(p.Patch, p.Target)
	}
	for _, p := range all.JSON6902 {
		add(string(p.Patch), p.Target)
	}
}

func (t *translation) takePostBuild(spec *postBuild) error {
	if spec == nil {
		return nil
	}
	u := &t.unit
	// No Flux that is strict by default serves the older versions.
	isOld := t.lockdown.isUnknown && strings.Contains(manifest.Parse(t.JSON).GetAPIVersion(), "beta")
	u.VarSyntax, u.Vars, u.StrictVars = flux.Name, spec.Substitute, !t.lockdown.lenientVars && !isOld
	u.Derived.Render.AlwaysSubstitute = spec.SubstituteStrategy == "Always"
	for _, ref := range spec.SubstituteFrom {
		if ref.isNeverFound() {
			continue
		}
		from, err := t.data(ref)
		if err != nil {
			return err
		}
		u.VarsFrom = append(u.VarsFrom, from)
	}
	return nil
}

func (t *translation) takeDecryption(spec kustomizationSpec) error {
	d := spec.Decryption
	if d == nil {
		return nil
	}
	if d.Provider != "sops" {
		return errors.New("spec.decryption.provider must be sops")
	}
	// Flux lets everyone use its controller's cloud identity. Here nobody gets more than the parent has.
	hasIdentity := !t.Parent.IsConfined() || t.Parent.Decryption != nil && t.Parent.Decryption.KMS
	t.unit.Decryption = &config.Decryption{Secret: d.SecretRef.Name, Namespace: t.ID.Namespace, KMS: hasIdentity}
	if d.SecretRef.Name == "" && !t.Parent.IsConfined() {
		t.unit.Decryption.Secret, t.unit.Decryption.Namespace = t.lockdown.ageSecret, flux.Namespace
	}
	t.unit.Derived.Render.IgnoreMAC = true
	return checkNames(d.SecretRef.Name)
}
