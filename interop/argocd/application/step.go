package application

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// stepKey carries a Step from the set that generates an Application to the translation of that.
const stepKey = "internal.holdfast.dev/step"

// Step is an Application's place in a RollingSync.
type Step struct {
	// Turn puts it after all that have a lower one. It is nil if no step selects it.
	Turn *int `json:"turn,omitempty"`
	// IsManual is set if the rollout leaves its sync to a person.
	IsManual bool `json:"manual,omitempty"`
}

// Mark gives an Application the step.
func (s Step) Mark(app metav1.Object) {
	encoded, _ := json.Marshal(s) // The type always encodes.
	annotations := map[string]string{}
	maps.Copy(annotations, app.GetAnnotations())
	annotations[stepKey] = string(encoded)
	app.SetAnnotations(annotations)
}

// StepOf is the inverse of Mark.
func StepOf(app metav1.Object) (s Step, isMarked bool) {
	isMarked = json.Unmarshal([]byte(app.GetAnnotations()[stepKey]), &s) == nil
	return s, isMarked
}
