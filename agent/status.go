package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/address"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Records are functions of the state. All here runs under the agent's lock.

func suspendedMessage(reason string) string {
	return strings.TrimSuffix("nothing is applied, pruned or repaired until "+object.AnnotationSuspend+" is removed: "+reason, ": ")
}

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

func (u *unit) state(progress apply.Progress) record.State {
	switch {
	case u.suspended:
		return record.Suspended
	case u.failure != "" || u.feed != nil && u.feed.failure != "":
		return record.Failed
	case u.turning:
		return record.Syncing
	case u.waiting != "":
		return record.Waiting
	case u.isBusy() && (u.job != nil || u.stale && u.latest.Tree == nil) && progress.Rejection == "":
		return record.Syncing
	case progress.Rejection != "" && u.pin == "":
		return record.RolledBack
	case u.status.Token != "":
		return record.Held
	default:
		return record.Synced
	}
}

// deadline is when the unit becomes Degraded if it stays as it is, or zero.
func (u *unit) deadline() time.Time {
	since := u.unwell
	if progress := u.objects.Progress(); !progress.Proven && !progress.Began.IsZero() {
		if since = progress.Began; u.resumed.After(since) {
			since = u.resumed
		}
	}
	if since.IsZero() || u.spec.Timeout == 0 {
		return time.Time{}
	}
	return since.Add(time.Duration(u.spec.Timeout))
}

func (u *unit) health(progress apply.Progress) object.Health {
	health := u.status.Health
	switch {
	case progress.Began.IsZero() && len(u.status.Kinds) == 0:
		return object.Health{State: object.HealthUnknown}
	case health.State == object.Healthy && !progress.Whole && u.failure == "":
		health = object.Health{State: object.Progressing, Reason: u.waiting}
	}
	if deadline := u.deadline(); health.State == object.Progressing && !deadline.IsZero() && time.Now().After(deadline) {
		return object.Health{State: object.Degraded, Reason: fmt.Sprintf("not healthy within %s: %s", time.Duration(u.spec.Timeout), health.Reason)}
	}
	return health
}

func (a *agent) unitRecord(u *unit, w watching) record.Record {
	progress := u.objects.Progress()
	health := u.health(progress)
	r := record.Record{Detail: record.Detail{
		Problems: u.problems, Held: texts(u.status.Held), Notes: u.notes(w), Skipped: slices.Concat(u.skipped, u.skippedHooks),
		Kinds: u.status.Kinds, History: u.history, Drifts: u.drifts, Notices: u.notices, Fetched: u.fetched,
	}}
	r.Settings = record.Settings{Path: u.spec.Path, Namespaces: strings.Fields(u.spec.Namespace), DependsOn: u.spec.DependsOn, Windows: u.spec.Windows, HealthChecks: u.spec.HealthChecks}
	if s := u.spec.Source; s != nil {
		r.Settings.Source, r.Settings.Ref = address.Redact(s.URL), s.Ref
	}
	r.Outcome = record.Outcome{
		State: u.state(progress), AttemptedRevision: u.attempted, AppliedRevision: progress.Revision,
		HeldPrune: u.status.Token, SyncHandled: u.handled,
	}
	r.Health, r.HealthyRevision = health.State, progress.HealthyRevision
	if drift, ok := u.latestDrift(w); ok {
		r.Drift = drift.String()
	}
	switch r.State {
	case record.Suspended:
		r.Message = suspendedMessage(cmp.Or(u.requests.SuspendReason, a.requests.SuspendReason))
	case record.Failed:
		if r.Message = u.failure; u.feed != nil && u.feed.failure != "" {
			r.LastFetch = u.feed.fetches.since(record.Read(a.book.Get(u.name)).LastFetch)
			r.Message = withLastFetch(u.feed.failure, r.LastFetch)
		}
	case record.Waiting:
		r.Message = u.waiting
	case record.Syncing:
		r.Message = "applying " + prose.Revision(u.attempted)
	case record.RolledBack:
		r.Message = fmt.Sprintf("%s; a new commit or %s tries again", progress.Rejection, object.AnnotationSyncRequested)
	case record.Held:
		r.Message = a.heldMessage(u)
	default:
		r.Message = cmp.Or(joinSentences(r.Notes[:min(len(r.Notes), 3)], len(r.Notes)), health.Reason, joinSentences(r.Notices[:min(len(r.Notices), 1)], len(r.Notices)))
	}
	if r.HeldPrune != "" && u.configured && (r.State == record.Failed || r.State == record.RolledBack) {
		r.Message = prose.Line(r.Message, record.MaxLine/2) + "; " + a.heldMessage(u)
	}
	return r
}

// notes are the sentences about what needs attention and stops nothing.
func (u *unit) notes(w watching) []string {
	var notes []string
	if u.pin != "" {
		notes = append(notes, fmt.Sprintf("pinned at %.40s until %s is removed", u.pin, object.AnnotationPin))
	}
	for _, note := range []string{u.notice, u.reviewFailure} {
		if note != "" {
			notes = append(notes, note)
		}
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
