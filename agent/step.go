package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
)

// step feeds an event to the lifecycle.
func (t *term) step(event lifecycle.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stepLocked(event)
}

// stepLocked carries out the actions under the lock, so that those of two events
// never mix. None of them waits for anything. A task is returned instead.
func (t *term) stepLocked(event lifecycle.Event) (task lifecycle.Action) {
	for _, action := range t.machine.Step(event, time.Now()) {
		switch action.(type) {
		case lifecycle.Render, lifecycle.Sync:
			task = action
		default:
			t.carryOut(action)
		}
	}
	t.wake()
	return task
}

// wake has whoever awaits something look again. The caller holds the lock.
func (t *term) wake() {
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *term) carryOut(action lifecycle.Action) {
	switch a := action.(type) {
	case lifecycle.Desire:
		t.applier.Desire(a.State)
	case lifecycle.Configure:
		t.configure(a.Unit, a.Settings)
	case lifecycle.Catalogued:
		t.applier.SetCredentials(t.credentialNames())
		t.touchOrphans()
	case lifecycle.Drop:
		t.drop(a.Unit)
	case lifecycle.Queue:
		t.tasks.AddAfter(a.Unit, a.After)
	case lifecycle.CancelRender:
		if cancel := t.desks[a.Unit].cancelRender; cancel != nil {
			cancel()
		}
	case lifecycle.Follow:
		t.feeds.Follow(a.Feed, t.feedPoll(a.Feed))
	case lifecycle.Unfollow:
		t.feeds.Unfollow(a.Feed)
	case lifecycle.Poll:
		t.feeds.PollNow(func(feed units.Feed) bool { return feed == a.Feed })
	case lifecycle.Review:
		t.reviews.Add(a.Unit)
	case lifecycle.Listen:
		signal(t.readings)
	case lifecycle.Probe:
		t.probes.Add(a.Unit)
	case lifecycle.Report:
		t.touch(a.Unit)
	case lifecycle.Announce:
		t.emit(record.Event(a))
	case lifecycle.AnnounceHold:
		t.emit(record.Event{Unit: a.Unit, Warning: true, Reason: "PruneHeld", Message: t.report(status.Watching{}).HeldMessage(t.machine.Unit(a.Unit))})
	case lifecycle.Log:
		t.log.Info(a.Message, "unit", a.Unit)
	}
}

func (t *term) configure(unit string, settings apply.Settings) {
	if t.desks[unit] == nil {
		t.desks[unit] = &desk{}
	}
	// The settings have been checked, so only the connection can be at fault.
	if err := t.applier.Unit(unit).Configure(settings); err != nil {
		t.abort(fmt.Errorf("unit %s: %w", unit, err))
	}
}

func (t *term) drop(unit string) {
	delete(t.desks, unit)
	t.applier.Drop(unit)
	t.metrics.forget(unit)
	t.detector.Refresh()
}

// look reads something of the lifecycle under the lock.
func look[T any](t *term, read func(*lifecycle.Machine) T) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return read(t.machine)
}

// await reports whether the condition came true before ctx ended.
func (t *term) await(ctx context.Context, condition func() bool) bool {
	for {
		t.mu.Lock()
		changed := t.changed
		t.mu.Unlock()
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

func (t *term) awaitBriefly(ctx context.Context, condition func() bool) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	t.await(ctx, condition)
}
