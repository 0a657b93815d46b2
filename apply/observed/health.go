package observed

import (
	"cmp"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Healthy is the verdict on an object that works.
var Healthy = verdictOf(object.Healthy, "", health.Cluster)

// Proof says how far a unit's render has been shown to work.
type Proof int

// The values of Proof. While a render is unproven, a change by hand is undone unless the unit is suspended.
const (
	Proven Proof = iota
	UnprovenAndRepaired
	UnprovenAndSuspended
)

func verdictOf(state object.HealthState, reason string, awaits health.Awaited) health.Verdict {
	return health.Verdict{Health: object.Health{State: state, Reason: reason}, Awaits: awaits}
}

// HealthOf returns the health that counts for the unit. Until its render has been
// healthy once, an object must also hold its manifest: a hand's fix proves nothing of git.
func (s Object) HealthOf(e inventory.Entry, proof Proof) health.Verdict {
	verdict := s.liveHealth(e)
	if verdict.State != object.Healthy {
		verdict.Reason = s.Diagnosis.Explain(verdict.Reason)
		return verdict
	}
	if proof == Proven || e.Removal != nil || e.Newest().Hook {
		return verdict
	}
	// Reported drift and a fight with a rival may last, so they count only against a new manifest.
	wasHealthy := e.Healthy != nil && e.Healthy == e.Newest()
	isInDoubt := s.MayDiffer(e) && (!wasHealthy || proof == UnprovenAndSuspended)
	// Git asks no more of an object that is only created than that it exists.
	isInDoubt = isInDoubt && e.Options().Apply < policy.ApplyOnce
	switch {
	case e.Pause != "" || s.Unchecked:
		return verdictOf(object.Progressing, "it is paused, so its health proves nothing of git", health.Person)
	case s.Drift != nil && !wasHealthy:
		return verdictOf(object.Progressing, differsFromGit(s.Drift), health.Person)
	case e.Pending != nil || isInDoubt:
		return verdictOf(object.Progressing, "it may not be as git has it", health.Watch)
	default:
		return verdict
	}
}

func differsFromGit(drift *object.Drift) string {
	where := prose.List(drift.Fields, 3)
	if len(drift.Managers) > 0 {
		where += ", changed by " + prose.List(drift.Managers, 3)
	}
	return "it differs from git (" + where + "), so its health proves nothing of git; undo that, or yield it with " + object.AnnotationIgnoreFields
}

func (s Object) liveHealth(e inventory.Entry) health.Verdict {
	hasEnded := s.Ending.State == object.Healthy || s.Ending.State == object.Degraded
	switch {
	case e.Removal != nil:
		return Healthy
	case s.Version == "" && s.Tolerated == "":
		return verdictOf(object.HealthUnknown, "not seen yet", health.Watch)
	case e.Newest().Hook && s.Gone && !hasEnded:
		return verdictOf(object.Degraded, "it was deleted before its result was seen", health.Cluster)
	case e.Newest().Hook && s.Ending.State != "":
		return health.Verdict{Health: s.Ending}
	case s.Gone && e.HasFailed() && e.Pending == nil:
		return verdictOf(object.Degraded, "it has failed, and its TTL has removed it (holdfast sync runs it again): "+e.Failure.Why, health.Cluster)
	case s.Gone && s.Tolerated == ContentGone && s.Drift == nil && e.Pending == nil && !hasEnded && e.LacksEnding():
		return verdictOf(object.Degraded, "it was deleted before its result was seen (holdfast sync runs it again)", health.Cluster)
	case !s.Gone && s.Tolerated != ContentGone:
		return s.Health
	case s.Tolerated == "":
		return verdictOf(object.Progressing, "missing", health.Cluster)
	case s.Drift != nil || e.Pause != "" || e.Pending != nil:
		return verdictOf(object.Degraded, "missing", health.Cluster)
	default:
		// It is meant to be absent, or exists without the agent's label.
		return Healthy
	}
}

// CompareHealth is positive if a is the worse. An object that waits for a person must
// not hide one whose time is running.
func CompareHealth(a, b health.Verdict) int {
	switch {
	case a.State.WorseThan(b.State):
		return 1
	case b.State.WorseThan(a.State):
		return -1
	default:
		return cmp.Compare(b.Awaits, a.Awaits)
	}
}
