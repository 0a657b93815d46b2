//go:build !linux || race

package isolate

// setCeiling leaves it to the guard. The race detector maps several times the heap, and other systems do not count mappings.
func setCeiling(int64) {}
