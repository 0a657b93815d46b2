package rollout

import (
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Candidates are the renders that a unit could be held to, in the order in which Choose
// tries them. There is always a Newest, and any other may be nil.
type Candidates struct {
	// Pinned is what a pin on the unit asks for.
	Pinned *Candidate
	// Newest is what git has now.
	Newest *Candidate
	// Proved is an earlier commit, which other clusters have proved while the newest waits for them.
	Proved *Candidate
	// LastHealthy is at hand for as long as a newer render is rolled back.
	LastHealthy *Candidate
	// BeforePin is what the unit had until a pin, which has ended while gates hold the newest.
	BeforePin *Candidate
	// InProgress is partly applied, and is finished even if gates hold a newer one.
	InProgress *Candidate
}

// All returns those that there are, in order.
func (c Candidates) All() []*Candidate {
	all := []*Candidate{c.Pinned, c.Newest, c.Proved, c.LastHealthy, c.BeforePin, c.InProgress}
	return slices.DeleteFunc(all, func(one *Candidate) bool { return one == nil })
}

// Candidate is one commit for a unit to render and apply. A newer commit is another Candidate.
type Candidate struct {
	Phase Phase
	// Inputs are those of the render, once that has been tried.
	Inputs units.Inputs
	// Render is set from Ready on, and Err in the phases of failure.
	Render *desired.Render
	Err    error

	// Snapshot and Spec are what is rendered, and Commit is the snapshot if that is of git.
	Snapshot sources.Snapshot
	Spec     units.Spec
	Commit   files.Commit
	// Revisions say where git had it, in a cluster with a fleet. Proof is what an earlier commit is rendered from.
	Revisions proof.Revisions
	Proof     proof.Proof
	// Content is what the render is made of, in such a cluster.
	Content proof.Content
	// Past is set for a commit that a pin goes back to.
	Past bool
	// IsRebuilt is set for the render that the cluster had before it was lost.
	IsRebuilt bool
	// IsEarly is set if it was rendered while the unit waited for others.
	IsEarly bool
	// IsSecondPass is set if it is rendered with an input that its own first render has declared.
	IsSecondPass bool
	// Adoption is known only of a unit that is taken over.
	Adoption Adoption
	// Rerun is the request to run the hooks again that it serves.
	Rerun string
	// Written are the objects that its syncs have written so far.
	Written []object.ID
}

// Rendered returns the Candidate of a render that is at hand, or nil for nil.
func Rendered(render *desired.Render) *Candidate {
	if render == nil {
		return nil
	}
	return &Candidate{Phase: Ready, Render: render}
}

// IsReady is false for nil.
func (c *Candidate) IsReady() bool { return c != nil && c.Phase == Ready }

// Adoption says whether the cluster already has a render.
type Adoption int

// The values of Adoption.
const (
	Unexamined Adoption = iota
	ChangesSomething
	ChangesNothing
)

// Phase says how far a Candidate has got.
type Phase int

// The phases.
const (
	// Unread means that git has not said what there is to do.
	Unread Phase = iota
	// Stored means that the inventory has the render, so that none is needed.
	Stored
	Rendering
	// Unavailable means that the render failed for a cause that may pass, and
	// Retrying that this has been reported and it is to be tried again.
	Unavailable
	Retrying
	// Broken means that it is bound to fail again.
	Broken
	// Refused is for a pin that names nothing.
	Refused
	Ready
	Applied
)

// IsOpen reports whether git has something that is still to be applied.
func (c *Candidate) IsOpen() bool { return c.Phase != Unread && !c.IsDone() }

// IsDone reports whether the render is applied.
func (c *Candidate) IsDone() bool { return c.Phase == Stored || c.Phase == Applied }

// NeedsRender is false for nil.
func (c *Candidate) NeedsRender() bool {
	return c != nil && (c.Phase == Rendering || c.Phase == Retrying)
}

// Intent returns the render as far as it is known.
func (c *Candidate) Intent() desired.Intent {
	switch c.Phase {
	case Ready, Applied:
		return desired.Of(c.Render)
	case Stored, Refused:
		return desired.Intent{Knowledge: desired.AsApplied}
	case Unavailable, Retrying, Broken:
		return desired.Intent{Knowledge: desired.Broken}
	default:
		return desired.Intent{Knowledge: desired.Rendering}
	}
}

// MayBeEarly reports whether a candidate's failure may only mean that the units before it have not had their turn.
func (c *Candidate) MayBeEarly() bool {
	lacksSomething := errors.Is(c.Err, render.ErrAbsent) || errors.Is(c.Err, declared.ErrUndeclared)
	return lacksSomething || c.IsEarly && c.Phase == Unavailable
}
