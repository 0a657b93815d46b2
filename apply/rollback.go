package apply

import (
	"encoding/json"
	"errors"
	"time"
)

// Progress is what a unit's store says of its renders.
type Progress struct {
	// Revision is the commit of the last render that was applied whole.
	Revision string
	// Inputs are that render's, unless the unit has moved on from it since.
	Inputs json.RawMessage
	// Began is when the latest render began to be applied, and Whole whether all of it is.
	Began time.Time
	Whole bool
	// Proven is set once the latest render has been healthy.
	Proven bool
	// HookFailed is set while a hook of the latest render has failed.
	HookFailed bool
	// CanReturn is set if there is a last healthy render, and the latest is another.
	CanReturn bool
	// HealthyRevision is the commit of the last render that was.
	HealthyRevision string
	// RejectedInputs are those of a render that was rolled back, and Rejection why.
	RejectedInputs json.RawMessage
	Rejection      string
}

// Progress makes no request.
func (u *Unit) Progress() Progress {
	m := u.store.Meta()
	p := Progress{
		Revision: m.Revision, Inputs: m.Inputs, Began: m.BeganAt(), Whole: m.Whole, Proven: m.IsProven(),
		HookFailed: m.HasFailedHook(), CanReturn: m.CanReturn(), HealthyRevision: m.HealthyRevision,
	}
	if m.Rejected != nil {
		p.RejectedInputs, p.Rejection = m.Rejected.Inputs, m.Rejected.Reason
	}
	return p
}

// HasBegun reports whether a render has the same objects as the last one that
// began to be applied.
func (u *Unit) HasBegun(render *Render) bool {
	meta := u.store.Meta()
	return meta.HasBegun(render.complete(meta.Rerun))
}

// Reject notes why the render with these inputs is rolled back. Nil inputs end that.
func (u *Unit) Reject(inputs json.RawMessage, reason string) { u.store.Reject(inputs, reason) }

// LastHealthy returns the last healthy render, from the store.
func (u *Unit) LastHealthy() (*Render, error) {
	healthy := u.store.LastHealthy()
	if healthy == nil {
		return nil, errors.New("the unit has never been healthy")
	}
	return &Render{Revision: healthy.Revision, Manifests: healthy.Manifests, Past: true, inner: healthy}, nil
}
