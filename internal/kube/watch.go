package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// watchLife ends a watch on the server, and a little later here, in case the
// connection has died in silence.
const watchLife = 10 * time.Minute

// WatchProbation is how long a watch must last to count as working. A server can accept one, and then end it with an error.
const WatchProbation = time.Second

// Watch is one watch request.
type Watch struct {
	Open func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// Options has the selectors, and the resource version to go on from.
	Options metav1.ListOptions
	// Opened, if set, is called once the server has accepted it.
	Opened func()
	// Handle gets every event but errors, bookmarks too.
	Handle func(watch.Event) error
}

// Follow follows the request to its end. It returns nil only if another can go on
// from there without a new list.
func (w Watch) Follow(ctx context.Context) error {
	// The server takes whole seconds.
	life := wait.Jitter(watchLife/2, 1).Truncate(time.Second)
	ctx, cancel := context.WithTimeout(ctx, life+time.Minute)
	defer cancel()
	w.Options.AllowWatchBookmarks, w.Options.TimeoutSeconds = true, new(int64(life.Seconds()))
	began := time.Now()
	stream, err := w.Open(ctx, w.Options)
	if err != nil {
		return err
	}
	defer stream.Stop()
	if w.Opened != nil {
		w.Opened()
	}
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if err := w.Handle(event); err != nil {
			return err
		}
	}
	// A watch that is cut short may go on against a server with another history,
	// as after a restore. Only a new list shows that. Clocks differ a little in speed.
	if time.Since(began) < life-time.Second {
		return apierrors.NewResourceExpired("the watch ended early")
	}
	return nil
}

// IsOlder reports whether one resource version is known to be before another.
func IsOlder(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}
