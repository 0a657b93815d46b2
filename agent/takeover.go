package agent

import (
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
)

const (
	// surveyInterval is the time between two looks at the other tools while they may act on any unit.
	surveyInterval = 2 * time.Second
	// surveyShare keeps the looks at a large installation to a small part of the time.
	surveyShare = 10
)

// surveyTools finds out which units are other tools', and disarms the rest, until ctx ends.
func (s *session) surveyTools(ctx context.Context) {
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.surveys:
		case <-again:
		}
		var home declared.Home
		wards := look(s, func(m *lifecycle.Machine) []custody.Ward {
			home = m.Home()
			return m.Wards()
		})
		if len(wards) == 0 {
			continue
		}
		began := time.Now()
		survey := s.otherTools.Settle(ctx, wards, home)
		if ctx.Err() != nil {
			return
		}
		s.step(lifecycle.Surveyed{Findings: survey.Findings, OnlyInCluster: survey.OnlyInCluster})
		if len(survey.Failures) > 0 {
			s.log.Warn("cannot keep another tool's objects up to date", "cause", survey.Failures[0].Error())
		}
		switch again = nil; {
		case survey.IsInTransition:
			again = time.After(min(max(surveyInterval, surveyShare*time.Since(began)), questionInterval))
		case survey.IsInstalled:
			again = time.After(questionInterval)
		}
	}
}
