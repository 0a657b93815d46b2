package prune

import (
	"maps"
	"math"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
)

// InOrder returns the removals in the groups in which they are made: the waves in reverse, and in
// each the stages in reverse. Namespaces and CRDs come last, since they take their contents with them.
func InOrder(leaving []inventory.Entry) (groups [][]inventory.Entry) {
	byWave := map[int][]inventory.Entry{}
	for _, e := range leaving {
		byWave[WaveOf(e)] = append(byWave[WaveOf(e)], e)
	}
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		groups = append(groups, kinds.InStages(byWave[wave], func(e inventory.Entry) kinds.Stage { return kinds.DeletionStageOf(e.ID) })...)
	}
	slices.Reverse(groups)
	return groups
}

// WaveOf returns the wave in which an object is deleted. That of a hook orders only its runs.
func WaveOf(e inventory.Entry) int {
	switch {
	case kinds.IsContainer(e.ID):
		return math.MinInt
	case e.Newest().Hook:
		return 0
	default:
		return e.Newest().Wave
	}
}
