// Package inputs gives a render the ConfigMaps and Secrets that it takes variables and values from. One that
// git declares comes from the desired state, so that it is of the same commit, whatever the cluster has just now.
package inputs

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render"
)

// IDOf returns the object that settings name. The namespace is the agent's own.
func IDOf(input render.Data, namespace string) object.ID {
	id := object.ID{Kind: input.Kind, Namespace: namespace, Name: input.Name}
	if namespace, name, isElsewhere := strings.Cut(input.Name, "/"); isElsewhere {
		id.Namespace, id.Name = namespace, name
	}
	return id
}

// NameOf returns an input's name in a desired.Outside.
func NameOf(input render.Data) string { return input.Kind + " " + input.Name }

// Content is what git says of a ConfigMap or Secret.
type Content struct {
	Data map[string][]byte
	// Dropped are the keys that it had, and that the cluster may still have.
	Dropped []string
}

// DataOf returns the data of a manifest, and whether git has the last word on that. It has not
// for an object that is only created or added to, or whose values a chart has generated.
func DataOf(id object.ID, content json.RawMessage) (data map[string][]byte, isGits bool) {
	obj, options, err := manifest.Normalize(id, content)
	texts, _, _ := unstructured.NestedStringMap(obj.Object, "data")
	if err != nil || len(texts) == 0 {
		return nil, false
	}
	data = map[string][]byte{}
	for key, text := range texts {
		data[key] = []byte(text)
		if id.GroupKind() == kinds.Secret {
			data[key], _ = base64.StdEncoding.DecodeString(text) // Normalize has checked it.
		}
	}
	isShared := options.Apply != policy.ApplyDefault || options.ReportDrift || len(options.Ignore) > 0
	return data, !isShared && !options.IsHook && obj.GetAnnotations()[object.AnnotationGenerated] == ""
}

// Declared has the inputs of one unit that units declare.
type Declared map[render.Data]Content

// Cluster answers with what is declared, and else with what the cluster has. It serves one render.
type Cluster struct {
	render.Cluster
	Declared Declared
	// Outside has what was found of each input.
	Outside desired.Outside
}

// Data always asks the cluster too. That shows whether the unit may read the object, and has the keys that controllers have added.
func (c *Cluster) Data(ctx context.Context, kind, name string) (data map[string][]byte, found bool, err error) {
	input := render.Data{Kind: kind, Name: name}
	live, found, err := c.Cluster.Data(ctx, kind, name)
	content, isDeclared := c.Declared[input]
	switch {
	case err != nil:
		return nil, false, err
	case !isDeclared:
		c.Note(NameOf(input), found, slices.Sorted(maps.Keys(live))...)
		return live, found, nil
	}
	data = map[string][]byte{}
	maps.Copy(data, live)
	maps.DeleteFunc(data, func(key string, _ []byte) bool { return slices.Contains(content.Dropped, key) })
	maps.Copy(data, content.Data)
	// A suspension or a pause leaves it to the cluster, which may then lose it.
	c.Note(NameOf(input), true, append(slices.Sorted(maps.Keys(data)), desired.FromGit)...)
	return data, true, nil
}

// Note adds to Outside.
func (c *Cluster) Note(name string, isPresent bool, keys ...string) {
	if c.Outside == nil {
		c.Outside = desired.Outside{}
	}
	if c.Outside[name] = nil; isPresent {
		c.Outside[name] = append([]string{desired.Itself}, keys...)
	}
}
