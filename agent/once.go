package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/above/record"
)

// onceAttempts gives a failure that may pass by itself, such as a quota that
// its controller has not yet raised, a few seconds to do so.
const onceAttempts = 5

// once waits for the outcome of the first sync, and repairs the drift that the
// watches found. It returns nil if git is applied.
func (a *agent) once(ctx context.Context) error {
	interrupted := fmt.Errorf("%w: interrupted", ErrNotApplied)
	if !a.await(ctx, a.locked(a.hasOutcome)) {
		return interrupted
	}
	a.awaitBriefly(ctx, a.detector.Listed)
	a.detector.Drain(ctx)
	a.update(func() { a.finishing = true })
	if !a.await(ctx, a.locked(a.hasOutcome)) {
		return interrupted
	}
	a.mu.Lock()
	units := a.sortedUnits()
	a.mu.Unlock()
	for _, u := range units {
		if _, err := a.writeUnitRecord(ctx, u); err != nil {
			return err
		}
	}
	if _, err := a.writeAgentRecord(ctx); err != nil {
		return err
	}
	w := a.readWatching()
	a.mu.Lock()
	defer a.mu.Unlock()
	r, _ := a.agentRecord(w)
	if r.State != record.Synced && r.State != record.Held {
		return fmt.Errorf("%w: %s", ErrNotApplied, r.Message)
	}
	for _, u := range units {
		if failure := u.status.RepairFailure; failure != "" {
			return fmt.Errorf("%w: %s", ErrNotApplied, failure)
		}
	}
	return nil
}

// hasOutcome is false while anything may still be applied without a person or a
// window's help.
func (a *agent) hasOutcome() bool {
	for _, u := range a.units {
		if u.unwritten || u.failure != "" && u.attempts > 0 && !u.final && u.attempts < onceAttempts {
			return false
		}
		if u.waiting == "" || u.closed || u.suspended || a.sourceFailure != "" {
			continue
		}
		// It waits for its own wave or hook, or for another unit.
		if !u.objects.Progress().Whole && u.isHopeful() ||
			slices.ContainsFunc(u.spec.DependsOn, func(name string) bool { return a.units[name] != nil && a.units[name].isHopeful() }) {
			return false
		}
	}
	return a.isIdle() && a.syncs.Len() == 0 && a.answered == ""
}

// isHopeful reports whether a render has begun and still has time to become healthy.
func (u *unit) isHopeful() bool {
	progress := u.objects.Progress()
	return u.failure == "" && !u.suspended && !progress.Began.IsZero() && !progress.Proven && time.Now().Before(u.deadline())
}
