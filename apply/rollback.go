package apply

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/object"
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
		Revision: m.Revision, Inputs: m.Inputs, Whole: m.Whole,
		Proven: m.Whole && m.Render == m.HealthyRender, HealthyRevision: m.HealthyRevision,
		HookFailed: m.Hooks != nil && m.Hooks.Render == m.Render && len(m.Hooks.Failed) > 0,
		CanReturn:  m.HealthyRender != "" && m.Render != m.HealthyRender,
	}
	if m.Began != 0 {
		p.Began = time.UnixMilli(m.Began)
	}
	if m.Rejected != nil {
		p.RejectedInputs, p.Rejection = m.Rejected.Inputs, m.Rejected.Reason
	}
	return p
}

// HasBegun reports whether a render has the same objects as the last one that
// began to be applied.
func (u *Unit) HasBegun(render *Render) bool { return u.store.Meta().Render == render.fingerprint() }

// Reject notes why the render with these inputs is rolled back. Nil inputs end that.
func (u *Unit) Reject(inputs json.RawMessage, reason string) {
	u.store.UpdateMeta(func(m *store.Meta) {
		if m.Rejected = nil; inputs != nil {
			m.Rejected = &store.Rejected{Inputs: inputs, Reason: reason}
		}
	})
}

// LastHealthy returns the last healthy render, from the store.
func (u *Unit) LastHealthy() (*Render, error) {
	m := u.store.Meta()
	if m.HealthyRender == "" {
		return nil, errors.New("the unit has never been healthy")
	}
	render := &Render{Revision: m.HealthyRevision, Past: true, digest: m.HealthyRender}
	for _, e := range u.store.Healthy() {
		render.Manifests = append(render.Manifests, object.Manifest{ID: e.ID, Position: object.Position{File: e.Healthy.Source}, JSON: e.Healthy.Manifest})
	}
	return render, nil
}

// noteHealthy makes the applied render the last healthy one. The caller holds
// u.syncing, and has seen that all objects are healthy.
func (u *Unit) noteHealthy() {
	m := u.store.Meta()
	if !m.Whole || m.HealthyRender == m.Render && m.HealthyRevision == m.Revision {
		return
	}
	u.store.MarkHealthy()
	u.store.UpdateMeta(func(m *store.Meta) { m.HealthyRender, m.HealthyRevision = m.Render, m.Revision })
}
