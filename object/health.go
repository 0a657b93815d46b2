package object

import "slices"

// HealthState says whether something works, whether or not it matches git.
type HealthState string

// The health states, from best to worst.
const (
	Healthy       HealthState = "Healthy"
	HealthUnknown HealthState = "Unknown"
	Progressing   HealthState = "Progressing"
	Degraded      HealthState = "Degraded"
)

// WorseThan orders health states. The empty state is better than any.
func (s HealthState) WorseThan(other HealthState) bool {
	order := []HealthState{Healthy, HealthUnknown, Progressing, Degraded}
	return slices.Index(order, s) > slices.Index(order, other)
}

// Health is a state with its reason, which is empty for Healthy.
type Health struct {
	State  HealthState
	Reason string
}
