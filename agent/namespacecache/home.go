// Package namespacecache follows the ConfigMaps and Secrets of the agent's own namespace.
// It is no informer, because that goes on from its last version after an outage, and
// so never sees that etcd was restored meanwhile.
package namespacecache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/internal/kube"
)

const (
	minRelist = 100 * time.Millisecond
	maxRelist = 2 * time.Second
)

// Kind is a kind of object in the namespace.
type Kind string

// The kinds. Of the store's Secrets, which are large, only the metadata is kept.
const (
	ConfigMap   Kind = "ConfigMap"
	Secret      Kind = "Secret"
	StoreSecret Kind = "StoreSecret"
)

// Change is news of one object, which must not be changed.
type Change struct {
	Kind    Kind
	Object  metav1.Object
	Deleted bool
}

// Listener is told of one thing at a time.
type Listener struct {
	Changed func(Change)
	// Rewound says that the cluster has gone back in time. The Listener hears nothing after that.
	Rewound func()
}

// Watch is safe for concurrent use.
type Watch struct {
	followers map[Kind]*follower

	// telling keeps changes in order, and is taken before mu.
	telling  sync.Mutex
	listener *Listener

	mu sync.Mutex
	// news is closed and replaced whenever a follower's state changes.
	news chan struct{}
}

// New returns a Watch that makes no request until it is run.
func New(config *rest.Config, namespace string) (*Watch, error) {
	config = kube.Tune(config)
	whole, wholeErr := corev1client.NewForConfig(config)
	partial, partialErr := metadata.NewForConfig(config)
	if err := errors.Join(wholeErr, partialErr); err != nil {
		return nil, err
	}
	w := &Watch{news: make(chan struct{})}
	secrets := corev1.SchemeGroupVersion.WithResource("secrets")
	w.followers = map[Kind]*follower{
		ConfigMap:   newFollower(whole.ConfigMaps(namespace), metav1.ListOptions{}),
		Secret:      newFollower(whole.Secrets(namespace), metav1.ListOptions{FieldSelector: "type!=" + store.SecretType}),
		StoreSecret: newFollower(partial.Resource(secrets).Namespace(namespace), metav1.ListOptions{FieldSelector: "type=" + store.SecretType}),
	}
	for kind, f := range w.followers {
		f.home, f.kind = w, kind
	}
	return w, nil
}

// Run follows the namespace until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, f := range w.followers {
		running.Go(func() { f.run(ctx) })
	}
	running.Wait()
}

// Listen tells a Listener of all objects and then of their changes, in place of any
// other. Nil ends that.
func (w *Watch) Listen(listener *Listener) {
	w.telling.Lock()
	defer w.telling.Unlock()
	w.listener = listener
	for kind, f := range w.followers {
		for _, obj := range f.objects {
			w.tell(Change{Kind: kind, Object: obj})
		}
	}
}

func (w *Watch) tell(change Change) {
	if w.listener != nil {
		w.listener.Changed(change)
	}
}

// AwaitCurrent returns once all that has happened in the namespace is known, or
// else why not when ctx ends.
func (w *Watch) AwaitCurrent(ctx context.Context) error {
	return w.await(ctx, func() error {
		return cmp.Or(w.followers[ConfigMap].behind, w.followers[Secret].behind, w.followers[StoreSecret].behind)
	})
}

func (w *Watch) await(ctx context.Context, obstacle func() error) error {
	for {
		w.mu.Lock()
		err, news := obstacle(), w.news
		w.mu.Unlock()
		if err == nil {
			return nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return fmt.Errorf("cannot read the agent's namespace: %w", kube.Explain(err))
		}
	}
}

// Data returns the content of a ConfigMap or Secret, as last seen.
func (w *Watch) Data(ctx context.Context, kind Kind, name string) (data map[string][]byte, found bool, err error) {
	var obj metav1.Object
	f := w.followers[kind]
	err = w.await(ctx, func() error {
		if f.objects == nil {
			return f.behind
		}
		obj = f.objects[name]
		return nil
	})
	switch obj := obj.(type) {
	case *corev1.Secret:
		return obj.Data, true, nil
	case *corev1.ConfigMap:
		return kube.DataOf(obj), true, nil
	default:
		return nil, false, err
	}
}
