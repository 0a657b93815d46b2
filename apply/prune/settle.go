package prune

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Settle decides which removals are deletions and not moves, and whether they are too many.
// The sync saves the result before the first deletion, so that after a crash repair does
// not bring back what is deleted now.
func (v View) Settle(pass Pass) map[object.ID]Amendment {
	if !pass.Order.Stands(v.state) {
		return nil
	}
	var bulk *string
	settled := map[object.ID]Amendment{}
	for _, e := range v.inv.SelectEventful(inventory.Entry.IsLeaving) {
		suspects := v.suspects(e)
		switch doubt := v.doubt(pass, e); {
		case doubt.Action == Wait:
			settled[e.ID] = func(r *inventory.Removal) { r.Final, r.Approved, r.WasMoving = false, false, true }
		case e.Removal.Final, doubt.Action == AwaitRenders:
			settled[e.ID] = func(r *inventory.Removal) { r.Suspects = suspects }
		case v.isSpentHook(e):
			settled[e.ID] = func(r *inventory.Removal) { r.Final = true }
		default:
			if bulk == nil {
				bulk = new(v.bulk(e.Removal.Since))
			}
			settled[e.ID] = func(r *inventory.Removal) {
				r.Final, r.Bulk, r.Suspects = !doubt.decides(), cmp.Or(r.Bulk, *bulk), suspects
			}
		}
	}
	return settled
}

// Amendment is a change to a removal, for the sync to make in the inventory.
type Amendment func(*inventory.Removal)

// bulk says why the new deletions are too many to be trusted, if they are. Those
// that are already held as too many count towards the limit.
func (v View) bulk(commit string) string {
	if !v.unit.Removed {
		staying := v.inv.Select(func(e inventory.Entry) bool { return !e.IsLeaving() && !e.Newest().Hook })
		if len(staying) == 0 && len(v.inv.Meta().Declarations) == 0 {
			return "the unit renders nothing"
		}
		if why := overLimit(v.unit.PruneLimit, v.deletions(), sizeBefore(v.inv, commit)); why != "" {
			return why
		}
	}
	// A repository answers for its own deletions, so a tenant can neither hold the
	// platform's nor excuse them by its size.
	var deletions, size int
	for other := range v.state.Units() {
		if v.countsWith(other) {
			peer := See(v.state, v.inventories, other.Name)
			deletions += peer.deletions()
			size += sizeBefore(peer.inv, commit)
		}
	}
	return overLimit(v.unit.PruneLimit, deletions, size)
}

func overLimit(limit desired.PruneLimit, deletions, size int) string {
	size = max(size, deletions)
	if deletions <= limit.Count || deletions*100 <= limit.Percent*size {
		return ""
	}
	return fmt.Sprintf("%d of %d objects would go, which is over pruneLimit", deletions, size)
}

// countsWith reports whether the same repository's commits delete the objects of both units.
func (v View) countsWith(other *desired.Unit) bool {
	return deletingRepository(other) == deletingRepository(v.unit)
}

func deletingRepository(u *desired.Unit) string {
	if u.Removed {
		return u.Hierarchy.ParentSource // That is the agent's own for a unit that is listed.
	}
	return u.Source
}

// sizeBefore leaves out what a commit adds, which does not excuse what it removes.
func sizeBefore(inv *inventory.View, commit string) int {
	m := inv.Meta()
	if m.Revision == commit {
		m.Size = m.SizeBefore
	}
	if m.Size > 0 {
		return m.Size
	}
	// No earlier render was applied whole.
	return len(inv.Select(func(e inventory.Entry) bool { return e.Applied != nil && e.Applied.Revision != commit }))
}

// deletions counts what the unit deletes without consent, also if it has not got that far.
func (v View) deletions() int {
	if v.unit.KeepRemoved {
		return 0
	}
	var going []object.ID
	for _, e := range v.inv.Entries() {
		if !hasPassedTheLimit(e.Removal) && v.Drops(e) && v.countsAsDeletion(e) {
			going = append(going, e.ID)
		}
	}
	return len(going) - v.countSucceeded(going)
}

func hasPassedTheLimit(r *inventory.Removal) bool {
	return r != nil && r.Final && (r.Bulk == "" || r.Approved)
}

func (v View) countsAsDeletion(e inventory.Entry) bool {
	if e.Preexisting || e.Newest().Hook {
		return false
	}
	option := e.Options().PruneIf(v.unit.Removed)
	return option != policy.PruneNever && option != policy.PruneAllow
}

// Token stands for a unit's held deletions: their UIDs, and the commits that began
// their holds. It is empty if there are none.
func Token(held []inventory.Entry) string {
	if len(held) == 0 {
		return ""
	}
	h := sha256.New()
	for _, e := range held {
		_, _ = fmt.Fprintf(h, "%q %s %s\n", e.ID, e.UID, e.Removal.Since) // A hash never fails to write.
	}
	return hex.EncodeToString(h.Sum(nil)[:8])
}
