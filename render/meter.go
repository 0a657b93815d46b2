package render

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"time"

	"github.com/holdfast-gitops/holdfast/render/worker"
)

// readingTime bounds how long a render goes on reading. Patterns can make each name slow.
const readingTime = 10 * time.Minute

// nameCost is about what it takes to remember that a name was looked at, beside the name itself.
const nameCost = 64

// meter bounds all that a render takes in. A few kilobytes of git can hold a billion files, each a copy of the last.
type meter struct {
	ctx      context.Context
	deadline time.Time
	used     int
	workers  *worker.Client
	// err is set for good once a limit is passed.
	err error
}

func newMeter(ctx context.Context, workers *worker.Client) *meter {
	return &meter{ctx: ctx, deadline: time.Now().Add(readingTime), workers: workers}
}

// newLooseMeter is for reading again what a render has read.
func newLooseMeter(ctx context.Context) *meter {
	return newMeter(ctx, &worker.Client{Limits: worker.LargeLimits("")})
}

func (m *meter) take(bytes int) error {
	switch m.used += bytes; {
	case m.err != nil:
	case m.used > m.workers.Size:
		m.err = fmt.Errorf("in files and their names, the unit reads %w", m.workers.PassSize())
	case time.Now().After(m.deadline):
		m.err = fmt.Errorf("reading the unit takes longer than the limit of %s", readingTime)
	default:
		m.err = m.ctx.Err()
	}
	return m.err
}

// metered is a Tree whose reads count.
type metered struct {
	tree  Tree
	meter *meter
}

func (t metered) Stat(name string) (fs.FileMode, string, error) {
	if err := t.meter.take(len(name) + nameCost); err != nil {
		return 0, "", err
	}
	return t.tree.Stat(name)
}

func (t metered) List(name string) ([]string, error) {
	names, err := t.tree.List(name)
	return names, cmp.Or(t.meter.take(len(names)*nameCost), err)
}

func (t metered) Read(name string) ([]byte, error) {
	if t.meter.err != nil {
		return nil, t.meter.err
	}
	content, err := t.tree.Read(name)
	if err := cmp.Or(err, t.meter.take(len(content))); err != nil {
		return nil, err
	}
	return content, nil
}

// Count holds what a render has taken in from elsewhere than a tree to the same limit.
func (j *Job) Count(content []byte) error { return j.meter.take(len(content)) }
