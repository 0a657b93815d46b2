package promotion

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/sources"
)

// suggestion is an earlier commit that has been rendered.
type suggestion struct {
	proof.Proof
	content proof.Content
}

// findProved gives a unit the newest earlier commit that is a step forwards, and whose content is proved. Only a render tells that content.
func (p *Promoter) findProved(u *rollout.Unit, gate proof.Gate, files map[proof.Key]proof.Part) {
	own, present := p.of(u), u.Proved
	if present != nil && present.Content != nil {
		own.suggested = slices.DeleteFunc(own.suggested, func(s suggestion) bool { return s.Equal(present.Proof) })
		own.suggested = append(own.suggested[max(len(own.suggested)-maxSuggested, 0):], suggestion{present.Proof, present.Content})
	}
	for _, at := range gate.Suggestions(own.horizon, files) {
		isOfNewest := p.histories.IsAtLeast(at.Revisions, u.Newest.Revisions)
		if isOfNewest && !u.Newest.IsReady() {
			continue
		}
		if isOfNewest {
			at.Versions = withinRanges(u, at.Versions)
		}
		isPresent := present != nil && present.Proof.Equal(at)
		switch {
		case isOfNewest && p.isNewestItself(u, at), !isPresent && !p.isForwards(u, at), p.isRefuted(u, gate, at):
			continue
		case isPresent && present.IsReady() && present.Content != nil:
			own.passed = present
		case isPresent, present != nil && p.isStillWanted(present, at):
			// In a busy repository the proof moves on with each report, and no render would ever end.
		default:
			revision := at.Revisions[KeyOf(u.Spec.Feed())]
			u.Proved = &rollout.Candidate{Phase: rollout.Rendering, Snapshot: sources.Snapshot{Revision: revision}, Revisions: at.Revisions, Proof: at, Rerun: u.Meta().Rerun}
		}
		return
	}
	dropProved(u)
}

// maxSuggested bounds the renders whose content is remembered. It is more than a gate suggests at once.
const maxSuggested = 8 * proof.MaxRuns

func (p *Promoter) isRefuted(u *rollout.Unit, gate proof.Gate, at proof.Proof) bool {
	return slices.ContainsFunc(p.of(u).suggested, func(s suggestion) bool {
		return s.Equal(at) && gate.Judge(p.changeOf(u, s.content, at.Revisions, at.Revisions)).Awaited != ""
	})
}

// isNewestItself reports whether this cluster has seen that a suggestion gives the unit's newest render. Between two polls, git may have had another.
func (p *Promoter) isNewestItself(u *rollout.Unit, at proof.Proof) bool {
	for source, revision := range at.Revisions {
		if revision != u.Newest.Revisions[source] && !slices.Contains(p.tips[source], revision) {
			return false
		}
	}
	return at.Versions.Agree(VersionsOf(u.Newest.Inputs))
}

// isStillWanted reports whether a candidate that is being rendered may end before a newer proof is taken up.
func (p *Promoter) isStillWanted(present *rollout.Candidate, proved proof.Proof) bool {
	return present.Phase == rollout.Rendering && p.histories.IsAtLeast(proved.Revisions, present.Revisions) && maps.Equal(proved.Versions, present.Proof.Versions)
}

// dropProved spares one that has begun, since a render is finished whatever has closed since.
func dropProved(u *rollout.Unit) {
	c := u.Proved
	hasBegun := c != nil && c.Render != nil && u.Meta().HasBegun(c.Render)
	if !hasBegun {
		u.Proved = nil
	}
}

// isForwards keeps a report from taking a unit back. If it cannot be told, the unit waits for git's newest.
func (p *Promoter) isForwards(u *rollout.Unit, proved proof.Proof) bool {
	meta, histories := u.Meta(), p.histories
	if meta.Began == 0 {
		// A unit that comes back must not get what it had before it went.
		_, wasRemoved := p.Removed[u.Name]
		return u.Store == rollout.Sound && !wasRemoved
	}
	isBeyond, isKnown := true, false
	for _, passed := range []proof.Revisions{meta.Revisions, p.of(u).reached} {
		if passed == nil {
			continue
		}
		if !histories.IsAtLeast(proved.Revisions, passed) {
			return false
		}
		isBeyond, isKnown = isBeyond && !histories.IsAtLeast(passed, proved.Revisions), true
	}
	// Which commit of a remote base is the older shows when it is fetched.
	applied := PassedVersions(u)
	isUnfinished := !meta.IsGitsWord() && meta.Admitted == nil
	return isKnown && !proved.Versions.HasLowerChart(applied) && (isBeyond || !proved.Versions.Agree(applied) || isUnfinished)
}

var errNewerData = errors.New("it would be rendered with a ConfigMap or Secret of a later commit")

// unrenderedPeer names a unit that may yet be promoted to a commit, up to this unit's own,
// of which nothing is known here. An object that this unit has lost may have moved there.
func (p *Promoter) unrenderedPeer(u *rollout.Unit) string {
	own := cmp.Or(u.Proved, u.Newest).Revisions
	if !p.IsOn() || own == nil {
		return ""
	}
	for _, other := range p.state.Units() {
		unrendered := p.of(other).unrendered
		if unrendered == nil || other == u {
			continue
		}
		isPeer := p.state.RepositoryOf(other) == p.state.RepositoryOf(u) && other.Rules.User == u.Rules.User
		if isPeer && p.histories.IsAtLeast(own, unrendered) {
			return other.Name
		}
	}
	return ""
}

// unrenderedOf returns the oldest revisions that a unit may go to on its way to git's newest, and has no render of.
func (p *Promoter) unrenderedOf(u *rollout.Unit, gate proof.Gate, files map[proof.Key]proof.Part) proof.Revisions {
	passed := p.of(u).reached
	switch c := u.Proved; {
	case c == nil:
	case c.Phase == rollout.Unavailable || c.Phase == rollout.Retrying:
		return c.Revisions
	default:
		passed = c.Revisions
	}
	return gate.SoakingBetween(passed, u.Newest.Revisions, files)
}

// CheckData refuses a proved render that has read a ConfigMap or Secret which a later commit has changed.
func (p *Promoter) CheckData(u *rollout.Unit, read units.Inputs) error {
	if meta := u.Meta(); meta.Began != 0 && p.readsOtherManagedData(units.DecodeInputs(meta.Inputs), read) {
		return errNewerData
	}
	return nil
}

// LookAtPeers is for a unit that is about to sync. It is not done at each judgement, since it walks all units.
func (p *Promoter) LookAtPeers(u *rollout.Unit) {
	p.of(u).unrenderedPeer = p.unrenderedPeer(u)
}

// AwaitsPeer reports whether that has found one whose promotion may change the unit's removals.
func (p *Promoter) AwaitsPeer(u *rollout.Unit) bool { return p.of(u).unrenderedPeer != "" }

// NoteSync takes in the choice that a unit's sync is about to carry out. It keeps
// where the render comes from, so that no report takes the unit back from there.
func (p *Promoter) NoteSync(u *rollout.Unit, c rollout.Choice) {
	for _, candidate := range u.All() {
		if c.Render != nil && candidate.Render == c.Render && candidate.Content != nil {
			p.of(u).syncing = candidate
		}
	}
	if c.Admitted == nil || c.Render.Past {
		return
	}
	revisions := c.Admitted.Revisions
	var versions proof.Versions
	if revisions != nil {
		versions = VersionsOf(c.Admitted.Inputs)
	}
	p.state.Amend(u, func(meta *inventory.Meta) { meta.Revisions, meta.Versions = revisions, versions })
}

// Way implements rollout.Promotion.
func (p *Promoter) Way(u *rollout.Unit) desired.Way {
	own := p.of(u)
	way := desired.Way{PassedOver: own.passedOver, UnrenderedPeer: own.unrenderedPeer}
	// The unit will go to none of those commits, and may itself be waiting for one that keeps their objects.
	if u.Listing == rollout.Removed && own.passed == u.Newest {
		way.PassedOver = nil
	}
	if u.Proved != nil {
		way.Proved, way.IsRendering = u.Proved.Render, u.Proved.Phase == rollout.Rendering
	}
	return way
}
