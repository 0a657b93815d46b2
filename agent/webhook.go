package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/webhook"
)

// pushGap is the least time between the polls that webhooks cause.
const pushGap = time.Second

// forwardedHeader keeps two replicas from passing a call back and forth.
const forwardedHeader = "X-Holdfast-Forwarded"

func (a *agent) webhookHandler() http.Handler {
	return webhook.Handler{Secret: a.webhookToken, Trigger: func(r *http.Request) error {
		select {
		case a.pushes <- struct{}{}:
		default: // A poll is due already.
		}
		if leader := a.lease.Load().leaderAddress(); leader != "" && r.Header.Get(forwardedHeader) == "" {
			return a.forward(r.Context(), leader)
		}
		return nil
	}}
}

// forward tells the leader of a call that reached a standby.
func (a *agent) forward(ctx context.Context, leader string) error {
	token, tokenErr := a.webhookToken(ctx)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+leader, nil)
	if err = cmp.Or(tokenErr, err); err != nil {
		return err
	}
	request.Header = http.Header{webhook.SignatureHeader: {webhook.Sign(token, nil)}, forwardedHeader: {"true"}}
	direct := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}
	reply, err := direct.Do(request)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

func (a *agent) webhookToken(ctx context.Context) ([]byte, error) {
	data, found, err := a.Data(ctx, "Secret", a.options.WebhookSecret)
	token := bytes.TrimSpace(data["token"])
	switch {
	case !found:
		err = cmp.Or(err, errNoSecret)
	case len(token) == 0:
		err = errors.New("it has no key named token")
	default:
		return token, nil
	}
	err = a.aboutSecret("the webhook's token", a.options.WebhookSecret, err)
	if a.noise.Allow() {
		a.log.Warn("a webhook call is refused: " + err.Error())
	}
	return nil, err
}

// followPushes polls every repository after a webhook call, whose body is not read.
func (s *session) followPushes(ctx context.Context) {
	for {
		select {
		case <-s.pushes:
		case <-ctx.Done():
			return
		}
		s.feeds.PollNow(func(units.Feed) bool { return true })
		select {
		case <-time.After(pushGap):
		case <-ctx.Done():
		}
	}
}
