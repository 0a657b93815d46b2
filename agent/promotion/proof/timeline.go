package proof

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Limits on a Timeline. The stays that its runs have do not count.
const (
	MaxRuns     = 8
	MaxVoids    = 20
	maxOldStays = 40
	// The latest runs are kept, however short they were.
	latestRuns = 4
)

// Tick is a time on a unit's own clock, in microseconds. That clock runs only while the unit is seen to be healthy.
type Tick int64

const (
	// renderTick gives each run a time of its own, even if it is never healthy.
	renderTick Tick = 1
	// healthyTick is the least that a run has once it has been healthy, which is what a soak of zero asks for.
	healthyTick Tick = 1000
)

// Ticks converts a duration.
func Ticks(d time.Duration) Tick { return Tick(d.Microseconds()) }

func (t Tick) duration() time.Duration {
	return time.Duration(min(max(t, 0), 1<<52)) * time.Microsecond
}

// Span is a time on that clock. End is zero while it lasts.
type Span struct {
	Start Tick `json:"start,omitempty"`
	End   Tick `json:"end,omitempty"`
}

func (s Span) isOpen() bool            { return s.End == 0 }
func (s Span) contains(tick Tick) bool { return s.Start <= tick && (s.isOpen() || tick < s.End) }

// Timeline says when a unit has had which parts. No method changes one.
type Timeline struct {
	// Runs and Voids are oldest first.
	Runs  []Run  `json:"runs,omitempty"`
	Stays []Stay `json:"stays,omitempty"`
	Voids []Void `json:"voids,omitempty"`
	// Clock stands still while Since is zero. Otherwise it leaves out the time from Since on, so that time calls for no save.
	Clock Tick      `json:"clock,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Forgotten is the latest end of a stay that has been dropped. Before it, no part is known to have been absent.
	Forgotten Tick `json:"forgotten,omitempty"`
}

// Run is the time in which a unit had one render. It proves nothing itself, and says which commits had which parts.
type Run struct {
	Span
	// From and To are the oldest and the newest revisions that are known to give it. A store has To only once the run has ended.
	From     Revisions `json:"from,omitempty"`
	To       Revisions `json:"to,omitempty"`
	Versions Versions  `json:"versions,omitempty"`
	Identity
}

// Identity tells one cluster's renders apart. No report has it.
type Identity struct {
	// Render is the fingerprint, and Objects one that leaves out declarations and the chart's revision.
	Render  string `json:"render,omitempty"`
	Objects string `json:"objects,omitempty"`
	// Inputs is a digest of what it was made from. It is empty while only its tags are known.
	Inputs string `json:"inputs,omitempty"`
}

// Stay is the time of some parts that came and went together.
type Stay struct {
	Span
	Parts []Part `json:"parts"`
}

// Void is a time that proves nothing. A soak does not reach across one, even across one of no length.
type Void struct {
	Span
	IsRollback bool `json:"rollback,omitempty"`
}

// Moment is what a change to a Timeline needs to know.
type Moment struct {
	Now   time.Time
	Watch Watch
	// Reached are the newest revisions that are known to give the present run.
	Reached Revisions
}

// Present returns the latest run, which is blank if there is none.
func (t Timeline) Present() Run {
	if len(t.Runs) == 0 {
		return Run{}
	}
	return t.Runs[len(t.Runs)-1]
}

// LastOf returns the latest run of a render whose parts are known, and that git is known to have given.
func (t Timeline) LastOf(render string) (Run, bool) {
	for _, run := range slices.Backward(t.Runs) {
		if run.Render == render && run.Inputs != "" && run.From != nil {
			return run, true
		}
	}
	return Run{}, false
}

// ContentOf returns the parts of one of the runs, without their words.
func (t Timeline) ContentOf(run Run) Content {
	content := Content{}
	for _, stay := range t.Stays {
		for i := 0; stay.contains(run.Start) && i < len(stay.Parts); i++ {
			content[stay.Parts[i]] = ""
		}
	}
	return content
}

func (t Timeline) withPresent(change func(*Run)) Timeline {
	if len(t.Runs) > 0 {
		t.Runs = slices.Clone(t.Runs)
		change(&t.Runs[len(t.Runs)-1])
	}
	return t
}

func (t Timeline) stopped(watch Watch) Timeline {
	if !t.Since.IsZero() {
		t.Clock, t.Since = t.Clock+Ticks(watch.Since(t.Since)), time.Time{}
	}
	return t
}

// Begun returns the Timeline of a unit that has a render now. A part that stays goes on with its soak.
func (t Timeline) Begun(id Identity, content Content, at Moment) Timeline {
	present := t.Present()
	isSameContent := func() bool {
		return maps.EqualFunc(t.ContentOf(present), content, func(_, _ string) bool { return true })
	}
	switch {
	case present.Identity == id:
		return t
	case present.Render == id.Render && present.Inputs == "", present.Objects == id.Objects && isSameContent():
		return t.withContent(content, present.Start).withPresent(func(run *Run) { run.Identity = id })
	default:
		t = t.withNewRun(id, at)
		return t.withContent(content, t.Present().Start).trimmed()
	}
}

func (t Timeline) withNewRun(id Identity, at Moment) Timeline {
	t = t.stopped(at.Watch)
	// A render that is left after it has stopped being healthy may be the cause of that.
	if n := len(t.Voids); n > 0 && t.Voids[n-1].End == t.Clock {
		t = t.voided(Void{Span: Span{t.Present().Start, t.Clock}})
	}
	t = t.withPresent(func(run *Run) {
		if run.End = t.Clock; run.From != nil {
			run.To = at.Reached
		}
	})
	t.Runs = append(t.Runs, Run{Span: Span{Start: t.Clock}, Identity: id})
	t.Clock += renderTick
	return t
}

// withContent ends and begins stays at one time.
func (t Timeline) withContent(content Content, at Tick) Timeline {
	added := maps.Clone(content)
	var stays []Stay
	for _, stay := range t.Stays {
		if !stay.isOpen() {
			stays = append(stays, stay)
			continue
		}
		gone := slices.DeleteFunc(slices.Clone(stay.Parts), content.has)
		if len(gone) > 0 && stay.Start < at {
			stays = append(stays, Stay{Span{stay.Start, at}, gone})
		}
		stay.Parts = slices.DeleteFunc(slices.Clone(stay.Parts), func(part Part) bool { return !content.has(part) })
		for _, part := range stay.Parts {
			delete(added, part)
		}
		stays = append(stays, stay)
	}
	stays = append(stays, Stay{Span{Start: at}, slices.Sorted(maps.Keys(added))})
	t.Stays = slices.DeleteFunc(stays, func(stay Stay) bool { return len(stay.Parts) == 0 })
	return t
}

// worth is low for a time that is unlikely to be asked for: one that was short, and is long ago.
func (t Timeline) worth(s Span) float64 { return float64(s.End-s.Start) / float64(t.Clock-s.End+1) }

// trimmed drops the runs and stays that are worth least.
func (t Timeline) trimmed() Timeline {
	// A run is worth keeping for the parts that it was the last to have.
	worthOfRun := func(run Run) (most float64) {
		for _, stay := range t.Stays {
			if stay.End == run.End && run.From != nil {
				most = max(most, t.worth(stay.Span))
			}
		}
		return most
	}
	if len(t.Runs) > MaxRuns {
		least := slices.MinFunc(t.Runs[:len(t.Runs)-latestRuns], func(a, b Run) int { return cmp.Compare(worthOfRun(a), worthOfRun(b)) })
		t.Runs = slices.DeleteFunc(slices.Clone(t.Runs), func(run Run) bool { return run.Span == least.Span })
	}
	var needed, old []Stay
	for _, stay := range t.Stays {
		if slices.ContainsFunc(t.Runs, func(run Run) bool { return stay.contains(run.Start) }) {
			needed = append(needed, stay)
		} else {
			old = append(old, stay)
		}
	}
	slices.SortStableFunc(old, func(a, b Stay) int { return cmp.Compare(t.worth(b.Span), t.worth(a.Span)) })
	kept, keys := min(len(old), maxOldStays), t.ContentOf(t.Present()).Keys()
	mayBeMissed := func(part Part) bool { return part.Key().Is(Setting) || part.Key().Is(File) && keys[part.Key()] == "" }
	for _, stay := range old[kept:] {
		if slices.ContainsFunc(stay.Parts, mayBeMissed) {
			t.Forgotten = max(t.Forgotten, stay.End)
		}
	}
	t.Stays = slices.Concat(needed, old[:kept])
	return t
}

// Placed returns the Timeline once some revisions are known to give the present render. If git has had another
// render in between, which the unit has never begun, then a new run begins, so that none claims those commits.
func (t Timeline) Placed(from Revisions, versions Versions, mayFollowAnother bool, at Moment) Timeline {
	switch present := t.Present(); {
	case present.From == nil:
	case mayFollowAnother && !maps.Equal(present.From, from):
		wasHealthy := !t.Since.IsZero()
		if t = t.withNewRun(present.Identity, at).trimmed(); wasHealthy {
			t = t.Observed(Healthy, at)
		}
	default:
		return t
	}
	return t.withPresent(func(run *Run) { run.From, run.Versions = from, versions })
}

// WentBack withdraws all that a unit has had since a render, which it is about to be taken back to.
func (t Timeline) WentBack(render string, at Moment) Timeline {
	t = t.stopped(at.Watch)
	since := t.Clock
	for _, run := range slices.Backward(t.Runs) {
		if run.Render == render {
			break
		}
		since = run.Start
	}
	if since == t.Clock {
		return t
	}
	return t.voided(Void{Span{since, t.Clock}, true})
}

// voided keeps the voids in order and apart. Past the limit, the two with the least worth between them become one.
func (t Timeline) voided(void Void) Timeline {
	var voids []Void
	for _, other := range t.Voids {
		switch {
		case other.Start <= void.Start && void.End <= other.End && (other.IsRollback || !void.IsRollback):
			return t
		case other.Start < void.Start || other.End > void.End:
			voids = append(voids, other)
		}
	}
	voids = append(voids, void)
	slices.SortStableFunc(voids, func(a, b Void) int { return cmp.Compare(a.Start, b.Start) })
	if len(voids) > MaxVoids {
		least := 1
		for i := 2; i < len(voids); i++ {
			if t.worth(Span{voids[i-1].End, voids[i].Start}) < t.worth(Span{voids[least-1].End, voids[least].Start}) {
				least = i
			}
		}
		voids[least].Span = Span{voids[least-1].Start, max(voids[least-1].End, voids[least].End)}
		voids = slices.Delete(voids, least-1, least)
	}
	t.Voids = voids
	return t
}

// Health is how a render stands.
type Health int

// The values of Health.
const (
	// Unseen changes nothing.
	Unseen Health = iota
	Healthy
	// Interrupted starts an unfinished soak over, and Degraded also withdraws the time that these objects have had.
	Interrupted
	Degraded
)

// Observed returns the Timeline after a look at the unit.
func (t Timeline) Observed(health Health, at Moment) Timeline {
	isRunning := !t.Since.IsZero()
	switch {
	case len(t.Runs) == 0:
	case health == Healthy && !isRunning:
		t.Clock, t.Since = t.Clock+healthyTick, at.Now.Truncate(time.Millisecond)
	case health == Interrupted && isRunning:
		t = t.stopped(at.Watch)
		t = t.voided(Void{Span: Span{t.Clock, t.Clock}})
	case health == Degraded:
		t = t.stopped(at.Watch)
		for _, run := range t.Runs {
			if run.Objects == t.Present().Objects {
				t = t.voided(Void{Span: Span{run.Start, cmp.Or(run.End, t.Clock)}})
			}
		}
	}
	return t
}

// Reported returns the Timeline as other clusters read it.
func (t Timeline) Reported(at Moment) Timeline {
	t = t.stopped(at.Watch).withPresent(func(run *Run) { run.To = at.Reached })
	t.Runs, t.Stays = slices.Clone(t.Runs), slices.Clone(t.Stays)
	for i, run := range t.Runs {
		if run.Inputs == "" || run.From == nil || run.To == nil {
			run = Run{Span: run.Span}
		}
		run.Identity = Identity{}
		t.Runs[i] = run
	}
	for i, stay := range t.Stays {
		if slices.ContainsFunc(stay.Parts, Part.isSecret) {
			t.Stays[i].Parts = disguised(stay.Parts, stay.Start)
		}
	}
	return t
}

// disguised tells secret values apart by the time at which they came.
func disguised(parts []Part, came Tick) []Part {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if part.isSecret() {
			parts[i] = Part(fmt.Sprint(part.Key(), "@", came))
		}
	}
	slices.Sort(parts)
	return parts
}

// Pending is a render that git has for a unit, and that the unit has not applied.
type Pending struct {
	From Revisions `json:"from"`
	To   Revisions `json:"to"`
	// Parts is nil if it cannot be rendered, or has not been yet.
	Parts []Part `json:"parts,omitempty"`
}

// Listed returns the parts of a render that is not applied, as a report has them.
func (t Timeline) Listed(content Content) []Part {
	came := map[Part]Tick{}
	for _, stay := range t.Stays {
		for i := 0; stay.isOpen() && i < len(stay.Parts); i++ {
			came[stay.Parts[i]] = stay.Start
		}
	}
	var parts []Part
	for part := range content {
		start, isRunning := came[part]
		if !isRunning {
			start = -1
		}
		parts = append(parts, disguised([]Part{part}, start)...)
	}
	slices.Sort(parts)
	return parts
}
