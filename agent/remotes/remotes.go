// Package remotes fetches what renders need from outside their repository, and
// lets all that need the same thing share one fetch.
package remotes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// unusedLife is how long a remote that nothing asks for stays in memory and on disk.
const unusedLife = 24 * time.Hour

// Key is a remote with the means to reach it. Units with other means share nothing.
type Key struct {
	render.Remote
	config.Access
}

// Equip gives a source's options the credentials and the signers that an Access names.
type Equip func(*sources.Options, config.Access)

// Pool is safe for concurrent use.
type Pool struct {
	// ctx outlives any one render, as fetches and their submodules do.
	ctx     context.Context
	stop    context.CancelFunc
	dir     string
	equip   Equip
	running sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	// using is held for each use of the source.
	using  sync.Mutex
	source *sources.Source
	// fetching is closed when the fetch under way ends.
	fetching chan struct{}
	good     render.Fetched
	err      error
	// began is when the last fetch did.
	began, used time.Time
}

// New returns a Pool whose cache is dir. Without equip, it reads no Secret and checks no signature.
func New(ctx context.Context, dir string, equip Equip) *Pool {
	ctx, stop := context.WithCancel(ctx)
	return &Pool{ctx: ctx, stop: stop, dir: dir, equip: equip, entries: map[string]*entry{}}
}

// Fetch returns a remote as it was at some time after since. With an error it
// also returns the last that was fetched, if any.
func (p *Pool) Fetch(ctx context.Context, key Key, since time.Time) (render.Fetched, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.entry(key)
	for waited := false; e.began.Before(since) || e.fetching != nil || e.err != nil && !waited; waited = true {
		if e.fetching == nil {
			p.start(e)
		}
		fetching := e.fetching
		p.mu.Unlock()
		select {
		case <-fetching:
		case <-ctx.Done():
		}
		if p.mu.Lock(); ctx.Err() != nil {
			return e.good, ctx.Err()
		} else if e.err != nil {
			break
		}
	}
	return e.good, e.err
}

func (p *Pool) start(e *entry) {
	e.began, e.fetching = time.Now(), make(chan struct{})
	p.running.Go(func() {
		e.using.Lock()
		snapshot, err := e.source.Poll(p.ctx)
		e.using.Unlock()
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.err = err; err == nil {
			e.good = render.Fetched{Tree: snapshot.Tree, Revision: snapshot.Revision, Version: snapshot.Version}
		}
		close(e.fetching)
		e.fetching = nil
	})
}

// History returns the commits that a git remote's ref contains, as it was last fetched.
func (p *Pool) History(ctx context.Context, key Key) ([]string, error) {
	p.mu.Lock()
	e := p.entry(key)
	p.mu.Unlock()
	e.using.Lock()
	defer e.using.Unlock()
	return e.source.History(ctx)
}

func (p *Pool) entry(key Key) *entry {
	name := fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%#v", key)))
	if p.entries[name] == nil {
		p.evict()
		options := sources.Options{URL: key.URL, Ref: key.Ref, Chart: key.Chart, Registry: sources.Registry(key.Registry), Ambient: key.IsAmbient, CacheDir: filepath.Join(p.dir, name)}
		if key.Kind != "git" {
			options.Kind = sources.Kind(key.Kind)
		}
		if _, notExact := semver.StrictNewVersion(strings.TrimPrefix(key.Ref, "v")); key.IsArtifact && key.Ref != "" && notExact != nil {
			options.Ref = "semver:" + key.Ref
		}
		if p.equip != nil {
			p.equip(&options, key.Access)
		}
		p.entries[name] = &entry{source: sources.New(options)}
	}
	p.entries[name].used = time.Now()
	return p.entries[name]
}

// evict also drops what earlier processes have left.
func (p *Pool) evict() {
	for name, e := range p.entries {
		if time.Since(e.used) > unusedLife && e.fetching == nil {
			e.source.Close()
			delete(p.entries, name)
		}
	}
	folders, _ := os.ReadDir(p.dir) // Without the folder there is nothing to tidy.
	for _, folder := range folders {
		if info, err := folder.Info(); err == nil && p.entries[folder.Name()] == nil && time.Since(info.ModTime()) > unusedLife {
			_ = os.RemoveAll(filepath.Join(p.dir, folder.Name())) // It is tried again with the next new remote.
		}
	}
}

// Close ends all fetches. No Fetch may be running.
func (p *Pool) Close() {
	p.stop()
	p.running.Wait()
	for _, e := range p.entries {
		e.source.Close()
	}
}
