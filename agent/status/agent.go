package status

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxOnlyInCluster keeps the record small. holdfast migrate plan lists all.
const maxOnlyInCluster = 20

// Summary returns the agent's own record, which sums up the units.
func (r Report) Summary() record.Record {
	m, b := r.State, &r.State.Branch
	out := r.sumUnits()
	out.AttemptedRevision, out.AppliedRevision, out.HealthyRevision = b.Attempted, b.Applied, b.Healthy
	out.Settings, out.Commits = r.Agent.Settings, b.Commits
	out.Reached, out.Proved, out.LastRemoval = b.Reached, b.Proved, b.LastRemoval
	out.Reconfigured, out.History = slices.Sorted(maps.Keys(b.Reconfigured)), b.Removals
	out.SourceFailed, out.LastFetch = b.Fault != "", r.lastFetch("", b.Fetches)
	out.HeldPrune, out.HasHeartbeat = m.HeldToken(), r.Agent.HasHeartbeat
	showRequests(&out, &m.Requests)
	// The targets are kept for a restart during an outage of git.
	if len(b.Notifications) > 0 {
		out.Notifications, _ = json.Marshal(b.Notifications) // The type always encodes.
	}
	out.Settings.ClusterName = b.Cluster
	if f := r.Promoter; f.URL != "" {
		out.Fleet = record.Fleet{URL: f.URL, Watch: f.Stamped, Removed: f.Removed}
		out.Notes = slices.DeleteFunc([]string{f.PushFailure, f.Heard.Failure}, func(note string) bool { return note == "" })
	}
	out.Notes = append(out.Notes, m.OnlyInCluster[:min(len(m.OnlyInCluster), maxOnlyInCluster)]...)
	out.Message = cmp.Or(out.Message, abridged(out.Notes, 1))
	wanted := cmp.Or(b.Pin, b.Attempted)
	switch {
	case m.Requests.InForce.Suspend:
		out.State, out.Reason, out.Message = record.Suspended, record.ReasonSuspended, r.suspendedMessage("", m.Requests.InForce.SuspendReason)
		if out.SourceFailed {
			out.Message = withLastFetch(b.Failure, out.LastFetch) + "; " + out.Message
		}
	case out.SourceFailed:
		out.State, out.Reason, out.Message = record.Failed, b.Fault, withLastFetch(b.Failure, out.LastFetch)
	case out.State == record.Synced && b.Applied != wanted && !r.IsSettled():
		out.State, out.Reason, out.Message = record.Syncing, record.ReasonApplying, "applying "+prose.Revision(wanted)
	}
	return out
}

// IsSettled reports whether the agent's record is worth a write of its own. A commit
// is not until its ancestry is known.
func (r Report) IsSettled() bool {
	b := &r.State.Branch
	return r.State.IsSettled() && (b.Attempted == "" || b.Traced() == b.Attempted)
}

func (r Report) sumUnits() (out record.Record) {
	var latest object.Drift
	// told is the worst of the units that have something to say.
	var told record.Record
	out.State, out.Reason, out.Health, out.Kinds = record.Synced, record.ReasonApplied, object.Healthy, map[string]int{}
	for _, u := range r.State.Units() {
		one := r.outline(u)
		if one.Message != "" && isWorse(one, told) {
			told, out.Reason, out.Message = one, one.Reason, "unit "+u.Name+": "+one.Message
		}
		if one.State.Outranks(out.State) {
			out.State = one.State
		}
		if one.Health.WorseThan(out.Health) {
			out.Health = one.Health
		}
		if r.isPending(u) {
			out.Pending = append(out.Pending, u.Name)
		}
		if one.State == record.Failed {
			out.Problems = append(out.Problems, "unit "+u.Name+": "+one.Message)
		}
		if drift, ok := r.latestDrift(u); ok && drift.Time.After(latest.Time) {
			latest, out.Drift = drift, drift.String()
		}
		for kind, n := range one.Kinds {
			out.Kinds[kind] += n
		}
	}
	if len(r.State.Units()) == 0 {
		out.Health = object.HealthUnknown
	}
	return out
}

func isWorse(one, other record.Record) bool {
	switch isCause, isOtherCause := one.WaitsFor == "", other.WaitsFor == ""; {
	case one.State != other.State:
		return one.State.Outranks(other.State)
	case isCause != isOtherCause:
		return isCause // A unit that waits for another says less than that one.
	default:
		return one.Health.WorseThan(other.Health)
	}
}

// isPending reports whether a unit's record does not yet show that it has what the
// newest commit has. Under a pin of the branch, that commit is not even read.
func (r Report) isPending(u *rollout.Unit) bool {
	if u.Spec.Source != nil {
		return false
	}
	b := &r.State.Branch
	if u.Newest.IsOpen() || b.Pin != "" && b.Pin != b.Attempted {
		return true
	}
	written := r.Records.Get(u.Name)
	return written == nil || written.Annotations[object.AnnotationAppliedRevision] != u.Attempted
}
