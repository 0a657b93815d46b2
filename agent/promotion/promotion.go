// Package promotion lets a change reach this cluster only after other clusters have proved it. To a
// rollout it is one gate and the source of one candidate. It also keeps the timelines with which this
// cluster proves its own renders to others. It does no I/O.
package promotion

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/object"
)

// Promoter is how the agent stands with other clusters. Like the state that it reads, it is not safe for concurrent use.
type Promoter struct {
	Settings config.Fleet
	// URL is that of the reports without credentials, which the record keeps until git has been read.
	URL string
	// Heard is the last reading of the reports that gates name.
	Heard fleet.Reading
	// PushFailure says why this cluster's own report is not out, if so.
	PushFailure string
	// Removed says when the latest units went.
	Removed map[string]time.Time
	// Stamped is the watch as of the last report, which is what a restart goes on from.
	Stamped proof.Watch

	Memory MemoryState

	// last is the cluster's own report from before this start. agentsHolds are its agent's, until they are restored.
	last        Recollection
	agentsHolds inventory.Holds
	// hadHolds is set if anything was held or rolled back in it.
	hadHolds bool

	state *rollout.State
	// isManaged reports whether some unit applies an object, and namespace is the agent's own.
	isManaged func(object.ID) bool
	namespace string

	watch     proof.Watch
	isInSight bool
	// followed has the revision of the agent's repository alone, which most units share.
	followed proof.Revisions
	// histories are kept for the sources of units with a gate or with merged pins. failures say why one is lacking.
	histories proof.Histories
	failures  map[string]string
	// tips are the latest revisions that polls have found of those sources, newest first.
	tips  map[string][]string
	units map[string]*standing
	// Gone has what the latest removed units have proved, for a cluster that is still at a commit which has them.
	Gone []fleet.Gone
	// known has the units' Subjects, by their keys.
	known map[string]bool
}

// standing is how one unit stands with the clusters that go before it.
type standing struct {
	// awaited says what git's newest waits for, if anything. It completes "waits for".
	awaited string
	// stopped are the candidates that they have found bad.
	stopped []*rollout.Candidate
	// passed is the candidate that may pass, if any: the newest or the proved one.
	passed *rollout.Candidate
	// suggested has the Content of the earlier commits that have been rendered.
	suggested []suggestion
	// came is the commit at which a unit that has nothing applied was first seen.
	came string
	// reached are the newest revisions that are known to give the applied render.
	reached proof.Revisions
	// behind is a unit of this cluster that keeps it from getting beyond horizon.
	behind  string
	horizon proof.Revisions
	// unrendered are revisions that it may yet go to, and has no render of. unrenderedPeer has such that bear on this unit.
	unrendered     proof.Revisions
	unrenderedPeer string
	// passedOver has the objects of renders that were never applied, and lastSeen is the latest of those.
	passedOver, lastSeen *desired.Render
	// syncing is the candidate of the latest sync that had one.
	syncing *rollout.Candidate
	// memory is set until the unit is as the cluster's last report has it.
	memory      *fleet.Memory
	wasLookedUp bool
	// lostChildAt is when the last of the units that it had declared was removed.
	lostChildAt time.Time
	// last is the Timeline of a removed unit, as it was when git dropped that.
	last *proof.Timeline
}

// New returns the Promoter of a state, and makes it that state's gate.
func New(state *rollout.State, namespace string, isManaged func(object.ID) bool) *Promoter {
	p := &Promoter{state: state, namespace: namespace, isManaged: isManaged, histories: proof.Histories{}, failures: map[string]string{}, tips: map[string][]string{}, units: map[string]*standing{}, known: map[string]bool{}}
	state.Promotion = p
	return p
}

// Resume goes on from what the agent's record has kept.
func (p *Promoter) Resume(kept record.Fleet) {
	p.URL, p.Removed = kept.URL, kept.Removed
	p.watch, p.Stamped = kept.Watch, kept.Watch
}

// IsOn reports whether the agent has a repository for reports.
func (p *Promoter) IsOn() bool { return p.Settings.URL != "" }

func (p *Promoter) of(u *rollout.Unit) *standing { return p.units[u.Name] }

// Add takes in a new unit, with what its store says.
func (p *Promoter) Add(u *rollout.Unit) { p.units[u.Name] = &standing{reached: storedRevisions(u)} }

// Remove forgets a unit, and starts the soak of its absence.
func (p *Promoter) Remove(u *rollout.Unit) {
	own, last := ownSubject(u), p.of(u).last
	if parent := p.state.Parent(u); parent != nil {
		p.of(parent).lostChildAt = p.state.Now
	}
	delete(p.units, u.Name)
	delete(p.known, own.Key())
	if !p.IsOn() {
		return
	}
	if last != nil {
		p.Gone = append(slices.Clone(p.Gone[max(len(p.Gone)+1-fleet.MaxGone, 0):]), fleet.Gone{Name: own.Name, Origin: own.Origin, Timeline: *last})
	}
	removed := map[string]time.Time{}
	maps.Copy(removed, p.Removed) // A record may share it.
	now := p.state.Now.UTC().Truncate(time.Second)
	removed[u.Name], removed[own.Key()] = now, now
	for len(removed) > fleet.MaxRemoved {
		delete(removed, slices.MinFunc(slices.Collect(maps.Keys(removed)), func(a, b string) int { return removed[a].Compare(removed[b]) }))
	}
	p.Removed = removed
}

// Follow takes in a commit of the agent's repository, before any unit hears of it. It reports whether the fleet is another.
func (p *Promoter) Follow(next units.Commit) (isOtherFleet bool) {
	if p.IsOn() {
		p.noteAllRuns()
	}
	if isOtherFleet = p.Settings != next.Fleet; isOtherFleet {
		p.Settings, p.Heard, p.PushFailure = next.Fleet, fleet.Reading{}, ""
	}
	p.URL = address.Redact(next.Fleet.URL)
	p.followed = proof.Revisions{proof.Home: next.Revision}
	if p.noteTip(proof.Home, next.Revision); p.state.Branch.Pin != "" {
		delete(p.tips, proof.Home)
	}
	return isOtherFleet
}

func (p *Promoter) noteTip(source, revision string) {
	others := slices.DeleteFunc(slices.Clone(p.tips[source]), func(tip string) bool { return tip == revision })
	p.tips[source] = append([]string{revision}, others[:min(len(others), fleet.MaxSeen-1)]...)
}

// Seen returns the latest commits that were followed, newest first.
func (p *Promoter) Seen() []string { return p.tips[proof.Home] }

// NotePush takes in the end of an attempt to push this cluster's report.
func (p *Promoter) NotePush(failure string) { p.PushFailure, p.Stamped = failure, p.watch }

// Upstreams returns the names and globs of all clusters that gates name.
func (p *Promoter) Upstreams() (globs []string) {
	for _, u := range p.state.Units() {
		if gate := u.Spec.Gate(); gate != nil {
			globs = append(globs, gate.Clusters...)
		}
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}
