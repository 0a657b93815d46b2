package apply

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// WouldChange reports whether a first sync would do more than put the agent's marks on objects. It writes nothing.
// What cannot be compared counts as a change, and so waits for the unit's gates.
func (u *Unit) WouldChange(ctx context.Context, order plan.Order) (bool, error) {
	u.syncing.Lock()
	defer u.syncing.Unlock()
	s := u.newSyncer(ctx, order)
	defer s.turn.end()
	scopes, err := s.scopes(ctx)
	if err != nil {
		return false, err
	}
	a := u.applier
	s.plan = plan.Make(a.desired.Load(), a.Inventories(), order, plan.Cluster{Scopes: scopes, Namespaces: a.options.Namespaces, Limits: s.settings.Limits, Differs: s.differs})
	var changes atomic.Bool
	changes.Store(len(s.plan.Problems)+len(s.plan.Contests) > 0)
	each(s, s.plan.Changes, func(c plan.Change) {
		if changes.Load() {
			return
		}
		r := s.request(inventory.Entry{ID: c.ID}, c.Version, s.began)
		r.ComparesRemovals = true
		if live, err := s.writer.Compare(s.turn.ctx, u, r); live.Differs || err != nil {
			changes.Store(true)
		}
	})
	return changes.Load() || s.turn.ctx.Err() != nil, nil
}

// Abandon forgets all that the unit has applied, and leaves the objects as they are. Another tool has them now.
func (u *Unit) Abandon(ctx context.Context) error {
	u.syncing.Lock()
	defer u.syncing.Unlock()
	if u.saved.Refused != nil || u.inventory.Meta().Began == 0 {
		return u.saved.Refused
	}
	var ids []object.ID
	u.inventory.Snapshot(func(s inventory.Snapshot) { ids = slices.Collect(maps.Keys(s.Entries)) })
	for _, id := range ids {
		unlock := u.applier.locks.lock(id)
		u.erase(id)
		unlock()
	}
	u.inventory.UpdateMeta(func(m *inventory.Meta) {
		*m = inventory.Meta{Settings: m.Settings, Requests: m.Requests, Installed: m.Installed, Declarations: m.Declarations}
	})
	u.memo = plan.Memo{}
	u.refreshKinds()
	return u.saved.Store.Save(ctx)
}
