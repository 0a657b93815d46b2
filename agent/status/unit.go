// Package status turns the state of an agent into its records. It does no I/O, and
// is where a reason becomes English.
package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Agent is what the agent was started with.
type Agent struct {
	Name, Namespace string
	Settings        record.Settings
	HasHeartbeat    bool
}

// Watching is what the watches add to a status.
type Watching struct {
	// Problems is keyed like apply.Status.Kinds, and Fights by unit.
	Problems map[string]string
	Fights   map[string][]object.Drift
	// Inputs has the ConfigMaps and Secrets that cannot be watched, with why.
	Inputs map[render.Data]string
}

// Report is a look at an agent at one moment.
type Report struct {
	Agent    Agent
	State    *rollout.State
	Promoter *promotion.Promoter
	Records  lifecycle.Records
	Watching Watching
	Now      time.Time
}

// Unit returns a unit's record.
func (r Report) Unit(u *rollout.Unit) record.Record {
	out := r.outline(u)
	out.Gated, out.GatedEarlier = r.gated(u, u.Newest), r.gated(u, u.Proved)
	return out
}

// outline is a unit's record without the changes that wait, which cost more than all the rest.
func (r Report) outline(u *rollout.Unit) record.Record {
	meta, diary := u.Meta(), u.Diary
	health := r.healthWithChildren(u)
	var out record.Record
	out.Detail = record.Detail{
		Problems: slices.Concat(u.Result.Problems, u.FaultTexts()), Held: prose.Texts(u.Health.Held), HeldCount: len(u.Health.Held),
		Notes: r.notes(u), Kinds: u.Health.Kinds, Namespaces: u.Health.Namespaces,
		Skipped: slices.Concat(diary.Skipped, diary.SkippedHooks), Notices: noticesOf(u), Fetched: diary.Fetched,
		History: diary.History, Drifts: diary.Drifts, Standing: slices.Concat(r.Watching.Fights[u.Name], u.Health.Drift),
		Settings: settingsOf(u.Spec, u.Health.Kinds), Pin: r.State.PinOf(u), Generation: u.Generation(),
		Unproven: !meta.IsProven(), Paused: u.Health.IsPaused,
	}
	out.Release = u.Release()
	out.State, out.Reason = r.state(u, meta)
	out.AttemptedRevision, out.AppliedRevision, out.HealthyRevision = u.Attempted, meta.Revision, meta.HealthyRevision
	out.Health, out.HeldPrune = health.State, u.Health.Token
	showRequests(&out, &u.Requests)
	out.HealthySince = r.healthySince(u.Name, out.Summary)
	if drift, ok := r.latestDrift(u); ok {
		out.Drift = drift.String()
	}
	if out.State == record.Waiting {
		out.WaitsFor = u.Result.Wait.Unit
	}
	if feed := r.State.FeedOf(u); out.State == record.Failed && feed.Failure != "" {
		out.LastFetch = r.lastFetch(u.Name, feed.Fetches)
	}
	// A team may not read the agent's own record.
	out.SourceFailed = r.State.Branch.Fault != "" && !u.HasSource() && r.State.IsOfATeam(u)
	out.Message = r.message(u, out, health)
	hidesIllness := out.State == record.Held || out.State == record.Waiting || out.State == record.Suspended
	if hidesIllness && health.State == object.Degraded && !strings.Contains(out.Message, u.Health.Health.Reason) {
		out.Message = prose.Line(health.Reason, record.MaxLine/2) + "; " + out.Message
	}
	// An earlier render that keeps failing must not hide the one that mends it.
	if out.State == record.Failed && r.State.TokenFor(u, u.Newest) != "" {
		out.Message = prose.Line(out.Message, record.MaxLine/2) + "; a newer change waits for " + r.command("promote", u.Name)
	}
	hidesHold := out.State == record.Failed || out.State == record.RolledBack
	if hidesHold && out.HeldPrune != "" && u.Listing != rollout.Remembered {
		out.Message = prose.Line(out.Message, record.MaxLine/2) + "; " + r.HeldMessage(u)
	}
	return out
}

func showRequests(out *record.Record, b *rollout.Requests) {
	out.SyncHandled, out.PollHandled = b.Handled.Sync, b.Handled.Poll
	out.Acts, out.Noted = b.AuditTrail, b.Noted
}

// healthySince goes by what the record has shown, so that a blip which was never written costs no write.
func (r Report) healthySince(unit string, now record.Summary) string {
	if now.Health != object.Healthy {
		return ""
	}
	if before := record.ReadSummary(r.Records.Get(unit)); before.HealthySince != "" && before.AppliedRevision == now.AppliedRevision {
		return before.HealthySince
	}
	return r.Now.UTC().Format(time.RFC3339)
}

// noticesOf has each once, since after a restart the diary has all that the record had.
func noticesOf(u *rollout.Unit) []string {
	notices := u.Diary.Notices
	more := u.Declaration.Notices
	if written := u.Spec.Derived.ListedAs; written != "" {
		more = []string{"holdfast.yaml calls this unit " + written + ", but a declared unit had that name first"}
	}
	for _, notice := range more {
		if !slices.Contains(notices, notice) {
			notices = append(slices.Clip(notices), notice)
		}
	}
	return notices
}

// settingsOf takes the kinds that the unit has, as Kind.group.
func settingsOf(spec units.Spec, kinds map[string]int) record.Settings {
	settings := record.Settings{Path: spec.Path, Namespaces: strings.Fields(spec.Namespace), DependsOn: spec.DependsOn, Windows: spec.Windows, HealthChecks: spec.HealthChecks}
	settings.Parent, settings.DeclaredBy = spec.Origin.Parent, record.DeclarationOf(spec.Origin)
	settings.IsSuspended = spec.Origin.Suspended
	for _, script := range spec.Derived.HealthScripts {
		if slices.ContainsFunc(slices.Collect(maps.Keys(kinds)), func(kind string) bool { return script.IsFor(schema.ParseGroupKind(kind)) }) {
			settings.HealthScripts = append(settings.HealthScripts, script)
		}
	}
	if s := spec.Source; s != nil {
		settings.Source, settings.Ref = address.Redact(s.URL), s.Ref
	}
	return settings
}

// lacksWhatHasMoved reports whether a unit has applied all of its target but what another has now. That must not hide a rollback.
func lacksWhatHasMoved(u *rollout.Unit) bool {
	return u.Result.Wait.Reason == record.ReasonHandover && u.Meta().Whole
}

func (r Report) state(u *rollout.Unit, meta inventory.Meta) (record.State, record.Reason) {
	m := r.State
	isTurning := u.IsReturning || u.IsTurning
	hasNews := u.Newest.IsOpen() || u.Source.Stale && !u.HasSnapshot()
	switch {
	case m.IsSuspended(u):
		return record.Suspended, record.ReasonSuspended
	case m.FeedOf(u).Failure != "":
		return record.Failed, record.ReasonSourceFailed
	case u.Result.Failure != "":
		return record.Failed, u.Result.Fault
	case len(u.Faults) > 0:
		return record.Failed, record.ReasonDeclarationInvalid
	case u.Health.Trial.Fault != "" && !isTurning:
		return record.Failed, record.ReasonConfigInvalid
	case isTurning:
		return record.Syncing, record.ReasonApplying
	case m.IsRolledBack(u) && lacksWhatHasMoved(u):
		return record.RolledBack, record.ReasonRolledBack
	case u.Result.Wait.Reason != "":
		return record.Waiting, u.Result.Wait.Reason
	case m.IsRolledBack(u):
		return record.RolledBack, record.ReasonRolledBack
	case u.IsBusy() && hasNews:
		return record.Syncing, record.ReasonApplying
	case u.Newest.IsOpen() && r.Promoter.Awaited(u) != "" && m.PinOf(u) == "":
		return record.Waiting, record.ReasonPromotion
	case meta.Outdated:
		return record.Waiting, record.ReasonStoreOutdated
	case u.Health.Token != "":
		return record.Held, record.ReasonPruneHeld
	case m.PinOf(u) != "":
		return record.Synced, record.ReasonPinned
	case m.Branch.Fault == record.ReasonConfigInvalid:
		return record.Synced, record.ReasonConfigInvalid
	default:
		return record.Synced, record.ReasonApplied
	}
}

// healthWithChildren is a unit's own, or that of the worst child that it waits for.
func (r Report) healthWithChildren(u *rollout.Unit) object.Health {
	own := r.health(u, u.Meta())
	worst := own
	for _, child := range r.State.AwaitedChildren(u) {
		if health := r.healthAsChild(child); health.State.WorseThan(worst.State) && own.State != object.HealthUnknown {
			worst = object.Health{State: health.State, Reason: "unit " + child.Name + ": " + health.Reason}
		}
	}
	if unready := r.unreadyCheck(u); unready != "" && worst.State == object.Healthy {
		return object.Health{State: object.Progressing, Reason: unready}
	}
	return worst
}

// unreadyCheck does not say why a unit is not healthy, since that may be another tenant's.
func (r Report) unreadyCheck(u *rollout.Unit) string {
	if unchecked := u.Declaration.Unchecked; len(unchecked) > 0 {
		return "it waits for " + unchecked[0] + ", which nothing declares"
	}
	for _, name := range u.Declaration.Checks {
		other := r.State.Unit(name)
		if other == nil || other.Spec.Origin.Suspended || other.IsTools() && other.Custody.IsReady {
			continue
		}
		if state, _ := r.state(other, other.Meta()); state == record.Failed || state == record.RolledBack || r.health(other, other.Meta()).State != object.Healthy {
			return "it waits for unit " + name + ", which is not healthy"
		}
	}
	return ""
}

// healthAsChild counts a unit as healthy only if it is so with what git has for it.
func (r Report) healthAsChild(u *rollout.Unit) object.Health {
	health := r.healthWithChildren(u)
	var out record.Record
	out.State, out.Reason = r.state(u, u.Meta())
	switch out.State {
	case record.Failed, record.RolledBack:
		return object.Health{State: object.Degraded, Reason: r.message(u, out, health)}
	case record.Syncing, record.Waiting:
		if health.State != object.Degraded {
			return object.Health{State: object.Progressing, Reason: r.message(u, out, health)}
		}
	case record.Synced, record.Held, record.Suspended:
	}
	if u.Meta().Began == 0 {
		return object.Health{State: object.Progressing, Reason: "it is not applied yet"}
	}
	return health
}

func (r Report) health(u *rollout.Unit, meta inventory.Meta) object.Health {
	now, hasNothing := u.Health.Health, len(u.Health.Kinds) == 0
	isUnfinished := now.State == object.Healthy && !meta.Whole
	hasFailed := isUnfinished && u.Result.Failure != ""
	switch {
	case hasNothing && (meta.Began == 0 || hasFailed), hasFailed && meta.Revision == "":
		return object.Health{State: object.HealthUnknown}
	case isUnfinished && !hasFailed:
		now = object.Health{State: object.Progressing, Reason: r.waitMessage(u, u.Result.Wait)}
	}
	// What the agent has not seen, as after a restart, is no fault of the unit's.
	isUnreadable := now.State == object.HealthUnknown && u.Health.Awaits != health.Watch
	deadline := u.Deadline()
	isLate := !deadline.IsZero() && r.Now.After(deadline)
	if isLate && (now.State == object.Progressing || isUnreadable) {
		return object.Health{State: object.Degraded, Reason: fmt.Sprintf("not healthy within %s: %s", time.Duration(u.InForce().Timeout), now.Reason)}
	}
	return now
}

// notes are the sentences about what needs attention and stops nothing.
func (r Report) notes(u *rollout.Unit) []string {
	var notes []string
	if pin := r.State.PinOf(u); pin != "" {
		notes = append(notes, fmt.Sprintf("pinned at %.40s until %s", pin, r.command("unpin", holder(u, u.Requests.InForce.Pin != ""))))
	}
	if freeze, _ := r.State.Freeze(u, r.Now); freeze != nil {
		notes = append(notes, r.frozenMessage(u, freeze))
	}
	if failure := r.State.Branch.ConfigFailure(); failure != "" {
		notes = append(notes, "it keeps its last good settings: "+failure)
	}
	for _, note := range []string{u.Diary.Notice, u.Diary.ReviewFailure} {
		if note != "" {
			notes = append(notes, note)
		}
	}
	notes = slices.Concat(notes, prose.Texts(r.Watching.Fights[u.Name]), u.Health.Notes, u.Notes)
	for _, kind := range slices.Sorted(maps.Keys(r.Watching.Problems)) {
		if u.Health.Kinds[kind] > 0 {
			notes = append(notes, r.Watching.Problems[kind])
		}
	}
	var unwatched []string
	for input, why := range r.Watching.Inputs {
		if u.Spec.Uses(input) {
			unwatched = append(unwatched, why)
		}
	}
	slices.Sort(unwatched)
	return append(notes, unwatched...)
}

// latestDrift prefers what still stands: a fight, then a reported difference.
// One that was only reported, and has been put right since, is no longer shown.
func (r Report) latestDrift(u *rollout.Unit) (object.Drift, bool) {
	for _, standing := range [][]object.Drift{r.Watching.Fights[u.Name], u.Health.Drift} {
		if len(standing) > 0 {
			return slices.MaxFunc(standing, func(a, b object.Drift) int { return a.Time.Compare(b.Time) }), true
		}
	}
	if len(u.Diary.Drifts) == 0 {
		return object.Drift{}, false
	}
	latest := u.Diary.Drifts[len(u.Diary.Drifts)-1]
	latest.Fight = false
	return latest, latest.Repaired
}

// lastFetch returns the time of the last good fetch while later ones fail. Before
// the first, that is what an earlier process has recorded.
func (r Report) lastFetch(unit string, f rollout.Fetches) string {
	switch {
	case !f.Failing:
		return ""
	case f.LastGood.IsZero():
		return record.Read(r.Records.Get(unit)).LastFetch
	default:
		return f.LastGood.UTC().Format(time.RFC3339)
	}
}
