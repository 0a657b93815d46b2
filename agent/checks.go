package agent

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/prometheus"
)

const probeWorkers = 16

// probe asks a unit's checks, for as long as its render is on trial.
func (t *term) probe(ctx context.Context, unit string) (again time.Duration) {
	t.mu.Lock()
	question, isDue := t.machine.QuestionFor(unit)
	t.mu.Unlock()
	if !isDue {
		return 0
	}
	probed := lifecycle.Probed{Question: question}
	for _, check := range question.Checks {
		values, err := t.ask(ctx, question.Prometheus, check.Query)
		probed.Answers = append(probed.Answers, lifecycle.Answer{Values: values, Err: err})
	}
	if ctx.Err() == nil {
		t.step(probed)
	}
	return question.Interval
}

func (t *term) ask(ctx context.Context, server config.Prometheus, query string) ([]float64, error) {
	if server.URL == "" {
		return nil, errors.New("holdfast.yaml has no prometheus, or has not been read")
	}
	secret, err := t.optionalSecret(ctx, "the credentials", server.Secret)
	if err != nil {
		return nil, err
	}
	return prometheus.Ask(ctx, server.URL, secret, query)
}
