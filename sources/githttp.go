package sources

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// gitAgent begins with "git/", by which some hosts tell a client from a browser.
const gitAgent = "git/holdfast"

// httpLink is git's smart HTTP protocol.
type httpLink struct {
	web     *web
	base    *url.URL
	service string
}

func (l *httpLink) advertise(ctx context.Context) (io.ReadCloser, error) {
	to := l.base.JoinPath("info/refs")
	to.RawQuery = strings.TrimPrefix(to.RawQuery+"&service="+l.service, "&")
	reply, err := l.web.do(ctx, http.MethodGet, to, http.Header{"User-Agent": {gitAgent}, "Cache-Control": {"no-cache"}}, nil) //nolint:bodyclose // The caller does.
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

func (l *httpLink) exchange(ctx context.Context, request []byte) (io.ReadCloser, error) {
	header := http.Header{"User-Agent": {gitAgent}, "Content-Type": {"application/x-" + l.service + "-request"}, "Accept": {"application/x-" + l.service + "-result"}}
	reply, err := l.web.do(ctx, http.MethodPost, l.base.JoinPath(l.service), header, bytes.NewReader(request)) //nolint:bodyclose // The caller does.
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
