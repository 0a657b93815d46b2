package store

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// layout is one save: a head, and the shards to write before it.
type layout struct {
	changes int
	head    head
	// rewrite is nil unless the recent entries move into the shards.
	rewrite map[int][]inventory.Entry
}

// layOut decides what goes into the head, and what into the shards.
func (s *saved) layOut(inv inventory.Snapshot) layout {
	for id, touch := range inv.Touched {
		s.recent[id] = max(s.recent[id], touch)
	}
	next := layout{changes: inv.Changes, head: head{Meta: inv.Meta, Shards: slices.Clone(s.shards)}}
	size, mustFold := 0, s.rebuild
	for _, id := range slices.SortedFunc(maps.Keys(s.recent), object.ID.Compare) {
		// The head only overrides a shard, in which a secret value would stay.
		mustFold = mustFold || s.recent[id] == inventory.SecretDropped
		if e, ok := inv.Entries[id]; ok {
			next.head.Entries = append(next.head.Entries, pack(e))
			size += weight(e)
		} else if len(s.shards) > 0 {
			next.head.Removed = append(next.head.Removed, id)
			size += weight(inventory.Entry{ID: id})
		} else {
			delete(s.recent, id)
		}
	}
	if size > headBudget || mustFold && len(s.shards) > 0 {
		s.fold(&next, inv.Entries)
	}
	return next
}

// fold moves the recent entries into the shards, and adds shards as needed.
func (s *saved) fold(next *layout, entries map[object.ID]inventory.Entry) {
	total := 0
	for _, e := range entries {
		total += weight(e)
	}
	n := max(len(s.shards), 1)
	for total/n > shardBudget {
		n *= 2
	}
	next.rewrite = map[int][]inventory.Entry{}
	if n != len(s.shards) || s.rebuild {
		next.head.Shards = make([]shard, n)
		for i := range n {
			next.rewrite[i] = nil
		}
	}
	for id := range s.recent {
		next.rewrite[shardOf(id, n)] = nil
	}
	for _, id := range slices.SortedFunc(maps.Keys(entries), object.ID.Compare) {
		i := shardOf(id, n)
		if shard, ok := next.rewrite[i]; ok {
			next.rewrite[i] = append(shard, pack(entries[id]))
		}
	}
	next.head.Entries, next.head.Removed = nil, nil
}
