package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/schedule"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

func (r Report) message(u *rollout.Unit, out record.Record, health object.Health) string {
	switch out.State {
	case record.Suspended:
		if origin := u.Spec.Origin; origin.Suspended {
			return fmt.Sprintf("nothing is applied, pruned or repaired while git has %s, or its source, suspended", origin.ID)
		}
		return r.suspendedMessage(holder(u, u.Requests.InForce.Suspend), cmp.Or(u.Requests.InForce.SuspendReason, r.State.Requests.InForce.SuspendReason))
	case record.Failed:
		return withLastFetch(cmp.Or(r.State.FeedOf(u).Failure, u.Result.Failure, abridged(u.FaultTexts(), 3), u.Health.Trial.Fault), out.LastFetch)
	case record.Waiting:
		return r.waitMessage(u, cmp.Or(u.Result.Wait, rollout.Wait{Reason: out.Reason}))
	case record.Syncing:
		return "applying " + prose.Revision(cmp.Or(out.Pin, u.Attempted))
	case record.RolledBack:
		why := u.Meta().Rejected.Reason
		if lacksWhatHasMoved(u) {
			why += "; " + u.Result.Wait.Text
		}
		return fmt.Sprintf("%s; a new commit or %s tries again", why, r.command("sync", u.Name))
	case record.Held:
		return r.HeldMessage(u)
	default:
		// A note, such as that of a pin, must not hide why the unit is ill.
		sentences := slices.DeleteFunc([]string{health.Reason, abridged(out.Notes, 3)}, func(s string) bool { return s == "" })
		return cmp.Or(strings.Join(sentences, "; "), abridged(out.Notices, 1))
	}
}

func abridged(sentences []string, n int) string {
	return record.Abridge(sentences[:min(len(sentences), n)], len(sentences))
}

func (r Report) waitMessage(u *rollout.Unit, wait rollout.Wait) string {
	if deadline := u.Deadline(); wait.Advice != "" && !deadline.IsZero() && r.Now.After(deadline) {
		return wait.Text + "; " + wait.Advice
	}
	if wait.Reason == record.ReasonPromotion && (r.Promoter.Awaited(u) != "" || wait.Text == "") {
		return r.promotionMessage(u) + r.alsoShut(u)
	}
	if wait.Text != "" {
		return wait.Text
	}
	switch wait.Reason {
	case record.ReasonWindow:
		return fmt.Sprintf("%s is held: %s; to apply it now, run: %s",
			prose.Revision(u.NextInTurn()), opening(u, wait.Opens), r.command("promote", u.Name))
	case record.ReasonApproval:
		return fmt.Sprintf("%s waits for approval%s; to see it and let it through, run: %s", prose.Revision(u.NextInTurn()), r.alsoShut(u), r.command("promote", u.Name))
	case record.ReasonFrozen:
		return fmt.Sprintf("%s is held, since the unit is %s; to apply it now, run: %s", prose.Revision(u.NextInTurn()), cmp.Or(r.shutByTime(u), "frozen"), r.command("promote", u.Name))
	case record.ReasonDependency:
		return fmt.Sprintf("it depends on unit %s, which is not yet applied and healthy", wait.Unit)
	case record.ReasonParent:
		return fmt.Sprintf("it goes after unit %s, which declares it or its source, and has not applied that yet", wait.Unit)
	case record.ReasonDependant:
		return fmt.Sprintf("it is removed once unit %s, which depends on it, is gone", wait.Unit)
	case record.ReasonSiblings:
		return "its removals wait until the other units are rendered, in case they have moved there"
	case record.ReasonUnfinished:
		return "the last sync did not finish, and goes on once git can be read"
	case record.ReasonStoreOutdated:
		return "its store is older than the cluster, so nothing is repaired until git can be read"
	default:
		return ""
	}
}

func (r Report) alsoShut(u *rollout.Unit) string {
	if shut := r.shutByTime(u); shut != "" {
		return "; the unit is also " + shut
	}
	return ""
}

// shutByTime names the freeze and the windows that hold a unit, with the time at which neither does. It completes "the unit is".
func (r Report) shutByTime(u *rollout.Unit) string {
	freeze, left := r.State.Freeze(u, r.Now)
	thaw := r.Now
	if left > 0 {
		thaw = r.Now.Add(left).Round(time.Second)
	}
	var opens time.Time
	if windows, _, err := u.Spec.Schedule(); err == nil {
		opens = schedule.Opens(windows, thaw)
	}
	switch isOpen := opens.Equal(thaw); {
	case freeze == nil && isOpen:
		return ""
	case freeze == nil:
		return "outside its windows: " + opening(u, opens)
	case isOpen:
		return r.frozenMessage(u, freeze)
	case left == 0 || opens.IsZero():
		return r.frozenMessage(u, freeze) + ", and outside its windows: " + opening(u, opens)
	default:
		return r.frozenMessage(u, freeze) + ", and then outside its windows; both are open at " + opens.UTC().Format(time.RFC3339)
	}
}

func (r Report) frozenMessage(u *rollout.Unit, freeze *record.Requests) string {
	until := policy.Pause(freeze.FreezeUntil).String()
	if freeze.FreezeUntil == "forever" {
		holder := ""
		for _, other := range append(r.State.Ancestors(u), u) {
			if freeze == &other.Requests.InForce {
				holder = other.Name
			}
		}
		until = "until " + r.command("unfreeze", holder)
	}
	if freeze.FreezeReason == "" {
		return "frozen " + until
	}
	return fmt.Sprintf("frozen %s (%s)", until, prose.Line(freeze.FreezeReason, record.MaxLine/4))
}

func opening(u *rollout.Unit, opens time.Time) string {
	if !opens.IsZero() {
		return "the window opens at " + opens.UTC().Format(time.RFC3339)
	}
	if _, _, err := u.Spec.Schedule(); err != nil {
		return "its windows are invalid"
	}
	return "its windows never open"
}

// HeldMessage names a unit's held deletions, and says how to release them.
func (r Report) HeldMessage(u *rollout.Unit) string {
	held := u.Health.Held
	return fmt.Sprintf("%s held: %s; to delete, run: %s",
		prose.Count(len(held), "deletion"), prose.Line(prose.List(prose.Texts(held), 3), record.MaxLine/4), r.command("approve", u.Name))
}

// command is about the whole agent if the unit is empty.
func (r Report) command(verb, unit string) string {
	return record.Command(r.Agent.Namespace, r.Agent.Name, verb+" "+unit)
}

// holder names the record that has a request: the unit's own, or else the agent's.
func holder(u *rollout.Unit, isOwn bool) string {
	if isOwn {
		return u.Name
	}
	return ""
}

func (r Report) suspendedMessage(holder, reason string) string {
	return strings.TrimSuffix("nothing is applied, pruned or repaired until "+r.command("resume", holder)+": "+reason, ": ")
}

func withLastFetch(failure, lastFetch string) string {
	if lastFetch == "" {
		return failure
	}
	return failure + " (last good fetch: " + lastFetch + ")"
}

// promotionMessage says what git's newest waits for, and why an earlier commit that is proved does not go on.
func (r Report) promotionMessage(u *rollout.Unit) string {
	text := prose.Revision(u.Attempted) + " waits for " + cmp.Or(r.Promoter.Awaited(u), "its turn")
	if version := promotion.NewVersion(u); version != "" {
		text = "the chart's version " + version + " at " + text
	}
	if u.Listing == rollout.Removed {
		text = "its removal by " + text
	}
	switch {
	case r.Promoter.IsStopped(u, u.Newest):
		text += "; holdfast get " + u.Name + " there has the cause, so commit a fix or a revert"
	case u.Listing == rollout.Removed && !r.Promoter.AwaitsReading(u):
		text += "; to remove it now, run: " + r.command("promote", u.Name)
	}
	if j := u.Proved; j != nil && j.Err != nil {
		text += "; " + prose.Revision(j.Snapshot.Revision) + " may be proved, but " + j.Err.Error()
	}
	return text
}
