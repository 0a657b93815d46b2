// Package wire is what all kinds of source share: credentials, limits, HTTP, and errors that are safe to print.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/cloud"
)

// Options are those of package sources that say how a server is reached.
type Options struct {
	URL         string
	Credentials func(context.Context) (Credentials, error)
	Provider    string
	Ambient     bool
	CacheDir    string
	Timeout     time.Duration
	MaxDownload int64
}

// Endpoint is one URL. It is not safe for concurrent use.
type Endpoint struct {
	Options
	Address address.Address
	// Invalid says what is wrong with the URL, if anything.
	Invalid error
	// Web is set during a conversation.
	Web *Web
	// refusal is repeated without a request until the server's Retry-After.
	refusal *statusError
}

// NewEndpoint makes no request.
func NewEndpoint(options Options) *Endpoint {
	e := &Endpoint{Options: options}
	e.Address, e.Invalid = address.Parse(options.URL)
	return e
}

// Converse runs one exchange with the remote under the limits, and is the one
// way out for its errors.
func (e *Endpoint) Converse(ctx context.Context, exchange func(context.Context) error) error {
	if e.Invalid != nil {
		return e.Invalid
	}
	if e.refusal != nil && time.Now().Before(e.refusal.retryAt) {
		return e.refusal
	}
	ctx, stop := metered(ctx, e.Options)
	defer stop()
	err := e.connect(ctx)
	if err == nil {
		err = exchange(ctx)
	}
	if err == nil {
		return nil
	}
	err = Explain(cmp.Or(context.Cause(ctx), err))
	e.refusal, _ = errors.AsType[*statusError](err)
	return e.Web.mask(err)
}

// connect takes up the current credentials.
func (e *Endpoint) connect(ctx context.Context) (err error) {
	credentials := credentialsIn(e.Address)
	if e.Credentials != nil {
		given, err := e.Credentials(ctx)
		if err != nil {
			return err
		}
		credentials = given.over(credentials)
	}
	if e.Provider != "" && !credentials.nameSomeone() {
		if credentials, err = e.withCloudIdentity(ctx, credentials); err != nil {
			return err
		}
	}
	if e.Web == nil || !e.Web.credentials.equal(credentials) {
		e.Web.close()
		e.Web, err = newWeb(e.Address, credentials)
	}
	return err
}

func (e *Endpoint) withCloudIdentity(ctx context.Context, given Credentials) (Credentials, error) {
	if err := cloud.Check(e.Provider, e.Address); err != nil {
		return given, err
	}
	web, err := newWeb(e.Address, given)
	if err != nil {
		return given, err
	}
	defer web.close()
	login, err := cloud.LogIn(ctx, e.Provider, e.Address, web.Client())
	if err != nil {
		return given, AccessError(fmt.Sprintf("the pod's identity at %s cannot be used: %v", e.Provider, Explain(err)))
	}
	return Credentials{&map[string]string{KeyUsername: login.Username, KeyPassword: login.Password, KeyToken: login.Token}}.over(given), nil
}

// Close ends the idle connections.
func (e *Endpoint) Close() { e.Web.close() }

// String returns the URL without credentials.
func (e *Endpoint) String() string { return address.Redact(e.URL) }
