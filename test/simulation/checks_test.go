package simulation

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// The checks work out each unit's target from git and the records, not from the desired state.

// noteLastHealthy keeps what "last healthy" meant when a unit turned to it.
func (p *process) noteLastHealthy() {
	for _, u := range p.machine.Units() {
		pin := p.pinOf(u.Name)
		goesBack := pin == lastHealthy || pin == "" && !p.isBranchPinned() && u.Meta().Rejected != nil
		if !goesBack {
			delete(p.wentBack, u.Name)
			continue
		}
		if p.wentBack[u.Name] != nil {
			continue
		}
		if healthy := p.books.Of(u.Name).LastHealthy(); healthy != nil {
			p.wentBack[u.Name] = map[string]string{}
			for _, m := range healthy.Manifests {
				p.wentBack[u.Name][m.ID.Name] = valueOf(m.JSON)
			}
		}
	}
}

func (w *world) isBranchPinned() bool { return w.commits[record.ReadRequests(w.Get("")).Pin] != nil }

// pinOf returns the pin that a unit follows by itself.
func (w *world) pinOf(unit string) string {
	if pin := record.ReadRequests(w.Get(unit)).Pin; pin != "" || w.isBranchPinned() {
		return pin
	}
	return record.ReadRequests(w.Get("")).Pin
}

// newestOf returns what the commit that the agent follows has for a unit.
func (w *world) newestOf(unit string) map[string]string {
	if w.followed == nil || w.followed.folderOf(unit).unit != unit {
		return nil
	}
	return w.followed.folderOf(unit).objects
}

func (w *world) targetOf(unit string) (objects map[string]string, isHeldBack bool) {
	if pinned := w.commits[w.pinOf(unit)]; pinned != nil {
		return pinned.folderOf(unit).objects, true
	}
	if healthy := w.wentBack[unit]; healthy != nil {
		return healthy, true
	}
	return w.newestOf(unit), false
}

// heldTo is targetOf, or the earlier commit that gates have let a unit go to.
func (p *process) heldTo(unit string) (objects map[string]string, isHeldBack bool) {
	u := p.machine.Unit(unit)
	objects, isHeldBack = p.targetOf(unit)
	switch target := p.desired.Unit(unit).Target.Render; {
	case isHeldBack || !u.Newest.IsOpen():
	case u.BeforePin != nil || u.Proved != nil || u.Promotion.Awaited != "":
		revision := u.Meta().Revision
		if target != nil {
			revision = target.Revision
		}
		if revision != "" {
			return p.objectsAt(unit, p.indexOf(revision)), true
		}
	}
	return objects, isHeldBack
}

// checkDeletion holds the rule: what siblings declare before and after a change of targets keeps its UID.
func (p *process) checkDeletion(unit, name string) {
	_, isHeldBack := p.heldTo(unit)
	switch {
	case record.ReadRequests(p.Get(unit)).Suspend || record.ReadRequests(p.Get("")).Suspend:
		p.fail("unit %s deletes %s while it is suspended", unit, name)
	case p.followed == nil && !isHeldBack:
		p.fail("unit %s deletes %s without knowing what git has", unit, name)
	case p.newestOf(unit)[name] != "" && p.cluster[name].moved:
		p.fail("unit %s deletes %s, which has only moved", unit, name)
	}
	for _, u := range p.machine.Units() {
		target, _ := p.heldTo(u.Name)
		if target[name] != "" || u.Name != unit && p.newestOf(u.Name)[name] != "" {
			p.fail("unit %s deletes %s, which unit %s declares", unit, name, u.Name)
		}
	}
	if p.followed == nil {
		return
	}
	// A declared unit may not exist yet, while its parent is broken or held back.
	for path, f := range p.followed.folders {
		if path != unit[:1] && f.objects[name] != "" {
			p.fail("unit %s deletes %s, which git has in unit %s", unit, name, f.unit)
		}
	}
}

// checkStatus holds that Synced and RolledBack mean that the cluster has the unit's target.
func (p *process) checkStatus(unit string, r record.Record) {
	if r.State != record.Synced && r.State != record.RolledBack {
		return
	}
	// Git may have it all the same, below a parent that is held back.
	if p.machine.Unit(unit).Listing == lifecycle.Removed {
		return
	}
	target, _ := p.targetOf(unit)
	for name, value := range target {
		now := p.cluster[name]
		// A rollback does without what another unit has taken over since.
		hasMovedOut := r.State == record.RolledBack && now.moved && now.unit != unit
		if !hasMovedOut && (now.value != value || now.unit != unit) {
			p.fail("unit %s is %s, but %s is %+v instead of %s", unit, r.State, name, now, value)
		}
	}
	if r.Health == object.Healthy && slices.Contains(slices.Collect(maps.Values(target)), unhealthy) {
		p.fail("unit %s is Healthy with %v", unit, target)
	}
}

// checkConverged is for an agent that has nothing in its way.
func (w *world) checkConverged() {
	want, have := map[string]string{}, map[string]string{}
	for _, f := range w.head().folders {
		for name, value := range f.objects {
			want[name] = f.unit + " " + value
		}
	}
	for name, now := range w.cluster {
		have[name] = now.unit + " " + now.value
	}
	if !maps.Equal(have, want) {
		w.fail("the cluster has %v, and git %v", have, want)
	}
	r := record.Read(w.Get(""))
	if r.State != record.Synced || r.HealthyRevision != w.head().revision || len(w.stores) != len(w.head().folders) {
		w.fail("the agent has %d stores, and ends as %+v", len(w.stores), r.Summary)
	}
}
