package lifecycle

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// A cluster with a fleet keeps each unit's runs, which are what its reports prove.

// Sighted says whether the agent can see how its cluster stands. It comes before each report.
type Sighted struct{ IsInSight bool }

func (e Sighted) happen(m *Machine) {
	f := &m.Fleet
	switch {
	case e.IsInSight && f.isInSight:
		f.watch.Until = m.now
	case e.IsInSight:
		f.watch = f.watch.Resumed(m.now)
	}
	f.isInSight = e.IsInSight
	if f.isInSight {
		m.noteAllRuns()
	}
}

// noteAllRuns takes declarers first, since their units can get no further than they have.
func (m *Machine) noteAllRuns() {
	for _, u := range m.units {
		if len(u.Family.Children) > 0 {
			m.noteRun(u)
		}
	}
	for _, u := range m.units {
		m.noteRun(u)
	}
}

func (m *Machine) moment(u *Unit) proof.Moment {
	watch := m.Fleet.watch
	if m.Fleet.isInSight {
		watch.Until = m.now
	}
	return proof.Moment{Now: m.now.UTC(), Watch: watch, Reached: u.Promotion.reached}
}

// noteRun brings a unit's runs up to what its book and its health say.
func (m *Machine) noteRun(u *Unit) {
	meta := u.Meta()
	if !m.Fleet.IsOn() && m.Branch.Followed != "" {
		m.keepRuns(u, nil)
		return
	}
	if meta.Began == 0 || !m.Fleet.IsOn() && meta.Runs == nil {
		return
	}
	runs, at := meta.Runs, m.moment(u)
	present, _ := runs.Present()
	switch {
	case present.Render == meta.Render:
	case u.Listing == Removed:
		runs = runs.Ended(at)
	case meta.Rejected != nil || m.PinOf(u) != "" || meta.Admitted != nil:
		runs = runs.WentBack(meta.Render, at)
	default:
		runs = runs.Begun(meta.Render, u.objectsDigest(), at)
	}
	m.keepRuns(u, runs.Observed(m.healthOfRun(u), at))
	m.noteReach(u)
}

// placeRun tells the present run of a job that has given its render.
func (m *Machine) placeRun(u *Unit, j *Job) {
	if meta := u.Meta(); meta.IsGitsWord() {
		m.keepRuns(u, meta.Runs.Placed(j.place, versionsOf(j.Inputs), m.moment(u)))
	}
}

func (m *Machine) keepRuns(u *Unit, runs proof.Runs) {
	if reflect.DeepEqual(runs, u.Meta().Runs) {
		return
	}
	u.book.UpdateMeta(func(meta *inventory.Meta) { meta.Runs = runs })
	m.do(Report{u.Name})
}

// objectsDigest is that of the render that has begun. One that only the store knows goes by its fingerprint.
func (u *Unit) objectsDigest() string {
	if meta := u.Meta(); u.syncing == nil || !meta.HasBegun(u.syncing) {
		return meta.Render
	}
	return u.syncing.ObjectsDigest()
}

func (m *Machine) healthOfRun(u *Unit) proof.Health {
	now, deadline := u.Health.Health.State, u.Deadline()
	isLate := !deadline.IsZero() && m.now.After(deadline)
	switch {
	case u.Health.Awaits == health.Watch && now != object.Healthy:
		return proof.Unseen
	case now == object.Degraded, now != object.Healthy && isLate:
		return proof.Degraded
	case now != object.Healthy:
		return proof.Interrupted
	case m.IsSuspended(u) || u.Health.HasPaused:
		// What keeps it healthy may be a fix by hand.
		return proof.Interrupted
	case u.Meta().IsProven():
		return proof.Healthy
	default:
		return proof.Unseen
	}
}

// Runs returns those of a unit as a report has them, and the newest commit of the agent's repository that it has reached.
func (m *Machine) Runs(u *Unit) (runs []proof.Run, reached string) {
	runs = u.Meta().Runs.Reported(m.moment(u))
	last := len(runs) - 1
	if last >= 0 && runs[last].End == proof.Running && m.healthOfRun(u) != proof.Healthy {
		runs[last].Since = time.Time{}
	}
	// With other data from the cluster a commit has another render, which the last run must not prove, even if it never gets one of its own.
	if last >= 0 && u.Change.isAgainFor(runs[last]) {
		runs = append(runs, proof.Run{From: u.Change.place, To: u.Change.place, Versions: runs[last].Versions})
	}
	return runs, u.Promotion.reached[proof.Home]
}

func (j *Job) isAgainFor(run proof.Run) bool {
	return j.IsOpen() && run.IsSound() && maps.Equal(j.place, run.To) && versionsOf(j.Inputs).Agree(run.Versions)
}

// noteRemoval starts the soak of a unit's absence.
func (m *Machine) noteRemoval(name string) {
	if !m.Fleet.IsOn() {
		return
	}
	removed := map[string]time.Time{}
	maps.Copy(removed, m.Fleet.Removed) // A record may share it.
	removed[name] = m.now.UTC().Truncate(time.Second)
	if len(removed) > fleet.MaxRemoved {
		delete(removed, slices.MinFunc(slices.Collect(maps.Keys(removed)), func(a, b string) int { return removed[a].Compare(removed[b]) }))
	}
	m.Fleet.Removed = removed
}
