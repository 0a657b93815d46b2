package lifecycle

import (
	"cmp"
	"maps"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Promotion is how a unit stands with the clusters that go before it.
type Promotion struct {
	// Interim is an earlier commit than git's newest, which they have proved.
	Interim *Job
	// Awaited says what git's newest waits for, if anything. It completes "waits for".
	Awaited string
	// Unshared is a source or a chart of the unit that they have by another URL or ref, and so prove nothing of.
	Unshared string

	// proved is the Change, if that may pass.
	proved *Job
	// reached is the newest place that is known to give the applied render.
	reached proof.Place
	// behind is a unit of this cluster that keeps it from getting beyond horizon.
	behind  string
	horizon proof.Place
	// unrendered is a place that it may yet go to, and has no render of. unrenderedSibling has one that bears on this unit.
	unrendered        proof.Place
	unrenderedSibling string
	// passedOver has the objects of renders that were never applied, and lastSeen is the latest of those.
	passedOver, lastSeen *desired.Render
}

// isProved reports whether other clusters are no reason to hold git's newest render.
func (u *Unit) isProved() bool {
	return u.Spec.Gate() == nil || u.Change.Render.Past || u.Promotion.proved == u.Change
}

// judge holds a unit's change against the reports, and finds an earlier one that may pass if that may not.
func (m *Machine) judge(u *Unit) {
	p, before := &u.Promotion, u.Promotion
	p.Awaited, p.proved, p.behind, p.unrendered = "", nil, "", nil
	if u.Spec.Gate() == nil {
		p.Unshared = ""
	}
	if u.Spec.Gate() == nil || u.Change.isDone() || u.Change.past {
		p.Interim, p.passedOver, p.lastSeen = nil, nil, nil
		return
	}
	p.notePassedOver(u.Change.Render)
	m.weigh(u)
	if p.Interim != before.Interim && before.Interim.needsRender() && u.Work.IsRunning() {
		m.do(CancelRender{u.Name})
	}
	if p.proved != before.proved || p.Interim != before.Interim {
		m.demand(u)
	}
	if p.Awaited != before.Awaited {
		m.do(Report{u.Name})
	}
}

func (p *Promotion) notePassedOver(newest *desired.Render) {
	if newest != nil && newest != p.lastSeen {
		p.passedOver, p.lastSeen = newest.Dropped(p.lastSeen, p.passedOver), newest
	}
}

// isOffLine reports whether a forced push has taken away the commit at which a change came.
func (m *Machine) isOffLine(u *Unit) bool {
	for source, newest := range m.newestPlace(u) {
		if line := m.Fleet.lines[source]; line[newest] != 0 && line[u.Change.place[source]] == 0 {
			return true
		}
	}
	return false
}

// placeAfresh is for the end of an outage. The commits that were missed may have given another render, and it may be that which was proved.
func (m *Machine) placeAfresh(u *Unit) {
	isWaiting := u.Promotion.Awaited != "" && u.Listing == Listed && u.HasSnapshot()
	if isWaiting && u.Change.snapshot.Revision != u.Source.Latest.Revision {
		m.begin(u)
	}
}

func (m *Machine) weigh(u *Unit) {
	p, j := &u.Promotion, u.Change
	if j.Phase == Ready && m.isOfThisClusterAlone(u) {
		p.proved, p.Interim = j, nil
		return
	}
	gate, lack := m.gateOf(u)
	p.Unshared = unshared(u, gate)
	// It may also have come before the fleet did.
	if j.Phase != Unread && (j.place == nil || m.isOffLine(u)) {
		j.place = m.newestPlace(u)
	}
	if lack != "" || j.place == nil {
		p.Awaited = cmp.Or(lack, "git to be read")
		m.dropInterim(u)
		return
	}
	if u.Listing == Removed {
		m.weighRemoval(u, gate)
		return
	}
	wanted := proof.Proof{Place: j.place, Versions: versionsOf(j.Inputs)}
	newest, isFound := gate.Newest(m.noteHorizon(u))
	isFarEnough := isFound && gate.Lines.IsAtLeast(newest.Place, wanted.Place)
	if isFarEnough {
		newest.Versions = u.withinRanges(newest.Versions)
	}
	switch {
	case isFarEnough && j.Phase != Ready:
		return // Its versions are not known yet, or it cannot be rendered.
	case isFarEnough && newest.Versions.Agree(wanted.Versions):
		p.proved, p.Interim = j, nil
		return
	case isFound:
		m.offerInterim(u, newest)
	default:
		m.dropInterim(u)
	}
	for _, fact := range j.Inputs.Render.Facts {
		if isFixed(fact) {
			delete(wanted.Versions, KeyOfRemote(fact.Remote))
		}
	}
	p.Awaited, p.unrendered = gate.Explain(wanted), m.unrenderedOf(u, gate)
	if p.behind != "" && !gate.Lines.IsAtLeast(p.horizon, wanted.Place) {
		p.Awaited = "unit " + p.behind + ", which goes first"
	}
}

func (m *Machine) weighRemoval(u *Unit, gate proof.Gate) {
	p := &u.Promotion
	p.Interim = nil
	if gate.ProvesRemoval(u.Change.place) {
		p.proved = u.Change
		return
	}
	p.Awaited = gate.ExplainRemoval(u.Change.place)
}

// gateOf returns a unit's gate as the reports stand, or what is lacking for one.
func (m *Machine) gateOf(u *Unit) (gate proof.Gate, lack string) {
	f, after := &m.Fleet, u.Spec.Gate()
	switch {
	case !f.IsOn():
		return gate, "reports, but holdfast.yaml has no fleet"
	case f.Heard.Failure != "":
		return gate, "reports: " + f.Heard.Failure
	case !f.Heard.Covers(after.Clusters):
		m.do(Listen{})
		return gate, reportsAwaited
	}
	if lack := m.lackOfLines(u); lack != "" {
		return gate, lack
	}
	witnesses, unmatched := f.Heard.Witnesses(after.Clusters, m.Branch.Cluster, cmp.Or(after.Unit, u.Name))
	if unmatched != "" {
		return gate, unmatched + ": no other cluster of that name has reported"
	}
	return proof.Gate{Witnesses: witnesses, Quorum: after.Quorum.Of(len(witnesses)), Soak: time.Duration(after.Soak), Lines: f.lines}, ""
}

// lackOfLines says which history is not known yet, and asks for it.
func (m *Machine) lackOfLines(u *Unit) string {
	feeds := []units.Feed{{}}
	for _, one := range append(m.declarers(u), u) {
		if one.HasOwnFeed() {
			feeds = append(feeds, one.Spec.Feed())
		}
	}
	for _, feed := range feeds {
		if lack := m.lackOfLine(feed); lack != "" {
			return lack
		}
	}
	return ""
}

func (m *Machine) lackOfLine(feed units.Feed) string {
	f, key := &m.Fleet, KeyOf(feed)
	failure, wasAsked := f.lineFailures[key]
	switch {
	case f.lines[key] != nil:
		return ""
	case failure != "":
		return "git: " + failure
	case !wasAsked:
		f.lineFailures[key] = ""
		m.do(Poll{feed})
	}
	return historyAwaited
}

// These two pass by themselves.
const (
	reportsAwaited = "the reports to be read"
	historyAwaited = "git's history to be read"
)

func (p Promotion) isUnread() bool { return p.Awaited == reportsAwaited || p.Awaited == historyAwaited }

// horizonOf returns the newest place that a unit may go to: none beyond the units that go before it.
func (m *Machine) horizonOf(u *Unit) (horizon proof.Place, behind *Unit) {
	first := m.declarers(u)
	for _, other := range m.dependencies(u) {
		if other.Spec.Gate() != nil && other.Change.IsOpen() && m.PinOf(other) == "" && !other.hasGivenUpBefore(u) {
			first = append(first, other)
		}
	}
	return m.limit(m.newestPlace(u), first, m.aimed)
}

func (m *Machine) noteHorizon(u *Unit) proof.Place {
	horizon, behind := m.horizonOf(u)
	u.Promotion.horizon = horizon
	if behind != nil {
		u.Promotion.behind = behind.Name
		m.awaitUnit(u, behind.Name)
	}
	return horizon
}

// hasSameHorizon reports whether news of another unit changes nothing for a promotion.
func (m *Machine) hasSameHorizon(u *Unit) bool {
	if u.Promotion.behind == "" {
		return true
	}
	horizon, behind := m.horizonOf(u)
	return behind != nil && behind.Name == u.Promotion.behind && maps.Equal(horizon, u.Promotion.horizon)
}

// PromotionMessage says what git's newest waits for, and why an earlier commit that is proved does not go on.
func (u *Unit) PromotionMessage() string {
	p := u.Promotion
	text := prose.Revision(u.Attempted) + " waits for " + cmp.Or(p.Awaited, "its turn")
	if version := u.newVersion(); version != "" {
		text = "the chart's version " + version + " at " + text
	}
	if u.Listing == Removed {
		text = "its removal by " + text
	}
	if j := p.Interim; j != nil && j.Err != nil {
		text += "; " + prose.Revision(j.snapshot.Revision) + " is proved, but " + j.Err.Error()
	}
	return text
}
