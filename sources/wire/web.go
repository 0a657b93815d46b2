package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/redact"
)

const maxRedirects = 10

// Web makes an Endpoint's HTTP requests. It is the one place that decides who sees
// its credentials: the origin of the Endpoint's own URL, and nobody else.
type Web struct {
	origin      address.Address
	credentials Credentials
	// own presents the client certificate, and foreign does not.
	own, foreign *http.Transport
	app          *githubApp
	// Tokens are those that a registry has handed out.
	Tokens  auth.Cache
	secrets redact.Values
}

func newWeb(origin address.Address, credentials Credentials) (*Web, error) {
	w := &Web{origin: origin, credentials: credentials, Tokens: auth.NewCache(), secrets: redact.Values{}}
	// A user without a password is a token.
	w.secrets.Add(cmp.Or(credentials.Get(KeyPassword), credentials.Get(KeyUsername)))
	w.secrets.Add(credentials.Get(KeyToken))
	var errs [3]error
	w.own, errs[0] = newTransport(credentials)
	w.foreign, errs[1] = newTransport(credentials.Trust())
	if credentials.Has(keyApp) || credentials.Has(keyAppClient) {
		w.app, errs[2] = newGitHubApp(w)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return w, nil
}

func newTransport(credentials Credentials) (*http.Transport, error) {
	config, err := credentials.tls()
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		TLSClientConfig: config, IdleConnTimeout: 90 * time.Second, TLSHandshakeTimeout: 2 * maxStall,
	}, err
}

func originOf(u *url.URL) address.Address { return address.Address{Scheme: u.Scheme, Host: u.Host} }

// Credentials returns those in use.
func (w *Web) Credentials() Credentials { return w.credentials }

// IsOwn reports whether a URL may get them.
func (w *Web) IsOwn(u *url.URL) bool {
	to := originOf(u)
	if w.origin.Scheme == address.OCI && (u.Scheme == address.HTTPS || to.IsLoopback()) {
		to.Scheme = address.OCI
	}
	return w.origin.SameOrigin(to)
}

// RoundTrip holds a request to its poll's limits.
func (w *Web) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, m := w.foreign, MeterOf(request.Context())
	if w.IsOwn(request.URL) {
		transport = w.own
	}
	defer m.Waiting()()
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode == http.StatusServiceUnavailable {
		return nil, cmp.Or(reply.Body.Close(), error(refusalIn(reply)))
	}
	reply.Body = download{reply.Body, m}
	return reply, nil
}

// Client follows redirects, and takes no credentials along to another origin.
func (w *Web) Client() *http.Client {
	return &http.Client{Transport: w, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// Go would keep it for a subdomain or another port, and drop it for another spelling.
		if next.Header.Del("Authorization"); originOf(next.URL).SameOrigin(originOf(via[0].URL)) {
			next.Header["Authorization"] = via[0].Header["Authorization"]
		}
		next.Header.Del("Referer")
		switch {
		case len(via) > maxRedirects:
			return errors.New("it redirects too often")
		case via[len(via)-1].URL.Scheme == address.HTTPS && next.URL.Scheme != address.HTTPS:
			return errors.New("it redirects from https to http")
		default:
			return nil
		}
	}}
}

// AsStored asks for a file's very bytes. Some servers call a .tgz's own compression its Content-Encoding, which Go would undo.
func AsStored() http.Header { return http.Header{"Accept-Encoding": {"identity"}} }

// Do returns a reply with the status 200 or 304.
func (w *Web) Do(ctx context.Context, method string, to *url.URL, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), body)
	if err != nil {
		return nil, err
	}
	if request.Header = header; w.IsOwn(to) {
		if err := w.authorize(request); err != nil {
			return nil, err
		}
	}
	reply, err := w.Client().Do(request)
	if err != nil || reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusNotModified {
		return reply, err
	}
	_ = reply.Body.Close()
	refusal := refusalIn(reply)
	if final := reply.Request.URL; !w.IsOwn(final) {
		refusal.elsewhere = final.Scheme + "://" + final.Host
	} else if w.app != nil && refusal.code == http.StatusUnauthorized {
		w.app.forget()
	}
	return nil, refusal
}

func (w *Web) authorize(request *http.Request) error {
	switch c := w.credentials; {
	case w.app != nil:
		token, err := w.app.token(request.Context())
		if err != nil {
			return fmt.Errorf("cannot get a token for the GitHub App: %w", Explain(err))
		}
		request.SetBasicAuth("x-access-token", token)
	case c.Has(KeyToken):
		request.Header.Set("Authorization", "Bearer "+c.Get(KeyToken))
	case c.Has(KeyUsername) || c.Has(KeyPassword) && !c.Has(KeyIdentity):
		request.SetBasicAuth(c.Get(KeyUsername), c.Get(KeyPassword))
	}
	return nil
}

// mask is for the few texts that a server writes.
func (w *Web) mask(err error) error {
	if w == nil {
		return err
	}
	return w.secrets.Error(err)
}

func (w *Web) close() {
	if w != nil {
		w.own.CloseIdleConnections()
		w.foreign.CloseIdleConnections()
	}
}
