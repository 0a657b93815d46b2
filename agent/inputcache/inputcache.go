// Package inputcache reads the ConfigMaps and Secrets that units name outside the agent's
// namespace. Each is read with an account's rights, and watched with the agent's for changes.
package inputcache

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/render"
)

// Listener is told of objects as settings name them: by their kind, and as "namespace/name".
type Listener struct {
	Changed func(render.Data)
	// IsWanted is asked now and then, and ends the watch with false.
	IsWanted func(render.Data) bool
	// FailuresChanged says that Failures may differ.
	FailuresChanged func()
}

// Cache is safe for concurrent use.
type Cache struct {
	// ctx outlives any one read, as its watch does.
	ctx      context.Context
	stop     context.CancelFunc
	config   *rest.Config
	listener Listener
	clients  memo.Map[string, *kube.Client]
	running  sync.WaitGroup

	mu       sync.Mutex
	watched  sets.Set[render.Data]
	failures map[render.Data]string
}

// New makes no request.
func New(ctx context.Context, config *rest.Config, listener Listener) *Cache {
	ctx, stop := context.WithCancel(ctx)
	return &Cache{ctx: ctx, stop: stop, config: config, listener: listener, watched: sets.New[render.Data](), failures: map[render.Data]string{}}
}

// Close ends the watches.
func (c *Cache) Close() {
	c.stop()
	c.running.Wait()
}

// Read returns an object's content as a user sees it, who is the agent if empty.
func (c *Cache) Read(ctx context.Context, user, kind, qualifiedName string) (data map[string][]byte, found bool, err error) {
	client, err := c.ClientOf(user)
	if err != nil {
		return nil, false, err
	}
	namespace, name, _ := strings.Cut(qualifiedName, "/")
	data, found, err = client.Data(ctx, kind, namespace, name)
	// Whoever may not read it must not have it watched either.
	if err == nil {
		c.startWatch(render.Data{Kind: kind, Name: qualifiedName})
	}
	return data, found, err
}

// ClientOf returns a client with a user's rights.
func (c *Cache) ClientOf(user string) (*kube.Client, error) {
	return c.clients.Get(user, func() (*kube.Client, error) {
		config := rest.CopyConfig(c.config)
		if user != "" {
			config.Impersonate.UserName = user
		}
		return kube.NewClient(config)
	})
}

// Failures says, for each object that cannot be watched, why not.
func (c *Cache) Failures() map[render.Data]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.failures)
}

// note takes nil once a watch works.
func (c *Cache) note(input render.Data, err error) {
	c.mu.Lock()
	before := c.failures[input]
	if delete(c.failures, input); err != nil {
		c.failures[input] = fmt.Sprintf("a change of %s %s is seen late, because it cannot be watched: %v", input.Kind, input.Name, kube.Explain(err))
	}
	isNews := c.failures[input] != before
	c.mu.Unlock()
	if isNews {
		c.listener.FailuresChanged()
	}
}

func (c *Cache) startWatch(input render.Data) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watched.Has(input) || c.ctx.Err() != nil {
		return
	}
	c.watched.Insert(input)
	c.running.Go(func() {
		c.note(input, c.watch(input))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.watched.Delete(input)
	})
}
