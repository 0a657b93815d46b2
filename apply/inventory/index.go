// Package inventory holds what the agent has applied, and which unit owns each
// object. Its types are also the content of the store, so their JSON must stay
// readable.
package inventory

import (
	"cmp"
	"sync"

	"github.com/holdfast-gitops/holdfast/object"
)

// Index holds the books of all units. It is safe for concurrent use.
type Index struct {
	mu     sync.Mutex
	books  map[string]*Inventory
	owners map[object.ID]*Inventory
}

// NewIndex returns an empty Index.
func NewIndex() *Index {
	return &Index{books: map[string]*Inventory{}, owners: map[object.ID]*Inventory{}}
}

// Add takes in an Inventory that was loaded, before any other use of the Index. Two
// books have one object only after a crash during its handover.
func (l *Index) Add(book *Inventory) {
	l.books[book.name] = book
	for id, e := range book.Entries() {
		if other := l.owners[id]; other != nil {
			if theirs, _ := other.Get(id); theirs.Handovers >= e.Handovers {
				l.disown(book, id)
				continue
			}
			l.disown(other, id)
		}
		l.owners[id] = book
	}
}

// Of returns a unit's Inventory, which starts out empty if it is new.
func (l *Index) Of(unit string) *Inventory {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.books[unit] == nil {
		l.books[unit] = New(unit)
	}
	return l.books[unit]
}

// Find is Inventory for a unit that may have been dropped. It adds nothing to the Index.
func (l *Index) Find(unit string) *Inventory {
	l.mu.Lock()
	defer l.mu.Unlock()
	if book := l.books[unit]; book != nil {
		return book
	}
	return New(unit)
}

// Drop forgets a unit that has no object left.
func (l *Index) Drop(unit string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.books, unit)
}

// Owner returns the Inventory that answers for an object, or nil.
func (l *Index) Owner(id object.ID) *Inventory {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owners[id]
}

// Claim gives an object to a unit unless another has it, and returns its owner.
func (l *Index) Claim(book *Inventory, id object.ID) *Inventory {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.owners[id] == nil {
		l.owners[id] = book
	}
	return l.owners[id]
}

// Forget drops an object's entry, but for what a rollback needs.
func (l *Index) Forget(book *Inventory, id object.ID) {
	book.Delete(id)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.owners[id] == book {
		delete(l.owners, id)
	}
}

// Erase is Forget for an object that no rollback of this unit may bring back.
func (l *Index) Erase(book *Inventory, id object.ID) {
	book.Update(id, func(e *Entry) { e.Healthy = nil })
	l.Forget(book, id)
}

// Handover is one object's move between units. The receiver copies the entry and
// saves it. Then the move is completed, and the giver saves.
type Handover struct {
	ID       object.ID
	From, To *Inventory
}

// Copy makes the object part of the receiver's last healthy render, so that a rollback does
// not delete it: as it was last healthy in either unit, or else as it came.
func (h Handover) Copy() {
	given, _ := h.From.Get(h.ID)
	given.ID, given.Removal = h.ID, nil
	given.Handovers, given.Arriving = given.Handovers+1, true
	h.To.Update(h.ID, func(e *Entry) {
		given.Healthy = cmp.Or(e.Healthy, given.Healthy, given.Applied)
		*e = given
	})
}

// Complete makes the receiver the owner. It reports false if the object has gone,
// or gone to another unit, since it was copied. The caller holds the object's lock.
func (l *Index) Complete(h Handover) bool {
	if l.Owner(h.ID) != h.From {
		l.Erase(h.To, h.ID)
		return false
	}
	h.Copy()
	l.mu.Lock()
	l.owners[h.ID] = h.To
	l.mu.Unlock()
	l.disown(h.From, h.ID)
	return true
}

// disown drops an object that is another unit's now. The last healthy render keeps it, or a rollback would
// not know that it lacks it. If the applied render still names it, the entries no longer stand for that render.
func (l *Index) disown(book *Inventory, id object.ID) {
	if e, _ := book.Get(id); e.Removal == nil {
		book.UpdateMeta(func(m *Meta) { m.Inputs, m.LeftOut = nil, m.LeftOut+1 })
	}
	l.Forget(book, id)
}
