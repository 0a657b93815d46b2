package agent

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/checks"
	"github.com/holdfast-gitops/holdfast/agent/checks/prometheus"
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
)

const probeWorkers = 16

// probe asks a unit's checks, for as long as its render is on trial.
func (s *session) probe(ctx context.Context, unit string) (again time.Duration) {
	s.mu.Lock()
	question, isDue := s.engine.QuestionFor(unit)
	s.mu.Unlock()
	if !isDue {
		return 0
	}
	probed := lifecycle.Probed{Question: question}
	for _, check := range question.Checks {
		values, err := s.ask(ctx, question.Prometheus, check.Query)
		probed.Answers = append(probed.Answers, checks.Answer{Values: values, Err: err})
	}
	if ctx.Err() == nil {
		s.step(probed)
	}
	return checks.Interval(question.Checks)
}

func (s *session) ask(ctx context.Context, server config.Prometheus, query string) ([]float64, error) {
	if server.URL == "" {
		return nil, errors.New("holdfast.yaml has no prometheus, or has not been read")
	}
	secret, err := s.optionalSecret(ctx, "the credentials", server.Secret)
	if err != nil {
		return nil, err
	}
	return prometheus.Ask(ctx, server.URL, secret, query)
}
