package agent

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/object"
)

// The cluster is asked again at this interval, and sooner after an answer that keeps a unit from running.
const (
	questionInterval = 3 * time.Minute
	refusalInterval  = 10 * time.Second
)

// answerQuestions reads other tools' settings, and the rights that their objects rest on, until ctx ends.
func (s *session) answerQuestions(ctx context.Context) {
	for interval := questionInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.askings:
		case <-time.After(interval):
		}
		answers := s.otherTools.Answer(ctx, look(s, (*lifecycle.Machine).Questions))
		if ctx.Err() == nil && len(answers) > 0 {
			s.step(lifecycle.Answered{Answers: answers})
		}
		interval = questionInterval
		for _, a := range answers {
			if a.Failure != "" {
				s.log.Warn("cannot read what another tool's objects rest on", "cause", a.Failure)
			}
			if a.Failure != "" || a.Account != "" && !a.IsGranted {
				interval = refusalInterval
			}
		}
	}
}

// seeRights asks again if a sync may have changed who may impersonate whom.
func (s *session) seeRights(changed []object.ID) {
	if !slices.ContainsFunc(changed, func(id object.ID) bool { return id.Group == "rbac.authorization.k8s.io" }) {
		return
	}
	if slices.ContainsFunc(look(s, (*lifecycle.Machine).Questions), func(q declared.Question) bool { return q.Account != "" }) {
		signal(s.askings)
	}
}
