package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	// maxShift is more than any clock change moves the wall clock.
	maxShift = 3 * time.Hour
	// maxSteps and horizon end the search for an opening among windows that never leave one.
	maxSteps = 20_000
	horizon  = 5 * 365 * 24 * time.Hour
)

// Window is a recurring span of time in which changes are allowed, or denied.
type Window struct {
	deny bool
	// starts gives wall-clock times, as if the zone were UTC. Left to the
	// library, a start inside the spring clock change would be skipped.
	starts   cron.Schedule
	duration time.Duration
	zone     *time.Location
}

// NewWindow checks and returns a window. An empty zone means UTC.
func NewWindow(kind, starts, duration, zone string) (Window, error) {
	w := Window{deny: kind == "deny"}
	if kind != "allow" && kind != "deny" {
		return w, errors.New("kind must be allow or deny")
	}
	if strings.Contains(starts, "@every") || strings.Contains(starts, "TZ=") {
		return w, fmt.Errorf("schedule %q must name fixed times, with any zone in timeZone", starts)
	}
	var err error
	if w.starts, err = Parse(starts); err != nil {
		return w, fmt.Errorf("schedule %q: %w", starts, err)
	}
	if w.duration, err = time.ParseDuration(duration); err != nil || w.duration <= 0 {
		return w, fmt.Errorf("duration %q must be a positive time such as 90m or 63h", duration)
	}
	if w.zone, err = time.LoadLocation(cmp.Or(zone, "UTC")); err != nil || zone == "Local" {
		return w, fmt.Errorf("timeZone %q must be a name such as Europe/Berlin", zone)
	}
	return w, nil
}

func wallClock(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant returns when the zone's clocks show a time. One that they show twice
// counts the first time, and one that they skip as if they had not yet changed.
func (w Window) instant(wall time.Time) time.Time {
	with := func(offsetAt time.Time) time.Time { return wall.Add(offsetAt.Sub(wallClock(offsetAt, w.zone))) }
	before, after := with(wall.Add(-24*time.Hour)), with(wall.Add(24*time.Hour))
	if !wallClock(before, w.zone).Equal(wall) && wallClock(after, w.zone).Equal(wall) {
		return after
	}
	return before
}

// around returns when the window ends, if it is active at t, and its next start.
// Only the latest start matters, so it looks back no further than it must.
func (w Window) around(t time.Time) (end, next time.Time) {
	for span := time.Minute; ; span *= 4 {
		latest, next := w.startsAround(t, min(span, w.duration))
		if !latest.IsZero() && latest.Add(w.duration).After(t) {
			return latest.Add(w.duration), next
		}
		if span >= w.duration {
			return time.Time{}, next
		}
	}
}

// startsAround returns the latest start within a span up to t, if any, and the first after t.
func (w Window) startsAround(t time.Time, span time.Duration) (latest, next time.Time) {
	from := t.Add(-span)
	wall := wallClock(from, w.zone)
	if earlier := from.Add(-maxShift); wall.Sub(wallClock(earlier, w.zone)) != maxShift || wallClock(t, w.zone).Sub(wall) != span {
		wall = wall.Add(-maxShift) // The clocks have changed.
	}
	for wall = w.starts.Next(wall); !wall.IsZero(); wall = w.starts.Next(wall) {
		start := w.instant(wall)
		if start.After(t) {
			return latest, start
		}
		if start.After(latest) && start.After(from) {
			latest = start
		}
	}
	return latest, time.Time{}
}

// Opens returns the first moment from now on at which changes are allowed:
// inside no deny window, and inside an allow window if there are any. It is
// zero if no such moment is in sight.
func Opens(windows []Window, now time.Time) time.Time {
	t := now
	for steps := 0; steps < maxSteps && t.Sub(now) < horizon; steps++ {
		var denied, allowed time.Time
		restricted := false
		for _, w := range windows {
			end, next := w.around(t)
			if !end.IsZero() {
				next = t
			}
			switch {
			case w.deny && end.After(denied):
				denied = end
			case !w.deny:
				if restricted = true; allowed.IsZero() || !next.IsZero() && next.Before(allowed) {
					allowed = next
				}
			}
		}
		switch {
		case !denied.IsZero():
			t = denied
		case !restricted || allowed.Equal(t):
			return t
		case allowed.IsZero():
			return allowed
		default:
			t = allowed
		}
	}
	return time.Time{}
}

// Closes returns the first moment from now on at which changes are not allowed.
// It is zero if no such moment is in sight.
func Closes(windows []Window, now time.Time) time.Time {
	t := now
	for steps := 0; steps < maxSteps && t.Sub(now) < horizon; steps++ {
		var denied, allowed time.Time
		restricted := false
		for _, w := range windows {
			end, next := w.around(t)
			switch restricted = restricted || !w.deny; {
			case w.deny && !end.IsZero():
				return t
			case w.deny && !next.IsZero() && (denied.IsZero() || next.Before(denied)):
				denied = next
			case !w.deny && end.After(allowed):
				allowed = end
			}
		}
		switch {
		case restricted && allowed.IsZero():
			return t
		case !restricted || !denied.IsZero() && denied.Before(allowed):
			return denied
		}
		t = allowed
	}
	return time.Time{}
}
