package proof

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// The commits are the letters, and this cluster has read up to f.
var (
	histories = Histories{Home: NewHistory(strings.Split("fedcba", ""))}
	tips      = map[string][]string{Home: strings.Split("fedcba", "")}
)

func at(commit string) Revisions { return Revisions{Home: commit} }

// contentOf takes words such as base=1. A name that begins with image is a Tag, and one that begins with var a Setting.
func contentOf(text string) Content {
	content := Content{}
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		kind := File
		if strings.HasPrefix(name, "image") {
			kind = Tag
		} else if strings.HasPrefix(name, "var") {
			kind = Setting
		}
		content[NewPart(kind, name, value)] = word
	}
	return content
}

// unit is one of an upstream cluster, with a clock.
type unit struct {
	Timeline
	Moment
}

const half, first = 30 * time.Minute, "base=1 extra=1 staging=1 image=1 var=1"

// newUnit has soaked its first render, at the commit a.
func newUnit() *unit {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	u := &unit{Moment: Moment{Now: noon, Watch: Watch{}.Resumed(noon)}}
	return u.apply("a", first).pass(2 * time.Hour)
}

func (u *unit) pass(d time.Duration) *unit {
	u.Now = u.Now.Add(d)
	u.Watch.Until = u.Now
	return u
}

func (u *unit) begin(commit, text string) *unit {
	u.Timeline = u.Begun(Identity{text, text, text}, contentOf(text), u.Moment).Placed(at(commit), nil, true, u.Moment)
	u.Reached = at(commit)
	return u
}

func (u *unit) apply(commit, text string) *unit { return u.begin(commit, text).is(Healthy) }

func (u *unit) is(health Health) *unit {
	u.Timeline = u.Observed(health, u.Moment)
	return u
}

func (u *unit) rollBack(commit string) *unit {
	u.Timeline = u.WentBack(first, u.Moment)
	return u.apply(commit, first)
}

func (u *unit) restartAfter(d time.Duration) *unit {
	u.Now = u.Now.Add(d)
	u.Watch = u.Watch.Resumed(u.Now)
	return u
}

func (u *unit) witness(cluster string) Witness {
	u.Reached = at("f")
	return Witness{Cluster: cluster, HasUnit: true, Timeline: u.Reported(u.Moment), IsWell: !u.Since.IsZero()}
}

// with returns some words with others in their place. One without a value is taken out.
func with(text, changes string) string {
	words := strings.Fields(text)
	for change := range strings.FieldsSeq(changes) {
		name, value, _ := strings.Cut(change, "=")
		words = slices.DeleteFunc(words, func(word string) bool { return strings.HasPrefix(word, name+"=") })
		if value != "" {
			words = append(words, change)
		}
	}
	return strings.Join(words, " ")
}

func gateOf(quorum int, witnesses ...Witness) Gate {
	return Gate{Witnesses: witnesses, Quorum: quorum, Soak: time.Hour, Histories: histories, Tips: tips}
}

func changeTo(changes string) Change {
	const applied = "base=1 extra=1 prod=1 image=1 var=1"
	return Change{Content: contentOf(with(applied, changes)), Known: contentOf(applied), From: at("f"), To: at("f")}
}

func TestWhatAChangeWaitsFor(t *testing.T) {
	goes := func(changes string) *unit { return newUnit().apply("b", with(first, changes)) }
	flapping := func(u *unit, pause time.Duration) *unit {
		for range MaxVoids {
			u.pass(pause).is(Interrupted).is(Healthy)
		}
		return u
	}
	busy := func(u *unit, base string) *unit {
		for i := range 200 {
			u.apply("c", with(first, fmt.Sprintf("%s staging=%d image=%[2]d", base, i+10))).pass(time.Minute)
		}
		return u
	}
	for name, c := range map[string]struct {
		upstream     *unit
		change, want string
	}{
		"soaking":                    {goes("base=2").pass(half), "base=2", "base=2 has been healthy for 30m of 1h"},
		"soaked":                     {goes("base=2").pass(2 * half), "base=2", ""},
		"never run":                  {newUnit(), "base=2", "base=2 has not run in eu"},
		"replaced early":             {goes("base=2").pass(half).apply("c", with(first, "base=3")), "base=2", "base=2 was replaced after 30m of 1h"},
		"replaced late":              {goes("base=2").pass(2*half).apply("c", with(first, "base=3")), "base=2", ""},
		"over a restart":             {goes("base=2").pass(half).restartAfter(time.Minute).pass(half), "base=2", ""},
		"not during one":             {goes("base=2").pass(half).restartAfter(10 * time.Hour), "base=2", "base=2 has been healthy for 30m of 1h"},
		"with a break":               {goes("base=2").pass(half).is(Interrupted).is(Healthy).pass(half), "base=2", "base=2 has been healthy for 30m of 1h"},
		"with a break after it":      {goes("base=2").pass(2 * half).is(Interrupted).is(Healthy), "base=2", ""},
		"ill now":                    {goes("base=2").pass(2 * half).is(Interrupted), "base=2", "base=2 runs there, and it is not seen to be healthy by itself, as when an object is paused"},
		"Degraded after it":          {goes("base=2").pass(2 * half).is(Degraded).is(Healthy), "base=2", "base=2 has been healthy for 0s of 1h"},
		"left while ill":             {goes("base=2").pass(2*half).is(Interrupted).apply("c", with(first, "base=3")), "base=2", "base=2 was not healthy there!"},
		"rolled back after it":       {goes("base=2").pass(2 * half).rollBack("c"), "base=2", "base=2 was rolled back there!"},
		"only with another file":     {goes("base=2 extra=2").pass(2*half).apply("c", with(first, "base=2")), "base=2", "base=2 has been healthy for 0s of 1h"},
		"only with another setting":  {goes("base=2 var2=1").pass(2*half).apply("c", with(first, "base=2")), "base=2", "base=2 has been healthy for 0s of 1h"},
		"never together":             {goes("base=2 extra=2").pass(2 * half), "base=2", "base=2, with the rest of this change, has not run in eu"},
		"in a busy staging":          {busy(newUnit(), "base=2"), "base=2", ""},
		"a tag from before that":     {busy(goes("image=2").pass(2*half), ""), "image=2", ""},
		"a tag that is too young":    {busy(newUnit(), ""), "image=209", "image=209 has been healthy for 1m of 1h"},
		"a tag that has never run":   {newUnit(), "image=2", "image=2 has not run in eu"},
		"an image of its own":        {newUnit(), "image2=1", ""},
		"a file of its own":          {goes("staging=2").is(Degraded), "prod=2", ""},
		"a setting of its own":       {goes("staging=2").is(Degraded), "var=2 var2=1", ""},
		"a shared setting":           {goes("var=2").pass(half), "var=2", "var=2 has been healthy for 30m of 1h"},
		"a value for each cluster":   {goes("var=2").pass(half), "var=3", "its own value for var=3 has been healthy for 30m of 1h"},
		"a setting that both lose":   {goes("var=").pass(half), "var=", "the removal of a setting has been healthy for 30m of 1h"},
		"a file that both lose":      {goes("extra= staging=2").pass(half), "extra= prod=2", "the removal of a file has been healthy for 30m of 1h"},
		"a file that it keeps":       {newUnit(), "extra= prod=2", "it still reads a file that this change drops"},
		"among many blips":           {flapping(flapping(newUnit(), 24*time.Hour).apply("b", with(first, "image=2")).pass(3*time.Hour).apply("c", first).pass(half), 0), "image=2", ""},
		"a file that it took back":   {goes("new=1").is(Degraded).apply("c", first), "new=1", "new=1 was not healthy there!"},
		"its own tag beside my file": {goes("base=2").pass(2*half).apply("c", with(first, "base=2 image=2")).is(Degraded), "base=2", ""},
	} {
		verdict := gateOf(1, c.upstream.witness("eu")).Judge(changeTo(c.change))
		have := strings.TrimPrefix(verdict.Awaited, "eu: ")
		if verdict.IsStopped {
			have += "!"
		}
		if have != c.want || len(c.upstream.Runs) > MaxRuns || len(c.upstream.Stays) > maxOldStays+2*MaxRuns {
			t.Errorf("%s: it waits for %q, want %q, with %d stays", name, have, c.want, len(c.upstream.Stays))
		}
	}
}

func TestASoakOfZeroStillNeedsHealth(t *testing.T) {
	gate := gateOf(1, newUnit().begin("b", with(first, "base=2")).apply("c", with(first, "base=3")).witness("eu"))
	if gate.Soak = 0; gate.Judge(changeTo("base=2")).Awaited == "" || gate.Judge(changeTo("base=3")).Awaited != "" {
		t.Errorf("it says %v and %v", gate.Judge(changeTo("base=2")), gate.Judge(changeTo("base=3")))
	}
}

func TestQuorums(t *testing.T) {
	soaked := newUnit().apply("b", with(first, "base=2")).pass(2 * half)
	good, stale, behind, other := soaked.witness("eu"), soaked.witness("us"), newUnit().witness("us"), newUnit().apply("b", "other=1").witness("za")
	stale.Fault, behind.Timeline.Runs[0].To = "its report is stale", at("c")
	for want, gate := range map[string]Gate{
		"":                                  gateOf(1, good, stale),
		"us: " + NeedsUpgrade:               gateOf(1, other, Witness{Cluster: "us", Fault: NeedsUpgrade}),
		"us: its report is stale":           gateOf(2, good, stale),
		"us: it has not got to that commit": gateOf(1, other, behind),
		"a quorum of 2, but only 1 cluster can prove it":                                      gateOf(2, good),
		"us: its report is stale; za: it has no such unit (1 of the 2 needed have proved it)": gateOf(2, good, stale, Witness{Cluster: "za"}),
	} {
		if have := gate.Judge(changeTo("base=2")).Awaited; have != want {
			t.Errorf("it waits for %q, want %q", have, want)
		}
	}
}

func TestNoReportHasTheDigestOfASecret(t *testing.T) {
	secret := NewPart(Setting, "password", "1234")
	content, u := Content{secret.Secret(): ""}, newUnit()
	u.Timeline = u.Begun(Identity{"render", "objects", "inputs"}, content, u.Moment)
	if text := fmt.Sprint(u.Reported(u.Moment), u.Listed(content), content.Plain()); strings.Contains(text, string(secret)) || strings.Contains(text, "objects") {
		t.Errorf("it has %s", text)
	}
}

func TestARemovalIsProvedByItsOwnSoak(t *testing.T) {
	seen := []string{"e", "d"}
	for awaits, w := range map[string]Witness{
		"":                                {Seen: seen, WasRemoved: true, GoneFor: time.Hour},
		": it still has that unit":        {Seen: seen, HasUnit: true},
		": removed for 1m of 1h":          {Seen: seen, WasRemoved: true, GoneFor: time.Minute},
		": it has not got to that commit": {Seen: []string{"c"}},
	} {
		if have := gateOf(1, w).JudgeRemoval(at("d")).Awaited; have != awaits {
			t.Errorf("it waits for %q, want %q", have, awaits)
		}
	}
}

// A sibling's deletions are held for such a run, since an object may have moved here in it.
func TestARunOnTheWayToTheNewestIsFound(t *testing.T) {
	files := contentOf(first).Keys()
	for soak, want := range map[time.Duration]string{half: "", 2 * half: "c"} {
		gate := gateOf(1, newUnit().apply("c", with(first, "base=2")).pass(soak).apply("e", with(first, "base=3")).witness("eu"))
		if have := gate.SoakingBetween(at("b"), at("e"), files)[Home]; have != want {
			t.Errorf("after %s it may yet go to %q", soak, have)
		}
		if have := gate.Suggestions(at("f"), files)[0].Revisions[Home]; have != cmp.Or(want, "a") {
			t.Errorf("after %s it is to try %q", soak, have)
		}
	}
}
