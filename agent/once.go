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
func (s *session) once(ctx context.Context) error {
	interrupted := fmt.Errorf("%w: interrupted", ErrNotApplied)
	if !s.await(ctx, s.hasOutcome) {
		return interrupted
	}
	s.awaitBriefly(ctx, s.detector.Listed)
	s.detector.Drain(ctx)
	s.finishing.Store(true)
	if !s.await(ctx, s.hasOutcome) {
		return interrupted
	}
	s.pushLastReport(ctx)
	for _, u := range s.applier.Units() {
		if _, err := s.writeStatus(ctx, u.Name()); err != nil {
			return err
		}
	}
	if _, err := s.writeAgentRecord(ctx); err != nil {
		return err
	}
	watching := s.watching()
	return look(s, func(m *lifecycle.Machine) error {
		if r := s.report(watching).Summary(); r.State != record.Synced && r.State != record.Held {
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

func (s *session) hasOutcome() bool {
	isQuiet := s.tasks.Len() == 0 && s.working.Load() == 0
	return isQuiet && look(s, func(m *lifecycle.Machine) bool { return m.HasOutcome(time.Now()) })
}
