// Package inputcache reads the ConfigMaps and Secrets that units name outside the agent's
// namespace. Each is read with an account's rights, and watched with the agent's for changes.
package inputcache

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// rewatch is the wait before a watch that has ended early is opened again.
const rewatch = 5 * time.Second

// Listener is told of objects by their kind, and as "namespace/name".
type Listener struct {
	Changed func(kind, name string)
	// IsWanted is asked now and then, and ends the watch with false.
	IsWanted func(kind, name string) bool
}

// Reader is safe for concurrent use.
type Reader struct {
	// ctx outlives any one read, as its watch does.
	ctx      context.Context
	stop     context.CancelFunc
	config   *rest.Config
	listener Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	clients map[string]*kube.Client
	watched map[target]bool
	listed  map[listing]listed
}

type target struct{ kind, namespace, name string }

func (t target) String() string { return t.namespace + "/" + t.name }

// New makes no request.
func New(ctx context.Context, config *rest.Config, listener Listener) *Reader {
	ctx, stop := context.WithCancel(ctx)
	return &Reader{ctx: ctx, stop: stop, config: config, listener: listener, clients: map[string]*kube.Client{}, watched: map[target]bool{}, listed: map[listing]listed{}}
}

// Close ends the watches.
func (r *Reader) Close() {
	r.stop()
	r.running.Wait()
}

// Read returns an object's content as a user sees it, who is the agent if empty.
func (r *Reader) Read(ctx context.Context, user, kind, name string) (data map[string][]byte, found bool, err error) {
	t := target{kind: kind}
	t.namespace, t.name, _ = strings.Cut(name, "/")
	client, err := r.clientOf(user)
	if err != nil {
		return nil, false, err
	}
	data, found, err = client.Data(ctx, kind, t.namespace, t.name)
	// Whoever may not read it must not have it watched either.
	if err == nil {
		r.watch(t)
	}
	return data, found, err
}

func (r *Reader) clientOf(user string) (client *kube.Client, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients[user] != nil {
		return r.clients[user], nil
	}
	config := rest.CopyConfig(r.config)
	if user != "" {
		config.Impersonate.UserName = user
	}
	if client, err = kube.NewClient(config); err == nil {
		r.clients[user] = client
	}
	return client, err
}

func (r *Reader) watch(t target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watched[t] || r.ctx.Err() != nil {
		return
	}
	r.watched[t] = true
	r.running.Go(func() {
		r.follow(t)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watched, t)
	})
}

// follow tells of the object once when a watch opens, since it may have changed just before.
// Where the agent may not watch, the unit's own interval finds a change.
func (r *Reader) follow(t target) {
	client, err := metadata.NewForConfig(kube.Tune(r.config))
	if err != nil {
		return // The same configuration has just made a client.
	}
	resource := corev1.SchemeGroupVersion.WithResource(strings.ToLower(t.kind) + "s")
	request := kube.Watch{Open: client.Resource(resource).Namespace(t.namespace).Watch}
	request.Options.FieldSelector = fields.OneTermEqualSelector("metadata.name", t.name).String()
	request.Handle = func(event watch.Event) error {
		request.Options.ResourceVersion = event.Object.(metav1.Object).GetResourceVersion()
		if event.Type != watch.Bookmark {
			r.listener.Changed(t.kind, t.String())
		}
		return nil
	}
	for isWanted := true; isWanted; isWanted = r.listener.IsWanted(t.kind, t.String()) {
		err := request.Follow(r.ctx)
		if apierrors.IsForbidden(err) {
			return
		}
		if err == nil {
			continue
		}
		request.Options.ResourceVersion = ""
		select {
		case <-time.After(wait.Jitter(rewatch, 1)):
		case <-r.ctx.Done():
			return
		}
	}
}
