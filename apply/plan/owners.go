package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Standing says whether a unit can have an object that its target declares.
type Standing int

// The values of Standing.
const (
	// Free means that no other unit owns it.
	Free Standing = iota
	// Given means that its owner has dropped it, and hands it over if the unit may write it.
	Given
	// TooEarly means that its owner is being rendered. The whole sync waits, so
	// that a move is not taken for a conflict.
	TooEarly
	// Awaited means that its owner is suspended, or held back at a render that has it. The
	// object's wave waits.
	Awaited
	// Withheld means that its owner has been renamed to this unit, and is suspended or has taken
	// this very render back. The whole sync waits, as it would have under the old name.
	Withheld
	// Forgone means that this unit is the one held back, and does without it for now.
	Forgone
	// TenantHolds means that a tenant has the name. That is a problem, and stops
	// nothing: a tenant must have no hold on the platform.
	TenantHolds
	// Refused means that the object fails.
	Refused
)

// Contest is an object that another unit owns.
type Contest struct {
	ID       object.ID
	At       object.Position
	Standing Standing
	Owner    string
	// Why says so, if the standing is TenantHolds or Refused.
	Why error
}

// IsLeftOut reports whether the sync can be complete without the object.
func (c Contest) IsLeftOut() bool { return c.Standing == Forgone || c.Standing == TenantHolds }

// isShared reports whether the unit does without an object that another declares too. One that is on its way here is waited for.
func (c Contest) isShared(state *desired.State, inventories *inventory.Owners, unit string) bool {
	wasShared := slices.Contains(inventories.Find(unit).Meta().Shared, c.ID)
	return state.Unit(unit).SharesWith(state.Unit(c.Owner)) && (wasShared || c.Standing == Refused || c.Standing == TenantHolds)
}

// ContestFor says whether a unit can have an object.
func ContestFor(state *desired.State, inventories *inventory.Owners, unit string, id object.ID) Contest {
	owner := inventories.Owner(id)
	if owner == "" || owner == unit {
		return Contest{ID: id}
	}
	c := Contest{ID: id, Owner: owner}
	c.Standing, c.Why = standingOf(state.Unit(unit), state.Unit(owner), inventories.Find(owner), id)
	return c
}

func standingOf(u, owner *desired.Unit, owners *inventory.View, id object.ID) (Standing, error) {
	at, declared := owners.Declares(owner.Target, id)
	_, declaredInGit := owners.Declares(owner.Newest, id)
	dropped := owner.Target.IsKnown() && !declared
	isKeptBack := dropped && (owner.Suspended || isRolledBack(u, owners))
	switch {
	case isKeptBack && owner.Removed:
		return Withheld, nil
	case isKeptBack:
		return Awaited, nil
	case dropped:
		return Given, nil
	case u.IsHeldBack():
		return Forgone, nil
	case !dropped && u.Source == "" && owner.Source != "":
		return TenantHolds, fmt.Errorf("unit %s owns it in its own repository (%s)", owner.Name, cmp.Or(at.String(), "not rendered"))
	case declared && declaredInGit:
		return Refused, fmt.Errorf("unit %s owns it, and declares it at %s", owner.Name, at)
	case declared:
		return Awaited, nil
	case owner.Target.Knowledge == desired.Rendering && !owner.Feed.IsUnreadable && owner.Feed.Repository == u.Feed.Repository:
		return TooEarly, nil
	case owner.Target.Knowledge == desired.Rendering:
		return Refused, fmt.Errorf("unit %s owns it, and has not been rendered", owner.Name)
	default:
		return Refused, fmt.Errorf("unit %s owns it, and fails to render", owner.Name)
	}
}

// isRolledBack reports whether a unit has the very render that an object's owner has taken back.
func isRolledBack(u *desired.Unit, owners *inventory.View) bool {
	rejected := owners.Meta().Rejected
	return rejected != nil && u.Target.Render != nil && u.Target.Render.Fingerprint() == rejected.Render
}

// settleOwners finds the changes whose objects other units own. One that is refused
// stays a change, and fails in its turn, so that it holds up no earlier wave.
func (p *Plan) settleOwners(state *desired.State, inventories *inventory.Owners, unit string, skipped []Change) {
	// An object that is to be skipped is taken over all the same, or its giver would wait for ever.
	for _, c := range skipped {
		if ContestFor(state, inventories, unit, c.ID).Standing == Given {
			p.Changes = append(p.Changes, c)
		}
	}
	// So is an ordinary object that has become a hook, whether or not that runs now.
	for _, c := range p.HookManifests {
		contest := ContestFor(state, inventories, unit, c.ID)
		if contest.Standing != Given {
			continue
		}
		if e, ok := inventories.Find(contest.Owner).Get(c.ID); ok && !e.Newest().Hook {
			p.Handovers = append(p.Handovers, inventory.Handover{ID: c.ID, From: contest.Owner, To: unit})
		}
	}
	leftOut := map[object.ID]bool{}
	p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool {
		contest := ContestFor(state, inventories, unit, c.ID)
		contest.At = c.At
		switch contest.Standing {
		case Free:
			return false
		case Given:
			p.Handovers = append(p.Handovers, inventory.Handover{ID: c.ID, From: contest.Owner, To: unit})
			return false
		}
		if p.Release.Shares(c.At.File) || contest.isShared(state, inventories, unit) {
			p.Shared, leftOut[c.ID] = append(p.Shared, c), true
			return true
		}
		p.Contests = append(p.Contests, contest)
		leftOut[c.ID] = contest.IsLeftOut()
		return contest.Standing != Refused
	})
	if len(leftOut) > 0 {
		p.Declared = slices.DeleteFunc(slices.Clone(p.Declared), func(d Declaration) bool { return leftOut[d.ID] })
	}
}

// WaitFor returns the wait for the first contest with one of the standings, if any.
func (p Plan) WaitFor(standings ...Standing) Wait {
	i := slices.IndexFunc(p.Contests, func(c Contest) bool { return slices.Contains(standings, c.Standing) })
	if i < 0 {
		return Wait{}
	}
	switch c := p.Contests[i]; c.Standing {
	case TooEarly:
		return Wait{For: OwnersRender, Unit: c.Owner, Text: fmt.Sprintf("%s may move here: its owner is being rendered", c.ID)}
	case Forgone:
		return Wait{For: Handover, Unit: c.Owner, Text: fmt.Sprintf("it lacks %s, which has moved to unit %s; pin that unit too, or the whole agent", c.ID, c.Owner)}
	default:
		return Wait{For: Handover, Unit: c.Owner, Text: fmt.Sprintf("it waits for %s, which unit %s keeps until its suspension, pin, rollback or closed window ends", c.ID, c.Owner)}
	}
}

// LeavesOut reports whether the sync does without an object of its render.
func (p Plan) LeavesOut(id object.ID) bool {
	isShared := slices.ContainsFunc(p.Shared, func(c Change) bool { return c.ID == id })
	return isShared || slices.ContainsFunc(p.Contests, func(c Contest) bool { return c.ID == id && c.IsLeftOut() })
}

func (p Plan) countLeftOut() (n int) {
	for _, c := range p.Contests {
		if c.IsLeftOut() {
			n++
		}
	}
	return n
}
