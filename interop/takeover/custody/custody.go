// Package custody decides whether a unit is the agent's to apply, or another tool's. It does no I/O.
package custody

import (
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/translators"
)

// State says who applies a unit.
type State int

// The values of State.
const (
	Unknown State = iota
	// Free means that no other tool has an object for the unit.
	Free
	// Taken means that the tool's object is disarmed.
	Taken
	// Theirs means that the tool has it, or may have.
	Theirs
	// Returned is Theirs after a hand-back, so that what the agent has stored of it is void.
	Returned
)

// IsTools reports whether the agent must leave the unit's objects alone.
func (s State) IsTools() bool { return s == Theirs || s == Returned }

// Concerns reports whether another tool can have an object for a unit.
func Concerns(spec units.Spec) bool {
	return translators.ToolOf(spec.Origin.ID) != "" || !spec.IsDeclared() && len(spec.Read) > 0
}

// Request is what holdfast migrate has last asked for a unit.
type Request string

// The values of Request.
const (
	Start Request = "start"
	Back  Request = "back"
)

// Progress says how far the agent has got with a unit.
type Progress int

// The values of Progress.
const (
	// Faulty means that its declaration cannot be used.
	Faulty Progress = iota
	Unrendered
	Rendered
	Applied
)

// Ward is what the agent knows of a unit that a tool may have.
type Ward struct {
	Spec units.Spec
	// Declaration is its own, and Declares are those of its newest render.
	Declaration json.RawMessage
	Declares    []desired.Declaration
	// InForce are those that a Returned unit rests on, if they have passed their gates and are of its parent's account.
	InForce   []desired.Declaration
	Progress  Progress
	IsRemoved bool
	Request   Request
	// IsSuspended is set if its record, or the agent's, says so.
	IsSuspended bool
	Was         State
	// ReadyAt is the newest revision of its source, if the unit is applied and healthy there.
	ReadyAt string
}

// Mark is what an agent has written on a tool's object.
type Mark int

// The values of Mark.
const (
	Unmarked Mark = iota
	TakenByUs
	TakenByAnother
	HandedBack
)

// Activity says whether a tool's controller runs.
type Activity int

// The values of Activity.
const (
	MayRun Activity = iota
	Runs
	IsDown
)

// Sight is what the cluster shows of a tool's object.
type Sight struct {
	Exists   bool
	Mark     Mark
	IsPaused bool
	// IsOffered is set if a person has asked for the takeover in the tool's own words.
	IsOffered bool
	// IsAtWork is set while the tool is in the middle of an apply.
	IsAtWork   bool
	Controller Activity
}

// Verdict is what the agent does about a tool's object.
type Verdict int

// The values of Verdict. Each from Leave on keeps the unit from being applied.
const (
	GoOn Verdict = iota
	// Take disarms the object, and TakeLater also waits until the tool has finished.
	Take
	TakeLater
	Leave
	LeaveToParent
	LeaveToAgent
	LeaveReturning
	Forget
)

// State returns the unit's, once the Verdict is carried out.
func (v Verdict) State() State {
	switch v {
	case GoOn:
		return Free
	case Take:
		return Taken
	case Forget:
		return Returned
	default:
		return Theirs
	}
}

// Decide takes the state of the nearest unit above that is not Free.
func Decide(w Ward, s Sight, above State) Verdict {
	// A parent that the tool has got back may wipe the marks of its children.
	isReturned := s.Mark == HandedBack || s.Exists && s.Mark == Unmarked && above == Returned
	switch {
	case isReturned && (w.Request != Start || w.Progress == Applied):
		return Forget
	case w.Request == Back && w.IsRemoved && !s.Exists:
		return Forget
	case w.Request == Back:
		return LeaveReturning
	case !s.Exists && above.IsTools() && w.Progress != Applied:
		return LeaveToParent
	case !s.Exists:
		return GoOn
	case s.Mark == TakenByAnother && w.Request != Start:
		return LeaveToAgent
	case s.Mark != TakenByUs && !mayTake(w, s, above):
		return Leave
	case s.IsAtWork && s.Controller != IsDown && w.Progress != Applied:
		return TakeLater
	default:
		return Take
	}
}

func mayTake(w Ward, s Sight, above State) bool {
	switch {
	case w.IsSuspended, w.Progress == Faulty:
		return false
	case s.Controller == IsDown:
		return true
	case w.Progress == Applied && (s.IsPaused || w.Was == Taken):
		return true // The agent has had it before, and only the marks are missing.
	case w.Progress == Unrendered:
		return false // It runs under the tool, and might not here.
	default:
		return w.Request == Start || s.IsOffered || above == Taken
	}
}

// Finding is what has become of a Ward.
type Finding struct {
	State State
	// Why says what the unit waits for, if it is the tool's.
	Why string
	// IsReady is the tool's own word on a unit that it has.
	IsReady bool
	// IsHeldByHand is set if a person has suspended it in the tool, and the unit's record does not say so yet.
	IsHeldByHand bool
	// AsLive are the Ward's Declares, if the tool's objects already say the same.
	AsLive []desired.Declaration
}
