// Package status turns the state of an agent into its records. It does no I/O, and
// is where a reason becomes English.
package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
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
}

// Report is a look at an agent at one moment.
type Report struct {
	Agent    Agent
	Machine  *lifecycle.Machine
	Records  lifecycle.Records
	Watching Watching
	Now      time.Time
}

// Unit returns a unit's record.
func (r Report) Unit(u *lifecycle.Unit) record.Record {
	meta, diary := u.Meta(), u.Diary
	health := r.familyHealth(u)
	var out record.Record
	out.Detail = record.Detail{
		Problems: slices.Concat(u.Result.Problems, u.Family.Faults), Held: prose.Texts(u.Health.Held), HeldCount: len(u.Health.Held),
		Notes: r.notes(u), Kinds: u.Health.Kinds, Namespaces: u.Health.Namespaces,
		Skipped: slices.Concat(diary.Skipped, diary.SkippedHooks), Notices: noticesOf(u), Fetched: diary.Fetched,
		History: diary.History, Drifts: diary.Drifts, Standing: slices.Concat(r.Watching.Fights[u.Name], u.Health.Drift),
		Settings: settingsOf(u.Spec), Pin: r.Machine.PinOf(u), Generation: u.Generation(),
		Unproven: !meta.IsProven(), Paused: u.Health.IsPaused,
	}
	out.Release = u.Release()
	out.State, out.Reason = r.state(u, meta)
	out.AttemptedRevision, out.AppliedRevision, out.HealthyRevision = u.Attempted, meta.Revision, meta.HealthyRevision
	out.Health, out.HeldPrune = health.State, u.Health.Token
	showBoard(&out, &u.Board)
	out.HealthySince = r.healthySince(u.Name, out.Summary)
	if drift, ok := r.latestDrift(u); ok {
		out.Drift = drift.String()
	}
	if out.State == record.Waiting {
		out.WaitsFor = u.Result.Wait.Unit
	}
	if feed := r.Machine.FeedOf(u); out.State == record.Failed && feed.Failure != "" {
		out.LastFetch = r.lastFetch(u.Name, feed.Fetches)
	}
	out.Message = r.message(u, out, health)
	hidesIllness := out.State == record.Held || out.State == record.Waiting || out.State == record.Suspended
	if hidesIllness && health.State == object.Degraded && !strings.Contains(out.Message, u.Health.Health.Reason) {
		out.Message = prose.Line(health.Reason, record.MaxLine/2) + "; " + out.Message
	}
	// An earlier render that keeps failing must not hide the one that mends it.
	out.Gated, out.GatedEarlier = r.gated(u, u.Change), r.gated(u, u.Promotion.Interim)
	if out.State == record.Failed && out.Gated.Token != "" {
		out.Message = prose.Line(out.Message, record.MaxLine/2) + "; a newer change waits for " + r.command("promote", u.Name)
	}
	hidesHold := out.State == record.Failed || out.State == record.RolledBack
	if hidesHold && out.HeldPrune != "" && u.Listing != lifecycle.Remembered {
		out.Message = prose.Line(out.Message, record.MaxLine/2) + "; " + r.HeldMessage(u)
	}
	return out
}

func showBoard(out *record.Record, b *lifecycle.Board) {
	out.SyncHandled, out.PollHandled = b.Handled.Sync, b.Handled.Poll
	out.Acts, out.Noted = b.Acts, b.Noted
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

func (r Report) gated(u *lifecycle.Unit, j *lifecycle.Job) record.Gated {
	const mostListed = 200
	render, changes := r.Machine.Gated(u, j)
	if render == nil {
		return record.Gated{}
	}
	return record.Gated{Token: u.TokenOf(render), Revision: render.Revision, Changes: changes[:min(len(changes), mostListed)], Count: len(changes)}
}

// noticesOf has each once, since after a restart the diary has all that the record had.
func noticesOf(u *lifecycle.Unit) []string {
	notices := u.Diary.Notices
	for _, notice := range u.Family.Notices {
		if !slices.Contains(notices, notice) {
			notices = append(slices.Clip(notices), notice)
		}
	}
	return notices
}

func settingsOf(spec units.Spec) record.Settings {
	settings := record.Settings{Path: spec.Path, Namespaces: strings.Fields(spec.Namespace), DependsOn: spec.DependsOn, Windows: spec.Windows, HealthChecks: spec.HealthChecks}
	settings.Parent, settings.DeclaredBy = spec.Origin.Parent, record.DeclarationOf(spec.Origin)
	settings.IsSuspended = spec.Origin.Suspended
	if s := spec.Source; s != nil {
		settings.Source, settings.Ref = address.Redact(s.URL), s.Ref
	}
	return settings
}

// lacksWhatHasMoved reports whether a unit has applied all of its target but what another has now. That must not hide a rollback.
func lacksWhatHasMoved(u *lifecycle.Unit) bool {
	return u.Result.Wait.Reason == record.ReasonHandover && u.Meta().Whole
}

func (r Report) state(u *lifecycle.Unit, meta inventory.Meta) (record.State, record.Reason) {
	m := r.Machine
	isTurning := u.Rollback.Returning || u.Pin.Turning
	hasNews := u.Change.IsOpen() || u.Source.Stale && !u.HasSnapshot()
	switch {
	case m.IsSuspended(u):
		return record.Suspended, record.ReasonSuspended
	case m.FeedOf(u).Failure != "":
		return record.Failed, record.ReasonSourceFailed
	case u.Result.Failure != "":
		return record.Failed, u.Result.Fault
	case len(u.Family.Faults) > 0:
		return record.Failed, record.ReasonDeclarationInvalid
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
	case u.Change.IsOpen() && u.Promotion.Awaited != "" && m.PinOf(u) == "":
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

// familyHealth is a unit's own, or that of the worst child that it waits for.
func (r Report) familyHealth(u *lifecycle.Unit) object.Health {
	own := r.health(u, u.Meta())
	worst := own
	for _, child := range r.Machine.AwaitedChildren(u) {
		if health := r.healthAsChild(child); health.State.WorseThan(worst.State) && own.State != object.HealthUnknown {
			worst = object.Health{State: health.State, Reason: "unit " + child.Name + ": " + health.Reason}
		}
	}
	return worst
}

// healthAsChild counts a unit as healthy only if it is so with what git has for it.
func (r Report) healthAsChild(u *lifecycle.Unit) object.Health {
	health := r.familyHealth(u)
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

func (r Report) health(u *lifecycle.Unit, meta inventory.Meta) object.Health {
	now, hasNothing := u.Health.Health, len(u.Health.Kinds) == 0
	isUnfinished := now.State == object.Healthy && !meta.Whole
	hasFailed := isUnfinished && u.Result.Failure != ""
	switch {
	case hasNothing && (meta.Began == 0 || hasFailed):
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
func (r Report) notes(u *lifecycle.Unit) []string {
	var notes []string
	if pin := r.Machine.PinOf(u); pin != "" {
		notes = append(notes, fmt.Sprintf("pinned at %.40s until %s", pin, r.command("unpin", holder(u, u.Board.Requests.Pin != ""))))
	}
	if freeze, _ := r.Machine.Freeze(u, r.Now); freeze != nil {
		notes = append(notes, frozenMessage(freeze))
	}
	if url := u.Promotion.Unshared; url != "" {
		notes = append(notes, "what is new at "+url+" does not wait for the clusters in its after, since they have another URL or ref")
	}
	if b := &r.Machine.Branch; b.PinOfUnits != "" && b.PinOfUnits == u.Pin.Request {
		notes = append(notes, "an earlier release began the agent's pin, and left out objects that had moved; to bring back any that are missing, unpin and pin again")
	}
	if failure := r.Machine.Branch.ConfigFailure(); failure != "" {
		notes = append(notes, "it keeps its last good settings: "+failure)
	}
	for _, note := range []string{u.Diary.Notice, u.Diary.ReviewFailure} {
		if note != "" {
			notes = append(notes, note)
		}
	}
	notes = slices.Concat(notes, prose.Texts(r.Watching.Fights[u.Name]), u.Health.Notes, u.Family.Notes)
	for _, kind := range slices.Sorted(maps.Keys(r.Watching.Problems)) {
		if u.Health.Kinds[kind] > 0 {
			notes = append(notes, r.Watching.Problems[kind])
		}
	}
	return notes
}

// latestDrift prefers what still stands: a fight, then a reported difference.
// One that was only reported, and has been put right since, is no longer shown.
func (r Report) latestDrift(u *lifecycle.Unit) (object.Drift, bool) {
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
func (r Report) lastFetch(unit string, f lifecycle.Fetches) string {
	switch {
	case !f.Failing:
		return ""
	case f.LastGood.IsZero():
		return record.Read(r.Records.Get(unit)).LastFetch
	default:
		return f.LastGood.UTC().Format(time.RFC3339)
	}
}
