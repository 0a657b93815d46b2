package agent

import (
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
)

// step feeds an event to the lifecycle.
func (s *session) step(event lifecycle.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stepLocked(event)
}

// stepLocked carries out the actions under the lock, so that those of two events
// never mix. None of them waits for anything. A task is returned instead.
func (s *session) stepLocked(event lifecycle.Event) (task lifecycle.Action) {
	actions, err := s.engine.Step(event, time.Now())
	if err != nil {
		s.abort(err)
	}
	for _, action := range actions {
		switch action.(type) {
		case lifecycle.Render, lifecycle.Sync:
			task = action
		default:
			s.carryOut(action)
		}
	}
	s.wake()
	return task
}

// wake has whoever awaits something look again. The caller holds the lock.
func (s *session) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *session) carryOut(action lifecycle.Action) {
	switch a := action.(type) {
	case lifecycle.Configure:
		if s.recordStates[a.Unit] == nil {
			s.recordStates[a.Unit] = &recordState{}
		}
	case lifecycle.Relisted:
		s.touchOrphans()
	case lifecycle.Drop:
		s.drop(a.Unit)
	case lifecycle.Queue:
		s.tasks.AddAfter(a.Unit, a.After)
	case lifecycle.CancelRender:
		if cancel := s.recordStates[a.Unit].cancelRender; cancel != nil {
			cancel()
		}
	case lifecycle.Follow:
		s.feeds.Follow(a.Feed, s.feedPoll(a.Feed))
	case lifecycle.Unfollow:
		s.feeds.Unfollow(a.Feed)
	case lifecycle.Poll:
		s.feeds.PollNow(func(feed units.Feed) bool { return feed == a.Feed })
	case lifecycle.Review:
		s.reviews.Add(a.Unit)
	case lifecycle.Listen:
		signal(s.readings)
	case lifecycle.Ask:
		signal(s.askings)
	case lifecycle.Survey:
		signal(s.surveys)
	case lifecycle.Probe:
		s.probes.Add(a.Unit)
	case lifecycle.Report:
		s.touch(a.Unit)
	case lifecycle.Announce:
		s.emit(record.Event(a))
	case lifecycle.AnnounceRemoval:
		s.notifyOfRemoval(a)
	case lifecycle.AnnounceHold:
		s.emit(record.Event{Unit: a.Unit, Warning: true, Reason: "PruneHeld", Message: s.report(status.Watching{}).HeldMessage(s.engine.Unit(a.Unit))})
	case lifecycle.Log:
		s.logEvent(record.Event{Unit: a.Unit, Reason: a.Reason, Message: a.Message})
	}
}

func (s *session) drop(unit string) {
	delete(s.recordStates, unit)
	s.metrics.forget(unit)
	s.detector.Refresh()
}

// look reads something of the lifecycle under the lock.
func look[T any](s *session, read func(*lifecycle.Machine) T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read(s.engine.Machine)
}

// await reports whether the condition came true before ctx ended.
func (s *session) await(ctx context.Context, condition func() bool) bool {
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *session) awaitBriefly(ctx context.Context, condition func() bool) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s.await(ctx, condition)
}

func members(m *lifecycle.Machine) units.Members { return m.Members(m.Home()) }
