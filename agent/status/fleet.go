package status

import (
	"cmp"
	"regexp"

	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Fleet returns what the cluster tells the others. It has no message but those of gates, since any other may quote a manifest.
func (r Report) Fleet() fleet.Report {
	m, b := r.State, &r.State.Branch
	out := fleet.Report{
		Version: fleet.Version, AgentVersion: r.Agent.Settings.Version, Cluster: b.Cluster, Seen: r.Promoter.Seen(), Commits: b.Commits,
		Gone: r.Promoter.Gone, Holds: r.Promoter.AgentsHolds(), After: r.Promoter.Upstreams(), Fault: b.Fault, Removed: r.Promoter.Removed, Units: make(map[string]fleet.Unit, len(m.Units())),
	}
	for _, u := range m.Units() {
		one := fleet.Unit{Health: r.healthWithChildren(u).State, Attempted: u.Attempted, Applied: u.Meta().Revision}
		one.State, one.Reason = r.state(u, u.Meta())
		one.Testimony, one.Reached, one.Memory = r.Promoter.Testimony(u), r.Promoter.Reached(u), r.Promoter.MemoryOf(u)
		one.Running, one.Offers, one.Origin = u.Meta().Running, u.Meta().Offers.Reported(), promotion.OriginOf(u)
		one.Cause = r.causeOf(u)
		one.IsPinned, one.IsStopped = m.PinOf(u) != "", r.Promoter.IsStopped(u, u.Newest)
		if one.State == record.Waiting {
			one.Waits = prose.Line(r.waitsFor(u, one.Reason), fleet.MaxText)
		}
		// Other clusters know a listed unit by the name in its entry, even if a declared one has taken that here.
		if _, isTaken := out.Units[u.Name]; u.Spec.Derived.ListedAs != "" || !isTaken {
			out.Units[cmp.Or(u.Spec.Derived.ListedAs, u.Name)] = one
		}
	}
	for name, u := range r.Promoter.Undeclared() {
		if _, isTaken := out.Units[name]; !isTaken {
			out.Units[name] = u
		}
	}
	return out
}

// causes are the words that a report may take from a message. Any other text might be a manifest's.
var causes = regexp.MustCompile(`\b(ImagePullBackOff|ErrImageNeverPull|InvalidImageName|CrashLoopBackOff|OOMKilled|CreateContainerConfigError|CreateContainerError|RunContainerError|` +
	`Evicted|FailedMount|FailedCreate|BackoffLimitExceeded|ProgressDeadlineExceeded|DeadlineExceeded|cannot be scheduled|exceeded quota|probe failed)\b`)

func (r Report) causeOf(u *rollout.Unit) string {
	if rejected := u.Meta().Rejected; rejected != nil {
		return causes.FindString(rejected.Reason)
	}
	return causes.FindString(r.healthWithChildren(u).Reason + " " + u.Result.Failure)
}

func (r Report) waitsFor(u *rollout.Unit, reason record.Reason) string {
	switch wait := u.Result.Wait; {
	case reason == record.ReasonPromotion:
		return r.Promoter.Awaited(u)
	case reason == record.ReasonWindow:
		return "a window: " + opening(u, wait.Opens)
	case reason == record.ReasonFrozen:
		return "the end of a freeze"
	case reason == record.ReasonApproval:
		return "approval"
	case wait.Unit != "":
		return "unit " + wait.Unit
	case reason == record.ReasonHook:
		return "a hook"
	case reason == record.ReasonHealth:
		return "an earlier wave's health"
	default:
		return string(reason)
	}
}
