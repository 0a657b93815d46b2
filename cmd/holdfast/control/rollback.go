package control

import (
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// WayBack returns the pin that takes a unit to a healthy render. That is the last
// healthy one, unless the unit is at that and ill, or is asked for the previous.
func (s Status) WayBack(previous bool) (pin string, err error) {
	if s.HealthyRevision == "" {
		return "", errors.New("it has never been healthy")
	}
	// A unit that has just gone back takes a while to be healthy there.
	hasGoneBack := s.Requests.Pin != "" || s.State == record.RolledBack
	isIll := s.Health == object.Degraded || s.Health != object.Healthy && !hasGoneBack
	isAtEarlier := slices.ContainsFunc(s.History, func(past record.Sync) bool { return past.Healthy && prose.IsRevision(s.Requests.Pin, past.Revision) })
	switch {
	case isAtEarlier && !previous && !isIll:
		return s.Requests.Pin, nil
	case isAtEarlier:
		return s.healthyBefore(s.Requests.Pin)
	case s.isAtLastHealthy() && (previous || isIll):
		return s.healthyBefore(s.HealthyRevision)
	default:
		return PinLastHealthy, nil
	}
}

func (s Status) isAtLastHealthy() bool { return !s.Unproven && s.AppliedRevision == s.HealthyRevision }

// healthyBefore returns the commit of the last healthy render before that of a commit. In the
// history Z, A, a bad B and its revert C, that is Z for C: going to A would change nothing.
func (s Status) healthyBefore(revision string) (string, error) {
	var present *record.Sync
	for _, past := range slices.Backward(s.History) {
		isOfRevision := prose.IsRevision(revision, past.Revision)
		switch {
		case past.State != record.Synced:
		case present == nil && isOfRevision:
			present = &past
		case present != nil && present.SameAs == past.Revision:
			present = &past
		case present == nil, !past.Healthy, past.Generation != 0 && past.Generation == present.Generation:
		case isOfRevision:
			return "", errors.New("its last change came from outside git, such as a chart's new version, and no commit leads back before that")
		default:
			return past.Revision, nil
		}
	}
	return "", errors.New("its history has no healthy render before the present one")
}
