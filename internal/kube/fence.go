package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

// finishTimeout is how long a write may go on after the process was told to stop.
const finishTimeout = 10 * time.Second

// ErrFenced is the error of a write that was not sent.
var ErrFenced = errors.New("this replica no longer holds the Lease")

// Fence returns a config whose writes are sent only while allowed says so. Once
// stopping is closed, a write that has been sent still gets its reply.
func Fence(config *rest.Config, allowed func() bool, stopping <-chan struct{}) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &fence{next, allowed, stopping} })
	return config
}

type fence struct {
	next     http.RoundTripper
	allowed  func() bool
	stopping <-chan struct{}
}

func (f *fence) RoundTrip(request *http.Request) (*http.Response, error) {
	switch err := request.Context().Err(); {
	case request.Method == http.MethodGet:
		return f.next.RoundTrip(request)
	case err != nil:
		return nil, err
	case !f.allowed():
		return nil, ErrFenced
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(request.Context()))
	unwatch := context.AfterFunc(request.Context(), func() {
		select {
		case <-f.stopping:
			time.AfterFunc(finishTimeout, func() { cancel(nil) })
		default:
			cancel(context.Cause(request.Context()))
		}
	})
	end := func() { unwatch(); cancel(nil) }
	reply, err := f.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		end()
		return nil, err
	}
	reply.Body = endingBody{reply.Body, end}
	return reply, nil
}

type endingBody struct {
	io.ReadCloser
	end func()
}

func (b endingBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}
