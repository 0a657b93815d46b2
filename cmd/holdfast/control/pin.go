package control

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// PinLastHealthy is the pin for a unit's last healthy render.
const PinLastHealthy = record.PinLastHealthy

// JudgePin says what is still awaited of a pin on a unit, or on the agent for an
// empty name, and what keeps it out of reach.
func (v View) JudgePin(unit, pin string) (awaited string, failure error) {
	isBranchPin := unit == "" && pin != PinLastHealthy
	var meant []Status
	for _, u := range v.Units {
		followsAgent := u.Requests.Pin == "" && u.Settings.Source == ""
		if u.Name == unit || unit == "" && followsAgent {
			meant = append(meant, u)
		}
	}
	for _, u := range meant {
		unitAwaited, unitFailure := v.judgePinOf(u, pin)
		awaited, failure = cmp.Or(awaited, unitAwaited), cmp.Or(failure, unitFailure)
	}
	// The commit may have units that have no record yet, and lack some that still have one.
	isArriving := v.Agent.State == record.Syncing || v.Agent.State == record.Synced && !prose.IsRevision(pin, v.Agent.AppliedRevision)
	if isBranchPin && isArriving && !slices.ContainsFunc(v.Units, func(u Status) bool { return u.Requests.Pin != "" }) {
		awaited = cmp.Or(awaited, "the agent is not there yet")
	}
	return awaited, failure
}

func (v View) judgePinOf(u Status, pin string) (awaited string, failure error) {
	awaited = "unit " + u.Name + " is not there yet"
	switch {
	case u.Pin != pin, u.State == record.Syncing:
		return awaited, nil
	case u.State == record.Failed, u.State == record.Suspended, u.Reason == record.ReasonHandover && v.keepsItsObjects(u.WaitsFor):
		return "", fmt.Errorf("unit %s is %s: %s", u.Name, u.State, u.Message)
	case u.State == record.Waiting:
		return awaited, nil
	default:
		return "", nil
	}
}

// keepsItsObjects reports whether a unit has reached its target, or will not by itself.
func (v View) keepsItsObjects(name string) bool {
	owner, err := v.Unit(name)
	return err == nil && owner.State != record.Syncing && owner.Pin == cmp.Or(owner.Requests.Pin, v.Agent.Requests.Pin)
}
