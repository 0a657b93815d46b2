package translate

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
)

// instanceID is that of the operator's FluxInstance, of which a cluster has one.
var instanceID = object.ID{Group: operatorGroup, Kind: "FluxInstance", Namespace: flux.Namespace, Name: flux.Name}

// instanceSpec is that of a FluxInstance, which its chart has among its values.
type instanceSpec struct {
	Distribution struct {
		Version string `json:"version,omitempty"`
	} `json:"distribution,omitzero"`
	Cluster struct {
		Multitenant                 bool   `json:"multitenant,omitempty"`
		TenantDefaultServiceAccount string `json:"tenantDefaultServiceAccount,omitempty"`
	} `json:"cluster,omitzero"`
	Kustomize struct {
		Patches []patch `json:"patches,omitempty"`
	} `json:"kustomize,omitzero"`
	Sync *syncSpec `json:"sync,omitempty"`
	// Namespace is no field of the operator's. It is that of an instance outside the usual one.
	Namespace string `json:"namespace,omitempty"`
	// Unreadable is no field of the operator's. It says why a release's values are not known.
	Unreadable string `json:"unreadable,omitempty"`
}

// asUsual returns what is kept of an instance, under the name that it has in the usual namespace.
func asUsual(d desired.Declaration) []desired.Declaration {
	spec, err := declared.Spec[instanceSpec](d.JSON)
	if err != nil {
		spec = instanceSpec{Unreadable: fmt.Sprintf("%s: %v", d.ID, err)}
	}
	if d.ID.Namespace != flux.Namespace {
		spec.Namespace = d.ID.Namespace
	}
	d.ID = instanceID
	return withSpec(d, spec)
}

func isInstance(id object.ID) bool {
	return id.GroupKind() == instanceID.GroupKind() && id.Name == instanceID.Name
}

// patchesFor returns the texts of the patches that the operator applies to one of its objects.
func (spec instanceSpec) patchesFor(id object.ID) (texts []string) {
	for _, p := range spec.Kustomize.Patches {
		if p.Target != nil && (ignore.Selector{Kind: p.Target.Kind, Name: p.Target.Name}).Selects(id, &unstructured.Unstructured{}) {
			texts = append(texts, p.Patch)
		}
	}
	return texts
}

// Complete adds what a unit's declarations say together with its objects.
func Complete(all []desired.Declaration, objects []object.Manifest) []desired.Declaration {
	return withInstance(withPullSecrets(all, objects), objects)
}

// withInstance adds the instance that a HelmRelease among the declarations stands for, if one installs Flux.
func withInstance(all []desired.Declaration, objects []object.Manifest) []desired.Declaration {
	for _, d := range all {
		if d.ID.GroupKind() != HelmRelease || d.ID.Namespace != flux.Namespace {
			continue
		}
		release, _ := declared.Spec[helmReleaseSpec](d.JSON) // A faulty one is reported as a unit.
		if !configuresFlux(d.ID.Name, release) {
			continue
		}
		spec, err := instanceFrom(release, objects)
		if err != nil {
			spec = instanceSpec{Unreadable: fmt.Sprintf("%s: %v", d.ID, err)}
		}
		encoded, _ := json.Marshal(map[string]instanceSpec{"spec": spec}) // The type always encodes.
		return append(all, desired.Declaration{ID: instanceID, At: d.At, JSON: encoded})
	}
	return all
}

func configuresFlux(name string, release helmReleaseSpec) bool {
	names := []string{name, cmp.Or(release.ChartRef, &reference{}).Name}
	if release.Chart != nil {
		names = append(names, release.Chart.Spec.Chart)
	}
	return slices.Contains(names, "flux-instance") || slices.Contains(names, "flux2")
}

// instanceFrom reads the values of the operator's chart flux-instance, or of the community's chart flux2.
func instanceFrom(release helmReleaseSpec, objects []object.Manifest) (instanceSpec, error) {
	merged := []byte("{}")
	for _, ref := range release.ValuesFrom {
		text, isInGit := dataIn(objects, ref.dataReference, cmp.Or(ref.ValuesKey, "values.yaml"))
		if !isInGit || ref.TargetPath != "" {
			return instanceSpec{}, fmt.Errorf("the values in %s %s are not a whole file beside it", ref.Kind, ref.Name)
		}
		encoded, err := yaml.YAMLToJSON([]byte(cmp.Or(text, "{}")))
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, encoded)
		}
		if err != nil {
			return instanceSpec{}, fmt.Errorf("the values in %s %s are no mapping", ref.Kind, ref.Name)
		}
	}
	if inline, err := jsonpatch.MergePatch(merged, release.Values); err == nil {
		merged = inline
	}
	values, err := declared.Spec[struct {
		Instance     instanceSpec `json:"instance"`
		Multitenancy struct {
			Enabled               bool   `json:"enabled"`
			DefaultServiceAccount string `json:"defaultServiceAccount"`
		} `json:"multitenancy"`
	}](fmt.Appendf(nil, `{"spec": %s}`, merged))
	if tenancy := values.Multitenancy; tenancy.Enabled {
		values.Instance.Cluster.Multitenant, values.Instance.Cluster.TenantDefaultServiceAccount = true, tenancy.DefaultServiceAccount
	}
	return values.Instance, err
}

// dataIn returns a key of a ConfigMap or Secret in Flux's namespace.
func dataIn(objects []object.Manifest, ref dataReference, key string) (text string, found bool) {
	for _, m := range objects {
		if m.ID.Kind != ref.Kind || m.ID.Name != ref.Name || cmp.Or(m.ID.Namespace, flux.Namespace) != flux.Namespace {
			continue
		}
		obj, _, err := manifest.Normalize(m.ID, m.JSON)
		text, found, _ = unstructured.NestedString(obj.Object, "data", key)
		if ref.Kind == "Secret" {
			decoded, _ := base64.StdEncoding.DecodeString(text) // Normalize has checked it.
			text = string(decoded)
		}
		return text, found && err == nil
	}
	return "", false
}
