package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/webhook"
)

// pushGap is the least time between the polls that webhooks cause.
const pushGap = time.Second

// tokenLife is how long the tokens that declarations name are kept. Anyone can call, and must not cause a request each time.
const tokenLife = 5 * time.Second

// forwardedHeader keeps two replicas from passing a call back and forth.
const forwardedHeader = "X-Holdfast-Forwarded"

// pushes are the webhook calls that no poll has followed yet.
type pushes struct {
	due chan struct{}

	mu sync.Mutex
	// accounts are those whose tokens have been proved. The platform's is empty.
	accounts sets.Set[string]
}

func (p *pushes) add(account string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accounts = p.accounts.Union(sets.New(account))
	signal(p.due)
}

func (p *pushes) take() (accounts sets.Set[string]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	accounts, p.accounts = p.accounts, nil
	return accounts
}

// webhookHandler has a standby pass each call to the leader, which alone knows the declarations.
func (a *agent) webhookHandler() http.Handler {
	handler := webhook.Handler{Tokens: a.webhookTokens, Trigger: a.pushes.add}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leader := a.lease.Load().leaderAddress()
		if leader == "" || r.Header.Get(forwardedHeader) != "" {
			handler.ServeHTTP(w, r)
			return
		}
		proxy := httputil.ReverseProxy{
			Transport: &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext, ResponseHeaderTimeout: 30 * time.Second},
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "http", Host: leader})
				r.Out.Header.Set(forwardedHeader, "true")
			},
			// The usual handler logs the URL, which may prove a token.
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		}
		proxy.ServeHTTP(w, r)
	})
}

func (a *agent) webhookTokens(ctx context.Context) (tokens []webhook.Token) {
	var err error
	if s := a.leading.Load(); s != nil {
		tokens, err = s.declaredTokens(ctx)
	}
	if name := a.options.WebhookSecret; name != "" {
		data, found, readErr := a.Data(ctx, "Secret", name)
		token, tokenErr := tokenIn(data, found, readErr)
		if tokenErr == nil {
			return append(slices.Clip(tokens), webhook.Token{Secret: token})
		}
		if len(tokens) == 0 {
			err = cmp.Or(err, a.aboutSecret("the webhook's token", name, tokenErr))
		}
	}
	if err != nil && a.noise.Allow() {
		a.log.Warn("a webhook call may be refused: " + err.Error())
	}
	return tokens
}

func tokenIn(data map[string][]byte, found bool, err error) ([]byte, error) {
	token := bytes.TrimSpace(data["token"])
	switch {
	case !found:
		return nil, cmp.Or(err, errNoSecret)
	case len(token) == 0:
		return nil, errors.New("it has no key named token")
	default:
		return token, nil
	}
}

// keptTokens are those that declarations name, as last read.
type keptTokens struct {
	mu     sync.Mutex
	readAt time.Time
	tokens []webhook.Token
}

// declaredTokens returns those that can be read, and an error if one cannot.
func (s *session) declaredTokens(ctx context.Context) (_ []webhook.Token, failure error) {
	kept := &s.keptTokens
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if time.Since(kept.readAt) < tokenLife {
		return kept.tokens, nil
	}
	// A caller that hangs up must not leave the next without tokens.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tokenLife)
	defer cancel()
	kept.tokens = nil
	for _, l := range look(s, (*lifecycle.Machine).Listeners) {
		if l.Webhook == nil {
			continue
		}
		token, err := tokenIn(s.dataAs(ctx, l.Account, "Secret", l.Webhook.Secret))
		if err != nil {
			failure = s.aboutSecret("the webhook's token", l.Webhook.Secret, err)
			continue
		}
		kept.tokens = append(kept.tokens, webhook.Token{Secret: token, PathSalt: l.Webhook.PathSalt, Owner: l.Account})
	}
	kept.readAt = time.Now()
	return kept.tokens, failure
}

// followPushes polls after a webhook call, whose body is not read: every repository, or for a tenant's token those of its units.
func (s *session) followPushes(ctx context.Context) {
	for {
		select {
		case <-s.pushes.due:
		case <-ctx.Done():
			return
		}
		accounts := s.pushes.take()
		all := look(s, func(m *lifecycle.Machine) sets.Set[units.Feed] { return feedsOf(m.Units(), accounts) })
		s.feeds.PollNow(func(feed units.Feed) bool { return accounts.Has("") || all.Has(feed) })
		select {
		case <-time.After(pushGap):
		case <-ctx.Done():
		}
	}
}

func feedsOf(all []*rollout.Unit, accounts sets.Set[string]) sets.Set[units.Feed] {
	feeds := sets.New[units.Feed]()
	for _, u := range all {
		if accounts.Has(u.Spec.ServiceAccount) || u.Spec.IsDeclared() && accounts.Has(u.Spec.Origin.Account) {
			feeds.Insert(u.Spec.Feed())
		}
	}
	return feeds
}
