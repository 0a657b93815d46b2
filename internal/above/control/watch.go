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

// Watch calls see with the records as they are, and again when they change, until
// it returns true or ctx ends. It outlasts outages, and tells lost of each.
func (c *Client) Watch(ctx context.Context, see func(View) (done bool), lost func(error)) error {
	for {
		done, err := c.watchOnce(ctx, see)
		switch {
		case done:
			return nil
		case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return err
		case err != nil && lost != nil && ctx.Err() == nil:
			lost(err)
		}
		select {
		case <-time.After(reopens):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Client) watchOnce(ctx context.Context, see func(View) bool) (done bool, err error) {
	r, version, err := c.list(ctx)
	if err != nil || see(c.view(r)) {
		return err == nil, err
	}
	options := c.selector()
	options.ResourceVersion, options.TimeoutSeconds = version, new(int64(300))
	stream, err := c.watcher.CoreV1().ConfigMaps(c.Namespace).Watch(ctx, options)
	if err != nil {
		return false, c.explain(err, "list and watch")
	}
	defer stream.Stop()
	for due := (<-chan time.Time)(nil); ; {
		select {
		case event := <-stream.ResultChan():
			configMap, ok := event.Object.(*corev1.ConfigMap)
			if !ok {
				return false, nil
			}
			if r.see(c.Agent, configMap, event.Type == watch.Deleted); due == nil {
				due = time.After(gather)
			}
		case <-due:
			if due = nil; see(c.view(r)) {
				return true, nil
			}
		}
	}
}
