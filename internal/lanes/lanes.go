// Package lanes shares a limited capacity fairly, and keeps work that has proved
// slow from holding up the rest.
package lanes

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// patience is how long work may hold a place in the fast lane at least. It is far
	// above the usual time of a request, and far below a webhook's timeout.
	patience = 500 * time.Millisecond
	// outlier is how many times longer than other work it must also have taken. When all
	// is slow the server is busy, and making room for more would only slow it further.
	outlier = 4
	// hung is from when the time of a piece says nothing of how busy the server is.
	hung = 5 * time.Second
	// overload is how many times its width may move into the slow lane, whatever the cause.
	overload = 8
)

// Road has a fast lane and a slow one. It is safe for concurrent use.
type Road struct {
	mu         sync.Mutex
	width      int
	fast, slow lane
	// longest is the time of the longest piece to have ended lately, at longestAt.
	longest   time.Duration
	longestAt time.Time
}

// usual is how long work takes at present, or zero if none is getting done.
func (r *Road) usual() time.Duration {
	if time.Since(r.longestAt) > patience {
		return 0
	}
	return r.longest
}

type lane struct {
	// free is below zero when more work has moved in than the lane has places.
	free int
	// queue has the shares with work that waits. They take turns.
	queue []*Share
}

// New returns a Road with that many places in each lane.
func New(width int) *Road {
	return &Road{width: width, fast: lane{free: width}, slow: lane{free: width}}
}

// Share is the work of one party. It starts in the fast lane, and moves to the slow
// one when a piece runs out of patience. It comes back with a piece that is quick.
type Share struct {
	road    *Road
	lane    *lane
	waiting []*piece
	// overdue counts the running pieces that have run out of patience.
	overdue int
}

type piece struct {
	start func(leave func())
	// lane is where it has its place, and nil before it starts and after it ends.
	lane    *lane
	overdue bool
	began   time.Time
	timer   *time.Timer
}

// Share returns a new Share.
func (r *Road) Share() *Share { return &Share{road: r, lane: &r.fast} }

// Go calls do in a new goroutine, once there is a place for it.
func (s *Share) Go(do func()) {
	s.add(&piece{start: func(leave func()) {
		go func() {
			defer leave()
			do()
		}()
	}})
}

// Enter waits for a place, unless ctx ends first. The caller must then call leave.
func (s *Share) Enter(ctx context.Context) (leave func(), err error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	admitted := make(chan func(), 1)
	p := &piece{start: func(leave func()) { admitted <- leave }}
	s.add(p)
	select {
	case leave := <-admitted:
		return leave, nil
	case <-ctx.Done():
	}
	if !s.withdraw(p) {
		(<-admitted)()
	}
	return nil, ctx.Err()
}

func (s *Share) add(p *piece) {
	s.road.mu.Lock()
	defer s.road.mu.Unlock()
	if len(s.waiting) == 0 {
		s.lane.queue = append(s.lane.queue, s)
	}
	s.waiting = append(s.waiting, p)
	s.road.admit()
}

// withdraw reports false if the piece has started.
func (s *Share) withdraw(p *piece) bool {
	s.road.mu.Lock()
	defer s.road.mu.Unlock()
	i := slices.Index(s.waiting, p)
	if i < 0 {
		return false
	}
	s.waiting = slices.Delete(s.waiting, i, i+1)
	if len(s.waiting) == 0 {
		s.leaveQueue()
	}
	return true
}

func (s *Share) leaveQueue() {
	s.lane.queue = slices.DeleteFunc(s.lane.queue, func(other *Share) bool { return other == s })
}

func (s *Share) moveTo(l *lane) {
	if s.lane != l && len(s.waiting) > 0 {
		s.leaveQueue()
		l.queue = append(l.queue, s)
	}
	s.lane = l
}

// admit starts what there are places for. The caller holds the lock.
func (r *Road) admit() {
	for _, l := range []*lane{&r.fast, &r.slow} {
		for l.free > 0 && len(l.queue) > 0 {
			s := l.queue[0]
			p := s.waiting[0]
			s.waiting[0] = nil // The array would otherwise keep every piece that has ended.
			l.queue, s.waiting = l.queue[1:], s.waiting[1:]
			if len(s.waiting) > 0 {
				l.queue = append(l.queue, s)
			}
			l.free--
			p.lane, p.began = l, time.Now()
			p.timer = time.AfterFunc(patience, func() { s.overrun(p) })
			p.start(func() { s.leave(p) })
		}
	}
}

// overrun gives a piece's place in the fast lane to others, while it goes on running.
func (s *Share) overrun(p *piece) {
	r := s.road
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.lane == nil {
		return
	}
	isFull := p.lane == &r.fast && r.slow.free <= -overload*r.width
	if isFull || time.Since(p.began) < outlier*r.usual() {
		p.timer.Reset(patience)
		return
	}
	p.lane.free++
	r.slow.free--
	p.lane, p.overdue = &r.slow, true
	s.overdue++
	s.moveTo(&r.slow)
	r.admit()
}

func (s *Share) leave(p *piece) {
	r := s.road
	r.mu.Lock()
	defer r.mu.Unlock()
	p.timer.Stop()
	if took := time.Since(p.began); took < hung && took >= r.usual() {
		r.longest, r.longestAt = took, time.Now()
	}
	p.lane.free++
	p.lane = nil
	if p.overdue {
		s.overdue--
	} else if s.overdue == 0 {
		s.moveTo(&r.fast)
	}
	r.admit()
}
