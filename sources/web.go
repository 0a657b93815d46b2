package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"golang.org/x/net/http/httpproxy"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/holdfast-gitops/holdfast/internal/below/address"
	"github.com/holdfast-gitops/holdfast/internal/below/redact"
)

const maxRedirects = 10

// web makes a Source's HTTP requests. It is the one place that decides who sees
// its credentials: the origin of the Source's own URL, and nobody else.
type web struct {
	origin      address.Address
	credentials Credentials
	// own presents the client certificate, and foreign does not.
	own, foreign *http.Transport
	app          *ghinstallation.Transport
	tokens       auth.Cache
	secrets      redact.Values
}

func newWeb(origin address.Address, credentials Credentials) (*web, error) {
	w := &web{origin: origin, credentials: credentials, tokens: auth.NewCache(), secrets: redact.Values{}}
	// A user without a password is a token.
	w.secrets.Add(cmp.Or(credentials.get(keyPassword), credentials.get(keyUsername)))
	w.secrets.Add(credentials.get(keyToken))
	var errs [3]error
	w.own, errs[0] = newTransport(credentials)
	w.foreign, errs[1] = newTransport(credentials.trust())
	if credentials.has(keyApp) {
		w.app, errs[2] = w.newApp()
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

func (w *web) newApp() (*ghinstallation.Transport, error) {
	id, idErr := strconv.ParseInt(w.credentials.get(keyApp), 10, 64)
	installation, installationErr := strconv.ParseInt(w.credentials.get(keyInstallation), 10, 64)
	app, err := ghinstallation.New(w, id, installation, []byte(w.credentials.get(keyAppKey)))
	if cmp.Or(idErr, installationErr, err) != nil {
		return nil, fmt.Errorf("%s and %s must be numbers, and %s a PEM key", keyApp, keyInstallation, keyAppKey)
	}
	if !strings.EqualFold(w.origin.Host, "github.com") {
		app.BaseURL = w.origin.Scheme + "://" + w.origin.Host + "/api/v3"
	}
	app.BaseURL = cmp.Or(w.credentials.get(keyAppURL), app.BaseURL)
	return app, nil
}

func originOf(u *url.URL) address.Address { return address.Address{Scheme: u.Scheme, Host: u.Host} }

func (w *web) isOwn(u *url.URL) bool {
	to := originOf(u)
	if w.origin.Scheme == address.OCI && (u.Scheme == address.HTTPS || to.IsLoopback()) {
		to.Scheme = address.OCI
	}
	return w.origin.SameOrigin(to)
}

// RoundTrip holds a request to its poll's limits.
func (w *web) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, m := w.foreign, meterOf(request.Context())
	if w.isOwn(request.URL) {
		transport = w.own
	}
	defer m.waiting()()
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

func (w *web) client() *http.Client {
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

// do returns a reply with the status 200 or 304.
func (w *web) do(ctx context.Context, method string, to *url.URL, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), body)
	if err != nil {
		return nil, err
	}
	if request.Header = header; w.isOwn(to) {
		if err := w.authorize(request); err != nil {
			return nil, err
		}
	}
	reply, err := w.client().Do(request)
	if err != nil || reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusNotModified {
		return reply, err
	}
	_ = reply.Body.Close()
	refusal := refusalIn(reply)
	if final := reply.Request.URL; !w.isOwn(final) {
		refusal.elsewhere = final.Scheme + "://" + final.Host
	} else if w.app != nil && refusal.code == http.StatusUnauthorized {
		w.app, _ = w.newApp() // Its token may have been revoked. The same keys have worked before.
	}
	return nil, refusal
}

func (w *web) authorize(request *http.Request) error {
	switch c := w.credentials; {
	case w.app != nil:
		token, err := w.app.Token(request.Context())
		if refused, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && refused.Response != nil {
			_ = refused.Response.Body.Close()
			err = refusalIn(refused.Response)
		}
		if err != nil {
			return fmt.Errorf("cannot get a token for the GitHub App: %w", explain(err))
		}
		request.SetBasicAuth("x-access-token", token)
	case c.has(keyToken):
		request.Header.Set("Authorization", "Bearer "+c.get(keyToken))
	case c.has(keyUsername) || c.has(keyPassword) && !c.has(keyIdentity):
		request.SetBasicAuth(c.get(keyUsername), c.get(keyPassword))
	}
	return nil
}

// mask is for the few texts that a server writes.
func (w *web) mask(err error) error {
	if w == nil {
		return err
	}
	return w.secrets.Error(err)
}

func (w *web) close() {
	if w != nil {
		w.own.CloseIdleConnections()
		w.foreign.CloseIdleConnections()
	}
}
