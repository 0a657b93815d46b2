package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/interop/flux/resourceset"
	"github.com/holdfast-gitops/holdfast/object"
)

type resourceSetSpec struct {
	CommonMetadata     commonMetadata      `json:"commonMetadata"`
	ServiceAccountName string              `json:"serviceAccountName"`
	Wait               bool                `json:"wait"`
	DependsOn          []objectDependency  `json:"dependsOn"`
	Resources          []json.RawMessage   `json:"resources"`
	ResourcesTemplate  string              `json:"resourcesTemplate"`
	Inputs             []resourceset.Input `json:"inputs"`
	InputsFrom         []inputsFrom        `json:"inputsFrom"`
	InputStrategy      struct {
		Name string `json:"name"`
	} `json:"inputStrategy"`
}

type objectDependency struct {
	healthCheck
	Ready     bool   `json:"ready"`
	ReadyExpr string `json:"readyExpr"`
}

type inputsFrom struct {
	Name     string                `json:"name"`
	Selector *metav1.LabelSelector `json:"selector"`
}

func (t *translation) resourceSet() error {
	spec, refusal := decode[resourceSetSpec](t, t.Declaration)
	u, annotations := &t.unit, manifest.Parse(t.JSON).GetAnnotations()
	t.takeAccount(spec.ServiceAccountName, t.lockdown.setAccount)
	if refusal != nil {
		return refusal
	}
	u.Namespace, u.NeedsNamespaces, u.Wait = t.ID.Namespace, true, new(spec.Wait)
	u.Labels, u.Annotations = spec.CommonMetadata.Labels, spec.CommonMetadata.Annotations
	u.Suspended, u.Derived.Recreate = annotations[flux.OperatorPrefix+"reconcile"] == "disabled", annotations[flux.OperatorPrefix+"force"] == "enabled"
	u.Derived.Render.Heeds, u.Derived.Manner.SharesObjects = []string{flux.OperatorPrefix}, true
	// What it copies is read with its own rights, as the operator does. A parent with an account puts that one in their place.
	u.Derived.Reader = u.ServiceAccount
	u.Derived.Copied = copiedBy(spec)
	t.takeObjectDependencies(spec.DependsOn)

	set := resourceset.Set{File: t.At.File, Resources: spec.Resources, Template: spec.ResourcesTemplate, Permutes: spec.InputStrategy.Name == "Permute"}
	var err error
	switch set.Providers, err = t.providersOf(spec); {
	case err != nil:
		return err
	case len(spec.Resources) == 0 && spec.ResourcesTemplate == "":
		return errors.New("it needs spec.resources or spec.resourcesTemplate")
	case !set.Permutes && cmp.Or(spec.InputStrategy.Name, "Flatten") != "Flatten":
		return errors.New("spec.inputStrategy.name must be Flatten or Permute")
	}
	u.Derived.Render.Templates, _ = json.Marshal(set) // It came from JSON.
	return takeDuration(&u.Timeout, "the annotation reconcileTimeout", annotations[flux.OperatorPrefix+"reconcileTimeout"])
}

// copiedBy returns the sources that are named outright. Those are then of the same commit as their copies, if git has them.
func copiedBy(spec resourceSetSpec) (all []config.VarsFrom) {
	for _, resource := range spec.Resources {
		var template metav1.PartialObjectMetadata
		_ = json.Unmarshal(resource, &template) // This goes on past a field that is a template.
		namespace, name, isValid := resourceset.SplitSource(template.Annotations[resourceset.CopyFrom])
		switch {
		case isValid && template.Kind == kinds.Secret.Kind:
			all = append(all, config.VarsFrom{Namespace: namespace, Secret: name})
		case isValid && template.Kind == "ConfigMap":
			all = append(all, config.VarsFrom{Namespace: namespace, ConfigMap: name})
		}
	}
	return all
}

// takeObjectDependencies takes Flux's own objects for the units that they declare, since they are never applied.
func (t *translation) takeObjectDependencies(all []objectDependency) {
	u := &t.unit
	for _, d := range all {
		id := object.ID{Group: schema.FromAPIVersionAndKind(d.APIVersion, "").Group, Kind: d.Kind, Namespace: cmp.Or(d.Namespace, t.ID.Namespace), Name: d.Name}
		_, definedGroup, _ := strings.Cut(id.Name, ".")
		switch isFluxs := isOfInstallation(id) || id.GroupKind() == kinds.CRD && flux.IsGroup(definedGroup); {
		case DeclaresUnit(id):
			if d.Ready || !t.isDeclared(id) {
				u.After = append(u.After, id)
			}
			if d.Ready && d.ReadyExpr != "" {
				u.Notices = append(u.Notices, "spec.dependsOn.readyExpr is not honoured for "+id.String()+", which only Flux gives a status; its unit must be ready")
			}
		case !isFluxs:
			ready := "true"
			if d.Ready {
				ready = d.ReadyExpr
			}
			u.DependsOnObjects = append(u.DependsOnObjects, config.Dependency{APIVersion: d.APIVersion, Kind: d.Kind, Namespace: id.Namespace, Name: d.Name, Ready: ready})
		}
	}
}

// providersOf returns nil for a set that has no inputs and asks for none.
func (t *translation) providersOf(spec resourceSetSpec) (all []resourceset.Provider, err error) {
	if len(spec.Inputs)+len(spec.InputsFrom) == 0 {
		return nil, nil
	}
	all = []resourceset.Provider{}
	ids, err := t.idsFor(spec)
	if err != nil {
		return nil, err
	}
	if len(spec.Inputs) > 0 {
		for i, input := range spec.Inputs {
			spec.Inputs[i] = withBuiltIns(input, t.ID, resourceset.ID(fmt.Sprint(t.ID, i)))
		}
		all = append(all, resourceset.Provider{Name: t.ID.Name, Inputs: spec.Inputs})
	}
	declarations, err := t.selectProviders(spec.InputsFrom)
	for _, d := range declarations {
		provider, invalid := decode[struct {
			DefaultValues resourceset.Input `json:"defaultValues"`
		}](t, d)
		if invalid != nil {
			return nil, invalid
		}
		delete(provider.DefaultValues, "id")
		input := withBuiltIns(provider.DefaultValues, d.ID, resourceset.ID(cmp.Or(ids[d.ID], d.ID.String())))
		all = append(all, resourceset.Provider{Name: d.ID.Name, Inputs: []resourceset.Input{input}})
	}
	return all, err
}

// withBuiltIns keeps an id that the input has.
func withBuiltIns(written resourceset.Input, provider object.ID, id string) resourceset.Input {
	input := resourceset.Input{"id": id}
	maps.Copy(input, written)
	input["provider"] = map[string]string{"apiVersion": provider.Group + "/v1", "kind": provider.Kind, "name": provider.Name, "namespace": provider.Namespace}
	return input
}

func (t *translation) selectProviders(all []inputsFrom) (selected []desired.Declaration, err error) {
	id := object.ID{Group: InputProvider.Group, Kind: InputProvider.Kind, Namespace: t.ID.Namespace}
	for _, from := range all {
		id.Name = from.Name
		var found []desired.Declaration
		switch selector, invalid := metav1.LabelSelectorAsSelector(from.Selector); {
		case invalid != nil || (from.Name == "") == (from.Selector == nil):
			return nil, errors.New("an item of spec.inputsFrom needs either a name or a valid selector")
		case from.Name == "":
			found = slices.DeleteFunc(slices.Clone(t.List(id)), func(d desired.Declaration) bool {
				return !selector.Matches(labels.Set(manifest.Parse(d.JSON).GetLabels()))
			})
			if len(found) == 0 {
				t.unit.Notices = append(t.unit.Notices, "a selector of spec.inputsFrom matches no provider in git; if one is only in the cluster, commit it")
			}
		default:
			d, err := t.find(id)
			if found = append(found, d); err != nil {
				return nil, err
			}
		}
		selected = append(selected, slices.DeleteFunc(found, func(d desired.Declaration) bool { return slices.ContainsFunc(selected, d.Says) })...)
	}
	return selected, nil
}

// These find a use of an input's id, and of one that is not a provider's within a permutation.
var (
	usesID    = regexp.MustCompile(`inputs(\.\w+)?(\.id\b| +\\"id\\")`)
	usesTopID = regexp.MustCompile(`inputs(\.id\b| +\\"id\\")`)
)

// idsFor returns the UIDs of the providers that the operator has had, since ids come from those and objects' names from ids.
// How it makes the ids of inline inputs and of permutations is not documented, so a set that it has had must not rest on one.
func (t *translation) idsFor(spec resourceSetSpec) (uids map[object.ID]string, err error) {
	if !usesID.Match(t.JSON) {
		return nil, nil
	}
	ask := func(kind schema.GroupKind) declared.Answer {
		answer, unanswered := t.Ask(declared.Question{Tool: flux.Name, Namespace: t.ID.Namespace, Kind: kind.String()})
		if err = cmp.Or(err, unanswered); answer.Failure != "" {
			err = cmp.Or(err, fmt.Errorf("it uses the ids of its inputs, which cannot be read in the cluster: %s", answer.Failure))
		}
		return answer
	}
	_, isLive := ask(ResourceSet).Find(t.ID)
	uids = map[object.ID]string{}
	for _, d := range ask(InputProvider).Objects {
		uids[d.ID] = string(manifest.Parse(d.JSON).GetUID())
	}
	lacksID := slices.ContainsFunc(spec.Inputs, func(input resourceset.Input) bool { return input["id"] == nil })
	if isLive && (lacksID || spec.InputStrategy.Name == "Permute" && usesTopID.Match(t.JSON)) {
		return nil, fmt.Errorf("its use of inputs.id %w, since the operator's ids cannot be made again; write them into the inputs under another key", declared.ErrRefused)
	}
	return uids, err
}
