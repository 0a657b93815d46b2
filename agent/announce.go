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
func (t *term) emit(event record.Event) {
	level, attributes := slog.LevelInfo, []slog.Attr{slog.String("reason", event.Reason)}
	if event.Warning {
		level = slog.LevelWarn
	}
	if event.Unit != "" {
		attributes = append(attributes, slog.String("unit", event.Unit))
	}
	t.log.LogAttrs(context.Background(), level, prose.Line(event.Message, record.MaxLine), attributes...)
	t.events.Add(event)
}

// maxDriftFields keeps one drift from filling the record's history.
const maxDriftFields = 20

func (t *term) driftFound(drift object.Drift) {
	name := t.applier.UnitOf(drift.ID)
	t.metrics.countDrift(name, drift)
	drift.Fields, drift.Time = drift.Fields[:min(len(drift.Fields), maxDriftFields)], drift.Time.UTC().Truncate(time.Second)
	t.step(lifecycle.Drifted{Unit: name, Drift: drift})
	t.noteRepairFailure(name, "")
	if !t.noise.Allow() {
		return
	}
	reason := "DriftDetected"
	if drift.Fight {
		reason = "DriftFight"
	} else if drift.Repaired {
		reason = "DriftRepaired"
	}
	about := corev1.ObjectReference{APIVersion: drift.APIVersion, Kind: drift.ID.Kind, Namespace: drift.ID.Namespace, Name: drift.ID.Name, UID: drift.UID}
	t.emit(record.Event{About: about, Unit: name, Warning: true, Reason: reason, Message: drift.String()})
}

// repairFailed logs a failure once. The unit's status has it for as long as it lasts.
func (t *term) repairFailed(id object.ID, err error) {
	t.check(err)
	name, failure := t.applier.UnitOf(id), fmt.Sprintf("cannot repair %s: %v", id, err)
	if t.noteRepairFailure(name, failure) && t.noise.Allow() {
		t.log.Warn(prose.Line(failure, record.MaxLine), "reason", "RepairFailed", "unit", name)
	}
}

func (t *term) noteRepairFailure(unit, failure string) (isNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.desks[unit]
	if d == nil || d.repairFailure == failure {
		return false
	}
	d.repairFailure = failure
	return true
}
