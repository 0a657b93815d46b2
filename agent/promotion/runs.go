package promotion

import (
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// A cluster with a fleet keeps each unit's Timeline, which is what its reports prove.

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
		p.forgetIfDone()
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

// NoteRun brings a unit's Timeline up to what its inventory and its health say.
func (p *Promoter) NoteRun(u *rollout.Unit) {
	meta := u.Meta()
	if !p.IsOn() && p.state.Branch.Followed != "" {
		p.state.Amend(u, func(meta *inventory.Meta) { meta.Timeline, meta.Offers, meta.Running = proof.Timeline{}, nil, nil })
		return
	}
	if !p.IsOn() && meta.Timeline.Runs == nil {
		return
	}
	if own := p.of(u); u.Listing != rollout.Removed {
		own.last = nil
	} else if own.last == nil && meta.Timeline.Runs != nil {
		own.last = new(meta.Timeline.Reported(p.moment(u)))
	}
	if meta.Began != 0 {
		p.noteContent(u)
		p.keep(u, u.Meta().Timeline.Observed(p.healthOfRun(u), p.moment(u)))
		p.noteReach(u)
	}
	if meta.Began != 0 && u.Listing != rollout.Removed {
		p.noteOffers(u)
	}
}

func (p *Promoter) keep(u *rollout.Unit, timeline proof.Timeline) {
	p.state.Amend(u, func(meta *inventory.Meta) { meta.Timeline = timeline })
}

// noteContent tells the Timeline of the render that has begun, as far as its parts are known.
func (p *Promoter) noteContent(u *rollout.Unit) {
	meta, at := u.Meta(), p.moment(u)
	timeline, present := meta.Timeline, meta.Timeline.Present()
	id, content := proof.Identity{Render: meta.Render, Objects: meta.Render}, proof.Content(nil)
	c := p.begunCandidate(u)
	switch {
	case c != nil && c.Render != nil:
		id.Objects, id.Inputs, content = c.Render.ObjectsDigest(), digestOf(c.Inputs), c.Content
	case c != nil && present.Render == meta.Render:
		id.Objects, id.Inputs, content = present.Objects, digestOf(c.Inputs), c.Content
	case c != nil:
		id.Inputs, content = digestOf(c.Inputs), c.Content
	case present.Render == meta.Render:
		return
	default:
		content = appliedTags(u)
		if earlier, isKnown := timeline.LastOf(meta.Render); isKnown {
			id, content = earlier.Identity, withWords(timeline.ContentOf(earlier), content)
		}
	}
	if id == present.Identity {
		return
	}
	if p.hasGoneBack(u) {
		timeline = timeline.WentBack(meta.Render, at)
	}
	timeline, running := timeline.Begun(id, content, at), tagsIn(content)
	p.state.Amend(u, func(meta *inventory.Meta) { meta.Timeline, meta.Running = timeline, running })
}

// begunCandidate returns the one whose render has begun, if its Content is known.
func (p *Promoter) begunCandidate(u *rollout.Unit) *rollout.Candidate {
	switch c := p.of(u).syncing; {
	case p.isAtNewest(u) && u.Newest.Content != nil:
		return u.Newest
	case c != nil && c.Content != nil && u.Meta().HasBegun(c.Render):
		return c
	default:
		return nil
	}
}

func withWords(content, words proof.Content) proof.Content {
	for part := range content {
		content[part] = words[part]
	}
	return content
}

// tagsIn returns the words for the images and charts that people would look for.
func tagsIn(content proof.Content) (all []string) {
	for _, words := range content {
		if strings.HasPrefix(words, "image ") || strings.HasPrefix(words, "chart ") && !strings.Contains(words, ofDigest) {
			all = append(all, words)
		}
	}
	slices.Sort(all)
	return all[:min(len(all), fleet.MaxRunning)]
}

func (p *Promoter) hasGoneBack(u *rollout.Unit) bool {
	meta := u.Meta()
	return meta.Rejected != nil || p.state.PinOf(u) != "" || meta.Admitted != nil && meta.Past
}

// placeRun tells the present run of a candidate that has given its render.
func (p *Promoter) placeRun(u *rollout.Unit, c *rollout.Candidate) {
	if meta := u.Meta(); meta.IsGitsWord() {
		p.keep(u, meta.Timeline.Placed(c.Revisions, VersionsOf(c.Inputs), c.Render != nil, p.moment(u)))
	}
}

func (p *Promoter) noteOffers(u *rollout.Unit) {
	meta := u.Meta()
	offers, applied := meta.Offers, meta.Timeline.Present().Objects
	if offers == nil && meta.Revision != "" {
		offers = offers.With(meta.Revision, applied)
	}
	switch c := u.Newest; {
	case c.Past:
	case c.Render != nil:
		offers = offers.With(c.Render.Revision, c.Render.ObjectsDigest())
	case c.Phase == rollout.Broken:
		offers = offers.With(u.Attempted, "none")
	}
	switch {
	case meta.IsProven():
		offers = offers.Reached(applied, proof.WasHealthy)
	case meta.Whole:
		offers = offers.Reached(applied, proof.WasApplied)
	}
	p.state.Amend(u, func(meta *inventory.Meta) { meta.Offers = offers })
}

// healthOfRun counts a unit's children too, since they may rest on its objects.
func (p *Promoter) healthOfRun(u *rollout.Unit) proof.Health {
	health := p.ownHealth(u)
	switch {
	case health == proof.Healthy && p.awaitsSuccessor(u):
		return proof.Unseen
	case health != proof.Healthy || u.Meta().Size == 0:
		return health
	}
	since := u.Meta().Timeline.Since
	for _, child := range p.state.AwaitedChildren(u) {
		childs, isSoaking := p.healthOfRun(child), !since.IsZero()
		switch {
		case isSoaking && child.Meta().BeganAt().After(since):
			// It has been healthy with this render, and answers itself for what it has begun since.
		case childs == proof.Degraded:
			return proof.Degraded
		case !isSoaking && (childs != proof.Healthy || child.Newest.IsOpen() && !child.Result.Wait.IsForPeople()):
			health = proof.Unseen
		}
	}
	return health
}

// awaitsSuccessor makes one step of a render that drops a declaration and adds another. Its soak begins once the new unit has been healthy.
func (p *Promoter) awaitsSuccessor(u *rollout.Unit) bool {
	meta := u.Meta()
	if !meta.Timeline.Since.IsZero() || len(u.Children) == 0 {
		return false
	}
	hasDropped, hasUnproved := p.of(u).lostChildAt.After(meta.BeganAt()), false
	for _, name := range u.Children {
		switch child := p.state.Unit(name); {
		case child == nil:
		case child.Listing == rollout.Removed:
			hasDropped = true
		case child.Meta().HealthyRender == "" && !child.Spec.Origin.Suspended:
			hasUnproved = hasUnproved || child.Meta().Began == 0 || child.Meta().Began >= meta.Began
		}
	}
	return hasDropped && hasUnproved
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

// Testimony returns what a report proves of a unit.
func (p *Promoter) Testimony(u *rollout.Unit) fleet.Testimony {
	timeline := u.Meta().Timeline
	t := fleet.Testimony{Timeline: timeline.Reported(p.moment(u)), IsWell: !timeline.Since.IsZero() && p.healthOfRun(u) == proof.Healthy}
	if c := u.Newest; c.IsOpen() && !c.Past && u.Listing != rollout.Removed {
		// Until its declarers have applied a commit, that may have other settings for it.
		to, _ := p.limit(p.NewestRevisions(u), p.state.Declarers(u), p.applied)
		if c.Revisions.IsKnown() && to.IsKnown() && (maps.Equal(to, p.NewestRevisions(u)) || p.histories.IsAtLeast(to, c.Revisions)) {
			t.Pending = &proof.Pending{From: c.Revisions, To: to, Parts: timeline.Listed(c.Content)}
		}
	}
	return t
}

// Reached returns the newest commit of the agent's repository that is known to give what a unit has applied.
func (p *Promoter) Reached(u *rollout.Unit) string { return p.of(u).reached[proof.Home] }
