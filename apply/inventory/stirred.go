package inventory

import "github.com/holdfast-gitops/holdfast/object"

// TakeStirred returns the objects whose entry has changed in any way since the last call,
// and those given to Stir. The result is nil if that is not known, as at the first call.
func (b *Inventory) TakeStirred() map[object.ID]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.stirred
	b.stirred = map[object.ID]bool{}
	return taken
}

// Stir has the next plan look at an object whose entry is as it was.
func (b *Inventory) Stir(id object.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stir(id)
}

func (b *Inventory) stir(id object.ID) {
	if b.stirred != nil {
		b.stirred[id] = true
	}
}
