package agent

import (
	"context"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/record"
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
	if r, _ := a.agentRecord(w); r.State == record.Failed || r.State == record.Suspended || r.AppliedRevision != r.AttemptedRevision {
		return fmt.Errorf("%w: %s", ErrNotApplied, r.Message)
	}
	return nil
}

func (a *agent) hasOutcome() bool {
	for _, u := range a.units {
		if u.unwritten || u.failure != "" && u.attempts > 0 && !u.final && u.attempts < onceAttempts {
			return false
		}
	}
	return a.isIdle() && a.answered == ""
}
