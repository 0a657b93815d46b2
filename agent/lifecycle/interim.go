package lifecycle

import (
	"bytes"
	"cmp"
	"errors"
	"maps"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/sources"
)

// While gates hold git's newest commit, a unit may still have to go to another: on to
// one that other clusters have proved, or back to the one that a pin took it from.

// offerInterim has a unit go to a proved place, if that is a step forwards.
func (m *Machine) offerInterim(u *Unit, proved proof.Proof) {
	p := &u.Promotion
	switch present := p.Interim; {
	case present != nil && present.proof.Equal(proved):
	case present != nil && !present.isDone() && m.isStillWanted(present, proved):
		// In a busy repository the proof moves on with each report, and no render would ever end.
	case m.isForwards(u, proved):
		revision := proved.Place[KeyOf(u.Spec.Feed())]
		p.Interim = &Job{Phase: Rendering, snapshot: sources.Snapshot{Revision: revision}, place: proved.Place, proof: proved, rerun: u.Meta().Rerun}
	default:
		m.dropInterim(u)
	}
}

// isStillWanted reports whether a job that is being rendered may end before a newer proof is taken up.
func (m *Machine) isStillWanted(present *Job, proved proof.Proof) bool {
	return present.Phase == Rendering && m.Fleet.lines.IsAtLeast(proved.Place, present.place) && maps.Equal(proved.Versions, present.proof.Versions)
}

// dropInterim spares one that has begun, since a render is finished whatever has closed since.
func (m *Machine) dropInterim(u *Unit) {
	j := u.Promotion.Interim
	hasBegun := j != nil && j.Render != nil && u.Meta().HasBegun(j.Render)
	if !hasBegun {
		u.Promotion.Interim = nil
	}
}

// isForwards keeps a report from taking a unit back. If it cannot be told, the unit waits for git's newest.
func (m *Machine) isForwards(u *Unit, proved proof.Proof) bool {
	meta, lines := u.Meta(), m.Fleet.lines
	if meta.Began == 0 {
		// A unit that comes back must not get what it had before it went.
		_, wasRemoved := m.Fleet.Removed[u.Name]
		return u.Store == Sound && !wasRemoved
	}
	isBeyond, isKnown := true, false
	for _, passed := range []proof.Place{meta.Place, u.Promotion.reached} {
		if passed == nil {
			continue
		}
		if !lines.IsAtLeast(proved.Place, passed) {
			return false
		}
		isBeyond, isKnown = isBeyond && !lines.IsAtLeast(passed, proved.Place), true
	}
	// Which commit of a remote base is the older shows when it is fetched.
	applied := u.passedVersions()
	isUnfinished := !meta.IsGitsWord() && meta.Admitted == nil
	return isKnown && !proved.Versions.HasLowerChart(applied) && (isBeyond || !proved.Versions.Agree(applied) || isUnfinished)
}

var errNewerData = errors.New("it would be rendered with a ConfigMap or Secret of a later commit")

// noteInterim takes in the render of a proved commit.
func (m *Machine) noteInterim(u *Unit, e Rendered) {
	j := u.Promotion.Interim
	j.spec.Unit = e.Settings
	applied := decodeInputs(u.Meta().Inputs)
	switch {
	case e.IsAsApplied:
		j.Phase, j.Inputs, j.Render = Stored, applied, nil
	case e.Err != nil && e.Result.Inputs.Digest != "":
		j.Phase = Broken
	case e.Err == nil:
		j.Inputs = units.Inputs{Render: e.Result.Inputs, Settings: e.Settings.Digest()}
		j.Render.Inputs = j.Inputs.Encode()
		if u.Meta().Began != 0 && m.readsOtherManagedData(applied, j.Inputs) {
			j.Phase, j.Render, j.Err = Broken, nil, errNewerData
		}
	}
}

// notePlace keeps where a render that is about to be applied comes from, so that no report takes the unit back from there.
func (m *Machine) notePlace(u *Unit, j *Job) {
	var versions proof.Versions
	if j.place != nil {
		versions = versionsOf(j.Inputs)
	}
	u.book.UpdateMeta(func(meta *inventory.Meta) { meta.Place, meta.Versions = j.place, versions })
}

// keepAdmitted notes what a unit had when a pin took it away.
func (m *Machine) keepAdmitted(u *Unit) {
	meta := u.Meta()
	if m.PinOf(u) == "" || meta.Admitted != nil || meta.Past || meta.Revision == "" {
		return
	}
	u.book.UpdateMeta(func(meta *inventory.Meta) {
		meta.Admitted = &inventory.Admitted{Revision: meta.Revision, Inputs: meta.Inputs}
	})
}

// wasAdmitted reports whether a render is the very one that a pin took the unit from.
func (u *Unit) wasAdmitted(j *Job) bool {
	meta := u.Meta()
	return !u.Spec.NeedsApproval() && meta.Admitted != nil && meta.Admitted.Inputs != nil && bytes.Equal(meta.Admitted.Inputs, j.Render.Inputs)
}

// keepReturn has that render made again once the pin has gone, for as long as gates hold all newer ones.
func (m *Machine) keepReturn(u *Unit) {
	meta := u.Meta()
	isAway := meta.Admitted != nil && (meta.Revision != meta.Admitted.Revision || !meta.Whole)
	// The render that it had may be the very cause of the pin, and approval is a promise that a person decides.
	isFree := m.PinOf(u) == "" && meta.Rejected == nil && !u.Spec.NeedsApproval()
	switch {
	case !isAway || !isFree:
		u.Return = nil
	case u.Return == nil && m.follow(u).Wait.isForPeople():
		wanted := proof.Proof{Versions: versionsOf(decodeInputs(meta.Admitted.Inputs))}
		u.Return = &Job{Phase: Rendering, snapshot: sources.Snapshot{Revision: meta.Admitted.Revision}, proof: wanted, past: true, rerun: meta.Rerun}
		m.demand(u)
	}
}

// NextInTurn returns the commit that the unit goes to once its other gates open.
func (u *Unit) NextInTurn() string {
	if j := u.Promotion.Interim; j != nil && j.Phase == Ready {
		return j.snapshot.Revision
	}
	return u.Attempted
}

// unrenderedSibling names a unit that may yet be promoted to a commit, up to this unit's own,
// of which nothing is known here. An object that this unit has lost may have moved there.
func (m *Machine) unrenderedSibling(u *Unit) string {
	own := cmp.Or(u.Promotion.Interim, u.Change).place
	if !m.Fleet.IsOn() || own == nil {
		return ""
	}
	for _, other := range m.units {
		unrendered := other.Promotion.unrendered
		if unrendered == nil || other == u {
			continue
		}
		isSibling := other.rules.Source == u.rules.Source && other.rules.User == u.rules.User
		if isSibling && m.Fleet.lines.IsAtLeast(own, unrendered) {
			return other.Name
		}
	}
	return ""
}

// unrenderedOf returns the oldest place that a unit may go to on its way to git's newest, and has no render of.
func (m *Machine) unrenderedOf(u *Unit, gate proof.Gate) proof.Place {
	passed := u.Promotion.reached
	switch j := u.Promotion.Interim; {
	case j == nil:
	case j.Phase == Unavailable || j.Phase == Retrying:
		return j.place
	default:
		passed = j.place
	}
	return gate.SoakingBetween(passed, u.Change.place)
}

func (u *Unit) way() desired.Way {
	p := u.Promotion
	way := desired.Way{PassedOver: p.passedOver, UnrenderedSibling: p.unrenderedSibling}
	// It will go to none of those commits, and may itself be waiting for a unit that keeps their objects.
	if u.Listing == Removed && p.proved == u.Change {
		way.PassedOver = nil
	}
	if p.Interim != nil {
		way.Interim, way.IsRendering = p.Interim.Render, p.Interim.Phase == Rendering
	}
	return way
}
