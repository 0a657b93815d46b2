package agent

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// announce says one thing, in the log and as an Event on a record.
func (a *agent) announce(unit string, warning bool, reason, message string) {
	a.emit(record.Event{Unit: unit, Warning: warning, Reason: reason, Message: message})
}

func (a *agent) emit(event record.Event) {
	level, attributes := slog.LevelInfo, []slog.Attr{slog.String("reason", event.Reason)}
	if event.Warning {
		level = slog.LevelWarn
	}
	if event.Unit != "" {
		attributes = append(attributes, slog.String("unit", event.Unit))
	}
	a.log.LogAttrs(context.Background(), level, prose.Line(event.Message, record.MaxLine), attributes...)
	a.events.Add(event)
}

const nothingChanged = "no object changed"

// announceChanges says what an attempt did to the cluster, if it is news.
func (a *agent) announceChanges(t *attempt) {
	u, outcome := t.unit, t.outcome
	if len(outcome.Released) > 0 {
		a.announce(u.name, true, "Released", "no longer managed, and not deleted: "+prose.List(texts(outcome.Released), 5))
	}
	revision := u.objects.Progress().Revision
	switch summary := changes(outcome); {
	case t.head != nil && t.request.Render == t.head && outcome.Applied && t.err == nil && !u.removed:
		if summary == "" {
			summary = nothingChanged
		}
		u.remember(revision, record.Synced, summary)
		a.announce(u.name, false, "Synced", fmt.Sprintf("applied %s: %s", prose.Revision(revision), summary))
	case summary != "":
		a.announce(u.name, false, "Changed", summary)
	}
}

func changes(outcome apply.Outcome) string {
	var parts []string
	if len(outcome.Written) > 0 {
		parts = append(parts, "wrote "+prose.List(texts(outcome.Written), 3))
	}
	if len(outcome.Deleted) > 0 {
		parts = append(parts, "deleted "+prose.List(texts(outcome.Deleted), 10))
	}
	if len(outcome.Released) > 0 {
		parts = append(parts, "released "+prose.Count(len(outcome.Released), "object"))
	}
	return strings.Join(parts, "; ")
}

func (a *agent) announceFailure(u *unit, failure string) {
	u.remember(u.attempted, record.Failed, failure)
	a.announce(u.name, true, "SyncFailed", fmt.Sprintf("%s failed: %s", prose.Revision(u.attempted), failure))
}

// remember adds to the unit's history, unless that would repeat its last entry.
func (u *unit) remember(revision string, state record.State, summary string) {
	if n := len(u.history); n > 0 && u.history[n-1].Revision == revision && u.history[n-1].State == state && (state != record.Synced || summary == nothingChanged) {
		return
	}
	u.history = record.Append(u.history, record.Sync{
		Revision: revision, Time: time.Now().UTC().Format(time.RFC3339), State: state, Summary: prose.Line(summary, 300),
	})
}

// maxDriftFields keeps one drift from filling the record's history.
const maxDriftFields = 20

func (a *agent) driftFound(drift object.Drift) {
	name := a.applier.UnitOf(drift.ID)
	a.metrics.countDrift(name, drift)
	drift.Fields, drift.Time = drift.Fields[:min(len(drift.Fields), maxDriftFields)], drift.Time.UTC().Truncate(time.Second)
	a.update(func() {
		if u := a.units[name]; u != nil {
			u.drifts, u.repairFailure = record.Append(u.drifts, drift), ""
		}
	})
	a.touch(name)
	if !a.driftEvents.Allow() {
		return
	}
	reason := "DriftDetected"
	if drift.Fight {
		reason = "DriftFight"
	} else if drift.Repaired {
		reason = "DriftRepaired"
	}
	about := corev1.ObjectReference{APIVersion: drift.APIVersion, Kind: drift.ID.Kind, Namespace: drift.ID.Namespace, Name: drift.ID.Name, UID: drift.UID}
	a.emit(record.Event{About: about, Unit: name, Warning: true, Reason: reason, Message: drift.String()})
}

// repairFailed logs a failure once. The unit's status has it for as long as it lasts.
func (a *agent) repairFailed(id object.ID, err error) {
	a.check(err)
	name, failure, isNew := a.applier.UnitOf(id), fmt.Sprintf("cannot repair %s: %v", id, err), false
	a.update(func() {
		if u := a.units[name]; u != nil {
			isNew, u.repairFailure = u.repairFailure != failure, failure
		}
	})
	if isNew && a.driftEvents.Allow() {
		a.log.Warn(prose.Line(failure, record.MaxLine), "reason", "RepairFailed", "unit", name)
	}
}

func texts[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}

// joinSentences joins the first of total sentences, and counts the rest.
func joinSentences(first []string, total int) string {
	text := strings.Join(first, "; ")
	if total > len(first) {
		text += fmt.Sprintf("; and %d more in the record's data", total-len(first))
	}
	return text
}
