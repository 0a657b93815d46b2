package apply

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/timing"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxReason bounds what is quoted of an object's own words.
const maxReason = 500

// giveUpOnStatus calls an object healthy that no controller has reported on.
func (u *Unit) giveUpOnStatus(id object.ID, version string) {
	isCurrent := func(s observed.Object) bool { return s.Version == version && s.Unreported > 0 }
	if !isCurrent(u.Observed(id)) {
		return
	}
	u.observed.Update(id, func(s *observed.Object) {
		if isCurrent(*s) {
			s.Health, s.Unreported, s.RolledOut = observed.Healthy, 0, true
			s.Diagnosis = observed.Diagnosis{}
		}
	})
	u.healthChanged(id)
}

// classInterval is the time between looks for a StorageClass that is missing. Its arrival changes nothing in a claim.
const classInterval = 5 * time.Second

func (u *Unit) lacksClass(name string) bool {
	return name != "" && u.applier.options.LacksClass != nil && u.applier.options.LacksClass(name)
}

// awaitClass calls a claim healthy once its class is there.
func (u *Unit) awaitClass(id object.ID, seen observed.State) {
	time.AfterFunc(classInterval, func() {
		switch {
		case u.applier.Owner(id) != u || u.Observed(id).Version != seen.Version:
		case u.lacksClass(seen.Class):
			u.awaitClass(id, seen)
		default:
			u.observed.Update(id, func(s *observed.Object) {
				if s.Version == seen.Version {
					s.Health, s.Diagnosis = observed.Healthy, observed.Diagnosis{}
				}
			})
			u.healthChanged(id)
		}
	})
}

func (u *Unit) healthOf(seen observed.Object, e inventory.Entry, proof observed.Proof) health.Verdict {
	if u.applier.options.IsDryRun {
		return observed.Healthy
	}
	if err := u.applier.CheckNamespace(e.ID.Namespace); err != nil {
		return health.Verdict{Health: object.Health{State: object.HealthUnknown, Reason: err.Error()}, Awaits: health.Watch}
	}
	return seen.HealthOf(e, proof)
}

func (u *Unit) proof() observed.Proof {
	switch {
	case u.inventory.Meta().IsProven():
		return observed.Proven
	case u.Desired().Suspended:
		return observed.UnprovenAndSuspended
	default:
		return observed.UnprovenAndRepaired
	}
}

// quote makes an object's own words fit for a record. A controller may repeat what it was given.
func (u *Unit) quote(e inventory.Entry, words string) string {
	return prose.Line(owner{u}.Mask(words, nil, e.Pending, e.Applied), maxReason)
}

const (
	lookUpTimeout = 5 * time.Second
	// maxDiagnosed bounds the objects whose cause one call looks up.
	maxDiagnosed = 3
)

// Diagnose looks up why the objects that the last Status found ill are so. It reports whether
// Status now says more, and when to call again, if ever.
func (u *Unit) Diagnose(ctx context.Context, urgency health.Urgency) (learnt bool, again time.Duration) {
	ailing := *cmp.Or(u.ailing.Load(), new([]object.ID))
	for _, id := range ailing[max(len(ailing)-maxDiagnosed, 0):] {
		s := u.Observed(id)
		if s.Diagnosis.Due.IsZero() || s.Health.Awaits != health.Cluster {
			continue
		}
		isDue := urgency == health.AtOnce || !time.Now().Before(s.Diagnosis.Due)
		if isDue && u.lookUpCause(ctx, id) {
			learnt = true
			u.wakeWaiters(id)
		}
		again = timing.Sooner(again, max(time.Until(u.Observed(id).Diagnosis.Due), time.Millisecond))
	}
	return learnt, again
}

// lookUpCause reports whether it has found another cause than was known.
func (u *Unit) lookUpCause(ctx context.Context, id object.ID) (learnt bool) {
	before := u.Observed(id)
	if before.Diagnosis.Due.IsZero() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	cause, err := u.applier.writer.Diagnose(ctx, u, id, before.State)
	u.observed.Update(id, func(s *observed.Object) {
		if s.Diagnosis.Due.IsZero() || s.UID != before.UID || s.Digest != before.Digest {
			return
		}
		s.Diagnosis.Postpone(time.Now())
		// A Job that gives up may delete its pods, and what they showed still holds.
		isStillTrue := cause == "" && s.Health.State == object.Degraded
		if err == nil && !isStillTrue {
			learnt, s.Diagnosis.Cause = cause != s.Diagnosis.Cause, cause
		}
	})
	return learnt
}
