package apply

import (
	"context"
	"maps"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Request returns what the Writer needs in order to hold one of the unit's objects to a version.
func (u *Unit) Request(e inventory.Entry, version *inventory.Version) write.Request {
	r := write.Request{Entry: e, Version: version, Options: &u.setup.Load().options, Owner: owner{u}, IsFirstSync: u.inventory.Meta().Revision == ""}
	if target := u.Desired().Target.Render; target != nil {
		r.GoesBack = target.Past
		r.IsOfAdoptedRelease = target.Release.Declares(version.Source) && target.Release.Origin == release.Adopted
	}
	return r
}

// owner is a unit as package write knows it.
type owner struct{ *Unit }

func (o owner) Entry(id object.ID) (inventory.Entry, bool)         { return o.inventory.Get(id) }
func (o owner) Update(id object.ID, change func(*inventory.Entry)) { o.inventory.Update(id, change) }
func (o owner) Save(ctx context.Context) error                     { return o.saved.Store.Save(ctx) }
func (o owner) Manages(id object.ID) bool                          { return o.applier.UnitOf(id) != "" }
func (o owner) Amend(id object.ID, change func(*observed.Object))  { o.observed.Update(id, change) }
func (o owner) Conclude(id object.ID, c observed.Conclusion)       { o.conclude(id, c) }
func (o owner) Changed()                                           { o.applier.signals.Status(o.name) }
func (o owner) IsSuspended() bool                                  { return o.Desired().Suspended }

func (o owner) See(s object.Observation) observed.State {
	now, _ := o.see(s)
	return now
}

func (o owner) Accepted(id object.ID, c observed.Conclusion) {
	o.conclude(id, c)
	o.wakeWaiters(id)
}

// Mask also hides what was decrypted into an object of any kind. Only a render knows
// which values those are, so of a manifest from the store all values count.
func (o owner) Mask(text string, secrets redact.Values, versions ...*inventory.Version) string {
	hidden, plain := redact.Values{}, redact.Values{}
	target := o.Desired().Target.Render
	for _, version := range versions {
		switch {
		case version == nil:
		case target.CanMask(version.Manifest):
			plain.AddContent(manifest.Parse(version.Manifest).Object)
		case version.Sensitive:
			hidden.AddContent(manifest.Parse(version.Manifest).Object)
		}
	}
	for value := range plain {
		delete(hidden, value)
	}
	maps.Copy(hidden, secrets)
	if target != nil && target.Mask != nil {
		text = target.Mask(text)
	}
	return hidden.Text(text)
}
