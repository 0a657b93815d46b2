package inventory

import "github.com/holdfast-gitops/holdfast/object"

// TakeStirred returns the objects whose entry has changed in any way since the last call,
// and those given to Stir. The result is nil if that is not known, as at the first call.
func (inv *Inventory) TakeStirred() map[object.ID]bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	taken := inv.stirred
	inv.stirred = map[object.ID]bool{}
	return taken
}

// Stir has the next plan look at an object whose entry is as it was.
func (inv *Inventory) Stir(id object.ID) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.stir(id)
}

func (inv *Inventory) stir(id object.ID) {
	if inv.stirred != nil {
		inv.stirred[id] = true
	}
}
