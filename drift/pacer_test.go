package drift

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/object"
)

var (
	contested = object.ID{Kind: "ConfigMap", Name: "a"}
	start     = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// fight lets a rival write at a fixed period, and returns when repairs were made.
func fight(p *pacer, period, length time.Duration, field func(n int) string) (repairs []time.Duration) {
	const step = 10 * time.Millisecond
	drifted := false
	for at := time.Duration(0); at < length; at += step {
		drifted = drifted || at%period == 0
		if now := start.Add(at); drifted && p.wait(contested, now) <= 0 {
			p.succeeded(contested, &object.Drift{ID: contested, Fields: []string{field(len(repairs))}, Repaired: true}, now)
			repairs, drifted = append(repairs, at), false
		}
	}
	return repairs
}

func oneField(int) string { return "data.key" }

func TestFightsAreDamped(t *testing.T) {
	for name, c := range map[string]struct {
		period, length time.Duration
		field          func(int) string
		repairs        int
		fight          bool
	}{
		"fast, at first":       {10 * time.Millisecond, 15 * time.Second, oneField, 10, true},
		"fast, for an hour":    {10 * time.Millisecond, time.Hour, oneField, 26, true},
		"twice a minute":       {30 * time.Second, time.Hour, oneField, 18, true},
		"ever new fields":      {10 * time.Millisecond, 15 * time.Second, func(n int) string { return fmt.Sprint(n) }, 25, true},
		"every three minutes":  {3 * time.Minute, time.Hour, oneField, 20, false},
		"a person's few edits": {time.Second, 4 * time.Second, oneField, 4, false},
	} {
		var p pacer
		if repairs := fight(&p, c.period, c.length, c.field); len(repairs) != c.repairs || (len(p.fights()) == 1) != c.fight {
			t.Errorf("%s: want %d repairs and fight %v, have %v and %v", name, c.repairs, c.fight, repairs, p.fights())
		}
		if p.wait(object.ID{Name: "other"}, start) != 0 {
			t.Errorf("%s: another object waits", name)
		}
	}
}

func TestAFightEndsAfterAQuietSpell(t *testing.T) {
	var p pacer
	fight(&p, 10*time.Millisecond, 15*time.Second, oneField)
	now := start.Add(time.Minute)
	next, ended := p.succeeded(contested, nil, now)
	if ended || next <= 0 {
		t.Fatalf("the fight ended early, or never will: %v, %v", ended, next)
	}
	if next, ended = p.succeeded(contested, nil, now.Add(next)); !ended || next > 0 || len(p.objects) != 0 {
		t.Errorf("the fight goes on: %v, %v", ended, next)
	}
}

func TestADeletionCutsAFightsWaitShortOnce(t *testing.T) {
	var p pacer
	fight(&p, 10*time.Millisecond, 15*time.Second, oneField)
	now := start.Add(15 * time.Second)
	for _, waits := range []bool{false, true} {
		if p.hurry(contested); (p.wait(contested, now) > 0) != waits {
			t.Errorf("want waiting to be %v", waits)
		}
		p.succeeded(contested, &object.Drift{ID: contested, Deleted: true, Repaired: true}, now)
	}
}

func TestFailuresBackOffToACap(t *testing.T) {
	var p pacer
	var waits []time.Duration
	for range 100 {
		waits = append(waits, p.failed(contested, start))
	}
	if waits[0] != minRetry || waits[1] != 2*minRetry || waits[99] != maxRetry || p.wait(contested, start) != maxRetry {
		t.Errorf("the waits are %v", waits)
	}
}
