package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
)

// once waits for the outcome of the first sync, and repairs the drift that the
// watches found. It returns nil if git is applied.
func (t *term) once(ctx context.Context) error {
	interrupted := fmt.Errorf("%w: interrupted", ErrNotApplied)
	if !t.await(ctx, t.hasOutcome) {
		return interrupted
	}
	t.awaitBriefly(ctx, t.detector.Listed)
	t.detector.Drain(ctx)
	t.finishing.Store(true)
	if !t.await(ctx, t.hasOutcome) {
		return interrupted
	}
	t.pushLastReport(ctx)
	for _, u := range t.applier.Units() {
		if _, err := t.writeStatus(ctx, u.Name()); err != nil {
			return err
		}
	}
	if _, err := t.writeAgentRecord(ctx); err != nil {
		return err
	}
	watching := t.watching()
	return look(t, func(m *lifecycle.Machine) error {
		if r := t.report(watching).Summary(); r.State != record.Synced && r.State != record.Held {
			return fmt.Errorf("%w: %s", ErrNotApplied, r.Message)
		}
		for _, u := range m.Units() {
			if failure := u.Health.RepairFailure; failure != "" {
				return fmt.Errorf("%w: %s", ErrNotApplied, failure)
			}
		}
		return nil
	})
}

func (t *term) hasOutcome() bool {
	isQuiet := t.tasks.Len() == 0 && t.working.Load() == 0
	return isQuiet && look(t, func(m *lifecycle.Machine) bool { return m.HasOutcome(time.Now()) })
}
