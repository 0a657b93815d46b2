package plan

import (
	"cmp"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// Outcome is what a sync did.
type Outcome struct {
	// Interrupted is set when the sync's turn ended before it did.
	Interrupted bool
	// Applied is set when every object of the render has been applied.
	Applied bool
	// Wait says what the rest of the render waits for.
	Wait Wait
	// Undecided is set when removals wait for other units to be rendered.
	Undecided bool
	// Skipped lists the hooks that are never run, and the objects that another unit has in another form.
	Skipped []Remark
	// Written, Deleted and Released list the objects that the sync changed.
	Written, Deleted []object.ID
	Released         []Remark
	// Displaced names the fields of others that were removed, because they were in the way.
	Displaced []Remark
	Problems  []Problem
	// Mishaps are failures that stop nothing, and are not tried again.
	Mishaps []Problem
	// Approval says what became of the order's token.
	Approval Approval
	// Again, if not zero, asks for another sync after that time.
	Again time.Duration
}

// Awaitable is something that a sync may have to leave off for.
type Awaitable int

// The values of Awaitable.
const (
	Nothing Awaitable = iota
	// Health is that of an earlier wave, or of an object that another depends on.
	Health
	Hook
	// Dependency is an object that the whole unit depends on.
	Dependency
	Handover
	OwnersRender
)

// Wait says what a sync has left off for.
type Wait struct {
	For Awaitable
	// Unit is the other unit, if there is one.
	Unit string
	Text string
	// Advice is for when the wait has lasted too long.
	Advice string
}

// Approval is what became of a token.
type Approval int

// The values of Approval.
const (
	// ApprovalUnread means that there was none, or that the sync did not get to pruning.
	ApprovalUnread Approval = iota
	ApprovalUsed
	// ApprovalStale means that it stood for other deletions than those now held.
	ApprovalStale
)

// Remark says why something was or was not done to an object.
type Remark struct {
	ID  object.ID
	Why string
}

func (r Remark) String() string { return r.ID.String() + " (" + r.Why + ")" }

// Problem is a failure with one object.
type Problem struct {
	ID       object.ID
	Position object.Position
	Text     string
	// Field is the first that the server has refused, if it says.
	Field string
	// Invalid is set when the object is wrong in itself, and Unserved when the cluster lacks its kind.
	Invalid  bool
	Unserved bool
}

func (p Problem) String() string {
	if p.Position.File == "" {
		return p.ID.String() + ": " + p.Text
	}
	return p.Position.String() + ": " + p.ID.String() + ": " + p.Text
}

// Invalid returns the problem of an object that is wrong in itself.
func Invalid(id object.ID, at object.Position, err error) Problem {
	return Problem{ID: id, Position: at, Text: err.Error(), Invalid: true}
}

// Conclude adds what the plan's contests mean to the outcome of a sync that has ended.
func (p Plan) Conclude(o *Outcome) {
	for _, c := range p.Contests {
		if c.Standing == TenantHolds {
			o.Problems = append(o.Problems, Problem{ID: c.ID, Position: c.At, Text: c.Why.Error()})
		}
	}
	// A wave that waits for such an object has no reason of its own.
	o.Wait = cmp.Or(p.WaitFor(TooEarly), p.WaitFor(Awaited, Withheld), o.Wait, p.WaitFor(Forgone))
}

// Locate moves each problem from its object's first line to that of the field at fault. The render may be nil.
func (o *Outcome) Locate(render *desired.Render) {
	for i, p := range o.Problems {
		if p.Field != "" && render != nil && render.Locate != nil {
			o.Problems[i].Position = render.Locate(p.ID, p.Position, p.Field)
		}
	}
}
