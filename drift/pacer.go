package drift

import (
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// fightStrikes is how often one field may be repaired before it is a fight.
	// A rival that varies its fields gets four times as many.
	fightStrikes = 5
	// In a fight each wait is twice the time between the last two repairs, which
	// slows a fast rival and a slow one alike.
	minFightWait = 250 * time.Millisecond
	maxFightWait = 5 * time.Minute
	// quietSpell without drift, once repairs are allowed again, ends a fight.
	quietSpell = 2 * time.Minute

	minRetry = 100 * time.Millisecond
	maxRetry = 30 * time.Second
)

// pacer decides when each object may next be repaired.
type pacer struct {
	mu      sync.Mutex
	objects map[object.ID]*pace
}

type pace struct {
	// strikes counts repairs by field, a deletion as "", and total all of them.
	strikes map[string]int
	total   int
	// latest is the last repair, made at the time repaired.
	latest   object.Drift
	repaired time.Time
	// resume is when a fight allows the next repair, and retry when a failure does.
	resume, retry time.Time
	failures      int
	// hurried is set once a disappearance has cut a wait short.
	hurried bool
}

func (p *pacer) of(id object.ID) *pace {
	if p.objects == nil {
		p.objects = map[object.ID]*pace{}
	}
	if p.objects[id] == nil {
		p.objects[id] = &pace{strikes: map[string]int{}}
	}
	return p.objects[id]
}

// wait returns how long the object's next repair has to wait.
func (p *pacer) wait(id object.ID, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o := p.objects[id]; o != nil {
		return max(o.resume.Sub(now), o.retry.Sub(now))
	}
	return 0
}

// failed returns the wait before the next attempt.
func (p *pacer) failed(id object.ID, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.of(id)
	wait := min(minRetry<<min(o.failures, 10), maxRetry)
	o.failures++
	o.retry = now.Add(wait)
	return wait
}

// succeeded takes in what a repair found, and marks it if it is a fight. It
// returns when to be called again, if ever, to end the object's quiet spell.
func (p *pacer) succeeded(id object.ID, found *object.Drift, now time.Time) (next time.Duration, fightEnded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.of(id)
	o.failures, o.retry = 0, time.Time{}
	if !now.Before(o.quietAt()) {
		fightEnded = o.latest.Fight
		delete(p.objects, id)
	}
	if found != nil && found.Repaired {
		o = p.of(id)
		o.strike(found, now)
	}
	return o.quietAt().Sub(now), fightEnded
}

func (o *pace) quietAt() time.Time {
	if o.resume.After(o.repaired) {
		return o.resume.Add(quietSpell)
	}
	return o.repaired.Add(quietSpell)
}

func (o *pace) strike(found *object.Drift, now time.Time) {
	o.total++
	found.Fight = o.latest.Fight || o.total >= 4*fightStrikes
	fields := found.Fields
	if found.Deleted {
		fields = []string{""}
	}
	for i := 0; i < len(fields) && !found.Fight; i++ {
		o.strikes[fields[i]]++
		found.Fight = o.strikes[fields[i]] >= fightStrikes
	}
	if found.Fight {
		o.resume = now.Add(min(max(2*now.Sub(o.repaired), minFightWait), maxFightWait))
	}
	// One deletion is no part of a fight over a field, which stays the one to show.
	if found.Deleted && o.latest.Fight && !o.latest.Deleted && o.hurried {
		found.Fight, o.repaired = false, now
		return
	}
	o.latest, o.repaired = *found, now
}

// hurry lets a deleted object come back at once, in the middle of a fight over
// a field. It works once, in case the fight is about deleting it.
func (p *pacer) hurry(id object.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o := p.objects[id]; o != nil && !o.hurried && (o.latest.Fight || o.failures > 0) {
		o.hurried, o.resume, o.retry = true, time.Time{}, time.Time{}
	}
}

// forgive ends the wait after a failure whose cause may have passed.
func (p *pacer) forgive(id object.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o := p.objects[id]; o != nil {
		o.failures, o.retry = 0, time.Time{}
	}
}

// forgiveAll is forgive for all objects that failed, and returns them.
func (p *pacer) forgiveAll() (failed []object.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, o := range p.objects {
		if o.failures > 0 {
			o.failures, o.retry, failed = 0, time.Time{}, append(failed, id)
		}
	}
	return failed
}

// forget reports whether anything was known of the object.
func (p *pacer) forget(id object.ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, known := p.objects[id]
	delete(p.objects, id)
	return known
}

func (p *pacer) fights() (fights []object.Drift) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range p.objects {
		if o.latest.Fight {
			fights = append(fights, o.latest)
		}
	}
	slices.SortFunc(fights, func(a, b object.Drift) int { return a.ID.Compare(b.ID) })
	return fights
}
