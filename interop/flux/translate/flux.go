// Package translate translates Flux's objects into the settings of units, as Flux's API
// docs and its controllers' source describe them. It does no I/O.
package translate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render"
)

const (
	sourceGroup   = "source.toolkit.fluxcd.io"
	operatorGroup = "fluxcd.controlplane.io"
)

// The kinds that declare a unit.
var (
	Kustomization = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	HelmRelease   = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	ResourceSet   = schema.GroupKind{Group: operatorGroup, Kind: "ResourceSet"}
)

// InputProvider gives a ResourceSet its inputs.
var InputProvider = schema.GroupKind{Group: operatorGroup, Kind: "ResourceSetInputProvider"}

// Root is the Kustomization that Flux is bootstrapped with. Where git lacks it, the unit root stands in its place.
var Root = object.ID{Group: Kustomization.Group, Kind: Kustomization.Kind, Namespace: flux.Namespace, Name: flux.Namespace}

// Translator reads Flux's objects.
var Translator = declared.Translator{
	DeclaresUnit: DeclaresUnit, Translate: Translate, Take: Take, Bootstrap: Bootstrap, Root: Root, Complete: Complete, Losses: losses,
	Spared: spared, Listens: listens, Listen: listen,
	// A Kustomization may name the keys that the folder needs.
	MayMend: func(fault error) bool { return errors.Is(fault, render.ErrNoDecryption) },
}

// DeclaresUnit reports whether one of Flux's objects stands for a unit.
func DeclaresUnit(id object.ID) bool {
	return slices.Contains([]schema.GroupKind{Kustomization, HelmRelease, ResourceSet}, id.GroupKind())
}

// ErrInstallation is the answer for a HelmRelease that installs Flux itself.
var ErrInstallation error = declared.LeftAloneError("installs Flux, and is left alone")

// Translate returns the unit that an object declares.
func Translate(r declared.Request) (declared.Unit, error) {
	t := &translation{Request: r}
	t.unit.Unit = r.Heritage()
	var err, unknown error
	t.lockdown, unknown = lockdownOf(r)
	switch r.ID.GroupKind() {
	case Kustomization:
		err = t.kustomization()
	case HelmRelease:
		err = t.helmRelease()
	default:
		err = t.resourceSet()
	}
	if unknown != nil && !errors.Is(err, ErrInstallation) {
		return t.unit, unknown
	}
	if err == nil {
		err = cmp.Or(t.checkRoot(), config.CheckTranslated(t.unit.Unit))
	}
	return t.unit, err
}

// translation is one in progress.
type translation struct {
	declared.Request
	lockdown lockdown
	unit     declared.Unit
}

func decode[T any](t *translation, d desired.Declaration) (T, error) {
	spec, err := declared.Decode[T](&t.unit, t.ID, d, fates[d.ID.Kind])
	// Nothing can wait for an object that Flux would make, and that no unit declares.
	if !t.isDeclared(d.ID) {
		t.unit.Needs = slices.DeleteFunc(t.unit.Needs, func(id object.ID) bool { return id == d.ID })
	}
	return spec, err
}

// reference names another of Flux's objects.
type reference struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type commonMetadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// common are the fields that Kustomizations and HelmReleases share.
type common struct {
	CommonMetadata     commonMetadata       `json:"commonMetadata"`
	DependsOn          []dependency         `json:"dependsOn"`
	HealthCheckExprs   []config.HealthCheck `json:"healthCheckExprs"`
	ServiceAccountName string               `json:"serviceAccountName"`
	Suspend            bool                 `json:"suspend"`
	TargetNamespace    string               `json:"targetNamespace"`
	Timeout            string               `json:"timeout"`
}

func (t *translation) takeCommon(spec common, defaultAccount string) error {
	u := &t.unit
	u.Labels, u.Annotations = spec.CommonMetadata.Labels, spec.CommonMetadata.Annotations
	u.Suspended, u.HealthChecks = spec.Suspend, slices.Clone(spec.HealthCheckExprs)
	for i, check := range u.HealthChecks {
		u.HealthChecks[i].Kind = cmp.Or(check.Kind, "*")
	}
	t.takeDependencies(spec.DependsOn)
	t.takeAccount(spec.ServiceAccountName, defaultAccount)
	return takeDuration(&u.Timeout, "timeout", spec.Timeout)
}

// takeAccount gives the agent's own rights to a unit that has those of Flux's controllers.
func (t *translation) takeAccount(name, defaultName string) {
	if name == "" && defaultName == "" && t.Parent.IsConfined() {
		return
	}
	isDefault := name == "" && defaultName != ""
	t.unit.NamesAccount = name != ""
	name = cmp.Or(name, defaultName)
	t.unit.ServiceAccount = ""
	isControllers := t.ID.Namespace == flux.Namespace && slices.Contains(flux.Tool.Managers, name)
	if name != "" && !isControllers {
		t.unit.ServiceAccount = t.ID.Namespace + "/" + name
	}
	t.unit.Derived.HasDefaultAccount = isDefault && !isControllers
}

// takeDuration leaves the default in place of none.
func takeDuration(into *config.Duration, field, text string) error {
	parsed, err := time.ParseDuration(cmp.Or(text, "0"))
	if err != nil {
		return fmt.Errorf("%s must be a time such as 30s or 5m", field)
	}
	if parsed > 0 {
		*into = config.Duration(parsed)
	}
	return nil
}

func (t *translation) takeIgnored(rules []ignore.Rule) error {
	for _, rule := range rules {
		err := rule.Target.Check()
		for _, pointer := range rule.Paths {
			if pointer != "" {
				err = cmp.Or(err, policy.CheckPointer(pointer))
			}
		}
		if err != nil {
			return fmt.Errorf("ignore: %w", err)
		}
	}
	t.unit.Derived.Ignore = rules
	return nil
}

// dataReference names a ConfigMap or a Secret beside the object that has it.
type dataReference struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Optional bool   `json:"optional"`
}

// isNeverFound is for an optional one with a name that no object can have.
func (r dataReference) isNeverFound() bool { return r.Optional && r.Name != "" && !isName(r.Name) }

func (t *translation) data(ref dataReference) (config.VarsFrom, error) {
	from := config.VarsFrom{Namespace: t.ID.Namespace, Optional: ref.Optional}
	switch {
	case !isName(ref.Name):
		return from, fmt.Errorf("%q is no name of a ConfigMap or Secret, which has only lower-case letters, digits, dashes and dots", ref.Name)
	case ref.Kind == "Secret":
		from.Secret = ref.Name
	case ref.Kind == "ConfigMap":
		from.ConfigMap = ref.Name
	default:
		return from, fmt.Errorf("the kind of %s must be ConfigMap or Secret", ref.Name)
	}
	return from, nil
}

func (t *translation) isDeclared(id object.ID) bool {
	_, found := t.Find(id)
	return found
}
