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
	return u.Spec.Gate() != nil && p.of(u).passed != c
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
}

// Judge holds a unit's newest render against the reports. If that may not pass, it gives the unit an earlier one that may.
func (p *Promoter) Judge(u *rollout.Unit) (needs Needs) {
	own := p.of(u)
	own.awaited, own.stopped, own.passed, own.behind, own.unrendered = "", nil, nil, "", nil
	p.known[ownSubject(u).Key()] = true
	if own.came == "" && u.Meta().Began == 0 {
		own.came = p.followed[proof.Home]
	}
	if u.Spec.Gate() == nil {
		own.unshared = ""
	}
	if u.Spec.Gate() == nil || u.Newest.IsDone() || u.Newest.Past {
		u.Proved, own.passedOver, own.lastSeen, own.tags = nil, nil, nil, nil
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
	own.unshared = unshared(u, gate)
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
	case !gate.ProvesRemoval(u.Newest.Revisions):
		u.Proved, own.awaited = nil, gate.ExplainRemoval(u.Newest.Revisions)
	default:
		needs.Unit = p.weighSuccessors(u)
	}
	p.weighProved(u, gate)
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

// weighProved lets an earlier commit pass once its render is known, unless that has tags that have not soaked.
func (p *Promoter) weighProved(u *rollout.Unit, gate proof.Gate) {
	c := u.Proved
	if c.IsReady() && (u.Meta().HasBegun(c.Render) || p.weighTags(u, c, gate) == "") {
		p.of(u).passed = c
	}
}

// weighTags completes "waits for", unless a candidate's new tags have soaked.
func (p *Promoter) weighTags(u *rollout.Unit, c *rollout.Candidate, gate proof.Gate) string {
	awaited, isStopped := gate.ExplainTags(p.newTags(u, c))
	if isStopped {
		p.of(u).stopped = append(p.of(u).stopped, c)
	}
	return awaited
}

// isRenderedAt reports whether this cluster has seen that some revisions give the unit's newest render. Between two polls, git may have had another.
func (p *Promoter) isRenderedAt(u *rollout.Unit, at proof.Revisions) bool {
	newest := p.NewestRevisions(u)
	for source, revision := range at {
		isFollowed := source == proof.Home && slices.Contains(p.Seen, revision)
		if !isFollowed && revision != u.Newest.Revisions[source] && revision != newest[source] {
			return false
		}
	}
	return true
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

// weigh compares the newest revisions that a quorum has soaked with those of the unit's newest render.
func (p *Promoter) weigh(u *rollout.Unit, gate proof.Gate) {
	own := p.of(u)
	own.horizon, own.behind = p.horizonOf(u)
	wanted := proof.Proof{Revisions: u.Newest.Revisions, Versions: VersionsOf(u.Newest.Inputs)}
	soaked, isFound := gate.Newest(own.horizon)
	isFarEnough := isFound && p.histories.IsAtLeast(soaked.Revisions, wanted.Revisions)
	if isFarEnough {
		soaked.Versions = withinRanges(u, soaked.Versions)
	}
	switch {
	case isFarEnough && !u.Newest.IsReady():
		return // Its versions are not known yet, or it cannot be rendered.
	case isFarEnough && soaked.Versions.Agree(wanted.Versions) && p.isRenderedAt(u, soaked.Revisions):
		if own.awaited = p.weighTags(u, u.Newest, gate); own.awaited == "" {
			p.pass(u)
		} else {
			dropProved(u)
		}
		return
	case isFound:
		p.offerProved(u, soaked)
	default:
		dropProved(u)
	}
	for _, fact := range u.Newest.Inputs.Render.Facts {
		if isFixed(fact) {
			delete(wanted.Versions, KeyOfRemote(fact.Remote))
		}
	}
	own.awaited, own.unrendered = gate.Explain(wanted), p.unrenderedOf(u, gate)
	if gate.IsStopped(wanted) {
		own.stopped = append(own.stopped, u.Newest)
	}
	if own.behind != "" && !p.histories.IsAtLeast(own.horizon, wanted.Revisions) {
		own.awaited = "unit " + own.behind + ", which goes first"
	}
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
	return proof.Gate{Witnesses: witnesses, Quorum: after.Quorum.Of(len(witnesses)), Soak: time.Duration(after.Soak), Histories: p.histories}, ""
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

// Unshared returns a URL of the unit that the other clusters prove nothing of, if any.
func (p *Promoter) Unshared(u *rollout.Unit) string { return p.of(u).unshared }
