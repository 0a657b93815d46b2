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

// DeclaredData is the content that units declare.
type DeclaredData struct {
	// Namespace is the agent's, if that is known.
	Namespace string
	// IsOffline is set if there is no cluster. With one, an object that others fill in is left to that.
	IsOffline bool
	// content is by kind and name, and then by namespace.
	content map[render.Data]map[string]map[string][]byte
}

// Add takes in a unit's render.
func (d *DeclaredData) Add(manifests []object.Manifest, defaultNamespace string) {
	if d.content == nil {
		d.content = map[render.Data]map[string]map[string][]byte{}
	}
	for _, m := range manifests {
		if kinds.IsConfig(m.ID) {
			d.add(m, defaultNamespace)
		}
	}
}

func (d *DeclaredData) add(m object.Manifest, defaultNamespace string) {
	obj, options, err := manifest.Normalize(m.ID, m.JSON)
	texts, _, _ := unstructured.NestedStringMap(obj.Object, "data")
	if err != nil || options.Apply != policy.ApplyDefault && !d.IsOffline || len(texts) == 0 {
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
	if d.content[key] == nil {
		d.content[key] = map[string]map[string][]byte{}
	}
	d.content[key][cmp.Or(m.ID.Namespace, defaultNamespace)] = content
}

// UsedBy returns nil for a unit that uses none.
func (d *DeclaredData) UsedBy(unit config.Unit) (used Data) {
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

// find takes an unknown agent's namespace to be the only one with such an object, or else the usual one.
func (d *DeclaredData) find(key render.Data) map[string][]byte {
	if namespace, name, isElsewhere := strings.Cut(key.Name, "/"); isElsewhere {
		return d.content[render.Data{Kind: key.Kind, Name: name}][namespace]
	}
	if d.Namespace == "" && len(d.content[key]) == 1 {
		return slices.Collect(maps.Values(d.content[key]))[0]
	}
	return d.content[key][cmp.Or(d.Namespace, agent.Defaults().Namespace)]
}
