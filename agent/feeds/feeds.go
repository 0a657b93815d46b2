// Package feeds runs every source that an agent polls or has pinned, and keeps
// each one's cache for as long as that is in use.
package feeds

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Key is a feed, or one commit of it.
type Key struct {
	units.Feed
	Pin string
}

func (k Key) folder() string { return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", k))) }

// Poll polls a source once. It returns the time until the next, and whether it could be read.
type Poll func(context.Context, *sources.Source) (interval time.Duration, ok bool)

// Feeds is safe for concurrent use.
type Feeds struct {
	// ctx outlives any one caller, as a snapshot's submodules do.
	ctx     context.Context
	dir     string
	open    func(key Key, cacheDir string) *sources.Source
	running sync.WaitGroup

	mu    sync.Mutex
	feeds map[Key]*feed
}

type feed struct {
	// ctx ends with the last use, and closed once the cache is free.
	ctx    context.Context
	stop   context.CancelFunc
	closed chan struct{}
	polls  chan struct{}

	// These are for a pin. The result is set when fetched is closed.
	users    int
	fetched  chan struct{}
	snapshot sources.Snapshot
	err      error
}

// New returns Feeds that run until ctx ends, with their caches in dir.
func New(ctx context.Context, dir string, open func(key Key, cacheDir string) *sources.Source) *Feeds {
	return &Feeds{ctx: ctx, dir: dir, open: open, feeds: map[Key]*feed{}}
}

// Wait returns when all sources are closed. Their caches stay for the next start.
func (f *Feeds) Wait() { f.running.Wait() }

// start runs use on a new source. The caller holds the lock.
func (f *Feeds) start(key Key, use func(*feed, *sources.Source)) *feed {
	before := f.feeds[key]
	next := &feed{closed: make(chan struct{}), polls: make(chan struct{}, 1), fetched: make(chan struct{})}
	next.ctx, next.stop = context.WithCancel(f.ctx)
	f.feeds[key] = next
	f.running.Go(func() {
		if before != nil {
			<-before.closed
		}
		source := f.open(key, filepath.Join(f.dir, key.folder()))
		use(next, source)
		source.Close()
		f.mu.Lock()
		if f.feeds[key] == next {
			delete(f.feeds, key)
		}
		f.mu.Unlock()
		close(next.closed)
		f.Tidy()
	})
	return next
}

// Follow calls poll at the interval that it returns, and on request, until Unfollow.
func (f *Feeds) Follow(key units.Feed, poll Poll) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.start(Key{Feed: key}, func(self *feed, source *sources.Source) {
		for failures := 0; self.ctx.Err() == nil; {
			delay, ok := poll(self.ctx, source)
			if ok {
				failures = 0
			} else {
				// A blip should not cost a whole interval.
				delay = min(delay, time.Second<<min(failures, 10))
				failures++
			}
			select {
			case <-time.After(wait.Jitter(delay*9/10, 0.2)):
			case <-self.polls:
			case <-self.ctx.Done():
			}
		}
	})
}

// Unfollow ends the polls of a feed, and removes its cache.
func (f *Feeds) Unfollow(key units.Feed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if followed := f.feeds[Key{Feed: key}]; followed != nil {
		followed.stop()
	}
}

// PollNow asks for a poll of the feeds that match. Requests that come during a poll collapse into the next.
func (f *Feeds) PollNow(match func(units.Feed) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key, followed := range f.feeds {
		if !match(key.Feed) {
			continue
		}
		select {
		case followed.polls <- struct{}{}:
		default:
		}
	}
}

// At returns one commit of a feed, which can be read until release is called, whatever
// the error. All who ask for it meanwhile share one fetch.
func (f *Feeds) At(ctx context.Context, key Key) (snapshot sources.Snapshot, release func(), err error) {
	f.mu.Lock()
	pinned := f.feeds[key]
	if pinned == nil || pinned.users == 0 {
		pinned = f.start(key, func(self *feed, source *sources.Source) {
			self.snapshot, self.err = source.Poll(self.ctx)
			close(self.fetched)
			<-self.ctx.Done()
		})
	}
	pinned.users++
	f.mu.Unlock()
	release = func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		pinned.users--
		if pinned.users == 0 {
			pinned.stop()
		}
	}
	select {
	case <-pinned.fetched:
		return pinned.snapshot, release, pinned.err
	case <-ctx.Done():
		return sources.Snapshot{}, release, ctx.Err()
	}
}

// Tidy removes the caches that nothing uses, also those of earlier processes. What
// cannot be removed now is tried again the next time.
func (f *Feeds) Tidy() {
	for _, unused := range f.setAside() {
		_ = os.RemoveAll(unused) // What stays only takes room.
	}
}

// setAside renames the unused caches, so that removing them holds nothing up.
func (f *Feeds) setAside() (unused []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return nil
	}
	used := map[string]bool{}
	for key := range f.feeds {
		used[key.folder()] = true
	}
	folders, _ := os.ReadDir(f.dir) // Without the folder there is nothing to tidy.
	for _, folder := range folders {
		aside := filepath.Join(f.dir, "unused-"+rand.Text())
		if !used[folder.Name()] && os.Rename(filepath.Join(f.dir, folder.Name()), aside) == nil {
			unused = append(unused, aside)
		}
	}
	return unused
}
