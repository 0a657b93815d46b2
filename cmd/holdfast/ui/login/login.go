// Package login finds out who someone is by OpenID Connect, and keeps that in a sealed cookie.
package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"github.com/holdfast-gitops/holdfast/internal/address"
)

const (
	// attemptLife is how long a person may take at the provider.
	attemptLife     = 10 * time.Minute
	providerTimeout = 15 * time.Second
	// minSecret keeps a cookie from giving away a secret that can be guessed.
	minSecret = 16
)

// Options say where people log in.
type Options struct {
	PublicURL, Issuer, ClientID, ClientSecret string
	// SessionKey seals the cookies. Without it the client's secret does.
	SessionKey  string
	Claims      Claims
	SessionLife time.Duration
}

// Session is a person who has logged in.
type Session struct {
	Identity
	ID      string    `json:"id"`
	Expires time.Time `json:"-"`
}

// attempt is a login that has gone to the provider.
type attempt struct{ State, Nonce, Verifier, Back string }

// Gate is safe for concurrent use.
type Gate struct {
	options Options
	public  *url.URL
	jar     jar
	client  *http.Client
	// callbacks bounds the requests that strangers can have made to the provider.
	callbacks *rate.Limiter

	mu       sync.Mutex
	provider *oidc.Provider
	// ended has the sessions that were logged out of here, until they expire.
	ended map[string]time.Time
}

// Check is for options whose secrets may not be at hand.
func (o Options) Check() error {
	for flag, value := range map[string]string{"--public-url": o.PublicURL, "--oidc-issuer": o.Issuer} {
		parsed, err := url.Parse(value)
		if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Scheme != "https" && (parsed.Scheme != "http" || !(address.Address{Host: parsed.Host}).IsLoopback()) {
			return fmt.Errorf("%s must be an https:// URL without credentials", flag)
		}
		if flag == "--public-url" && strings.Trim(parsed.RequestURI(), "/") != "" {
			return errors.New("--public-url must have no path, since the page needs a host of its own")
		}
	}
	if o.ClientID == "" {
		return errors.New("--oidc-client-id is missing")
	}
	return o.Claims.check()
}

// New makes no request, so that the page starts while its provider is down.
func New(options Options) (*Gate, error) {
	secret := cmp.Or(options.SessionKey, options.ClientSecret)
	switch err := options.Check(); {
	case err != nil:
		return nil, err
	case len(secret) < minSecret:
		return nil, fmt.Errorf("--oidc-secret needs a client-secret or a session-key of at least %d characters", minSecret)
	case options.SessionLife <= 0:
		return nil, errors.New("--session-life must be positive")
	}
	public, _ := url.Parse(strings.TrimSuffix(options.PublicURL, "/")) // It has been checked.
	jar, err := newJar([]byte(secret), public)
	return &Gate{options: options, public: public, jar: jar, client: &http.Client{Timeout: providerTimeout}, callbacks: rate.NewLimiter(50, 500), ended: map[string]time.Time{}}, err
}

// Host returns the one under which the page is served.
func (g *Gate) Host() string { return g.public.Host }

// connect asks for the scope groups only where the provider has it, since others refuse it.
func (g *Gate) connect(ctx context.Context) (*oidc.Provider, oauth2.Config, error) {
	g.mu.Lock()
	provider := g.provider
	g.mu.Unlock()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, g.client), g.options.Issuer); err != nil {
			slog.Warn("cannot read the provider's settings", "cause", err)
			return nil, oauth2.Config{}, errors.New("the provider cannot be reached")
		}
		g.mu.Lock()
		g.provider = provider
		g.mu.Unlock()
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	_ = provider.Claims(&offered) // The list is optional.
	config := oauth2.Config{
		ClientID: g.options.ClientID, ClientSecret: g.options.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: g.public.String() + "/login/callback", Scopes: []string{oidc.ScopeOpenID, "email", "profile"},
	}
	if slices.Contains(offered.Scopes, "groups") {
		config.Scopes = append(config.Scopes, "groups")
	}
	return provider, config, nil
}

// Begin sends the browser to the provider. Back is the path and query to return to.
func (g *Gate) Begin(w http.ResponseWriter, r *http.Request, back string) error {
	_, config, err := g.connect(r.Context())
	if err != nil {
		return err
	}
	a := attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Back: back[:min(len(back), 500)]}
	if err := put(g.jar, w, "login", a, time.Now().Add(attemptLife)); err != nil {
		return err
	}
	http.Redirect(w, r, config.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), http.StatusFound)
	return nil
}

// Finish takes the provider's answer, and begins a session. Its error can be shown.
func (g *Gate) Finish(w http.ResponseWriter, r *http.Request) error {
	a, ok := get[attempt](g.jar, r, "login")
	g.jar.remove(w, "login")
	query := r.URL.Query()
	switch {
	case !ok || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(a.Value.State)) != 1:
		return errors.New("this login did not begin in this browser, or has taken too long")
	case query.Has("error"):
		return fmt.Errorf("the provider says: %.100s", query.Get("error"))
	case !g.callbacks.Allow():
		return errors.New("too many people are logging in")
	}
	identity, err := g.redeem(r.Context(), query.Get("code"), a.Value)
	if err != nil {
		return err
	}
	if err := put(g.jar, w, "session", Session{Identity: identity, ID: rand.Text()}, time.Now().Add(g.options.SessionLife)); err != nil {
		return err
	}
	slog.Info("logged in", "user", identity.Name)
	http.Redirect(w, r, g.public.String()+"/"+strings.TrimPrefix(a.Value.Back, "/"), http.StatusFound)
	return nil
}

func (g *Gate) redeem(ctx context.Context, code string, a attempt) (Identity, error) {
	ctx = oidc.ClientContext(ctx, g.client)
	provider, config, err := g.connect(ctx)
	if err != nil {
		return Identity{}, err
	}
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return Identity{}, fmt.Errorf("the provider refuses the code: %.100s", refusal.ErrorCode)
	} else if err != nil {
		return Identity{}, errors.New("the provider cannot be reached")
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: g.options.ClientID}).Verify(ctx, raw)
	if err != nil {
		return Identity{}, fmt.Errorf("the provider's token is not valid: %.200s", err.Error())
	}
	var claims map[string]json.RawMessage
	if token.Nonce != a.Nonce || token.Claims(&claims) != nil {
		return Identity{}, errors.New("the provider's token is of another login")
	}
	return g.options.Claims.identify(claims)
}

// SessionOf returns the request's, if it has one that stands.
func (g *Gate) SessionOf(r *http.Request) (Session, bool) {
	found, ok := get[Session](g.jar, r, "session")
	found.Value.Expires = found.Expires
	// Even someone who has the key must not get a name outside the prefix.
	isForeign := func(name string) bool { return !strings.HasPrefix(name, g.options.Claims.Prefix) }
	return found.Value, ok && g.Stands(found.Value) && !isForeign(found.Value.Name) && !slices.ContainsFunc(found.Value.Groups, isForeign)
}

// Stands reports whether a session has neither expired nor been ended at this replica.
func (g *Gate) Stands(s Session) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, hasEnded := g.ended[s.ID]
	return s.Name != "" && !hasEnded && time.Now().Before(s.Expires)
}

// End logs the browser out.
func (g *Gate) End(w http.ResponseWriter, s Session) {
	g.jar.remove(w, "session")
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.ended, func(_ string, expires time.Time) bool { return time.Now().After(expires) })
	g.ended[s.ID] = s.Expires
}
