package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/object"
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
	// rendered means that Declare has given it.
	rendered
)

type intent struct {
	Knowledge
	// declared is built only if a sibling asks.
	declared func() map[object.ID]object.Position
}

// Know says what is known of the unit's newest render.
func (u *Unit) Know(k Knowledge) { u.setIntent(&intent{Knowledge: k}) }

// Declare gives the unit's newest render, whether or not it is applied next.
func (u *Unit) Declare(render *Render) {
	known := scopesOf(render, u.store, u.applier.kinds.Cached())
	u.setIntent(&intent{Knowledge: rendered, declared: sync.OnceValue(func() map[object.ID]object.Position {
		declared := make(map[object.ID]object.Position, len(render.Manifests))
		for _, m := range render.Manifests {
			id := known.identify(m.ID, render.Namespace)
			declared[id] = m.Position
			if _, ok := known[id.GroupKind()]; !ok {
				id.Namespace = "" // It may turn out to be cluster-scoped.
				declared[id] = m.Position
			}
		}
		return declared
	})})
}

func (i *intent) objects() map[object.ID]object.Position {
	if i.declared == nil {
		return nil
	}
	return i.declared()
}

func (u *Unit) setIntent(next *intent) {
	if u.intent.Store(next); next.Knowledge != Rendering {
		u.applier.wakeWaiting(u)
	}
}

func (u *Unit) isRemoved() bool { return u.intent.Load().Knowledge == Removed }

// declares reports where the unit's newest render declares an object, if it is
// known to.
func (u *Unit) declares(id object.ID) (object.Position, bool) {
	intent := u.intent.Load()
	if intent.Knowledge != AsApplied {
		at, ok := intent.objects()[id]
		return at, ok
	}
	if e, ok := u.store.Get(id); ok && e.Removal == nil {
		return object.Position{File: e.Newest().Source}, true
	}
	return object.Position{}, false
}

// drops reports whether the unit is removing an object, or is known to be about to.
func (u *Unit) drops(e store.Entry) bool {
	_, declared := u.declares(e.ID)
	known := u.intent.Load().Knowledge
	return e.Removal != nil || !declared && !e.Newest().Hook && known != Broken && known != Rendering
}

// family is a unit with its siblings.
type family []*Unit

func (u *Unit) family() family {
	return slices.DeleteFunc(u.applier.Units(), func(other *Unit) bool { return !u.isSibling(other) })
}

// other returns a member other than u that matches, or nil.
func (f family) other(u *Unit, match func(*Unit) bool) *Unit {
	if i := slices.IndexFunc(f, func(member *Unit) bool { return member != u && match(member) }); i >= 0 {
		return f[i]
	}
	return nil
}

func (f family) otherThatIs(u *Unit, k Knowledge) *Unit {
	return f.other(u, func(member *Unit) bool { return member.intent.Load().Knowledge == k })
}

// receiver returns the sibling to which one of u's objects moves, or nil.
func (f family) receiver(u *Unit, id object.ID) *Unit {
	return f.other(u, func(member *Unit) bool {
		_, declares := member.declares(id)
		return declares
	})
}

// errOwnerRendering means that it is too early to tell a move from a conflict.
var errOwnerRendering = errors.New("its owner is being rendered")

var errTenants = errors.New("in its own repository")

// giver returns the unit that must hand an object over to u, if any, or why u
// cannot have it.
func (u *Unit) giver(id object.ID) (*Unit, error) {
	owner := u.applier.owner(id)
	if owner == nil || owner == u {
		return nil, nil
	}
	at, declares := owner.declares(id)
	ours, known := u.Settings(), owner.intent.Load().Knowledge
	switch dropped := !declares && known != Rendering && known != Broken; {
	case !dropped && ours.Source == "" && owner.Settings().Source != "":
		return nil, fmt.Errorf("unit %s owns it %w (%s)", owner.name, errTenants, cmp.Or(at.String(), "not rendered"))
	case declares:
		return nil, fmt.Errorf("unit %s owns it, and declares it at %s", owner.name, at)
	case dropped && ours.Source == "" && ours.User == "":
		// The owner may be waiting for this unit, which has every right to the object anyway.
		return owner, nil
	case !u.isSibling(owner):
		return nil, fmt.Errorf("unit %s owns it, and has another source or service account, so it must release or delete it first", owner.name)
	case known == Rendering:
		return nil, errOwnerRendering
	case known == Broken:
		return nil, fmt.Errorf("unit %s owns it, and fails to render", owner.name)
	default:
		return owner, nil
	}
}

// receive moves entries from their givers. The receiver's store is saved first
// and wins after a crash, and each giver repairs until then.
func (u *Unit) receive(ctx context.Context, givers map[object.ID]*Unit) error {
	if len(givers) == 0 {
		return nil
	}
	for id, giver := range givers {
		u.copyEntry(id, giver)
	}
	if err := u.store.Save(ctx); err != nil {
		for id := range givers {
			u.erase(id)
		}
		return err
	}
	changed := map[*Unit]bool{}
	for id, giver := range givers {
		u.take(id, giver)
		changed[giver] = true
	}
	var errs []error
	for giver := range changed {
		errs = append(errs, giver.store.Save(ctx))
		giver.refreshKinds()
		u.applier.signals.Sync(giver.name)
	}
	return errors.Join(errs...)
}

// copyEntry makes the object part of the receiver's last healthy render, as it
// came, so that a rollback does not delete it.
func (u *Unit) copyEntry(id object.ID, giver *Unit) {
	given, _ := giver.store.Get(id)
	given.ID, given.Removal, given.Healthy = id, nil, given.Applied
	given.Handovers++
	u.store.Update(id, func(e *store.Entry) { *e = given })
}

func (u *Unit) take(id object.ID, giver *Unit) {
	a := u.applier
	defer a.locks.lock(id)()
	if owner := a.owner(id); owner != giver {
		u.erase(id) // It has gone, or gone to another unit, since it was copied.
		return
	}
	u.copyEntry(id, giver)
	known := giver.sightOf(id)
	u.updateSight(id, func(s *sight) { s.seen = known.seen })
	a.mu.Lock()
	a.owners[id] = u
	a.mu.Unlock()
	giver.disown(id)
}

// disown drops all trace of an object that is another unit's now. The applied
// render still names it, so its inputs no longer stand for the unit's entries.
func (u *Unit) disown(id object.ID) {
	if e, _ := u.store.Get(id); e.Removal == nil {
		u.store.UpdateMeta(func(m *store.Meta) { m.Inputs = nil })
	}
	u.erase(id)
}

func (u *Unit) erase(id object.ID) {
	u.store.Update(id, func(e *store.Entry) { e.Healthy = nil })
	u.forget(id)
}

// adoptStore notes whose each entry is. Two stores have one object only after a
// crash during its handover.
func (a *Applier) adoptStore(u *Unit) {
	for id, e := range u.store.Entries() {
		if other := a.owners[id]; other != nil {
			if theirs, _ := other.store.Get(id); theirs.Handovers >= e.Handovers {
				u.disown(id)
				continue
			}
			other.disown(id)
		}
		a.owners[id] = u
	}
}
