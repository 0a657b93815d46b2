package translate

import (
	"cmp"
	"path"
	"regexp"
	"slices"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// Bootstrap looks among a listed unit's declarations for the Kustomization that stands for the
// unit's own folder. Flux renders the folder with that one's patches, variables and keys, so it is all
// that the unit is to declare, with its source.
func Bootstrap(unit config.Unit, home declared.Home, all []desired.Declaration) declared.Bootstrap {
	for _, d := range all {
		if d.ID.GroupKind() != Kustomization {
			continue
		}
		spec, _ := declared.Spec[kustomizationSpec](d.JSON) // A faulty one is reported as a unit.
		d = spec.substituteIn(d)
		spec, _ = declared.Spec[kustomizationSpec](d.JSON)
		if inSource(spec.Path) != path.Clean(unit.Path) {
			continue
		}
		kept := []desired.Declaration{d}
		source := object.ID{Group: sourceGroup, Kind: spec.SourceRef.Kind, Namespace: cmp.Or(spec.SourceRef.Namespace, d.ID.Namespace), Name: spec.SourceRef.Name}
		if i := slices.IndexFunc(all, func(other desired.Declaration) bool { return other.ID == source }); i >= 0 {
			kept = append(kept, spec.substituteIn(all[i]))
		}
		if isFromSameRepository(unit, home, kept) {
			return declared.Bootstrap{Kept: kept}
		}
	}
	return declared.Bootstrap{Kept: rootOfInstance(unit, all)}
}

// Outside a worker, substitution must be cheap. A source that needs more is left as it is written.
const maxSourceGrowth = 64 << 10

var costlyOperator = regexp.MustCompile(`\$\{\w+[/#%]`)

// substituteIn gives a declaration as it is once Flux has applied the Kustomization to itself.
func (spec kustomizationSpec) substituteIn(d desired.Declaration) desired.Declaration {
	if spec.PostBuild == nil || costlyOperator.Match(d.JSON) {
		return d
	}
	growth := 0
	text, _ := yaml.JSONToYAML(d.JSON) // A render made it.
	result, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		value, isKnown := spec.PostBuild.Substitute[name]
		if !isKnown {
			value = "${" + name + "}"
		}
		growth += len(value)
		return value, growth <= maxSourceGrowth
	})
	if encoded, invalid := yaml.YAMLToJSON([]byte(result)); err == nil && invalid == nil {
		d.JSON = encoded
	}
	return d
}

func isFromSameRepository(unit config.Unit, home declared.Home, kept []desired.Declaration) bool {
	find := func(id object.ID) (desired.Declaration, bool) {
		if i := slices.IndexFunc(kept, func(d desired.Declaration) bool { return d.ID == id }); i >= 0 {
			return kept[i], true
		}
		return desired.Declaration{}, false
	}
	t := &translation{Request: declared.Request{Declaration: kept[0], Parent: unit, Home: home, Find: find}}
	spec, _ := declared.Spec[kustomizationSpec](kept[0].JSON)
	t.unit.Source = &config.Source{}
	_ = t.takeFiles(spec.SourceRef, t.ID.Namespace) // It leaves that blank source if it finds none.
	switch source := t.unit.Source; {
	case len(t.unit.Derived.Render.View.Copies) > 0:
		return false
	case unit.Source != nil:
		return source != nil && declared.Home{URL: unit.Source.URL}.IsAt(source.URL)
	default:
		return source == nil || home.IsAt(source.URL)
	}
}
