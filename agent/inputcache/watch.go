package inputcache

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/render"
)

// wantedInterval is the time between asking whether a watch is still wanted.
const wantedInterval = 5 * time.Minute

// watch follows one object until it is no longer wanted, or the agent may not. Each object has a cache of
// its own, since the agent may have the right to no other, and that keeps only metadata.
func (c *Cache) watch(input render.Data) error {
	ctx, stop := context.WithCancelCause(c.ctx)
	defer stop(nil)
	informers, err := c.newInformers(input, func(err error) {
		if apierrors.IsForbidden(err) {
			stop(err)
		} else if ctx.Err() == nil {
			c.note(input, err)
		}
		// Until a watch works, each of its failures stands in for an event.
		if err != nil && ctx.Err() == nil {
			c.listener.Changed(input)
		}
	})
	if err != nil {
		return err
	}
	head := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: input.Kind}}
	informer, err := informers.GetInformer(ctx, head, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	// The first list counts too, since the object may have changed just before.
	tell := func(any) { c.listener.Changed(input) }
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: tell, DeleteFunc: tell, UpdateFunc: func(_, obj any) { tell(obj) }}); err != nil {
		return err
	}
	c.running.Go(func() {
		stop(wait.PollUntilContextCancel(ctx, wantedInterval, false, func(context.Context) (bool, error) { return !c.listener.IsWanted(input), nil }))
	})
	if err := informers.Start(ctx); err != nil || !apierrors.IsForbidden(context.Cause(ctx)) {
		return err
	}
	return context.Cause(ctx)
}

// newInformers tells report how each attempt to watch has gone.
func (c *Cache) newInformers(input render.Data, report func(error)) (cache.Cache, error) {
	namespace, name, _ := strings.Cut(input.Name, "/")
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind(input.Kind), meta.RESTScopeNamespace)
	return cache.New(kube.Tune(c.config), cache.Options{
		Mapper: mapper, SyncPeriod: new(time.Duration(0)), DefaultTransform: cache.TransformStripManagedFields(),
		DefaultNamespaces:        map[string]cache.Config{namespace: {FieldSelector: fields.OneTermEqualSelector("metadata.name", name)}},
		DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) { report(err) },
		NewInformer: func(source toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(reporting(toolscache.ToListerWatcherWithContext(source), report), obj, resync, indexers)
		},
	})
}

// reporting is needed because an informer tries a failed watch again without a word, and never says that one works.
func reporting(source toolscache.ListerWatcherWithContext, report func(error)) toolscache.ListerWatcher {
	return &toolscache.ListWatch{
		ListWithContextFunc: source.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			opened, err := source.WatchWithContext(ctx, options)
			if err != nil {
				report(err)
				return nil, err
			}
			works := time.AfterFunc(kube.WatchProbation, func() { report(nil) })
			return watch.Filter(opened, func(event watch.Event) (watch.Event, bool) {
				if event.Type != watch.Error {
					return event, true
				}
				if err := apierrors.FromObject(event.Object); !apierrors.IsResourceExpired(err) {
					works.Stop()
					report(err)
				}
				return event, true
			}), nil
		},
	}
}
