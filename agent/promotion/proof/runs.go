package proof

import (
	"maps"
	"slices"
	"time"
)

// A unit keeps its latest runs, and some older ones that soaked for longer than all since.
const (
	latestRuns = 4
	MaxRuns    = 8
)

// End says how a run ended.
type End string

// The values of End. Only the first two prove anything.
const (
	Running  End = ""
	Replaced End = "Replaced"
	// Unwell means that it was not healthy when it was replaced.
	Unwell     End = "Unwell"
	RolledBack End = "RolledBack"
)

// Run is the time in which a unit had one render.
type Run struct {
	// From and To are the oldest and the newest revisions that are known to give it.
	From     Revisions `json:"from,omitempty"`
	To       Revisions `json:"to,omitempty"`
	Versions Versions  `json:"versions,omitempty"`
	// Since is when it last became healthy, unless it is not. Until is when it ended.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Soaked is the longest that it has been healthy without a break, since it was last Degraded.
	Soaked Seconds `json:"soaked,omitempty"`
	End    End     `json:"end,omitempty"`
}

// Seconds is a time, as a report has it.
type Seconds int64

// Duration converts it. A report may have any number.
func (s Seconds) Duration() time.Duration { return time.Duration(min(max(s, 0), 1<<32)) * time.Second }

// IsSound reports whether a run proves anything, once it has soaked.
func (r Run) IsSound() bool { return !r.Since.IsZero() && (r.End == Running || r.End == Replaced) }

// Kept is a run as the unit's store has it. While it lasts, To is blank and Soaked
// leaves out the time from Since on, so that neither commits nor time call for a save.
type Kept struct {
	Run
	// Render is the fingerprint, and Objects one that leaves out declarations and the chart's revision.
	Render  string `json:"render"`
	Objects string `json:"objects"`
}

func (k Kept) asOf(to Revisions, watch Watch) Run {
	if k.End != Running {
		return k.Run
	}
	if k.From != nil {
		k.To = to
	}
	if !k.Since.IsZero() {
		k.Soaked = max(k.Soaked, Seconds(watch.Since(k.Since)/time.Second))
	}
	return k.Run
}

// Runs are a unit's, oldest first. No method changes them.
type Runs []Kept

// Present returns the run that has not ended, if any.
func (r Runs) Present() (Kept, bool) {
	if len(r) == 0 || r[len(r)-1].End != Running {
		return Kept{}, false
	}
	return r[len(r)-1], true
}

func (r Runs) withPresent(change func(*Kept)) Runs {
	if _, isRunning := r.Present(); !isRunning {
		return r
	}
	next := slices.Clone(r)
	change(&next[len(next)-1])
	return next
}

// Moment is what a change to the runs needs to know.
type Moment struct {
	Now   time.Time
	Watch Watch
	// Reached are the newest revisions that are known to give the present run.
	Reached Revisions
}

// Ended returns the runs of a unit that has left its present render.
func (r Runs) Ended(at Moment) Runs {
	return r.withPresent(func(k *Kept) {
		k.Run = k.asOf(at.Reached, at.Watch)
		k.Until, k.End = at.Now.Truncate(time.Second), Replaced
		if k.Since.IsZero() {
			k.End = Unwell
		}
	})
}

// Begun returns the runs of a unit that has gone on to another render. The
// same objects go on with their run, and objects that have soaked before need not again.
func (r Runs) Begun(render, objects string, at Moment) Runs {
	if present, _ := r.Present(); present.Objects == objects {
		return r.withPresent(func(k *Kept) { k.Render = render })
	}
	next, ended := Kept{Render: render, Objects: objects}, r.Ended(at)
	for _, earlier := range ended {
		if earlier.Objects != objects {
			continue
		}
		next.Soaked = 0
		if earlier.IsSound() {
			next.Soaked = earlier.Soaked
		}
	}
	return append(ended.trimmed(), next)
}

func (r Runs) trimmed() (kept Runs) {
	var longest Seconds
	for _, k := range slices.Backward(r) {
		outlasts := k.IsSound() && k.Soaked > longest
		if outlasts {
			longest = k.Soaked
		}
		if outlasts || len(kept) < latestRuns-1 {
			kept = append(kept, k)
		}
	}
	// The one that soaked longest is what a new cluster may have to start from.
	if len(kept) >= MaxRuns {
		kept = append(kept[:MaxRuns-2], kept[len(kept)-1])
	}
	slices.Reverse(kept)
	return kept
}

// WithRevisions returns the runs once some revisions are known to give the present render, with those versions.
func (r Runs) WithRevisions(from Revisions, versions Versions, at Moment) Runs {
	present, isRunning := r.Present()
	switch {
	case !isRunning:
		return r
	case present.From == nil:
		return r.withPresent(func(k *Kept) { k.From, k.Versions = from, versions })
	case maps.Equal(present.Versions, versions):
		return r
	default:
		present.From, present.Versions = from, versions
		return append(r.Ended(at).trimmed(), present)
	}
}

// WentBack returns the runs of a unit that has been taken back to a render, which withdraws all since.
func (r Runs) WentBack(render string, at Moment) Runs {
	next := slices.Clone(r.Ended(at))
	for i := len(next) - 1; i >= 0 && next[i].Render != render; i-- {
		next[i].End = RolledBack
	}
	return next
}

// Health is how a render stands.
type Health int

// The values of Health.
const (
	// Unseen changes nothing.
	Unseen Health = iota
	Healthy
	// Interrupted starts an unfinished soak over, and Degraded also withdraws a finished one.
	Interrupted
	Degraded
)

// Observed returns the runs after a look at the present one.
func (r Runs) Observed(health Health, at Moment) Runs {
	present, _ := r.Present()
	wasHealthy := !present.Since.IsZero()
	switch {
	case health == Healthy && !wasHealthy:
		return r.withPresent(func(k *Kept) { k.Since = at.Now.Truncate(time.Millisecond) })
	case health == Interrupted && wasHealthy:
		return r.withPresent(func(k *Kept) { k.Soaked, k.Since = k.asOf(nil, at.Watch).Soaked, time.Time{} })
	case health == Degraded && (wasHealthy || present.Soaked > 0 || r.hasSoundTwin(present)):
		return r.degraded(present)
	default:
		return r
	}
}

func (r Runs) hasSoundTwin(present Kept) bool {
	return slices.ContainsFunc(r, func(k Kept) bool { return k.Objects == present.Objects && k.IsSound() })
}

// degraded also withdraws earlier runs of the same objects, which would otherwise still prove them.
func (r Runs) degraded(present Kept) Runs {
	next := slices.Clone(r)
	for i := range next {
		if k := &next[i]; k.Objects == present.Objects {
			k.Since, k.Soaked = time.Time{}, 0
			if k.End == Replaced {
				k.End = Unwell
			}
		}
	}
	return next
}

// Reported returns the runs as others read them. One that no revisions are known to give says nothing.
func (r Runs) Reported(at Moment) (runs []Run) {
	for _, k := range r {
		if run := k.asOf(at.Reached, at.Watch); run.From != nil && run.To != nil {
			run.Since = run.Since.Truncate(time.Second)
			runs = append(runs, run)
		}
	}
	return runs
}
