package sources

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

// meter holds one poll to its limits, by ending its context.
type meter struct {
	limit int64
	read  atomic.Int64
	abort context.CancelCauseFunc
}

type meterKey struct{}

func metered(ctx context.Context, options Options) (context.Context, func()) {
	ctx, stop := context.WithTimeoutCause(ctx, options.Timeout, errStalled)
	ctx, abort := context.WithCancelCause(ctx)
	return context.WithValue(ctx, meterKey{}, &meter{limit: options.MaxDownload, abort: abort}), stop
}

func meterOf(ctx context.Context) *meter {
	return ctx.Value(meterKey{}).(*meter) // All requests are made within Source.converse.
}

// waiting notes that the server is awaited, until the result is called.
func (m *meter) waiting() (done func() bool) {
	return time.AfterFunc(maxStall, func() { m.abort(errStalled) }).Stop
}

// download is a stream from the server.
type download struct {
	io.ReadCloser
	meter *meter
}

func (d download) Read(p []byte) (int, error) {
	defer d.meter.waiting()()
	n, err := d.ReadCloser.Read(p)
	if d.meter.read.Add(int64(n)) > d.meter.limit {
		err = fmt.Errorf("the download is larger than the limit of %d MiB", d.meter.limit>>20)
		d.meter.abort(err)
	}
	return n, err
}

// readAtMost reads a stream whose content is needed whole.
func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return content, err
}
