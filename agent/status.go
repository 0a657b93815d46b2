package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// Records are functions of the state. All here runs under the agent's lock.

const suspendedMessage = "nothing is applied, pruned or repaired until " + object.AnnotationSuspend + " is removed"

// watching is what the detector adds to a status.
type watching struct {
	listed bool
	// problems is keyed like apply.Status.Kinds.
	problems map[string]string
	fights   map[string][]object.Drift
}

func (a *agent) readWatching() watching {
	w := watching{listed: a.detector.Listed(), problems: map[string]string{}, fights: map[string][]object.Drift{}}
	for kind, problem := range a.detector.Problems() {
		w.problems[kind.String()] = problem
	}
	for _, fight := range a.detector.Fights() {
		name := a.applier.UnitOf(fight.ID)
		w.fights[name] = append(w.fights[name], fight)
	}
	return w
}

func (u *unit) state() record.State {
	switch {
	case u.suspended:
		return record.Suspended
	case u.failure != "":
		return record.Failed
	case u.job != nil && (u.due || u.running):
		return record.Syncing
	case u.status.Token != "":
		return record.Held
	default:
		return record.Synced
	}
}

func (a *agent) unitRecord(u *unit, w watching) record.Record {
	applied, _ := u.objects.Applied()
	health := u.status.Health
	r := record.Record{Detail: record.Detail{
		Problems: u.problems, Held: texts(u.status.Held), Notes: u.notes(w), Skipped: u.skipped,
		Kinds: u.status.Kinds, History: u.history, Drifts: u.drifts,
	}}
	r.Outcome = record.Outcome{
		State: u.state(), AttemptedRevision: u.attempted, AppliedRevision: applied,
		HeldPrune: u.status.Token, SyncHandled: u.handled,
	}
	if r.Health = health.State; applied == "" && len(u.status.Kinds) == 0 {
		r.Health = object.HealthUnknown
	}
	if r.Health == object.Healthy && u.job == nil && !u.running {
		u.healthy = applied
	}
	r.HealthyRevision = u.healthy
	if drift, ok := u.latestDrift(w); ok {
		r.Drift = drift.String()
	}
	switch r.State {
	case record.Suspended:
		r.Message = suspendedMessage
	case record.Failed:
		if r.Message = u.failure; r.HeldPrune != "" && u.configured {
			r.Message = prose.Line(u.failure, record.MaxLine/2) + "; " + a.heldMessage(u)
		}
	case record.Syncing:
		r.Message = "applying " + short(u.attempted)
	case record.Held:
		r.Message = a.heldMessage(u)
	default:
		r.Message = cmp.Or(joinSentences(r.Notes[:min(len(r.Notes), 3)], len(r.Notes)), health.Reason)
	}
	return r
}

// notes are the sentences about what needs attention and stops nothing.
func (u *unit) notes(w watching) []string {
	var notes []string
	if u.notice != "" {
		notes = append(notes, u.notice)
	}
	notes = slices.Concat(notes, texts(w.fights[u.name]), u.status.Notes)
	for _, kind := range slices.Sorted(maps.Keys(w.problems)) {
		if u.status.Kinds[kind] > 0 {
			notes = append(notes, w.problems[kind])
		}
	}
	return notes
}

// latestDrift prefers what still stands: a fight, then a reported difference.
// One that was only reported, and has been put right since, is no longer shown.
func (u *unit) latestDrift(w watching) (object.Drift, bool) {
	for _, standing := range [][]object.Drift{w.fights[u.name], u.status.Drift} {
		if len(standing) > 0 {
			return slices.MaxFunc(standing, func(a, b object.Drift) int { return a.Time.Compare(b.Time) }), true
		}
	}
	if len(u.drifts) == 0 {
		return object.Drift{}, false
	}
	latest := u.drifts[len(u.drifts)-1]
	latest.Fight = false
	return latest, latest.Repaired
}

func (a *agent) heldMessage(u *unit) string {
	held := u.status.Held
	return fmt.Sprintf("%s held: %s; to delete, run: kubectl -n %s annotate configmap %s --overwrite %s=%s",
		prose.Count(len(held), "deletion"), prose.Line(prose.List(texts(held), 3), record.MaxLine/4),
		a.options.Namespace, record.Name(a.options.Name, u.name), object.AnnotationApprovePrune, u.status.Token)
}

// agentRecord sums up the units. It reports false while a unit's sync or record
// is outstanding, since whoever waits on the agent will look at that next.
func (a *agent) agentRecord(w watching) (r record.Record, settled bool) {
	settled = true
	var counted, behind int
	var latest object.Drift
	var worst record.Record
	r.State, r.Health, r.Kinds = record.Synced, object.Healthy, map[string]int{}
	for _, u := range a.sortedUnits() {
		one := a.unitRecord(u, w)
		settled = settled && !u.due && !u.running && !u.unwritten
		if one.Message != "" && (one.State.Outranks(worst.State) || one.State == worst.State && one.Health.WorseThan(worst.Health)) {
			worst = one
			worst.Message = "unit " + u.name + ": " + one.Message
		}
		if one.State.Outranks(r.State) {
			r.State = one.State
		}
		if one.Health.WorseThan(r.Health) {
			r.Health = one.Health
		}
		if one.State == record.Failed {
			r.Problems = append(r.Problems, "unit "+u.name+": "+one.Message)
		}
		if drift, ok := u.latestDrift(w); ok && drift.Time.After(latest.Time) {
			latest, r.Drift = drift, drift.String()
		}
		for kind, n := range one.Kinds {
			r.Kinds[kind] += n
		}
		if !u.suspended {
			counted++
			if u.job != nil {
				behind++
			}
		}
	}
	r.Message = worst.Message
	a.advance(&r, settled && counted > 0 && behind == 0, settled)
	return r, settled
}

// advance moves the agent's revisions on, and lets its own state outrank the units'.
func (a *agent) advance(r *record.Record, allApplied, settled bool) {
	if len(a.units) == 0 {
		r.Health = object.HealthUnknown
	}
	if allApplied && a.sourceFailure == "" {
		if a.applied = a.attempted; r.Health == object.Healthy {
			a.healthy = a.applied
		}
	}
	if settled {
		a.handled = a.taken
	}
	r.AttemptedRevision, r.AppliedRevision, r.HealthyRevision = a.attempted, a.applied, a.healthy
	r.HeldPrune, r.SyncHandled = a.heldToken(), a.handled
	switch {
	case a.requests.Suspend:
		r.State, r.Message = record.Suspended, suspendedMessage
	case a.sourceFailure != "":
		r.State, r.Message = record.Failed, a.sourceFailure
	case !settled && a.applied != a.attempted && r.State != record.Failed:
		r.State, r.Message = record.Syncing, "applying "+short(a.attempted)
	}
}
