package agent

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/webhook"
)

// pushGap is the least time between the polls that webhooks cause.
const pushGap = time.Second

func (a *agent) webhookHandler() http.Handler {
	return webhook.Handler{Secret: a.webhookToken, Trigger: func(*http.Request) error {
		poke(a.pushes)
		return nil
	}}
}

func (a *agent) webhookToken(ctx context.Context) ([]byte, error) {
	token, err := parseSecret(ctx, a, "the webhook's token", a.options.WebhookSecret, func(data map[string][]byte) ([]byte, error) {
		if token := bytes.TrimSpace(data["token"]); len(token) > 0 {
			return token, nil
		}
		return nil, errors.New("it has no key named token")
	})
	if err != nil && a.driftEvents.Allow() {
		a.log.Warn("a webhook call is refused: " + err.Error())
	}
	return token, err
}

// followPushes polls every repository after a webhook call, whose body is not read.
func (a *agent) followPushes(ctx context.Context) {
	for {
		select {
		case <-a.pushes:
		case <-ctx.Done():
			return
		}
		a.pollNow()
		a.mu.Lock()
		for _, f := range a.feeds {
			poke(f.polls)
		}
		a.mu.Unlock()
		select {
		case <-time.After(pushGap):
		case <-ctx.Done():
		}
	}
}
