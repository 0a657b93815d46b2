package explore

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// One unit may declare the ConfigMap or Secret that another takes variables or values
// from. The second is then rendered with what the first is about to apply.

// Data is the content of ConfigMaps and Secrets, named as a unit's settings name them.
type Data map[render.Data]map[string][]byte

// declaredData has such content by kind and name, and then by namespace.
type declaredData map[render.Data]map[string]map[string][]byte

func (d declaredData) add(manifests []object.Manifest, defaultNamespace string) {
	for _, m := range manifests {
		if !kinds.IsConfig(m.ID) {
			continue
		}
		key := render.Data{Kind: m.ID.Kind, Name: m.ID.Name}
		if content, _ := inputs.DataOf(m.ID, m.JSON); content != nil {
			if d[key] == nil {
				d[key] = map[string]map[string][]byte{}
			}
			d[key][cmp.Or(m.ID.Namespace, defaultNamespace)] = content
		}
	}
}

// usedBy returns nil for a unit that uses none.
func (d declaredData) usedBy(unit config.Unit) (used Data) {
	for _, key := range unit.DataSources() {
		content := d.find(key)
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

// find takes the agent's namespace to be the only one with such an object, or else the usual one.
func (d declaredData) find(key render.Data) map[string][]byte {
	if namespace, name, isElsewhere := strings.Cut(key.Name, "/"); isElsewhere {
		return d[render.Data{Kind: key.Kind, Name: name}][namespace]
	}
	if len(d[key]) == 1 {
		return slices.Collect(maps.Values(d[key]))[0]
	}
	return d[key][config.AgentNamespace]
}
