package promotion

import (
	"maps"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// A cluster with a fleet keeps each unit's runs, which are what its reports prove.

// NoteSight says whether the agent can see how its cluster stands. It comes before each report.
func (p *Promoter) NoteSight(isInSight bool) {
	switch {
	case isInSight && p.isInSight:
		p.watch.Until = p.state.Now
	case isInSight:
		p.watch = p.watch.Resumed(p.state.Now)
	}
	if p.isInSight = isInSight; isInSight {
		p.noteAllRuns()
	}
}

// noteAllRuns takes declarers first, since their units can get no further than they have.
func (p *Promoter) noteAllRuns() {
	for _, u := range p.state.Units() {
		if len(u.Children) > 0 {
			p.NoteRun(u)
		}
	}
	for _, u := range p.state.Units() {
		p.NoteRun(u)
	}
}

func (p *Promoter) moment(u *rollout.Unit) proof.Moment {
	watch := p.watch
	if p.isInSight {
		watch.Until = p.state.Now
	}
	return proof.Moment{Now: p.state.Now.UTC(), Watch: watch, Reached: p.of(u).reached}
}

// NoteRun brings a unit's runs up to what its inventory and its health say.
func (p *Promoter) NoteRun(u *rollout.Unit) {
	meta := u.Meta()
	if !p.IsOn() && p.state.Branch.Followed != "" {
		p.state.Amend(u, func(meta *inventory.Meta) { meta.Runs, meta.Tags = nil, proof.TagRuns{} })
		return
	}
	if meta.Began == 0 || !p.IsOn() && meta.Runs == nil {
		return
	}
	runs, at := meta.Runs, p.moment(u)
	present, _ := runs.Present()
	switch {
	case present.Render == meta.Render:
	case u.Listing == rollout.Removed:
		runs = runs.Ended(at)
	case p.hasGoneBack(u):
		runs = runs.WentBack(meta.Render, at)
	default:
		runs = runs.Begun(meta.Render, p.objectsDigest(u), at)
	}
	health := p.healthOfRun(u, runs)
	p.keepRuns(u, runs.Observed(health, at))
	p.noteTags(u, health, at)
	p.noteReach(u)
}

func (p *Promoter) hasGoneBack(u *rollout.Unit) bool {
	meta := u.Meta()
	return meta.Rejected != nil || p.state.PinOf(u) != "" || meta.Admitted != nil
}

// placeRun tells the present run of a candidate that has given its render.
func (p *Promoter) placeRun(u *rollout.Unit, c *rollout.Candidate) {
	if meta := u.Meta(); meta.IsGitsWord() {
		p.keepRuns(u, meta.Runs.WithRevisions(c.Revisions, VersionsOf(c.Inputs), p.moment(u)))
	}
}

func (p *Promoter) keepRuns(u *rollout.Unit, runs proof.Runs) {
	p.state.Amend(u, func(meta *inventory.Meta) { meta.Runs = runs })
}

// objectsDigest is that of the render that has begun. One that only the store knows goes by its fingerprint.
func (p *Promoter) objectsDigest(u *rollout.Unit) string {
	if meta := u.Meta(); p.of(u).syncing == nil || !meta.HasBegun(p.of(u).syncing) {
		return meta.Render
	}
	return p.of(u).syncing.ObjectsDigest()
}

// healthOfRun counts a unit's children too, since they may rest on its objects.
func (p *Promoter) healthOfRun(u *rollout.Unit, runs proof.Runs) proof.Health {
	health := p.ownHealth(u)
	if health != proof.Healthy || u.Meta().Size == 0 {
		return health
	}
	present, _ := runs.Present()
	for _, child := range p.state.AwaitedChildren(u) {
		childs, isSoaking := p.healthOfRun(child, child.Meta().Runs), !present.Since.IsZero()
		switch {
		case isSoaking && child.Meta().BeganAt().After(present.Since):
			// It has been healthy with this render, and answers itself for what it has begun since.
		case childs == proof.Degraded:
			return proof.Degraded
		case !isSoaking && (childs != proof.Healthy || child.Newest.IsOpen() && !child.Result.Wait.IsForPeople()):
			health = proof.Unseen
		}
	}
	return health
}

// isTampered reports whether what keeps a unit healthy may be a fix by hand, or an object that its render lacks.
func (p *Promoter) isTampered(u *rollout.Unit) bool {
	return p.state.IsSuspended(u) || u.Health.HasPaused || u.Health.Token != ""
}

func (p *Promoter) ownHealth(u *rollout.Unit) proof.Health {
	now, deadline := u.Health.Health.State, u.Deadline()
	isLate := !deadline.IsZero() && p.state.Now.After(deadline)
	switch {
	case u.Health.Awaits == health.Watch && now != object.Healthy:
		return proof.Unseen
	case now == object.Degraded, now != object.Healthy && isLate:
		return proof.Degraded
	case now != object.Healthy:
		return proof.Interrupted
	case p.isTampered(u):
		return proof.Interrupted
	case u.Meta().IsProven():
		return proof.Healthy
	default:
		return proof.Unseen
	}
}

// Runs returns those of a unit as a report has them, and the newest commit of the agent's repository that it has reached.
func (p *Promoter) Runs(u *rollout.Unit) (runs []proof.Run, reached string) {
	runs = u.Meta().Runs.Reported(p.moment(u))
	last := len(runs) - 1
	if last >= 0 && runs[last].End == proof.Running && p.healthOfRun(u, u.Meta().Runs) != proof.Healthy {
		runs[last].Since = time.Time{}
	}
	// With other data from the cluster a commit has another render, which the last run must not prove, even if it never gets one of its own.
	if last >= 0 && isAgainFor(u.Newest, runs[last]) {
		runs = append(runs, proof.Run{From: u.Newest.Revisions, To: u.Newest.Revisions, Versions: runs[last].Versions})
	}
	return runs, p.of(u).reached[proof.Home]
}

func isAgainFor(c *rollout.Candidate, run proof.Run) bool {
	return c.IsOpen() && run.IsSound() && maps.Equal(c.Revisions, run.To) && VersionsOf(c.Inputs).Agree(run.Versions)
}
