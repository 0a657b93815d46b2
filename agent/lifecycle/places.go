package lifecycle

import (
	"encoding/json"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// A render depends on a commit of the agent's repository, and on one of each other source that
// has its files or its declaration. Clusters compare their renders by that place.

// KeyOf returns what a place calls a feed.
func KeyOf(feed units.Feed) string {
	if feed.IsOwn() {
		return proof.Home
	}
	return proof.Key(feed.URL, "", feed.Ref)
}

// KeyOfRemote returns what versions call a remote. A chart is the same whatever range a cluster allows it.
func KeyOfRemote(remote render.Remote) string {
	if sources.Kind(remote.Kind) == sources.Chart {
		return proof.Key(remote.URL, remote.Chart, "")
	}
	return proof.Key(remote.URL, "", remote.Ref)
}

func versionsOf(inputs units.Inputs) (versions proof.Versions) {
	for _, fact := range inputs.Render.Facts {
		if fact.Remote.URL == "" {
			continue
		}
		if versions == nil {
			versions = proof.Versions{}
		}
		versions[KeyOfRemote(fact.Remote)] = proof.Version{Name: fact.Version, Digest: fact.Value}
	}
	return versions
}

// decodeInputs leaves blank what a store lacks.
func decodeInputs(stored json.RawMessage) (inputs units.Inputs) {
	_ = json.Unmarshal(stored, &inputs)
	return inputs
}

// declarers returns the units that a unit's settings come from, each after its own.
func (m *Machine) declarers(u *Unit) (found []*Unit) {
	visited := []*Unit{u}
	var visit func(*Unit)
	visit = func(below *Unit) {
		names := []string{below.Spec.Origin.Parent}
		for _, need := range below.Family.needs {
			names = append(names, need.Unit)
		}
		for _, name := range names {
			if above := m.Unit(name); above != nil && !slices.Contains(visited, above) {
				visited = append(visited, above)
				visit(above)
				found = append(found, above)
			}
		}
	}
	if u.Spec.IsDeclared() {
		visit(u)
	}
	return slices.DeleteFunc(found, func(above *Unit) bool { return above.Listing == Removed })
}

// newestPlace returns what git has now for a unit, or nil in a cluster that has no use for that.
func (m *Machine) newestPlace(u *Unit) proof.Place {
	if !m.Fleet.IsOn() {
		return nil
	}
	place := m.Fleet.followed
	for _, one := range append(m.declarers(u), u) {
		if one.HasOwnFeed() {
			place = place.With(KeyOf(one.Spec.Feed()), one.Source.Latest.Revision)
		}
	}
	return place
}

// progress says how far a unit has got: all the way, or else to a place, which is nil if it is not known.
type progress func(*Unit) (place proof.Place, isAllTheWay bool)

// applied is the progress of what a unit has in the cluster.
func (m *Machine) applied(u *Unit) (proof.Place, bool) { return u.Promotion.reached, m.isAtNewest(u) }

// aimed is the progress of its target. To wait for more would be to wait for ever, when it needs an object from the unit that waits.
func (m *Machine) aimed(u *Unit) (proof.Place, bool) {
	target, interim := m.choose(u).Target.Render, u.Promotion.Interim
	switch {
	case target == nil || target.Past:
		return m.applied(u)
	case target == u.Change.Render:
		return nil, true
	case interim != nil && target == interim.Render:
		return interim.place, false
	default:
		return m.applied(u)
	}
}

// limit lowers a place to how far some units have got. It returns the last unit
// that has lowered it, and no place if that is not known of one of them.
func (m *Machine) limit(place proof.Place, units []*Unit, of progress) (limited proof.Place, by *Unit) {
	newest := place
	for _, other := range units {
		reached, isAllTheWay := of(other)
		if isAllTheWay {
			continue
		}
		if reached == nil {
			return nil, other
		}
		for source, theirs := range reached {
			own, isShared := place[source]
			switch line := m.Fleet.lines[source]; {
			case !isShared || own == theirs:
			case own == newest[source], line[theirs] < line[own]:
				place, by = place.With(source, theirs), other
			case line[own] == 0:
				return nil, other
			}
		}
	}
	return place, by
}

// isAtNewest reports whether a unit has applied all that its own settings and files ask for.
func (m *Machine) isAtNewest(u *Unit) bool {
	return u.Change.isDone() && u.Meta().Rejected == nil && m.PinOf(u) == "" && u.HasSnapshot()
}

// noteReach moves on the newest place that is known to give the render that a unit has.
func (m *Machine) noteReach(u *Unit) {
	j := m.appliedJob(u)
	if j == nil || !m.Fleet.IsOn() || m.Branch.Phase != Following {
		return
	}
	if j.place == nil {
		j.place = m.newestPlace(u)
	}
	reached := j.place
	if j == u.Change {
		// Until its declarers have applied a commit, that may have other settings for it.
		var behind *Unit
		reached, behind = m.limit(m.newestPlace(u), m.declarers(u), m.applied)
		if behind != nil && !m.Fleet.lines.IsAtLeast(reached, j.place) {
			return
		}
	}
	if reached.IsKnown() {
		m.placeRun(u, j)
		u.Promotion.reached = reached
	}
}

// appliedJob returns the job whose render the unit has by way of its gates, if any.
func (m *Machine) appliedJob(u *Unit) *Job {
	interim := u.Promotion.Interim
	switch {
	case u.Listing == Removed:
		return nil
	case m.isAtNewest(u):
		return u.Change
	case interim != nil && interim.isDone() && u.Meta().Rejected == nil && m.PinOf(u) == "":
		return interim
	default:
		return nil
	}
}

// storedPlace returns a place that is known to give the render in a unit's store, if any is.
func (u *Unit) storedPlace() proof.Place {
	meta := u.Meta()
	present, _ := meta.Runs.Present()
	switch {
	case !meta.IsGitsWord():
		return nil
	case !u.HasSource() && !u.Spec.IsDeclared():
		return proof.Place{proof.Home: meta.Revision}
	case present.Render == meta.Render:
		return present.From
	default:
		return nil
	}
}
