// Package timing works with delays.
package timing

import "time"

// Sooner returns the shortest of some delays, where zero or less means never.
func Sooner(delays ...time.Duration) (soonest time.Duration) {
	for _, delay := range delays {
		if delay > 0 && (soonest == 0 || delay < soonest) {
			soonest = delay
		}
	}
	return soonest
}
