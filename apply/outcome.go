package apply

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Render is a complete set of objects for a unit.
type Render struct {
	Revision  string
	Manifests []object.Manifest
	// Namespace is for objects that name none. Empty means "default".
	Namespace string
	// Inputs is kept once all is applied, for Unit.Progress to return.
	Inputs json.RawMessage
	// Past marks an earlier render that is returned to. It runs no hook, waits
	// for no health, and leaves out what other units own by now.
	Past bool
	// Release and Declarations are for the agent, and are no part of the stable API.
	Release      *release.Release
	Declarations []desired.Declaration

	// inner is the same render as the deciding packages have it.
	inner *desired.Render
}

// complete gives the same value for as long as the Render is the same, since that tells one target from another.
func (r *Render) complete(rerun string) *desired.Render {
	if r.inner == nil || !r.matches(r.inner) || r.inner.Rerun != rerun && !r.inner.IsRecalled() {
		r.inner = &desired.Render{Revision: r.Revision, Manifests: r.Manifests, Namespace: r.Namespace, Inputs: r.Inputs, Past: r.Past, Release: r.Release, Rerun: rerun, Declarations: r.Declarations}
	}
	return r.inner
}

// matches is false once the caller has given the Render other content.
func (r *Render) matches(in *desired.Render) bool {
	sameManifests := slices.EqualFunc(in.Manifests, r.Manifests, func(a, b object.Manifest) bool {
		return a.ID == b.ID && bytes.Equal(a.JSON, b.JSON)
	})
	sameObjects := sameManifests && in.Namespace == r.Namespace
	sameOrigin := in.Revision == r.Revision && bytes.Equal(in.Inputs, r.Inputs)
	return sameObjects && sameOrigin && in.Past == r.Past && in.Release == r.Release && desired.AreSame(in.Declarations, r.Declarations)
}

// Request says what a Sync is to do.
type Request struct {
	// Render is nil to finish what earlier syncs left.
	Render *Render
	// Current says that the render, or else the applied one, is what git has
	// now. Without that nothing is deleted.
	Current bool
	// Approval is a token from Status. It releases the deletions that it stands for.
	Approval string
	// Restore creates again the objects whose disappearance was only reported,
	// and runs again the hooks that failed.
	Restore bool
	// NoHooks is for a unit that cannot know which of its hooks have run.
	NoHooks bool
}

// Outcome is what a Sync did.
type Outcome struct {
	// Applied is set when every object of the render has been applied.
	Applied bool
	// Waiting says what the rest of the render waits for.
	Waiting string
	// Undecided is set when removals wait for a sibling to be rendered.
	Undecided bool
	// Skipped lists the hooks that are never run.
	Skipped []Reason
	// Written, Deleted and Released list the objects that this Sync changed.
	// A released object is no longer managed, and still exists.
	Written, Deleted []object.ID
	Released         []Reason
	Problems         []Problem
	// Approval says what became of the request's token.
	Approval Approval
	// Again, if not zero, asks for another Sync after that time.
	Again time.Duration
}

// Approval is what became of a token.
type Approval int

// The values of Approval.
const (
	// ApprovalUnread means that there was none, or that the Sync did not get to pruning.
	ApprovalUnread Approval = iota
	ApprovalUsed
	// ApprovalStale means that it stood for other deletions than those now held.
	ApprovalStale
)

// Reason says why something was or was not done to an object.
type Reason struct {
	ID  object.ID
	Why string
}

// String returns the object with the reason in brackets.
func (r Reason) String() string { return plan.Remark(r).String() }

// Problem is a failure with one object. Its text holds no value of a Secret.
type Problem struct {
	ID       object.ID
	Position object.Position
	Text     string
	// Invalid is set when the object is wrong in itself, so that trying again
	// is unlikely to help.
	Invalid bool
	// Unserved is set when the cluster lacks the object's kind so far.
	Unserved bool

	// This keeps outside programs to keyed literals, so that fields can be added.
	_ struct{}
}

// String names the place, the object and the cause.
func (p Problem) String() string {
	return plan.Problem{ID: p.ID, Position: p.Position, Text: p.Text}.String()
}

func problem(c plan.Change, err error) plan.Problem {
	return plan.Problem{ID: c.ID, Position: c.At, Text: err.Error(), Field: kube.FieldAtFault(err), Invalid: kube.IsInvalid(err), Unserved: errors.Is(err, kube.ErrUnserved)}
}

func exported(o plan.Outcome) Outcome {
	out := Outcome{
		Applied: o.Applied, Waiting: o.Wait.Text, Undecided: o.Undecided, Written: o.Written, Deleted: o.Deleted,
		Skipped: reasons(o.Skipped), Released: reasons(o.Released), Approval: Approval(o.Approval), Again: o.Again,
	}
	for _, p := range o.Problems {
		out.Problems = append(out.Problems, Problem{ID: p.ID, Position: p.Position, Text: p.Text, Invalid: p.Invalid, Unserved: p.Unserved})
	}
	return out
}

func reasons(remarks []plan.Remark) (all []Reason) {
	for _, remark := range remarks {
		all = append(all, Reason(remark))
	}
	return all
}
