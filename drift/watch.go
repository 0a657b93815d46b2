package drift

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	pageSize    = 250
	listTimeout = time.Minute

	minRelist = 100 * time.Millisecond
	maxRelist = 10 * time.Second
)

// watcher follows one kind. It is no client-go reflector, because that holds
// every body of a list at once, and this keeps none.
type watcher struct {
	detector *Detector
	scope
	stop context.CancelFunc

	resource object.Resource
	// version is the newest resource version that has been seen.
	version string
	// hasBrokenOff is set if the last watch ended with an error.
	hasBrokenOff bool

	// Guarded by the detector's lock.
	tried   bool
	problem string
}

func (w *watcher) run(ctx context.Context) {
	var since time.Time
	for delay := minRelist; ctx.Err() == nil; delay = min(2*delay, maxRelist) {
		began := time.Now()
		err := w.list(ctx, since)
		for err == nil {
			err = w.watch(ctx)
		}
		if time.Since(began) > maxRelist {
			delay = minRelist
		}
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) && ctx.Err() == nil {
			w.report(kube.Explain(err).Error())
			// The kind may have gone, or moved to another version.
			since = time.Now()
		}
		sleep(ctx, wait.Jitter(delay, 0.2))
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (w *watcher) report(problem string) {
	w.detector.mu.Lock()
	// One outage gives many wordings. The first is kept, so that status is written once.
	changed := !w.tried || (problem == "") != (w.problem == "")
	if changed {
		w.tried, w.problem = true, problem
	}
	w.detector.mu.Unlock()
	if changed {
		w.detector.options.Changed()
	}
}

func (w *watcher) listOptions() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: object.LabelAgent + "=" + w.detector.options.Agent}
}

// list observes all live objects, and then the absence of those that should exist.
func (w *watcher) list(ctx context.Context, since time.Time) (err error) {
	if w.resource, err = w.detector.target.Resource(ctx, w.kind, since); err != nil {
		return err
	}
	if w.namespace != "" && !w.resource.Namespaced {
		return errors.New("the agent is confined to namespaces")
	}
	present := map[object.ID]bool{}
	options, rewound := w.listOptions(), false
	for options.Limit = pageSize; ; {
		page, listMeta, err := w.page(ctx, options)
		if err != nil {
			return err
		}
		rewound = rewound || kube.IsOlder(listMeta.GetResourceVersion(), w.version)
		w.version = listMeta.GetResourceVersion()
		if err := meta.EachListItem(page, func(item runtime.Object) error {
			s, err := w.observation(item)
			if s.Rewound = rewound; err == nil {
				present[s.ID] = true
				w.observeListed(s)
			}
			return err
		}); err != nil {
			return err
		}
		if options.Continue = listMeta.GetContinue(); options.Continue == "" {
			break
		}
	}
	for _, id := range w.detector.target.Objects(w.kind) {
		if !present[id] && (w.namespace == "" || id.Namespace == w.namespace) {
			w.observeListed(object.Observation{ID: id, Resource: w.resource, ResourceVersion: w.version, Gone: true, Rewound: rewound})
		}
	}
	return nil
}

func (w *watcher) page(ctx context.Context, options metav1.ListOptions) (page runtime.Object, listMeta metav1.ListInterface, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if w.resource.Whole {
		page, err = w.detector.dynamic.Resource(w.resource.GroupVersionResource).Namespace(w.namespace).List(ctx, options)
	} else {
		page, err = w.detector.metadata.Resource(w.resource.GroupVersionResource).Namespace(w.namespace).List(ctx, options)
	}
	if err != nil {
		return nil, nil, err
	}
	listMeta, err = meta.ListAccessor(page)
	return page, listMeta, err
}

// observeListed does not wait out a failed repair: a list that works again
// means that the server, or the kind, is back.
func (w *watcher) observeListed(s object.Observation) {
	if w.detector.target.Observe(s) {
		w.detector.pacer.forgive(s.ID)
		w.detector.queue.Add(s.ID)
	}
}

// watch follows one watch request to its end.
func (w *watcher) watch(ctx context.Context) error {
	request := kube.Watch{Options: w.listOptions(), Handle: w.handle}
	var works *time.Timer
	request.Opened = func() {
		if w.hasBrokenOff {
			works = time.AfterFunc(kube.WatchProbation, func() { w.report("") })
		} else {
			w.report("")
		}
	}
	request.Options.ResourceVersion = w.version
	request.Open = w.detector.metadata.Resource(w.resource.GroupVersionResource).Namespace(w.namespace).Watch
	if w.resource.Whole {
		request.Open = w.detector.dynamic.Resource(w.resource.GroupVersionResource).Namespace(w.namespace).Watch
	}
	err := request.Follow(ctx)
	if works != nil {
		works.Stop()
	}
	w.hasBrokenOff = err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err)
	return err
}

func (w *watcher) handle(event watch.Event) error {
	s, err := w.observation(event.Object)
	if err != nil {
		return err
	}
	w.version, s.Gone = s.ResourceVersion, event.Type == watch.Deleted
	if event.Type != watch.Bookmark && w.detector.target.Observe(s) {
		if s.Gone {
			w.detector.pacer.hurry(s.ID)
		}
		w.detector.queue.Add(s.ID)
	}
	return nil
}

func (w *watcher) observation(item runtime.Object) (object.Observation, error) {
	live, whole := item.(*unstructured.Unstructured)
	if !whole {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
		if err != nil {
			return object.Observation{}, fmt.Errorf("the server sent an unreadable object: %w", err)
		}
		live = &unstructured.Unstructured{Object: content}
	}
	return object.Observation{
		ID: w.resource.ID(live.GetNamespace(), live.GetName()), Resource: w.resource,
		ResourceVersion: live.GetResourceVersion(), Object: live,
	}, nil
}
