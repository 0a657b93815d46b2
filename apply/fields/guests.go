package fields

import "k8s.io/apimachinery/pkg/runtime"

// A map that is atomic to the server, such as a Service's selector, has one owner:
// whoever wrote any key last. To its users it is still key by key, so the keys that
// a controller has added are sent along with the declared ones.

// Guests holds such keys with their values, by the path of their map.
type Guests map[string]map[string]any

// Guests returns those of the live object. While a controller owns a map, all keys that
// are not declared are its own. After anyone else's write, only the known ones are.
// Of the manifests, the first that has the map says what is declared.
func (o Owners) Guests(known Guests, manifests ...map[string]any) Guests {
	guests := Guests{}
	byControllers := o.ByControllers()
	for path := range o.wholeFields().All() {
		live, isMap := At(o.live.Object, path).(map[string]any)
		if !isMap || !IsContent(path) {
			continue
		}
		added := undeclared(live, firstMapAt(manifests, path))
		if !byControllers.Has(path) {
			added = stillThere(known[path.String()], added)
		}
		if len(added) > 0 {
			guests[path.String()] = runtime.DeepCopyJSON(added)
		}
	}
	return guests
}

// wholeFields returns the owned fields of which nobody owns a part.
func (o Owners) wholeFields() *Set { return o.Ours().Union(o.Others()).Leaves() }

func firstMapAt(manifests []map[string]any, path Path) map[string]any {
	for _, manifest := range manifests {
		if declared, ok := At(manifest, path).(map[string]any); ok {
			return declared
		}
	}
	return nil
}

// undeclared returns nothing for a map that is not declared at all: no apply touches it.
func undeclared(live, declared map[string]any) map[string]any {
	if declared == nil {
		return nil
	}
	added := map[string]any{}
	for key, v := range live {
		inner, isMap := v.(map[string]any)
		innerDeclared, _ := declared[key].(map[string]any)
		if declared[key] == nil {
			added[key] = v
		} else if innerAdded := undeclared(inner, innerDeclared); isMap && len(innerAdded) > 0 {
			added[key] = innerAdded
		}
	}
	return added
}

// stillThere keeps the known values, so that a hand edit of one is undone.
func stillThere(known, added map[string]any) map[string]any {
	kept := map[string]any{}
	for key, v := range known {
		inner, isMap := v.(map[string]any)
		innerAdded, _ := added[key].(map[string]any)
		if !isMap && added[key] != nil {
			kept[key] = v
		} else if innerKept := stillThere(inner, innerAdded); len(innerKept) > 0 {
			kept[key] = innerKept
		}
	}
	return kept
}

// Host adds the guests to the maps that a body declares. Its own keys win.
func (o Owners) Host(body map[string]any, guests Guests) {
	if len(guests) == 0 {
		return
	}
	for path := range o.wholeFields().All() {
		if declared, ok := At(body, path).(map[string]any); ok {
			fill(declared, guests[path.String()])
		}
	}
}

// Fill is Host for an object that is to be created, and so has no owners. It knows no map within a list.
func (g Guests) Fill(body map[string]any) { g.fillAt("", body) }

func (g Guests) fillAt(path string, declared map[string]any) {
	if len(g) == 0 {
		return
	}
	for key, value := range declared {
		if inner, isMap := value.(map[string]any); isMap {
			g.fillAt(path+"."+key, inner)
		}
	}
	fill(declared, g[path])
}

func fill(declared, guests map[string]any) {
	for key, v := range guests {
		inner, isMap := declared[key].(map[string]any)
		innerGuests, _ := v.(map[string]any)
		if isMap {
			fill(inner, innerGuests)
		} else if declared[key] == nil {
			declared[key] = runtime.DeepCopyJSONValue(v)
		}
	}
}
