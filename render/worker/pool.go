package worker

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-gitops/holdfast/internal/isolate"
)

// slowBuild is how long a build may take before its next run counts as slow.
const slowBuild = 5 * time.Second

// largeTurn bounds a tenant's large render, for which all other large ones wait.
const largeTurn = 5 * time.Minute

// buildsOfTenant is how many one tenant runs at once. A Pool always has a worker more.
const buildsOfTenant = 2

// Pool shares worker processes among renders. It is safe for concurrent use.
type Pool struct {
	children *isolate.Pool
	// slots are for the builds of small renders. slowSlots has one fewer, so that slow builds always leave a worker to the others.
	slots, slowSlots *semaphore.Weighted
	// large is held for the whole of a large render.
	large *semaphore.Weighted

	mu      sync.Mutex
	tenants map[string]*share
}

// share is what one tenant may have of a Pool at once. So it has one place in each queue, however many its units are.
type share struct {
	builds, slowBuilds, large *semaphore.Weighted
	// slow has the builds whose last run was. The Pool's lock guards it.
	slow map[string]bool
}

func newShare(builds int) *share {
	return &share{builds: semaphore.NewWeighted(int64(builds)), slowBuilds: semaphore.NewWeighted(int64(builds - 1)), large: semaphore.NewWeighted(1), slow: map[string]bool{}}
}

// NewPool returns a Pool without children.
func NewPool() *Pool {
	// The platform has at least two, so that one endless build does not stop all others.
	ofPlatform := min(max(runtime.GOMAXPROCS(0), 2), 4)
	workers := max(ofPlatform, buildsOfTenant+1)
	return &Pool{
		children: isolate.NewPool(workers + 1), large: semaphore.NewWeighted(1),
		slots: semaphore.NewWeighted(int64(workers)), slowSlots: semaphore.NewWeighted(int64(ofPlatform - 1)),
		tenants: map[string]*share{"": newShare(ofPlatform)},
	}
}

// Close ends the idle children.
func (p *Pool) Close() { p.children.Close() }

// Do runs a render with the small limits, and again with the large ones if it has passed those. tenant is empty for the platform.
func (p *Pool) Do(ctx context.Context, tenant string, render func(context.Context, *Client) error) error {
	own := p.shareOf(tenant)
	small := &Client{pool: p, share: own, Limits: smallLimits(tenant)}
	if err := render(ctx, small); !small.isOutgrown {
		return err
	}
	release, err := acquire(ctx, own.large, p.large)
	if err != nil {
		return err
	}
	defer release()
	if tenant != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, largeTurn, fmt.Errorf("%w of %s", isolate.ErrTime, largeTurn))
		defer cancel()
	}
	return render(ctx, &Client{pool: p, isLarge: true, Limits: LargeLimits(tenant)})
}

func (p *Pool) shareOf(tenant string) *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tenants[tenant] == nil {
		p.tenants[tenant] = newShare(buildsOfTenant)
	}
	return p.tenants[tenant]
}

// enter waits for a worker, and notes on leaving whether the build was slow.
func (p *Pool) enter(ctx context.Context, own *share, build string) (leave func(), err error) {
	needed := []*semaphore.Weighted{own.builds, p.slots}
	p.mu.Lock()
	if own.slow[build] {
		needed = slices.Insert(needed, 0, own.slowBuilds, p.slowSlots)
	}
	p.mu.Unlock()
	release, err := acquire(ctx, needed...)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if time.Since(began) > slowBuild {
			own.slow[build] = true
		} else if ctx.Err() == nil {
			delete(own.slow, build)
		}
		release()
	}, nil
}

// acquire takes one of each, in order.
func acquire(ctx context.Context, needed ...*semaphore.Weighted) (release func(), err error) {
	var taken []*semaphore.Weighted
	release = func() {
		for _, s := range taken {
			s.Release(1)
		}
	}
	for _, s := range needed {
		if err := s.Acquire(ctx, 1); err != nil {
			release()
			return nil, fmt.Errorf("%w: %w", ErrAborted, err)
		}
		taken = append(taken, s)
	}
	return release, nil
}
