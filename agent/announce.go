package agent

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// emit says one thing, in the log and as an Event.
func (s *session) emit(event record.Event) {
	s.logEvent(event)
	s.events.Add(event)
}

func (s *session) logEvent(event record.Event) {
	level, attributes := slog.LevelInfo, []slog.Attr(nil)
	if event.Reason != "" {
		attributes = append(attributes, slog.String("reason", event.Reason))
	}
	if event.Warning {
		level = slog.LevelWarn
	}
	if event.Unit != "" {
		attributes = append(attributes, slog.String("unit", event.Unit))
	}
	s.log.LogAttrs(context.Background(), level, prose.Line(event.Message, record.MaxLine), attributes...)
}

// maxDriftFields keeps one drift from filling the record's history.
const maxDriftFields = 20

func (s *session) driftFound(drift object.Drift) {
	name := s.applier.UnitOf(drift.ID)
	s.metrics.countDrift(name, drift)
	drift.Fields, drift.Time = drift.Fields[:min(len(drift.Fields), maxDriftFields)], drift.Time.UTC().Truncate(time.Second)
	s.step(lifecycle.Drifted{Unit: name, Drift: drift})
	s.noteRepairFailure(name, "")
	if !s.noise.Allow() {
		return
	}
	reason := "DriftDetected"
	if drift.Fight {
		reason = "DriftFight"
	} else if drift.Repaired {
		reason = "DriftRepaired"
	}
	about := corev1.ObjectReference{APIVersion: drift.APIVersion, Kind: drift.ID.Kind, Namespace: drift.ID.Namespace, Name: drift.ID.Name, UID: drift.UID}
	s.emit(record.Event{About: about, Unit: name, Warning: true, Reason: reason, Message: drift.String()})
}

// repairFailed logs a failure once. The unit's status has it for as long as it lasts.
func (s *session) repairFailed(id object.ID, err error) {
	s.check(err)
	name, failure := s.applier.UnitOf(id), fmt.Sprintf("cannot repair %s: %v", id, err)
	if s.noteRepairFailure(name, failure) && s.noise.Allow() {
		s.log.Warn(prose.Line(failure, record.MaxLine), "reason", "RepairFailed", "unit", name)
	}
}

func (s *session) noteRepairFailure(unit, failure string) (isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.recordStates[unit]
	if d == nil || d.repairFailure == failure {
		return false
	}
	d.repairFailure = failure
	return true
}
