package explore

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render"
)

// One unit may declare the ConfigMap or Secret that another takes variables or values
// from. The second is then rendered with what the first is about to apply.

// Data is the content of ConfigMaps and Secrets, named as a unit's settings name them.
type Data map[render.Data]map[string][]byte

// declaredData has such content by kind and name, and then by namespace.
type declaredData map[render.Data]map[string]map[string][]byte

// collectData leaves an object that others fill in to the cluster, if there is one.
func collectData(units []*Unit, isOffline bool) declaredData {
	all := declaredData{}
	for _, u := range units {
		for _, m := range u.Manifests {
			if kinds.IsConfig(m.ID) {
				all.add(m, u.Namespace, isOffline)
			}
		}
	}
	return all
}

func (d declaredData) add(m object.Manifest, defaultNamespace string, isOffline bool) {
	obj, wishes, err := manifest.Normalize(m.ID, m.JSON)
	texts, _, _ := unstructured.NestedStringMap(obj.Object, "data")
	if err != nil || wishes.Apply != policy.ApplyDefault && !isOffline || len(texts) == 0 {
		return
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

// usedBy returns nil for a unit that uses none.
func (d declaredData) usedBy(unit config.Unit, agentNamespace string) (used Data) {
	for _, key := range unit.DataSources() {
		content := d.find(key, agentNamespace)
		if content == nil {
			continue
		}
		if used == nil {
			used = Data{}
		}
		used[key] = content
	}
	return used
}

// find takes an unknown agent's namespace to be the only one with such an object, or else the usual one.
func (d declaredData) find(key render.Data, agentNamespace string) map[string][]byte {
	if namespace, name, isElsewhere := strings.Cut(key.Name, "/"); isElsewhere {
		return d[render.Data{Kind: key.Kind, Name: name}][namespace]
	}
	if agentNamespace == "" && len(d[key]) == 1 {
		return slices.Collect(maps.Values(d[key]))[0]
	}
	return d[key][cmp.Or(agentNamespace, agent.Defaults().Namespace)]
}
