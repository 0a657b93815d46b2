package apply

import (
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
)

// Desired returns what the unit is to hold now.
func (u *Unit) Desired() *desired.Unit { return u.applier.desired.Load().Unit(u.name) }

// Desired returns what all units are to hold now.
func (a *Applier) Desired() *desired.State { return a.desired.Load() }

// Desire replaces that, for all units at once. Calls must not overlap.
func (a *Applier) Desire(next *desired.State) {
	before := a.desired.Swap(next)
	if before == next {
		return
	}
	var decided []string
	for now := range next.ChangedSince(before) {
		if !now.Is(desired.Rendering) || now.Feed.IsUnreadable {
			decided = append(decided, now.Name)
		}
		u, was := a.named(now.Name), before.Unit(now.Name)
		if u != nil && now.Turn != was.Turn {
			u.endTurnsBefore(now.Turn)
		}
		// It may have waited to see the commit that other units have.
		if u != nil && now.Feed != was.Feed && u.waiting.Load() {
			a.signals.Sync(u.name)
		}
		if u != nil && was.Suspended && !now.Suspended {
			u.repairSuspects()
		}
	}
	// Whatever waits for another unit gains nothing from one more that is unknown.
	if len(decided) == 1 {
		a.wakeWaiting(decided[0])
	} else if len(decided) > 1 {
		a.wakeWaiting("")
	}
}

// wakeWaiting asks for a Sync of the units that wait for another, but one.
func (a *Applier) wakeWaiting(except string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range a.units {
		if u.name != except && u.waiting.Load() {
			a.signals.Sync(u.name)
		}
	}
}

// turn is a unit's work for one target.
type turn struct {
	id    desired.Turn
	began time.Time
	// share is its part of the agent's requests. A new target starts in the fast
	// lane, since it may be the revert of a slow one.
	share *lanes.Share
	// ctx is the running sync's, and ends when the unit gets another target. Reads
	// and dry runs end with it, while a write that has been sent gets its reply.
	ctx context.Context
	end context.CancelFunc
}

// beginTurn starts the order's turn, or goes on with it. The caller must call its end.
func (u *Unit) beginTurn(ctx context.Context, order plan.Order) turn {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.turn.share == nil || u.turn.id != order.Turn {
		u.turn = turn{id: order.Turn, began: time.Now(), share: u.applier.requests.Share()}
	}
	u.turn.ctx, u.turn.end = context.WithCancel(ctx)
	if !order.Stands(u.applier.desired.Load()) {
		u.turn.end()
	}
	return u.turn
}

func (u *Unit) endTurnsBefore(current desired.Turn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.turn.id != current && u.turn.end != nil {
		u.turn.end()
	}
}
