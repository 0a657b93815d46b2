package units

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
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
