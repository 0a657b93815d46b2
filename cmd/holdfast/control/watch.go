package control

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// gather lets a burst of writes share one view.
	gather  = 30 * time.Millisecond
	reopens = time.Second
)

// Watcher is told how an agent stands.
type Watcher struct {
	// See gets the records as they are, and again when they or the heartbeat change, until it returns true.
	See func(View) (done bool)
	// Lost, if set, is told of each outage.
	Lost func(error)
	// Named are units that the user has asked about.
	Named []string
}

// Watch outlasts outages, but not a refusal. It ends with ctx, or when the Watcher is done.
func (c *Client) Watch(ctx context.Context, w Watcher) error {
	for {
		done, err := c.watchOnce(ctx, w)
		switch {
		case done:
			return nil
		case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return err
		case err != nil && w.Lost != nil && ctx.Err() == nil:
			w.Lost(err)
		}
		select {
		case <-time.After(reopens):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Client) watchOnce(ctx context.Context, w Watcher) (done bool, err error) {
	r, version, err := c.list(ctx)
	if apierrors.IsForbidden(err) {
		return c.pollOwn(ctx, w, err)
	}
	if err != nil {
		return false, err
	}
	heartbeat, err := c.readHeartbeat(ctx)
	if err != nil || w.See(c.view(r, AllRecords, heartbeat)) {
		return err == nil, err
	}
	stream, stop, err := c.openWatch(ctx, version)
	if err != nil {
		return false, c.explain(err, "list and watch")
	}
	defer stop()
	// A watch is silent when all is well and when the server hangs. Feeling the heartbeat tells them apart.
	feeling := time.NewTicker(heartbeatPace)
	defer feeling.Stop()
	var due <-chan time.Time
	for {
		select {
		case event := <-stream:
			configMap, ok := event.Object.(*corev1.ConfigMap)
			if !ok {
				return false, nil
			}
			r.see(c.Agent, configMap, event.Type == watch.Deleted)
			if due == nil {
				due = time.After(gather)
			}
		case <-feeling.C:
			before := heartbeat
			if heartbeat, err = c.readHeartbeat(ctx); err != nil {
				return false, err
			}
			if heartbeat != before && due == nil {
				due = time.After(gather)
			}
		case <-due:
			due = nil
			if w.See(c.view(r, AllRecords, heartbeat)) {
				return true, nil
			}
		}
	}
}

// openWatch bounds the wait for the server's first answer, and not the stream.
func (c *Client) openWatch(ctx context.Context, version string) (events <-chan watch.Event, stop func(), err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer time.AfterFunc(readTimeout, func() { cancel(errNoAnswer) }).Stop()
	options := c.selector()
	options.ResourceVersion, options.TimeoutSeconds = version, new(int64(300))
	stream, err := c.watcher.CoreV1().ConfigMaps(c.Namespace).Watch(ctx, options)
	if err != nil {
		cancel(nil)
		return nil, nil, err
	}
	return stream.ResultChan(), func() { stream.Stop(); cancel(nil) }, nil
}

// pollOwn looks once, for a user who may only get some records.
func (c *Client) pollOwn(ctx context.Context, w Watcher, refusal error) (done bool, err error) {
	r, err := c.readOwn(ctx, c.ownRecords(ctx, w.Named), refusal)
	if err != nil {
		return false, err
	}
	heartbeat, err := c.readHeartbeat(ctx)
	return err == nil && w.See(c.view(r, OwnRecords, heartbeat)), err
}
