package write

import (
	"cmp"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// A password that a chart made up belongs to the cluster. Whoever rotates it there
// changes what the manifest means, so the live value goes into the manifest.

// standingCredentials returns the generated keys for which the version has nothing new, with its values.
func (o *operation) standingCredentials() map[string]string {
	if o.entry.ID.GroupKind() != kinds.Secret || o.entry.Applied == nil {
		return nil
	}
	recipes := manifest.Credentials(o.manifest)
	if len(recipes)+len(o.retained) == 0 {
		return nil
	}
	applied := &unstructured.Unstructured{Object: o.applied()}
	recipesBefore, before, now := manifest.Credentials(applied), dataOf(applied), dataOf(o.manifest)
	// A render has read the live values, but the last healthy one comes from the store.
	isRecalled := o.version == o.entry.Healthy
	standing := map[string]string{}
	for key, recipe := range recipes {
		if recipe == cmp.Or(recipesBefore[key], o.entry.Retained[key]) && (isRecalled || now[key] == before[key]) {
			standing[key] = now[key]
		}
	}
	for key := range o.retained {
		standing[key] = ""
	}
	return standing
}

// retainDropped puts the generated keys that the version lacks back into its manifest. No
// revert could make them again, so only prune: allow lets them go.
func (o *operation) retainDropped() {
	if o.entry.ID.GroupKind() != kinds.Secret || o.entry.Applied == nil || o.version.Hook || o.options.Prune == policy.PruneAllow {
		return
	}
	applied := &unstructured.Unstructured{Object: o.applied()}
	dropped, before, now := manifest.Credentials(applied), dataOf(applied), dataOf(o.manifest)
	maps.Copy(dropped, o.entry.Retained)
	for key, recipe := range dropped {
		value := cmp.Or(o.entry.Credentials[key], before[key])
		if _, isDeclared := now[key]; isDeclared || value == "" {
			continue
		}
		if o.retained == nil {
			o.retained = map[string]string{}
		}
		o.retained[key] = recipe
		_ = unstructured.SetNestedField(o.manifest.Object, value, "data", key) // Normalize has checked its type.
	}
}

func dataOf(secret *unstructured.Unstructured) map[string]string {
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	return data
}

// keepCredentials puts the current values of those keys into the manifest.
func (o *operation) keepCredentials(current map[string]string) {
	for key := range o.credentials {
		if current[key] != "" {
			_ = unstructured.SetNestedField(o.manifest.Object, current[key], "data", key) // It has that key.
			o.yields = true
		}
	}
}

// rotated returns the values that differ from the version's, for when the Secret has to be created again.
func (o *operation) rotated() map[string]string {
	if len(o.credentials) == 0 {
		return nil
	}
	data := dataOf(o.manifest)
	maps.DeleteFunc(data, func(key, value string) bool {
		own, isCredential := o.credentials[key]
		return !isCredential || own == value
	})
	if len(data) == 0 {
		return nil
	}
	return data
}
