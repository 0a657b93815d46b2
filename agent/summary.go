package agent

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/address"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// agentRecord sums up the units. It reports false while a unit's sync or record
// is outstanding, since whoever waits on the agent will look at that next.
func (a *agent) agentRecord(w watching) (r record.Record, settled bool) {
	settled = true
	var latest object.Drift
	var worst record.Record
	r.State, r.Health, r.Kinds = record.Synced, object.Healthy, map[string]int{}
	for _, u := range a.sortedUnits() {
		one := a.unitRecord(u, w)
		settled = settled && !u.isBusy() && !u.unwritten && (!u.undecided || a.sourceFailure != "" || u.feed != nil)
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
		if written := a.book.Get(u.name); u.spec.Source == nil && (u.job != nil || written == nil || written.Annotations[object.AnnotationAppliedRevision] != u.attempted) {
			r.Pending = append(r.Pending, u.name)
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
	}
	if len(a.units) == 0 {
		r.Health = object.HealthUnknown
	}
	a.advance(settled)
	r.AttemptedRevision, r.AppliedRevision, r.HealthyRevision = a.attempted, a.applied, a.healthy
	r.Settings = record.Settings{Source: address.Redact(a.options.Repo), Ref: a.options.Ref, Path: a.options.Path, Namespaces: a.options.WatchNamespaces}
	r.Settings.Secrets = strings.Fields(a.options.Secret + " " + a.options.VerifySecret + " " + a.options.WebhookSecret)
	r.SourceFailed, r.Notifications = a.sourceFailure != "", encodeTargets(a.notifications)
	r.LastFetch = a.fetches.since(record.Read(a.book.Get("")).LastFetch)
	// Until its ancestry is known, a commit is not worth a write of its own.
	if r.Commits = a.commits; a.attempted != "" && !slices.Contains(a.commits[:min(len(a.commits), 1)], a.attempted) {
		settled = false
	}
	r.HeldPrune, r.SyncHandled, r.Message = a.heldToken(), a.handled, worst.Message
	switch {
	case a.requests.Suspend:
		r.State, r.Message = record.Suspended, suspendedMessage(a.requests.SuspendReason)
		if a.sourceFailure != "" {
			r.Message = withLastFetch(a.sourceFailure, r.LastFetch) + "; " + r.Message
		}
	case a.sourceFailure != "":
		r.State, r.Message = record.Failed, withLastFetch(a.sourceFailure, r.LastFetch)
	case !settled && a.applied != a.attempted && r.State == record.Synced:
		r.State, r.Message = record.Syncing, "applying "+prose.Revision(a.attempted)
	}
	return r, settled
}

// advance moves the agent's revisions on. Pinned, suspended and other-source
// units do not count, unless the agent's own repository has no others.
func (a *agent) advance(settled bool) {
	if settled {
		a.handled = a.taken
	}
	applied, healthy, counted, aside := a.loaded && a.sourceFailure == "" && !a.requests.Suspend, true, 0, 0
	for _, u := range a.units {
		switch progress := u.objects.Progress(); {
		case u.spec.Source != nil:
		case u.suspended || u.pin != "":
			aside++
		default:
			counted++
			applied = applied && u.job == nil && !u.isBusy() && !u.unwritten && progress.Rejection == ""
			healthy = healthy && progress.Proven && u.status.Health.State == object.Healthy
		}
	}
	if applied && (counted > 0 || aside == 0) {
		if a.applied = a.attempted; healthy {
			a.healthy = a.applied
		}
	}
}
