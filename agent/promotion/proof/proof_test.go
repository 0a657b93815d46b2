package proof

import (
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// The commits are the letters, and this cluster has read up to f.
var histories = Histories{Home: NewHistory(strings.Split("fedcba", ""))}

func at(commit string) Revisions { return Revisions{Home: commit} }

// ran is a run over some commits that has been healthy for some minutes.
func ran(from, to string, minutes int, end End) Run {
	return Run{From: at(from), To: at(to), Since: noon, Soaked: Seconds(minutes * 60), End: end}
}

func with(run Run, version string) Run {
	run.Versions = Versions{"chart": {Name: version, Digest: "sha256:" + version}}
	return run
}

func witness(name string, runs ...Run) Witness {
	return Witness{Cluster: name, HasUnit: true, Condition: "Syncing", Runs: runs}
}

func TestTheNewestProvedCommit(t *testing.T) {
	ill := ran("a", "f", 90, Running)
	ill.Since = time.Time{}
	ahead := witness("eu", ran("a", "h", 60, Running))
	ahead.Seen = []string{"h", "g", "e", "a"}
	good, stale := witness("eu", ran("a", "f", 60, Running)), witness("us", ran("a", "f", 60, Running))
	stale.Fault = "its report is stale"
	for name, c := range map[string]struct {
		witnesses    []Witness
		quorum       int
		want, awaits string
	}{
		"soaked":                     {[]Witness{good}, 1, "f", ""},
		"soaking":                    {[]Witness{witness("eu", ran("a", "c", 90, Replaced), ran("d", "f", 12, Running))}, 1, "c", "eu: healthy for 12m of 1h"},
		"reverted within its soak":   {[]Witness{witness("eu", ran("a", "b", 90, Replaced), ran("c", "f", 59, Replaced))}, 1, "b", "eu: that was replaced after 59m of 1h"},
		"rolled back after it":       {[]Witness{witness("eu", ran("a", "f", 90, RolledBack))}, 1, "", "eu: it has rolled that back"},
		"ill now":                    {[]Witness{witness("eu", ill)}, 1, "", "eu: it is Syncing"},
		"not applied yet":            {[]Witness{witness("eu", ran("a", "c", 90, Running))}, 1, "c", "eu: it has not applied that, and is Syncing"},
		"not on the tracked ref":     {[]Witness{witness("eu", ran("x", "y", 90, Running))}, 1, "", "eu: it has not applied that, and is Syncing"},
		"ahead of this cluster":      {[]Witness{ahead}, 1, "e", "eu: it has not applied that, and is Syncing"},
		"again with other data":      {[]Witness{witness("eu", ran("a", "f", 90, Replaced), ran("f", "f", 1, Running))}, 1, "a", "eu: healthy for 1m of 1h"},
		"the slower of two":          {[]Witness{good, witness("us", ran("a", "d", 60, Replaced), ran("e", "f", 5, Running))}, 2, "d", "us: healthy for 5m of 1h"},
		"one of two will do":         {[]Witness{good, stale}, 1, "f", ""},
		"a stale one does not":       {[]Witness{good, stale}, 2, "", "us: its report is stale"},
		"two of three":               {[]Witness{good, stale, {Cluster: "za"}}, 2, "", "us: its report is stale; za: it has no such unit (1 of the 2 needed have proved it)"},
		"each has another version":   {[]Witness{witness("eu", with(good.Runs[0], "1.0.0")), witness("us", with(good.Runs[0], "1.1.0"))}, 2, "", "its clusters to prove the same commit and versions"},
		"more than there are at all": {[]Witness{good}, 2, "", "a quorum of 2, but only 1 cluster can prove it"},
	} {
		gate := Gate{Witnesses: c.witnesses, Quorum: c.quorum, Soak: time.Hour, Histories: histories}
		if have, _ := gate.Newest(at("f")); have.Revisions[Home] != c.want {
			t.Errorf("%s: %q is proved, want %q", name, have.Revisions[Home], c.want)
		}
		if have := gate.Explain(Proof{Revisions: at("f")}); c.want != "f" && have != c.awaits {
			t.Errorf("%s: it waits for %q, want %q", name, have, c.awaits)
		}
	}
}

// unit is the runs of one, with a clock.
type unit struct {
	Runs
	Moment
}

func (u *unit) pass(d time.Duration) {
	u.Now = u.Now.Add(d)
	u.Watch.Until = u.Now
}

func (u *unit) apply(objects, commit string) {
	u.Runs = u.Begun(objects+commit, objects, u.Moment).WithRevisions(at(commit), nil, u.Moment)
	u.Reached = at(commit)
	u.is(Healthy)
}

func (u *unit) is(health Health) { u.Runs = u.Observed(health, u.Moment) }

func (u *unit) restartAfter(d time.Duration) {
	u.Now = u.Now.Add(d)
	u.Watch = u.Watch.Resumed(u.Now)
}

func TestWhatCountsAsASoak(t *testing.T) {
	const half = 30 * time.Minute
	for name, c := range map[string]struct {
		// Before it, a has soaked, and b has been healthy for half the time.
		story func(*unit)
		want  string
	}{
		"the other half":            {func(u *unit) { u.pass(half) }, "b"},
		"a restart forgets nothing": {func(u *unit) { u.restartAfter(time.Minute); u.pass(half) }, "b"},
		"and invents nothing":       {func(u *unit) { u.restartAfter(10 * time.Hour); u.pass(half - time.Second) }, "a"},
		"nor does a commit at that": {func(u *unit) { u.Now = u.Now.Add(time.Hour); u.apply("z", "c") }, "a"},
		"a break starts it over":    {func(u *unit) { u.is(Interrupted); u.is(Healthy); u.pass(half) }, "a"},
		"but not once it is done":   {func(u *unit) { u.pass(half); u.is(Interrupted); u.is(Healthy) }, "b"},
		"Degraded withdraws it":     {func(u *unit) { u.pass(half); u.is(Degraded); u.is(Healthy) }, "a"},
		"so does a rollback":        {func(u *unit) { u.pass(half); u.Runs = u.WentBack("xa", u.Moment) }, "a"},
		"and leaving it while ill":  {func(u *unit) { u.pass(half); u.is(Interrupted); u.apply("z", "c") }, "a"},
		"other declarations go on":  {func(u *unit) { u.apply("y", "c"); u.pass(half) }, "c"},
		"a revert needs no soak":    {func(u *unit) { u.apply("x", "c") }, "c"},
		"unless that turns out ill": {func(u *unit) { u.apply("x", "c"); u.is(Degraded); u.is(Healthy) }, ""},
		"many short runs push out no proof": {func(u *unit) {
			for i := range 50 {
				u.apply(strings.Repeat("z", i+1), "c")
				u.pass(time.Duration(50-i) * time.Minute)
			}
		}, "a"},
	} {
		u := &unit{Moment: Moment{Now: noon, Watch: Watch{}.Resumed(noon)}}
		u.apply("x", "a")
		u.pass(2 * time.Hour)
		u.apply("y", "b")
		u.pass(half)
		c.story(u)
		gate := Gate{Witnesses: []Witness{witness("eu", u.Reported(u.Moment)...)}, Quorum: 1, Soak: time.Hour, Histories: histories}
		if have, _ := gate.Newest(at("f")); have.Revisions[Home] != c.want || len(u.Runs) > MaxRuns {
			t.Errorf("%s: %q is proved, want %q; the runs are %+v", name, have.Revisions[Home], c.want, u.Runs)
		}
	}
}

func TestARemovalIsProvedByItsOwnSoak(t *testing.T) {
	seen := []string{"e", "d"}
	for name, c := range map[string]struct {
		witness Witness
		awaits  string
	}{
		"gone for long": {Witness{Seen: seen, WasRemoved: true, GoneFor: time.Hour}, ""},
		"never there":   {Witness{Seen: seen}, ""},
		"kept there":    {Witness{Seen: seen, HasUnit: true, Runs: []Run{ran("a", "e", 60, Running)}}, ": it still has that unit"},
		"just gone":     {Witness{Seen: seen, WasRemoved: true, GoneFor: time.Minute}, ": removed for 1m of 1h"},
		"behind":        {Witness{Seen: []string{"c"}}, ": it has not got to that commit"},
	} {
		gate := Gate{Witnesses: []Witness{c.witness}, Quorum: 1, Soak: time.Hour, Histories: histories}
		isProved := gate.ProvesRemoval(at("d"))
		if have := gate.ExplainRemoval(at("d")); isProved != (c.awaits == "") || !isProved && have != c.awaits {
			t.Errorf("%s: it is proved: %t, and waits for %q, want %q", name, isProved, have, c.awaits)
		}
	}
}

// A sibling's deletions are held for such a run, since an object may have moved here in it.
func TestARunOnTheWayToTheNewestIsFound(t *testing.T) {
	passed, newest := ran("a", "b", 90, Replaced), ran("e", "f", 1, Running)
	soaked, behind := witness("eu", passed, ran("c", "d", 60, Replaced), newest), witness("us", ran("a", "b", 90, Running))
	stale := witness("us", passed, ran("c", "d", 1, Running))
	stale.Fault = "its report is stale"
	for name, c := range map[string]struct {
		witnesses []Witness
		want      string
	}{
		"none in between":               {[]Witness{witness("eu", passed, newest), behind}, ""},
		"soaking":                       {[]Witness{witness("eu", passed, ran("c", "d", 1, Running))}, "c"},
		"soaked, short of a quorum":     {[]Witness{soaked, behind}, "c"},
		"in a report that is stale":     {[]Witness{witness("eu", passed, newest), stale}, "c"},
		"the oldest of several":         {[]Witness{witness("us", passed, ran("d", "d", 1, Running)), soaked}, "c"},
		"replaced within its soak":      {[]Witness{witness("eu", passed, ran("c", "d", 59, Replaced), newest)}, ""},
		"rolled back":                   {[]Witness{witness("eu", passed, ran("c", "d", 60, RolledBack), newest)}, ""},
		"not on this cluster's history": {[]Witness{witness("eu", passed, ran("x", "y", 1, Running))}, ""},
	} {
		gate := Gate{Witnesses: c.witnesses, Quorum: 2, Soak: time.Hour, Histories: histories}
		if have := gate.SoakingBetween(at("b"), at("e"))[Home]; have != c.want {
			t.Errorf("%s: it may yet go to %q, want %q", name, have, c.want)
		}
	}
}
