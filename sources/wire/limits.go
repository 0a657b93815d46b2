package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// maxStall is how long a server may say nothing. Git sends a sign of life every
// few seconds while it packs.
const maxStall = 30 * time.Second

var errStalled = errors.New("the server did not answer in time")

// Meter holds one poll to its limits, by ending its context.
type Meter struct {
	limit int64
	read  atomic.Int64
	abort context.CancelCauseFunc
}

type meterKey struct{}

func metered(ctx context.Context, options Options) (context.Context, func()) {
	ctx, stop := context.WithTimeoutCause(ctx, options.Timeout, errStalled)
	ctx, abort := context.WithCancelCause(ctx)
	return context.WithValue(ctx, meterKey{}, &Meter{limit: options.MaxDownload, abort: abort}), stop
}

// MeterOf returns that of a conversation.
func MeterOf(ctx context.Context) *Meter {
	return ctx.Value(meterKey{}).(*Meter) // All requests are made within Endpoint.Converse.
}

// Waiting notes that the server is awaited, until the result is called.
func (m *Meter) Waiting() (done func() bool) {
	return time.AfterFunc(maxStall, func() { m.abort(errStalled) }).Stop
}

// Download returns a stream from the server that counts against the limits.
func (m *Meter) Download(stream io.ReadCloser) io.ReadCloser { return download{stream, m} }

// download is a stream from the server.
type download struct {
	io.ReadCloser
	meter *Meter
}

func (d download) Read(p []byte) (int, error) {
	defer d.meter.Waiting()()
	n, err := d.ReadCloser.Read(p)
	if d.meter.read.Add(int64(n)) > d.meter.limit {
		err = fmt.Errorf("the download is larger than the limit of %d MiB", d.meter.limit>>20)
		d.meter.abort(err)
	}
	return n, err
}

// ReadAtMost reads a stream whose content is needed whole.
func ReadAtMost(r io.Reader, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return content, err
}
