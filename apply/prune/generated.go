package prune

import (
	"regexp"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Generators end the name of a ConfigMap or Secret with a hash of its content, so
// that an edit adds one object and drops another.
var (
	// kustomizeName has kustomize's own alphabet, which spells no words.
	kustomizeName = regexp.MustCompile(`^(.+)-[2456789bcdfghkmt]{10}$`)
	// checksumName is what charts make of a checksum. It could also be an identifier.
	checksumName = regexp.MustCompile(`^(.+)-[0-9a-f]{7,64}$`)
	// numberedName ends in a date or a count, far more likely than in a hash.
	numberedName = regexp.MustCompile(`-[0-9]+$`)
)

// stemOf returns a generated object's identity without its hash.
func stemOf(id object.ID) (stem object.ID, isGenerated bool) {
	if !kinds.IsConfig(id) || numberedName.MatchString(id.Name) {
		return id, false
	}
	for _, pattern := range []*regexp.Regexp{kustomizeName, checksumName} {
		if match := pattern.FindStringSubmatch(id.Name); match != nil {
			id.Name = match[1]
			return id, true
		}
	}
	return id, false
}

// countSucceeded counts those of the unit's deletions that are only replaced by the
// same generated object under its next name.
func (v View) countSucceeded(going []object.ID) (n int) {
	leaving := map[object.ID]int{}
	for _, id := range going {
		if stem, isGenerated := stemOf(id); isGenerated {
			leaving[stem]++
		}
	}
	if len(leaving) == 0 {
		return 0
	}
	declared := v.declaredStems()
	for _, id := range going {
		stem, isGenerated := stemOf(id)
		// Many names with one stem are more likely a series of objects than versions of one.
		isVersion := leaving[stem] == 1 || kustomizeName.MatchString(id.Name)
		if isGenerated && isVersion && declared[stem] == 1 {
			n++
		}
	}
	return n
}

// declaredStems counts the generated objects of the unit's target by their stem.
func (v View) declaredStems() map[object.ID]int {
	declared := map[object.ID]int{}
	count := func(id object.ID) {
		if stem, isGenerated := stemOf(id); isGenerated {
			declared[stem]++
		}
	}
	render := v.unit.Target.Render
	if render == nil {
		for id, e := range v.inv.Entries() {
			if !e.IsLeaving() && !v.Drops(e) {
				count(id)
			}
		}
		return declared
	}
	for _, m := range render.Manifests {
		m.ID.Namespace = render.NamespaceOf(m.ID)
		count(m.ID)
	}
	return declared
}
