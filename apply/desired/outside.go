package desired

import (
	"maps"
	"slices"
)

// Outside has what a render asked for outside git, by a name such as "Secret shop/values". One
// that was there has its keys, and Itself among them. Stores keep it.
type Outside map[string][]string

// Itself stands among an input's keys for its presence.
const Itself = ""

// FromGit stands among an input's keys if a unit declares it, so that what it lacks was dropped by a commit. No key has a space.
const FromGit = "from git"

// LostIn names an input, or a key of one, that was there and that a later render has asked for in vain.
func (o Outside) LostIn(later Outside) string {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		now, isAsked := later[name]
		i := slices.IndexFunc(o[name], func(key string) bool { return key != FromGit && !slices.Contains(now, key) })
		switch {
		case !isAsked || i < 0 || slices.Contains(now, FromGit):
		case len(now) == 0:
			return name
		default:
			return "the key " + o[name][i] + " of " + name
		}
	}
	return ""
}
