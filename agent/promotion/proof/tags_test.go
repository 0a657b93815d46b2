package proof

import (
	"testing"
	"time"
)

func TestATagSoaksByItself(t *testing.T) {
	began := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	after := func(minutes time.Duration) Moment {
		now := began.Add(minutes * time.Minute)
		return Moment{Now: now, Watch: Watch{Until: now}}
	}
	proxy, one, two := NewTag("proxy", "1", "proxy:1"), NewTag("shop", "1", "shop:1"), NewTag("shop", "2", "shop:2")
	first := TagRuns{}.Begun("a", []Tag{proxy, one}, false, after(0)).Observed(Healthy, after(0))
	second := first.Begun("b", []Tag{proxy, two}, false, after(40)).Observed(Healthy, after(45))
	for name, c := range map[string]struct {
		runs TagRuns
		tag  Tag
		want string
	}{
		"left alone by a later render": {second, proxy, ""},
		"replaced too early":           {second, one, "eu: shop:1 has been healthy for 40m of 1h"},
		"never run":                    {first, two, "eu: shop:2 has not run in eu"},
		"of another image":             {first, NewTag("db", "1", "db:1"), ""},
		"among too many to tell":       {TagRuns{IsPartial: true}, two, "eu: shop:2 has not run in eu"},
		"soaked, and then Degraded":    {first.Observed(Degraded, after(65)), one, "eu: shop:1 runs there, and it is not seen to be healthy"},
		"soaked, and then rolled back": {first.Begun("z", nil, true, after(65)), one, "eu: shop:1 was not healthy there, or was rolled back"},
		"soaked, and then replaced":    {first.Begun("b", []Tag{two}, false, after(65)), one, ""},
		"soaked before an upgrade":     {TagRuns{}.Begun("a", []Tag{one}, false, after(69)).SoakedAs(Run{Since: began}), one, ""},
	} {
		gate := Gate{Witnesses: []Witness{{Cluster: "eu", Tags: new(c.runs.Reported(after(70)))}}, Quorum: 1, Soak: time.Hour}
		if have, _ := gate.ExplainTags([]Tag{c.tag}); have != c.want {
			t.Errorf("%s: it waits for %q, want %q", name, have, c.want)
		}
	}
	idle, lacking := Witness{Cluster: "us", Tags: &TagRuns{}}, Witness{Cluster: "eu", Tags: new(first.Reported(after(70)))}
	if have, _ := (Gate{Witnesses: []Witness{idle, lacking}, Quorum: 1}).ExplainTags([]Tag{two}); have == "" {
		t.Errorf("a cluster that runs no version of a tag has made its quorum")
	}
	if have, _ := (Gate{Witnesses: []Witness{{Cluster: "eu"}}, Quorum: 1}).ExplainTags([]Tag{one}); have != "eu: "+NeedsUpgrade {
		t.Errorf("with an older agent it waits for %q", have)
	}
}
