package promotion

import (
	"cmp"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// A cluster's own last report is its memory after a disaster. A unit first gets the render that it had, past every
// gate, and then its holds. A memory names the record that it was made from, which tells a rebuild from a restart.

// MemoryState says whether the cluster's own last report has been read.
type MemoryState int

// The values of MemoryState.
const (
	// MemoryRead is also the state of a preview, which reads none.
	MemoryRead MemoryState = iota
	MemoryUnread
	// MemoryUnreadable follows several failures. It holds only the units that wait for reports anyway, since another may bring the credentials.
	MemoryUnreadable
)

// Recollection is the cluster's own last report, which is blank if there is none.
type Recollection struct {
	fleet.Member
	// IsSigned is set if its signature has been verified.
	IsSigned bool
}

// Recall takes in that report.
func (p *Promoter) Recall(last Recollection) {
	last.Report.Units = maps.Clone(last.Report.Units)
	p.Memory, p.last = MemoryRead, last
	if p.Removed == nil {
		p.Removed = last.Report.Removed
	}
	if holds := last.Report.Holds; !holds.IsEmpty() && isLost(holds, &p.state.Requests) {
		p.agentsHolds = holds
	}
	p.hadHolds = !p.agentsHolds.IsEmpty() || slices.ContainsFunc(slices.Collect(maps.Values(last.Report.Units)), func(u fleet.Unit) bool {
		return !u.Memory.Holds.IsEmpty() || u.Memory.Rejected != nil
	})
}

// isLost reports whether remembered holds are of another record than the present one, which has not yet taken them over.
func isLost(remembered inventory.Holds, present *rollout.Requests) bool {
	isTakenOver := present.Restored != "" && remembered.Record == present.Restored
	return remembered.Record != present.Record && !isTakenOver
}

// forgetIfDone drops the last report once every unit is applied, so that a unit which comes later starts anew.
func (p *Promoter) forgetIfDone() {
	if len(p.last.Report.Units) == 0 || len(p.state.Units()) == 0 || p.state.IsStale() {
		return
	}
	if !slices.ContainsFunc(p.state.Units(), func(u *rollout.Unit) bool { return !p.of(u).wasLookedUp || u.Meta().Revision == "" }) {
		p.last = Recollection{IsSigned: p.last.IsSigned}
	}
}

// Undeclared returns the last report's declared units whose parents have not declared them yet. A report goes on
// naming them, so that it keeps their memory, and proves no removal.
func (p *Promoter) Undeclared() map[string]fleet.Unit {
	undeclared := map[string]fleet.Unit{}
	for name, u := range p.last.Report.Units {
		if u.DeclaredBy != "" {
			undeclared[name] = fleet.Unit{State: record.Waiting, Health: object.HealthUnknown, Reason: record.ReasonParent, Origin: u.Origin, Memory: u.Memory}
		}
	}
	return undeclared
}

// IsRebuilding reports whether a unit is yet to be as the cluster's last report has it.
func (p *Promoter) IsRebuilding(u *rollout.Unit) bool {
	isEmpty := u.Meta().Revision == "" && u.Store == rollout.Sound && p.state.Branch.Applied == ""
	awaitsReport := p.Memory == MemoryUnread || p.Memory == MemoryUnreadable && u.Spec.Gate() != nil
	// Git's newest must not slip in before the agent's holds.
	isEarly := awaitsReport && isEmpty || p.OwesAgentsHolds()
	return p.IsOn() && u.Listing != rollout.Removed && (isEarly || p.of(u).memory != nil)
}

// lookUp finds a unit's memory, once.
func (p *Promoter) lookUp(u *rollout.Unit) {
	own := p.of(u)
	if own.wasLookedUp || p.Memory != MemoryRead || u.Listing == rollout.Remembered {
		return
	}
	own.wasLookedUp = true
	memory, isFound := p.last.TakeMemory(ownSubject(u))
	mayBeHeld := p.hadHolds || u.Spec.Gate() != nil || u.Spec.NeedsApproval() || len(u.Spec.Windows) > 0
	if isFound && mayBeHeld && u.Listing != rollout.Removed && memory.Holds.Record != "" && isLost(memory.Holds, &u.Requests) {
		own.memory = &memory
	}
}

// Restoration is what a unit gets once it has its render again.
type Restoration struct {
	Holds inventory.Holds
	// IsRejected is set if git's newest is the render that was rolled back.
	IsRejected bool
}

// rebuild gives a unit the render that it had as its proved candidate. Once that is applied, it sets the Restoration.
func (p *Promoter) rebuild(u *rollout.Unit, needs *Needs) {
	own := p.of(u)
	if own.awaited = reportsAwaited; own.memory == nil {
		if p.Heard.Failure != "" {
			own.awaited = "reports: " + p.Heard.Failure
		}
		return
	}
	if own.awaited = p.lackOfHistory(u, needs); own.awaited != "" {
		return
	}
	memory, c := own.memory, u.Proved
	at := proof.Proof{Revisions: memory.Revisions, Versions: memory.Versions}
	isOver := u.Meta().Revision != "" || u.Store != rollout.Sound || u.Newest.Past || !p.isOnHistory(u, at.Revisions) || c != nil && c.Phase == rollout.Broken
	switch {
	case isOver && (memory.Rejected == nil || u.Newest.Phase != rollout.Rendering && u.Newest.Phase != rollout.Unread):
		needs.Restoration = &Restoration{Holds: p.trusted(memory.Holds, KeyOf(u.Spec.Feed()), at.Revisions)}
		needs.Restoration.IsRejected = u.Newest.IsReady() && slices.Equal(memory.Rejected, u.Newest.Content.Plain()) && memory.Rejected != nil
		own.memory = nil
		return
	case isOver:
	case c == nil || !c.IsRebuilt:
		snapshot := sources.Snapshot{Revision: at.Revisions[KeyOf(u.Spec.Feed())]}
		u.Proved = &rollout.Candidate{Phase: rollout.Rendering, Snapshot: snapshot, Revisions: at.Revisions, Proof: at, IsRebuilt: true}
	case c.IsReady():
		own.passed = c
	}
	own.awaited = "the unit to be as in this cluster's last report, at " + prose.Revision(at.Revisions[proof.Home])
}

// isOnHistory keeps an unsigned report from choosing a commit that is not on a tracked ref. A ref that git has since replaced has no history.
func (p *Promoter) isOnHistory(u *rollout.Unit, at proof.Revisions) bool {
	return at.IsKnown() && !slices.ContainsFunc(p.FeedsOf(u), func(feed units.Feed) bool {
		revision, isNamed := at[KeyOf(feed)]
		return isNamed && !p.last.IsSigned && p.histories[KeyOf(feed)][revision] == 0
	})
}

// trusted turns a pin that a report could have forged into a suspension.
func (p *Promoter) trusted(holds inventory.Holds, source string, had proof.Revisions) inventory.Holds {
	if commit := had[source]; commit != "" && (holds.Pin == record.PinLastHealthy || prose.IsRevision(holds.Pin, commit)) {
		holds.Pin = commit
	}
	if holds.Pin != "" && holds.Pin != record.PinLastHealthy && !p.last.IsSigned && p.histories[source][holds.Pin] == 0 {
		holds.Suspend, holds.SuspendReason = true, "its last report is unsigned, and has a pin at "+prose.Revision(holds.Pin)+", which is not on the tracked ref"
		holds.Pin = ""
	}
	return holds
}

// TakeAgentsHolds returns those that the agent's record is to get now. A suspension comes last, when the units have their renders.
func (p *Promoter) TakeAgentsHolds() (holds inventory.Holds) {
	if p.agentsHolds.IsEmpty() || p.histories[proof.Home] == nil {
		return holds
	}
	holds = p.trusted(p.agentsHolds, proof.Home, nil)
	isAtWork := p.state.IsStale() || slices.ContainsFunc(p.state.Units(), func(u *rollout.Unit) bool {
		lacksWayBack := holds.Pin == record.PinLastHealthy && u.Meta().Whole && !u.Meta().IsProven()
		isUnapplied := u.Meta().Revision == "" && u.IsBusy()
		return p.of(u).memory != nil || u.Standing == units.Rendering || isUnapplied || lacksWayBack
	})
	switch {
	case !isAtWork:
		p.agentsHolds = inventory.Holds{}
		return holds
	case holds.Pin == record.PinLastHealthy, holds.Pin == p.state.Requests.InForce.Pin:
		return inventory.Holds{}
	default:
		return inventory.Holds{Pin: holds.Pin}
	}
}

// OwesAgentsHolds reports whether any are still to be restored.
func (p *Promoter) OwesAgentsHolds() bool { return !p.agentsHolds.IsEmpty() }

// AgentsHolds returns those that a report has. Until they are restored, it passes on the last report's.
func (p *Promoter) AgentsHolds() inventory.Holds {
	return abridged(cmp.Or(p.agentsHolds, p.state.Requests.Holds()))
}

// MemoryOf returns what a report keeps of a unit, in the same way.
func (p *Promoter) MemoryOf(u *rollout.Unit) fleet.Memory {
	if memory := p.of(u).memory; memory != nil {
		return *memory
	}
	meta := u.Meta()
	memory := fleet.Memory{Holds: abridged(u.Requests.Holds())}
	memory.Holds.Record = u.Requests.Record
	// A render that has never been healthy is no state to return to.
	run, isKnown := meta.Timeline.LastOf(cmp.Or(meta.HealthyRender, meta.Render))
	switch isPinned := p.state.PinOf(u) != ""; {
	case meta.Revision == "":
	case isKnown && (!isPinned || run.Render == meta.Render && run.From[KeyOf(u.Spec.Feed())] == meta.Revision):
		memory.Revisions, memory.Versions = run.From, run.Versions
	default:
		memory.Revisions = p.NewestRevisions(u).With(KeyOf(u.Spec.Feed()), meta.Revision)
		if run, isKnown := meta.Timeline.LastOf(meta.Render); isKnown {
			memory.Versions = run.Versions
		}
	}
	if meta.Rejected != nil && u.Newest.IsReady() && meta.Rejected.Is(u.Newest.Render) {
		memory.Rejected = u.Newest.Content.Plain()
	}
	return memory
}

func abridged(holds inventory.Holds) inventory.Holds {
	for _, text := range []*string{&holds.SuspendReason, &holds.FreezeReason, &holds.FreezeUntil, &holds.Pin} {
		*text = prose.Line(*text, fleet.MaxText)
	}
	return holds
}
