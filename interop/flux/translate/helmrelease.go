package translate

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/render"
)

type helmReleaseSpec struct {
	common
	Chart *struct {
		// Kind is OCIRepository if the Spec is that of one.
		Kind string    `json:"kind"`
		Spec chartSpec `json:"spec"`
	} `json:"chart"`
	ChartRef         *reference      `json:"chartRef"`
	ReleaseName      string          `json:"releaseName"`
	StorageNamespace string          `json:"storageNamespace"`
	Values           json.RawMessage `json:"values"`
	ValuesFrom       []struct {
		dataReference
		ValuesKey  string `json:"valuesKey"`
		TargetPath string `json:"targetPath"`
		Literal    bool   `json:"literal"`
	} `json:"valuesFrom"`
	PostRenderStrategy string `json:"postRenderStrategy"`
	PostRenderers      []struct {
		Kustomize struct {
			patches
			Images []render.Image `json:"images"`
		} `json:"kustomize"`
	} `json:"postRenderers"`
	DriftDetection struct {
		Mode   string        `json:"mode"`
		Ignore []ignore.Rule `json:"ignore"`
	} `json:"driftDetection"`
	Install   action `json:"install"`
	Upgrade   action `json:"upgrade"`
	Uninstall action `json:"uninstall"`
}

// action has the fields of install, upgrade and uninstall.
type action struct {
	CRDs                    string `json:"crds"`
	SkipCRDs                bool   `json:"skipCRDs"`
	CreateNamespace         bool   `json:"createNamespace"`
	DisableHooks            bool   `json:"disableHooks"`
	DisableWait             bool   `json:"disableWait"`
	DisableSchemaValidation bool   `json:"disableSchemaValidation"`
	Timeout                 string `json:"timeout"`
	ChartNameChangeStrategy string `json:"chartNameChangeStrategy"`
	// ServerSideApply is a boolean for an install, and a word for an upgrade.
	ServerSideApply json.RawMessage `json:"serverSideApply"`
	Strategy        struct {
		Name string `json:"name"`
	} `json:"strategy"`
	Remediation struct {
		Retries              int   `json:"retries"`
		RemediateLastFailure *bool `json:"remediateLastFailure"`
	} `json:"remediation"`
}

const retryOnFailure = "RetryOnFailure"

func (a action) retries() config.Retries {
	if a.Strategy.Name == retryOnFailure || a.Remediation.Retries < 0 {
		return config.ForEver
	}
	return config.Retries(a.Remediation.Retries)
}

// installers are the charts of Flux itself.
var installers = []string{"flux2", "flux-operator", "flux-instance"}

func (t *translation) helmRelease() error {
	spec, refusal := decode[helmReleaseSpec](t, t.Declaration)
	u := &t.unit
	u.Helm = &config.Helm{ReleaseName: releaseName(t.ID.Name, spec)}
	err := cmp.Or(refusal, t.takeCommon(spec.common, t.lockdown.helmAccount), t.takeChart(spec))
	if chart, _, _ := strings.Cut(strings.ReplaceAll(path.Base(u.Helm.Chart), "@", ":"), ":"); slices.Contains(installers, chart) {
		return ErrInstallation
	}
	if err != nil {
		return err
	}
	u.Namespace, u.CreateNamespace = cmp.Or(spec.TargetNamespace, t.ID.Namespace), spec.Install.CreateNamespace
	if storage := cmp.Or(spec.StorageNamespace, t.ID.Namespace); storage != u.Namespace {
		u.Derived.Render.Chart.StorageNamespace = storage
	}
	// Flux fetches a chart's dependencies from wherever they are.
	u.Derived.Render.AnyRemote = u.Derived.AnySource && len(u.AllowRemote) == 0
	if spec.DriftDetection.Mode != "enabled" {
		u.Drift = config.DriftOnChange
	}
	u.Derived.Render.Heeds, u.Derived.Manner.KeepsAdditions = flux.ReleaseWords, true
	u.Derived.Manner.LabelsNamespace = u.CreateNamespace
	u.Derived.Manner.RecreatesForNewChart = spec.Upgrade.ChartNameChangeStrategy != "InPlaceUpdate"
	t.takePostRenderers(spec)
	return cmp.Or(t.takeActions(spec), t.takeValues(spec), t.takeIgnored(spec.DriftDetection.Ignore))
}

// releaseName shortens a long name as helm-controller does.
func releaseName(name string, spec helmReleaseSpec) string {
	const longest, hashLength = 53, 12
	if spec.TargetNamespace != "" {
		name = spec.TargetNamespace + "-" + name
	}
	name = cmp.Or(spec.ReleaseName, name)
	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%s-%.*x", name[:longest-hashLength-1], hashLength/2, sha256.Sum256([]byte(name)))
}

func (t *translation) takeChart(spec helmReleaseSpec) error {
	switch {
	case (spec.Chart == nil) == (spec.ChartRef == nil):
		return errors.New("it needs either spec.chart or spec.chartRef")
	case spec.Chart != nil && spec.Chart.Kind == ociRepository:
		return t.takeInlineRegistry()
	case spec.Chart != nil:
		return t.takeChartSpec(spec.Chart.Spec, t.ID.Namespace)
	default:
		return t.takeChartRef(*spec.ChartRef)
	}
}

func (t *translation) takePostRenderers(spec helmReleaseSpec) {
	r := &t.unit.Derived.Render
	for _, renderer := range spec.PostRenderers {
		before := len(t.unit.Patches)
		t.takePatches(renderer.Kustomize.patches)
		r.Chart.PostRenderers = append(r.Chart.PostRenderers, render.PostRenderer{Patches: len(t.unit.Patches) - before, Images: renderer.Kustomize.Images})
	}
	r.Chart.UnpatchedHooks = spec.PostRenderStrategy == "nohooks"
}

func (t *translation) takeActions(spec helmReleaseSpec) error {
	u, install, upgrade := &t.unit, spec.Install, spec.Upgrade
	u.Helm.CRDs = t.crdPolicy(install, upgrade)
	u.Wait = new(!install.DisableWait && !upgrade.DisableWait)
	remediates := cmp.Or(upgrade.Remediation.RemediateLastFailure, new(upgrade.Remediation.Retries != 0))
	u.Rollback = *remediates && upgrade.Strategy.Name != retryOnFailure
	u.Retries, u.Derived.FirstRetries = upgrade.retries(), new(install.retries())
	chart := &u.Derived.Render.Chart
	chart.SkipSchema = install.DisableSchemaValidation || upgrade.DisableSchemaValidation
	for i, event := range []string{"install", "upgrade", "delete"} {
		if []action{install, upgrade, spec.Uninstall}[i].DisableHooks {
			chart.SkippedHooks = append(chart.SkippedHooks, event)
		}
	}
	// One timeout serves for both, so it is the longer.
	forInstall, forUpgrade := u.Timeout, u.Timeout
	err := cmp.Or(takeDuration(&forInstall, "install.timeout", install.Timeout), takeDuration(&forUpgrade, "upgrade.timeout", upgrade.Timeout))
	u.Timeout = max(forInstall, forUpgrade)
	return err
}

// crdPolicy has Flux's defaults. An install and an upgrade both create CRDs, and by server-side apply that also updates them.
func (t *translation) crdPolicy(install, upgrade action) string {
	isServerSide := string(install.ServerSideApply) == "true" || install.ServerSideApply == nil && !t.lockdown.noServerSide
	isServerSide = string(upgrade.ServerSideApply) == `"enabled"` || isServerSide && string(upgrade.ServerSideApply) != `"disabled"`
	skipsAtInstall := install.CRDs == "Skip" || install.CRDs == "" && install.SkipCRDs
	switch {
	case upgrade.CRDs == "CreateReplace":
		return "apply"
	case skipsAtInstall && upgrade.CRDs != "Create":
		return "skip"
	case isServerSide && upgrade.CRDs != "Skip":
		return "apply"
	default:
		return "create"
	}
}

func (t *translation) takeValues(spec helmReleaseSpec) error {
	h, chart := t.unit.Helm, &t.unit.Derived.Render.Chart
	chart.IsHelmRelease = true
	switch values := string(spec.Values); {
	case strings.HasPrefix(values, "{"):
		h.Values = spec.Values
	case values != "" && values != "null":
		return errors.New("spec.values must be a mapping")
	}
	for _, ref := range spec.ValuesFrom {
		if ref.isNeverFound() {
			continue
		}
		from, err := t.data(ref.dataReference)
		if err != nil {
			return err
		}
		h.ValuesFrom = append(h.ValuesFrom, config.ValuesFrom{VarsFrom: from, Key: ref.ValuesKey, TargetPath: ref.TargetPath})
		if ref.TargetPath == "" {
			continue
		}
		chart.PathsWin = true
		if !ref.Literal {
			chart.TypedPaths = append(chart.TypedPaths, ref.TargetPath)
		}
	}
	return nil
}
