package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/health"
)

// Pruning says what becomes of objects that leave git.
type Pruning string

// The values of Pruning, which are written false, confirm and true.
const (
	PruneNothing   Pruning = ""
	PruneConfirmed Pruning = "confirm"
	PruneAll       Pruning = "true"
)

// PruneIf is for a setting that knows only yes and no.
func PruneIf(isOn bool) Pruning {
	if isOn {
		return PruneAll
	}
	return PruneNothing
}

// AtMost returns the more careful of the two.
func (p Pruning) AtMost(other Pruning) Pruning {
	if p == PruneAll || other == PruneNothing {
		return other
	}
	return p
}

// MarshalJSON implements json.Marshaler.
func (p Pruning) MarshalJSON() ([]byte, error) {
	if p == PruneConfirmed {
		return json.Marshal(string(p))
	}
	return json.Marshal(p == PruneAll)
}

// UnmarshalJSON implements json.Unmarshaler. Its error completes "must be".
func (p *Pruning) UnmarshalJSON(encoded []byte) error {
	value, isKnown := map[string]Pruning{"false": PruneNothing, `"confirm"`: PruneConfirmed, "true": PruneAll}[string(encoded)]
	if *p = value; !isKnown {
		return errors.New("true, false or confirm")
	}
	return nil
}

// The values of Unit.Drift.
const (
	DriftRepair   = "repair"
	DriftReport   = "report"
	DriftOnChange = "on-change"
)

// ReportsDrift reports whether a change by hand stays, at least for now.
func (u Unit) ReportsDrift() bool { return u.Drift == DriftReport || u.Drift == DriftOnChange }

// Retries is how often a failed hook or rollout is tried again.
type Retries int

// ForEver is the Retries that never run out.
const ForEver Retries = -1

// Allow reports whether there is another try after so many retries.
func (r Retries) Allow(used int) bool { return r == ForEver || used < int(r) }

// UnmarshalJSON implements json.Unmarshaler. Its error completes "must be".
func (r *Retries) UnmarshalJSON(encoded []byte) error {
	if json.Unmarshal(encoded, (*int)(r)) != nil || *r < ForEver {
		return errors.New("a whole number, or -1 for no end")
	}
	return nil
}

// Dependency is an item of dependsOn that is an object, and no unit.
type Dependency struct {
	APIVersion string `json:"apiVersion" doc:"The object's API group and version."`
	Kind       string `json:"kind" doc:"Its kind."`
	Namespace  string `json:"namespace,omitempty" doc:"Its namespace. The default is the unit's."`
	Name       string `json:"name" doc:"Its name."`
	Ready      string `json:"ready,omitempty" doc:"A CEL expression that is true once it is ready. The default is that it is healthy."`

	// Given stands in for an object that is only in git.
	Given json.RawMessage `json:"given,omitempty" hidden:"true"`
}

// maxDependencies bounds the requests of a unit that waits.
const maxDependencies = 100

func (d Dependency) check() error {
	if d.APIVersion == "" || d.Kind == "" || d.Name == "" {
		return errors.New("an object needs apiVersion, kind and name")
	}
	if d.Ready == "" {
		return nil
	}
	return health.Check{Current: d.Ready}.CheckExpressions()
}

func checkDependencies(all []Dependency) (err error) {
	if len(all) > maxDependencies {
		return errors.New("it waits for more than the limit of 100 objects")
	}
	for _, d := range all {
		err = cmp.Or(err, d.check())
	}
	return err
}

// objectsKey has those items of dependsOn that are objects. No file can write it.
const objectsKey = "dependsOnObjects"

// splitDependencies takes a unit's values, and leaves only the names of units in dependsOn.
func splitDependencies(values map[string]any) map[string]any {
	isName := func(item any) bool {
		_, isText := item.(string)
		return isText
	}
	items, _ := values["dependsOn"].([]any)
	if objects := slices.DeleteFunc(slices.Clone(items), isName); len(objects) > 0 {
		values[objectsKey], values["dependsOn"] = objects, slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !isName(item) })
	}
	return values
}
