package proof

import (
	"slices"
	"time"
)

const maxGaps = 20

// Watch is when an agent has had its cluster in sight. Only that time counts towards a soak.
type Watch struct {
	// Until is the last moment that it is known to have had.
	Until time.Time `json:"until,omitzero"`
	// Gaps are the times before that when it had not, oldest first.
	Gaps []Gap `json:"gaps,omitempty"`
}

// Gap is a time in which nothing was seen.
type Gap struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to"`
}

// Resumed returns the Watch of an agent that has seen nothing since Until, and does now.
func (w Watch) Resumed(now time.Time) Watch {
	gaps := append(slices.Clone(w.Gaps), Gap{From: w.Until, To: now})
	if len(gaps) > maxGaps {
		gaps[1].From = gaps[0].From
		gaps = gaps[1:]
	}
	return Watch{Until: now, Gaps: gaps}
}

// Since returns how much of the time from a moment on was watched.
func (w Watch) Since(start time.Time) time.Duration {
	watched := overlap(start, w.Until, start, w.Until)
	for _, gap := range w.Gaps {
		watched -= overlap(start, w.Until, gap.From, gap.To)
	}
	return max(watched, 0)
}

func overlap(start, end, otherStart, otherEnd time.Time) time.Duration {
	if otherStart.After(start) {
		start = otherStart
	}
	if otherEnd.Before(end) {
		end = otherEnd
	}
	return max(end.Sub(start), 0)
}
