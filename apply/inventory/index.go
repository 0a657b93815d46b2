// Package inventory holds what the agent has applied, and which unit owns each
// object. Its types are also the content of the store, so their JSON must stay
// readable.
package inventory

import (
	"cmp"
	"sync"

	"github.com/holdfast-gitops/holdfast/object"
)

// Owners is the Index, as far as it can be read.
type Owners struct {
	mu     sync.Mutex
	units  map[string]*Inventory
	owners map[object.ID]*Inventory
}

// Index has the inventories of all units, and knows which of them owns each object. It is safe for concurrent use.
type Index struct{ Owners }

// NewIndex returns an empty Index.
func NewIndex() *Index {
	return &Index{Owners{units: map[string]*Inventory{}, owners: map[object.ID]*Inventory{}}}
}

// Add takes in an Inventory that was loaded, before any other use of the Index. Two
// inventories have one object only after a crash during its handover.
func (x *Index) Add(inv *Inventory) {
	x.units[inv.name] = inv
	for id, e := range inv.Entries() {
		if other := x.owners[id]; other != nil {
			if theirs, _ := other.Get(id); theirs.Handovers >= e.Handovers {
				x.disown(inv, id)
				continue
			}
			x.disown(other, id)
		}
		x.owners[id] = inv
	}
}

// Of returns a unit's Inventory, which starts out empty if it is new.
func (x *Index) Of(unit string) *Inventory {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.units[unit] == nil {
		x.units[unit] = New(unit)
	}
	return x.units[unit]
}

// Find returns a unit's View, which is empty if there is no such unit.
func (x *Owners) Find(unit string) *View { return &x.find(unit).View }

func (x *Owners) find(unit string) *Inventory {
	x.mu.Lock()
	defer x.mu.Unlock()
	if inv := x.units[unit]; inv != nil {
		return inv
	}
	return New(unit)
}

// Drop forgets a unit that has no object left.
func (x *Index) Drop(unit string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.units, unit)
}

// Owner returns the name of the unit that answers for an object, or "".
func (x *Owners) Owner(id object.ID) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if inv := x.owners[id]; inv != nil {
		return inv.name
	}
	return ""
}

// Claim gives an object to a unit unless another has it, and returns its owner.
func (x *Index) Claim(inv *Inventory, id object.ID) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.owners[id] == nil {
		x.owners[id] = inv
	}
	return x.owners[id].name
}

// Forget drops an object's entry, but for what a rollback needs.
func (x *Index) Forget(inv *Inventory, id object.ID) {
	inv.Delete(id)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.owners[id] == inv {
		delete(x.owners, id)
	}
}

// Erase is Forget for an object that no rollback of this unit may bring back.
func (x *Index) Erase(inv *Inventory, id object.ID) {
	inv.Update(id, func(e *Entry) { e.Healthy = nil })
	x.Forget(inv, id)
}

// Handover is one object's move between units. The receiver copies the entry and
// saves it. Then the move is completed, and the giver saves.
type Handover struct {
	ID       object.ID
	From, To string
}

// Copy makes the object part of the receiver's last healthy render, so that a rollback does
// not delete it: as it was last healthy in either unit, or else as it came.
func (x *Index) Copy(h Handover) {
	given, _ := x.find(h.From).Get(h.ID)
	given.ID, given.Removal = h.ID, nil
	given.Handovers, given.Arriving = given.Handovers+1, true
	x.find(h.To).Update(h.ID, func(e *Entry) {
		given.Healthy = cmp.Or(e.Healthy, given.Healthy, given.Applied)
		*e = given
	})
}

// Complete makes the receiver the owner. It reports false if the object has gone,
// or gone to another unit, since it was copied. The caller holds the object's lock.
func (x *Index) Complete(h Handover) bool {
	if x.Owner(h.ID) != h.From {
		x.Erase(x.find(h.To), h.ID)
		return false
	}
	x.Copy(h)
	receiver := x.find(h.To)
	x.mu.Lock()
	x.owners[h.ID] = receiver
	x.mu.Unlock()
	x.disown(x.find(h.From), h.ID)
	return true
}

// disown drops an object that is another unit's now. The last healthy render keeps it, or a rollback would
// not know that it lacks it. If the applied render still names it, the entries no longer stand for that render.
func (x *Index) disown(inv *Inventory, id object.ID) {
	if e, _ := inv.Get(id); e.Removal == nil {
		inv.UpdateMeta(func(m *Meta) { m.Inputs, m.LeftOut = nil, m.LeftOut+1 })
	}
	x.Forget(inv, id)
}
