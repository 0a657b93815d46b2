package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Choice is a unit's target, and what a sync is to do about it now.
type Choice struct {
	Target desired.Intent
	// Render is nil if a sync can only finish what earlier ones left.
	Render *desired.Render
	// Current is set if objects that the target lacks may be deleted.
	Current bool
	// Admitted is set if the render is that of a commit which has passed the gates.
	Admitted *Candidate
	Wait     Wait
	// Fault says why there is no render to go on with, and Err is its text.
	Fault record.Reason
	Err   error
}

// Wait says why git's newest render is not applied now. The zero value does not wait.
type Wait struct {
	Reason record.Reason
	// Unit is the one that is waited for, if any.
	Unit string
	// Opens is when a window does, unless it never will.
	Opens time.Time
	// Text is set by a wait that a sync has worded.
	Text string
	// Advice is for when it has lasted past the timeout.
	Advice string
}

// IsForPeople reports whether the unit stays as it is by a gate that people have set, and that one of them can open.
func (w Wait) IsForPeople() bool {
	return slices.Contains([]record.Reason{record.ReasonWindow, record.ReasonFrozen, record.ReasonApproval, record.ReasonPromotion}, w.Reason)
}

// Choose returns a unit's target. It changes nothing, and is the only maker of targets.
func Choose(candidates Candidates, gates []Gate, s Situation) Choice {
	if pinned := candidates.Pinned; pinned != nil {
		return Choice{Target: pinned.Intent(), Render: pinned.Render, Current: pinned.Render != nil, Fault: record.ReasonPinFailed, Err: PinError(s.Pin, pinned.Err)}
	}
	c := chooseFromGit(candidates, gates, s)
	// What follows keeps the wait, so that the unit's status still says why git's newest is not applied.
	switch before, begun := candidates.BeforePin, candidates.InProgress; {
	case c.Render != nil && !s.IsReturning, s.Pin != "":
	case candidates.LastHealthy != nil:
		c.Target, c.Render = candidates.LastHealthy.Intent(), candidates.LastHealthy.Render
		c.Current, c.Admitted = true, nil
	case !c.Wait.IsForPeople():
	case before != nil:
		c.Target, c.Render, c.Current = before.Intent(), before.Render, before.Render != nil
		c.Fault, c.Err = record.ReasonPinFailed, returnError(before)
	case begun != nil && s.isInMidRender(begun):
		c.Target, c.Render = begun.Intent(), begun.Render
	}
	return c
}

// chooseFromGit takes git's newest commit, or else an earlier one that is proved.
func chooseFromGit(candidates Candidates, gates []Gate, s Situation) Choice {
	newest := chooseNewest(candidates.Newest, gates, s)
	if !candidates.Proved.IsReady() || newest.Target.Knowledge == desired.Rendered {
		return newest
	}
	if c := admit(candidates.Proved, gates, s); c.Render != nil || c.Wait.Reason != "" {
		return c
	}
	return newest
}

func chooseNewest(newest *Candidate, gates []Gate, s Situation) Choice {
	c := Choice{Target: newest.Intent(), Fault: record.ReasonRenderFailed, Err: newest.Err}
	switch {
	case newest.Phase == Unread && s.PinFailure != "":
		c.Fault, c.Err = record.ReasonPinFailed, errors.New(s.PinFailure)
	case newest.IsDone():
		c.Current = s.IsCurrent
	case newest.MayBeEarly() && s.orderWait().Reason != "":
		// A unit that goes first may be about to make the Secret that the render lacks.
		c.Wait, c.Err = s.orderWait(), nil
	case s.Listing == Faulty && !s.Settings.IsDeclared():
		c.Fault = record.ReasonConfigInvalid
	case s.Listing == Faulty:
		c.Fault = record.ReasonDeclarationInvalid
	case newest.Phase == Ready:
		return admit(newest, gates, s)
	}
	return c
}

// admit leads a render past the gates, as far as the first that is closed.
func admit(c *Candidate, gates []Gate, s Situation) Choice {
	for _, gate := range gates {
		if slices.ContainsFunc(gate.Unless, func(passes Exemption) bool { return passes(s, c) }) {
			continue
		}
		closed, isClosed := gate.Check(s, c)
		if !isClosed {
			continue
		}
		closed.Target = desired.Intent{Knowledge: desired.AsApplied}
		if gate.OnlyOrders {
			closed.Target = c.Intent()
		}
		return closed
	}
	return Choice{Target: c.Intent(), Render: c.Render, Current: s.IsCurrent, Admitted: c}
}

func returnError(c *Candidate) error {
	if c.Err == nil {
		return nil
	}
	return fmt.Errorf("cannot return to %s, which it had before the pin: %w", prose.Revision(c.Snapshot.Revision), c.Err)
}

// PinError says that a pin cannot be followed. It is nil without a cause.
func PinError(request string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot follow %s %.40q: %w", object.AnnotationPin, request, err)
}
