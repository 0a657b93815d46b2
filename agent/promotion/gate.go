package promotion

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
)

// These two waits pass by themselves.
const (
	reportsAwaited = "the reports to be read"
	historyAwaited = "git's history to be read"
)

// Holds implements rollout.Promotion.
func (p *Promoter) Holds(u *rollout.Unit, c *rollout.Candidate) bool {
	return (u.Spec.Gate() != nil || p.IsRebuilding(u)) && p.of(u).passed != c
}

// IsFarEnough implements rollout.Promotion. What other clusters have yet to prove of a unit may come after the dependant's commit.
func (p *Promoter) IsFarEnough(u, dependant *rollout.Unit) bool {
	own := p.of(u)
	return own.awaited != "" && p.histories.IsAtLeast(own.reached, cmp.Or(dependant.Proved, dependant.Newest).Revisions)
}

// Needs are what a judgement lacks or rests on, for the caller to get or to watch.
type Needs struct {
	// Reports is set if the other clusters' must be read, and Polls are the feeds whose history must.
	Reports bool
	Polls   []units.Feed
	// Unit is one of this cluster that must get further first, if any.
	Unit string
	// Restoration is set once, when a unit of a rebuilt cluster has its render again.
	Restoration *Restoration
}

// Judge holds a unit's newest render against the reports. If that may not pass, it gives the unit an earlier one that may.
func (p *Promoter) Judge(u *rollout.Unit) (needs Needs) {
	own := p.of(u)
	own.awaited, own.stopped, own.passed, own.behind, own.unrendered = "", nil, nil, "", nil
	if p.IsOn() {
		p.known[ownSubject(u).Key()] = true
	}
	if own.came == "" && u.Meta().Began == 0 {
		own.came = p.followed[proof.Home]
	}
	if p.lookUp(u); p.IsRebuilding(u) {
		if p.rebuild(u, &needs); needs.Restoration == nil {
			return needs
		}
	}
	if u.Spec.Gate() == nil || u.Newest.IsDone() || u.Newest.Past {
		u.Proved, own.passedOver, own.lastSeen, own.suggested = nil, nil, nil, nil
		return needs
	}
	if newest := u.Newest.Render; newest != nil && newest != own.lastSeen {
		own.passedOver, own.lastSeen = newest.Dropped(own.lastSeen, own.passedOver), newest
	}
	if u.Newest.IsReady() && p.isOfThisClusterAlone(u) {
		p.pass(u)
		return needs
	}
	gate, lack := p.gateOf(u, &needs)
	// The change may also have come before the fleet did.
	if u.Newest.Phase != rollout.Unread && (u.Newest.Revisions == nil || p.isOffHistory(u)) {
		u.Newest.Revisions = p.NewestRevisions(u)
	}
	switch {
	case lack != "" || u.Newest.Revisions == nil:
		own.awaited = cmp.Or(lack, "git to be read")
		dropProved(u)
	case u.Listing != rollout.Removed:
		p.weigh(u, gate)
	default:
		if u.Proved, own.awaited = nil, gate.JudgeRemoval(u.Newest.Revisions).Awaited; own.awaited == "" {
			needs.Unit = p.weighSuccessors(u)
		}
	}
	// A render that has begun is finished, whatever has closed since.
	if c := u.Proved; c.IsReady() && u.Meta().HasBegun(c.Render) {
		own.passed = c
	}
	needs.Unit = cmp.Or(needs.Unit, own.behind)
	return needs
}

// weighSuccessors makes one step of a removal and the units that its commit adds. It names one of those that is not proved yet.
// After a restart that commit is not known, and every new unit counts.
func (p *Promoter) weighSuccessors(removed *rollout.Unit) string {
	for _, u := range p.state.Units() {
		came := cmp.Or(p.of(u).came, p.followed[proof.Home])
		isWaiting := u.Listing != rollout.Removed && u.Spec.Gate() != nil && u.Meta().Began == 0 && !u.Newest.IsDone() && p.of(u).passed == nil
		if isWaiting && came == removed.Newest.Revisions[proof.Home] {
			removed.Proved, p.of(removed).awaited = nil, "unit "+u.Name+", which is new and may take its place"
			return u.Name
		}
	}
	p.pass(removed)
	return ""
}

func (p *Promoter) pass(u *rollout.Unit) { p.of(u).passed, u.Proved = u.Newest, nil }

// isOffHistory reports whether a forced push has taken away the commit at which a change came.
func (p *Promoter) isOffHistory(u *rollout.Unit) bool {
	for source, newest := range p.NewestRevisions(u) {
		if history := p.histories[source]; history[newest] != 0 && history[u.Newest.Revisions[source]] == 0 {
			return true
		}
	}
	return false
}

// weigh holds what a unit's newest render brings against the reports, and looks for an earlier one if that has to wait.
func (p *Promoter) weigh(u *rollout.Unit, gate proof.Gate) {
	own, newest := p.of(u), u.Newest
	own.horizon, own.behind = p.horizonOf(u)
	change := p.changeOf(u, newest.Content, newest.Revisions, own.horizon)
	isWithinHorizon := p.histories.IsAtLeast(own.horizon, newest.Revisions)
	if !isWithinHorizon {
		change.To = p.NewestRevisions(u)
	}
	verdict := gate.Judge(change)
	switch {
	case own.behind != "" && !isWithinHorizon:
		own.awaited = "unit " + own.behind + ", which goes first"
	case verdict.Awaited != "":
		own.awaited = verdict.Awaited
	case newest.IsReady() && newest.Content != nil && isWithinHorizon:
		p.pass(u)
		return
	case newest.IsReady():
		own.awaited = "git to be read"
	}
	if verdict.IsStopped {
		own.stopped = append(own.stopped, newest)
	}
	files := change.Known.Keys()
	if newest.Content != nil {
		files = newest.Content.Keys()
	}
	p.findProved(u, gate, files)
	own.unrendered = p.unrenderedOf(u, gate, files)
}

func (p *Promoter) changeOf(u *rollout.Unit, content proof.Content, from, to proof.Revisions) proof.Change {
	timeline := u.Meta().Timeline
	change := proof.Change{Content: content, Known: timeline.Known(), IsFirst: timeline.Present().Inputs == "", From: from, To: to}
	if !change.IsFirst {
		return change
	}
	maps.Copy(change.Known, appliedTags(u))
	// The tags of a unit that is renamed are not new to its objects.
	for _, other := range p.state.Units() {
		if other.Listing == rollout.Removed && other.Spec.Path == u.Spec.Path && other.Spec.Namespace == u.Spec.Namespace {
			maps.Copy(change.Known, other.Meta().Timeline.Known().Tags())
		}
	}
	return change
}

// gateOf returns a unit's gate as the reports stand, or what is lacking for one.
func (p *Promoter) gateOf(u *rollout.Unit, needs *Needs) (gate proof.Gate, lack string) {
	after := u.Spec.Gate()
	switch {
	case !p.IsOn():
		return gate, "reports, but holdfast.yaml has no fleet"
	case p.Heard.Failure != "":
		return gate, "reports: " + p.Heard.Failure
	case !p.Heard.Covers(after.Clusters):
		needs.Reports = true
		return gate, reportsAwaited
	}
	if lack := p.lackOfHistory(u, needs); lack != "" {
		return gate, lack
	}
	witnesses, unmatched := p.Heard.Witnesses(after.Clusters, p.state.Branch.Cluster, p.subjectOf(u))
	if unmatched != "" {
		return gate, unmatched + ": no other cluster of that name has reported"
	}
	return proof.Gate{Witnesses: witnesses, Quorum: after.Quorum.Of(len(witnesses)), Soak: time.Duration(after.Soak), Histories: p.histories, Tips: p.tips}, ""
}

// horizonOf returns the newest revisions that a unit may go to: none beyond the units that go before it.
func (p *Promoter) horizonOf(u *rollout.Unit) (horizon proof.Revisions, behind string) {
	first := p.state.Declarers(u)
	for _, other := range p.state.Dependencies(u) {
		if other.Spec.Gate() != nil && other.Newest.IsOpen() && p.state.PinOf(other) == "" && !other.HasGivenUpBefore(u) {
			first = append(first, other)
		}
	}
	return p.limit(p.NewestRevisions(u), first, p.aimed)
}

// Behind names the unit of this cluster that keeps one from going further, if any. hasMoved
// is set if news of other units has changed that since the unit was judged.
func (p *Promoter) Behind(u *rollout.Unit) (other string, hasMoved bool) {
	own := p.of(u)
	if own.behind == "" {
		return "", false
	}
	horizon, behind := p.horizonOf(u)
	return own.behind, behind != own.behind || !maps.Equal(horizon, own.horizon)
}

// Awaited says what a unit's newest render waits for, if anything. It completes "waits for".
func (p *Promoter) Awaited(u *rollout.Unit) string { return p.of(u).awaited }

// IsStopped reports whether they have found a candidate bad.
func (p *Promoter) IsStopped(u *rollout.Unit, c *rollout.Candidate) bool {
	return slices.Contains(p.of(u).stopped, c)
}

// AwaitsReading reports whether that is only a reading that is under way.
func (p *Promoter) AwaitsReading(u *rollout.Unit) bool {
	return p.Awaited(u) == reportsAwaited || p.Awaited(u) == historyAwaited
}
