package units

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/agent/config"
)

const (
	maxNameLength = 63
	hashLength    = 8
)

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// names has the kind of each unit's declaration, by the unit's name.
type names map[string]string

// give returns a free DNS label that is as near to the wanted name as can be.
func (taken names) give(wanted string, identity Identity) string {
	id := identity.ID
	qualified := id.Namespace + "-" + wanted
	candidates := []string{wanted, qualified, qualified + "-" + id.Kind}
	// A Kustomization often declares a HelmRelease of its own name.
	if holder := taken[asLabel(wanted)]; holder != id.Kind {
		candidates[1] = wanted + "-" + id.Kind
	}
	for n := 0; ; n++ {
		name := fmt.Sprintf("%.*s-%.*x", maxNameLength-hashLength-1, asLabel(wanted), hashLength/2, sha256.Sum256(fmt.Append(nil, identity, n)))
		if n < len(candidates) {
			name = candidates[n]
		}
		name = asLabel(name)
		if _, isTaken := taken[name]; !isTaken && name != "" && len(name) <= maxNameLength {
			taken[name] = id.Kind
			return name
		}
	}
}

func asLabel(text string) string {
	if len(validation.IsDNS1123Label(text)) == 0 {
		return text
	}
	return strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

// giveFreeNames renames the listed units whose name a declared one has. A listed unit
// that has run under another name keeps that, since a rename would move all its objects.
func giveFreeNames(listed *config.Config, known map[string]Known) {
	taken, renamed := names{}, map[string]string{}
	for name, unit := range known {
		taken[name] = unit.Spec.Origin.ID.Kind
		if written := unit.Spec.Derived.ListedAs; written != "" {
			renamed[written] = name
		}
	}
	for _, u := range listed.Units {
		taken[u.Name] = ""
		maps.DeleteFunc(renamed, func(_, name string) bool { return name == u.Name })
	}
	for _, u := range listed.Units {
		if renamed[u.Name] == "" && isHeldAgainst(u, known[u.Name].Spec) {
			renamed[u.Name] = taken.give(u.Name+"-listed", Identity{})
		}
	}
	if len(renamed) > 0 {
		listed.Rename(renamed)
	}
}

// isHeldAgainst lets a listed unit take a declared one's name, and so its objects, only if they have one source and account.
func isHeldAgainst(listed config.Unit, holder Spec) bool {
	isAlike := SourceOf(listed) == SourceOf(holder.Unit) && listed.Tenant() == holder.Tenant()
	return holder.IsDeclared() && !isAlike
}

// TakesName reports whether the commit has a unit in the place of a declared one, which came while the commit was being read.
func (c *Commit) TakesName(specOf func(name string) Spec) bool {
	return c.Reconfigured && slices.ContainsFunc(c.Units, func(u config.Unit) bool { return isHeldAgainst(u, specOf(u.Name)) })
}
