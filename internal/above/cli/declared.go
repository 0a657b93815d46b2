package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/below/kinds"
	"github.com/holdfast-gitops/holdfast/internal/below/manifest"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// One unit may declare the ConfigMap or Secret that another takes variables or values
// from. A diff then renders the second with what the first is about to apply.

// maxRounds bounds a chain of such units.
const maxRounds = 4

// declaredData holds the content of ConfigMaps and Secrets, by namespace.
type declaredData map[render.Data]map[string]map[string][]byte

// add passes over an object that others fill in.
func (d declaredData) add(manifests []object.Manifest, defaultNamespace string) {
	for _, m := range manifests {
		if !kinds.IsConfig(m.ID) {
			continue
		}
		obj, wishes, err := manifest.Normalize(m.ID, m.JSON)
		texts, _, _ := unstructured.NestedStringMap(obj.Object, "data")
		if err != nil || wishes.Apply != policy.ApplyDefault || len(texts) == 0 {
			continue
		}
		content := map[string][]byte{}
		for key, text := range texts {
			content[key] = []byte(text)
			if m.ID.GroupKind() == kinds.Secret {
				content[key], _ = base64.StdEncoding.DecodeString(text) // Normalize has checked it.
			}
		}
		key := render.Data{Kind: m.ID.Kind, Name: m.ID.Name}
		if d[key] == nil {
			d[key] = map[string]map[string][]byte{}
		}
		d[key][cmp.Or(m.ID.Namespace, defaultNamespace)] = content
	}
}

// usedBy returns what a unit takes from the agent's namespace. If that is not known,
// it is the only one with such an object, or else the usual one.
func (d declaredData) usedBy(unit config.Unit, namespace string) (used map[render.Data]map[string][]byte) {
	for _, key := range unit.DataSources() {
		content, found := d[key][cmp.Or(namespace, agent.Defaults().Namespace)]
		if namespace == "" && len(d[key]) == 1 {
			content, found = slices.Collect(maps.Values(d[key]))[0], true
		}
		if !found {
			continue
		}
		if used == nil {
			used = map[render.Data]map[string][]byte{}
		}
		used[key] = content
	}
	return used
}

// followDeclaredData renders again the units whose variables or values their own configuration declares.
func (w *workspace) followDeclaredData(ctx context.Context, tree render.Tree, s survey) {
	for range maxRounds {
		byDir := map[string]declaredData{}
		for _, u := range s.units {
			if byDir[u.dir] == nil {
				byDir[u.dir] = declaredData{}
			}
			byDir[u.dir].add(u.Manifests, u.Namespace)
		}
		isSettled := true
		for i, u := range s.units {
			if used := byDir[u.dir].usedBy(u.Unit, ""); !reflect.DeepEqual(used, u.data) {
				s.units[i].data, isSettled = used, false
				w.renderSurveyed(ctx, tree, &s.units[i])
			}
		}
		if isSettled {
			return
		}
	}
}
