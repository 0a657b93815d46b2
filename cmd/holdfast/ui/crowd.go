package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/ui/login"
)

// Requests a second that one replica makes of the API server: to keep pages up to date, and for what people click on.
// Either may burst to twice that.
const (
	backgroundRate = 50
	clickRate      = 50
)

const (
	// Each person may make personRate requests a second, and have personOpen at once, which is mostly streams.
	personRate  = 20
	personBurst = 100
	personOpen  = 30
	// rightsLife is how long a person's right to see all units is relied on, and idleLife how long a person without a page is kept.
	rightsLife = 30 * time.Second
	idleLife   = 30 * time.Second
	// ownPace is the least time between two readings of a team's records, which RBAC does not let it watch.
	ownPace = 2 * time.Second
	// ownAtOnce lets each such reading end in its time, however many wait.
	ownAtOnce = 4
)

var (
	errTooMany   = errors.New("you have made too many requests; wait a moment")
	errAsItself  = errors.New("the page makes no request as its own account")
	errNoWatcher = errors.New("nobody who may see all units is here")
)

// crowd is the people who have a page open. All who may see every record share one watch, which runs as one of them.
type crowd struct {
	Shared
	ctx                context.Context
	setting            setting
	background, clicks *rate.Limiter
	readings           *semaphore.Weighted

	mu     sync.Mutex
	people map[string]*person
	// all is that watch's, and arrivals has a token when it may have someone to run as.
	all      *feed
	arrivals chan struct{}
}

// person is one name with one set of groups.
type person struct {
	crowd  *crowd
	client *control.Client
	limit  *rate.Limiter
	own    *feed
	// judged is closed once it is known which feed the person gets.
	judged chan struct{}

	// The crowd's lock guards these.
	open         int
	left         time.Time
	seesAllUntil time.Time
}

func newCrowd(ctx context.Context, s Shared) *crowd {
	c := &crowd{
		Shared: s, ctx: ctx, setting: setting{HasFleet: s.Fleet != nil, Server: s.Gate.Host()}, people: map[string]*person{}, arrivals: make(chan struct{}, 1),
		readings: semaphore.NewWeighted(ownAtOnce), background: rate.NewLimiter(backgroundRate, 2*backgroundRate), clicks: rate.NewLimiter(clickRate, 2*clickRate),
	}
	c.all = c.unreadFeed()
	return c
}

func (c *crowd) unreadFeed() *feed {
	return newFeed(c.setting, control.View{Namespace: c.Namespace, Agent: control.Status{Name: c.Agent}, Scope: control.OwnRecords, Heartbeat: control.Unfelt(errUnread)}, errUnread)
}

// enter counts a request in, until leave is called.
func (c *crowd) enter(identity login.Identity) (p *person, leave func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := fmt.Sprintf("%q %q", identity.Name, identity.Groups)
	if p = c.people[key]; p == nil {
		config := rest.CopyConfig(c.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: identity.Name, Groups: identity.Groups}
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return metered{next, c} })
		p = &person{crowd: c, limit: rate.NewLimiter(personRate, personBurst), own: c.unreadFeed(), judged: make(chan struct{})}
		if p.client, err = control.New(config, c.Namespace, c.Agent); err != nil {
			return nil, nil, err
		}
		c.people[key], p.left = p, time.Now()
		go p.follow(inBackground(c.ctx), key)
	}
	if p.open >= personOpen || !p.limit.Allow() {
		return nil, nil, errTooMany
	}
	p.open++
	return p, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		p.open, p.left = p.open-1, time.Now()
	}, nil
}

func (p *person) feed(ctx context.Context) *feed {
	select {
	case <-p.judged:
	case <-ctx.Done():
	}
	p.crowd.mu.Lock()
	defer p.crowd.mu.Unlock()
	if p.seesAll() {
		return p.crowd.all
	}
	return p.own
}

// seesAll needs the crowd's lock.
func (p *person) seesAll() bool { return time.Now().Before(p.seesAllUntil) }

// follow keeps a person's rights and records up to date, until they have gone.
func (p *person) follow(ctx context.Context, key string) {
	judge := sync.OnceFunc(func() { close(p.judged) })
	for asked := (time.Time{}); !p.leavesIfIdle(key); {
		if time.Since(asked) >= rightsLife {
			// Without an answer the right runs out by itself.
			if seesAll, err := p.client.MaySeeAll(ctx); err == nil {
				asked = time.Now()
				p.noteRights(seesAll)
			}
			judge()
		}
		if f := p.feed(ctx); f == p.own && p.crowd.readings.Acquire(ctx, 1) == nil {
			if view, err := p.client.Load(ctx); err == nil {
				f.see(view)
			} else {
				f.lose(err)
			}
			p.crowd.readings.Release(1)
		}
		if !pause(ctx, ownPace) {
			return
		}
	}
}

func (p *person) noteRights(seesAll bool) {
	p.crowd.mu.Lock()
	defer p.crowd.mu.Unlock()
	if p.seesAllUntil = (time.Time{}); seesAll {
		// The next answer may queue behind other requests.
		p.seesAllUntil = time.Now().Add(2 * rightsLife)
		select {
		case p.crowd.arrivals <- struct{}{}:
		default:
		}
	}
}

func (p *person) leavesIfIdle(key string) bool {
	p.crowd.mu.Lock()
	defer p.crowd.mu.Unlock()
	isIdle := p.open == 0 && time.Since(p.left) > idleLife
	if isIdle {
		delete(p.crowd.people, key)
		p.seesAllUntil = time.Time{}
	}
	return isIdle
}

// followAll runs the shared watch.
func (c *crowd) followAll(ctx context.Context) {
	for ctx.Err() == nil {
		p, all := c.watcher()
		if p == nil {
			select {
			case <-c.arrivals:
			case <-ctx.Done():
			}
			continue
		}
		watching, cancel := context.WithCancelCause(ctx)
		go func() {
			for pause(watching, ownPace) {
				if p.feed(watching) != all {
					cancel(errNoWatcher)
				}
			}
		}()
		err := p.client.Watch(watching, control.Watcher{Lost: all.lose, See: func(view control.View) bool {
			if view.Scope == control.AllRecords {
				all.see(view)
			}
			return view.Scope != control.AllRecords
		}})
		cancel(nil)
		if !errors.Is(err, errNoWatcher) {
			p.noteRights(false)
		}
	}
}

// watcher returns someone who may see all. Without one, nothing is kept of the records.
func (c *crowd) watcher() (*person, *feed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.people {
		if p.seesAll() {
			return p, c.all
		}
	}
	c.all = c.unreadFeed()
	return nil, nil
}

type backgroundKey struct{}

func inBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// metered is the last step of every request to the API server.
type metered struct {
	next  http.RoundTripper
	crowd *crowd
}

func (m metered) RoundTrip(r *http.Request) (*http.Response, error) {
	// For an empty name, client-go sends no such header.
	if r.Header.Get(authenticationv1.ImpersonateUserHeader) == "" {
		return nil, errAsItself
	}
	limit := m.crowd.clicks
	if r.Context().Value(backgroundKey{}) != nil {
		limit = m.crowd.background
	}
	if err := limit.Wait(r.Context()); err != nil {
		return nil, fmt.Errorf("the page is busy: %w", err)
	}
	return m.next.RoundTrip(r)
}
