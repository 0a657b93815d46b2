package cli

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/references"
	"github.com/holdfast-gitops/holdfast/object"
)

// unmetNeeds names what a declared object cannot work without, and no unit of its cluster declares.
// They are only notices, since people also make such objects by hand.
func (s survey) unmetNeeds() (notices []string) {
	byCluster := map[string][]surveyed{}
	for _, u := range s.units {
		byCluster[u.dir] = append(byCluster[u.dir], u)
	}
	for _, all := range byCluster {
		// A unit that was not rendered may declare anything.
		if !slices.ContainsFunc(all, func(u surveyed) bool { return u.Skipped != "" || u.problem() != nil }) {
			notices = append(notices, unmetNeedsOf(all)...)
		}
	}
	return notices
}

// makerAnnotation has an operator make Secrets for an ordinary object: a certificate, or copies in other namespaces.
var makerAnnotation = regexp.MustCompile(`"(cert-manager\.io/(cluster-)?issuer|kubernetes\.io/tls-acme|reflector\.v1\.k8s\.emberstack\.com/[a-z-]+|replicator\.v1\.mittwald\.de/replicate-to[a-z-]*)":`)

func unmetNeedsOf(all []surveyed) (notices []string) {
	declared := sets.New[object.ID]()
	var custom []object.Manifest
	for _, u := range all {
		for _, m := range u.Manifests {
			declared.Insert(u.identify(m), object.ID{Group: m.ID.Group, Kind: m.ID.Kind, Name: m.ID.Name})
			isOperators := kinds.IsCustom(m.ID) && !references.AnyCanRefer(slices.Values([]schema.GroupKind{m.ID.GroupKind()}))
			if isOperators || makerAnnotation.Match(m.JSON) {
				custom = append(custom, m)
			}
		}
	}
	for _, u := range all {
		for _, m := range u.Manifests {
			for _, needed := range references.Of(u.identify(m), m.JSON) {
				if !declared.Has(needed) && !references.IsBuiltIn(needed) && !mayBeMadeBy(custom, needed) {
					declared.Insert(needed) // One notice will do.
					notices = append(notices, u.Result.Secrets.MaskText(fmt.Sprintf("%s: %s needs %s, which no unit declares", m.Position, m.ID, needed)))
				}
			}
		}
	}
	return notices
}

// mayBeMadeBy allows for operators, which make the Secret that a Certificate or an ExternalSecret names.
func mayBeMadeBy(custom []object.Manifest, needed object.ID) bool {
	return slices.ContainsFunc(custom, func(m object.Manifest) bool {
		return bytes.Contains(m.JSON, []byte(`"`+needed.Name+`"`)) || strings.HasPrefix(needed.Name, m.ID.Name+"-")
	})
}
