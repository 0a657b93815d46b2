package apply

import (
	"cmp"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// maxReason bounds what is quoted of an object's own words.
const maxReason = 500

var healthy = verdictOf(object.Healthy, "", health.Cluster)

func verdictOf(state object.HealthState, reason string, awaits health.Awaited) health.Verdict {
	return health.Verdict{Health: object.Health{State: state, Reason: reason}, Awaits: awaits}
}

// judge returns an object's health, and how much longer that holds for want of a first status.
func (u *Unit) judge(s object.Sighting) (verdict health.Verdict, grace time.Duration) {
	if !s.Resource.Whole {
		return healthy, 0
	}
	checks := u.setup.Load().checks
	verdict = health.Of(s.Object, checks)
	if s.Resource.HasStatus && kinds.IsCustom(s.ID) && verdict.State == object.Healthy {
		grace = health.Grace(s.Object, checks, time.Now())
	}
	if grace > 0 {
		return health.Unreported, grace
	}
	return verdict, 0
}

// giveUpOnStatus calls an object healthy that no controller has reported on.
func (u *Unit) giveUpOnStatus(id object.ID, version string) {
	u.mu.Lock()
	s := u.sights[id]
	current := s != nil && s.version == version && s.unreported > 0
	if current {
		s.health, s.unreported, s.rolledOut = healthy, 0, true
		s.inquest = inquest{}
	}
	u.mu.Unlock()
	if current {
		u.healthChanged(id)
	}
}

// proof says how far a unit's render has been shown to work.
type proof int

const (
	proven proof = iota
	// unprovenAndRepaired means that a change by hand is undone, and unprovenAndSuspended that it stays.
	unprovenAndRepaired
	unprovenAndSuspended
)

func (u *Unit) proof() proof {
	switch {
	case u.store.Meta().IsProven():
		return proven
	case u.desire().Suspended:
		return unprovenAndSuspended
	default:
		return unprovenAndRepaired
	}
}

// healthOf returns the health that counts for the unit. Until its render has been
// healthy once, an object must also hold its manifest: a hand's fix proves nothing of git.
func (s sight) healthOf(e inventory.Entry, proof proof) health.Verdict {
	verdict := s.liveHealth(e)
	if verdict.State != object.Healthy {
		verdict.Reason = s.inquest.explain(verdict.Reason)
		return verdict
	}
	if proof == proven || e.Removal != nil || e.Newest().Hook {
		return verdict
	}
	// Reported drift and a fight with a rival may last, so they count only against a new manifest.
	wasHealthy := e.Healthy != nil && e.Healthy == e.Newest()
	isInDoubt := s.mayDiffer(e) && (!wasHealthy || proof == unprovenAndSuspended)
	// Git asks no more of an object that is only created than that it exists.
	isInDoubt = isInDoubt && e.Wishes().Apply < policy.ApplyOnce
	switch {
	case e.Pause != "" || s.unchecked:
		return verdictOf(object.Progressing, "it is paused, so its health proves nothing of git", health.Person)
	case s.drift != nil && !wasHealthy:
		return verdictOf(object.Progressing, differsFromGit(s.drift), health.Person)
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

func (s sight) liveHealth(e inventory.Entry) health.Verdict {
	hasEnded := s.ending.State == object.Healthy || s.ending.State == object.Degraded
	switch {
	case e.Removal != nil:
		return healthy
	case s.version == "" && s.tolerated == "":
		return verdictOf(object.HealthUnknown, "not seen yet", health.Watch)
	case e.Newest().Hook && s.gone && !hasEnded:
		return verdictOf(object.Degraded, "it was deleted before its result was seen", health.Cluster)
	case e.Newest().Hook && s.ending.State != "":
		return health.Verdict{Health: s.ending}
	case s.gone && e.HasFailed() && e.Pending == nil:
		return verdictOf(object.Degraded, "it has failed, and its TTL has removed it (holdfast sync runs it again): "+e.Failure.Why, health.Cluster)
	case !s.gone && s.tolerated != contentGone:
		return s.health
	case s.tolerated == "":
		return verdictOf(object.Progressing, "missing", health.Cluster)
	case s.drift != nil || e.Pause != "" || e.Pending != nil:
		return verdictOf(object.Degraded, "missing", health.Cluster)
	default:
		// It is meant to be absent, or exists without the agent's label.
		return healthy
	}
}

// compareHealth is positive if a is the worse. An object that waits for a person must
// not hide one whose time is running.
func compareHealth(a, b health.Verdict) int {
	switch {
	case a.State.WorseThan(b.State):
		return 1
	case b.State.WorseThan(a.State):
		return -1
	default:
		return cmp.Compare(b.Awaits, a.Awaits)
	}
}

// quote makes an object's own words fit for a record. A controller may repeat what it was given.
func (u *Unit) quote(e inventory.Entry, words string) string {
	return prose.Line(u.mask(words, nil, e.Pending, e.Applied), maxReason)
}
