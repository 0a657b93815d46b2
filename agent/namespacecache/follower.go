package namespacecache

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/holdfast-gitops/holdfast/internal/kube"
)

const listTimeout = time.Minute

var errUnlisted = errors.New("it has not been listed yet")

type api[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follower keeps the objects of one kind.
type follower struct {
	home    *Watch
	kind    Kind
	list    func(context.Context) (runtime.Object, error)
	request kube.Watch

	// objects is nil until the first list. It is changed under both of the Watch's locks.
	objects map[string]metav1.Object
	// behind says why changes may be going unseen. The Watch's mu guards it.
	behind error
}

func newFollower[List runtime.Object](from api[List], selectors metav1.ListOptions) *follower {
	f := &follower{behind: errUnlisted}
	f.list = func(ctx context.Context) (runtime.Object, error) { return from.List(ctx, selectors) }
	f.request = kube.Watch{Open: from.Watch, Options: selectors, Handle: f.handle}
	return f
}

func (f *follower) run(ctx context.Context) {
	for delay := minRelist; ctx.Err() == nil; delay = min(2*delay, maxRelist) {
		began := time.Now()
		err := f.relist(ctx)
		for err == nil {
			f.setBehind(nil)
			err = f.request.Follow(ctx)
		}
		f.setBehind(err)
		if time.Since(began) > maxRelist {
			delay = minRelist
		}
		select {
		case <-time.After(wait.Jitter(delay, 0.2)):
		case <-ctx.Done():
		}
	}
}

func (f *follower) setBehind(err error) {
	w := f.home
	w.mu.Lock()
	defer w.mu.Unlock()
	f.behind = err
	close(w.news)
	w.news = make(chan struct{})
}

func (f *follower) relist(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := f.list(ctx)
	if err != nil {
		return err
	}
	objects := map[string]metav1.Object{}
	// The items of these kinds all have metadata.
	_ = meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		obj := trimmed(item)
		objects[obj.GetName()] = obj
		return nil
	})
	f.replace(objects, list.(metav1.ListInterface).GetResourceVersion())
	return nil
}

func trimmed(item runtime.Object) metav1.Object {
	obj := item.(metav1.Object)
	obj.SetManagedFields(nil)
	return obj
}

func (f *follower) replace(objects map[string]metav1.Object, version string) {
	w := f.home
	w.telling.Lock()
	defer w.telling.Unlock()
	if w.listener != nil && f.isRewound(objects, version) {
		w.listener.Rewound()
		w.listener = nil
	}
	before := f.objects
	w.mu.Lock()
	f.objects, f.request.Options.ResourceVersion = objects, version
	w.mu.Unlock()
	for name, obj := range before {
		if objects[name] == nil {
			w.tell(Change{Kind: f.kind, Object: obj, Deleted: true})
		}
	}
	for name, obj := range objects {
		if before[name] == nil || before[name].GetResourceVersion() != obj.GetResourceVersion() {
			w.tell(Change{Kind: f.kind, Object: obj})
		}
	}
}

// isRewound also looks at each object, since a restored cluster soon overtakes its old version.
func (f *follower) isRewound(objects map[string]metav1.Object, version string) bool {
	for name, known := range f.objects {
		if obj := objects[name]; obj != nil && kube.IsOlder(obj.GetResourceVersion(), known.GetResourceVersion()) {
			return true
		}
	}
	return kube.IsOlder(version, f.request.Options.ResourceVersion)
}

func (f *follower) handle(event watch.Event) error {
	obj, w := trimmed(event.Object), f.home
	f.request.Options.ResourceVersion = obj.GetResourceVersion()
	if event.Type == watch.Bookmark {
		return nil
	}
	w.telling.Lock()
	defer w.telling.Unlock()
	w.mu.Lock()
	f.objects[obj.GetName()] = obj
	if event.Type == watch.Deleted {
		delete(f.objects, obj.GetName())
	}
	w.mu.Unlock()
	w.tell(Change{Kind: f.kind, Object: obj, Deleted: event.Type == watch.Deleted})
	return nil
}
