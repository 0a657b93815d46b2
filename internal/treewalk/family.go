// Package treewalk puts things that have parents in order.
package treewalk

import "iter"

// Walk yields every item once, with its depth, after its parent and otherwise in the order given.
// An item whose parent is missing has the depth 0, and so has the first of a cycle.
func Walk[T any](items []T, names func(T) (name, parent string)) iter.Seq2[int, T] {
	children, exists := map[string][]int{}, map[string]bool{}
	for i, item := range items {
		name, parent := names(item)
		children[parent], exists[name] = append(children[parent], i), true
	}
	return func(yield func(int, T) bool) {
		isVisited, goesOn := make([]bool, len(items)), true
		var visit func(i, depth int)
		visit = func(i, depth int) {
			if isVisited[i] || !goesOn {
				return
			}
			isVisited[i], goesOn = true, yield(depth, items[i])
			name, _ := names(items[i])
			for _, child := range children[name] {
				visit(child, depth+1)
			}
		}
		for i, item := range items {
			if _, parent := names(item); !exists[parent] {
				visit(i, 0)
			}
		}
		for i := range items {
			visit(i, 0)
		}
	}
}
