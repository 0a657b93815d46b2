// Package scene sets up a desired state and an inventory in a few words, for tests of decisions.
package scene

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// ID names a ConfigMap, or with "Kind/name" or "Kind/namespace/name" an object of a built-in kind in the core group.
func ID(name string) object.ID {
	kind, rest, hasKind := strings.Cut(name, "/")
	switch {
	case !hasKind:
		return object.ID{Kind: "ConfigMap", Namespace: "default", Name: name}
	case strings.Contains(rest, "/"):
		return object.ID{Kind: kind, Namespace: path.Dir(rest), Name: path.Base(rest)}
	case kind == "Namespace":
		return object.ID{Kind: kind, Name: rest}
	default:
		return object.ID{Kind: kind, Namespace: "default", Name: rest}
	}
}

// Render returns a render of objects, each written as its name and any annotations: "x wave=1".
func Render(objects ...string) *desired.Render {
	render := &desired.Render{Revision: "new", Inputs: json.RawMessage(`{}`)}
	for _, written := range objects {
		words, annotations := strings.Fields(written), map[string]string{}
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			if !strings.Contains(key, "/") {
				key = object.Prefix + key
			}
			annotations[key] = value
		}
		id := ID(words[0])
		encoded, _ := json.Marshal(annotations) // The type always encodes.
		render.Manifests = append(render.Manifests, object.Manifest{
			ID: id, Position: object.Position{File: id.Name + ".yaml"},
			JSON: fmt.Appendf(nil, `{"apiVersion":"v1","kind":%q,"metadata":{"name":%q,"annotations":%s}}`, id.Kind, id.Name, encoded),
		})
	}
	return render
}

// Following returns a unit whose target is git's newest, which has these objects.
func Following(name string, objects ...string) desired.Unit {
	intent := desired.Of(Render(objects...))
	return desired.Unit{Name: name, Newest: intent, Target: intent, Rules: desired.Rules{PruneLimit: desired.PruneLimit{Count: 2, Percent: 30}}}
}

// Known returns a unit whose render is known only that far.
func Known(name string, k desired.Knowledge) desired.Unit {
	return desired.Unit{Name: name, Newest: desired.Intent{Knowledge: k}, Target: desired.Intent{Knowledge: k}}
}

// Pinned returns the unit held back at these objects.
func Pinned(u desired.Unit, objects ...string) desired.Unit {
	u.Target = desired.Of(Render(objects...))
	u.Target.Render.Past = true
	return u
}

// Tenant returns the unit with a repository and an account of its own.
func Tenant(u desired.Unit) desired.Unit {
	u.Source, u.User, u.Feed.Repository = "theirs", "team", "theirs"
	return u
}

// Applied returns an inventory in which each unit has applied its objects whole.
func Applied(units map[string][]string) *inventory.Index {
	inventories := inventory.NewIndex()
	for unit, objects := range units {
		inv := inventories.Of(unit)
		inv.UpdateMeta(func(m *inventory.Meta) { m.Revision, m.Whole, m.Size = "old", true, len(objects) })
		for _, m := range Render(objects...).Manifests {
			inventories.Claim(inv, m.ID)
			version := &inventory.Version{APIVersion: "v1", Manifest: m.JSON, Digest: manifest.Digest(m.JSON), Revision: "old"}
			inv.Update(m.ID, func(e *inventory.Entry) { e.UID, e.Applied = "uid", version })
		}
	}
	return inventories
}
