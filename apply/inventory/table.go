package inventory

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/object"
)

// table holds entries, with the indexes that spare a small change a walk over all of them.
type table struct {
	all map[object.ID]Entry
	// eventful has the entries that are not at rest.
	eventful map[object.ID]struct{}
	// kinds counts the entries that are not only kept for a rollback.
	kinds map[schema.GroupVersionKind]int
}

func newTable() table {
	return table{all: map[object.ID]Entry{}, eventful: map[object.ID]struct{}{}, kinds: map[schema.GroupVersionKind]int{}}
}

// isAtRest reports whether an entry is an ordinary object that is applied, with
// nothing pending, leaving, paused or unproven about it.
func (e Entry) isAtRest() bool {
	return e.Applied != nil && !e.Applied.Hook && e.Pending == nil && e.Removal == nil && e.Pause == "" && !e.Provisional
}

func (t table) set(e Entry) {
	t.remove(e.ID)
	if t.all[e.ID] = e; !e.isAtRest() {
		t.eventful[e.ID] = struct{}{}
	}
	if e.Newest() != nil {
		t.kinds[e.Kind()]++
	}
}

func (t table) remove(id object.ID) {
	if e := t.all[id]; e.Newest() != nil {
		if t.kinds[e.Kind()]--; t.kinds[e.Kind()] == 0 {
			delete(t.kinds, e.Kind())
		}
	}
	delete(t.all, id)
	delete(t.eventful, id)
}

func (t table) allEntries() iter.Seq[Entry] { return maps.Values(t.all) }

func (t table) eventfulEntries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for id := range t.eventful {
			if !yield(t.all[id]) {
				return
			}
		}
	}
}

// matching returns the entries that match, in the order of their IDs.
func matching(entries iter.Seq[Entry], match func(Entry) bool) []Entry {
	var found []Entry
	for e := range entries {
		if match(e) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b Entry) int { return a.ID.Compare(b.ID) })
	return found
}
