package promotion

import (
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// A render depends on a commit of the agent's repository, and on one of each other source that
// has its files or its declaration. Clusters compare their renders by those revisions.

// KeyOf returns what Revisions call a feed.
func KeyOf(feed units.Feed) string {
	if feed.IsOwn() {
		return proof.Home
	}
	return proof.SourceKey(feed.URL, "", feed.Ref)
}

// KeyOfRemote returns what versions call a remote. A chart is the same whatever range a cluster allows it.
func KeyOfRemote(remote render.Remote) string {
	if sources.Kind(remote.Kind) == sources.Chart {
		return proof.SourceKey(remote.URL, remote.Chart, "")
	}
	return proof.SourceKey(remote.URL, "", remote.Ref)
}

// VersionsOf returns those of the charts and remotes that a render has fetched.
func VersionsOf(inputs units.Inputs) (versions proof.Versions) {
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

// NewestRevisions returns what git has now for a unit, or nil in a cluster that has no use for that.
func (p *Promoter) NewestRevisions(u *rollout.Unit) proof.Revisions {
	if !p.IsOn() {
		return nil
	}
	at := p.followed
	for _, one := range append(p.state.Declarers(u), u) {
		if one.HasOwnFeed() {
			at = at.With(KeyOf(one.Spec.Feed()), one.Source.Latest.Revision)
		}
	}
	return at
}

// progress says how far a unit has got: all the way, or else to some revisions, which are nil if they are not known.
type progress func(*rollout.Unit) (at proof.Revisions, isAllTheWay bool)

// applied is the progress of what a unit has in the cluster.
func (p *Promoter) applied(u *rollout.Unit) (proof.Revisions, bool) {
	return p.of(u).reached, p.isAtNewest(u)
}

// aimed is the progress of its target. To wait for more would be to wait for ever, when it needs an object from the unit that waits.
func (p *Promoter) aimed(u *rollout.Unit) (proof.Revisions, bool) {
	target, proved := p.state.Choose(u).Target.Render, u.Proved
	switch {
	case target == nil || target.Past:
		return p.applied(u)
	case target == u.Newest.Render:
		return nil, true
	case proved != nil && target == proved.Render:
		return proved.Revisions, false
	default:
		return p.applied(u)
	}
}

// limit lowers revisions to how far some units have got. It returns the last unit
// that has lowered them, and none if that is not known of one of them.
func (p *Promoter) limit(at proof.Revisions, units []*rollout.Unit, of progress) (limited proof.Revisions, by string) {
	newest := at
	for _, other := range units {
		reached, isAllTheWay := of(other)
		if isAllTheWay {
			continue
		}
		if reached == nil {
			return nil, other.Name
		}
		for source, theirs := range reached {
			own, isShared := at[source]
			switch history := p.histories[source]; {
			case !isShared || own == theirs:
			case own == newest[source], history[theirs] < history[own]:
				at, by = at.With(source, theirs), other.Name
			case history[own] == 0:
				return nil, other.Name
			}
		}
	}
	return at, by
}

// isAtNewest reports whether a unit has applied all that its own settings and files ask for.
func (p *Promoter) isAtNewest(u *rollout.Unit) bool {
	return u.Newest.IsDone() && u.Meta().Rejected == nil && p.state.PinOf(u) == "" && u.HasSnapshot()
}

// noteReach moves on the newest revisions that are known to give the render that a unit has.
func (p *Promoter) noteReach(u *rollout.Unit) {
	c := p.appliedCandidate(u)
	if c == nil || !p.IsOn() || p.state.Branch.Phase != rollout.Following {
		return
	}
	if c.Revisions == nil {
		c.Revisions = p.NewestRevisions(u)
	}
	reached := c.Revisions
	if c == u.Newest {
		// Until its declarers have applied a commit, that may have other settings for it.
		var behind string
		reached, behind = p.limit(p.NewestRevisions(u), p.state.Declarers(u), p.applied)
		if behind != "" && !p.histories.IsAtLeast(reached, c.Revisions) {
			return
		}
	}
	if reached.IsKnown() {
		p.placeRun(u, c)
		p.of(u).reached = reached
	}
}

// appliedCandidate returns the candidate whose render the unit has by way of its gates, if any.
func (p *Promoter) appliedCandidate(u *rollout.Unit) *rollout.Candidate {
	proved := u.Proved
	switch {
	case u.Listing == rollout.Removed:
		return nil
	case p.isAtNewest(u):
		return u.Newest
	case proved != nil && proved.IsDone() && u.Meta().Rejected == nil && p.state.PinOf(u) == "":
		return proved
	default:
		return nil
	}
}

// storedRevisions returns revisions that are known to give the render in a unit's store, if any are.
func storedRevisions(u *rollout.Unit) proof.Revisions {
	meta := u.Meta()
	present := meta.Timeline.Present()
	switch {
	case !meta.IsGitsWord():
		return nil
	case meta.Timeline.Runs != nil && present.Render != meta.Render:
		// The agent ended before it saved the new run. The old one must not end at the commit that replaced it.
		return nil
	case !u.HasSource() && !u.Spec.IsDeclared():
		return proof.Revisions{proof.Home: meta.Revision}
	case present.Render == meta.Render:
		return present.From
	default:
		return nil
	}
}
