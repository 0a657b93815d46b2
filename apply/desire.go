package apply

import (
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
)

// Knowledge says what is known of a unit's newest render, which need not be
// the applied one. Siblings look at it to tell a move from a removal.
type Knowledge int

// The values of Knowledge.
const (
	// Rendering means that it is not known yet. Every unit begins so.
	Rendering Knowledge = iota
	// Broken means that the unit's inputs changed, and do not render.
	Broken
	// AsApplied means that it is the applied render.
	AsApplied
	// Removed means that git no longer has the unit.
	Removed
)

// Know says what is known of the unit's newest render. A Sync that is under way
// for another ends at its next object.
func (u *Unit) Know(k Knowledge) {
	intents := map[Knowledge]desired.Intent{
		Broken:    {Knowledge: desired.Broken},
		AsApplied: {Knowledge: desired.AsApplied},
		Removed:   desired.Of(&desired.Render{}),
	}
	u.amend(func(d *desired.Unit) { d.Newest, d.Target, d.Removed = intents[k], intents[k], k == Removed })
}

// Declare gives the unit's newest render, whether or not it is applied next. A
// Sync that is under way for another ends at its next object.
func (u *Unit) Declare(render *Render) {
	intent := desired.Of(render.complete(u.store.Meta().Rerun))
	u.amend(func(d *desired.Unit) { d.Newest, d.Target, d.Removed = intent, intent, false })
}

// Suspend stops, or resumes, every write to the unit's objects. Drift that
// happened meanwhile is repaired on resuming.
func (u *Unit) Suspend(suspend bool) {
	u.amend(func(d *desired.Unit) { d.Suspended = suspend })
}

// orderFor makes a request's render the unit's target, and returns the order to pursue it.
func (u *Unit) orderFor(request Request) plan.Order {
	order := plan.Order{Unit: u.name, Current: request.Current, Approval: request.Approval, Restore: request.Restore, NoHooks: request.NoHooks}
	if request.Render != nil {
		order.Render = request.Render.complete(u.store.Meta().Rerun)
	}
	order.Turn = u.amend(func(d *desired.Unit) {
		if order.Render == nil {
			return
		}
		d.Target = desired.Of(order.Render)
		if order.IsGitsWord() {
			d.Newest = d.Target
		}
	}).Turn
	return order
}

// amend changes this unit's part of the desired state, and returns the result.
func (u *Unit) amend(change func(*desired.Unit)) *desired.Unit {
	a := u.applier
	a.desiring.Lock()
	defer a.desiring.Unlock()
	next := *u.desire()
	change(&next)
	a.replaceDesired(a.desired.Load().With(next))
	return u.desire()
}

// desire returns what the unit is to hold now.
func (u *Unit) desire() *desired.Unit { return u.applier.desired.Load().Unit(u.name) }

// Desire replaces what all units are to hold, at once. It is for the agent, in
// place of Know, Declare and Suspend, and is no part of the stable API.
func (a *Applier) Desire(next *desired.State) {
	a.desiring.Lock()
	defer a.desiring.Unlock()
	a.replaceDesired(next)
}

func (a *Applier) replaceDesired(next *desired.State) {
	before := a.desired.Swap(next)
	if before == next {
		return
	}
	var decided []string
	for now := range next.ChangedSince(before) {
		if !now.Is(desired.Rendering) {
			decided = append(decided, now.Name)
		}
		u, was := a.named(now.Name), before.Unit(now.Name)
		if u != nil && now.Turn != was.Turn {
			u.endTurnsBefore(now.Turn)
		}
		// It may have waited to see the commit that its siblings have.
		if u != nil && now.Seen != was.Seen && u.waiting.Load() {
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
