package git

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// gitAgent begins with "git/", by which some hosts tell a client from a browser.
const gitAgent = "git/holdfast"

// httpLink is git's smart HTTP protocol.
type httpLink struct {
	web     *wire.Web
	base    *url.URL
	service string
}

func (l *httpLink) advertise(ctx context.Context) (io.ReadCloser, error) {
	header := l.header()
	header.Set("Cache-Control", "no-cache")
	to := l.base.JoinPath("info/refs")
	to.RawQuery = strings.TrimPrefix(to.RawQuery+"&service="+l.service, "&")
	reply, err := l.web.Do(ctx, http.MethodGet, to, header, nil) //nolint:bodyclose // The caller does.
	if err != nil {
		return nil, err
	}
	// The fetch goes where a redirect has led.
	if reply.Request.Response != nil {
		l.base = reply.Request.URL.JoinPath("../..")
		l.base.RawQuery = ""
	}
	return drained{reply.Body}, nil
}

func (l *httpLink) header() http.Header {
	header := http.Header{"User-Agent": {gitAgent}}
	if l.service == uploadPack {
		header.Set("Git-Protocol", askForV2)
	}
	return header
}

func (l *httpLink) ask(ctx context.Context, request []byte) (io.ReadCloser, error) {
	return l.exchange(ctx, request)
}

func (l *httpLink) exchange(ctx context.Context, request []byte) (io.ReadCloser, error) {
	header := l.header()
	header.Set("Content-Type", "application/x-"+l.service+"-request")
	header.Set("Accept", "application/x-"+l.service+"-result")
	// A server that has answered in version 0 must not take this request for one of version 2.
	if !isCommand(request) {
		header.Del("Git-Protocol")
	}
	reply, err := l.web.Do(ctx, http.MethodPost, l.base.JoinPath(l.service), header, bytes.NewReader(request)) //nolint:bodyclose // The caller does.
	if err != nil {
		return nil, err
	}
	return drained{reply.Body}, nil
}

func (*httpLink) close() {}

// drained reads a body's last bytes, so that its connection serves again.
type drained struct{ io.ReadCloser }

func (d drained) Close() error {
	_, _ = io.CopyN(io.Discard, d, 64)
	return d.ReadCloser.Close()
}
