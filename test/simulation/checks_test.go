package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/object"
)

// The checks work out each unit's target from git and the records, not from the desired state.

// noteLastHealthy keeps what "last healthy" meant when a unit turned to it.
func (p *process) noteLastHealthy() {
	for _, u := range p.engine.Units() {
		pin := p.pinOf(u.Name)
		goesBack := pin == lastHealthy || pin == "" && !p.isBranchPinned() && u.Meta().Rejected != nil
		if !goesBack {
			delete(p.wentBack, u.Name)
			continue
		}
		if p.wentBack[u.Name] != nil {
			continue
		}
		if healthy := p.engine.Applier.InventoryOf(u.Name).LastHealthy(); healthy != nil {
			p.wentBack[u.Name] = objectsOf(healthy)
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
	u := p.engine.Unit(unit)
	objects, isHeldBack = p.targetOf(unit)
	switch target := p.engine.Applier.Desired().Unit(unit).Target.Render; {
	case isHeldBack || !u.Newest.IsOpen():
	case u.BeforePin != nil || u.Proved != nil || p.engine.Promoter.Awaited(u) != "":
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
	for _, u := range p.engine.Units() {
		// Either side may be unknown to the other. The histories of an estate are about that.
		if isTenant(u.Name) != isTenant(unit) {
			continue
		}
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
		if path != unit[:1] && isTenant(path) == isTenant(unit) && f.objects[name] != "" {
			p.fail("unit %s deletes %s, which git has in unit %s", unit, name, f.unit)
		}
	}
}

// checkWrite holds the rules of hooks, waves and tenants.
func (p *process) checkWrite(u *apply.Unit, r write.Request) {
	unit, name, render := u.Name(), r.Entry.ID.Name, p.running[u.Name()].order.Render
	if now, exists := p.cluster[name]; exists && isTenant(now.unit) != isTenant(unit) && p.engine.Applier.UnitOf(now.id) != unit {
		p.fail("unit %s writes %s, which is that of unit %s", unit, name, now.unit)
	}
	// What an earlier sync has left pending had its turn then.
	if render == nil || !u.Inventory().Meta().HasBegun(render) {
		return
	}
	run := fmt.Sprint(name, u.Inventory().Meta().Began)
	hasHook := len(objectsOf(render)) < len(render.Manifests)
	switch {
	case r.Version.Hook && render.Past:
		p.fail("unit %s runs %s on the way back", unit, name)
	case r.Version.Hook && cmp.Or(p.hookRuns[run], r.Version.Digest) != r.Version.Digest:
		p.fail("unit %s runs %s twice for one render", unit, name)
	case r.Version.Hook:
		p.hookRuns[run] = r.Version.Digest
	case render.Past:
	case hasHook && p.cluster[hookPrefix+unit].value == running && p.hookRuns[fmt.Sprint(hookPrefix+unit, u.Inventory().Meta().Began)] != "":
		p.fail("unit %s writes %s while its pre-sync hook runs", unit, name)
	case r.Version.Wave > 0 && objectsOf(render)["own-"+unit[:1]] == unhealthy:
		p.fail("unit %s writes %s though the wave before is not healthy", unit, name)
	}
}

// checkStatus holds that Synced and RolledBack mean that the cluster has the unit's target.
func (p *process) checkStatus(unit string, r record.Record) {
	if r.State != record.Synced && r.State != record.RolledBack {
		return
	}
	// A removed unit's target is empty, so there is nothing to compare. The model would look it up in git,
	// which may have it all the same, below a parent that is held back. checkDeletion judges what it does.
	if p.engine.Unit(unit).Listing == rollout.Removed {
		return
	}
	target, _ := p.targetOf(unit)
	for name, value := range target {
		now := p.cluster[name]
		// A rollback does without what another unit has taken over since, because taking that back would delete or
		// overwrite what git has there. RolledBack is no success for wait, and its message names the object.
		hasMovedOut := r.State == record.RolledBack && now.moved && now.unit != unit
		if !hasMovedOut && (now.value != value || now.unit != unit) {
			p.fail("unit %s is %s, but %s is %+v instead of %s", unit, r.State, name, now, value)
		}
	}
	if r.Health == object.Healthy && slices.Contains(slices.Collect(maps.Values(target)), unhealthy) {
		p.fail("unit %s is Healthy with %v", unit, target)
	}
}

// checkNews holds that a commit status says success only of a cluster that works, and that chat is not left in doubt of one.
func (p *process) checkNews(c notify.Change) {
	if p.chat.Hears(config.Notification{Type: "slack"}, c) {
		p.lastWord[c.Unit] = c.After
	}
	if !c.IsSuccess() || p.engine.Unit(c.Unit).Listing == rollout.Removed {
		return
	}
	target, _ := p.targetOf(c.Unit)
	for name := range target {
		if p.cluster[name].value == unhealthy {
			p.fail("unit %s gives its commit the status success, but %s is not healthy", c.Unit, name)
		}
	}
	if last, hasHeard := p.lastWord[c.Unit]; hasHeard && c.After.State == record.Synced && (last.State != record.Synced || last.Health != object.Healthy) {
		p.fail("unit %s is well, but chat has last heard that it is %s and %s", c.Unit, last.State, last.Health)
	}
}

// checkWait holds that the agent's record lets a wait for a commit succeed only once the cluster has had that commit.
func (p *process) checkWait(before record.Summary, now record.Record) {
	if p.followed == nil || now.HealthyRevision != p.followed.revision || before.HealthyRevision == now.HealthyRevision {
		return
	}
	for _, u := range p.engine.Units() {
		if u.HasSource() || u.Listing == rollout.Removed || p.engine.IsSuspended(u) || u.Pinned != nil {
			continue
		}
		for name, value := range p.newestOf(u.Name) {
			if value == unhealthy || p.cluster[name].value != value {
				p.fail("a wait for %s succeeds, but %s is %+v and git has %s", now.HealthyRevision, name, p.cluster[name], value)
			}
		}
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
		if !strings.HasPrefix(name, hookPrefix) {
			have[name] = now.unit + " " + now.value
		}
	}
	if !maps.Equal(have, want) {
		w.fail("the cluster has %v, and git %v", have, want)
	}
	r := record.Read(w.Get(""))
	if r.State != record.Synced || r.HealthyRevision != w.head().revision || len(w.stores) != len(w.head().folders) {
		w.fail("the agent has %d stores, and ends as %+v", len(w.stores), r.Summary)
	}
}
